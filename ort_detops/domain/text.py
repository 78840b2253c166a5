"""Text detection."""

from ort_detops.domain.declaration import (
    FLOAT,
    FLOAT32,
    INT32,
    NUMBER,
    Attr,
    Constraint,
    Input,
    Output,
    Size,
    op,
)


@op
class TextBoxes:
    """Find a rectangle around each line of text in the probability map of a DB detector, as PaddleOCR does.

    1. Pixels above `threshold` form regions, joined through their corners too. Each region has an outline,
       and so has each hole in one. Outlines are taken by their first pixel, from the bottom of the map up.
    2. Fit the rectangle of least area around an outline's pixel centres. Drop it if a side is below 3.
    3. Its score is the mean probability inside. Drop it if that is below `box_threshold`.
    4. The network marks only the core of a line, so unclip: grow the rectangle all round by
       `area * unclip_ratio / perimeter`, fit a rectangle again, and drop it if a side is below 5.
    5. Scale its corners to `image_size`, round them to whole pixels, and clip them to the image.

    Where PaddleOCR cuts or rounds a coordinate to a whole pixel, so does this op. It runs on the CPU only.
    """

    probabilities = Input(FLOAT, "N 1 H W", "The network's output.")
    image_size = Input(NUMBER, "N 2", "Each photo's height and width. Without it, the map's.", optional=True)

    corners = Output(FLOAT32, "K 4 2", "x and y, clockwise from the top left; grouped by image.")
    scores = Output(FLOAT32, "K", "For each box.")
    counts = Output(INT32, "N", "Boxes in each image.")

    threshold = Attr(float, "A pixel of text is above this.", default=0.3)
    box_threshold = Attr(float, "The least score of a box.", default=0.6)
    unclip_ratio = Attr(float, "How far boxes grow.", default=1.5, min=0, max=100)
    max_candidates = Attr(int, "Outlines to look at in each image.", default=1000, min=0, max=65536)
    dilate = Attr(bool, "First grow the regions by one pixel to the right and down.", default=False)
    score_mode = Attr(
        ("rectangle", "outline"),
        "What the score is the mean over; PaddleOCR calls these `fast` and `slow`.",
        default="rectangle",
    )

    K = Size("Boxes.")
    small = Constraint("H <= 32768 and W <= 32768", "a side of probabilities is past the limit of 32768")

    example = """
        >>> page = np.zeros((1, 1, 32, 64))
        >>> page[..., 10:17, 8:49] = 0.75
        >>> text_boxes(page).corners[0]
        array([[ 4.,  6.],
               [52.,  6.],
               [52., 20.],
               [ 4., 20.]], dtype=float32)
    """
