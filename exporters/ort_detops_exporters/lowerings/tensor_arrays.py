"""Paddle's lists of tensors."""

from __future__ import annotations

import numpy as np

from ort_detops.graph import Value

from ..arrays import TensorArray, TensorType, conform, untyped_elements
from ..builder import Builder, axis_of, data, with_dims
from ..errors import InvalidOpError
from ..registry import Vector, lowers


@lowers("", "-> Out", pir="create_array", ignores="dtype")
def create_array(g: Builder) -> TensorArray:
    return TensorArray()


@lowers("lod_array_length", "X -> Out", pir="array_length")
def array_length(g: Builder, array: TensorArray) -> Value:
    return g.vector(
        g.op("SequenceLength", array.items) if isinstance(array.items, Value) else len(array.items)
    )


@lowers("write_to_array", "Array X I -> Out", pir="array_write")
def array_write(g: Builder, array: TensorArray, x: Value, index: Value) -> TensorArray:
    element, index = array.including(TensorType.of(x)), g.vector(index)
    if (
        isinstance(array.items, tuple)
        and (known := data(index)) is not None
        and 0 <= known[0] <= len(array.items)
    ):
        g.work_limit.spend(len(array.items) // 64)
        return TensorArray((*array.items[: known[0]], x, *array.items[known[0] + 1 :]), element)
    sequence, x, length = array.as_sequence(g, element), conform(g, x, element), array_length(g, array)
    if index is length:
        return TensorArray(untyped_elements(g.op("SequenceInsert", sequence, x)), element)
    position = g.squeeze(index, 0)
    overwrite, append = g.subgraph("overwrite"), g.subgraph("append")
    for branch, rest in ((overwrite, overwrite.op("SequenceErase", sequence, position)), (append, sequence)):
        branch.output(
            g.unique_name("array"), untyped_elements(branch.op("SequenceInsert", rest, x, position))
        )
    written = g.op("If", g.op("Less", index, length), then_branch=overwrite, else_branch=append)
    return TensorArray(untyped_elements(written), element)


def _element(array: TensorArray) -> TensorType:
    if array.element is None:
        raise InvalidOpError("it reads an empty tensor array")
    return array.element


@lowers("read_from_array", "X I -> Out", pir="array_read slice_array_dense")
def array_read(g: Builder, array: TensorArray, index: Value) -> Value:
    index, element = g.scalar(index, np.int64), _element(array)
    if isinstance(array.items, tuple) and (known := data(index)) is not None:
        return array.items[int(known)]
    item = g.op("SequenceAt", array.as_sequence(g, element), index)
    return with_dims(item, element.dims)


def slice_array(
    g: Builder, array: TensorArray, start: Vector, end: Vector | None, step: Vector | None
) -> Value | TensorArray:
    """One item if there is no `end`."""
    if end is None:
        return array_read(g, array, start)
    bounds = g.known(g.vector(start, end, 1 if step is None else step))
    if isinstance(array.items, tuple) and None not in bounds:
        return TensorArray(array.items[slice(*bounds)], array.element)
    if array.element is None:
        return array
    positions = g.slice(g.arange(array_length(g, array)), [0], start, end, step)
    whole, nothing = (each.as_sequence(g, array.element) for each in (array, TensorArray()))
    body = g.subgraph("take")
    turn = body.input(g.unique_name("iteration"), np.int64, [])
    body.output(g.unique_name("going"), body.input(g.unique_name("going"), np.bool_, []))
    taken = body.input(g.unique_name("array"), np.float32, None)
    taken.type = nothing.type
    item = body.op("SequenceAt", whole, body.op("Gather", positions, turn))
    body.output(g.unique_name("array"), untyped_elements(body.op("SequenceInsert", taken, item)))
    return TensorArray(
        untyped_elements(g.op("Loop", g.size(positions, 0), True, nothing, body=body)), array.element
    )


@lowers("", "X -> Rest Out", pir="array_pop")
def array_pop(g: Builder, array: TensorArray, *, index: int) -> tuple[TensorArray, Value]:
    item = array_read(g, array, g.constant(index))
    if isinstance(array.items, Value):
        return TensorArray(untyped_elements(g.op("SequenceErase", array.items, index)), array.element), item
    rest = list(array.items)
    del rest[index]
    return TensorArray(tuple(rest), array.element), item


@lowers("tensor_array_to_tensor", "X -> Out", pir="array_to_tensor")
def array_to_tensor(g: Builder, array: TensorArray, *, axis: int = 0, use_stack: bool = False) -> Value:
    element = _element(array)
    stacks = use_stack or not element.dims
    found = list(element.dims)
    axis = axis_of(axis, len(found) + stacks)
    if isinstance(array.items, tuple):
        items = [conform(g, item, element) for item in array.items]
        return g.concat([g.unsqueeze(item, axis) if stacks else item for item in items], axis)
    found[axis : axis + (not stacks)] = [None]
    return with_dims(g.op("ConcatFromSequence", array.items, axis=axis, new_axis=int(stacks)), found)
