"""Ops on rotated boxes."""

from ort_detops.domain.declaration import FLOAT, SAME, Attr, Input, Output, TrustsCounts, op
from ort_detops.domain.pooling import Pooling, Sampling
from ort_detops.domain.suppression import SelectsIndices


@op
class RotatedIou:
    """Measure the IoU of each pair of rotated boxes.

    A rotated box is `cx, cy, w, h, angle`. The angle is in radians, and the side `w` runs along
    `(cos(angle), sin(angle))`: in a picture, where y grows downward, a positive angle turns clockwise.

    A box overlaps nothing unless its numbers and its area are finite, and both of its sides are positive.
    """

    boxes = Input(FLOAT, "R 5", "Rotated boxes.")
    others = Input(FLOAT, "M 5", "Rotated boxes.")

    iou = Output(SAME, "R M", "From 0 to 1.")

    example = """
        >>> rotated_iou([[0, 0, 4, 2, 0]], [[0, 0, 4, 2, np.pi / 2], [9, 9, 1, 1, 0]]).round(3)
        array([[0.333, 0.   ]], dtype=float32)
    """


@op
class RotatedNms(SelectsIndices):
    """Run greedy NMS on rotated boxes, for each class of each image.

    Boxes and their IoU are those of RotatedIou. A NaN score is never a candidate.
    """

    boxes = Input(FLOAT, "N M 5", "Shared by all classes.")
    scores = Input(FLOAT, "N C M", "For each class and box.")

    iou_threshold = Attr(float, "The largest IoU that survives.", default=0.5, min=0, max=1)

    example = """
        >>> boxes = [[[5, 5, 8, 2, 0.7], [5, 5, 8, 2, 0.8], [5, 5, 8, 2, -0.8]]]
        >>> rotated_nms(boxes, [[[0.5, 0.75, 0.25]]]).selected_indices
        array([[0, 0, 1],
               [0, 0, 2]])
    """


@op
class RotatedRoiAlign(Pooling, Sampling, TrustsCounts):
    """Average bilinear samples of each rotated box onto an upright grid.

    Boxes are those of RotatedIou. The grid's columns run along `w`, and its rows along `h`.

        cx' = cx * spatial_scale - (0.5 if aligned else 0)
        w' = w * spatial_scale, raised to 1 unless aligned
        g = sampling_ratio, or else min(ceil(w' / pooled_width), 4096)
        sample i of bin p has u = -w' / 2 + w' / pooled_width * (p + (i + 0.5) / g), and likewise v
        it lies at x = cx' + u cos(angle) - v sin(angle), y = cy' + u sin(angle) + v cos(angle)

    A sample outside [-1, W] or [-1, H] counts as 0; any other is clamped to the map. A box gives zeros if
    `g <= 0`, or if one of its scaled numbers or corners is NaN or infinite.
    """

    x = Pooling.x
    boxes = Input(FLOAT, "R 5", "In image pixels, grouped by image.")

    out = Output(SAME, "R C pooled_height pooled_width", "One grid per box.")

    sampling_ratio = Attr(int, "Samples along a bin's side; 0 adapts to the box.", default=0, min=0, max=64)

    example = """
        >>> x = np.arange(16.0).reshape(1, 1, 4, 4)
        >>> rotated_roi_align(x, [[2, 2, 4, 4, np.pi / 2]], pooled_height=2, pooled_width=2)[0, 0].round(3)
        array([[ 4.5, 12.5],
               [ 2.5, 10.5]], dtype=float32)
    """
