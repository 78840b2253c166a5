"""A model's network in float16."""

import numpy as np
import onnx
import onnx_ir as ir

from ort_detops.graph import Graph, Value

from ..builder import data
from ..errors import UnsupportedError
from ..finishing import serialize, tidy
from .network import feature_inputs, network

_HALF, _SINGLE = ir.DataType.FLOAT16, ir.DataType.FLOAT


def to_float16(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy whose network has float16 weights and features, for a GPU.

    Its inputs and outputs keep their types. Boxes, scores and NMS stay in float32, and so does a layer with a
    weight that float16 cannot hold.
    """
    g = Graph.from_model(model)
    members = dict.fromkeys(node for node in network(g.body.all_nodes(), g.opset) if _fits(node, g.opset))
    if not members:
        raise UnsupportedError("The model has no float32 convolution or dense layer to put in float16.")
    halves: dict[tuple[Value, ir.Graph | None], Value] = {}
    for node in members:
        for place, value in feature_inputs(node, g.opset).items():
            if value.dtype == _SINGLE:
                key = value, node.graph if data(value) is None else None
                if key not in halves:
                    halves[key] = _halved(g, value, node)
                node.replace_input_with(place, halves[key])
        for result in [each for each in node.outputs if each.dtype == _SINGLE]:
            _restore_for_others(g, node, result, members)
    tidy(g.ir_model)
    return serialize(g)


def _fits(node: ir.Node, opset: int) -> bool:
    constants = [array for each in feature_inputs(node, opset).values() if (array := data(each)) is not None]
    return all(np.abs(array).max(initial=0) <= np.finfo(np.float16).max for array in constants)


def _halved(g: Graph, value: Value, reader: ir.Node) -> Value:
    if (array := data(value)) is not None:
        tensor = ir.Tensor(array.astype(np.float16), name=g.unique_name(str(value.name)))
        return ir.val(tensor.name, _HALF, value.shape, const_value=tensor)
    cast = _cast(g, value, _HALF)
    reader.prepend(cast)
    return cast.outputs[0]


def _restore_for_others(g: Graph, node: ir.Node, result: Value, members: dict[ir.Node, None]) -> None:
    """Make `result` float16, and give float32 to whatever reads it as anything but features."""
    readers = list(result.uses())
    cast = _cast(g, result, _SINGLE)
    node.append(cast)
    (restored,) = cast.outputs
    result.name, restored.name = restored.name, result.name
    result.type = ir.TensorType(_HALF)
    for reader, place in readers:
        takes_half = (
            place in feature_inputs(reader, g.opset) if reader in members else reader.op_type == "Shape"
        )
        if not takes_half:
            reader.replace_input_with(place, restored)
    assert node.graph is not None
    for place, output in enumerate(node.graph.outputs):
        if output is result:
            node.graph.outputs[place] = restored


def _cast(g: Graph, value: Value, to: ir.DataType) -> ir.Node:
    result = ir.val(g.unique_name("cast"), to, value.shape and value.shape.copy())
    return ir.node("Cast", [value], {"to": int(to)}, outputs=[result], name=g.unique_name("Cast"))
