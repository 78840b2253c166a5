"""Tells whether a model would be faster with our convolutions.

On plain 1 x 1 and depthwise layers, ONNX Runtime's kernels already reach the processor's peak, and ours are
about 5% slower. Changing the layout around each such layer would cost more, so a model goes over whole.
"""

import math

import onnx_ir as ir

from ort_detops.graph import Graph, Value

from ..matching import attribute, constant, kind, operand
from ..rule import RuleOutcome
from .convolutions import channels_last_conv

_LEAST_SHARE = 0.08  # Of the work. Winograd saves two thirds of it, which makes up for the other layers.
_FEWEST_CHANNELS = 8  # For Winograd's transform to pay.
_GATES = ("HardSigmoid", "HardSwish", "Sigmoid")  # The runtime gives swish passes of its own.
_LINEAR_STEPS = ("Add", "BatchNormalization", "Mul")
_LONGEST_TRACE = 3


def no_gain(g: Graph) -> RuleOutcome | None:
    """Why the model should keep its convolutions, if it should."""
    areas: dict[Value, float] = {}  # As shares of the image, whose size may be open.
    work: dict[ir.Node, float] = {}
    for node in g.body.all_nodes():
        area = max((areas[value] for value in node.inputs if value in areas), default=1.0) * _growth(node)
        is_from_image = any(value in areas or value.is_graph_input() for value in filter(None, node.inputs))
        areas |= dict.fromkeys(node.outputs if is_from_image else (), area)
        if kind(node) == "Conv" and (weight := constant(operand(node, 1))) is not None:
            work[node] = area * weight.size
    if sum(amount for node, amount in work.items() if _gains(node)) >= _LEAST_SHARE * sum(work.values()):
        return None
    first = next(iter(work))
    reason = "the model's work is in layers that ONNX Runtime runs as fast, such as 1 x 1 and depthwise ones"
    return RuleOutcome(channels_last_conv.does, str(first.name or first.outputs[0].name), reason)


def _growth(node: ir.Node) -> float:
    """About how many times as many cells the node's output has as its input."""
    if node.op_type.startswith("Global"):
        return 0
    if node.op_type in ("Resize", "Interpolate", "ConvTranspose"):
        return 4
    return 1 / max(math.prod(attribute(node, "strides", ())), 1)


def _gains(conv: ir.Node) -> bool:
    weight = constant(operand(conv, 1))
    if weight is not None and weight.shape[2:] == (3, 3) and weight.shape[1] >= _FEWEST_CHANNELS:
        return True
    y = conv.outputs[0]
    for _ in range(_LONGEST_TRACE):
        readers = [use.node for use in y.uses()]
        if any(kind(reader) in _GATES for reader in readers):
            return True
        if len(readers) != 1 or kind(readers[0]) not in _LINEAR_STEPS:
            break
        y = readers[0].outputs[0]
    return False
