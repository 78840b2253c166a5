"""Reading and writing other people's ONNX files."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import onnx
import onnx.inliner
import onnx.version_converter
from google.protobuf.message import DecodeError, EncodeError
from onnx.external_data_helper import ExternalDataInfo, set_external_data, uses_external_data
from onnx_ir.serde import SerdeError

from ort_detops.compatibility import all_nodes
from ort_detops.domain import DOMAIN
from ort_detops.graph import Graph

from ..errors import ModelFileError
from ..finishing import initializers
from ..rewrites import STANDARD_OPS

_EXTERNAL_FROM = 1024  # Bytes. Smaller tensors may be shapes, which must stay in the graph.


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
        for each in model.opset_import:
            if each.domain == "ai.onnx":  # The default domain's other name.
                each.domain = ""
        if not model.graph.output or all(each.domain for each in model.opset_import):
            raise ValueError("it has no graph of standard ops")
        outside = filter(uses_external_data, initializers(model.graph))
        data_files = {path.parent / ExternalDataInfo(tensor).location for tensor in outside}
        onnx.load_external_data_for_model(model, str(path.parent))
    except (DecodeError, ValueError, onnx.checker.ValidationError) as error:
        raise ModelFileError(f"{path} is not a usable ONNX model: {error}") from None
    return Loaded(model, data_files)


def graph_of(model: onnx.ModelProto, path: Path) -> Graph:
    """The model, ready for the rules."""
    try:
        model = _inlined(model)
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
    for node in all_nodes(model.graph):
        is_standard = not node.domain and onnx.defs.has(node.op_type, context.opset_imports.get("", 0))
        if is_standard and not any(each.HasField("g") for each in node.attribute):
            onnx.checker.check_node(node, context)


def _inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    """Without functions, if they hold an op to replace. Those of our domain only hold advice, and stay."""
    kinds = {kind for each in STANDARD_OPS for kind in each.kinds}
    bodies = (onnx.GraphProto(node=function.node) for function in model.functions)
    if not any(node.op_type in kinds and not node.domain for body in bodies for node in all_nodes(body)):
        return model
    ours = [(function.domain, function.name) for function in model.functions if function.domain == DOMAIN]
    return onnx.inliner.inline_selected_functions(model, ours, exclude=True)


@contextmanager
def in_opset(path: Path, opset: int) -> Iterator[Path]:
    """A temporary copy of the model in another opset, or the model itself if it can't be converted."""
    try:
        model = onnx.version_converter.convert_version(_inlined(load(path).model), opset)
    except (
        EncodeError,
        RuntimeError,
        onnx.version_converter.ConvertError,
        onnx.shape_inference.InferenceError,
    ):
        yield path
        return
    with _temporary(model, path.name) as copy:
        yield copy


@contextmanager
def widened(path: Path, output: str) -> Iterator[Path]:
    """A temporary copy of the model that gives one output as float32.

    The CPU provider computes float16 in float32, and does not round a result that is widened again.
    """
    g = graph_of(load(path).model, path)
    narrow = g.value(output)
    wide = g.op("Cast", narrow, to=onnx.TensorProto.FLOAT)
    g.body.outputs[g.body.outputs.index(narrow)] = wide
    wide.name, narrow.name = narrow.name, wide.name
    with _temporary(g.model(), path.name) as copy:
        yield copy


@contextmanager
def _temporary(model: onnx.ModelProto, name: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        save(model, Path(folder, name), external=True)
        yield Path(folder, name)


def data_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.data")


def save(model: onnx.ModelProto, path: Path, *, external: bool) -> None:
    """With `external`, this moves the weights out of `model`."""
    for tensor in initializers(model.graph):
        if external and len(tensor.raw_data) >= _EXTERNAL_FROM:
            set_external_data(tensor, data_file(path).name)
    onnx.save(model, path, format="protobuf")
    if data_file(path).exists():  # `onnx` lets only its owner read it.
        shutil.copymode(path, data_file(path))
