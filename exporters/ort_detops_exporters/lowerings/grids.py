"""Sampling at the points of a grid."""

from __future__ import annotations

import functools
import itertools

import numpy as np

from ort_detops.graph import Value

from ..builder import Builder, dims, dtype, rank, sizes, with_dims
from ..errors import UnsupportedError
from ..registry import Vector, lowers
from .elementwise import round_half_away


@lowers("grid_sampler", "X Grid -> Output", pir="grid_sample")
def grid_sample(
    g: Builder,
    x: Value,
    grid: Value,
    *,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
) -> Value:
    if mode not in ("bilinear", "nearest") or padding_mode not in ("zeros", "border", "reflection"):
        raise UnsupportedError(f"{mode} sampling with {padding_mode} padding is not supported")
    if (rank(x), rank(grid)) != (4, 4):
        raise UnsupportedError("only 2-D maps are supported")
    if mode == "bilinear" and padding_mode == "zeros":
        return g.op("GridSample", x, grid, align_corners=int(align_corners))

    # ONNX's op rounds halves its own way, and releases of ONNX Runtime differ on the other paddings.
    extent = [g.cast(g.size(x, axis), dtype(grid)) for axis in range(2, rank(x))]
    points = [
        _position(g, g.op("Gather", grid, -1 - index, axis=-1), size, padding_mode, align_corners)
        for index, size in enumerate(extent)
    ]
    if mode == "nearest":
        rounded = [g.op("Round", each) if g.saved_by >= "3" else round_half_away(g, each) for each in points]
        return _cells(g, x, rounded, extent)
    return _blend(g, x, points, extent)


def _position(g: Builder, coordinate: Value, size: Value, padding_mode: str, align_corners: bool) -> Value:
    """From the grid's -1 to 1 to cells, with the padding applied. It rounds as Paddle does."""
    last = g.op("Sub", size, 1)
    span = last if align_corners else size
    from_edge = g.op("Mul", g.op("Add", coordinate, 1), g.op("Mul", span, 0.5))
    if padding_mode == "reflection":
        period = g.op("Max", g.op("Mul", span, 2), 1)
        phase = g.op("Mod", g.op("Abs", from_edge), period, fmod=1)
        from_edge = g.op("Min", phase, g.op("Sub", period, phase))
    position = from_edge if align_corners else g.op("Sub", from_edge, 0.5)
    return position if padding_mode == "zeros" else g.op("Clip", position, 0, last)


def _blend(g: Builder, x: Value, points: list[Value], extent: list[Value]) -> Value:
    """Interpolate between the four cells around each position."""
    sides = []
    for point in points:
        before = g.op("Floor", point)
        after = g.op("Add", before, 1)
        sides.append([(before, g.op("Sub", after, point)), (after, g.op("Sub", point, before))])
    corners = [
        g.op(
            "Mul", _cells(g, x, [row, column], extent), g.unsqueeze(g.op("Mul", row_weight, column_weight), 1)
        )
        for (row, row_weight), (column, column_weight) in itertools.product(*sides)
    ]
    return functools.reduce(lambda total, corner: g.op("Add", total, corner), corners)


def _cells(g: Builder, x: Value, cells: list[Value], extent: list[Value]) -> Value:
    """All channels at whole positions, which each axis gives as [N, ...]. Outside the map they are 0."""
    index, is_inside = g.constant(0), g.constant(True)
    for cell, size in zip(cells, extent, strict=True):
        clipped = g.op("Clip", cell, 0, g.op("Sub", size, 1))
        is_inside = g.op("And", is_inside, g.op("Equal", clipped, cell))
        index = g.op("Add", g.op("Mul", index, g.cast(size, np.int64)), g.cast(clipped, np.int64))
    flat_index = g.unsqueeze(g.merge_axes(g.where(is_inside, index, 0), 1, rank(index)), 1)
    channels = g.shape(x, 1, 2)
    picked = g.op(
        "GatherElements", g.merge_axes(x, 2, rank(x)), g.expand(flat_index, g.vector(channels, 1)), axis=2
    )
    shaped = g.reshape(picked, g.vector(0, 0, g.shape(index, 1)))
    return with_dims(g.where(g.unsqueeze(is_inside, 1), shaped, 0), [*dims(x)[:2], *dims(index)[1:]])


@lowers(
    "affine_grid",
    "Theta -> Output",
    pir="affine_grid: Theta output_shape",
    renames="OutputShape=output_shape",
)
def affine_grid(g: Builder, theta: Value, *, output_shape: Vector, align_corners: bool = True) -> Value:
    if sizes(output_shape) != [4]:
        raise UnsupportedError("only 2-D grids are supported")
    grid = g.unsqueeze(g.op("Gather", theta, 2, axis=2), 1, 2)  # [N, 1, 1, 2]
    for column, axis in ((0, 3), (1, 2)):
        size = g.op("Gather", output_shape, axis)
        cells, count = g.cast(g.arange(size), dtype(theta)), g.cast(size, dtype(theta))
        span = g.op("Max", g.op("Sub", count, 1), 1) if align_corners else count
        centred = g.op("Div", g.op("Add", g.op("Mul", cells, 2), int(not align_corners)), span)
        weights = g.unsqueeze(g.op("Gather", theta, column, axis=2), 1, 2)
        grid = g.op("Add", grid, g.op("Mul", g.along(g.op("Sub", centred, 1), axis - 1, 4), weights))
    return grid
