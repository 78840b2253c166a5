"""Turn what the lowerings emitted into a tidy `onnx_ir.Model`, and that into a checked proto."""

from collections.abc import Iterator

import onnx
import onnx_ir as ir

from ort_detops.dead_code import discard, remove_dead_code, subgraphs
from ort_detops.dimensions import name_dimensions
from ort_detops.graph import Graph, prune_and_serialize

from .errors import UnsupportedError

__all__ = ["discard", "initializers", "serialize", "subgraphs", "tidy"]

_LARGE_BYTES = 1024


def tidy(model: ir.Model) -> None:
    """Remove the nodes that nothing reads, and store each constant in the innermost graph that can hold it.

    ONNX Runtime moves a convolution to its blocked layout only if the weights are in the same graph.
    """
    remove_dead_code(model.graph)
    homes: dict[ir.Value, tuple[ir.Graph, ...]] = {}
    _find_homes((model.graph,), homes)
    for graph in model.graphs():
        graph.initializers.clear()
    for constant, path in homes.items():
        path[-1].register_initializer(constant)


def _find_homes(path: tuple[ir.Graph, ...], homes: dict[ir.Value, tuple[ir.Graph, ...]]) -> None:
    """Give each constant the longest path, from the main graph inwards, that leads to all of its readers."""
    for node in reversed(path[-1]):
        for subgraph in subgraphs(node):
            _find_homes((*path, subgraph), homes)
        for value in filter(None, node.inputs):
            if value.const_value is not None and value.producer() is None:
                pairs = zip(homes.get(value, path), path, strict=False)
                homes[value] = tuple(mine for mine, theirs in pairs if mine is theirs)


def serialize(g: Graph) -> onnx.ModelProto:
    """Check the model and return it. This uses up `g`.

    The weights go in last, each freed as it is copied, so they are never held twice.
    """
    held: dict[str, ir.TensorProtocol] = {}
    for graph in g.ir_model.graphs():
        for name, value in graph.initializers.items():
            if (tensor := value.const_value) is not None and tensor.nbytes >= _LARGE_BYTES:
                held[name] = tensor
                value.const_value = _stand_in(name, tensor)
    model = prune_and_serialize(g.ir_model)
    name_dimensions(model)
    try:
        onnx.checker.check_model(model)
    except onnx.checker.ValidationError as error:
        raise UnsupportedError(f"The exported graph is not valid ONNX: {error}") from None
    for proto in initializers(model.graph):
        if proto.name in held:
            proto.ClearField("external_data")
            proto.ClearField("data_location")
            proto.raw_data = held.pop(proto.name).tobytes()
    return model


def _stand_in(name: str, tensor: ir.TensorProtocol) -> ir.TensorProtocol:
    proto = onnx.TensorProto(name=name, data_type=int(tensor.dtype), dims=tensor.shape.numpy())
    proto.data_location = onnx.TensorProto.EXTERNAL
    proto.external_data.add(key="location", value="#held")  # "#" tells the checker that it is in memory.
    return ir.serde.TensorProtoTensor(proto)


def initializers(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    """The initializers of a graph and of its subgraphs."""
    yield from graph.initializer
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from initializers(attribute.g)
