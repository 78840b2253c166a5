"""Ops that rank elements. The lower index wins a tie."""

from __future__ import annotations

import numpy as np

from ort_detops.graph import Value

from ..builder import Builder, axis_of, dims, dtype, rank, with_dims
from ..errors import UnsupportedError
from ..registry import DType, Ints, Scalar, lowers


@lowers("top_k top_k_v2", "X -> Out Indices", pir="topk: X k", renames="K=k", ignores="sorted")
def top_k(
    g: Builder, x: Value, *, k: Scalar = 1, axis: int = -1, largest: bool = True
) -> tuple[Value, Value]:
    axis, count, found = axis_of(axis, rank(x)), g.vector(k), dims(x)
    (found[axis],) = g.known(count)
    values, indices = g.ops("TopK", x, count, outputs=2, axis=axis, largest=int(largest))
    return with_dims(values, found), with_dims(indices, found)


@lowers("argsort", "X -> Out Indices", pir="argsort", ignores="stable")
def argsort(g: Builder, x: Value, *, axis: int = -1, descending: bool = False) -> tuple[Value, Value]:
    values, indices = top_k(g, x, k=g.size(x, axis), axis=axis, largest=descending)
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
        if dtype(x) in (np.int64, np.bool_):  # Older releases of ONNX Runtime lack these.
            x = g.cast(x, np.float64)
        if flatten:
            index = g.op(op_type, g.reshape(x, [-1]), keepdims=0)
            index = g.unsqueeze(index, *range(len(g.declared[0].shape or ()))) if keepdims else index
        else:
            index = g.op(op_type, x, axis=axis, keepdims=int(keepdims))
        return g.cast(index, index_type or np.int64)


_arg_extreme("arg_max", "ArgMax")
_arg_extreme("arg_min", "ArgMin")


@lowers("searchsorted", "SortedSequence Values -> Out", pir="searchsorted")
def search_sorted(
    g: Builder, edges: Value, x: Value, *, out_int32: bool = False, right: bool = False
) -> Value:
    is_below = g.op("LessOrEqual" if right else "Less", g.unsqueeze(edges, -2), g.unsqueeze(x, -1))
    return g.op("ReduceSum", g.cast(is_below, np.int32 if out_int32 else np.int64), [-1], keepdims=0)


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
    if axis:
        raise UnsupportedError("only the flattened form is supported")
    flat = g.cast(g.reshape(x, [-1]), dtype(x) if dtype(x).kind == "f" else np.int64)
    values, *rest = (
        with_dims(each, [None]) for each in g.ops("Unique", flat, outputs=4, sorted=int(is_sorted))
    )
    return g.cast(values, dtype(x)), *(g.cast(each, index_type or np.int64) for each in rest)
