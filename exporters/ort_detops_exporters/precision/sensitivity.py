"""Estimates how much noise 8 bits would add to each layer, from one run over some photos."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import onnx
import onnx_ir as ir

from ort_detops.graph import Graph, Value
from ort_detops.running import open_model, run_by_name

from ..folding import Array
from ..rewrites.matching import attribute, operand
from .network import weights_of

_FEATURE_STEPS = 255
_WEIGHT_STEPS = 64  # On each side of zero.


class _Channels(NamedTuple):
    """What a tensor held."""

    rounding_noise: float
    """The variance that rounding adds to any element, given the range of all channels together."""
    variance: Array
    mean_square: Array


def layer_noise(
    model: onnx.ModelProto, layers: Sequence[str], feeds: Iterable[Mapping[str, Array]]
) -> dict[str, float]:
    """For each of these nodes, the variance that 8 bits add to its result, as a share of the result's own.

    It is large where the channels' ranges are far apart, since features have one scale for all channels.
    """
    g = Graph.from_model(model, keep_outputs=False)
    nodes = [g.body.node(name) for name in layers]
    axes = {
        value: _channel_axis(node) for node in nodes for value in (operand(node, 0), _rounded_result(node))
    }
    names = {value: _add_statistics(g, value, axis) for value, axis in axes.items()}
    session = open_model(g.model())
    runs = [run_by_name(session, each) for each in feeds]
    with np.errstate(all="ignore"):
        seen = {value: _summary([run[name] for run in runs]) for value, name in names.items()}
        return {
            str(node.name): _noise(node, seen[operand(node, 0)], seen[_rounded_result(node)])
            for node in nodes
        }


def _channel_axis(layer: ir.Node) -> int:
    return 1 if layer.op_type == "Conv" else -1


def _rounded_result(layer: ir.Node) -> Value:
    """A ReLU that follows costs nothing: the range just starts at zero."""
    readers = layer.successors()
    return (readers[0] if [each.op_type for each in readers] in (["Relu"], ["Clip"]) else layer).outputs[0]


def _add_statistics(g: Graph, value: Value, channel_axis: int) -> str:
    """Add an output with a row for each statistic and a column for each channel, and return its name."""
    rank = len(value.shape or ())
    others = [axis for axis in range(rank) if axis != channel_axis % rank]
    reductions = [("ReduceMin", value), ("ReduceMax", value), ("ReduceMean", value)]
    reductions.append(("ReduceMean", g.op("Mul", value, value)))
    rows = [g.op("Reshape", g.op(op_type, x, axes=others), [1, -1]) for op_type, x in reductions]
    return str(g.output(g.unique_name("statistics"), g.op("Concat", *rows, axis=0)).name)


def _summary(statistics: Sequence[Array]) -> _Channels:
    lowest, highest, mean, mean_square = np.stack(statistics, 1).astype(np.float64)
    step = (max(highest.max(), 0) - min(lowest.min(), 0)) / _FEATURE_STEPS
    return _Channels(step**2 / 12, mean_square.mean(0) - mean.mean(0) ** 2, mean_square.mean(0))


def _noise(layer: ir.Node, x: _Channels, result: _Channels) -> float:
    weights = weights_of(layer)
    assert weights is not None
    if layer.op_type != "Conv" and not attribute(layer, "transB", 0):
        weights = weights.T
    filters = weights.reshape(len(weights), -1).astype(np.float64)
    groups = attribute(layer, "group", 1)
    mean_square = np.repeat(x.mean_square.reshape(groups, -1).mean(1), len(filters) // groups)
    weight_noise = (np.abs(filters).max(1) / _WEIGHT_STEPS) ** 2 / 12
    noise = x.rounding_noise * (filters**2).sum(1) + weight_noise * filters.shape[1] * mean_square
    noise += result.rounding_noise
    return float(np.mean(noise / (noise + result.variance)))
