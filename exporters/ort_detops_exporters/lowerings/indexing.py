"""Gathers and scatters."""

from __future__ import annotations

import numpy as np

from ort_detops.graph import Value

from ..builder import END, Builder, axis_of, data, dims, dtype, rank, sizes, with_dims
from ..errors import InvalidOpError, UnsupportedError
from ..registry import Vector, lowers
from .elementwise import nonzero
from .layout import broadcast_tensors, stack
from .lod import row_owners


@lowers("gather", "X Index -> Out", pir="gather: X Index axis", renames="Axis=axis", ignores="overwrite")
@lowers("index_select", "X Index -> Out", pir="index_select", renames="dim=axis")
def gather(g: Builder, x: Value, index: Value, *, axis: int = 0) -> Value:
    if g.saved_by < "2.2" and rank(x) == 1 and data(x) is not None:
        # These releases read past the end unchecked, and SOLOv2 does so for the stride of its placeholder.
        index = g.op("Min", index, g.cast(g.op("Sub", g.size(x, 0), 1), dtype(index)))
    is_column = rank(index) == 2 and sizes(index)[1] in (1, None)
    return g.op("Gather", x, g.squeeze(index, 1) if is_column else index, axis=axis)


@lowers("gather_nd", "X Index -> Out", pir="gather_nd")
def gather_nd(g: Builder, x: Value, index: Value) -> Value:
    depth = sizes(index)[-1]
    if depth is None:
        depth = rank(index) - 1 + rank(x) - len(g.declared[0].shape or ())
    return with_dims(g.op("GatherND", x, g.cast(index, np.int64)), dims(index)[:-1] + dims(x)[depth:])


@lowers("index_sample", "X Index -> Out", pir="index_sample")
def index_sample(g: Builder, x: Value, index: Value) -> Value:
    return g.op("GatherElements", x, index, axis=1)


@lowers("take_along_axis", "Input Index -> Result", pir="take_along_axis", renames="Axis=axis")
def take_along_axis(g: Builder, x: Value, index: Value, *, axis: int) -> Value:
    return g.op("GatherElements", x, index, axis=axis)


@lowers(
    "put_along_axis",
    "Input Index Value -> Result",
    pir="put_along_axis",
    renames="Axis=axis Reduce=reduce Include_self=include_self",
)
def put_along_axis(
    g: Builder,
    x: Value,
    index: Value,
    value: Value,
    *,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
) -> Value:
    reduction = {"assign": "none", "add": "add", "mul": "mul", "multiply": "mul"}.get(reduce)
    if reduction is None or not (include_self or reduction == "none"):
        raise UnsupportedError(f"reduce={reduce!r} with include_self={include_self} is not supported")
    return g.op("ScatterElements", x, index, g.expand_like(value, index), axis=axis, reduction=reduction)


@lowers("masked_select", "X Mask -> Y", pir="masked_select")
def masked_select(g: Builder, x: Value, mask: Value) -> Value:
    x, mask = (g.merge_axes(each, 0, rank(each)) for each in broadcast_tensors(g, [x, mask]))
    return with_dims(g.op("Compress", x, mask), [None])


@lowers("scatter", "X Ids Updates -> Out", pir="scatter")
def scatter(g: Builder, x: Value, index: Value, updates: Value, *, overwrite: bool = True) -> Value:
    rows = g.cast(index if rank(index) == 2 else g.unsqueeze(index, -1), np.int64)
    if overwrite:
        return g.op("ScatterND", x, rows, updates)
    cleared = g.op("ScatterND", x, rows, g.expand_like(g.constant(0, dtype(x)), updates))
    return scatter_nd_add(g, cleared, rows, updates)


@lowers("scatter_nd_add", "X Index Updates -> Out", pir="scatter_nd_add")
def scatter_nd_add(g: Builder, x: Value, index: Value, updates: Value) -> Value:
    return g.op("ScatterND", x, g.cast(index, np.int64), updates, reduction="add")


@lowers("index_add", "X Index AddValue -> Out", pir="index_add")
def index_add(g: Builder, x: Value, index: Value, updates: Value, *, axis: int = 0) -> Value:
    places = g.expand_like(g.along(index, axis, rank(x)), updates)
    return g.op("ScatterElements", x, places, updates, axis=axis, reduction="add")


@lowers("diagonal", "Input -> Out", pir="diagonal")
def diagonal(g: Builder, x: Value, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    pair = [axis_of(axis, rank(x)) for axis in (axis1, axis2)]
    x = g.transpose(x, [*(axis for axis in range(rank(x)) if axis not in pair), *pair])
    x = g.slice(x, [-2, -1], [max(-offset, 0), max(offset, 0)], [END, END])
    cells = g.arange(g.op("Min", g.size(x, -2), g.size(x, -1)))
    places = g.op("Mul", cells, g.op("Add", g.size(x, -1), 1))
    return g.op("Gather", g.merge_axes(x, rank(x) - 2, rank(x)), places, axis=-1)


@lowers("trace", "Input -> Out", pir="trace")
def trace(g: Builder, x: Value, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    if g.saved_by < "3":  # It counts the offset along the later axis, whichever is named first.
        axis1, axis2 = sorted(axis_of(axis, rank(x)) for axis in (axis1, axis2))
    return g.op("ReduceSum", diagonal(g, x, offset=offset, axis1=axis1, axis2=axis2), [-1], keepdims=0)


@lowers("diag_embed", "Input -> Out", pir="diag_embed")
def diag_embed(g: Builder, x: Value, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Value:
    pair = [axis_of(axis, rank(x) + 1) for axis in (dim1, dim2)]
    if pair[0] == pair[1]:
        raise InvalidOpError("its two axes are the same")
    sources = [*(axis for axis in range(rank(x) + 1) if axis not in pair), *pair]
    return g.transpose(_on_diagonal(g, x, offset, 0), np.argsort(sources).tolist())


def _on_diagonal(g: Builder, x: Value, offset: int, elsewhere: float) -> Value:
    """Spread the last axis along a diagonal of a square."""
    cells = g.arange(g.op("Add", g.size(x, -1), abs(offset)))
    is_on = g.op("Equal", g.op("Add", g.unsqueeze(cells, 1), offset), cells)
    leading = [0] * (rank(x) - 1)
    columns = g.op("Pad", x, [*leading, max(offset, 0), *leading, max(-offset, 0)])
    return g.where(is_on, g.unsqueeze(columns, -2), g.cast(elsewhere, dtype(x)))


@lowers("diag diag_v2", "X -> Out", pir="diag", renames="Diagonal=X")
def diag(g: Builder, x: Value, *, offset: int = 0, padding_value: float = 0.0) -> Value:
    if rank(x) == 2:
        return diagonal(g, x, offset=offset)
    return _on_diagonal(g, x, offset, padding_value)


@lowers("index_put", "x indices* value -> out", pir="index_put")
def index_put(g: Builder, x: Value, indices: list[Value], value: Value, *, accumulate: bool = False) -> Value:
    if 0 in sizes(value):  # Paddle does not check its shape then.
        return x
    columns = []
    for index in indices:
        if dtype(index) == np.bool_:
            columns += [g.op("Gather", nonzero(g, index), axis, axis=1) for axis in range(rank(index))]
        else:
            columns.append(g.cast(index, np.int64))
    places = stack(g, broadcast_tensors(g, columns), axis=-1)
    updates = g.expand(g.cast(value, dtype(x)), g.vector(g.shape(places, 0, -1), g.shape(x, len(columns))))
    return g.op("ScatterND", x, places, updates, reduction="add" if accumulate else "none")


@lowers(
    "repeat_interleave",
    "X -> Out",
    pir="repeat_interleave repeat_interleave_with_tensor_index: X repeats",
    renames="RepeatsTensor=repeats Repeats=repeats dim=axis",
    ignores="output_size",
)
def repeat_interleave(g: Builder, x: Value, *, repeats: Vector, axis: int = 0) -> Value:
    if sizes(repeats) != [1]:
        return g.op("Gather", x, row_owners(g, repeats), axis=axis)
    cells = g.arange(g.op("Mul", g.size(x, axis), repeats))
    return g.op("Gather", x, g.op("Div", cells, g.op("Max", repeats, 1)), axis=axis)


_TRAINING = "is_sparse sparse is_distributed remote_prefetch trainer_id entry table_class grad_inplace"


@lowers("lookup_table_v2", "Ids W -> Out", pir="embedding", ignores=_TRAINING)
def embedding(g: Builder, ids: Value, table: Value, *, padding_idx: int = -1) -> Value:
    rows = g.op("Gather", table, ids)
    return rows if padding_idx == -1 else g.where(g.unsqueeze(g.op("Equal", ids, padding_idx), -1), 0, rows)


@lowers("lookup_table", "Ids W -> Out", ignores=_TRAINING)
def embedding_v1(g: Builder, ids: Value, table: Value, *, padding_idx: int = -1) -> Value:
    return embedding(g, g.squeeze(ids, -1), table, padding_idx=padding_idx)
