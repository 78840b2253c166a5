"""Ops that find equal elements, and count them."""

from __future__ import annotations

import numpy as np

from ort_detops.graph import Value

from ..builder import END, Builder, axis_of, dims, dtype, rank, with_dims
from ..registry import DType, Ints, Scalar, lowers
from .reduction import any_of


@lowers(
    "unique unique_with_counts",
    "X -> Out Indices Index Counts|Count",
    pir="unique",
    renames="dtype=index_type",
    ignores="return_index return_inverse return_counts",
)
def unique(
    g: Builder, x: Value, *, is_sorted: bool = False, axis: Ints = (), index_type: DType | None = None
) -> tuple[Value, ...]:
    x, along = _items(g, x, axis)
    # Paddle swaps the axis with the first, which decides the order in which slices' elements are compared.
    swap = [{0: along, along: 0}.get(each, each) for each in range(rank(x))]
    x = g.transpose(x, swap)
    values, *rest = g.ops("Unique", x, outputs=4, sorted=int(is_sorted), axis=0 if axis else None)
    values = g.transpose(with_dims(values, [None, *dims(x)[1:]]), swap)
    return values, *(g.cast(with_dims(each, [None]), index_type or np.int64) for each in rest)


def _items(g: Builder, x: Value, axis: Ints) -> tuple[Value, int]:
    """The tensor whose slices are compared, and the axis that they lie along. No axis means every element."""
    if axis and rank(x):
        return x, axis_of(axis[0], rank(x))
    return g.merge_axes(x, 0, rank(x)), 0


@lowers(
    "unique_consecutive",
    "X -> Out Index Counts",
    pir="unique_consecutive",
    renames="dtype=index_type",
    ignores="return_inverse return_counts",
)
def unique_consecutive(
    g: Builder, x: Value, *, axis: Ints = (), index_type: DType | None = None
) -> tuple[Value, Value, Value]:
    x, along = _items(g, x, axis)
    cells = g.arange(g.size(x, along))
    previous = g.op("Gather", x, g.op("Max", g.op("Sub", cells, 1), 0), axis=along)
    differs = g.op("Not", g.op("Equal", x, previous))
    if rank(x) > 1:
        differs = any_of(g, differs, [each for each in range(rank(x)) if each != along])
    starts_run = g.op("Or", differs, g.op("Equal", cells, 0))
    starts = with_dims(g.op("Compress", cells, starts_run), [None])
    ends = g.slice(g.vector(starts, g.size(x, along)), [0], [1], [END])
    runs = g.op("Sub", g.op("CumSum", g.cast(starts_run, np.int64), 0), 1)
    inverse, counts = (g.cast(each, index_type or np.int64) for each in (runs, g.op("Sub", ends, starts)))
    return g.op("Gather", x, starts, axis=along), inverse, counts


@lowers("bincount", "X Weights? -> Out", pir="bincount: X Weights minlength")
def bincount(g: Builder, x: Value, weights: Value | None, *, minlength: Scalar = 0) -> Value:
    x = g.cast(x, np.int64)
    if weights is None:
        weights = g.expand_like(g.constant(1), x)
    elif dtype(weights) != np.float32:
        weights = g.cast(weights, np.float64)
    fewest = g.scalar(minlength, np.int64)
    if g.saved_by < "3":  # It gave no bins for no elements.
        fewest = g.where(g.op("Equal", g.size(x, 0), 0), 0, fewest)
    length = g.op("ReduceMax", g.vector(g.op("Add", x, 1), fewest))
    return g.op(
        "ScatterElements", g.expand(g.constant(0, dtype(weights)), length), x, weights, reduction="add"
    )
