"""An export that also returns what each Paddle op computed, to find where two runs part."""

import os
from dataclasses import dataclass

import onnx

from ort_detops.graph import Value

from .builder import data
from .export import finish, supported_program, translate
from .finishing import serialize
from .program import COPY, Op
from .readers.locate import find_graph


@dataclass(frozen=True)
class TracedTensor:
    output: str
    """The ONNX output that holds it."""
    variable: str
    """Its name in Paddle. PIR numbers its values: "%7" is value 7, and "%7.1" an item of that list."""
    op_type: str
    """The Paddle op that wrote it; `if` or `while` for the result of a branch or a loop."""


def export_traced(path: str | os.PathLike[str]) -> tuple[onnx.ModelProto, list[TracedTensor]]:
    """Export without fusing, with a further output for each variable of the main block, in program order.

    Like a fetch in Paddle, each has the variable's last value. Constants and tensor arrays are left out.
    """
    graph_file = find_graph(path)
    program = supported_program(graph_file)
    scope = translate(program, graph_file)
    traced = []
    for variable, op in _last_writers(program.ops).items():
        if isinstance(value := scope.find(variable), Value) and data(value) is None:
            output = scope.g.unique_name("traced")
            scope.g.output(output, value)
            traced.append(TracedTensor(output, variable, op.type))
    return serialize(finish(scope.g)), traced


def _last_writers(ops: list[Op]) -> dict[str, Op]:
    writers: dict[str, Op] = {}
    for op in ops:
        for position, name in enumerate(op.writes):
            # A copy hands on a loop's results, which the loop is to answer for.
            writer = writers.get(op.reads[position]) if op.type == COPY else op
            writers.pop(name, None)
            if name and writer:
                writers[name] = writer
    return writers
