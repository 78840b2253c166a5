"""Ops that encode, decode, clip and compare boxes."""

from ort_detops.domain.declaration import (
    FLOAT,
    INDEX,
    SAME,
    Attr,
    Constraint,
    Input,
    Output,
    Size,
    TrustsCounts,
    counts_of,
    op,
)


class Priors:
    priors = Input(FLOAT, "M 4", "The boxes that deltas are relative to.")
    prior_variances = Input(FLOAT, "M 4", "Factors for each prior's deltas.", optional=True)

    variance = Attr(float, "Four factors for all priors. With neither, they are 1.", is_list=True, default=())
    box_normalized = Attr(bool, "Encode and decode with o = 0; otherwise o = 1.", default=True)

    four_factors = Constraint(
        "len(variance) == 0 or len(variance) == 4", "variance must be empty or have 4 values"
    )
    one_source = Constraint(
        "len(variance) == 0 or not given(prior_variances)",
        "give either variance or prior_variances, not both",
    )


@op
class BoxCoder(Priors):
    """Encode boxes as deltas from priors, or decode deltas.

    With a prior's width `pw = x2 - x1 + o` and centre `px = x1 + pw / 2`, and the factors `v`:

        encode  d0 = ((x1 + x2) / 2 - px) / pw / v0  d2 = ln|(x2 - x1 + o) / pw| / v2
        decode  cx = v0 * d0 * pw + px               w = exp(v2 * d2) * pw
                x1 = cx - w / 2                      x2 = cx + w / 2 - o

    Encoding pairs every box with every prior. Its centre has no `o`, so with `o = 1` a round trip moves a
    box by -0.5, as in Paddle. Nothing is capped or clipped, and NaN and infinity carry through.
    """

    targets = Input(FLOAT, "R 4 | R K 4", "Boxes to encode, or deltas to decode.")

    out = Output(SAME, "R K 4 | R M 4", "Decoded boxes, or encoded deltas.")

    code_type = Attr(("encode", "decode"), "The direction.")
    axis = Attr(
        int, "Decoding uses prior j for element (i, j) if 0, and prior i if 1.", default=0, min=0, max=1
    )

    rank_suits = Constraint(
        "(code_type == 'encode') == (rank(targets) == 2)",
        "targets must have rank 2 to encode and rank 3 to decode",
    )
    prior_each = Constraint(
        "code_type == 'encode' or (axis == 0 and K == M) or (axis == 1 and R == M)",
        "priors must have a row for each column of targets with axis 0, and for each row with axis 1",
    )

    example = """
        >>> box_coder([[[0.5, 0, 0, 0]]], [[0, 0, 10, 10]], code_type="decode")
        array([[[ 5.,  0., 15., 10.]]], dtype=float32)
    """


@op
class BoxClip(TrustsCounts):
    """Clip boxes to their images, at the size they had before resizing.

        x = max(min(x, round(width / scale) - 1), 0)

    A NaN coordinate stays NaN.
    """

    boxes = Input(FLOAT, "R 4 | R C 4", "Grouped by image.")
    image_info = Input(FLOAT, "N 3", "Height, width and scale of the resized images.")
    counts = counts_of("boxes")

    out = Output(SAME, "R C 4 | R 4", "The clipped boxes.")

    example = """
        >>> box_clip([[-5, 10, 150, 30]], [[100, 200, 2]])
        array([[ 0., 10., 99., 30.]], dtype=float32)
    """


@op
class BoxDecoderAndAssign:
    """Decode a box for each class and pick the best foreground one, as Cascade R-CNN does.

    Decoding uses `o = 1`. The best of classes 1 and up is assigned, the lower class winning a tie. If none
    scores above -1, the prior is. NaN and infinity in boxes carry through.
    """

    priors = Input(FLOAT, "R 4", "The proposals.")
    variance = Input(FLOAT, "4", "Factors for the deltas.")
    deltas = Input(FLOAT, "R 4*C", "Four for each class.")
    scores = Input(FLOAT, "R C", "Class 0 is the background.")

    decoded = Output(SAME, "R 4*C", "Each class's box.")
    assigned = Output(SAME, "R 4", "The best class's box.")

    box_clip = Attr(float, "Cap on the argument of `exp`.", default=4.135)

    example = """
        >>> deltas = [[0, 0, 0, 0, 0.5, 0, 0, 0]]
        >>> box_decoder_and_assign([[0, 0, 9, 9]], [1, 1, 1, 1], deltas, [[0.9, 0.1]]).assigned
        array([[ 5.,  0., 14.,  9.]], dtype=float32)
    """


@op
class IouSimilarity:
    """The intersection over union of every pair of boxes.

        I = max(min x2 - max x1 + o, 0) * max(min y2 - max y1 + o, 0)
        iou = I / (area of a + area of b - I + 1e-10)

    Here an area is the signed product of the sides. A pair with a NaN gives NaN.
    """

    boxes = Input(FLOAT, "R 4", "Usually the ground truth of a whole batch.")
    others = Input(FLOAT, "M 4", "Usually priors.")

    iou = Output(SAME, "R M", "For each pair.")

    box_normalized = Attr(bool, "Use o = 0; otherwise o = 1.", default=True)

    example = """
        >>> iou_similarity([[0, 0, 2, 2]], [[0, 0, 2, 1], [5, 5, 6, 6]])
        array([[0.5, 0. ]], dtype=float32)
    """


@op
class YoloBox:
    """Decode one YOLOv3 head into boxes and class scores.

    Each anchor's channels are `tx, ty, tw, th, objectness` and the classes. With `iou_aware`, A channels
    of predicted IoU come before all of these. With `s = scale_x_y` and `f = iou_aware_factor`:

        conf = sigmoid(objectness), or sigmoid(objectness) ^ (1 - f) * sigmoid(iou) ^ f
        score = conf * sigmoid(class)
        cx = (column + sigmoid(tx) * s - (s - 1) / 2) * width / W
        w = exp(tw) * anchor width * width / (downsample_ratio * W)

    Where `conf < conf_thresh`, the box and its scores are 0. NaN carries through.
    """

    x = Input(FLOAT, "N D H W", "The head's output.")
    image_size = Input(INDEX, "N 2", "Height and width that the boxes are scaled to.")

    boxes = Output(SAME, "N M 4", "By anchor, row and column.")
    scores = Output(SAME, "N M class_num", "For each box and class.")

    anchors = Attr(int, "Width, height, width, ... in pixels of the network's input.", is_list=True, min=0)
    class_num = Attr(int, "Classes.", min=1)
    conf_thresh = Attr(float, "The lowest confidence to decode.", default=0.01)
    downsample_ratio = Attr(int, "Input pixels per cell.", default=32, min=1)
    clip_bbox = Attr(bool, "Raise x1 to 0 and lower x2 to width - 1.", default=True)
    scale_x_y = Attr(float, "How far a centre can reach, in cells.", default=1.0)
    iou_aware = Attr(bool, "The head also predicts IoU.", default=False)
    iou_aware_factor = Attr(float, "The weight of that IoU.", default=0.5, min=0, max=1)

    M = Size("Boxes per image.", "len(anchors) // 2 * H * W")
    paired = Constraint("len(anchors) % 2 == 0", "anchors must be pairs of width and height")
    channels = Constraint(
        "D == len(anchors) // 2 * (5 + class_num + iou_aware)",
        "x must have 5 + class_num channels for each anchor, and one more with iou_aware",
    )

    example = """
        >>> decoded = yolo_box(np.zeros((1, 6, 1, 1)), [[64, 64]], anchors=[8, 16], class_num=1)
        >>> decoded.boxes, decoded.scores
        (array([[[24., 16., 40., 48.]]], dtype=float32), array([[[0.25]]], dtype=float32))
    """
