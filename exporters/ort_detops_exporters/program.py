"""A Paddle program, whichever format it was saved in.

Ops read and write named variables, in order, and a variable may be written more than once. Control flow is
structured, with three op types of our own.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

IF = "if"  # Runs blocks[0] if `Cond` holds, else blocks[1].
WHILE = "while"  # Runs blocks[0] for as long as the variable `Cond` holds.
COPY = "copy"  # Assigns each of `X` to its partner in `Out`, all at once.

PER_IMAGE_FEEDS = ("im_shape", "im_info", "im_size", "scale_factor")

# Paddle's VarType codes.
DTYPES: dict[int, np.dtype[Any]] = {
    code: np.dtype(name)
    for code, name in {
        0: "bool",
        1: "int16",
        2: "int32",
        3: "int64",
        4: "float16",
        5: "float32",
        6: "float64",
        20: "uint8",
        21: "int8",
    }.items()
}


@dataclass(frozen=True)
class Variable:
    """What the file declares. Old graphs get the sizes of intermediate results wrong."""

    dtype: np.dtype[Any] | None = None
    shape: tuple[int | None, ...] | None = None
    has_lod: bool = False
    is_array: bool = False


@dataclass
class Op:
    """Slots map to variable names. PIR's slots have no names and are numbered: "0", "1" and so on."""

    type: str
    inputs: dict[str, list[str]] = field(default_factory=dict)
    outputs: dict[str, list[str]] = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)
    blocks: list[list[Op]] = field(default_factory=list)

    @property
    def reads(self) -> list[str]:
        return [name for names in self.inputs.values() for name in names]

    @property
    def writes(self) -> list[str]:
        return [name for names in self.outputs.values() for name in names]


@dataclass
class Program:
    saved_by: str
    ops: list[Op]
    variables: dict[str, Variable]
    feeds: list[str]
    fetches: list[tuple[str, str]]  # The public name, and the variable.
    parameters: list[str]  # In the order of a combined weights file.

    @property
    def op_count(self) -> int:
        return sum(1 for _ in walk(self.ops))


def copy_op(sources: list[str], targets: list[str]) -> Op:
    return Op(COPY, {"X": sources}, {"Out": targets})


def walk(ops: list[Op]) -> Iterator[Op]:
    """Every op, those in nested blocks included."""
    for op in ops:
        yield op
        for block in op.blocks:
            yield from walk(block)
