"""Tells a detector's network, which computes features, from the arithmetic on boxes and scores."""

from collections.abc import Iterable

import numpy as np
import onnx
import onnx_ir as ir

from ort_detops.domain import DOMAIN, OPS
from ort_detops.graph import Value

from ..builder import data
from ..rewrites.matching import kind

# The position of each kind of layer's weights.
_WEIGHTS = {"Conv": 1, "ConvTranspose": 1, "Gemm": 1, "MatMul": 1, f"{DOMAIN}.DeformableConv": 2}
_FEWEST_WEIGHTS = 64  # A smaller filter is a fixed formula, such as the mean of a side's distances.
_BETWEEN_LAYERS = f"""Add AveragePool BatchNormalization Clip Concat DepthToSpace Div Erf Flatten
    GlobalAveragePool GlobalMaxPool HardSigmoid HardSwish Identity InstanceNormalization LayerNormalization
    LeakyRelu MaxPool Mul PRelu Pad Relu Reshape Resize Sigmoid Slice Softplus SpaceToDepth Split Squeeze Sub
    Tanh Transpose Unsqueeze
    {DOMAIN}.Interpolate {DOMAIN}.MultiLevelRoiAlign {DOMAIN}.RoiAlign {DOMAIN}.RoiPool""".split()
_GEOMETRY = ("boxes", "counts", "batch_indices", "size_tensor", "scale_tensor")  # Inputs of our ops.


def weights_of(node: ir.Node) -> np.typing.NDArray[np.float32] | None:
    """The trained weights of a convolution or a dense layer. None for any other node."""
    weights = node.inputs[_WEIGHTS[kind(node)]] if kind(node) in _WEIGHTS else None
    array = None if weights is None else data(weights)
    return (
        array if array is not None and array.dtype == np.float32 and array.size >= _FEWEST_WEIGHTS else None
    )


def feature_inputs(node: ir.Node, opset: int) -> dict[int, Value]:
    """By position, the inputs that have the type of the result: features and weights, but no boxes."""
    given = {place: value for place, value in enumerate(node.inputs) if value is not None}
    if node.domain == DOMAIN:
        geometry = {
            place for place, slot in enumerate(OPS[node.op_type].node_inputs) if slot.name in _GEOMETRY
        }
        return {place: value for place, value in given.items() if place not in geometry}
    types = [slot.type_str for slot in onnx.defs.get_schema(node.op_type, opset).inputs]
    return {place: value for place, value in given.items() if types[min(place, len(types) - 1)] == types[0]}


def network(nodes: Iterable[ir.Node], opset: int) -> list[ir.Node]:
    """The layers among `nodes`, and the ops that only carry features from some layers to others."""
    after_a_layer: dict[ir.Node, None] = {}
    for node in nodes:
        if weights_of(node) is not None:
            after_a_layer[node] = None
        elif kind(node) in _BETWEEN_LAYERS:
            variables = [each for each in feature_inputs(node, opset).values() if data(each) is None]
            if variables and all(each.producer() in after_a_layer for each in variables):
                after_a_layer[node] = None
    members: dict[ir.Node, None] = {}
    for node in reversed(after_a_layer):
        if weights_of(node) is not None or any(reader in members for reader in node.successors()):
            members[node] = None
    return list(reversed(members))
