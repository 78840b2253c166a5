"""Writes the typed builders and the NumPy calls."""

import textwrap
from dataclasses import dataclass

from ort_detops.domain.declaration import OPS, Attr, Input, OpDeclaration, Output
from tools.generate.wording import NOTICE, describe_tensor


@dataclass(frozen=True)
class _ModuleKind:
    doc: str
    imports: str
    operand: str
    result: str
    tuple_suffix: str
    """Follows the op's name in the name of the tuple that holds several results."""
    graph_parameter: str
    call: str


_BUILDERS = _ModuleKind(
    doc="Builders: each adds one checked `ai.detops` node to a graph.",
    imports="from ort_detops._calls import add_node\nfrom ort_detops.graph import Graph, Operand, Value",
    operand="Operand",
    result="Value",
    tuple_suffix="Result",
    graph_parameter="g: Graph, ",
    call="add_node(g, ",
)
_NUMPY_CALLS = _ModuleKind(
    doc="NumPy calls: each runs one `ai.detops` kernel on arrays, on the calling thread.",
    imports="from numpy.typing import ArrayLike, NDArray\n\nfrom ort_detops._calls import run_kernel",
    operand="ArrayLike",
    result="NDArray[Any]",
    tuple_suffix="Arrays",
    graph_parameter="",
    call="run_kernel(",
)


def builders() -> str:
    return _module(_BUILDERS)


def numpy_calls() -> str:
    aliases = [f"{op.name}Result = {op.name}Arrays\n" for op in OPS.values() if len(op.outputs) > 1]
    return _module(_NUMPY_CALLS) + "\n\n# The names in version 0.1.\n" + "".join(aliases)


def _module(module: _ModuleKind) -> str:
    header = f'''"""{module.doc}

{NOTICE}
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import {"Any, " if "Any" in module.result else ""}Literal, NamedTuple

{module.imports}
'''
    return "\n\n".join([header, *(_function(op, module) for op in OPS.values())])


def _function(op: OpDeclaration, module: _ModuleKind) -> str:
    inputs = ", ".join(_input_parameter(item, module) for item in op.inputs)
    attrs = ", ".join(_attr_parameter(attr) for attr in op.attrs)
    operands = ", ".join(f'"{item.name}": {item.name}' for item in op.inputs)
    values = ", ".join(f'"{attr.name}": {attr.name}' for attr in op.attrs)
    call = f'{module.call}"{op.name}", {{{operands}}}, {{{values}}})'
    if len(op.outputs) == 1:
        prefix, result = "", module.result
        body = f"out: {result} = {call}[0]\n    return out"
    else:
        result = op.name + module.tuple_suffix
        fields = "\n".join(_result_field(item, module) for item in op.outputs)
        prefix, body = f"class {result}(NamedTuple):\n{fields}\n\n\n", f"return {result}(*{call})"
    parameters = module.graph_parameter + inputs + (f", *, {attrs}" if attrs else "")
    signature = f"def {op.builder_name}({parameters}) -> {result}:"
    return f'{prefix}{signature}\n    """{_docstring(op)}\n    """\n    {body}'


def _docstring(op: OpDeclaration) -> str:
    def section(title: str, entries: list[str]) -> list[str]:
        wrapper = textwrap.TextWrapper(108, initial_indent=" " * 8, subsequent_indent=" " * 12)
        return ["", f"    {title}:", *map(wrapper.fill, entries)]

    arguments = [f"{item.name}: {describe_tensor(op, item)}. {item.doc}" for item in op.inputs]
    arguments += [f"{attr.name}: {attr.doc}" for attr in op.attrs]
    returns = [f"{item.name}: {describe_tensor(op, item)}. {item.doc}" for item in op.outputs]
    return "\n".join([op.doc.splitlines()[0], *section("Args", arguments), *section("Returns", returns)])


def _input_parameter(item: Input, module: _ModuleKind) -> str:
    if item.is_list:
        return f"{item.name}: Sequence[{module.operand}]"
    return f"{item.name}: {module.operand}" + (" | None = None" if item.optional else "")


def _attr_parameter(attr: Attr) -> str:
    kind = f"Literal{list(attr.kind)}" if isinstance(attr.kind, tuple) else attr.kind.__name__
    default = "" if attr.default is None else f" = {attr.default!r}"
    return f"{attr.name}: {f'Sequence[{kind}]' if attr.is_list else kind}{default}"


def _result_field(item: Output, module: _ModuleKind) -> str:
    return f"    {item.name}: {f'list[{module.result}]' if item.list_length else module.result}"
