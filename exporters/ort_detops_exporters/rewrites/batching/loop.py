"""Reads the frame of a loop over images, and gives each of its results."""

import onnx_ir as ir

from ort_detops.dead_code import is_read
from ort_detops.graph import Value

from ...builder import dtype
from ..draft import Draft
from ..matching import attribute, behind, integers, made_by, operand, optional, origin, scalar
from .body import Body
from .parts import Entry, Image, ImageRows, Length, NotPerImage, Numbers, Offset
from .pasting import pasted_masks

_KEEP_NUMBER = ("Cast", "Reshape", "Squeeze", "Unsqueeze")


def batched_results(g: Draft, loop: ir.Node) -> list[Value]:
    """Raises NotPerImage unless the loop counts from 0 through a batch, and does only what `Body` knows."""
    graph = attribute(loop, "body")
    if optional(loop, 0) is not None or len(graph.outputs) != len(graph.inputs) - 1:
        raise NotPerImage
    states = list(zip(graph.inputs[2:], filter(None, loop.inputs[2:]), graph.outputs[1:], strict=True))
    unchanged = {state: first for state, first, following in states if origin(following) is state}
    step, limit = _compared(graph.outputs[0])
    start, first_limit = _compared(operand(loop, 1))
    batch = _measured(limit, unchanged)
    if scalar(start) != 0 or _measured(first_limit, {}) is not batch or not (add := made_by(step, "Add")):
        raise NotPerImage
    counter = origin(operand(add, 0))
    zeros = {state: origin(following) for state, first, following in states if scalar(first) == 0}
    if zeros.pop(counter, None) is not step or scalar(operand(add, 1)) != 1:
        raise NotPerImage
    given = {**{state: Numbers((Offset(state),)) for state in zeros}, counter: Numbers((Image(),))}
    body = Body(g, graph, batch, {**given, **unchanged})
    results = []
    for (state, first, following), last in zip(states, loop.outputs, strict=True):
        if not is_read(last) or state in unchanged:
            results.append(first)
        elif made_by(first, "SequenceEmpty"):
            results.append(_list(body, state, following))
        else:  # Paddle may hand the canvas out through a second state.
            alike = [each for each in states if origin(each[2]) is origin(following) and is_read(each[0])]
            results.append(pasted_masks(body, *(alike or [(state, first, following)])[0]))
    for state, counts in body.offsets_used:
        if body.number(zeros[state]) != Offset(state, counts):
            raise NotPerImage
    return results


def _compared(condition: Value) -> tuple[Value, Value]:
    if not (less := made_by(behind(condition, *_KEEP_NUMBER), "Less")):
        raise NotPerImage
    return behind(operand(less, 0), *_KEEP_NUMBER), operand(less, 1)


def _measured(length: Value, unchanged: dict[Value, Value]) -> Value:
    """The tensor whose first axis has this length."""
    length = behind(length, *_KEEP_NUMBER)
    length = behind(unchanged.get(length, length), *_KEEP_NUMBER)
    pick = made_by(length, "Gather", "Slice")
    if pick is not None:
        wanted = [[0]] if pick.op_type == "Gather" else [[0], [1]]
        if [integers(pick, "", place + 1) for place in range(len(wanted))] != wanted:
            raise NotPerImage
        length = behind(operand(pick, 0), "Cast")
    shape = made_by(length, "Shape")
    if shape is None or shape.attributes or (pick is None and length.shape != ir.Shape([1])):
        raise NotPerImage
    tensor = origin(operand(shape, 0))
    tensor = origin(unchanged.get(tensor, tensor))
    if (places := made_by(tensor, "Range")) and [scalar(operand(places, i)) for i in (0, 2)] == [0, 1]:
        return _measured(operand(places, 1), {})
    return tensor


def _list(body: Body, state: Value, following: Value) -> Value:
    g = body.g
    insert = made_by(following, "SequenceInsert")
    if insert is None or origin(operand(insert, 0)) is not state or optional(insert, 2):
        raise NotPerImage
    item = operand(insert, 1)
    match body.part(item):
        case ImageRows(rows, counts) if counts is not None:
            return g.op("SplitToSequence", rows, counts)
        case Numbers((Entry(counts),)) if len(item.shape or ()) == 1:
            return g.op("SplitToSequence", g.cast(counts, dtype(item)))
        case Numbers((Length(rows),)) if len(rows.levels) == 1 and len(item.shape or ()) == 1:
            assert rows.levels[0].counts is not None
            return g.op("SplitToSequence", g.cast(rows.levels[0].counts, dtype(item)))
    raise NotPerImage
