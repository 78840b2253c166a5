"""Writes each op's C++ descriptor: its attributes, its inputs, and the checks of both."""

import ast
from collections.abc import Iterator

from ort_detops.domain import OPS
from ort_detops.domain.declaration import Attr, Constraint, Input, OpDeclaration, Output
from tools.generate.wording import NOTICE, shape_of

_OPERATORS = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.And: "&&",
    ast.Or: "||",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}


def header() -> str:
    for_each = "".join(f" \\\n  X({name})" for name in OPS)
    return f"""// {NOTICE}
        #pragma once

        #include "core/attributes.h"
        #include "core/spec.h"

        namespace detops {{

        {"".join(map(_struct, OPS.values()))}
        }}  // namespace detops

// clang-format off
#define DETOPS_FOR_EACH_OP(X){for_each}
// clang-format on
"""


def source() -> str:
    parts = [part(op) for op in OPS.values() for part in (_spec, _attrs_constructor, _inputs_constructor)]
    return f"""// {NOTICE}
        #include "core/ops.h"

        #include <cmath>

        #include "core/inputs.h"

        namespace detops {{

        {"".join(parts)}
        }}  // namespace detops
    """


def attribute_kinds() -> str:
    """A C++ table of each attribute's type, which lets the fuzzer get past their checks."""

    def row(op: OpDeclaration, attr: Attr) -> str:
        kind = "choice" if isinstance(attr.kind, tuple) else attr.kind.__name__
        if attr.is_list:
            kind += "s"
        choices = [_literal(attr, choice) for choice in attr.kind] if isinstance(attr.kind, tuple) else []
        return f'{{"{op.name}.{attr.name}", {{"{kind}", {attr.length or 0}, {{{", ".join(choices)}}}}}}},'

    return f"""// {NOTICE}
        #pragma once

        #include <map>
        #include <string>
        #include <vector>

        struct AttributeKind {{
          const char* kind;
          int length;
          std::vector<const char*> choices;
        }};

        inline const std::map<std::string, AttributeKind> kAttributeKinds = {{
          {"".join(row(op, attr) for op in OPS.values() for attr in op.attrs)}
        }};
    """


def _camel(name: str) -> str:
    return name.title().replace("_", "")


def _attr_type(attr: Attr) -> str:
    if isinstance(attr.kind, tuple):
        return _camel(attr.name)
    item = "int32_t" if attr.kind is int else attr.kind.__name__
    return f"std::vector<{item}>" if attr.is_list else item


def _struct(op: OpDeclaration) -> str:
    enums = [
        f"enum class {_camel(attr.name)} {{ {', '.join('k' + _camel(choice) for choice in attr.kind)} }};"
        for attr in op.attrs
        if isinstance(attr.kind, tuple)
    ]
    return f"""struct {op.name} {{
          static const OpSpec& Spec(); {"".join(enums)}
          struct Attrs {{
            explicit Attrs(const AttrSource& source);
            {"".join(f"{_attr_type(attr)} {attr.name};" for attr in op.attrs)}
          }};
          struct Inputs {{
            Inputs(const Attrs& attrs, std::vector<Tensor> node_inputs);
            {"".join(f"{'std::vector<Tensor>' if i.is_list else 'Tensor'} {i.name};" for i in op.inputs)}
          }};
          enum Output {{ {", ".join("k" + _camel(output.name) for output in op.outputs)} }};
        }};

    """


def _tensor_spec(item: Input | Output) -> str:
    is_list = item.is_list if isinstance(item, Input) else item.list_length is not None
    arity = "kOptional" if item.optional else "kOne"
    if is_list:
        arity = "kList"
    types = ", ".join(f"DType::k{name.title()}" for name in item.types.value)
    ranks = ", ".join(str(rank) for rank in sorted({len(form) for form in item.forms}))
    shape_only = ", true" if isinstance(item, Input) and item.shape_only else ""
    return f'{{"{item.name}", Arity::{arity}, {{{types}}}, {{{ranks}}}, "{shape_of(item)}"{shape_only}}}'


def _spec(op: OpDeclaration) -> str:
    return f"""const OpSpec& {op.name}::Spec() {{
          static const OpSpec spec{{"{op.name}", {{{", ".join(map(_tensor_spec, op.node_inputs))}}},
            {{{", ".join(map(_tensor_spec, op.outputs))}}}, {op.node_inputs.index(op.inputs[0])}}};
          return spec;
        }}

    """


def _literal(attr: Attr, value: object) -> str:
    if attr.kind is float:
        return f"{value}f" if isinstance(value, float) else f"{value}.0f"
    return f'"{value}"' if isinstance(value, str) else str(value).lower()


def _read_attr(attr: Attr) -> str:
    calls = [f'AttrReader(source, "{attr.name}")']
    calls += [f"Min({attr.min})"] if attr.min is not None else []
    calls += [f"Max({attr.max})"] if attr.max is not None else []
    calls += ["Positive()"] if attr.positive else []
    calls += [f"Length({attr.length})"] if attr.length is not None else []
    if attr.default is None:
        default = ""
    elif attr.is_list:
        default = f"{_attr_type(attr)}{{{', '.join(_literal(attr, item) for item in attr.default)}}}"
    else:
        default = _literal(attr, attr.default)
    if isinstance(attr.kind, tuple):
        choices = "{" + ", ".join(_literal(attr, choice) for choice in attr.kind) + "}"
        calls.append(f"Choice<{_attr_type(attr)}>({choices}{default and ', '}{default})")
    else:
        calls.append(f"Get<{_attr_type(attr)}>({default})")
    return f"{attr.name}({'.'.join(calls)})"


def _attrs_constructor(op: OpDeclaration) -> str:
    if not op.attrs:
        return f"{op.name}::Attrs::Attrs(const AttrSource&) {{}}\n\n"
    return (
        f"{op.name}::Attrs::Attrs(const AttrSource& source) : {', '.join(map(_read_attr, op.attrs))} {{}}\n\n"
    )


def _inputs_constructor(op: OpDeclaration) -> str:
    singles = [item for item in op.inputs if not item.is_list]
    lists = [item for item in op.inputs if item.is_list]
    symbols = _symbols(op)
    lines = ["InputReader reader(Spec(), std::move(node_inputs));"]
    lines += [f"{item.name} = reader.{'List' if item.is_list else 'Next'}();" for item in op.node_inputs]
    lines.append(f"Size {', '.join(symbol for symbol in symbols if not symbol.endswith('_l'))};")
    lines += [line for item in singles for line in _bindings(op, item, item.name)]
    if lists:
        lines.append(f"for (size_t level = 0; level < {lists[0].name}.size(); ++level) {{")
        lines.append(f"Size {', '.join(symbol for symbol in symbols if symbol.endswith('_l'))};")
        for step in (_bindings, _shape_checks):
            lines += [line for item in lists for line in step(op, item, f"{item.name}[level]")]
        lines.append("}")
    lines += ["RequireImageLimit(N);"] if "N" in symbols else []
    lines += [_rule(op, rule) for rule in op.rules]
    lines += [line for item in singles for line in _shape_checks(op, item, item.name)]
    body = "\n".join(lines)
    attrs = " attrs" if "attrs." in body else ""
    return f"{op.name}::Inputs::Inputs(const Attrs&{attrs}, std::vector<Tensor> node_inputs) {{{body}}}\n\n"


def _symbols(op: OpDeclaration) -> list[str]:
    tokens = (token for item in op.inputs for form in item.forms for token in form)
    return list(dict.fromkeys(token for token in tokens if token.isidentifier()))


def _guarded_forms(op: OpDeclaration, item: Input) -> Iterator[tuple[str, list[str]]]:
    """Each form, and the C++ that guards it. Bind and RequireShape pass over a tensor of another rank."""
    other = next((other for other in op.inputs if other.name == item.form_of), None)
    for index, form in enumerate(item.forms):
        yield (f"if ({other.name}.rank() == {len(other.forms[index])}) " if other else ""), form


def _bindings(op: OpDeclaration, item: Input, tensor: str) -> Iterator[str]:
    for guard, form in _guarded_forms(op, item):
        if any(token.isidentifier() for token in form):
            sizes = ", ".join(f"&{token}" if token.isidentifier() else "nullptr" for token in form)
            yield f"{guard}Bind({tensor}, {{{sizes}}});"


def _shape_checks(op: OpDeclaration, item: Input, tensor: str) -> Iterator[str]:
    for guard, form in _guarded_forms(op, item):
        sizes = ", ".join(_expression(op, token) for token in form)
        yield f'{guard}RequireShape({tensor}, "[{", ".join(form)}]", {{{sizes}}});'


def _rule(op: OpDeclaration, rule: Constraint) -> str:
    facts = []
    for name in compile(rule.condition, "<declaration>", "eval").co_names:
        attr = next((attr for attr in op.attrs if attr.name == name), None)
        if attr is not None and not isinstance(attr.kind, tuple):
            facts.append(f'Fact("{name}", attrs.{name})')
        elif name in _symbols(op) or any(item.name == name for item in op.inputs):
            facts.append(f'Fact("{name}", {name})')
    condition = _expression(op, rule.condition)
    return f'if (!({condition})) BreakRule("{rule.message}", {{{", ".join(facts)}}});'


def _expression(op: OpDeclaration, text: str) -> str:
    """The expression in C++, in doubles, so that no size can overflow it."""
    attrs = {attr.name for attr in op.attrs}

    def name(node: ast.expr) -> str:
        assert isinstance(node, ast.Name)
        return f"attrs.{node.id}" if node.id in attrs else node.id

    def operand(node: ast.expr) -> str:
        is_compound = isinstance(node, ast.BinOp | ast.BoolOp | ast.Compare)
        return f"({write(node)})" if is_compound else write(node)

    def write(node: ast.expr) -> str:
        match node:
            case ast.Constant(value=int(number)):
                return str(number)
            case ast.Name(id=word):
                return f"double({name(node)})" if word in attrs else word
            case ast.Subscript(value=values, slice=index):
                return f"double({name(values)}[{write(index)}])"
            case ast.Call(func=ast.Name(id="len"), args=[values]):
                return f"double({name(values)}.size())"
            case ast.Call(func=ast.Name(id=function), args=[tensor]):
                return f"{name(tensor)}.{function}()"
            case ast.UnaryOp(op=ast.Not(), operand=inner):
                return f"!{operand(inner)}"
            case ast.BinOp(left=left, op=ast.FloorDiv(), right=right):
                return f"std::floor({operand(left)} / {operand(right)})"
            case ast.BinOp(left=left, op=ast.Mod(), right=right):
                return f"std::fmod({write(left)}, {write(right)})"
            case ast.BinOp(left=left, op=operator, right=right):
                return f"{operand(left)} {_OPERATORS[type(operator)]} {operand(right)}"
            case ast.BoolOp(op=connective, values=terms):
                return f" {_OPERATORS[type(connective)]} ".join(map(operand, terms))
            case ast.Compare(left=ast.Name(id=attr), ops=[ast.Eq()], comparators=[ast.Constant(str(choice))]):
                return f"attrs.{attr} == {_camel(attr)}::k{_camel(choice)}"
            case ast.Compare(left=left, ops=[relation], comparators=[right]):
                return f"{operand(left)} {_OPERATORS[type(relation)]} {operand(right)}"
        raise ValueError(f"{op.name}: no C++ for `{ast.unparse(node)}`")

    return write(ast.parse(text, mode="eval").body)
