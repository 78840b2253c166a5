"""Reading other people's ONNX files, and making the altered copies that a check runs."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import onnx
import onnx.inliner
import onnx.version_converter
from google.protobuf.message import DecodeError, EncodeError
from onnx.external_data_helper import ExternalDataInfo, uses_external_data
from onnx_ir.serde import SerdeError

from ort_detops.compatibility import all_nodes
from ort_detops.domain import DOMAIN, OPS
from ort_detops.graph import Graph

from ..errors import ModelFileError
from ..finishing import initializers
from ..rewrites import STANDARD_OPS
from ..rewrites.imports import IMPORTED_TYPES
from ..rewrites.rule import RuleOutcome
from ..saving import data_file, write_model


class Loaded(NamedTuple):
    model: onnx.ModelProto
    data_files: set[Path]
    """Where it keeps weights, other than in itself."""


def load(path: Path) -> Loaded:
    """Read a model with its external data, which the `onnx` package refuses outside the model's folder."""
    if not path.is_file():
        raise ModelFileError(f"{path} is not a file.")
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
        for each in model.opset_import:
            if each.domain == "ai.onnx":  # The default domain's other name.
                each.domain = ""
        if not model.graph.output or all(each.domain for each in model.opset_import):
            raise ValueError("it has no graph of standard ops")
        declared = {"", "ai.onnx", *(each.domain for each in model.opset_import)}
        for domain in sorted({node.domain for node in all_nodes(model.graph)} - declared):
            model.opset_import.append(onnx.helper.make_opsetid(domain, 1))  # TensorRT asks for none.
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
        _unlist_weights(g)
    return g


def with_constant_weights(g: Graph) -> list[RuleOutcome]:
    """Older exporters list all weights as inputs. ONNX Runtime then warns of each, and fuses no layer."""
    weights = [value for value in g.body.inputs if value.is_initializer()]
    if len(weights) < len(g.body.initializers) // 2 or not any(
        use.node.op_type == "Conv" and use.idx == 1 for value in weights for use in value.uses()
    ):
        return []
    _unlist_weights(g)
    return [RuleOutcome("weights listed as inputs -> constants", str(value.name)) for value in weights]


def _unlist_weights(g: Graph) -> None:
    for value in [value for value in g.body.inputs if value.is_initializer()]:
        g.body.inputs.remove(value)


def with_interface(g: Graph, old: onnx.ModelProto) -> onnx.ModelProto:
    """Inputs and outputs stay just as they were declared, whatever shape inference made of them."""
    new = g.model()
    declared = {value.name: value for value in (*old.graph.input, *old.graph.output)}
    for value in (*new.graph.input, *new.graph.output):
        value.CopyFrom(declared.get(value.name, value))
    return new


def _check_nodes(model: onnx.ModelProto) -> None:
    """Check that each standard node has its inputs and attributes, since rules rely on that.

    `check_model` would also refuse files that run well.
    """
    context = onnx.checker.C.CheckerContext()
    context.ir_version = model.ir_version
    context.opset_imports = {each.domain: each.version for each in model.opset_import}
    for node in all_nodes(model.graph):
        is_standard = not node.domain and onnx.defs.has(node.op_type, context.opset_imports.get("", 0))
        if is_standard and not any(each.HasField("g") for each in node.attribute):
            onnx.checker.check_node(node, context)


def _inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model with its functions inlined, if they hold an op to replace.

    Functions of our own domain stay, because our kernels take their place.
    """
    kinds = {kind for each in STANDARD_OPS for kind in each.kinds}
    nodes = (node for function in model.functions for node in all_nodes(function))
    if not any(
        (node.op_type in kinds and not node.domain) or node.op_type in IMPORTED_TYPES or _is_ours(node)
        for node in nodes
    ):
        return model
    ours = [(function.domain, function.name) for function in model.functions if function.domain == DOMAIN]
    return onnx.inliner.inline_selected_functions(model, ours, exclude=True)


def _is_ours(node: onnx.NodeProto) -> bool:
    """Whether it is one of our ops. The advice on loading the library is in our domain too."""
    return node.domain == DOMAIN and node.op_type in OPS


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
    with temporary(model, path.name) as copy:
        yield copy


@contextmanager
def widened(path: Path, *outputs: str) -> Iterator[Path]:
    """A temporary copy of the model that gives these outputs as float32.

    The CPU provider computes float16 in float32, and does not round a result that is widened again.
    """
    g = graph_of(load(path).model, path)
    for narrow in [g.value(name) for name in outputs]:
        wide = g.op("Cast", narrow, to=onnx.TensorProto.FLOAT)
        g.body.outputs[g.body.outputs.index(narrow)] = wide
        wide.name, narrow.name = narrow.name, wide.name
    with temporary(g.model(), path.name) as copy:
        yield copy


@contextmanager
def temporary(model: onnx.ModelProto, name: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        write_model(model, Path(folder, name), external=True)
        yield Path(folder, name)


# Version 0.1 had the writer here.
save = write_model
__all__ = ["Loaded", "data_file", "graph_of", "in_opset", "load", "save", "widened"]
