"""Moves an activation or a residual sum into the convolution or norm before it, to save a pass."""

import math
from typing import Any

import onnx_ir as ir

from ort_detops import ops
from ort_detops.graph import Value

from ..draft import Draft
from ..matching import attribute, is_only_read_by, kind, made_by, operand, optional, scalar, settings
from ..rule import rule
from .convolutions import CONV
from .group_norms import GROUP_NORM
from .layout import UNARY

_LONGEST_TRACE = 16  # Nodes that are followed back to find a map's size. It keeps the rule linear.


@rule("Add", "Clip", "HardSwish", "LeakyRelu", "Mul", "Relu", does=f"{CONV}, activation or sum -> one node")
def fused_epilogue(g: Draft, node: ir.Node) -> list[Value] | None:
    """One rule for both, since they come in either order."""
    for y in filter(None, node.inputs):
        layer = y.producer()
        if layer is None:
            continue
        may_activate_norm = kind(layer) == GROUP_NORM and node.op_type != "Add"
        if may_activate_norm and (changes := _activation(node, y, settings(layer))):
            x, scale, bias = filter(None, layer.inputs)
            return [ops.channels_last_group_norm(g, x, scale, bias, **settings(layer) | changes)]
        if kind(layer) != CONV:
            continue
        arguments = {"bias": optional(layer, 2), "residual": optional(layer, 3), **settings(layer)}
        absorb = _residual if node.op_type == "Add" else _activation
        if changes := absorb(node, y, arguments):
            return [ops.channels_last_conv(g, operand(layer, 0), operand(layer, 1), **arguments | changes)]
    return None


def _other_operand(node: ir.Node, y: Value) -> Value:
    return operand(node, 1 if node.inputs[0] is y else 0)


def _residual(node: ir.Node, y: Value, arguments: dict[str, Any]) -> dict[str, Any] | None:
    residual = _other_operand(node, y)
    if arguments["residual"] or residual is y or not is_only_read_by(y, node) or not _same_shape(y, residual):
        return None
    return {"residual": residual, "residual_last": arguments["activation"] != "none"}


def _activation(node: ir.Node, y: Value, arguments: dict[str, Any]) -> dict[str, Any] | None:
    if arguments["activation"] != "none" or arguments.get("residual_last"):
        return None
    if node.op_type == "Mul":
        return _gated_activation(node, y)
    if not is_only_read_by(y, node):
        return None
    if node.op_type == "LeakyRelu":
        return {"activation": "leaky_relu", "alpha": attribute(node, "alpha", 0.01)}
    if node.op_type == "Clip":
        bounds = [value and scalar(value) for value in node.inputs[1:]]
        bounds = bounds or [attribute(node, "min"), attribute(node, "max")]  # Before opset 11.
        return {"activation": "relu6"} if bounds == [0, 6] else None
    return {"activation": "relu" if node.op_type == "Relu" else "hard_swish"}


def _gated_activation(product: ir.Node, y: Value) -> dict[str, Any] | None:
    """`y` times a sigmoid of itself."""
    factor = _other_operand(product, y)
    gate = made_by(factor, "Sigmoid", "HardSigmoid")
    if gate is None or gate.inputs[0] is not y:
        return None
    if not is_only_read_by(y, product, gate) or not is_only_read_by(factor, product):
        return None
    if gate.op_type == "Sigmoid":
        return {"activation": "swish"}
    slope, offset = attribute(gate, "alpha", 0.2), attribute(gate, "beta", 0.5)
    return (
        {"activation": "hard_swish"} if math.isclose(slope, 1 / 6, rel_tol=1e-7) and offset == 0.5 else None
    )


def _same_shape(a: Value, b: Value) -> bool:
    """Whether two maps are sure to be alike in every run. Unlike Add, the convolution can't broadcast."""
    if a.shape is None or b.shape is None or len(b.shape) != 4 or a.shape[3] != b.shape[3]:
        return False
    return not _size_sources(a).isdisjoint(_size_sources(b))


def _size_sources(x: Value) -> set[tuple[object, ...]]:
    """Earlier maps, each followed by the steps that lead from its batch, height and width to those of `x`."""
    steps: list[tuple[int, ...]] = []
    sources: set[tuple[object, ...]] = set()
    for _ in range(_LONGEST_TRACE):
        sources.add((x, *steps))
        node = x.producer()
        if node is None or kind(node) not in (CONV, GROUP_NORM, *UNARY):
            break
        if kind(node) == CONV:
            attributes, kernel = settings(node), operand(node, 1).shape
            if kernel is None or not kernel.is_static():
                break
            top, left, bottom, right = attributes["pads"]
            height, width = kernel.numpy()[2:]
            step = (top + bottom - height, left + right - width, *attributes["strides"])
            if step != (-1, -1, 1, 1):  # That one keeps the size.
                steps.append(step)
        x = operand(node, 0)
    return sources
