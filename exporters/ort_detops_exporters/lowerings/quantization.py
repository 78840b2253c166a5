"""PaddleSlim's simulated quantisation.

It stays in floats, as in Paddle: ONNX's QuantizeLinear rounds and saturates differently. What applies to
weights is folded away. A graph that is to be put in real int8 only clips its features.
"""

from __future__ import annotations

import numpy as np

from ort_detops.graph import Value

from ..builder import Builder, data, dtype, rank
from ..errors import InvalidOpError, UnsupportedError
from ..registry import Ints, lowers
from .elementwise import round_half_away
from .reduction import reduce

_STATISTICS = "InAccum InState Iter moving_rate window_size"


def _levels(bits: int) -> int:
    if not 1 <= bits <= 32:
        raise InvalidOpError(f"it asks for {bits} bits")
    return (1 << (bits - 1)) - 1


def _spread(g: Builder, scale: Value, x: Value, axis: int) -> Value:
    """A negative axis means one scale for the whole tensor."""
    if axis < 0:
        return g.scalar(g.slice(g.reshape(scale, [-1]), [0], [0], [1]), dtype(x))
    return g.along(g.cast(scale, dtype(x)), axis, rank(x))


def _quantize(g: Builder, x: Value, scale: Value, levels: int, round_type: int) -> Value:
    inverse = g.op("Reciprocal", g.where(g.op("LessOrEqual", scale, 1e-30), g.op("Add", scale, 1e-6), scale))
    factor = g.op("Mul", inverse, levels)
    if not g.rounds_features and data(x) is None and not rank(scale):
        return g.op("Mul", g.op("Clip", x, g.op("Neg", scale), scale), factor)
    steps = g.op("Mul", x, factor)
    if round_type == 0:
        return g.op("Clip", g.op("Round", steps), -levels - 1, levels)
    return round_half_away(g, g.op("Clip", steps, -levels, levels))


def _dequantize(g: Builder, x: Value, scale: Value, levels: float) -> Value:
    return g.op("Div", g.op("Mul", x, scale), levels)


def _fake_quantize(name: str, *, per_channel: bool = False, restores: bool, in_pir: bool = False) -> None:
    @lowers(
        name,
        "X InScale? -> Out OutScale",
        pir=f"{name}: X InScale InAccum InState" if in_pir else "",
        ignores=_STATISTICS,
    )
    def lower(
        g: Builder,
        x: Value,
        stored: Value | None,
        *,
        bit_length: int = 8,
        round_type: int = 1,
        quant_axis: int = 0,
        is_test: bool = True,
    ) -> tuple[Value, Value]:
        if stored is not None and not is_test:
            raise UnsupportedError("it still learns its scale, because the model was saved in training mode")
        axis = quant_axis if per_channel else -1
        others = [each for each in range(rank(x)) if each != axis]
        largest = reduce(g, "ReduceMax", g.op("Abs", x), others, False) if others else g.op("Abs", x)
        found = g.reshape(largest, [-1]) if stored is None else stored
        scale, levels = _spread(g, found, x, axis), _levels(bit_length)
        steps = _quantize(g, x, scale, levels, round_type)
        return _dequantize(g, steps, scale, levels) if restores else steps, found


_fake_quantize("fake_quantize_abs_max", restores=False)
_fake_quantize("fake_quantize_range_abs_max", restores=False)
_fake_quantize("fake_quantize_moving_average_abs_max", restores=False)
_fake_quantize("fake_channel_wise_quantize_abs_max", per_channel=True, restores=False)
_fake_quantize("fake_quantize_dequantize_abs_max", restores=True, in_pir=True)
_fake_quantize("fake_quantize_dequantize_moving_average_abs_max", restores=True, in_pir=True)
_fake_quantize("fake_channel_wise_quantize_dequantize_abs_max", per_channel=True, restores=True, in_pir=True)


@lowers("moving_average_abs_max_scale", "X -> Out", ignores=_STATISTICS)
def observe(g: Builder, x: Value) -> Value:
    return x


@lowers("fake_dequantize_max_abs dequantize_abs_max", "X Scale -> Out")
def dequantize_max_abs(g: Builder, x: Value, scale: Value, *, max_range: float) -> Value:
    x = g.cast(x, dtype(scale))
    return _dequantize(g, x, _spread(g, scale, x, -1), max_range)


@lowers("fake_channel_wise_dequantize_max_abs", "X Scales* -> Out")
def dequantize_channels(
    g: Builder,
    x: Value,
    scales: list[Value],
    *,
    quant_bits: Ints = (8,),
    quant_axis: int = 0,
    x_num_col_dims: int = 1,
) -> Value:
    """With one scale, `x` is a weight. With two it is a layer's output, and the second is its input's."""
    x = g.cast(x, dtype(scales[0]))
    if len(scales) == 1:
        return _dequantize(g, x, _spread(g, scales[0], x, quant_axis), _levels(quant_bits[0]))
    scale = g.op("Mul", _spread(g, scales[0], x, x_num_col_dims), _spread(g, scales[1], x, -1))
    return _dequantize(g, x, scale, _levels(quant_bits[0]) * _levels(quant_bits[1]))


def _linear(name: str) -> None:
    # Paddle's kernels never read ZeroPoint.
    @lowers(
        name,
        "X Scale -> Y",
        pir=f"{name}: X Scale ZeroPoint InAccum InState",
        ignores=f"ZeroPoint {_STATISTICS}",
    )
    def lower(
        g: Builder,
        x: Value,
        scale: Value,
        *,
        quant_axis: int = 0,
        bit_length: int = 8,
        round_type: int = 0,
        only_observer: bool = False,
        is_test: bool = True,
        qmin: int | None = None,
        qmax: int | None = None,
    ) -> Value:
        x = g.cast(x, dtype(x) if dtype(x).kind == "f" else np.float32)
        if only_observer:
            return x
        levels = _levels(bit_length) if qmax is None else qmax
        if qmin not in (None, -levels, -levels - 1) or round_type not in (0, 1):
            raise UnsupportedError("only symmetric integer quantisation is supported")
        if name == "dequantize_linear":
            return _dequantize(g, x, _spread(g, scale, x, quant_axis), levels)
        if not is_test:
            raise UnsupportedError("it still learns its scale, because the model was saved in training mode")
        return _quantize(g, x, _spread(g, scale, x, quant_axis), levels, round_type)


_linear("quantize_linear")
_linear("dequantize_linear")
