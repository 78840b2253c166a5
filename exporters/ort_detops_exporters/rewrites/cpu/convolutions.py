"""Replaces the standard Conv."""

import numpy as np
import onnx_ir as ir

from ort_detops import ops
from ort_detops.graph import Value

from ...absorbing import affine_step
from ..draft import Draft
from ..matching import attribute, constant, is_only_read_by, kind, operand, optional, origin, settings
from ..rule import CannotReplace, rule
from .layout import to_channels_first, to_channels_last

CONV = "ai.detops.ChannelsLastConv"
_DEPTHWISE_KERNELS = ((3, 3), (5, 5))


@rule("BatchNormalization", "Add", "Mul", does="Conv, norm -> Conv")
def folded_norm(g: Draft, node: ir.Node) -> list[Value] | None:
    """Fold a scale and shift into the weights. ONNX Runtime does that too, but only for its own Conv."""
    y = operand(node, 0)
    conv = y.producer()
    if conv is None or kind(conv) != "Conv" or not is_only_read_by(y, node) or len(node.outputs) > 1:
        return None
    weight, given_bias = constant(operand(conv, 1)), optional(conv, 2)
    if weight is None or weight.dtype != np.float32 or weight.ndim != 4:
        return None
    bias = np.zeros(len(weight)) if given_bias is None else constant(given_bias)
    with np.errstate(all="ignore"):  # Weights may be NaN, and variances negative.
        if bias is None or bias.shape != (len(weight),) or not (step := affine_step(node, y, len(weight))):
            return None
        scale, shift = step
        scaled = (
            operand(conv, 1) if (scale == 1).all() else weight * scale.astype(np.float32).reshape(-1, 1, 1, 1)
        )
        shifted = (bias * scale + shift).astype(np.float32)
    geometry = {name: each.value for name, each in conv.attributes.items()}
    return [g.op("Conv", operand(conv, 0), scaled, shifted, **geometry)]


@rule("Conv", does=f"Conv -> {CONV}")
def channels_last_conv(g: Draft, node: ir.Node) -> list[Value] | None:
    weight = constant(operand(node, 1))
    if weight is None or weight.dtype != np.float32 or weight.ndim != 4:
        raise CannotReplace("its weights are not a float32 constant with four axes")
    if any(step != 1 for step in attribute(node, "dilations", ())):
        raise CannotReplace("it is dilated")
    if attribute(node, "auto_pad", "NOTSET") not in ("NOTSET", "VALID"):
        raise CannotReplace("its padding is automatic")
    groups, strides = attribute(node, "group", 1), list(attribute(node, "strides", (1, 1)))
    if groups != 1 and weight.shape[:2] != (groups, 1):
        raise CannotReplace("it has groups, but is not depthwise")
    if groups != 1 and (weight.shape[2:] not in _DEPTHWISE_KERNELS or max(strides) > 2):
        raise CannotReplace("it is depthwise, but not 3 x 3 or 5 x 5 with strides of 1 or 2")
    out = ops.channels_last_conv(
        g,
        to_channels_last(g, operand(node, 0)),
        origin(operand(node, 1)),
        bias=optional(node, 2),
        strides=strides,
        pads=list(attribute(node, "pads", (0, 0, 0, 0))),
        depthwise=groups != 1,
    )
    return [to_channels_first(g, out)]


@rule(CONV, does=f"depthwise and 1 x 1 {CONV} -> ai.detops.ChannelsLastSeparableConv")
def separable_conv(g: Draft, node: ir.Node) -> list[Value] | None:
    between, weight = operand(node, 0), operand(node, 1)
    depthwise = between.producer()
    if depthwise is None or kind(depthwise) != CONV or not is_only_read_by(between, node):
        return None
    first, second = settings(depthwise), settings(node)
    if not first["depthwise"] or optional(depthwise, 3) or optional(node, 3) is between:
        return None
    is_pointwise = weight.shape is not None and list(weight.shape)[2:] == [1, 1]
    if not is_pointwise or any(second["pads"]) or max(second["strides"]) > 1:
        return None
    fused = ops.channels_last_separable_conv(
        g,
        operand(depthwise, 0),
        operand(depthwise, 1),
        weight,
        depthwise_bias=optional(depthwise, 2),
        bias=optional(node, 2),
        residual=optional(node, 3),
        strides=first["strides"],
        pads=first["pads"],
        depthwise_activation=first["activation"],
        depthwise_alpha=first["alpha"],
        activation=second["activation"],
        alpha=second["alpha"],
        residual_last=second["residual_last"],
    )
    return [fused]
