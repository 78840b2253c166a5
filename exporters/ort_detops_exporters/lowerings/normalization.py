"""Normalisation layers."""

from __future__ import annotations

from ort_detops.graph import Value

from ..builder import Builder, axis_of, dims, dtype, rank, with_dims
from ..registry import lowers
from .windows import channels_first


def _affine(g: Builder, x: Value, scale: Value | None, bias: Value | None, axis: int = 1) -> Value:
    """ONNX Runtime folds both steps into a convolution that comes before them."""
    for op_type, factor in (("Mul", scale), ("Add", bias)):
        if factor is not None:
            x = g.op(op_type, x, g.along(g.cast(factor, dtype(x)), axis, rank(x)))
    return x


def _or_filled(g: Builder, given: Value | None, number: float, like: Value, shape: Value) -> Value:
    return g.expand(g.constant(number, dtype(like)), shape) if given is None else given


@lowers("affine_channel", "X Scale Bias -> Out", pir="affine_channel")
def affine_channel(g: Builder, x: Value, scale: Value, bias: Value, *, data_layout: str = "NCHW") -> Value:
    return _affine(g, x, scale, bias, 1 if data_layout in ("NCHW", "AnyLayout") else -1)


@lowers(
    "batch_norm sync_batch_norm",
    "X Mean Variance Scale? Bias? -> Y",
    pir="batch_norm sync_batch_norm",
    renames="data_format=data_layout",
    ignores="momentum MomentumTensor",
)
def batch_norm(
    g: Builder,
    x: Value,
    mean: Value,
    variance: Value,
    scale: Value | None,
    bias: Value | None,
    *,
    epsilon: float = 1e-5,
    data_layout: str = "NCHW",
    is_test: bool = True,
    use_global_stats: bool = False,
    trainable_statistics: bool = False,
) -> Value:
    def emit(x: Value) -> Value:
        statistics = [mean, variance]
        if not use_global_stats and (trainable_statistics or not is_test):
            axes = [0, *range(2, rank(x))]
            statistics[0] = g.op("ReduceMean", x, axes=axes, keepdims=0)
            centred = g.op("Sub", x, g.along(statistics[0], 1, rank(x)))
            statistics[1] = g.op("ReduceMean", g.op("Mul", centred, centred), axes=axes, keepdims=0)
        factors = [_or_filled(g, scale, 1, x, g.shape(mean)), _or_filled(g, bias, 0, x, g.shape(mean))]
        operands = [g.cast(each, dtype(x)) for each in factors + statistics]
        return g.op("BatchNormalization", x, *operands, epsilon=epsilon)

    return channels_first(g, x, data_layout, emit)


@lowers("instance_norm", "X Scale? Bias? -> Y", pir="instance_norm")
def instance_norm(
    g: Builder, x: Value, scale: Value | None, bias: Value | None, *, epsilon: float = 1e-5
) -> Value:
    factors = _or_filled(g, scale, 1, x, g.shape(x, 1, 2)), _or_filled(g, bias, 0, x, g.shape(x, 1, 2))
    return g.op("InstanceNormalization", x, *factors, epsilon=epsilon)


@lowers("group_norm", "X Scale? Bias? -> Y", pir="group_norm", renames="data_format=data_layout")
def group_norm(
    g: Builder,
    x: Value,
    scale: Value | None,
    bias: Value | None,
    *,
    groups: int,
    epsilon: float = 1e-5,
    data_layout: str = "NCHW",
) -> Value:
    def emit(x: Value) -> Value:
        normalized = instance_norm(g, g.reshape(x, [0, groups, -1]), None, None, epsilon=epsilon)
        restored = with_dims(g.op("Reshape", normalized, g.shape(x), allowzero=1), dims(x))
        return _affine(g, restored, scale, bias)

    return channels_first(g, x, data_layout, emit)


@lowers("layer_norm", "X Scale? Bias? -> Y", pir="layer_norm")
def layer_norm(
    g: Builder,
    x: Value,
    scale: Value | None,
    bias: Value | None,
    *,
    epsilon: float = 1e-5,
    begin_norm_axis: int = 1,
) -> Value:
    axis = axis_of(begin_norm_axis, rank(x))
    shape = g.shape(x, axis)
    if axis < rank(x) - 1:
        scale, bias = (None if each is None else g.reshape(each, shape) for each in (scale, bias))
    scale = _or_filled(g, scale, 1, x, shape)
    return g.op("LayerNormalization", x, scale, bias, axis=axis - rank(x), epsilon=epsilon)


@lowers("norm", "X -> Out Norm", pir="norm")
def l2_normalize(g: Builder, x: Value, *, axis: int, epsilon: float = 1e-10) -> tuple[Value, Value]:
    norm = g.op("Sqrt", g.op("Add", g.op("ReduceSumSquare", x, axes=[axis]), epsilon))
    return g.op("Div", x, norm), norm


@lowers("lrn", "X -> Out")
def local_response_norm(
    g: Builder,
    x: Value,
    *,
    n: int = 5,
    k: float = 2.0,
    alpha: float = 1e-4,
    beta: float = 0.75,
    data_format: str = "NCHW",
) -> Value:
    return channels_first(
        g, x, data_format, lambda x: g.op("LRN", x, size=n, bias=k, alpha=alpha * n, beta=beta)
    )
