"""The expansions of the ops of the target `cpu`."""

from collections.abc import Sequence

from ...builder import sizes, with_dims
from ..rule import CannotReplace
from .expansion import expands
from .tensor import Tensor, clamp, op


@expands("ChannelsLastConv")
def channels_last_conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    residual: Tensor | None,
    *,
    strides: Sequence[int],
    pads: Sequence[int],
    depthwise: bool,
    activation: str,
    alpha: float,
    residual_last: bool,
) -> Tensor:
    y = _convolved(x, weight, bias, strides, pads, depthwise)
    return _finished(y, residual, activation, alpha, residual_last)


@expands("ChannelsLastSeparableConv")
def channels_last_separable_conv(
    x: Tensor,
    depthwise_weight: Tensor,
    weight: Tensor,
    depthwise_bias: Tensor | None,
    bias: Tensor | None,
    residual: Tensor | None,
    *,
    strides: Sequence[int],
    pads: Sequence[int],
    depthwise_activation: str,
    depthwise_alpha: float,
    activation: str,
    alpha: float,
    residual_last: bool,
) -> Tensor:
    between = _convolved(x, depthwise_weight, depthwise_bias, strides, pads, depthwise=True)
    between = _activated(between, depthwise_activation, depthwise_alpha)
    y = _convolved(between, weight, bias, (1, 1), (0, 0, 0, 0), depthwise=False)
    return _finished(y, residual, activation, alpha, residual_last)


@expands("ChannelsLastGroupNorm")
def channels_last_group_norm(
    x: Tensor, scale: Tensor, bias: Tensor, *, groups: int, epsilon: float, activation: str, alpha: float
) -> Tensor:
    images, height, width, channels = map(x.size, range(4))
    grouped = x.reshape(images, height * width, groups, channels // groups)
    centred = grouped - op("ReduceMean", grouped, axes=[1, 3])
    variance = op("ReduceMean", centred * centred, axes=[1, 3])
    normalized = (centred / op("Sqrt", variance + epsilon)).reshape(images, height, width, channels)
    return _activated(normalized * scale + bias, activation, alpha)


def _convolved(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    strides: Sequence[int],
    pads: Sequence[int],
    depthwise: bool,
) -> Tensor:
    groups = (sizes(weight.value)[0] or sizes(x.value)[3]) if depthwise else 1
    if groups is None:
        raise CannotReplace("it is depthwise, and the model does not say how many channels it has")
    y = op(
        "Conv", x.transpose(0, 3, 1, 2), weight, bias, strides=list(strides), pads=list(pads), group=groups
    )
    with_dims(y.value, [None] * 4)
    return y.transpose(0, 2, 3, 1)  # ONNX Runtime cancels this against the next one.


def _finished(
    y: Tensor, residual: Tensor | None, activation: str, alpha: float, residual_last: bool
) -> Tensor:
    if residual is None:
        return _activated(y, activation, alpha)
    if residual_last:
        return _activated(y, activation, alpha) + residual
    return _activated(y + residual, activation, alpha)


def _activated(y: Tensor, activation: str, alpha: float) -> Tensor:
    match activation:
        case "relu":
            return op("Relu", y)
        case "relu6":
            return clamp(y, 0.0, 6.0)
        case "leaky_relu":
            return op("LeakyRelu", y, alpha=alpha)
        case "hard_swish":
            return y * op("HardSigmoid", y, alpha=1 / 6, beta=0.5)
        case "swish":
            return y * op("Sigmoid", y)
    return y


@expands("ChannelsLastPool")
def channels_last_pool(
    x: Tensor,
    *,
    mode: str,
    kernel: Sequence[int],
    strides: Sequence[int],
    pads: Sequence[int],
    whole_map: bool,
) -> Tensor:
    name, maps = "MaxPool" if mode == "max" else "AveragePool", x.transpose(0, 3, 1, 2)
    if whole_map:
        y = op(f"Global{name}", maps)
    else:
        y = op(name, maps, kernel_shape=list(kernel), strides=list(strides), pads=list(pads))
    return y.transpose(0, 2, 3, 1)
