"""Reading and assigning slices."""

from __future__ import annotations

from ort_detops.graph import Operand, Value

from ..arrays import TensorArray
from ..builder import END, Builder, axis_of, dims, dtype, rank, sizes, with_dims
from ..registry import Floats, Ints, Vector, lowers
from .creation import listed_values
from .tensor_arrays import slice_array

_BOUNDS = (
    "StartsTensor=starts StartsTensorList=starts EndsTensor=ends EndsTensorList=ends StridesTensor=steps "
    "StridesTensorList=steps StepsTensorList=steps strides=steps decrease_axes=decrease_axis"
)


def _ends_for_onnx(
    g: Builder, x: Value, axes: Ints, starts: Value, ends: Value, steps: Value, *, assigns: bool
) -> Value:
    """Going backwards, each release reads bounds at or before the first element in a way of its own."""
    if all(step is not None and step > 0 for step in g.known(steps)):
        return ends
    lowest = g.op("Neg", g.op("Gather", g.shape(x), list(axes)))
    if g.saved_by >= "3":  # As in Python, a start before the first element gives nothing.
        backward = g.where(g.op("Less", starts, lowest), 0, ends)
    else:  # -1 means past the first element. When reading, no other end reaches that far.
        others = ends if assigns else g.op("Max", ends, lowest)
        backward = g.where(g.op("Equal", ends, -1), -END, others)
    backward_or_not = g.where(g.op("Less", steps, 0), backward, ends)
    # ONNX Runtime takes these two, which it sees as "no end", to mean the far end in either direction.
    return g.op("Min", backward_or_not, 2**31 - 2)


@lowers(
    "slice strided_slice",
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
    if steps is not None:
        steps = g.with_length(steps, len(axes))
        ends = _ends_for_onnx(g, x, axes, starts, ends, steps, assigns=False)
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
        value = listed_values(g, numbers, shape, dtype(x))
    value = g.cast(value, dtype(x))
    axes = [axis_of(axis, rank(x)) for axis in axes]
    steps = g.vector([1] * len(axes)) if steps is None or sizes(steps) == [0] else steps
    starts, ends, steps = (g.with_length(each, len(axes)) for each in (starts, ends, steps))
    ends = _ends_for_onnx(g, x, axes, starts, ends, steps, assigns=True)
    dropped = sorted({axis_of(axis, rank(x)) for axis in decrease_axis})

    bounds = [
        tuple(g.slice(each, [0], [position], [position + 1]) for each in (starts, ends, steps))
        for position in range(len(axes))
    ]

    def window(*some: tuple[Operand, ...]) -> Value:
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
    piece = _fill(g, extent, value, dropped, none_axes)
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


def _fill(g: Builder, shape: Value, value: Value, dropped: list[int], new_axes: Ints) -> Value:
    """Broadcast `value` to `shape`.

    It was written for what the subscript selects, which lacks the `dropped` axes and has one for each None.
    """
    selected: list[int | None] = []  # For each axis of the selection, the axis of `shape` or None.
    waiting = list(new_axes)
    for axis in range(len(g.known(shape))):
        while waiting and waiting[0] <= axis:
            selected.append(None)
            waiting.pop(0)
        if axis not in dropped:
            selected.append(axis)
    selected += [None] * len(waiting)
    value = g.squeeze(value, *range(rank(value) - len(selected)))
    if rank(value):
        value = g.unsqueeze(value, *range(len(selected) - rank(value)))
        value = g.squeeze(value, *(position for position, axis in enumerate(selected) if axis is None))
        value = g.unsqueeze(value, *dropped)
    return g.expand(value, shape)
