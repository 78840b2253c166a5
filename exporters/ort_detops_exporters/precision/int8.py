"""A model's network in 8-bit integers, by ONNX Runtime's quantiser.

The quantiser cannot load our ops. So it gets the network alone, which is then put back in its place.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import onnx
import onnx_ir as ir

from ort_detops.errors import DetopsError
from ort_detops.files import scratch_folder
from ort_detops.graph import Graph
from ort_detops.photos.feeding import Feeder, declared_feeds
from ort_detops.photos.loading import collect_photos, load_photo
from ort_detops.recipe import Recipe
from ort_detops.running import open_model, run_by_name

from ..builder import data
from ..errors import UnsupportedError
from ..finishing import serialize, tidy
from ..folding import Array
from ..rewrites.matching import kind
from .network import feature_inputs, network, weights_of
from .sensitivity import layer_noise

MAX_NOISE = 0.01
MAX_PHOTOS = 100
_LAYERS = ("Conv", "Gemm", "MatMul")
_LINKS = ("Add", "Clip", "Concat", "LeakyRelu", "MaxPool", "Mul", "Relu", "Resize", "Sigmoid")

AnyPath = str | os.PathLike[str]
Feeds = Mapping[str, Array]


class Int8Model(NamedTuple):
    model: onnx.ModelProto
    integer_layers: int
    float_layers: int
    photos: list[Path]
    """Those that it was calibrated on."""


def to_int8(
    model: onnx.ModelProto, photos: AnyPath | Iterable[AnyPath], *, max_noise: float = MAX_NOISE
) -> Int8Model:
    """A copy whose network computes in 8 bits, with ranges measured on photos or folders of them.

    A layer stays in float32 if 8 bits would add more than `max_noise` to its variance. So do the heads' last
    layers, and all that follows them. The model needs its recipe, to prepare the photos.
    """
    files = calibration_photos(photos)
    feeder = Feeder(declared_feeds(model), Recipe.load(model) or Recipe())

    def feeds() -> Iterator[Feeds]:  # Made anew for each pass, so that memory does not grow with the photos.
        return (feeder(load_photo(file))[0] for file in files)

    g = Graph.from_model(model)
    members = dict.fromkeys(network(g.body, g.opset))
    inner = [
        node
        for node in members
        if node.op_type in _LAYERS and any(reader in members for reader in node.successors())
    ]
    if not inner:
        raise UnsupportedError("The model has no float32 convolution or dense layer to put in int8.")
    noise = layer_noise(model, [str(node.name) for node in inner], feeds())
    chosen = [node for node in inner if noise[str(node.name)] <= max_noise]
    if not chosen:
        raise UnsupportedError(
            f"On these photos, 8 bits add more noise than {max_noise:g} to every layer. "
            "Give photos like those that the model will see, or raise --int8-noise."
        )
    nodes = _with_links(chosen, members, g.opset)
    part = _cut_out(g, nodes)
    part = _quantized(part, _feeds_of_part(model, [each.name for each in part.graph.input], feeds()))
    layers = sum(weights_of(node) is not None for node in g.body.all_nodes())
    result = _put_back(model, {str(node.name) for node in nodes}, part)
    return Int8Model(result, len(chosen), layers - len(chosen), files)


def calibration_photos(photos: AnyPath | Iterable[AnyPath]) -> list[Path]:
    """The photos, or `MAX_PHOTOS` of them at even intervals."""
    given = [photos] if isinstance(photos, str | os.PathLike) else photos
    files = collect_photos([Path(each) for each in given])
    if not files:
        raise DetopsError("int8 needs at least one photo to calibrate on")
    count = min(len(files), MAX_PHOTOS)
    return [files[index * len(files) // count] for index in range(count)]


def _with_links(layers: Iterable[ir.Node], members: Iterable[ir.Node], opset: int) -> list[ir.Node]:
    """The layers, and the ops after them that have an integer kernel, in the graph's order."""
    found = set(layers)
    for node in members:
        if kind(node) in _LINKS and all(
            each.producer() in found for each in feature_inputs(node, opset).values() if data(each) is None
        ):
            found.add(node)
    return [node for node in members if node in found]


def _feeds_of_part(model: onnx.ModelProto, names: Sequence[str], feeds: Iterable[Feeds]) -> Iterator[Feeds]:
    """What these values of the model hold, in each run."""
    g = Graph.from_model(model, keep_outputs=False)
    values = ir.convenience.create_value_mapping(g.body)
    for name in names:
        g.output(g.unique_name("tap"), g.op("Identity", values[name]))
    session = open_model(g.model())
    for each in feeds:
        yield dict(zip(names, run_by_name(session, each).values(), strict=True))


def _cut_out(g: Graph, nodes: Sequence[ir.Node]) -> onnx.ModelProto:
    """A model of these nodes alone. What they share with the others becomes its inputs and outputs."""
    inside = set(nodes)
    read = dict.fromkeys(value for node in nodes for value in node.inputs if value is not None)
    given = [value for value in read if value.producer() not in inside]
    results = [
        value
        for node in nodes
        for value in node.outputs
        if value.is_graph_output() or not inside.issuperset(value.consumers())
    ]
    graph = onnx.helper.make_graph(
        [ir.serde.serialize_node(node) for node in nodes],
        "network",
        [ir.serde.serialize_value(value) for value in given if value.const_value is None],
        [ir.serde.serialize_value(value) for value in results],
        [ir.serde.serialize_tensor(value.const_value) for value in given if value.const_value is not None],
    )
    # Others may read the constants too, and the quantiser gives a bias's name to a node's result.
    own_names = {tensor.name: g.unique_name(tensor.name) for tensor in graph.initializer}
    for tensor in graph.initializer:
        tensor.name = own_names[tensor.name]
    for proto in graph.node:
        proto.input[:] = [own_names.get(name, name) for name in proto.input]
    opsets = [onnx.helper.make_opsetid("", g.opset)]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=g.ir_model.ir_version)


def _quantized(part: onnx.ModelProto, feeds: Iterator[Feeds]) -> onnx.ModelProto:
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> Feeds | None:
            return next(feeds, None)

    quantization.quant_utils.add_pre_process_metadata(part)  # The export has folded what can be.
    with scratch_folder() as folder, patch("onnx.shape_inference.infer_shapes_path", _infer_shapes_path):
        onnx.save(part, folder / "float.onnx")
        quantization.quantize_static(
            folder / "float.onnx",
            folder / "int8.onnx",
            Reader(),
            per_channel=True,
            reduce_range=True,  # With 8-bit weights, sums saturate on processors without VNNI.
            activation_type=quantization.QuantType.QUInt8,
        )
        return onnx.load(folder / "int8.onnx")


def _infer_shapes_path(source: str, target: str) -> None:
    """On Windows, ONNX's own can't write below a name that is not ASCII, such as many a user's."""
    onnx.save(onnx.shape_inference.infer_shapes(onnx.load(source)), target)


def _put_back(model: onnx.ModelProto, replaced: set[str], part: onnx.ModelProto) -> onnx.ModelProto:
    whole = onnx.ModelProto()
    whole.CopyFrom(model)
    graph = whole.graph
    del graph.node[:]
    graph.node.extend([*(node for node in model.graph.node if node.name not in replaced), *part.graph.node])
    graph.initializer.extend(part.graph.initializer)
    g = Graph.from_model(whole)
    tidy(g.ir_model)
    return serialize(g)
