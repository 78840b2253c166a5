"""Turn what the lowerings emitted into a tidy `onnx_ir.Model`, and that into a checked proto."""

from collections.abc import Iterator

import onnx
import onnx_ir as ir

from ort_detops.graph import Graph

from .errors import UnsupportedError

_LARGE_BYTES = 1024


def subgraphs(node: ir.Node) -> Iterator[ir.Graph]:
    return (each.as_graph() for each in node.attributes.values() if each.type == ir.AttributeType.GRAPH)


def tidy(model: ir.Model) -> None:
    """Remove the nodes that nothing reads, and store each constant in the innermost graph that can hold it.

    ONNX Runtime moves a convolution to its blocked layout only if the weights are in the same graph.
    """
    homes: dict[ir.Value, tuple[ir.Graph, ...]] = {}
    _sweep((model.graph,), set(), homes)
    for graph in model.graphs():
        graph.initializers.clear()
    for constant, path in homes.items():
        path[-1].register_initializer(constant)


def _sweep(
    path: tuple[ir.Graph, ...], read: set[ir.Value], homes: dict[ir.Value, tuple[ir.Graph, ...]]
) -> None:
    graph = path[-1]
    read.update(graph.outputs)
    for node in reversed(list(graph)):
        if read.isdisjoint(node.outputs):
            _detach(node)
            graph.remove(node)
            continue
        for subgraph in subgraphs(node):
            _sweep((*path, subgraph), read, homes)
        for value in filter(None, node.inputs):
            read.add(value)
            if value.const_value is not None and value.producer() is None:
                pairs = zip(homes.get(value, path), path, strict=False)
                homes[value] = tuple(mine for mine, theirs in pairs if mine is theirs)


def discard(graph: ir.Graph) -> None:
    """Stop the nodes of an abandoned graph from counting as uses of other graphs' values."""
    for node in graph:
        _detach(node)


def _detach(node: ir.Node) -> None:
    node.resize_inputs(0)
    for subgraph in subgraphs(node):
        discard(subgraph)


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
    model = g.model()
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
    """Those of the subgraphs too."""
    yield from graph.initializer
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from initializers(attribute.g)
