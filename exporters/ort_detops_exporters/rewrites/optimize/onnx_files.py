"""Reading and writing other people's ONNX files."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import onnx
import onnx.inliner
import onnx.version_converter
from google.protobuf.message import DecodeError
from onnx.external_data_helper import ExternalDataInfo, set_external_data, uses_external_data
from onnx_ir.serde import SerdeError

from ort_detops.graph import Graph

from ...errors import ModelFileError
from ...finishing import initializers
from .. import STANDARD_OPS

_EXTERNAL_FROM = 1024  # Bytes. Smaller tensors may be shapes, which must stay in the graph.
_LAST_POOLING_OPSET = 21


class Loaded(NamedTuple):
    model: onnx.ModelProto
    data_files: set[Path]
    """Where it keeps weights, other than in itself."""


def load(path: Path) -> Loaded:
    """The `onnx` package refuses external data that lies outside the model's folder."""
    if not path.is_file():
        raise ModelFileError(f"{path} is not a file.")
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
        if not model.graph.output or not model.opset_import:
            raise ValueError("it has no graph")
        for each in model.opset_import:
            if each.domain == "ai.onnx":  # The default domain's other name.
                each.domain = ""
        outside = filter(uses_external_data, initializers(model.graph))
        data_files = {path.parent / ExternalDataInfo(tensor).location for tensor in outside}
        onnx.load_external_data_for_model(model, str(path.parent))
    except (DecodeError, ValueError, onnx.checker.ValidationError) as error:
        raise ModelFileError(f"{path} is not a usable ONNX model: {error}") from None
    return Loaded(model, data_files)


def graph_of(model: onnx.ModelProto, path: Path) -> Graph:
    """The model, ready for the rules."""
    kinds = {kind for each in STANDARD_OPS for kind in each.kinds}
    try:
        if any(node.op_type in kinds for function in model.functions for node in _all_nodes(function.node)):
            model = onnx.inliner.inline_local_functions(model)
        _check_nodes(model)
        g = Graph.from_model(model)
    except (SerdeError, ValueError, onnx.checker.ValidationError) as error:
        raise ModelFileError(f"{path} is not a usable ONNX model: {error.__cause__ or error}") from None
    if model.ir_version < 4:  # Weights had to be listed as inputs. Later, that keeps them from being packed.
        for value in [value for value in g.body.inputs if value.is_initializer()]:
            g.body.inputs.remove(value)
    return g


def _check_nodes(model: onnx.ModelProto) -> None:
    """Rules rely on a node having its inputs and attributes. `check_model` refuses files that run well."""
    context = onnx.checker.C.CheckerContext()
    context.ir_version = model.ir_version
    context.opset_imports = {each.domain: each.version for each in model.opset_import}
    for node in _all_nodes(model.graph.node):
        is_standard = not node.domain and onnx.defs.has(node.op_type, context.opset_imports.get("", 0))
        if is_standard and not any(each.HasField("g") for each in node.attribute):
            onnx.checker.check_node(node, context)


def _all_nodes(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from _all_nodes(attribute.g.node)


@contextmanager
def runnable(path: Path) -> Iterator[Path]:
    """The model, or a copy in an older opset: ONNX Runtime lacks its pooling ops from opset 22 on."""
    model = onnx.load(path, format="protobuf", load_external_data=False)
    is_late = any(not each.domain and each.version > _LAST_POOLING_OPSET for each in model.opset_import)
    nodes = [*model.graph.node, *(node for function in model.functions for node in function.node)]
    if not is_late or not any(
        n.op_type in ("MaxRoiPool", "RoiAlign") and not n.domain for n in _all_nodes(nodes)
    ):
        yield path
        return
    model = onnx.inliner.inline_local_functions(load(path).model)
    try:
        model = onnx.version_converter.convert_version(model, _LAST_POOLING_OPSET)
    except (RuntimeError, onnx.version_converter.ConvertError, onnx.shape_inference.InferenceError):
        yield path  # The runtime will say what it lacks.
        return
    with tempfile.TemporaryDirectory() as folder:
        save(model, Path(folder, path.name), external=False)
        yield Path(folder, path.name)


def data_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.data")


def save(model: onnx.ModelProto, path: Path, *, external: bool) -> None:
    """With `external`, this moves the weights out of `model`."""
    for tensor in initializers(model.graph):
        if external and len(tensor.raw_data) >= _EXTERNAL_FROM:
            set_external_data(tensor, data_file(path).name)
    onnx.save(model, path, format="protobuf")
