"""Replaces a group norm, which exporters write as an instance norm between two Reshapes."""

import numpy as np
import onnx_ir as ir

from ort_detops import ops
from ort_detops.graph import Value

from ...absorbing import affine_step
from ..draft import Draft
from ..matching import attribute, constant, filling, is_only_read_by, kind, made_by, operand, settings
from ..rule import rule
from .layout import before_transpose, to_channels_first

GROUP_NORM = "ai.detops.ChannelsLastGroupNorm"


@rule("Reshape", "Add", "Mul", does=f"Reshape, InstanceNormalization, Reshape -> {GROUP_NORM}")
def channels_last_group_norm(g: Draft, node: ir.Node) -> list[Value] | None:
    """One rule also for the scale and the shift, which come as nodes of their own."""
    normalized = _from_reshapes(g, node) if node.op_type == "Reshape" else _with_affine_step(g, node)
    return None if normalized is None else [to_channels_first(g, normalized)]


def _from_reshapes(g: Draft, restoring: ir.Node) -> Value | None:
    norm = made_by(operand(restoring, 0), "InstanceNormalization")
    grouping = norm and made_by(operand(norm, 0), "Reshape")
    if not norm or not grouping or [filling(operand(norm, place)) for place in (1, 2)] != [1, 0]:
        return None
    x, grouped = operand(grouping, 0), constant(operand(grouping, 1))
    maps = before_transpose(x)
    if maps is None or maps.dtype != ir.DataType.FLOAT or maps.shape is None or grouped is None:
        return None
    images, channels = maps.shape[0], maps.shape[3]
    if len(grouped) != 3 or not isinstance(channels, int) or not _is_shape_of(operand(restoring, 1), x):
        return None
    batch, groups, _ = grouped.tolist()
    if batch not in (0, images) or groups < 1 or channels % groups:
        return None
    scale, bias = np.ones(channels, np.float32), np.zeros(channels, np.float32)
    epsilon = attribute(norm, "epsilon", 1e-5)
    return ops.channels_last_group_norm(g, maps, scale, bias, groups=groups, epsilon=epsilon)


def _is_shape_of(shape: Value, x: Value) -> bool:
    if node := made_by(shape, "Shape"):
        return operand(node, 0) is x and not attribute(node, "start") and attribute(node, "end", 4) >= 4
    sizes = constant(shape)
    return sizes is not None and x.shape is not None and sizes.tolist() == list(x.shape)


def _with_affine_step(g: Draft, node: ir.Node) -> Value | None:
    y = operand(node, 0)
    maps, transpose = before_transpose(y), y.producer()
    norm = maps and maps.producer()
    if not maps or not norm or not transpose or kind(norm) != GROUP_NORM:
        return None
    attributes, scale, bias = settings(norm), constant(operand(norm, 1)), constant(operand(norm, 2))
    if scale is None or bias is None or attributes["activation"] != "none":
        return None
    if not is_only_read_by(y, node) or not is_only_read_by(maps, transpose):
        return None
    with np.errstate(all="ignore"):  # Weights may be NaN.
        if not (step := affine_step(node, y, len(scale))):
            return None
        factor, shift = step
        scale, bias = (scale * factor).astype(np.float32), (bias * factor + shift).astype(np.float32)
    return ops.channels_last_group_norm(g, operand(norm, 0), scale, bias, **attributes)
