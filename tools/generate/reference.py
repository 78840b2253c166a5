"""Writes the reference page of each op, and their index."""

from collections.abc import Iterable, Sequence

from ort_detops.domain import DOMAIN
from ort_detops.domain.declaration import OPS, Attr, Input, OpDeclaration, Output
from tools.generate.wording import NOTICE, shape_of, type_of


def pages() -> dict[str, str]:
    return {"docs/ops/README.md": _index()} | {
        f"docs/ops/{op.builder_name}.md": _page(op) for op in OPS.values()
    }


def _index() -> str:
    rows = [
        (f"[{op.name}]({op.builder_name}.md)", f"`{op.builder_name}`", op.doc.splitlines()[0])
        for op in sorted(OPS.values(), key=lambda op: op.name)
    ]
    return _document(
        f"# The ops of `{DOMAIN}`",
        "[Conventions](conventions.md) has what they share: boxes, batches, types, errors and limits.\n"
        "[Building graphs](../building-graphs.md) shows how to use them.",
        _table(["Op", "In Python", "Does"], rows),
    )


def _page(op: OpDeclaration) -> str:
    sizes = [f"- `{size.name}`: {size.doc}{_formula(size.value)}" for size in op.sizes]
    return _document(
        f"# {op.name}",
        op.doc,
        f"`ops.{op.builder_name}` adds it to a graph, and `numpy_ops.{op.builder_name}` runs it on arrays.\n"
        "Terms such as `o`, counts and greedy NMS are in the [conventions](conventions.md).",
        "## Inputs",
        _tensors(op, op.inputs),
        _node_order(op),
        "## Attributes" if op.attrs else "",
        _table(["Name", "Values", "Default", "Meaning"], map(_attribute, op.attrs)) if op.attrs else "",
        "## Outputs",
        _tensors(op, op.outputs),
        "\n".join(sizes),
        "## Rules" if op.rules else "",
        "\n".join(f"- {rule.message}: `{rule.condition}`" for rule in op.rules),
        "## Example",
        f"```pycon\n{_imports(op)}\n{op.example}\n```",
    )


def _document(*blocks: str) -> str:
    return "\n\n".join(filter(None, [f"<!-- {NOTICE} -->", *blocks])) + "\n"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _tensors(op: OpDeclaration, items: Sequence[Input | Output]) -> str:
    def row(item: Input | Output) -> list[str]:
        name = f"`{item.name}`" + (" (optional)" if item.optional else "")
        note = " Only its shape is read." if isinstance(item, Input) and item.shape_only else ""
        return [name, f"`{shape_of(item)}`".replace(" or ", "` or `"), type_of(op, item), item.doc + note]

    return _table(["Name", "Shape", "Type", "Meaning"], map(row, items))


def _node_order(op: OpDeclaration) -> str:
    if not any(item.is_list for item in op.inputs):
        return ""
    names = [f"all of `{item.name}`" if item.is_list else f"`{item.name}`" for item in op.node_inputs]
    return f"An ONNX node lists them in this order: {', '.join(names)}."


def _attribute(attr: Attr) -> list[str]:
    default = list(attr.default) if isinstance(attr.default, tuple) else attr.default
    return [f"`{attr.name}`", _values(attr), "required" if default is None else f"`{default!r}`", attr.doc]


def _values(attr: Attr) -> str:
    if isinstance(attr.kind, tuple):
        return ", ".join(f"`{choice!r}`" for choice in attr.kind)
    kind = attr.kind.__name__
    if attr.is_list:
        kind = f"{attr.length or 'list of'} {kind}s"
    if attr.positive:
        return f"{kind} above 0"
    if attr.min is None:
        return kind if attr.max is None else f"{kind} up to {attr.max}"
    return f"{kind} from {attr.min}" + ("" if attr.max is None else f" to {attr.max}")


def _formula(value: object) -> str:
    """The sentence that says what decides a size. It is empty for one that code or an input gives."""
    if not isinstance(value, str) or value.isdigit():
        return "" if value else " The data decides it."
    if value.endswith(" else None"):
        size, _, condition = value.removesuffix(" else None").partition(" if ")
        return f" It is `{size}` with `{condition}`; otherwise the data decides it."
    return f" It is `{value}`."


def _imports(op: OpDeclaration) -> str:
    numpy = ">>> import numpy as np\n" if "np." in op.example else ""
    return f"{numpy}>>> from ort_detops.numpy_ops import {op.builder_name}"
