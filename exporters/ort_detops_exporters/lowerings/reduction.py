"""Sums, extremes and norms along axes."""

from __future__ import annotations

import math

import numpy as np

from ort_detops.graph import Value

from ..builder import Builder, axis_of, dtype, rank, sizes
from ..registry import DType, Ints, Scalar, lowers
from .running import cumprod


def reduce(g: Builder, op_type: str, x: Value, axes: Ints, keep: bool) -> Value:
    """No axes means all."""
    if rank(x) == 0:
        return x
    axes = sorted({axis_of(axis, rank(x)) for axis in axes} or range(rank(x)))
    if op_type == "ReduceSum":
        return g.op(op_type, x, axes, keepdims=int(keep))
    if op_type == "ReduceMean" and 0 in [sizes(x)[axis] for axis in axes]:
        return g.cast(
            g.op("Div", g.cast(g.op("ReduceSum", x, axes, keepdims=int(keep)), np.float32), 0), dtype(x)
        )
    if op_type == "ReduceMean" and rank(x) == 4 and axes == [2, 3] and dtype(x) == np.float32:
        pooled = g.op("GlobalAveragePool", x)  # It stays in ONNX Runtime's blocked layout.
        return pooled if keep else g.squeeze(pooled, 2, 3)
    if op_type == "ReduceProd" and dtype(x) == np.float64:  # It has no kernel, and float32 soon overflows.
        for axis in axes:
            x = g.op("Gather", cumprod(g, _led_by_one(g, x, axis), dim=axis), [-1], axis=axis)
        return x if keep else g.squeeze(x, *axes)
    return g.op(op_type, x, axes=axes, keepdims=int(keep))


def _led_by_one(g: Builder, x: Value, axis: int) -> Value:
    shape = g.vector(g.shape(x, 0, axis), 1, g.shape(x, axis + 1))
    return g.concat([g.expand(g.cast(1, dtype(x)), shape), x], axis)


def any_of(g: Builder, flags: Value, axes: Ints = (), keep: bool = False) -> Value:
    """By counting, which also has an answer for no elements."""
    return g.op("Greater", reduce(g, "ReduceSum", g.cast(flags, np.int32), axes, keep), 0)


def all_of(g: Builder, flags: Value, axes: Ints = (), keep: bool = False) -> Value:
    return g.op("Not", any_of(g, g.op("Not", flags), axes, keep))


def _reduction(names: str, pir: str, op_type: str) -> None:
    @lowers(
        names,
        "X -> Out",
        pir=pir and f"{pir}: X axis",
        renames="dim=axis keep_dim=keepdim dtype=out_dtype",
        ignores="in_dtype",
    )
    def lower(
        g: Builder,
        x: Value,
        *,
        axis: Ints = (0,),
        keepdim: bool = False,
        reduce_all: bool = False,
        out_dtype: DType | None = None,
    ) -> Value:
        axes = () if reduce_all else axis
        if op_type == "any" or (op_type == "ReduceMean" and dtype(x) == np.bool_):
            return any_of(g, g.cast(x, np.bool_), axes, keepdim)
        if op_type == "all":
            return all_of(g, g.cast(x, np.bool_), axes, keepdim)
        if op_type == "ReduceSum" and out_dtype is None and dtype(x) in (np.bool_, np.int32):
            declared = g.declared[0].dtype  # Later releases widen these.
            out_dtype = np.dtype(np.int64) if dtype(x) == np.bool_ or declared == np.int64 else None
        return reduce(g, op_type, x if out_dtype is None else g.cast(x, out_dtype), axes, keepdim)


_reduction("reduce_sum", "sum", "ReduceSum")
_reduction("reduce_mean", "mean", "ReduceMean")
_reduction("reduce_max reduce_amax", "max amax", "ReduceMax")
_reduction("reduce_min reduce_amin", "min amin", "ReduceMin")
_reduction("reduce_prod", "prod", "ReduceProd")
_reduction("logsumexp", "logsumexp", "ReduceLogSumExp")
_reduction("frobenius_norm", "frobenius_norm", "ReduceL2")
_reduction("reduce_all", "all", "all")
_reduction("reduce_any", "any", "any")


@lowers("mean", "X -> Out")
def mean_all(g: Builder, x: Value) -> Value:
    return reduce(g, "ReduceMean", x, (), False)


@lowers("p_norm", "X -> Out", pir="p_norm", ignores="epsilon")
def p_norm(
    g: Builder,
    x: Value,
    *,
    porder: float = 2.0,
    axis: int = -1,
    keepdim: bool = False,
    asvector: bool = False,
) -> Value:
    axes, magnitude = () if asvector else (axis,), g.op("Abs", x)
    if porder == 2:
        return reduce(g, "ReduceL2", x, axes, keepdim)
    if math.isinf(porder):
        return reduce(g, "ReduceMax" if porder > 0 else "ReduceMin", magnitude, axes, keepdim)
    if porder == 0:
        return reduce(g, "ReduceSum", g.op("Sign", magnitude), axes, keepdim)
    total = reduce(g, "ReduceSum", g.op("Pow", magnitude, g.cast(porder, dtype(x))), axes, keepdim)
    return g.op("Pow", total, g.cast(1 / porder, dtype(x)))


@lowers("dist", "X Y -> Out", pir="dist")
def distance(g: Builder, x: Value, y: Value, *, p: float = 2.0) -> Value:
    return p_norm(g, g.op("Sub", x, y), porder=p, asvector=True)


def _closeness(name: str) -> None:
    @lowers(name, "Input Other -> Out", pir=f"{name}: Input Other rtol atol", renames="Rtol=rtol Atol=atol")
    def lower(
        g: Builder, x: Value, y: Value, *, rtol: Scalar = 1e-5, atol: Scalar = 1e-8, equal_nan: bool = False
    ) -> Value:
        allowed = g.op(
            "Add",
            g.scalar(atol, np.float64),
            g.op("Mul", g.scalar(rtol, np.float64), g.cast(g.op("Abs", y), np.float64)),
        )
        gap = g.op("Abs", g.op("Sub", x, y))
        is_close = g.op("Or", g.op("Equal", x, y), g.op("LessOrEqual", gap, g.cast(allowed, dtype(gap))))
        if equal_nan:
            is_close = g.op("Or", is_close, g.op("Not", g.op("Or", g.op("Equal", x, x), g.op("Equal", y, y))))
        return is_close if name == "isclose" else all_of(g, is_close)


_closeness("isclose")
_closeness("allclose")


@lowers("equal_all", "X Y -> Out", pir="equal_all")
def equal_all(g: Builder, x: Value, y: Value) -> Value:
    """Tensors of different shapes are unequal. Floats may differ by 1e-8."""
    if rank(x) != rank(y):
        return g.constant(False)
    common = g.op("Min", g.shape(x), g.shape(y))
    first, second = (g.slice(each, range(rank(x)), [0] * rank(x), common) for each in (x, y))
    is_equal = g.op("Equal", first, second)
    if dtype(x).kind == "f":
        is_equal = g.op("Or", is_equal, g.op("Less", g.op("Abs", g.op("Sub", first, second)), 1e-8))
    return g.op("And", all_of(g, g.op("Equal", g.shape(x), g.shape(y))), all_of(g, is_equal))
