"""Moves the Transposes that put channels first down the graph, past ops that work in either layout."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import onnx_ir as ir

from ort_detops import ops
from ort_detops.graph import Value

from ..draft import Draft
from ..matching import attribute, constant, kind, made_by, operand, optional, rank, settings
from ..rule import rule

_TO_LAST, _TO_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]
UNARY = (
    *(
        "Abs",
        "Clip",
        "Elu",
        "Erf",
        "Exp",
        "Gelu",
        "HardSigmoid",
        "HardSwish",
        "Identity",
        "LeakyRelu",
        "Mish",
    ),
    *("Neg", "Reciprocal", "Relu", "Sigmoid", "Softplus", "Sqrt", "Tanh"),
)
_BROADCASTING = ("Add", "Div", "Max", "Min", "Mul", "PRelu", "Sub", "Sum")
_PRIOR_OPS: dict[str, Callable[..., tuple[Value, ...]]] = {
    "ai.detops.AnchorGenerator": ops.anchor_generator,
    "ai.detops.DensityPriorBox": ops.density_prior_box,
    "ai.detops.PriorBox": ops.prior_box,
}
_EXACT_FACTORS = (1, 2, 4, 8)  # Their inverses are exact, so that every formula picks the same cells.


def to_channels_first(g: Draft, x: Value) -> Value:
    return g.op("Transpose", x, perm=_TO_FIRST)


def to_channels_last(g: Draft, x: Value) -> Value:
    return before_transpose(x) or g.op("Transpose", x, perm=_TO_LAST)


def before_transpose(x: Value) -> Value | None:
    """The same tensor with its channels last, if the graph has it already."""
    node = made_by(x, "Transpose")
    return operand(node, 0) if node and list(attribute(node, "perm", ())) == _TO_FIRST else None


def _attributes(node: ir.Node) -> dict[str, object]:
    return {name: each.value for name, each in node.attributes.items()}


def _unary(g: Draft, node: ir.Node) -> list[Value]:
    x = to_channels_last(g, operand(node, 0))
    return [g.op(node.op_type, x, *node.inputs[1:], **_attributes(node))]


def _broadcasting(g: Draft, node: ir.Node) -> list[Value] | None:
    operands = []
    for value in filter(None, node.inputs):
        array, axes = constant(value), 4 if before_transpose(value) else rank(value)
        if axes is None or axes > 4:
            return None
        if axes == 0:
            operands.append(value)
        elif array is not None:
            operands.append(
                g.constant(array.reshape((1,) * (4 - axes) + array.shape).transpose(_TO_LAST).copy())
            )
        else:
            padded = value if axes == 4 else g.op("Unsqueeze", value, axes=list(range(4 - axes)))
            operands.append(to_channels_last(g, padded))
    return [g.op(node.op_type, *operands)]


def _concat(g: Draft, node: ir.Node) -> list[Value]:
    parts = [to_channels_last(g, part) for part in filter(None, node.inputs)]
    return [g.op("Concat", *parts, axis=_TO_FIRST[attribute(node, "axis") % 4])]


def _split(g: Draft, node: ir.Node) -> list[Value]:
    attributes = _attributes(node) | {"axis": _TO_FIRST[attribute(node, "axis", 0) % 4]}
    x = to_channels_last(g, operand(node, 0))
    return g.ops("Split", x, *node.inputs[1:], outputs=len(node.outputs), **attributes)


def _pool(g: Draft, node: ir.Node) -> list[Value] | None:
    x = operand(node, 0)
    window: dict[str, Any] | None = (
        {"whole_map": True} if node.op_type.startswith("Global") else _window(node)
    )
    if window is None or x.dtype != ir.DataType.FLOAT or len(node.outputs) > 1:
        return None
    mode: Literal["max", "mean"] = "max" if "Max" in node.op_type else "mean"
    return [ops.channels_last_pool(g, to_channels_last(g, x), mode=mode, **window)]


def _window(node: ir.Node) -> dict[str, Any] | None:
    """The geometry of a MaxPool or AveragePool, if ChannelsLastPool has it."""
    kernel, strides = list(attribute(node, "kernel_shape")), list(attribute(node, "strides", (1, 1)))
    pads = list(attribute(node, "pads", (0, 0, 0, 0)))
    if attribute(node, "auto_pad", "NOTSET") != "NOTSET" or set(attribute(node, "dilations", [1])) != {1}:
        return None
    if attribute(node, "ceil_mode"):
        if any(pads) or any(stride > side for stride, side in zip(strides, kernel, strict=True)):
            return None  # Releases of ONNX differ on a last window that starts off the map.
        pads[2:] = (stride - 1 for stride in strides)
    if attribute(node, "count_include_pad") and any(pads):
        return None
    return {"kernel": kernel, "strides": strides, "pads": pads}


def _resize(g: Draft, node: ir.Node) -> list[Value] | None:
    """Only the repeating of cells, as in a feature pyramid."""
    x, given = operand(node, 0), optional(node, 2)
    scales = None if given is None else constant(given)
    method = [attribute(node, name) for name in ("coordinate_transformation_mode", "nearest_mode", "axes")]
    if attribute(node, "mode", "nearest") != "nearest" or method != ["asymmetric", "floor", None]:
        return None
    if scales is None or scales.shape != (4,) or x.dtype != ir.DataType.FLOAT:
        return None
    if (scales[:2] != 1).any() or not np.isin(scales, _EXACT_FACTORS).all():
        return None
    return [
        ops.interpolate(
            g, to_channels_last(g, x), mode="nearest", scale=scales[2:].tolist(), channels_last=True
        )
    ]


def _interpolate(g: Draft, node: ir.Node) -> list[Value] | None:
    attributes = settings(node)
    if attributes.pop("channels_last"):
        return None
    attributes |= {"size_tensor": optional(node, 1), "scale_tensor": optional(node, 2), "channels_last": True}
    return [ops.interpolate(g, to_channels_last(g, operand(node, 0)), **attributes)]


# Each builds the node's outputs with their channels last.
_IN_CHANNELS_LAST: dict[str, Callable[[Draft, ir.Node], list[Value] | None]] = {
    **dict.fromkeys(UNARY, _unary),
    **dict.fromkeys(_BROADCASTING, _broadcasting),
    "Concat": _concat,
    "Split": _split,
    **dict.fromkeys(("AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool"), _pool),
    "Resize": _resize,
    "ai.detops.Interpolate": _interpolate,
}


@rule(*_PRIOR_OPS, does="Transpose, priors -> priors of one channel")
def thin_prior_input(g: Draft, node: ir.Node) -> list[Value] | None:
    """These ops read only the size of their map, so a whole Transpose would be wasted on them."""
    maps = before_transpose(operand(node, 0))
    if maps is None or maps.shape is None or maps.shape[3] == 1:
        return None
    thin = to_channels_first(g, g.op("Slice", maps, starts=[0], ends=[1], axes=[3]))
    others = [value for value in node.inputs[1:] if value is not None]
    return list(_PRIOR_OPS[kind(node)](g, thin, *others, **settings(node)))


@rule("Transpose", *_IN_CHANNELS_LAST, does="Transpose, op -> op with channels last, Transpose")
def sunk_transpose(g: Draft, node: ir.Node) -> list[Value] | None:
    """One rule for all kinds of node, so that a Transpose travels the whole graph in one pass."""
    if not any(map(before_transpose, filter(None, node.inputs))):
        return None
    if kind(node) == "Transpose":
        order = [_TO_FIRST[axis] for axis in attribute(node, "perm", (3, 2, 1, 0))]
        x = to_channels_last(g, operand(node, 0))
        return [x if order == sorted(order) else g.op("Transpose", x, perm=order)]
    results = _IN_CHANNELS_LAST[kind(node)](g, node)
    return results and [to_channels_first(g, result) for result in results]
