"""Write a model to disk, whole or not at all, without holding a second copy of its weights."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, TypeVar

import onnx
from google.protobuf.descriptor import FieldDescriptor

from ort_detops.errors import DetopsError
from ort_detops.files import replacing

from .finishing import initializers

_PROTOBUF_LIMIT = 2**31 - 1
_SHARE_FOR_WEIGHTS = 0.98  # Of that limit. The rest is left for the nodes.
_EXTERNAL_FROM = 1024  # Bytes. Smaller tensors may be shapes, which must stay in the graph.
_MAPPED_FROM = 1 << 20  # Bytes. Tensors this large start where the runtime can map them into memory.
_MAPPING_ALIGNMENT = 1 << 16
_CACHE_LINE = 64
_LENGTH_DELIMITED = 2  # Protobuf's wire type for bytes and messages.

_Message = TypeVar("_Message", onnx.ModelProto, onnx.GraphProto, onnx.TensorProto)


def save_model(model: onnx.ModelProto, path: str | os.PathLike[str]) -> None:
    """Write `model`, which is left as it is. If that fails, a file already at `path` stays as it was.

    The weights of a model past 2 GiB go into a second file, whose name is that of the first plus ".data".
    """
    path = Path(path)
    try:
        with replacing(path) as scratch:
            write_model(model, scratch)
    except OSError as error:
        raise DetopsError(f"Cannot write {path}: {error.strerror}.") from None


def write_model(model: onnx.ModelProto, path: Path, *, external: bool = False) -> None:
    """Write `model` straight to `path`. Its weights go into the data file if `external`, or if they must."""
    graph = _without(model.graph, "initializer")
    tensors = list(model.graph.initializer)
    sizes = _encoded_sizes(tensors)
    # Protobuf cannot even measure a message past its limit, hence the sum of the parts.
    in_subgraphs = sum(len(tensor.raw_data) for tensor in initializers(graph))
    if external or sum(sizes) + in_subgraphs >= _PROTOBUF_LIMIT * _SHARE_FOR_WEIGHTS:
        with data_file(path).open("wb") as file:
            for tensor in list(initializers(graph)):
                tensor.CopyFrom(_moved_out(tensor, file))
            tensors = [_moved_out(tensor, file) for tensor in tensors]
        if data_file(path).stat().st_size == 0:
            data_file(path).unlink()
        sizes = _encoded_sizes(tensors)
    with path.open("wb") as file:
        file.writelines(_pieces(model, graph, tensors, sizes))


def data_file(path: Path) -> Path:
    """Where the model at `path` keeps its weights, if not in itself."""
    return path.with_name(f"{path.name}.data")


def _with_fields(message: _Message, wanted: Callable[[FieldDescriptor], bool]) -> _Message:
    """A copy of some fields of a message."""
    fields = [(field, content) for field, content in message.ListFields() if wanted(field)]
    part = type(message)(**{field.name: each for field, each in fields if not isinstance(each, bytes)})
    for field, content in fields:
        if isinstance(content, bytes):  # Protobuf parses text that is not UTF-8, but won't assign it.
            part.MergeFromString(_prefix(field.number, len(content)) + content)
    return part


def _without(message: _Message, left_out: str) -> _Message:
    return _with_fields(message, lambda field: field.name != left_out)


def _around(message: _Message, number: int) -> tuple[bytes, bytes]:
    """The encoded fields before and after the field of this number. Protobuf writes them in that order."""
    before = _with_fields(message, lambda field: field.number < number)
    after = _with_fields(message, lambda field: field.number > number)
    return before.SerializeToString(), after.SerializeToString()


def _pieces(
    model: onnx.ModelProto, graph: onnx.GraphProto, tensors: list[onnx.TensorProto], sizes: list[int]
) -> Iterator[bytes]:
    """The model's bytes, a tensor at a time. Serialising it in one call needs twice its size again."""
    model_start, model_end = _around(model, model.GRAPH_FIELD_NUMBER)
    graph_start, graph_end = _around(graph, graph.INITIALIZER_FIELD_NUMBER)
    prefixes = [_prefix(graph.INITIALIZER_FIELD_NUMBER, size) for size in sizes]
    graph_size = sum(map(len, (graph_start, *prefixes, graph_end))) + sum(sizes)
    yield model_start
    yield _prefix(model.GRAPH_FIELD_NUMBER, graph_size)
    yield graph_start
    for prefix, tensor in zip(prefixes, tensors, strict=True):
        yield prefix
        yield from _encoded(tensor)
    yield graph_end
    yield model_end


def _encoded(tensor: onnx.TensorProto) -> list[bytes]:
    """The tensor's bytes, for one copy of its content where protobuf's own encoder makes up to three."""
    if not tensor.HasField("raw_data"):
        return [tensor.SerializeToString()]
    start, end = _around(tensor, tensor.RAW_DATA_FIELD_NUMBER)
    content = tensor.raw_data
    return [start, _prefix(tensor.RAW_DATA_FIELD_NUMBER, len(content)), content, end]


def _encoded_sizes(tensors: list[onnx.TensorProto]) -> list[int]:
    return [sum(map(len, _encoded(tensor))) for tensor in tensors]


def _prefix(field: int, length: int) -> bytes:
    """The tag and the length that come before bytes or an embedded message."""
    prefix = [field << 3 | _LENGTH_DELIMITED]
    while length >= 0x80:  # A varint: seven bits in each byte, and the top bit set if more follow.
        prefix.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*prefix, length])


def _moved_out(tensor: onnx.TensorProto, file: BinaryIO) -> onnx.TensorProto:
    """Append a large tensor's content to `file`, and return a tensor that refers to it."""
    content = tensor.raw_data
    if len(content) < _EXTERNAL_FROM:
        return tensor
    alignment = _MAPPING_ALIGNMENT if len(content) >= _MAPPED_FROM else _CACHE_LINE
    file.write(bytes(-file.tell() % alignment))
    moved = _without(tensor, "raw_data")
    moved.data_location = onnx.TensorProto.EXTERNAL
    moved.external_data.add(key="location", value=Path(file.name).name)
    moved.external_data.add(key="offset", value=str(file.tell()))
    moved.external_data.add(key="length", value=str(len(content)))
    file.write(content)
    return moved
