"""Detections as a Parquet file: a row for each, and a row for each photo that failed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from ort_detops.files import naming_errors, writing
from ort_detops.photos.results import Record

_SCHEMA = pa.schema(
    {
        "image": pa.string(),
        "label": pa.string(),
        "class_id": pa.int32(),
        "score": pa.float64(),
        "box": pa.list_(pa.float64()),
        "corners": pa.list_(pa.list_(pa.float64())),
        "mask": pa.struct({"size": pa.list_(pa.int32()), "counts": pa.string()}),
        "error": pa.string(),
        "extras": pa.map_(pa.string(), pa.list_(pa.float64())),
    }
)
_VIDEO_SCHEMA = _SCHEMA.insert(1, pa.field("frame", pa.int32())).insert(2, pa.field("time", pa.float64()))
_GROUP_ROWS = 10_000  # They wait in memory.


@contextmanager
def parquet_rows(path: Path, *, has_frames: bool = False) -> Iterator[Callable[[Sequence[Record]], None]]:
    """Yield a function that adds rows. The file appears when the block succeeds."""
    schema = _VIDEO_SCHEMA if has_frames else _SCHEMA
    waiting: list[Record] = []

    def flush() -> None:
        with naming_errors(path):
            writer.write_table(pa.Table.from_pylist(waiting, schema))
        waiting.clear()

    def add(rows: Sequence[Record]) -> None:
        waiting.extend(map(_row, rows))
        if len(waiting) >= _GROUP_ROWS:
            flush()

    with naming_errors(path), writing(path) as file, parquet.ParquetWriter(file, schema) as writer:
        yield add
        flush()


def _row(record: Record) -> Record:
    row = {key: _utf8(value) for key, value in record.items()}
    if "extras" in record:  # A column has one type, so a number becomes a list of one.
        row["extras"] = [(key, np.ravel(value).tolist()) for key, value in record["extras"].items()]
    return row


def _utf8(value: object) -> object:
    """A file's name need not be UTF-8, but Parquet's text must."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
