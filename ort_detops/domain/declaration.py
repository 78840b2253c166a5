"""The vocabulary in which an op is declared.

A shape is a row of dimensions: numbers, symbols, or expressions without spaces. `|` separates the forms
that a tensor may have, and a symbol that ends in `_l` belongs to one tensor of a list. Expressions use
arithmetic, comparisons, `and`, `or`, `not`, `len(list)`, `rank(input)` and `given(input)`: the part of
Python that the generator also writes as C++.
"""

from __future__ import annotations

import enum
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Any, TypeVar

INT32_MAX = 2**31 - 1
MAX_LIST_LENGTH = 256

Dim = int | str | None


class Types(enum.Enum):
    """The element types that a tensor may have."""

    FLOAT = ("float32", "float16")
    INDEX = ("int32", "int64")
    NUMBER = ("float32", "float16", "int32", "int64")
    FLOAT32 = ("float32",)
    FLOAT64 = ("float64",)
    INT32 = ("int32",)
    INT64 = ("int64",)
    UINT8 = ("uint8",)
    SAME = ()
    """That of the op's first input."""

    def __new__(cls, *names: str) -> Types:
        member = object.__new__(cls)
        member._value_ = names  # Debian 12's Python 3.11.2 would put an object in place of the empty tuple.
        return member


FLOAT, INDEX, NUMBER, FLOAT32, FLOAT64, INT32, INT64, UINT8, SAME = Types


@dataclass
class _Declared:
    name: str = field(init=False, default="")


@dataclass
class _Tensor(_Declared):
    types: Types
    shape: str
    doc: str

    @cached_property
    def forms(self) -> list[list[str]]:
        return [form.split() for form in self.shape.split("|")]


@dataclass
class Input(_Tensor):
    _: KW_ONLY
    optional: bool = False
    is_list: bool = False
    shape_only: bool = False
    form_of: str | None = None
    """The input whose rank picks this one's form, where its own rank can't."""


@dataclass
class Output(_Tensor):
    _: KW_ONLY
    optional: bool = False
    """Only for the last output: it is not computed unless something reads it."""
    list_length: str | None = None


@dataclass
class Attr(_Declared):
    kind: type | tuple[str, ...]
    """int, float, bool, or the strings to choose from."""
    doc: str
    _: KW_ONLY
    default: Any = None
    """None makes the attribute required."""
    is_list: bool = False
    length: int | None = None
    min: float | None = None
    max: float | None = None
    positive: bool = False


@dataclass
class Size(_Declared):
    """A dimension that no input gives. Without a `value`, or where that is None, the data decides it."""

    doc: str
    value: str | Callable[[Mapping[str, Any]], int] | None = None


@dataclass
class Constraint(_Declared):
    """A condition across attributes and sizes, checked when the graph is built and again when it runs."""

    condition: str
    message: str


_M = TypeVar("_M", bound=_Declared)


@dataclass
class OpDeclaration:
    name: str
    doc: str
    example: str
    inputs: list[Input]
    outputs: list[Output]
    attrs: list[Attr]
    sizes: list[Size]
    rules: list[Constraint]
    output_form: str | None
    """Picks the outputs' form. Without it, it is the first whose symbols the inputs give."""
    output_shape: Callable[[Mapping[str, Any], Sequence[Dim]], list[Dim]] | None
    """Maps the attributes and the first input's shape to the output's, where no declared form can."""

    @property
    def builder_name(self) -> str:
        return re.sub(r"(?<=.)(?=[A-Z])", "_", self.name).lower()

    @property
    def node_inputs(self) -> list[Input]:
        """The inputs in a node's order.

        ONNX allows a variable number of inputs only at the end, so lists come last, one after another.
        """
        return sorted(self.inputs, key=lambda item: item.is_list)


OPS: dict[str, OpDeclaration] = {}


def op(declaration: type) -> OpDeclaration:
    """Register the op that a class body describes. Members of its bases follow its own."""
    members: dict[str, Any] = {}
    for base in declaration.__mro__[:-1]:
        members |= {name: member for name, member in vars(base).items() if name not in members}

    def of_kind(kind: type[_M]) -> list[_M]:
        found = {name: member for name, member in members.items() if isinstance(member, kind)}
        for name, member in found.items():
            member.name = name.removesuffix("_out")  # Lets an output share the name of an input.
        return list(found.values())

    OPS[declaration.__name__] = OpDeclaration(
        name=declaration.__name__,
        doc=inspect.cleandoc(declaration.__doc__ or ""),
        example=inspect.cleandoc(members["example"]),
        inputs=of_kind(Input),
        outputs=of_kind(Output),
        attrs=of_kind(Attr),
        sizes=of_kind(Size),
        rules=of_kind(Constraint),
        output_form=members.get("output_form"),
        output_shape=getattr(declaration, "output_shape", None),
    )
    return OPS[declaration.__name__]


def counts_of(rows: str) -> Input:
    """The input that makes `rows` a ragged batch."""
    return Input(INDEX, "N", f"Rows of `{rows}` in each image. Without it there is one image.", optional=True)


class TrustsCounts:
    """For ops whose counts usually come from another of ours."""

    trust_counts = Attr(
        bool,
        "Let CUDA skip its check of `counts`, and the wait for it. Wrong ones then give any result.",
        default=False,
    )


# The names in version 0.1.
Op = OpDeclaration
Rule = Constraint
