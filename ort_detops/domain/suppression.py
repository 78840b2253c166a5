"""Non-maximum suppression."""

from ort_detops.domain.boxes import Priors
from ort_detops.domain.declaration import (
    FLOAT,
    INDEX,
    INT32,
    INT64,
    SAME,
    Attr,
    Constraint,
    Input,
    Output,
    Size,
    TrustsCounts,
    op,
)


class _Detections:
    detections = Output(SAME, "K 6", "Label, score and box, grouped by image.")
    indices = Output(INT32, "K 1", "Where each row's box came from: image * M + box.")
    counts_out = Output(INT32, "N", "Detections in each image.")

    score_threshold = Attr(float, "A candidate must score above this.")
    nms_top_k = Attr(int, "Candidates per class; all if negative.", default=-1)
    keep_top_k = Attr(int, "Detections per image; all if negative.", default=-1)
    normalized = Attr(bool, "Measure overlap with o = 0; otherwise o = 1.", default=True)
    background_label = Attr(int, "The class to skip; none if negative.", default=-1)
    padded = Attr(
        bool,
        "Give each image `keep_top_k` rows. Unused ones are 0, with -1 as label and index.",
        default=False,
    )

    K = Size("Detections.", "N * keep_top_k if padded else None")
    bounded = Constraint("not padded or keep_top_k >= 0", "padded needs a keep_top_k of 0 or more")


class _Greedy:
    nms_threshold = Attr(float, "The largest IoU that survives.", default=0.5)
    nms_eta = Attr(float, "Below 1, shrinks the threshold after each kept box.", default=1.0)


class SelectsIndices:
    selected_indices = Output(INT64, "K 3", "Image, class and box; by image, then class, then score.")
    selected_scores = Output(SAME, "K", "The score of each.")

    score_threshold = Attr(float, "A box must score above this.", default=0.0)
    max_output_boxes_per_class = Attr(int, "No limit if negative.", default=-1)

    K = Size("Boxes selected.")


@op
class MulticlassNms(_Detections, _Greedy, TrustsCounts):
    """Run greedy NMS on each class of each image, and keep the best detections.

    In the first form all classes share an image's boxes. In the second, as in R-CNN, rows are grouped by
    image and each class has its own box.

    1. For each class, take the best `nms_top_k` boxes that score above `score_threshold`, and run greedy NMS.
    2. Keep the image's best `keep_top_k`. A tie goes to the lower class, then the lower box.
    3. Write them by class, and then by score in the first form or by row in the second.

    With B of 8, 16, 24 or 32 the boxes are polygons `x, y, x, y, ...`, such as rotated boxes. Their IoU has
    no `o`, and is 0 if either has no area. A NaN score is never a candidate.
    """

    boxes = Input(FLOAT, "N M B | R C B", "B is 4, unless they are polygons.", form_of="scores")
    scores = Input(FLOAT, "N C M | R C", "For each class and box.")
    counts = Input(
        INDEX, "N", "Second form only: rows in each image. Without it there is one.", optional=True
    )

    detections = Output(SAME, "K 2+B", "Label, score and box, grouped by image.")
    indices = Output(INT32, "K 1", "Where each row's box came from: image * M + box, or row * C + class.")

    N = Size("Images.", "1")
    box_or_polygon = Constraint(
        "B == 4 or (B % 8 == 0 and B >= 8 and B <= 32)", "boxes must have 4, 8, 16, 24 or 32 coordinates"
    )
    counts_suit = Constraint(
        "rank(scores) == 2 or not given(counts)", "counts goes only with scores of rank 2"
    )

    example = """
        >>> boxes = [[[0, 0, 10, 10], [1, 0, 11, 10], [20, 20, 30, 30]]]
        >>> multiclass_nms(boxes, [[[0.5, 0.75, 0.25]]], score_threshold=0.1).detections
        array([[ 0.  ,  0.75,  1.  ,  0.  , 11.  , 10.  ],
               [ 0.  ,  0.25, 20.  , 20.  , 30.  , 30.  ]], dtype=float32)
    """


@op
class DecodeNms(_Detections, _Greedy, Priors):
    """Decode boxes and suppress them, as SSD does.

    The result is that of BoxCoder (decode, axis 0) followed by MulticlassNms, but only the boxes that
    suppression looks at are decoded.
    """

    deltas = Input(FLOAT, "N M 4", "For each prior.")
    scores = Input(FLOAT, "N C M", "For each class and prior.")

    example = """
        >>> decode_nms([[[0.5, 0, 0, 0]]], [[[0.75]]], [[0, 0, 10, 10]], score_threshold=0.1).detections
        array([[ 0.  ,  0.75,  5.  ,  0.  , 15.  , 10.  ]], dtype=float32)
    """


@op
class MatrixNms(_Detections):
    """Lower each box's score by its overlap with better boxes of its class, as SOLOv2 and PP-YOLO do.

    Candidates are chosen as in MulticlassNms. With `m[j]` the largest IoU of `j` with a better candidate,
    the score of `i` is multiplied by the least of 1 and, over all better `j`:

        (1 - iou[i, j]) / (1 - m[j])                      or, with use_gaussian,
        exp((m[j] ^ 2 - iou[i, j] ^ 2) * gaussian_sigma)

    The largest and the least both skip NaN. An image's rows come by their new score, across classes.
    """

    boxes = Input(FLOAT, "N M 4", "Shared by all classes.")
    scores = Input(FLOAT, "N C M", "For each class and box.")

    post_threshold = Attr(float, "A detection's new score must be above this.", default=0.0)
    use_gaussian = Attr(bool, "Use the second formula.", default=False)
    gaussian_sigma = Attr(float, "Its factor.", default=2.0, min=0)

    example = """
        >>> boxes = [[[0, 0, 10, 10], [0, 0, 10, 5]]]
        >>> matrix_nms(boxes, [[[0.75, 0.5]]], score_threshold=0.1).detections[:, 1]
        array([0.75, 0.25], dtype=float32)
    """


@op
class Nms:
    """Suppress boxes that are already sorted, best first.

    A kept box removes each later one whose IoU with it is above the threshold. Here the sides of the
    intersection are clamped at 0, an area is the signed product of the sides, and a NaN IoU removes
    nothing, so boxes without area all survive.
    """

    boxes = Input(FLOAT, "M 4", "Best first.")

    keep = Output(INT64, "K", "Rows that survive, ascending.")

    iou_threshold = Attr(float, "The largest IoU that survives.")

    K = Size("Boxes kept.")

    example = """
        >>> nms([[0, 0, 10, 10], [1, 0, 11, 10], [20, 20, 30, 30]], iou_threshold=0.5)
        array([0, 2])
    """


@op
class NonMaxSuppression:
    """Run greedy NMS on each class of each image, with the inputs and results of ONNX's op of this name.

    A box is two opposite corners in either order, or with `center_point_box` its centre and then its size.
    Boxes without area neither suppress nor are suppressed. A NaN score is never a candidate.
    """

    boxes = Input(FLOAT, "N M 4", "Shared by all classes.")
    scores = Input(FLOAT, "N C M", "For each class and box.")
    max_output_boxes_per_class = Input(INDEX, "1 | ", "Without it, nothing is selected.", optional=True)
    iou_threshold = Input(
        FLOAT, "1 | ", "The largest IoU that survives, from 0 to 1. Default 0.", optional=True
    )
    score_threshold = Input(FLOAT, "1 | ", "A candidate must score above this.", optional=True)

    selected_indices = Output(INT64, "K 3", "Image, class and box; by image, then class, then score.")

    center_point_box = Attr(bool, "Boxes are `cx, cy, w, h`.", default=False)

    K = Size("Boxes selected.")

    example = """
        >>> boxes = [[[0, 0, 10, 10], [1, 0, 11, 10], [20, 20, 30, 30]]]
        >>> non_max_suppression(boxes, [[[0.5, 0.75, 0.25]]], 10, 0.5)
        array([[0, 0, 1],
               [0, 0, 2]])
    """


@op
class SoftNms(SelectsIndices):
    """Lower the scores of boxes that overlap a better one, in place of dropping them.

    For each class of each image, select the best box that is left, and multiply each other's score by:

        1 - iou, or 1 unless iou > iou_threshold      with method "linear"
        exp(-iou ^ 2 / sigma)                         with "gaussian"
        0, or 1 unless iou > iou_threshold            with "hard"

    Repeat that on the new scores. A box drops out once its score is not above `score_threshold`, and the
    lower box wins a tie. A box overlaps nothing unless its sides and its area are finite and positive.
    """

    boxes = Input(FLOAT, "N M 4", "Shared by all classes.")
    scores = Input(FLOAT, "N C M", "For each class and box.")

    method = Attr(("linear", "gaussian", "hard"), "See the formulas.", default="linear")
    iou_threshold = Attr(float, "The largest IoU that lowers no score.", default=0.3, min=0)
    sigma = Attr(float, "The width of the Gaussian.", default=0.5, positive=True)
    pixel_offset = Attr(bool, "Measure overlap with o = 1; otherwise o = 0.", default=False)

    example = """
        >>> soft_nms([[[0, 0, 10, 10], [0, 0, 10, 5]]], [[[0.75, 0.5]]]).selected_scores
        array([0.75, 0.25], dtype=float32)
    """
