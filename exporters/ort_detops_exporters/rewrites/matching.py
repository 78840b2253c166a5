"""Questions that rules ask of a graph. The answers don't depend on the opset, or on who exported it."""

from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from ort_detops.domain import DOMAIN, OPS
from ort_detops.graph import Value

from ..builder import data
from ..folding import Array

_WIDEST = 16  # The most columns that are traced. Tables of boxes have fewer.


def kind(node: ir.Node) -> str:
    return f"{node.domain}.{node.op_type}" if node.domain else node.op_type


def optional(node: ir.Node, index: int) -> Value | None:
    return node.inputs[index] if index < len(node.inputs) else None


def operand(node: ir.Node, index: int) -> Value:
    value = optional(node, index)
    assert value is not None, f"{node.op_type} lacks its input {index}"
    return value


def attribute(node: ir.Node, name: str, default: Any = None) -> Any:
    return node.attributes[name].value if name in node.attributes else default


def settings(node: ir.Node) -> dict[str, Any]:
    """Every attribute of an `ai.detops` node, as its builder takes them."""
    assert node.domain == DOMAIN
    found = [(attr, attribute(node, attr.name, attr.default)) for attr in OPS[node.op_type].attrs]
    return {attr.name: bool(value) if attr.kind is bool else value for attr, value in found}


def inputs_by_name(node: ir.Node) -> dict[str, Any]:
    """The inputs of an `ai.detops` node, as its builder takes them."""
    declared = OPS[node.op_type]
    single = [spec.name for spec in declared.inputs if not spec.is_list]
    lists = [spec.name for spec in declared.inputs if spec.is_list]
    inputs: dict[str, Any] = {name: optional(node, index) for index, name in enumerate(single)}
    rest = list(node.inputs[len(single) :])  # The lists come last, and are equally long.
    for index, name in enumerate(lists):
        inputs[name] = rest[index * len(rest) // len(lists) : (index + 1) * len(rest) // len(lists)]
    return inputs


def flattened(results: Any) -> list[Any]:
    """A builder's results, in the order of the node's outputs."""
    if not isinstance(results, tuple | list):
        return [results]
    return [item for result in results for item in flattened(result)]


def rank(value: Value) -> int | None:
    """The number of axes, or None if the model doesn't say."""
    return None if value.shape is None else len(value.shape)


def origin(value: Value) -> Value:
    """Look through nodes that change nothing."""
    while (node := value.producer()) is not None and (
        (kind(node) in ("Identity", "Concat") and len(node.inputs) == 1)
        or (kind(node) == "Cast" and operand(node, 0).dtype == attribute(node, "to"))
    ):
        value = operand(node, 0)
    return value


def behind(value: Value, *kinds: str) -> Value:
    """Follow the first input of nodes of these kinds."""
    while node := made_by(value, *kinds):
        value = operand(node, 0)
    return origin(value)


def made_by(value: Value, *kinds: str) -> ir.Node | None:
    node = origin(value).producer()
    return node if node is not None and kind(node) in kinds else None


def is_only_read_by(value: Value, *readers: ir.Node) -> bool:
    """Whether the value would go with these nodes. They must be in its graph, and not in a loop within it."""
    return (
        not value.is_graph_output()
        and all(use.node in readers for use in value.uses())
        and all(reader.graph is value.graph for reader in readers)
    )


def constant(value: Value) -> Array | None:
    """The contents of a value that never changes, or else None."""
    return data(origin(value))


def scalar(value: Value) -> float | None:
    array = constant(behind(value, "Unsqueeze", "Reshape"))
    return None if array is None or array.size != 1 else float(array.item())


def integers(node: ir.Node, name: str, index: int) -> list[int] | None:
    """What older opsets have as the attribute `name`, and newer ones as an input. None unless constant."""
    if (value := optional(node, index)) is None:
        return list(attribute(node, name, ()))
    array = constant(behind(value, "Unsqueeze", "Reshape"))
    return None if array is None else [int(each) for each in array.flat]


def filling(value: Value) -> float | None:
    """The number that every element has."""
    value = behind(value, "Expand", "Reshape", "Unsqueeze")
    if node := made_by(value, "ConstantOfShape"):
        tensor = attribute(node, "value")
        return 0.0 if tensor is None else float(tensor.numpy().item())
    array = constant(value)
    return (
        float(array.flat[0]) if array is not None and array.size and np.all(array == array.flat[0]) else None
    )


class Columns(NamedTuple):
    """Places along the last axis of a tensor."""

    source: Value
    picked: tuple[int, ...] | None
    """None is all of them."""


def trace_columns(value: Value, picked: tuple[int, ...] | None = None) -> Columns:
    """Follow columns back through whatever cuts, joins or squeezes the last axis."""
    found = Columns(origin(value), picked)
    while (node := found.source.producer()) and (earlier := _step_back(node, found)):
        found = Columns(origin(earlier.source), earlier.picked)
    return found


def _step_back(node: ir.Node, columns: Columns) -> Columns | None:
    if kind(node) == "Squeeze" and _is_last_axis(node, integers(node, "axes", 1)):
        return Columns(operand(node, 0), columns.picked)
    if kind(node) == "Concat" and columns.picked and _is_last_axis(node, [attribute(node, "axis")]):
        picked = columns.picked
        for part in filter(None, node.inputs):
            size = width(part)
            if size is not None and min(picked) >= size:
                picked = tuple(column - size for column in picked)
            elif part is node.inputs[-1] or (size is not None and max(picked) < size):
                return Columns(part, picked)
            else:
                return None
    cut = _cut(columns.source)
    if cut is None or max(columns.picked or [0]) >= len(cut):
        return None
    return Columns(operand(node, 0), cut if columns.picked is None else tuple(cut[i] for i in columns.picked))


def _cut(value: Value) -> tuple[int, ...] | None:
    """The columns of its producer's first input that a value holds."""
    node, cut = made_by(value, "Gather", "Slice", "Split"), None
    if node is None:
        return None
    if node.op_type == "Gather" and _is_last_axis(node, [attribute(node, "axis", 0)]):
        cut = integers(node, "indices", 1)
    elif node.op_type == "Split" and _is_last_axis(node, [attribute(node, "axis", 0)]):
        sizes, part = integers(node, "split", 1), origin(value).index() or 0
        cut = list(range(sum(sizes[:part]), sum(sizes[: part + 1]))) if sizes else None
    elif node.op_type == "Slice" and _is_last_axis(node, integers(node, "axes", 3)):
        starts, ends, size = integers(node, "starts", 1), integers(node, "ends", 2), width(operand(node, 0))
        if starts and ends and integers(node, "steps", 4) in ([], [1]):
            is_bounded = size is not None or (starts[0] >= 0 and 0 <= ends[0] <= _WIDEST)
            cut = list(range(size or _WIDEST)[starts[0] : ends[0]][:_WIDEST]) if is_bounded else None
    return tuple(cut) if cut and min(cut) >= 0 and len(cut) < _WIDEST else None


def _is_last_axis(node: ir.Node, axes: list[int] | None) -> bool:
    """Whether `axes` is just the last axis of the node's first input, taken as 2-D if its rank is unknown."""
    count = rank(operand(node, 0)) or 2
    return count > 1 and axes in ([-1], [count - 1])


def width(value: Value) -> int | None:
    """The size of the last axis of a table."""
    while not (value.shape and isinstance(value.shape[-1], int)):
        node = made_by(value, "Concat", "Gather", "ConstantOfShape", "Cast")
        if cut := _cut(value):
            return len(cut)
        if node is not None and node.op_type == "ConstantOfShape":
            node = made_by(operand(node, 0), "Shape")
        if node is None or (node.op_type in ("Concat", "Gather") and attribute(node, "axis", 0) != 0):
            return None
        value = operand(node, 0)
    return int(value.shape[-1])
