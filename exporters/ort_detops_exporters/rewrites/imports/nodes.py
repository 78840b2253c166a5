"""Reads the nodes of other runtimes. They have no schema, so nothing has checked them."""

from typing import Any, TypeVar

import onnx_ir as ir

from ort_detops.graph import Value

from ..draft import Draft
from ..matching import attribute, optional
from ..rule import CannotReplace

_Number = TypeVar("_Number", int, float)


def inputs(node: ir.Node, count: int) -> list[Value]:
    """The first `count` inputs."""
    given = [value for index in range(count) if (value := optional(node, index)) is not None]
    if len(given) < count:
        raise CannotReplace(f"it needs {count} inputs, and has {len(given)}")
    return given


def first_of(node: ir.Node, *names: str, default: Any = None) -> Any:
    """The attribute of one of these names, which releases have changed."""
    value = next((attribute(node, name) for name in names if name in node.attributes), default)
    if value is None:
        raise CannotReplace(f"it lacks the attribute {names[0]}")
    return value


def number(node: ir.Node, kind: type[_Number], *names: str, default: float | None = None) -> _Number:
    """A number. GraphSurgeon stores one that was given in a list, or as an array, in that form."""
    value = first_of(node, *names, default=default)
    values = value.numpy().ravel().tolist() if isinstance(value, ir.TensorProtocol) else value
    single = values[0] if isinstance(values, list | tuple) and len(values) == 1 else values
    if not isinstance(single, int | float) or single - single != 0 or (kind is int and single % 1):
        raise CannotReplace(
            f"its {names[0]} must be a {'whole' if kind is int else 'finite'} number, got {value!r}"
        )
    return kind(single)


def as_declared(g: Draft, node: ir.Node, results: list[Value]) -> list[Value]:
    """The results, each with the type that the model declares for it."""
    if len(node.outputs) > len(results):
        raise CannotReplace(f"it has {len(node.outputs)} outputs, and only {len(results)} are known")
    return [
        new if old.dtype in (None, new.dtype) else g.op("Cast", new, to=old.dtype)
        for old, new in zip(node.outputs, results, strict=False)
    ]
