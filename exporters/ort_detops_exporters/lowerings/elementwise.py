"""Arithmetic, comparisons and logic, element by element."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from ort_detops.graph import Value

from ..arrays import promote
from ..builder import Builder, dims, dtype, rank, sizes, with_dims
from ..errors import InvalidOpError
from ..registry import DType, Scalar, lowers


def same_type(g: Builder, *values: Value) -> list[Value]:
    """A scalar yields to a tensor of the same kind, as Python's numbers do."""
    kinds = {dtype(value).kind for value in values if rank(value)}
    deciding = [dtype(value) for value in values if rank(value) or dtype(value).kind not in kinds]
    return [g.cast(value, functools.reduce(promote, deciding)) for value in values]


def _align(g: Builder, x: Value, y: Value, axis: int) -> list[Value]:
    """`axis` is where the shorter shape starts within the longer; -1 aligns their ends."""
    if axis == -1 or rank(x) == rank(y):
        return [x, y]
    if rank(x) < rank(y):
        return _align(g, y, x, axis)[::-1]
    if not 0 <= axis <= rank(x):
        raise InvalidOpError(f"axis {axis} is out of range for rank {rank(x)}")
    missing = rank(x) - rank(y) - axis
    if missing < 0:  # Paddle drops trailing ones.
        return [x, g.squeeze(y, *range(rank(y) + missing, rank(y)))]
    return [x, g.unsqueeze(y, *range(rank(y), rank(y) + missing))]


def _binary(names: str, pir: str, emit: str | Callable[[Builder, Value, Value], Value]) -> None:
    @lowers(names, "X Y -> Out", pir=pir)
    def lower(g: Builder, x: Value, y: Value, *, axis: int = -1) -> Value:
        x, y = same_type(g, x, y)
        x, y = _align(g, x, y, axis)
        result = g.op(emit, x, y) if isinstance(emit, str) else emit(g, x, y)
        if g.counts(x) is not None and rank(x) == rank(result) and sizes(result)[0] is None:
            return g.with_rows(result, dims(x)[0])
        return result


def truncate(g: Builder, x: Value) -> Value:
    return g.op("Mul", g.op("Sign", x), g.op("Floor", g.op("Abs", x))) if dtype(x).kind == "f" else x


def round_half_away(g: Builder, x: Value) -> Value:
    """C's `round`. Adding exactly 0.5 would take the number just below it up to 1."""
    almost_half = np.nextafter(np.array(0.5, dtype(x)), np.array(0, dtype(x)))
    return g.op("Mul", g.op("Sign", x), g.op("Floor", g.op("Add", g.op("Abs", x), almost_half)))


def _remainder(g: Builder, x: Value, y: Value) -> Value:
    """It takes the sign of the divisor."""
    if dtype(x).kind != "f":
        return g.op("Mod", x, y)
    rest = g.op("Mod", x, y, fmod=1)
    return g.where(g.op("Less", g.op("Mul", rest, g.op("Sign", y)), 0), g.op("Add", rest, y), rest)


def _floor_divide(g: Builder, x: Value, y: Value) -> Value:
    quotient = g.op("Div", g.op("Sub", x, _remainder(g, x, y)), y)
    return g.op("Round", quotient) if dtype(x).kind == "f" else quotient


def _divide(g: Builder, x: Value, y: Value) -> Value:
    """Paddle 3 declares a float result for integers, where older releases truncate."""
    result = g.declared[0].dtype
    if dtype(x).kind != "f" and result is not None and result.kind == "f":
        x, y = g.cast(x, result), g.cast(y, result)
    return g.op("Div", x, y)


def _logical(op_type: str) -> Callable[[Builder, Value, Value], Value]:
    return lambda g, x, y: g.op(op_type, g.cast(x, np.bool_), g.cast(y, np.bool_))


def _bitwise(op_type: str) -> Callable[[Builder, Value, Value], Value]:
    """Opset 17 has these for booleans only. A sum holds each bit that both integers have twice."""

    def emit(g: Builder, x: Value, y: Value) -> Value:
        if (own := dtype(x)) == np.bool_:
            return g.op(op_type, x, y)
        x, y = g.cast(x, np.int64), g.cast(y, np.int64)
        both = _common_bits(g, x, y)
        either = g.op("Sub", g.op("Add", x, y), both)
        return g.cast({"And": both, "Or": either, "Xor": g.op("Sub", either, both)}[op_type], own)

    return emit


def _common_bits(g: Builder, x: Value, y: Value) -> Value:
    powers, sign_bit = 2 ** np.arange(63), g.constant(np.iinfo(np.int64).min)
    signs = [g.where(g.op("Less", each, 0), sign_bit, 0) for each in (x, y)]
    bits = [
        g.op("Mod", g.op("Div", g.unsqueeze(g.op("Sub", each, sign), -1), powers), 2)
        for each, sign in zip((x, y), signs, strict=True)
    ]
    # ONNX Runtime reduces integers by way of floats, but its running sum is exact.
    totals = g.op("CumSum", g.op("Mul", g.op("Mul", *bits), powers), -1)
    return g.op("Add", g.op("Gather", totals, -1, axis=-1), g.where(g.op("Equal", *signs), signs[0], 0))


def _heaviside(g: Builder, x: Value, at_zero: Value) -> Value:
    return g.where(g.op("Equal", x, 0), at_zero, g.cast(g.op("Greater", x, 0), dtype(x)))


def _skipping_nan(op_type: str) -> Callable[[Builder, Value, Value], Value]:
    def emit(g: Builder, x: Value, y: Value) -> Value:
        return g.op(op_type, g.where(g.op("Equal", x, x), x, y), g.where(g.op("Equal", y, y), y, x))

    return emit


_binary("elementwise_add", "add", "Add")
_binary("elementwise_sub", "subtract", "Sub")
_binary("elementwise_mul", "multiply", "Mul")
_binary("elementwise_div", "", "Div")
_binary("", "divide", _divide)
_binary("elementwise_pow", "elementwise_pow", "Pow")
_binary("elementwise_max", "maximum", "Max")
_binary("elementwise_min", "minimum", "Min")
_binary("elementwise_mod", "remainder", _remainder)
_binary("elementwise_floordiv", "floor_divide", _floor_divide)
_binary("elementwise_fmax", "fmax", _skipping_nan("Max"))
_binary("elementwise_fmin", "fmin", _skipping_nan("Min"))
_binary("elementwise_heaviside", "heaviside", _heaviside)
_binary("equal", "equal", "Equal")
_binary("not_equal", "not_equal", lambda g, x, y: g.op("Not", g.op("Equal", x, y)))
for _name, _op_type in {
    "less_than": "Less",
    "less_equal": "LessOrEqual",
    "greater_than": "Greater",
    "greater_equal": "GreaterOrEqual",
}.items():
    _binary(_name, _name, _op_type)
for _name in ("and", "or", "xor"):
    _binary(f"logical_{_name}", f"logical_{_name}", _logical(_name.title()))
    _binary(f"bitwise_{_name}", f"bitwise_{_name}", _bitwise(_name.title()))


@lowers("atan2", "X1 X2 -> Out", pir="atan2")
def atan2(g: Builder, y: Value, x: Value) -> Value:
    def has_sign(value: Value) -> Value:  # -0 has one.
        return g.op("Less", g.op("Add", value, g.op("Reciprocal", value)), 0)

    y, x = (each if dtype(each).kind == "f" else g.cast(each, np.float64) for each in same_type(g, y, x))
    is_diagonal = g.op("Equal", g.op("Abs", x), g.op("Abs", y))  # 0 / 0 and inf / inf have an angle too.
    slope = g.where(is_diagonal, g.op("Mul", g.op("Sign", x), g.op("Sign", y)), g.op("Div", y, x))
    angle = g.op("Atan", slope)
    turn = g.where(has_sign(y), g.cast(-math.pi, dtype(x)), math.pi)
    return g.where(has_sign(x), g.op("Add", angle, turn), angle)


@lowers("logical_not", "X -> Out", pir="logical_not")
def logical_not(g: Builder, x: Value) -> Value:
    return g.op("Not", g.cast(x, np.bool_))


@lowers("bitwise_not", "X -> Out", pir="bitwise_not")
def bitwise_not(g: Builder, x: Value) -> Value:
    return g.op("Not", x) if dtype(x) == np.bool_ else g.op("Sub", -1, x)


@lowers("sum", "X* -> Out", pir="add_n")
def add_n(g: Builder, xs: list[Value]) -> Value:
    return functools.reduce(lambda total, x: g.op("Add", total, x), xs)


def _operand(g: Builder, number: Scalar, x: Value) -> Value:
    return g.scalar(number, dtype(x))


@lowers("scale", "X -> Out", pir="scale: X scale", renames="ScaleTensor=scale")
def scale(
    g: Builder, x: Value, *, scale: Scalar = 1.0, bias: float = 0.0, bias_after_scale: bool = True
) -> Value:
    steps: list[tuple[str, Scalar, int]] = [("Mul", scale, 1), ("Add", bias, 0)]
    for op_type, number, neutral in steps if bias_after_scale else steps[::-1]:
        if number != neutral:
            x = g.op(op_type, x, _operand(g, number, x))
    return x


@lowers("increment", "X -> Out", pir="increment", renames="value=step")
def increment(g: Builder, x: Value, *, step: float = 1.0) -> Value:
    return g.op("Add", x, _operand(g, step, x))


@lowers("pow", "X -> Out", pir="pow", renames="FactorTensor=factor y=factor")
def power(g: Builder, x: Value, *, factor: Scalar = 1.0) -> Value:
    return g.op("Mul", x, x) if factor == 2 else g.op("Pow", x, _operand(g, factor, x))


@lowers("clip", "X -> Out", pir="clip: X low high", renames="Min=low Max=high min=low max=high")
def clip(g: Builder, x: Value, *, low: Scalar, high: Scalar) -> Value:
    if dtype(x).kind == "f":
        return g.op("Clip", x, _operand(g, low, x), _operand(g, high, x))
    limits = np.iinfo(dtype(x))
    for op_type, bound in (("Max", low), ("Min", high)):
        if isinstance(bound, Value) or limits.min < bound < limits.max:
            x = g.op(op_type, x, _operand(g, bound, x))
    return x


@lowers("cast", "X -> Out", pir="cast", renames="dtype=out_dtype", ignores="in_dtype")
def cast(g: Builder, x: Value, *, out_dtype: DType) -> Value:
    return g.cast(x, np.dtype(out_dtype.name))


@lowers("where", "Condition X? Y? -> Out", pir="where")
def where(g: Builder, condition: Value, x: Value | None, y: Value | None) -> Value:
    if x is None or y is None:  # Before Paddle 1.8, this was the name of where_index.
        return nonzero(g, condition)
    x, y = same_type(g, x, y)
    return g.where(g.cast(condition, np.bool_), x, y)


@lowers("where_index", "Condition -> Out", pir="nonzero")
def nonzero(g: Builder, x: Value) -> Value:
    return g.transpose(with_dims(g.op("NonZero", g.cast(x, np.bool_)), [rank(x), None]), [1, 0])


@lowers("", "X Mask Value -> Out", pir="masked_fill")
def masked_fill(g: Builder, x: Value, mask: Value, value: Value) -> Value:
    """One number fills as a scalar, whatever its rank."""
    is_number = set(sizes(value)) <= {1}
    return g.where(mask, _operand(g, value, x) if is_number else g.cast(value, dtype(x)), x)


@lowers("lerp", "X Y Weight -> Out", pir="lerp")
def lerp(g: Builder, x: Value, y: Value, weight: Value) -> Value:
    return g.op("Add", x, g.op("Mul", weight, g.op("Sub", y, x)))
