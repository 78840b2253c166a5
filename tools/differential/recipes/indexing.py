"""Subscripts, slices, gathers and scatters."""

from typing import Any

import numpy as np

from ..drawing import ANY_TYPE, INTEGERS, NUMBERS, WITH_AXES, Draw, NoFitError, Tensor, call, recipe


def _bound(d: Draw, size: int) -> int:
    return d.pick(d.between(-size - 1, size + 1), d.between(0, size), -1, 0, d.pick(100, -100))


def _check_stride(d: Draw, size: int, start: int | None, end: int | None, step: int | None) -> None:
    """Paddle 2 reads past the end of an axis when a strided slice lies wholly beyond it."""
    is_beyond = all(bound is None or bound >= size for bound in (start, end)) and (start or end)
    if step and not d.is_pir and (is_beyond or size == 0):
        raise NoFitError


def _slice(d: Draw, size: int) -> tuple[str, slice]:
    numbers = [
        d.pick(None, _bound(d, size)),
        d.pick(None, _bound(d, size)),
        d.pick(None, None, None, 2, -1, -2),
    ]
    _check_stride(d, size, *numbers)
    texts = ["" if each is None else repr(d.number(each) if d.chance(0.5) else each) for each in numbers]
    return ":".join(texts).removesuffix(":"), slice(*numbers)


def _subscript(d: Draw, x: Tensor, *, advanced: bool, new_axes: bool = True) -> tuple[str, list[int]]:
    """The source of an index into `x`, and the shape that NumPy gives for it."""
    parts: list[tuple[str, Any]] = []
    rows = d.between(1, 3)
    from_the_end = d.chance(0.25)
    count = d.between(1, x.rank)
    for size in x.shape[x.rank - count :] if from_the_end else x.shape[:count]:
        if new_axes and d.chance(0.12):
            parts.append(("None", None))
        kind = d.pick("all", "slice", "slice", "index", *(["list", "tensor", "mask"] if advanced else []))
        if kind == "all" or size == 0:
            parts.append((":", slice(None)))
        elif kind == "slice":
            parts.append(_slice(d, size))
        elif kind == "index":
            index = d.between(-size, size - 1)
            parts.append((repr(d.number(index, d.pick(*INTEGERS), shape=[])), index))
        elif kind == "mask":
            mask = d.tensor([size], "bool")
            parts.append((mask.name, mask.array))
        else:  # No position repeats, since the winner of two writes is not defined.
            picks = [each - size * d.chance(0.15) for each in d.shuffled(range(size))[:rows]]
            parts.append((repr(picks if kind == "list" else d.given(picks, d.pick(*INTEGERS))), picks))
    if from_the_end:
        parts.insert(0, ("...", ...))
    try:
        shape = x.array[tuple(index for _, index in parts)].shape
    except IndexError:
        raise NoFitError from None
    if advanced and 0 in shape and any(isinstance(index, int) for _, index in parts):
        raise NoFitError  # Paddle then saves a transpose of the wrong rank, and skips it as empty.
    return ", ".join(text for text, _ in parts), list(shape)


@recipe(14)
def get_item(d: Draw) -> str:
    x = d.operand(WITH_AXES, ANY_TYPE)
    return f"{x}[{_subscript(d, x, advanced=d.chance(0.35))[0]}]"


@recipe(14)
def set_item(d: Draw) -> str:
    x = d.operand(WITH_AXES, (*NUMBERS, "bool"))
    advanced = d.chance(0.3)  # Beside a None, Paddle writes these to the wrong axis, unchecked.
    # After two Nones it misplaces the value's axes, and refuses the call unless the tensor is empty.
    index, shape = _subscript(d, x, advanced=advanced, new_axes=not advanced and 0 not in x.shape)
    value = d.pick(3, 0, 1.5) if d.chance(0.35) else d.tensor(d.broadcastable(shape), x.dtype)
    return f"put({x}, np.s_[{index}], {value})"


@recipe(4)
def masking(d: Draw) -> str:
    x = d.operand(WITH_AXES, NUMBERS)
    mask = d.tensor(x.shape[: d.between(1, x.rank)], "bool")
    return d.pick(
        f"{x}[{mask}]",
        f"{x}[{x} > 0]",
        f"put({x}, {mask}, 2)",
        f"P.masked_select({x}, {x} > 0)",
        call("P.masked_select", x, mask),
        call("P.nonzero", d.pick(x, mask), d.chance(0.3)),
    )


@recipe(6)
def slice_by_axes(d: Draw) -> str:
    x = d.operand(WITH_AXES, ANY_TYPE)
    axes = d.axes(x.rank)
    starts, ends = ([_bound(d, x.shape[axis]) for axis in axes] for _ in range(2))
    if d.chance(0.4):
        return call("P.slice", x, axes, d.numbers(starts), d.numbers(ends))
    steps = [d.pick(1, 2, -1, -2) for _ in axes]
    for axis, *bounds in zip(axes, starts, ends, steps, strict=True):
        _check_stride(d, x.shape[axis], *bounds)
    return call("P.strided_slice", x, axes, *map(d.numbers, (starts, ends, steps)))


@recipe(1)
def crop(d: Draw) -> str:
    x = d.operand(WITH_AXES, NUMBERS, empty=False)
    offsets = [d.between(0, size - 1) for size in x.shape]
    shape = [d.pick(-1, d.between(1, size - offset)) for size, offset in zip(x.shape, offsets, strict=True)]
    return call("P.crop", x, d.numbers(shape), d.numbers(offsets))


@recipe(4)
def gather(d: Draw) -> str:
    x = d.operand(WITH_AXES, ANY_TYPE)
    axis = d.axis(x.rank)
    count = d.between(0 if d.is_pir or axis >= 0 else 1, 5)  # Paddle 2 misplaces an empty negative axis.
    if d.chance(0.3):
        return call("P.index_select", x, d.indices([count], x.shape[axis], negative=True), axis)
    return call("P.gather", x, d.indices(d.pick([], [count], [count], [count, 1]), x.shape[axis]), axis)


def _coordinates(d: Draw, x: Tensor) -> Tensor:
    rows, depth = d.shape(d.between(0, 2), empty=True), d.between(1, x.rank)
    columns = [d.numpy.integers(0, size, rows) for size in x.shape[:depth]]
    return d.given(np.stack(columns, -1), d.pick(*INTEGERS), fixed=[len(rows)])


@recipe(3)
def by_coordinates(d: Draw) -> str:
    x = d.operand(WITH_AXES, (*NUMBERS, "bool"), empty=False)
    index = _coordinates(d, x)
    if d.chance():
        return call("P.gather_nd", x, index)
    updates = d.tensor(index.shape[:-1] + x.shape[index.shape[-1] :], x.dtype)
    return d.pick(call("P.scatter_nd_add", x, index, updates), call("P.scatter_nd", index, updates, x.shape))


@recipe(4)
def along_an_axis(d: Draw) -> str:
    x = d.operand(WITH_AXES, NUMBERS, empty=False)
    axis = d.axis(x.rank)
    shape = [1 if d.chance(0.15) else size for size in x.shape]
    shape[axis] = d.between(1, x.shape[axis])
    if d.chance():
        index = d.indices(shape, x.shape[axis], negative=d.is_pir)
        if x.rank == 2 and d.chance(0.3):
            return call("P.index_sample", x, d.indices([x.shape[0], 3], x.shape[1]))
        return call("P.take_along_axis", x, index, axis)
    index, reduce = d.indices(shape, x.shape[axis]), d.pick("assign", "add", "mul")
    return call("P.put_along_axis", x, index, d.pick(2.0, d.tensor(shape, x.dtype)), axis, reduce)


@recipe(4)
def scatter(d: Draw) -> str:
    x = d.operand(WITH_AXES, NUMBERS, empty=False)
    count, axis = d.between(0, 4), d.axis(x.rank)
    if d.chance(0.6):
        rows = d.pick([], [count], [count], [count, 1])
        index = d.indices(rows, x.shape[0])
        return call("P.scatter", x, index, d.tensor(rows[:1] + x.shape[1:], x.dtype), d.chance())
    index, shape = d.indices([count], x.shape[axis]), x.shape
    shape[axis] = count
    return d.pick(
        call("P.index_add", x, index, axis, d.tensor(shape, x.dtype)), call("P.index_fill", x, index, axis, 2)
    )


@recipe(1)
def index_put(d: Draw) -> str:
    x = d.operand(WITH_AXES, NUMBERS, empty=False)
    count, depth = d.between(1, 4), d.between(1, x.rank)
    indices = tuple(d.given(d.numpy.integers(-size, size, count), "int64") for size in x.shape[:depth])
    return call(
        "P.index_put", x, indices, d.tensor(d.broadcastable([count, *x.shape[depth:]]), x.dtype), True
    )


@recipe(2)
def repeat_interleave(d: Draw) -> str:
    x = d.operand(WITH_AXES, NUMBERS)
    axis = d.axis(x.rank)
    if d.chance():
        return call("P.repeat_interleave", x, d.between(1, 3), d.pick(None, axis))
    return call("P.repeat_interleave", x, d.indices([x.shape[axis]], 4), axis)


@recipe(2)
def lookup(d: Draw) -> str:
    size = d.between(1, 6)
    ids = d.indices(d.shape(d.between(0, 3), empty=True), size)
    return d.pick(
        call("F.one_hot", ids, d.number(size)),
        call("F.embedding", ids, d.weight([size, 3]), d.pick(None, 0, -1)),
        call("F.sequence_mask", ids, d.pick(None, size), d.pick("int64", "float32", "bool")),
    )
