"""Values of a graph with NumPy's operators, so that an expansion reads as a formula."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ort_detops.graph import Operand, Value

from ... import builder
from ..draft import Draft

Like: TypeAlias = "Tensor | ArrayLike"
"""A tensor, or data that becomes a constant."""
_Index: TypeAlias = "int | slice | EllipsisType | None"


def _operand(x: Like) -> Operand:
    return x.value if isinstance(x, Tensor) else x


def _operator(op_type: str, *, reflected: bool = False) -> Callable[[Tensor, Like], Tensor]:
    def apply(self: Tensor, other: Like) -> Tensor:
        return op(op_type, other, self) if reflected else op(op_type, self, other)

    return apply


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value of known type and rank. Each operation adds a node to `g`, or is folded into a constant."""

    g: Draft
    value: Value

    __array_ufunc__ = None  # So that `array * tensor` comes here, and is not tried element by element.
    __add__, __radd__ = _operator("Add"), _operator("Add", reflected=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", reflected=True)
    __pow__, __matmul__ = _operator("Pow"), _operator("MatMul")
    __lt__, __le__ = _operator("Less"), _operator("LessOrEqual")
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterOrEqual")
    __and__, __or__ = _operator("And"), _operator("Or")
    equals = _operator("Equal")

    def __floordiv__(self, size: Tensor | int) -> Tensor:
        """Divide indices by a size. If that is 0 there are no indices, but ONNX Runtime refuses it still."""
        return op("Div", self, maximum(size, 1) if isinstance(size, Tensor) else size)

    def __mod__(self, size: Tensor) -> Tensor:
        return self - self // size * size

    def __invert__(self) -> Tensor:
        return op("Not", self)

    def __bool__(self) -> bool:
        raise TypeError("a tensor has no truth value until the model runs")

    def __getitem__(self, index: _Index | tuple[_Index, ...]) -> Tensor:
        """NumPy's basic indexing. The bounds of a slice may be tensors."""
        parts = list(index) if isinstance(index, tuple) else [index]
        if ... in parts:
            named = sum(isinstance(part, int | slice) for part in parts)
            parts[parts.index(...) : parts.index(...) + 1] = [slice(None)] * (self.rank - named)
        x, axis = self, 0
        for part in parts:
            if isinstance(part, int):
                x = x.take(part, axis)
                continue
            if isinstance(part, slice):
                start = 0 if part.start is None else _operand(part.start)
                stop = builder.END if part.stop is None else _operand(part.stop)
                x = x._new(self.g.slice(x.value, [axis], start, stop))
            else:
                x = x._new(self.g.unsqueeze(x.value, axis))
            axis += 1
        return x

    def _new(self, value: Value) -> Tensor:
        return Tensor(self.g, value)

    @property
    def rank(self) -> int:
        return builder.rank(self.value)

    @property
    def shape(self) -> Tensor:
        return op("Shape", self)

    def size(self, axis: int = 0) -> Tensor:
        return self._new(self.g.size(self.value, axis))

    def constant(self, data: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
        """A constant in the same graph."""
        return self._new(self.g.constant(data, dtype))

    def cast(self, dtype: DTypeLike) -> Tensor:
        return self._new(self.g.cast(self.value, dtype))

    def float(self) -> Tensor:
        return self.cast(np.float32)

    def long(self) -> Tensor:
        return self.cast(np.int64)

    def reshape(self, *sizes: Like) -> Tensor:
        """Unlike in ONNX, a size of 0 is just that. A -1 goes only with sizes that are never 0."""
        shape = self.g.vector(*map(_operand, sizes))
        known = self.g.known(shape)
        allowzero = None if -1 in known or all(known) else 1
        result = self.g.op("Reshape", self.value, shape, allowzero=allowzero)
        return self._new(builder.with_dims(result, [None if size == -1 else size for size in known]))

    def flatten(self) -> Tensor:
        return self if self.rank == 1 else self.reshape(-1)

    def transpose(self, *order: int) -> Tensor:
        return self._new(self.g.transpose(self.value, order))

    def expand(self, *sizes: Like) -> Tensor:
        return self._new(self.g.expand(self.value, self.g.vector(*map(_operand, sizes))))

    def take(self, indices: Like, axis: int = 0) -> Tensor:
        return op("Gather", self, indices, axis=axis)

    def take_along(self, indices: Tensor, axis: int) -> Tensor:
        return op("GatherElements", self, indices, axis=axis)

    def nonzero(self) -> Tensor:
        """Where a vector is true."""
        return op("NonZero", self)[0]

    def sum(self, axis: int) -> Tensor:
        return op("ReduceSum", self, axes=[axis], keepdims=0)

    def max(self, axis: int) -> Tensor:
        return op("ReduceMax", self, axes=[axis], keepdims=0)

    def min(self, axis: int) -> Tensor:
        return op("ReduceMin", self, axes=[axis], keepdims=0)

    def count(self, axis: int) -> Tensor:
        """How many are true."""
        return self.cast(np.int32).sum(axis).long()

    def top(self, k: Like, *, largest: bool = True) -> tuple[Tensor, Tensor]:
        """The best `k` along the last axis, in order, and their indices.

        The lower index wins a tie, but not in OpenVINO. So nothing but equal scores may be left to tie.
        """
        count = self.g.vector(_operand(k))
        if self.g.known(count) == [0]:  # ONNX's shape inference refuses that.
            return self[..., :0], self[..., :0].long()
        found = self.g.ops("TopK", self.value, count, outputs=2, axis=self.rank - 1, largest=int(largest))
        dims = [*builder.dims(self.value)[:-1], *self.g.known(count)]
        values, indices = (self._new(builder.with_dims(value, dims)) for value in found)
        return values, indices

    def argsort(self, *, descending: bool = False) -> Tensor:
        """The indices that sort the last axis. For keys that repeat, there is `ragged.grouped`."""
        return self.top(self.size(-1), largest=descending)[1]


def op(op_type: str, /, *inputs: Like | None, **attributes: Any) -> Tensor:
    """A standard ONNX op with one output. At least one input must be a tensor."""
    g = next(x.g for x in inputs if isinstance(x, Tensor))
    return Tensor(g, g.op(op_type, *(None if x is None else _operand(x) for x in inputs), **attributes))


def concat(parts: Sequence[Like], axis: int = 0) -> Tensor:
    if len(parts) == 1 and isinstance(parts[0], Tensor):
        return parts[0]
    return op("Concat", *parts, axis=axis)


def stack(parts: Sequence[Tensor]) -> Tensor:
    """Join tensors along a new last axis."""
    return concat([part[..., None] for part in parts], -1)


def arange(count: Tensor) -> Tensor:
    return Tensor(count.g, count.g.arange(count.value))


def where(condition: Tensor, x: Like, y: Like) -> Tensor:
    return op("Where", condition, x, y)


def minimum(x: Like, y: Like) -> Tensor:
    return where(op("Less", x, y), x, y) if _are_early_integers(x, y) else op("Min", x, y)


def maximum(x: Like, y: Like) -> Tensor:
    return where(op("Less", x, y), y, x) if _are_early_integers(x, y) else op("Max", x, y)


def _are_early_integers(*operands: Like) -> bool:
    """Min and Max take integers only from opset 12."""
    return any(
        isinstance(each, Tensor) and each.g.opset < 12 and each.value.dtype and each.value.dtype.is_integer()
        for each in operands
    )


def clamp(x: Tensor, low: Like, high: Like) -> Tensor:
    return maximum(minimum(x, high), low)


def round_away(x: Tensor) -> Tensor:
    """Round halves away from zero. ONNX's Round takes them to the even side."""
    size = op("Abs", x)
    whole = op("Floor", size)
    return op("Sign", x) * (whole + (size - whole >= 0.5).float())
