"""Functions of one tensor. Each takes the form that ONNX Runtime fuses into a convolution, if it has one."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ort_detops.graph import Value

from ..builder import Builder, axis_of, dtype, rank
from ..errors import UnsupportedError
from ..registry import lowers
from .elementwise import round_half_away, truncate
from .reduction import all_of, any_of


def _unary(name: str, emit: str | Callable[[Builder, Value], Value], pir: str | None = None) -> None:
    @lowers(name, "X -> Out", pir=name if pir is None else pir)
    def lower(g: Builder, x: Value) -> Value:
        if dtype(x).kind != "f" and name not in _EXACT_ON_INTEGERS:
            x = g.cast(x, np.float32)
        return g.op(emit, x) if isinstance(emit, str) else emit(g, x)


def _rounding(op_type: str) -> Callable[[Builder, Value], Value]:
    return lambda g, x: g.op(op_type, x) if dtype(x).kind == "f" else x


def _is_nan(g: Builder, x: Value) -> Value:
    return g.op("Not", g.op("Equal", x, x))


def _is_finite(g: Builder, x: Value) -> Value:
    return g.op("Equal", g.op("Sub", x, x), 0)


def _is_infinite(g: Builder, x: Value) -> Value:
    return g.op("IsInf", g.cast(x, np.float64 if dtype(x) == np.float64 else np.float32))


def _with_float64_formula(name: str) -> Callable[[Builder, Value], Value]:
    return lambda g, x: _IN_FLOAT64[name](g, x) if dtype(x) == np.float64 else g.op(name.title(), x)


def relu(g: Builder, x: Value) -> Value:
    """ONNX Runtime fuses a Relu with a Clip after it, and for other types then fails to load the file."""
    return g.op("Relu", x) if dtype(x) in (np.float16, np.float32) else g.op("Max", x, 0)


def _cosine(g: Builder, x: Value) -> Value:
    return g.op("Sin", g.op("Add", x, math.pi / 2))


def _log_sigmoid(g: Builder, x: Value) -> Value:
    """Paddle rounds the sum before its logarithm, and so gives exactly 0 from 17 on. Softplus would not."""
    logarithm = g.op("Log", g.op("Add", g.op("Exp", g.op("Neg", g.op("Abs", x))), 1))
    return g.op("Sub", g.op("Neg", g.op("Relu", g.op("Neg", x))), logarithm)


def _hyperbolic(op_type: str) -> Callable[[Builder, Value], Value]:
    return lambda g, x: g.op("Div", g.op(op_type, g.op("Exp", x), g.op("Exp", g.op("Neg", x))), 2)


# ONNX Runtime has these in float32 only, where a large operand would lose its phase or overflow.
_IN_FLOAT64: dict[str, Callable[[Builder, Value], Value]] = {
    "cos": _cosine,
    "tan": lambda g, x: g.op("Div", g.op("Sin", x), _cosine(g, x)),
    "cosh": _hyperbolic("Add"),
    "sinh": _hyperbolic("Sub"),
}
_EXACT_ON_INTEGERS = ("abs", "sign", "square", "floor", "ceil", "trunc", "relu")
for _name in (
    *("abs", "erf", "exp", "log", "reciprocal", "sigmoid", "sign", "softsign", "sqrt"),
    *("sin", "acos", "asin", "atan", "tanh", "acosh", "asinh", "atanh"),
):
    _unary(_name, _name.title())
_unary("relu", relu)
for _name in _IN_FLOAT64:
    _unary(_name, _with_float64_formula(_name))
_unary("floor", _rounding("Floor"))
_unary("ceil", _rounding("Ceil"))
_unary("trunc", truncate)
_unary("square", lambda g, x: g.op("Mul", x, x))
_unary("rsqrt", lambda g, x: g.op("Reciprocal", g.op("Sqrt", x)))
_unary("log2", lambda g, x: g.op("Div", g.op("Log", x), math.log(2)))
_unary("log10", lambda g, x: g.op("Div", g.op("Log", x), math.log(10)))
_unary("log1p", lambda g, x: g.op("Log", g.op("Add", x, 1)))
_unary("expm1", lambda g, x: g.op("Sub", g.op("Exp", x), 1))
_unary("logsigmoid", _log_sigmoid)
_unary("tanh_shrink", lambda g, x: g.op("Sub", x, g.op("Tanh", x)))
_unary("isnan_v2", _is_nan, pir="isnan")
_unary("isinf_v2", _is_infinite, pir="isinf")
_unary("isfinite_v2", _is_finite, pir="isfinite")
# The first spellings give one answer for the whole tensor.
_unary("isnan", lambda g, x: any_of(g, _is_nan(g, x)), pir="")
_unary("isinf", lambda g, x: any_of(g, _is_infinite(g, x)), pir="")
_unary("isfinite", lambda g, x: all_of(g, _is_finite(g, x)), pir="")
_unary("round", round_half_away, pir="")


@lowers("", "X -> Out", pir="round")
def round_half_even(g: Builder, x: Value, *, decimals: int = 0) -> Value:
    if decimals:
        return g.op("Div", g.op("Round", g.op("Mul", x, 10.0**decimals)), 10.0**decimals)
    return _rounding("Round")(g, x)


@lowers("relu6", "X -> Out", pir="relu6")
def relu6(g: Builder, x: Value, *, threshold: float = 6.0) -> Value:
    return g.op("Clip", x, 0, threshold)


@lowers("brelu", "X -> Out", pir="hardtanh")
def hardtanh(g: Builder, x: Value, *, t_min: float = 0.0, t_max: float = 24.0) -> Value:
    return g.op("Clip", x, t_min, t_max)


@lowers("leaky_relu", "X -> Out", pir="leaky_relu", renames="negative_slope=alpha")
def leaky_relu(g: Builder, x: Value, *, alpha: float = 0.02) -> Value:
    return g.op("LeakyRelu", x, alpha=alpha)


@lowers("prelu", "X Alpha -> Out", pir="prelu")
def prelu(g: Builder, x: Value, alpha: Value, *, mode: str = "all", data_format: str = "NCHW") -> Value:
    if mode == "element":
        return g.op("PRelu", x, g.reshape(alpha, g.shape(x, 1)))
    return g.op("PRelu", x, g.along(alpha, -1 if mode == "all" or data_format.endswith("C") else 1, rank(x)))


@lowers("elu", "X -> Out", pir="elu")
def elu(g: Builder, x: Value, *, alpha: float = 1.0) -> Value:
    return g.op("Elu", x, alpha=alpha)


@lowers("celu", "X -> Out", pir="celu")
def celu(g: Builder, x: Value, *, alpha: float = 1.0) -> Value:
    if dtype(x) == np.float64:
        return g.where(
            g.op("Greater", x, 0), x, g.op("Mul", g.op("Sub", g.op("Exp", g.op("Div", x, alpha)), 1), alpha)
        )
    return g.op("Celu", x, alpha=alpha)


@lowers("selu", "X -> Out", pir="selu")
def selu(
    g: Builder, x: Value, *, scale: float = 1.0507009873554805, alpha: float = 1.6732632423543772
) -> Value:
    return g.op("Selu", x, alpha=alpha, gamma=scale)


@lowers("hard_sigmoid", "X -> Out", pir="hardsigmoid")
def hard_sigmoid(g: Builder, x: Value, *, slope: float = 0.2, offset: float = 0.5) -> Value:
    return g.op("HardSigmoid", x, alpha=slope, beta=offset)


@lowers("hard_swish", "X -> Out", pir="hardswish")
def hard_swish(
    g: Builder, x: Value, *, threshold: float = 6.0, scale: float = 6.0, offset: float = 3.0
) -> Value:
    gated = g.op("Mul", x, hard_sigmoid(g, x, slope=1 / threshold, offset=offset / threshold))
    return gated if threshold == scale else g.op("Mul", gated, threshold / scale)


@lowers("swish", "X -> Out", pir="swish")
def swish(g: Builder, x: Value, *, beta: float = 1.0) -> Value:
    return g.op("Mul", x, g.op("Sigmoid", x if beta == 1 else g.op("Mul", x, beta)))


_unary("silu", swish)


@lowers("softplus", "X -> Out", pir="softplus")
def softplus(g: Builder, x: Value, *, beta: float = 1.0, threshold: float = 20.0) -> Value:
    scaled = x if beta == 1 else g.op("Mul", x, beta)
    soft = g.op("Softplus", scaled) if beta == 1 else g.op("Div", g.op("Softplus", scaled), beta)
    # From 15 on, softplus is the identity in float32.
    return soft if threshold >= 15 else g.where(g.op("Greater", scaled, threshold), x, soft)


@lowers("soft_relu", "X -> Out")
def soft_relu(g: Builder, x: Value, *, threshold: float = 40.0) -> Value:
    return g.op("Softplus", g.op("Clip", x, -threshold, threshold))


@lowers("maxout", "X -> Out", pir="maxout")
def maxout(g: Builder, x: Value, *, groups: int, axis: int = 1) -> Value:
    axis = axis_of(axis, rank(x))
    grouped = g.reshape(x, g.vector([0] * axis, -1, groups, g.shape(x, axis + 1)))
    return g.op("ReduceMax", grouped, axes=[axis + 1], keepdims=0)


@lowers("mish", "X -> Out", pir="mish", renames="lambda=threshold")
def mish(g: Builder, x: Value, *, threshold: float = 20.0) -> Value:
    if threshold < 15:
        return g.op("Mul", x, g.op("Tanh", softplus(g, x, threshold=threshold)))
    # tanh(softplus(x)) = n / (n + 2), where n = e^x (e^x + 2). ONNX Runtime vectorises Exp but not Softplus.
    grown = g.op("Exp", g.op("Clip", x, None, 20))
    n = g.op("Mul", grown, g.op("Add", grown, 2))
    return g.op("Mul", x, g.op("Div", n, g.op("Add", n, 2)))


@lowers("gelu", "X -> Out", pir="gelu")
def gelu(g: Builder, x: Value, *, approximate: bool = False) -> Value:
    if approximate:
        cubic = g.op("Add", x, g.op("Mul", g.op("Pow", x, g.cast(3, dtype(x))), 0.044715))
        gate = g.op("Tanh", g.op("Mul", cubic, math.sqrt(2 / math.pi)))
    else:
        gate = g.op("Erf", g.op("Div", x, math.sqrt(2)))
    return g.op("Mul", g.op("Mul", x, g.op("Add", gate, 1)), 0.5)


@lowers("hard_shrink", "X -> Out", pir="hardshrink")
def hard_shrink(g: Builder, x: Value, *, threshold: float = 0.5) -> Value:
    is_small = g.op("Less" if g.saved_by >= "3" else "LessOrEqual", g.op("Abs", x), threshold)
    return g.where(is_small, 0, x)


@lowers("softshrink", "X -> Out", pir="softshrink", renames="lambda=threshold")
def soft_shrink(g: Builder, x: Value, *, threshold: float = 0.5) -> Value:
    return g.op("Shrink", x, lambd=threshold, bias=threshold)


@lowers("thresholded_relu", "X -> Out", pir="thresholded_relu")
def thresholded_relu(g: Builder, x: Value, *, threshold: float = 1.0, value: float = 0.0) -> Value:
    return g.where(g.op("Greater", x, threshold), x, value)


@lowers("stanh", "X -> Out", pir="stanh")
def stanh(g: Builder, x: Value, *, scale_a: float = 0.67, scale_b: float = 1.7159) -> Value:
    return g.op("Mul", g.op("Tanh", g.op("Mul", x, scale_a)), scale_b)


@lowers("logit", "X -> Out", pir="logit")
def logit(g: Builder, x: Value, *, eps: float = 1e-6) -> Value:
    x = g.op("Clip", x, eps, 1 - eps) if eps else x
    return g.op("Log", g.op("Div", x, g.op("Sub", 1, x)))


@lowers("softmax", "X -> Out", pir="softmax", ignores="data_format")
def softmax(g: Builder, x: Value, *, axis: int = -1) -> Value:
    if rank(x) == 0:
        return g.cast(1, dtype(x))
    return g.op("Softmax", x, axis=axis_of(axis, rank(x)))


@lowers("log_softmax", "X -> Out", pir="log_softmax")
def log_softmax(g: Builder, x: Value, *, axis: int = -1) -> Value:
    if rank(x) == 0:
        return g.cast(0, dtype(x))
    axis = axis_of(axis, rank(x))
    return g.op("LogSoftmax", clipped_logits(g, x, axis), axis=axis)


def clipped_logits(g: Builder, x: Value, axis: int) -> Value:
    """Paddle's softmax lets no logit fall more than 64 below the largest."""
    return g.op("Clip", g.op("Sub", x, g.op("ReduceMax", x, axes=[axis])), -64)


@lowers(
    "dropout",
    "X -> Out",
    pir="dropout: X Seed p",
    renames="dropout_prob=p dropout_implementation=mode",
    ignores="Seed seed fix_seed",
)
def dropout(
    g: Builder, x: Value, *, p: float = 0.5, is_test: bool = True, mode: str = "downgrade_in_infer"
) -> Value:
    if not is_test and p > 0:
        raise UnsupportedError(
            "it is random, because the model was saved in training mode; call eval() first"
        )
    return x if mode == "upscale_in_train" or p == 0 else g.op("Mul", x, 1 - p)
