"""Running sums, products and extremes along an axis."""

from __future__ import annotations

import numpy as np

from ort_detops.graph import Value

from ..builder import Builder, axis_of, dims, dtype, rank, with_dims
from ..loops import repeat
from ..registry import DType, lowers


@lowers("cumsum", "X -> Out", pir="cumsum: X axis")
def cumsum(
    g: Builder,
    x: Value,
    *,
    axis: int = -1,
    flatten: bool = False,
    exclusive: bool = False,
    reverse: bool = False,
) -> Value:
    x, axis = (g.reshape(x, [-1]), 0) if flatten else (x, axis)
    if rank(x) == 0:
        return x
    return g.op("CumSum", x, axis, exclusive=int(exclusive), reverse=int(reverse))


@lowers("cumprod", "X -> Out", pir="cumprod")
def cumprod(g: Builder, x: Value, *, dim: int = -1, exclusive: bool = False, reverse: bool = False) -> Value:
    if rank(x) == 0:
        return g.cast(1, dtype(x)) if exclusive else x
    axis, one = axis_of(dim, rank(x)), g.cast(1, dtype(x))
    if exclusive:
        x = with_dims(_shifted(g, x, axis, g.constant(-1 if reverse else 1), one), dims(x))
    return _scan(g, "Mul", x, axis, one, reverse=reverse)


def _running_extreme(name: str, op_type: str) -> None:
    @lowers(name, "x -> out indices", pir=name, renames="dtype=index_type")
    def lower(
        g: Builder, x: Value, *, axis: int = -1, index_type: DType | None = None
    ) -> tuple[Value, Value]:
        """The last of equal elements gives the index."""
        if rank(x) == 0:
            return x, g.cast(0, index_type or np.int64)
        axis = axis_of(axis, rank(x))
        extremes = _scan(g, op_type, x, axis, None)
        records = g.where(g.op("Equal", x, extremes), g.along(g.arange(g.size(x, axis)), axis, rank(x)), 0)
        indices = _scan(g, "Max", with_dims(records, dims(x)), axis, None)
        return extremes, g.cast(indices, index_type or np.int64)


_running_extreme("cummax", "Max")
_running_extreme("cummin", "Min")


def _scan(
    g: Builder, op_type: str, x: Value, axis: int, neutral: Value | None, *, reverse: bool = False
) -> Value:
    """Combine each element with all before it. Each pass doubles the run that every result covers."""
    powers = 2 ** np.arange(40)
    distances = g.constant(-powers if reverse else powers)

    def double(g: Builder, turn: Value, results: Value) -> Value:
        return g.op(op_type, results, _shifted(g, results, axis, g.op("Gather", distances, turn), neutral))

    passes = g.op("ReduceSum", g.cast(g.op("Less", powers, g.size(x, axis)), np.int64), keepdims=0)
    return repeat(g, passes, x, double)


def _shifted(g: Builder, x: Value, axis: int, distance: Value, filler: Value | None) -> Value:
    """Move the elements along an axis. `filler` comes in at the edge, or else the first element."""
    size = g.size(x, axis)
    cells = g.op("Sub", g.arange(size), distance)
    is_inside = g.op("And", g.op("GreaterOrEqual", cells, 0), g.op("Less", cells, size))
    moved = g.op("Gather", x, g.where(is_inside, cells, 0), axis=axis)
    return moved if filler is None else g.where(g.along(is_inside, axis, rank(x)), moved, filler)
