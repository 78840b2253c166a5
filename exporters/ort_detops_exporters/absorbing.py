"""Fold the biases, norms and scales that follow a convolution into its weights.

ONNX Runtime would do some of this each time that it loads the model, but not for transposed or deformable
convolutions, and other providers may not do it at all.
"""

import math

import numpy as np
import onnx_ir as ir

from ort_detops.graph import Value

from .builder import SMALL, Builder, data
from .folding import Array

# The positions of the weights and of the bias.
_CONVOLUTIONS = {"Conv": (1, 2), "ConvTranspose": (1, 2), "DeformableConv": (2, 4)}


def absorb_affine_steps(g: Builder) -> None:
    """Fold into each convolution the per-channel scales and shifts that follow it.

    The graph must have no dead nodes, since they would count as readers.
    """
    for node in [each for each in g.body.all_nodes() if each.op_type in _CONVOLUTIONS]:
        with np.errstate(all="ignore"):  # Weights may be NaN, and variances negative.
            _absorb(g, node)


def absorb_leading_scales(g: Builder) -> None:
    """Drop each chain of scalar factors that comes to 1, and fold any other into the convolution after it."""
    for node in list(g.body.all_nodes()):
        for place, value in enumerate(node.inputs):
            if value is None or _factor(node) is not None:
                continue
            source, factor = value, 1.0
            while (step := _factor(source.producer())) is not None:
                source, factor = step[0], factor * step[1]
            if source is value:
                continue
            if math.isclose(factor, 1, rel_tol=1e-6):
                node.replace_input_with(place, source)
            elif place == 0 and node.op_type in _CONVOLUTIONS:
                weight_at, _ = _CONVOLUTIONS[node.op_type]
                if (weight := node.inputs[weight_at]) is not None and (kernels := data(weight)) is not None:
                    node.replace_input_with(weight_at, g.constant(kernels * factor, kernels.dtype))
                    node.replace_input_with(place, source)


def _factor(node: ir.Node | None) -> tuple[Value, float] | None:
    """What a node multiplies, and by which number, if that is all it does."""
    if node is None or node.op_type not in ("Mul", "Div"):
        return None
    x, operand = node.inputs
    number = None if operand is None else data(operand)
    if x is None or number is None or number.ndim or number.dtype.kind != "f" or not 0 < number < math.inf:
        return None
    return x, float(number if node.op_type == "Mul" else 1 / number.astype(float))


def _absorb(g: Builder, node: ir.Node) -> None:
    weight_at, bias_at = _CONVOLUTIONS[node.op_type]
    weight = node.inputs[weight_at]
    bias = data(node.inputs[bias_at]) if bias_at < len(node.inputs) else None
    if (
        weight is None
        or (kernels := data(weight)) is None
        or kernels.dtype != np.float32
        or kernels.ndim != 4
    ):
        return
    is_transposed, groups = node.op_type == "ConvTranspose", node.attributes.get_int("group", 1)
    channels = kernels.shape[1] * groups if is_transposed else len(kernels)
    scale, shift = np.ones(channels), np.zeros(channels) if bias is None else bias.astype(np.float64)

    (result,) = node.outputs
    while len(readers := result.uses()) == 1 and not result.is_graph_output():
        reader = next(iter(readers)).node
        if reader.graph is not node.graph or (step := affine_step(reader, result, channels)) is None:
            break
        step_scale, step_shift = step
        scale = scale * step_scale
        shift = shift * step_scale + step_shift
        ir.convenience.replace_all_uses_with(reader.outputs[0], result, replace_graph_outputs=True)
        result.name = reader.outputs[0].name
        assert reader.graph is not None
        reader.graph.remove(reader, safe=True)

    if shift.any() or bias is not None:
        node.resize_inputs(bias_at + 1)
        node.replace_input_with(bias_at, g.constant(shift, np.float32))
    if (scale != 1).any():
        if is_transposed:  # Its weights are [in, out / groups, ...].
            scale = np.repeat(scale.reshape(groups, -1), len(kernels) // groups, axis=0)
        scaled = kernels * scale.astype(np.float32).reshape(len(kernels), -1, 1, 1)
        if len(weight.uses()) == 1 and kernels.size > SMALL:  # This frees the old weights.
            weight.const_value = ir.Tensor(scaled, name=weight.name)
        else:
            node.replace_input_with(weight_at, g.constant(scaled))


def affine_step(node: ir.Node, x: Value, channels: int) -> tuple[Array, Array] | None:
    """The finite scale and shift that `node` applies to each channel of `x`, if that is all it does."""
    others = [data(each) for each in node.inputs if each is not x]
    arrays = [each.astype(np.float64) for each in others if each is not None]
    if (
        not arrays
        or len(arrays) < len(others)
        or (node.inputs[0] is not x and node.op_type not in ("Add", "Mul"))
    ):
        return None
    if node.op_type == "BatchNormalization" and all(each.shape == (channels,) for each in arrays):
        gain, bias, mean, variance = arrays
        scale = gain / np.sqrt(variance + node.attributes.get_float("epsilon", 1e-5))
        step = scale, bias - mean * scale
    elif node.op_type in ("Add", "Sub", "Mul", "Div") and _is_per_channel(arrays[0], channels):
        operand, one, zero = arrays[0].ravel(), np.ones(1), np.zeros(1)
        steps = {"Add": (one, operand), "Sub": (one, -operand), "Mul": (operand, zero)}
        step = steps.get(node.op_type, (1 / operand, zero))
    else:
        return None
    return step if all(np.isfinite(each).all() for each in step) else None


def _is_per_channel(operand: Array, channels: int) -> bool:
    """Whether, broadcast against [N, C, H, W], the operand varies at most along C."""
    shape = (1,) * (4 - operand.ndim) + operand.shape
    return shape in ((1, 1, 1, 1), (1, channels, 1, 1))
