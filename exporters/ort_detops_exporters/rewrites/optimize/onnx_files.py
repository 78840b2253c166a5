"""Reading and writing other people's ONNX files."""

from pathlib import Path
from typing import NamedTuple

import onnx
from google.protobuf.message import DecodeError
from onnx.external_data_helper import ExternalDataInfo, set_external_data, uses_external_data

from ...errors import ModelFileError
from ...finishing import initializers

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
        if not model.graph.output or not model.opset_import:
            raise ValueError("it has no graph")
        outside = filter(uses_external_data, initializers(model.graph))
        data_files = {path.parent / ExternalDataInfo(tensor).location for tensor in outside}
        onnx.load_external_data_for_model(model, str(path.parent))
    except (DecodeError, ValueError, onnx.checker.ValidationError) as error:
        raise ModelFileError(f"{path} is not a usable ONNX model: {error}") from None
    return Loaded(model, data_files)


def data_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.data")


def save(model: onnx.ModelProto, path: Path, *, external: bool) -> None:
    """With `external`, this moves the weights out of `model`."""
    for tensor in initializers(model.graph):
        if external and len(tensor.raw_data) >= _EXTERNAL_FROM:
            set_external_data(tensor, data_file(path).name)
    onnx.save(model, path, format="protobuf")
