"""The expansion of deformable convolution: gather the samples, and multiply them by the filters."""

from collections.abc import Sequence

from .expansion import expands
from .tensor import Tensor, arange, op, where


@expands("DeformableConv")
def deformable_conv(
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    mask: Tensor | None,
    bias: Tensor | None,
    *,
    strides: Sequence[int],
    paddings: Sequence[int],
    dilations: Sequence[int],
    groups: int,
    deformable_groups: int,
) -> Tensor:
    images, channels, height, width = (x.size(axis) for axis in range(4))
    kernel, out = weight.shape[2:], offset.shape[2:]
    taps, places, depth = kernel[0] * kernel[1], out[0] * out[1], channels // deformable_groups

    # A border of zeros, one cell before and two after, holds the corners of a sample that is off the map.
    # With channels last, a corner is one row to gather.
    padded = op("Pad", x, [0, 0, 1, 1, 0, 0, 2, 2])
    row_length, area = width + 3, (height + 3) * (width + 3)
    cells = padded.reshape(images * deformable_groups, depth, area).transpose(0, 2, 1).reshape(-1, depth)

    # All that follows is [N, OH, OW, KH, KW, D].
    moves = offset.reshape(images, deformable_groups, kernel, 2, out).transpose(4, 0, 5, 6, 2, 3, 1)

    def cell_and_fraction(axis: int, size: Tensor) -> tuple[Tensor, Tensor]:
        start = arange(out[axis]) * strides[axis] - paddings[axis]
        plain = (start[:, None] + arange(kernel[axis]) * dilations[axis]).float()  # [OH, KH] or [OW, KW]
        at = moves[axis] + (plain[:, None, :, None, None] if axis == 0 else plain[:, None, :, None])
        at = where((at > -1) & (at < size.float()), at, -1.0)
        whole = op("Floor", at)
        return whole.long() + 1, (at - whole)[..., None]

    (row, down), (column, across) = cell_and_fraction(0, height), cell_and_fraction(1, width)
    plane = arange(images * deformable_groups).reshape(images, 1, 1, 1, 1, deformable_groups)
    corner = plane * area + row * row_length + column
    upper, lower = 1 - down, down
    if mask is not None:
        factor = mask.reshape(images, deformable_groups, kernel, out, 1).transpose(0, 4, 5, 2, 3, 1, 6)
        upper, lower = upper * factor, lower * factor
    samples = (
        cells.take(corner) * (upper * (1 - across))
        + cells.take(corner + 1) * (upper * across)
        + cells.take(corner + row_length) * (lower * (1 - across))
        + cells.take(corner + row_length + 1) * (lower * across)
    )  # [N, OH, OW, KH, KW, D, C / D]

    filters, group_depth = weight.size(0), weight.size(1)
    columns = samples.reshape(images * places, taps, groups, group_depth)
    matrix = weight.reshape(groups, filters // groups, group_depth, taps).transpose(0, 3, 2, 1)
    if groups == 1:
        product = columns.reshape(-1, taps * group_depth) @ matrix.reshape(-1, filters)
    else:
        columns = columns.transpose(2, 0, 1, 3).reshape(groups, images * places, taps * group_depth)
        product = (columns @ matrix.reshape(groups, taps * group_depth, filters // groups)).transpose(1, 0, 2)
    result = product.reshape(images, out, filters)
    return (result if bias is None else result + bias).transpose(0, 3, 1, 2)
