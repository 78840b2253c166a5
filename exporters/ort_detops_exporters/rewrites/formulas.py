"""Recognise arithmetic by writing it: `match(((Named("a") - Named("b")) * 0.5, value))`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from ort_detops.graph import Value

from .matching import made_by, origin, scalar

Found: TypeAlias = dict[str, Value]


class Formula:
    def __add__(self, other: Formula | float) -> Formula:
        return Call("Add", self, other)

    def __sub__(self, other: Formula | float) -> Formula:
        return Call("Sub", self, other)

    def __mul__(self, other: Formula | float) -> Formula:
        return Call("Mul", self, other)

    def __truediv__(self, other: Formula | float) -> Formula:
        return Call("Div", self, other)

    def __or__(self, other: Formula) -> Formula:
        return _Either(self, other)

    def search(self, value: Value, found: Found) -> Iterator[Found]:
        """Each way in which `value` fits, given the names in `found`."""
        raise NotImplementedError


@dataclass
class Named(Formula):
    """Any value, but the same one wherever the name stands."""

    name: str

    def search(self, value: Value, found: Found) -> Iterator[Found]:
        if found.get(self.name, origin(value)) is origin(value):
            yield found | {self.name: origin(value)}


@dataclass
class Number(Formula):
    """Any constant of one element, but an equal one wherever the name stands."""

    name: str

    def search(self, value: Value, found: Found) -> Iterator[Found]:
        if (number := scalar(value)) is not None and number == scalar(found.get(self.name, value)):
            yield found | {self.name: value}


class Call(Formula):
    """A standard op on these inputs, in either order where that makes no difference."""

    def __init__(self, op_type: str, *inputs: Formula | float) -> None:
        self._op_type, self._inputs = op_type, inputs

    def search(self, value: Value, found: Found) -> Iterator[Found]:
        if (node := made_by(value, self._op_type)) and len(node.inputs) == len(self._inputs):
            values = [each for each in node.inputs if each is not None]
            yield from _search_all(list(zip(self._inputs, values, strict=False)), found)
            if self._op_type in ("Add", "Mul"):
                yield from _search_all(list(zip(self._inputs, values[::-1], strict=False)), found)


@dataclass
class _Either(Formula):
    first: Formula
    second: Formula

    def search(self, value: Value, found: Found) -> Iterator[Found]:
        yield from self.first.search(value, found)
        yield from self.second.search(value, found)


def match(*pairs: tuple[Formula, Value]) -> Found | None:
    """The values that the names stand for, if each formula fits its value."""
    return next(_search_all(list(pairs), {}), None)


def _search_all(pairs: list[tuple[Formula | float, Value]], found: Found) -> Iterator[Found]:
    if not pairs:
        yield found
        return
    (wanted, value), *rest = pairs
    if isinstance(wanted, Formula):
        for more in wanted.search(value, found):
            yield from _search_all(rest, more)
    elif (number := scalar(value)) is not None and math.isclose(number, wanted, rel_tol=1e-7):
        yield from _search_all(rest, found)
