"""Ops that rank elements. The lower index wins a tie."""

from __future__ import annotations

import numpy as np

from ort_detops.graph import Value

from ..builder import Builder, axis_of, dims, dtype, rank, with_dims
from ..registry import DType, Ints, Scalar, lowers
from .elementwise import same_type
from .reduction import any_of


@lowers("top_k top_k_v2", "X -> Out Indices", pir="topk: X k", renames="K=k", ignores="sorted")
def top_k(
    g: Builder, x: Value, *, k: Scalar = 1, axis: int = -1, largest: bool = True
) -> tuple[Value, Value]:
    if rank(x) == 0:
        return x, g.constant(0)
    axis, count, found = axis_of(axis, rank(x)), g.vector(k), dims(x)
    (found[axis],) = g.known(g.with_length(count, 1))
    if found[axis] == 0:  # ONNX refuses a constant k of 0.
        nothing = g.slice(x, [axis], [0], [0])
        return nothing, g.cast(nothing, np.int64)
    values, indices = g.ops("TopK", x, count, outputs=2, axis=axis, largest=int(largest))
    return with_dims(values, found), with_dims(indices, found)


@lowers("argsort", "X -> Out Indices", pir="argsort", ignores="stable")
def argsort(g: Builder, x: Value, *, axis: int = -1, descending: bool = False) -> tuple[Value, Value]:
    values, indices = top_k(g, x, k=g.size(x, axis) if rank(x) else 1, axis=axis, largest=descending)
    return with_dims(values, dims(x)), with_dims(indices, dims(x))


def _arg_extreme(name: str, op_type: str) -> None:
    @lowers(name, "X -> Out", pir=f"{op_type.lower()}: X axis", renames="dtype=index_type")
    def lower(
        g: Builder,
        x: Value,
        *,
        axis: int,
        keepdims: bool = False,
        flatten: bool = False,
        index_type: DType | None = None,
    ) -> Value:
        if flatten or rank(x) == 0:
            index = g.op(op_type, g.reshape(x, [-1]), keepdims=0)
            kept = rank(x) if g.declares_same_rank() else len(g.declared[0].shape or ())
            index = g.unsqueeze(index, *range(kept)) if keepdims else index
        else:
            index = g.op(op_type, x, axis=axis, keepdims=int(keepdims))
        return g.cast(index, index_type or np.int64)


_arg_extreme("arg_max", "ArgMax")
_arg_extreme("arg_min", "ArgMin")


@lowers("searchsorted", "SortedSequence Values -> Out", pir="searchsorted")
def search_sorted(
    g: Builder, edges: Value, x: Value, *, out_int32: bool = False, right: bool = False
) -> Value:
    edges, x = same_type(g, edges, x)
    is_below = g.op("LessOrEqual" if right else "Less", g.unsqueeze(edges, -2), g.unsqueeze(x, -1))
    return g.op("ReduceSum", g.cast(is_below, np.int32 if out_int32 else np.int64), [-1], keepdims=0)


@lowers("kthvalue", "X -> Out Indices", pir="kthvalue")
def kth_value(
    g: Builder, x: Value, *, k: int = 1, axis: int = -1, keepdim: bool = False
) -> tuple[Value, Value]:
    values, indices = top_k(g, x, k=k, axis=axis, largest=False)
    if rank(x) == 0:
        return values, indices
    last = [-1] if keepdim else -1
    return g.op("Gather", values, last, axis=axis), g.op("Gather", indices, last, axis=axis)


@lowers("", "X -> Out", pir="median")
def median(g: Builder, x: Value, *, axis: Ints = (), keepdim: bool = True, mode: str = "avg") -> Value:
    axes = sorted({axis_of(each, rank(x)) for each in axis} or range(rank(x)))
    kept = [each for each in range(rank(x)) if each not in axes]
    rows = g.merge_axes(g.transpose(x, [*kept, *axes]), len(kept), rank(x)) if axes else g.unsqueeze(x, 0)
    ordered, count = argsort(g, rows)[0], g.size(rows, -1)
    middle = g.op("Gather", ordered, g.op("Div", g.op("Sub", count, 1), 2), axis=-1)
    if mode == "avg":
        upper = g.op("Gather", ordered, g.op("Div", count, 2), axis=-1)
        middle = g.op("Div", g.op("Add", middle, upper), 2)
    if dtype(x).kind == "f":
        middle = g.where(any_of(g, g.op("Not", g.op("Equal", rows, rows)), [-1]), np.nan, middle)
    return g.unsqueeze(middle, *axes) if keepdim else middle
