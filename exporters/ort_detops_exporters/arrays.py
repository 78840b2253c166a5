"""Tensor arrays: a Python tuple while the length is known, and an ONNX sequence once a loop fills them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir

from ort_detops.graph import Value

from .builder import Builder, Dim, dims, dtype


@dataclass(frozen=True)
class TensorType:
    dtype: np.dtype[Any]
    dims: tuple[Dim, ...]

    @classmethod
    def of(cls, value: Value) -> "TensorType":
        return cls(dtype(value), tuple(dims(value)))

    @property
    def is_placeholder(self) -> bool:
        """Paddle 2.0 to 2.4 give one float64 number to a variable that has no value yet."""
        return self.dtype == np.float64 and set(self.dims) <= {1}

    def zeros(self, g: Builder) -> Value:
        """A tensor of this type, empty along each axis whose size is not known."""
        return g.expand(g.constant(0, self.dtype), [dim if isinstance(dim, int) else 0 for dim in self.dims])

    def common(self, other: "TensorType") -> "TensorType":
        """What holds for a tensor that has one of two types.

        Where they differ in rank, one holds a single number, such as an old release's "scalar" of shape [1],
        or none: `x[mask]` was once saved with a branch for no matches, whose result has the rank of `x`.
        """
        if self.is_placeholder != other.is_placeholder and self.dtype != other.dtype:
            real = other if self.is_placeholder else self
            return TensorType(real.dtype, tuple(dim if isinstance(dim, int) else None for dim in real.dims))
        if len(self.dims) != len(other.dims) and (0 in self.dims) != (0 in other.dims):
            real = other if 0 in self.dims else self
            return TensorType(real.dtype, (None, *real.dims[1:]))
        mine, theirs = set(self.dims) <= {1}, set(other.dims) <= {1}
        count = max(len(self.dims), len(other.dims))
        if mine != theirs:
            count = len(other.dims if mine else self.dims)
        left, right = ((*each.dims, *[1] * count)[:count] for each in (self, other))
        merged = tuple(a if a == b else None for a, b in zip(left, right, strict=True))
        return TensorType(promote(self.dtype, other.dtype), merged)


def promote(a: np.dtype[Any], b: np.dtype[Any]) -> np.dtype[Any]:
    """Unlike NumPy, Paddle lets a float of any width win over an integer."""
    if (a.kind == "f") != (b.kind == "f"):
        return a if a.kind == "f" else b
    return np.promote_types(a, b)


def conform(g: Builder, value: Value, to: TensorType) -> Value:
    """Cast, add or drop trailing axes of size 1, and spread a placeholder or an empty tensor."""
    if TensorType.of(value).is_placeholder:
        return g.expand(g.scalar(value, to.dtype), [dim if isinstance(dim, int) else 1 for dim in to.dims])
    value, have = g.cast(value, to.dtype), len(dims(value))
    if 0 in dims(value) and have != len(to.dims):
        return to.zeros(g)
    return g.squeeze(g.unsqueeze(value, *range(have, len(to.dims))), *range(len(to.dims), have))


@dataclass(frozen=True)
class TensorArray:
    items: tuple[Value, ...] | Value = ()
    element: TensorType | None = None  # None while it is empty.

    def including(self, item: TensorType) -> TensorType:
        return item if self.element is None else self.element.common(item)

    def as_sequence(self, g: Builder, element: TensorType) -> Value:
        if isinstance(self.items, Value):
            return self.items
        if not self.items:
            return untyped_elements(g.op("SequenceEmpty", dtype=int(ir.DataType.from_numpy(element.dtype))))
        return untyped_elements(g.op("SequenceConstruct", *(conform(g, x, element) for x in self.items)))


def untyped_elements(sequence: Value) -> Value:
    """`TensorArray.element` has the shape; ONNX would take the first element's for all."""
    sequence.shape = None
    return sequence
