"""Writes the typed builders and the NumPy calls."""

import textwrap
from dataclasses import dataclass

from ort_detops.domain.declaration import OPS, Attr, Input, Op, Output
from tools.generate.wording import NOTICE, describe_tensor


@dataclass(frozen=True)
class _Flavour:
    doc: str
    imports: str
    operand: str
    result: str
    graph_parameter: str
    call: str


_BUILDERS = _Flavour(
    doc="Builders: each adds one checked `ai.detops` node to a graph.",
    imports="from ort_detops._calls import add_node\nfrom ort_detops.graph import Graph, Operand, Value",
    operand="Operand",
    result="Value",
    graph_parameter="g: Graph, ",
    call="add_node(g, ",
)
_NUMPY_CALLS = _Flavour(
    doc="NumPy calls: each runs one `ai.detops` kernel on arrays, on the calling thread.",
    imports="from numpy.typing import ArrayLike, NDArray\n\nfrom ort_detops._calls import run_kernel",
    operand="ArrayLike",
    result="NDArray[Any]",
    graph_parameter="",
    call="run_kernel(",
)


def builders() -> str:
    return _module(_BUILDERS)


def numpy_calls() -> str:
    return _module(_NUMPY_CALLS)


def _module(flavour: _Flavour) -> str:
    header = f'''"""{flavour.doc}

{NOTICE}
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import {"Any, " if "Any" in flavour.result else ""}Literal, NamedTuple

{flavour.imports}
'''
    return "\n\n".join([header, *(_function(op, flavour) for op in OPS.values())])


def _function(op: Op, flavour: _Flavour) -> str:
    inputs = ", ".join(_input_parameter(item, flavour) for item in op.inputs)
    attrs = ", ".join(_attr_parameter(attr) for attr in op.attrs)
    operands = ", ".join(f'"{item.name}": {item.name}' for item in op.inputs)
    values = ", ".join(f'"{attr.name}": {attr.name}' for attr in op.attrs)
    call = f'{flavour.call}"{op.name}", {{{operands}}}, {{{values}}})'
    if len(op.outputs) == 1:
        prefix, result = "", flavour.result
        body = f"out: {result} = {call}[0]\n    return out"
    else:
        result = f"{op.name}Result"
        fields = "\n".join(_result_field(item, flavour) for item in op.outputs)
        prefix, body = f"class {result}(NamedTuple):\n{fields}\n\n\n", f"return {result}(*{call})"
    parameters = flavour.graph_parameter + inputs + (f", *, {attrs}" if attrs else "")
    signature = f"def {op.builder_name}({parameters}) -> {result}:"
    return f'{prefix}{signature}\n    """{_docstring(op)}\n    """\n    {body}'


def _docstring(op: Op) -> str:
    def section(title: str, entries: list[str]) -> list[str]:
        wrapper = textwrap.TextWrapper(108, initial_indent=" " * 8, subsequent_indent=" " * 12)
        return ["", f"    {title}:", *map(wrapper.fill, entries)]

    arguments = [f"{item.name}: {describe_tensor(op, item)}. {item.doc}" for item in op.inputs]
    arguments += [f"{attr.name}: {attr.doc}" for attr in op.attrs]
    returns = [f"{item.name}: {describe_tensor(op, item)}. {item.doc}" for item in op.outputs]
    return "\n".join([op.doc.splitlines()[0], *section("Args", arguments), *section("Returns", returns)])


def _input_parameter(item: Input, flavour: _Flavour) -> str:
    if item.is_list:
        return f"{item.name}: Sequence[{flavour.operand}]"
    return f"{item.name}: {flavour.operand}" + (" | None = None" if item.optional else "")


def _attr_parameter(attr: Attr) -> str:
    kind = f"Literal{list(attr.kind)}" if isinstance(attr.kind, tuple) else attr.kind.__name__
    default = "" if attr.default is None else f" = {attr.default!r}"
    return f"{attr.name}: {f'Sequence[{kind}]' if attr.is_list else kind}{default}"


def _result_field(item: Output, flavour: _Flavour) -> str:
    return f"    {item.name}: {f'list[{flavour.result}]' if item.list_length else flavour.result}"
