"""Readers turn each of Paddle's file formats into a `Program` and its weights."""

from pathlib import Path

from ..errors import ModelFileError
from ..limits import MAX_GRAPH_BYTES
from ..program import Program
from .files import opened
from .legacy import parse_legacy
from .pir import parse_pir


def read_program(graph: Path) -> Program:
    with opened(graph) as (file, size):
        if size > MAX_GRAPH_BYTES:
            raise ModelFileError(f"{graph} has {size:,} bytes; the limit for a graph is {MAX_GRAPH_BYTES:,}.")
        data = file.read()
    try:
        return parse_pir(data) if graph.suffix.lower() == ".json" else parse_legacy(data)
    except ModelFileError as error:
        raise ModelFileError(f"{graph} is not a usable Paddle inference graph: {error}.") from None
