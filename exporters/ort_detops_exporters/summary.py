"""What a Paddle model holds, and whether it can be exported. No weights are read."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from . import lowerings  # noqa: F401 (fills the registry)
from .liveness import prune
from .program import COPY, IF, WHILE, Program, Variable, walk
from .readers import read_program
from .readers.locate import find_graph
from .registry import find_lowering


@dataclass(frozen=True)
class TensorSummary:
    """A feed or a fetch, as the graph declares it. None is a size that may vary."""

    name: str
    dtype: str
    shape: tuple[int | None, ...]
    has_lod: bool


@dataclass(frozen=True)
class ModelSummary:
    graph_file: Path
    paddle_version: str
    feeds: tuple[TensorSummary, ...]
    fetches: tuple[TensorSummary, ...]
    op_counts: dict[str, int]
    """The commonest first. Every kind of branch counts as `if`."""
    unsupported: tuple[str, ...]
    """Each op that the fetches need and that cannot be exported, with the attribute if that is the cause."""


def inspect_paddle(path: str | os.PathLike[str]) -> ModelSummary:
    """Describe the Paddle inference model at `path`, which is found as `export_paddle` finds it."""
    graph = find_graph(path)
    program = read_program(graph)

    def describe(name: str, variable: str) -> TensorSummary:
        declared = program.variables.get(variable, Variable())
        return TensorSummary(name, str(declared.dtype or "unknown"), declared.shape or (), declared.has_lod)

    return ModelSummary(
        graph_file=graph,
        paddle_version=program.saved_by,
        feeds=tuple(describe(name, name) for name in program.feeds),
        fetches=tuple(describe(name, variable) for name, variable in program.fetches),
        op_counts=dict(Counter(op.type for op in walk(program.ops) if op.type != COPY).most_common()),
        unsupported=unsupported_ops(prune(program)),
    )


def unsupported_ops(program: Program) -> tuple[str, ...]:
    found: set[str] = set()
    for op in walk(program.ops):
        if lowering := find_lowering(op.type):
            found.update(f"{op.type} with {objection}" for objection in lowering.objections(op))
        elif op.type not in (COPY, IF, WHILE):
            found.add(op.type)
    return tuple(sorted(found))
