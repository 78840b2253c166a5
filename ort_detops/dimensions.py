"""Names the sizes that a model leaves open, since the TensorRT provider refuses one without a name."""

import itertools
from collections.abc import Iterator

import onnx


def name_dimensions(model: onnx.ModelProto) -> bool:
    """Give each a name of its own, which says nothing about any other. Returns whether there was one."""
    dims = [dim for item in _declared(model.graph) for dim in item.type.tensor_type.shape.dim]
    taken = {dim.dim_param for dim in dims}
    names = (name for number in itertools.count() if (name := f"size__{number}") not in taken)
    unnamed = [
        dim for dim in dims if not dim.dim_param and not (dim.HasField("dim_value") and dim.dim_value >= 0)
    ]
    for dim, name in zip(unnamed, names, strict=False):
        dim.dim_param = name
    return bool(unnamed)


def _declared(graph: onnx.GraphProto) -> Iterator[onnx.ValueInfoProto]:
    yield from itertools.chain(graph.input, graph.value_info, graph.output)
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _declared(attribute.g)
