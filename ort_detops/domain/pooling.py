"""Ops that cut a fixed-size grid of features out of each box."""

from ort_detops.domain.declaration import (
    FLOAT,
    INDEX,
    INT64,
    SAME,
    Attr,
    Constraint,
    Input,
    Output,
    TrustsCounts,
    counts_of,
    op,
)
from ort_detops.domain.proposals import LevelRouting


class _Bins:
    pooled_height = Attr(int, "Rows of the grid.", min=1, max=1024)
    pooled_width = Attr(int, "Columns of the grid.", min=1, max=1024)


class Pooling(_Bins):
    x = Input(FLOAT, "N C H W", "Feature maps.")
    boxes = Input(FLOAT, "R 4", "In image pixels, grouped by image.")
    counts = counts_of("boxes")
    batch_indices = Input(
        INDEX, "R", "In place of `counts`: each box's image. Boxes may then be in any order.", optional=True
    )

    spatial_scale = Attr(float, "Cells of the map per image pixel.", default=1.0, positive=True)

    one_grouping = Constraint(
        "not (given(counts) and given(batch_indices))", "give either counts or batch_indices, not both"
    )


class Sampling:
    sampling_ratio = Attr(int, "Samples along a bin's side; 0 adapts to the box.", default=0, min=0, max=4096)
    aligned = Attr(bool, "Move scaled boxes back by half a cell.", default=True)


@op
class RoiAlign(Pooling, Sampling, TrustsCounts):
    """Average bilinear samples of each box onto a grid.

        x1' = x1 * spatial_scale - (0.5 if aligned else 0)
        w = x2' - x1', raised to 1 unless aligned
        g = sampling_ratio, or else min(ceil(w / pooled_width), 4096)
        sample i of bin p lies at x1' + w / pooled_width * (p + (i + 0.5) / g)

    A sample outside [-1, W] counts as 0; any other is clamped to the map. A box gives zeros if a scaled
    coordinate or side is NaN or infinite, or if `g <= 0`, as for an inverted box with `aligned`.

    With `mode="max"`, as in ONNX's RoiAlign, a bin is the largest of its samples' weighted corner values.
    """

    out = Output(SAME, "R C pooled_height pooled_width", "One grid per box.")

    mode = Attr(("average", "max"), "How a bin's samples are combined.", default="average")

    example = """
        >>> x = np.arange(16.0).reshape(1, 1, 4, 4)
        >>> roi_align(x, [[0, 0, 4, 4]], pooled_height=2, pooled_width=2)[0, 0]
        array([[ 2.5,  4.5],
               [10.5, 12.5]], dtype=float32)
    """


@op
class MultiLevelRoiAlign(_Bins, Sampling, LevelRouting, TrustsCounts):
    """Pool each box from the pyramid level that suits its size.

    This is DistributeFpnProposals, a RoiAlign per level, and the rows put back in order, in one step. The
    maps are the levels from `min_level` up. With `level_formula="torchvision"`, the area is the signed
    product of the sides, and:

        level = floor(refer_level + log2(sqrt(area) / refer_scale) + 1e-6)
    """

    maps = Input(FLOAT, "N C H_l W_l", "Feature maps, finest first.", is_list=True)
    boxes = Pooling.boxes
    counts = Pooling.counts
    batch_indices = Pooling.batch_indices

    out = Output(SAME, "R C pooled_height pooled_width", "One grid per box, in the order of `boxes`.")

    spatial_scales = Attr(float, "Cells per image pixel, for each map.", is_list=True, positive=True)
    level_formula = Attr(("paddle", "torchvision"), "Whose rounding picks the level.", default="paddle")

    one_grouping = Pooling.one_grouping
    scale_per_map = Constraint(
        "len(spatial_scales) == len(maps)", "spatial_scales must have one value for each of maps"
    )

    example = """
        >>> maps = [np.full((1, 1, 64, 64), 2.0), np.full((1, 1, 32, 32), 3.0)]
        >>> multi_level_roi_align(
        ...     maps, [[0, 0, 200, 200], [8, 8, 40, 40]],
        ...     spatial_scales=[1 / 4, 1 / 8], pooled_height=1, pooled_width=1,
        ... ).ravel().round(3)
        array([3., 2.], dtype=float32)
    """


@op
class RoiPool(Pooling, TrustsCounts):
    """Take the maximum of each bin of each box.

        a = round(x1 * spatial_scale)  b = round(x2 * spatial_scale)
        bin = max(b - a + 1, 1) / pooled_width
        bin p covers columns a + floor(p * bin) to a + ceil((p + 1) * bin), exclusive

    Bins are clamped to the map. The maximum starts from the lowest finite float and skips NaN; the first
    cell wins a tie. An empty bin gives 0 and index -1, as do all bins of a box with a NaN or infinite
    scaled coordinate.
    """

    out = Output(SAME, "R C pooled_height pooled_width", "One grid per box.")
    argmax = Output(INT64, "R C pooled_height pooled_width", "y * W + x of each maximum.", optional=True)

    example = """
        >>> x = np.arange(16.0).reshape(1, 1, 4, 4)
        >>> roi_pool(x, [[0, 0, 3, 3]], pooled_height=2, pooled_width=2).out[0, 0]
        array([[ 5.,  7.],
               [13., 15.]], dtype=float32)
    """


@op
class PsroiPool(Pooling, TrustsCounts):
    """Average each bin of each box in a channel of its own, as R-FCN does.

        a = round(x1) * spatial_scale  b = (round(x2) + 1) * spatial_scale
        bin = max(b - a, 0.1) / pooled_width
        bin p covers columns floor(p * bin + a) to ceil((p + 1) * bin + a), exclusive

    Bin (i, j) of output channel k reads channel `(k * pooled_height + i) * pooled_width + j`. Bins are
    clamped to the map. An empty bin gives 0, as do all bins of a box with a NaN or infinite scaled
    coordinate.
    """

    out = Output(SAME, "R output_channels pooled_height pooled_width", "One grid per box.")

    output_channels = Attr(int, "Channels of the result.", min=1)

    channel_per_bin = Constraint(
        "C == output_channels * pooled_height * pooled_width",
        "x must have output_channels * pooled_height * pooled_width channels",
    )

    example = """
        >>> x = np.arange(16.0).reshape(1, 4, 2, 2)
        >>> psroi_pool(x, [[0, 0, 1, 1]], output_channels=1, pooled_height=2, pooled_width=2)[0, 0]
        array([[ 0.,  5.],
               [10., 15.]], dtype=float32)
    """
