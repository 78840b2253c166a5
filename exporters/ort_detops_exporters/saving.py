"""Write a model to disk, whole or not at all, without holding a second copy of its weights."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import onnx

from ort_detops.errors import DetopsError
from ort_detops.files import replacing

from .finishing import initializers

_PROTOBUF_LIMIT = 2**31 - 1
_EXTERNAL_FROM = 1024  # Bytes. Smaller tensors may be shapes, which must stay in the graph.
_ALIGNMENT = 1 << 16  # So that the runtime can map the large tensors into memory.

_Message = TypeVar("_Message", onnx.ModelProto, onnx.GraphProto, onnx.TensorProto)


def save_model(model: onnx.ModelProto, path: str | os.PathLike[str]) -> None:
    """Write `model`, which is left as it is. If that fails, a file already at `path` stays as it was.

    The weights of a model past 2 GiB go into a second file, whose name is that of the first plus ".data".
    """
    path = Path(path)
    head, graph = _without(model, "graph"), _without(model.graph, "initializer")
    sizes = [sum(map(len, _encoded(tensor))) for tensor in model.graph.initializer]
    try:
        with replacing(path) as scratch:
            # Protobuf cannot even measure a message past its limit, hence the sum of the parts.
            stored = sum(len(tensor.raw_data) for tensor in initializers(graph))
            if sum(sizes) + stored < _PROTOBUF_LIMIT * 0.98:
                with scratch.open("wb") as file:
                    file.writelines(_pieces(head, graph, model.graph.initializer, sizes))
            else:
                with scratch.with_name(f"{path.name}.data").open("wb") as file:
                    for tensor in list(initializers(graph)):
                        tensor.CopyFrom(_moved_out(tensor, file))
                    graph.initializer.extend(_moved_out(each, file) for each in model.graph.initializer)
                head.graph.CopyFrom(graph)
                scratch.write_bytes(head.SerializeToString())
    except OSError as error:
        raise DetopsError(f"Cannot write {path}: {error.strerror}.") from None


def _without(message: _Message, left_out: str) -> _Message:
    return type(message)(
        **{field.name: each for field, each in message.ListFields() if field.name != left_out}
    )


def _pieces(head: onnx.ModelProto, graph: onnx.GraphProto, tensors: Any, sizes: list[int]) -> Iterator[bytes]:
    """The model's bytes, a tensor at a time. Serialising it in one call needs twice its size again."""
    nodes = graph.SerializeToString()
    prefixes = [_prefix(onnx.GraphProto.INITIALIZER_FIELD_NUMBER, size) for size in sizes]
    yield head.SerializeToString()
    yield _prefix(onnx.ModelProto.GRAPH_FIELD_NUMBER, len(nodes) + sum(map(len, prefixes)) + sum(sizes))
    yield nodes
    for prefix, tensor in zip(prefixes, tensors, strict=True):
        yield prefix
        yield from _encoded(tensor)


def _encoded(tensor: onnx.TensorProto) -> list[bytes]:
    """The tensor's bytes, for one copy of its content where protobuf's own encoder makes up to three."""
    head = _without(tensor, "raw_data").SerializeToString()
    if not tensor.HasField("raw_data"):
        return [head]
    content = tensor.raw_data
    return [head, _prefix(onnx.TensorProto.RAW_DATA_FIELD_NUMBER, len(content)), content]


def _prefix(field: int, length: int) -> bytes:
    """The tag and the varint length that come before bytes or an embedded message."""
    digits = [(length >> shift) & 127 | 128 for shift in range(0, max(length.bit_length(), 1), 7)]
    return bytes([field << 3 | 2, *digits[:-1], digits[-1] & 127])


def _moved_out(tensor: onnx.TensorProto, file: BinaryIO) -> onnx.TensorProto:
    content = tensor.raw_data
    if len(content) < _EXTERNAL_FROM:
        return tensor
    padding = -file.tell() % _ALIGNMENT if len(content) >= 16 * _ALIGNMENT else -file.tell() % 64
    file.write(bytes(padding))
    moved = _without(tensor, "raw_data")
    moved.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {
        "location": Path(file.name).name,
        "offset": file.tell(),
        "length": len(content),
    }.items():
        moved.external_data.add(key=key, value=str(value))
    file.write(content)
    return moved
