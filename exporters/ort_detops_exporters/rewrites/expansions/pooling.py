"""Expansions of the ops that cut a grid of features out of each box."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .expansion import expands
from .geometry import Corners
from .proposals import rows_of_levels
from .ragged import group_of_rows
from .tensor import Tensor, arange, clamp, concat, maximum, op, round_away, where

_OFF_THE_MAP = np.array([-8, -8, -4, -4], np.float32)  # A box, in cells.
_LEAST_PSROI_SIDE = 0.1


def _images(boxes: Tensor, counts: Tensor | None, batch_indices: Tensor | None) -> Tensor:
    return group_of_rows(counts, boxes) if batch_indices is None else batch_indices


@expands("RoiAlign")
def roi_align(
    x: Tensor, boxes: Tensor, counts: Tensor | None, batch_indices: Tensor | None, **settings: Any
) -> Tensor:
    return _align(x, boxes, _images(boxes, counts, batch_indices), **settings)


@expands("MultiLevelRoiAlign")
def multi_level_roi_align(
    maps: list[Tensor],
    boxes: Tensor,
    counts: Tensor | None,
    batch_indices: Tensor | None,
    *,
    spatial_scales: Sequence[float],
    **settings: Any,
) -> Tensor:
    sampling = {
        name: settings.pop(name) for name in ("pooled_height", "pooled_width", "sampling_ratio", "aligned")
    }
    image, levels = _images(boxes, counts, batch_indices), rows_of_levels(boxes, len(maps), **settings)
    pooled = [
        _align(x, boxes.take(rows), image.take(rows), spatial_scale=scale, mode="average", **sampling)
        for x, rows, scale in zip(maps, levels, spatial_scales, strict=True)
    ]
    return concat(pooled).take(concat(levels).argsort())


def _align(
    x: Tensor,
    boxes: Tensor,
    image: Tensor,
    *,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
    mode: str,
) -> Tensor:
    # A box that has no samples gives zeros. ONNX leaves that open, so it is moved off the map.
    sides = boxes[:, 2:] * spatial_scale - boxes[:, :2] * spatial_scale  # [R, 2]
    is_sound = (sides > (0 if aligned and not sampling_ratio else -np.inf)) & (sides < np.inf)
    boxes = where(is_sound[:, :1] & is_sound[:, 1:], boxes, _OFF_THE_MAP / spatial_scale)
    # Before opset 16 the op has no such attribute, and is never aligned.
    coordinates = "half_pixel" if aligned else "output_half_pixel" if x.g.opset >= 16 else None
    return op(
        "RoiAlign",
        x,
        boxes,
        image,
        coordinate_transformation_mode=coordinates,
        mode="max" if mode == "max" else "avg",
        output_height=pooled_height,
        output_width=pooled_width,
        sampling_ratio=sampling_ratio,
        spatial_scale=spatial_scale,
    )


@expands("RoiPool")
def roi_pool(
    x: Tensor,
    boxes: Tensor,
    counts: Tensor | None,
    batch_indices: Tensor | None,
    *,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
) -> tuple[Tensor, Tensor]:
    image = _images(boxes, counts, batch_indices)
    rois = concat([image.float()[:, None], boxes], 1)  # [R, 5]

    def pooled(maps: Tensor) -> Tensor:
        return op(
            "MaxRoiPool", maps, rois, pooled_shape=[pooled_height, pooled_width], spatial_scale=spatial_scale
        )

    # MaxRoiPool has no argmax. So each cell is replaced by its rank in its channel, from 1 for the lowest,
    # and the highest rank in a bin names the cell. These nodes go unless something reads the result.
    channels, cells = x.size(1), x.size(2) * x.size(3)
    by_value = x.reshape(x.size(0) * channels, cells).argsort(descending=True)  # [N * C, H * W]
    rank = pooled((cells - by_value.argsort()).float().reshape(x.shape)).long()  # 0 in an empty bin
    cell_of_rank = concat([by_value, x.constant(-1).expand(by_value.size(), 1)], 1)  # From the highest down.
    line = (image[:, None] * channels + arange(channels))[:, :, None, None]  # [R, C, 1, 1]
    return pooled(x), cell_of_rank.flatten().take(line * (cells + 1) + cells - rank)


@expands("PsroiPool")
def psroi_pool(
    x: Tensor,
    boxes: Tensor,
    counts: Tensor | None,
    batch_indices: Tensor | None,
    *,
    output_channels: int,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
) -> Tensor:
    def bin_edges(low: Tensor, high: Tensor, bins: int, size: Tensor) -> tuple[Tensor, Tensor]:
        start = round_away(low)[:, None] * spatial_scale
        side = maximum((round_away(high)[:, None] + 1) * spatial_scale - start, _LEAST_PSROI_SIDE)
        edges = side / bins * np.arange(bins + 1, dtype=np.float32) + start  # [R, bins + 1]
        first, end = op("Floor", edges[:, :-1]), op("Ceil", edges[:, 1:])
        return clamp(first, 0, size.float()).long(), clamp(end, 0, size.float()).long()

    corners, height, width = Corners.of(boxes), x.size(2), x.size(3)
    top, bottom = (
        edge[:, None, :, None] for edge in bin_edges(corners.y1, corners.y2, pooled_height, height)
    )
    left, right = (edge[:, None, None, :] for edge in bin_edges(corners.x1, corners.x2, pooled_width, width))
    channel = np.arange(output_channels * pooled_height * pooled_width).reshape(
        -1, pooled_height, pooled_width
    )
    plane = _images(boxes, counts, batch_indices)[:, None, None, None] * x.size(1) + channel  # [R, K, ph, pw]

    # A bin's sum is four reads from a summed-area table. Those cancel, so the table is in float64.
    table = op(
        "CumSum", op("CumSum", op("Pad", x, [0, 0, 1, 1, 0, 0, 0, 0]).cast(np.float64), 2), 3
    ).flatten()

    def up_to(row: Tensor, column: Tensor) -> Tensor:
        return table.take((plane * (height + 1) + row) * (width + 1) + column)

    total = (up_to(bottom, right) - up_to(top, right)) - (up_to(bottom, left) - up_to(top, left))
    return total.float() / maximum((bottom - top) * (right - left), 1).float()
