"""NumPy twins of the ONNX ops that shape arithmetic, anchors and quantised weights are made of."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import NDArray

from ort_detops.errors import BuildError

Array: TypeAlias = NDArray[Any]


def evaluate(fold: Callable[..., Any], *operands: Array | None, **attributes: Any) -> Any:
    """Apply a fold. An index or a shape that ONNX Runtime would refuse at run time is refused now."""
    try:
        with np.errstate(all="ignore"):
            return fold(*operands, **attributes)
    except (IndexError, ValueError) as error:
        raise BuildError(str(error)) from None


def _slice(x: Array, starts: Array, ends: Array, axes: Array, steps: Array | None = None) -> Array:
    index = [slice(None)] * x.ndim
    for i, axis in enumerate(axes):
        index[axis] = slice(max(starts[i], -x.shape[axis]), ends[i], 1 if steps is None else steps[i])
    return x[tuple(index)]


def _reshape(x: Array, shape: Array, allowzero: int = 0) -> Array:
    return x.reshape([x.shape[i] if size == 0 and not allowzero else size for i, size in enumerate(shape)])


def _divide(x: Array, y: Array) -> Array:
    return np.asarray(x / y if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y)


def _range(start: Array, end: Array, step: Array) -> Array:
    """Paddle and ONNX Runtime add the step over and over, which rounds in another way than a product."""
    terms = np.full(np.arange(np.ceil((end - start) / step)).shape, step)
    terms[:1] = start
    return np.cumsum(terms, dtype=terms.dtype)


def _reduce(function: Callable[..., Any]) -> Callable[..., Any]:
    def fold(x: Array, axes: Any = None, keepdims: int = 1) -> Any:
        return function(x, axis=None if axes is None else tuple(axes), keepdims=bool(keepdims))

    return fold


# Ops that also work on sizes of which only some are known, with NaN for the others.
PARTIAL_FOLDS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Concat": lambda *xs, axis: np.concatenate(xs, axis),
    "Gather": lambda x, index, axis=0: np.take(x, index, axis),
    "Mul": np.multiply,
    "Reshape": _reshape,
    "Slice": _slice,
    "Squeeze": lambda x, axes: np.squeeze(x, tuple(axes)),
    "Sub": np.subtract,
    "Unsqueeze": lambda x, axes: np.expand_dims(x, tuple(axes)),
}

FOLDS: dict[str, Callable[..., Any]] = PARTIAL_FOLDS | {
    "Abs": np.abs,
    "And": np.logical_and,
    "Cast": lambda x, to: x.astype(onnx.helper.tensor_dtype_to_np_dtype(to)),
    "Ceil": np.ceil,
    "Clip": lambda x, low=None, high=None: np.clip(x, low, high),
    "Cos": np.cos,
    "Div": _divide,
    "Equal": np.equal,
    "Exp": np.exp,
    "Expand": lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape))),
    "Floor": np.floor,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Log": np.log,
    "Max": lambda *xs: functools.reduce(np.maximum, xs),
    "Min": lambda *xs: functools.reduce(np.minimum, xs),
    "Mod": lambda x, y, fmod=0: np.fmod(x, y) if fmod else np.mod(x, y),
    "Neg": np.negative,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Pow": np.power,
    "Range": _range,
    "Reciprocal": np.reciprocal,
    "ReduceMax": _reduce(np.max),
    "ReduceMin": _reduce(np.min),
    "ReduceProd": _reduce(np.prod),
    "ReduceSum": _reduce(np.sum),
    "Round": np.rint,
    "Sign": np.sign,
    "Sin": np.sin,
    "Sqrt": np.sqrt,
    "Tile": np.tile,
    "Transpose": lambda x, perm: x.transpose(perm),
    "Where": np.where,
}
