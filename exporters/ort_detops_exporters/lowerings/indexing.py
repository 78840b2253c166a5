"""Slices, gathers and scatters."""

from __future__ import annotations

import numpy as np

from ort_detops.graph import Operand, Value

from ..arrays import TensorArray
from ..builder import END, Builder, axis_of, data, dims, dtype, product, rank, sizes, with_dims
from ..errors import UnsupportedError
from ..registry import Floats, Ints, Vector, lowers
from .elementwise import nonzero
from .layout import broadcast_tensors, stack
from .lod import row_owners
from .tensor_arrays import slice_array

_BOUNDS = (
    "StartsTensor=starts StartsTensorList=starts EndsTensor=ends EndsTensorList=ends StridesTensor=steps "
    "StridesTensorList=steps StepsTensorList=steps strides=steps decrease_axes=decrease_axis"
)


def _old_ends(g: Builder, ends: Value, steps: Value | None) -> Value:
    """Before Paddle 3, going backwards to -1 meant going past the first element."""
    if steps is None or all(step is not None and step > 0 for step in g.known(steps)):
        return ends
    return g.where(g.op("And", g.op("Less", steps, 0), g.op("Equal", ends, -1)), -END, ends)


@lowers("strided_slice", "Input -> Out", renames=_BOUNDS, ignores="infer_flags")
def old_strided_slice(
    g: Builder,
    x: Value | TensorArray,
    *,
    axes: Ints,
    starts: Vector,
    ends: Vector,
    steps: Vector,
    decrease_axis: Ints = (),
) -> Value | TensorArray:
    ends = _old_ends(g, ends, steps) if g.saved_by < "3" else ends
    return slice_(g, x, axes=axes, starts=starts, ends=ends, steps=steps, decrease_axis=decrease_axis)


@lowers(
    "slice",
    "Input -> Out",
    pir="slice strided_slice: Input starts ends steps",
    renames=_BOUNDS,
    ignores="infer_flags",
)
def slice_(
    g: Builder,
    x: Value | TensorArray,
    *,
    axes: Ints,
    starts: Vector,
    ends: Vector,
    steps: Vector | None = None,
    decrease_axis: Ints = (),
) -> Value | TensorArray:
    if isinstance(x, TensorArray):
        return slice_array(g, x, starts, None if decrease_axis or not g.declared[0].is_array else ends, steps)
    axes = [axis_of(axis, rank(x)) for axis in axes]
    starts, ends = g.with_length(starts, len(axes)), g.with_length(ends, len(axes))
    dropped = {axis_of(axis, rank(x)) for axis in decrease_axis}
    # An index is gathered if it may be -1, whose end is saved as 0, and if it picks one number of a vector.
    bounds = zip(axes, g.known(starts), g.known(ends), strict=True)
    gathered = {
        axis for axis, start, end in bounds if axis in dropped and (start is None or not end or rank(x) == 1)
    }
    if cut := [position for position, axis in enumerate(axes) if axis not in gathered]:
        some = [
            each if each is None or not gathered else g.op("Gather", each, cut)
            for each in (starts, ends, steps)
        ]
        x = g.slice(x, [axes[position] for position in cut], some[0] or starts, some[1] or ends, some[2])
    for axis in sorted(dropped, reverse=True):
        if axis in gathered:
            index = g.squeeze(starts, 0) if len(axes) == 1 else g.op("Gather", starts, axes.index(axis))
            x = g.op("Gather", x, index, axis=axis)
        else:
            x = g.squeeze(x, axis)
    return x


@lowers(
    "crop crop_tensor",
    "X Y? -> Out",
    pir="crop: X shape offsets",
    renames="Shape=shape ShapeTensor=shape Offsets=offsets OffsetsTensor=offsets",
)
def crop(g: Builder, x: Value, like: Value | None, *, shape: Vector, offsets: Vector | None = None) -> Value:
    shape = shape if like is None else g.shape(like)
    starts = g.vector([0] * rank(x)) if offsets is None or sizes(offsets) == [0] else offsets
    return g.slice(
        x, range(rank(x)), starts, g.where(g.op("Less", shape, 0), END, g.op("Add", starts, shape))
    )


@lowers(
    "",
    "Input ValueTensor? -> Out",
    pir="set_value_with_tensor: Input ValueTensor starts ends steps",
    renames=_BOUNDS,
)
@lowers(
    "set_value",
    "Input ValueTensor? -> Out",
    pir="set_value: Input starts ends steps",
    ignores="dtype",
    renames=_BOUNDS,
)
def set_value(
    g: Builder,
    x: Value,
    value: Value | None,
    *,
    axes: Ints,
    starts: Vector,
    ends: Vector,
    steps: Vector | None = None,
    decrease_axis: Ints = (),
    none_axes: Ints = (),
    shape: Ints = (),
    values: Floats = (),
    fp32_values: Floats = (),
    fp64_values: Floats = (),
    int32_values: Floats = (),
    int64_values: Floats = (),
    bool_values: Floats = (),
) -> Value:
    if value is None:
        numbers = values or fp32_values or fp64_values or int32_values or int64_values or bool_values
        value = g.constant(np.reshape(numbers, shape), dtype(x))
    value = g.cast(value, dtype(x))
    axes = [axis_of(axis, rank(x)) for axis in axes]
    steps = g.vector([1] * len(axes)) if steps is None or sizes(steps) == [0] else steps
    ends = _old_ends(g, ends, steps)
    dropped = sorted({axis_of(axis, rank(x)) for axis in decrease_axis})

    bounds = []
    for position, axis in enumerate(axes):
        start, end, step = (g.slice(each, [0], [position], [position + 1]) for each in (starts, ends, steps))
        # The index -1 is saved with the end 0.
        bounds.append((start, g.where(g.op("Equal", start, -1), END, end) if axis in dropped else end, step))

    def window(*some: tuple[Operand, Operand, Operand]) -> Value:
        """A part of `x`, from bounds for the first of the axes."""
        return (
            g.slice(x, axes[: len(some)], *(g.vector(*each) for each in zip(*some, strict=True)))
            if some
            else x
        )

    cells = {
        axis: g.slice(g.arange(g.size(x, axis)), [0], *each) for axis, each in zip(axes, bounds, strict=True)
    }
    extent = g.vector(
        *(g.shape(cells[axis]) if axis in cells else g.size(x, axis) for axis in range(rank(x)))
    )
    piece = _fill(g, extent, value, dropped, has_new_axes=bool(none_axes))
    # Join the piece to what lies around it, an axis at a time, so that nothing is copied to be overwritten.
    for position, axis in reversed(list(enumerate(axes))):
        outer, (start, _, step), length = bounds[:position], bounds[position], g.size(cells[axis], 0)
        if g.known(step) == [1]:
            before = window(*outer, (0, start, 1))
            parts = before, piece, window(*outer, (g.op("Add", g.size(before, axis), length), END, 1))
            piece = g.concat([part for part in parts if sizes(part)[axis] != 0] or [piece], axis)
        else:
            moved = g.op("Add", g.arange(length), g.size(x, axis))
            sources = g.op("ScatterElements", g.arange(g.size(x, axis)), cells[axis], moved)
            piece = g.op("Gather", g.concat([window(*outer), piece], axis), sources, axis=axis)
    return with_dims(piece, dims(x))


def _fill(g: Builder, shape: Value, value: Value, dropped: list[int], *, has_new_axes: bool) -> Value:
    """Broadcast `value` to `shape`. It was written for the shape without its `dropped` axes."""
    count = len(g.known(shape)) - len(dropped)
    if has_new_axes and product(dims(value)) != 1:
        return g.reshape(value, shape)
    if rank(value) > count:
        value = g.squeeze(value, *range(rank(value) - count))
    if rank(value) and dropped:
        value = g.unsqueeze(g.unsqueeze(value, *range(count - rank(value))), *dropped)
    return g.expand(value, shape)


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


@lowers("diag diag_v2", "X -> Out", pir="diag", renames="Diagonal=X")
def diag(g: Builder, x: Value, *, offset: int = 0, padding_value: float = 0.0) -> Value:
    if rank(x) == 2:
        return diagonal(g, x, offset=offset)
    cells = g.arange(g.op("Add", g.size(x, 0), abs(offset)))
    is_on = g.op("Equal", g.op("Add", g.unsqueeze(cells, 1), offset), cells)
    columns = g.op("Pad", x, [max(offset, 0), max(-offset, 0)])
    return g.where(is_on, columns, g.cast(padding_value, dtype(x)))


@lowers("index_put", "x indices* value -> out", pir="index_put")
def index_put(g: Builder, x: Value, indices: list[Value], value: Value, *, accumulate: bool = False) -> Value:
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
    return g.op("Gather", x, g.op("Div", g.arange(g.op("Mul", g.size(x, axis), repeats)), repeats), axis=axis)


_TRAINING = "is_sparse sparse is_distributed remote_prefetch trainer_id entry table_class grad_inplace"


@lowers("lookup_table_v2", "Ids W -> Out", pir="embedding", ignores=_TRAINING)
def embedding(g: Builder, ids: Value, table: Value, *, padding_idx: int = -1) -> Value:
    rows = g.op("Gather", table, ids)
    return rows if padding_idx == -1 else g.where(g.unsqueeze(g.op("Equal", ids, padding_idx), -1), 0, rows)


@lowers("lookup_table", "Ids W -> Out", ignores=_TRAINING)
def embedding_v1(g: Builder, ids: Value, table: Value, *, padding_idx: int = -1) -> Value:
    return embedding(g, g.squeeze(ids, -1), table, padding_idx=padding_idx)
