"""Convolutions, pooling, normalisation and resampling."""

import numpy as np

from ..drawing import FLOAT32, Draw, NoFitError, Tensor, call, recipe

_LAYOUTS = {1: ("NCL", "NLC"), 2: ("NCHW", "NHWC"), 3: ("NCDHW", "NDHWC")}


def _map(d: Draw, axes: int) -> tuple[Tensor, int, str]:
    """A feature map, its number of channels and its layout."""
    last = d.chance(0.15)
    x = d.feature_map(axes, last=last)
    return x, x.shape[-1 if last else 1], _LAYOUTS[axes][last]


def _spatial_axes(d: Draw) -> int:
    return d.pick(1, 2, 2, 2, 2, 2, 2, 2, 3)


def _per_axis(d: Draw, axes: int, low: int, high: int) -> list[int]:
    return d.several(axes, low, high) if d.chance() else [d.between(low, high)] * axes


def _padding(d: Draw, axes: int) -> object:
    return d.pick("SAME", "SAME", "VALID", [0] * axes, _per_axis(d, axes, 0, 2), d.several(2 * axes, 0, 2))


def _groups(d: Draw, channels: int) -> int:
    return d.pick(1, 1, channels, *(groups for groups in (2, 3) if channels % groups == 0))


def _normalized(d: Draw, x: str, channels: int, dtype: str, layout: str) -> str:
    mean, scale, bias = (d.weight([channels], dtype) for _ in range(3))
    variance = d.weight([channels], dtype, positive=True)
    options = f"epsilon={d.pick(1e-5, 1e-3)}, data_format={layout!r}"
    return f"F.batch_norm({x}, {mean}, {variance}, {scale}, {bias}, {options})"


def _with_what_follows(d: Draw, layer: str, channels: int, dtype: str, layout: str) -> str:
    """Norms, scales and activations after a convolution are folded into it, by us or by ONNX Runtime."""
    if d.chance(0.25):
        layer = _normalized(d, layer, channels, dtype, layout)
    if d.chance(0.2):
        shape = d.pick([1], [channels if axis == "C" else 1 for axis in layout])
        layer = f"({layer} {d.pick('+', '-', '*', '/')} {d.weight(shape, dtype, positive=True)})"
    return f"F.{d.pick('relu', 'relu6', 'hardswish', 'silu')}({layer})" if d.chance(0.2) else layer


@recipe(10)
def convolution(d: Draw) -> str:
    axes = _spatial_axes(d)
    x, channels, layout = _map(d, axes)
    groups = _groups(d, channels)
    filters = groups * d.pick(1, 1, 2, 8)
    weight = d.weight([filters, channels // groups, *_per_axis(d, axes, 1, 4)], x.dtype)
    bias = d.weight([filters], x.dtype) if d.chance() else None
    window = _per_axis(d, axes, 1, 4), _padding(d, axes), _per_axis(d, axes, 1, d.pick(1, 3))
    extent = x.shape[1:-1] if layout.endswith("C") else x.shape[2:]
    spans = [dilation * (taps - 1) + 1 for dilation, taps in zip(window[2], weight.shape[2:], strict=True)]
    if window[1] != "SAME" and any(size < span for size, span in zip(extent, spans, strict=True)):
        # An input that is smaller than the filter is exported only if its size is declared.
        if x.name not in d.inputs:
            raise NoFitError
        x = d.given(x.array, fixed=range(1, x.rank))
    layer = call(f"F.conv{axes}d", x, weight, bias, *window, groups, layout)
    return _with_what_follows(d, layer, filters, x.dtype, layout)


@recipe(6)
def transposed_convolution(d: Draw) -> str:
    axes = _spatial_axes(d)
    x, channels, layout = _map(d, axes)
    groups, each = _groups(d, channels), d.between(1, 2)
    kernel, strides = _per_axis(d, axes, 1, 4), _per_axis(d, axes, 1, 3)
    weight = d.weight([channels, each, *kernel], x.dtype)
    bias = d.weight([groups * each], x.dtype) if d.chance() else None
    options: dict[str, object] = {
        "padding": _padding(d, axes),
        "dilation": _per_axis(d, axes, 1, d.pick(1, 2)),
    }
    extra = [d.between(0, stride - 1) for stride in strides]
    extent = x.shape[1:-1] if layout.endswith("C") else x.shape[2:]
    sizes = [(n - 1) * s + k + e for n, s, k, e in zip(extent, strides, kernel, extra, strict=True)]
    if isinstance(pads := options["padding"], list) and min(sizes) - max(extra) <= 2 * max(pads):
        raise NoFitError  # The padding could leave nothing.
    if d.chance(0.25):
        options = {"output_size": d.numbers(sizes)}
    elif d.chance(0.4):
        options["output_padding"] = extra
    layer = call(
        f"F.conv{axes}d_transpose", x, weight, bias, strides, groups=groups, data_format=layout, **options
    )
    return _with_what_follows(d, layer, groups * each, x.dtype, layout)


@recipe(14)
def pooling(d: Draw) -> str:
    axes = _spatial_axes(d)
    x, _, layout = _map(d, axes)
    window = _per_axis(d, axes, 1, 5), d.pick(None, *[_per_axis(d, axes, 1, 3)] * 3), _padding(d, axes)
    options: dict[str, object] = {
        "ceil_mode": d.chance(0.35),
        **({"data_format": layout} if axes > 1 else {}),
    }
    if d.chance():
        return call(f"F.avg_pool{axes}d", x, *window, exclusive=d.chance(), **options)
    return call(f"F.max_pool{axes}d", x, *window, return_mask=d.chance(0.25), **options)


@recipe(4)
def adaptive_pooling(d: Draw) -> str:
    axes = _spatial_axes(d)
    x = d.feature_map(axes)
    bins = d.pick(1, d.between(1, 7), d.several(axes, 1, 7) if axes > 1 else 2)
    if d.chance():
        return call(f"F.adaptive_max_pool{axes}d", x, bins, return_mask=d.chance(0.3))
    return call(f"F.adaptive_avg_pool{axes}d", x, d.numbers(bins) if isinstance(bins, list) else bins)


@recipe(1)
def unpooling(d: Draw) -> str:
    x, window = d.feature_map(), d.between(1, 3)
    size = d.pick(None, x.shape[2:])
    return f"F.max_unpool2d(*F.max_pool2d({x}, {window}, return_mask=True), {window}, output_size={size})"


@recipe(3)
def patches(d: Draw) -> str:
    kernel, strides, dilations = (_per_axis(d, 2, 1, high) for high in (3, 3, 2))
    pads = d.pick(_per_axis(d, 2, 0, 2), d.several(4, 0, 2))
    if d.chance():
        return call("F.unfold", d.feature_map(), kernel, strides, pads, dilations)
    extent, both = d.several(2, 3, 8), (pads * 2)[:4]
    places = [
        (extent[i] + both[i] + both[i + 2] - dilations[i] * (kernel[i] - 1) - 1) // strides[i] + 1
        for i in (0, 1)
    ]
    columns = d.tensor([d.between(1, 2), 2 * kernel[0] * kernel[1], abs(places[0] * places[1])], fixed=[1])
    return call("F.fold", columns, extent, kernel, strides, pads, dilations)


@recipe(6)
def normalization(d: Draw) -> str:
    x, channels, layout = _map(d, _spatial_axes(d))
    if x.name in d.inputs and d.chance():  # Layer norm needs fixed sizes.
        x = d.given(x.array, fixed=range(1, x.rank))
    epsilon = d.pick(1e-5, 1e-3)
    match d.pick("batch", "instance", "group", "layer", "response"):
        case "batch":
            return _normalized(d, x.name, channels, x.dtype, layout)
        case "instance":
            factors = {name: d.weight(x.shape[1:2], x.dtype) for name in ("weight", "bias")}
            return call("F.instance_norm", x, **factors, eps=epsilon)
        case "group":
            scale, bias = (d.weight([channels], x.dtype) if d.chance(0.8) else None for _ in range(2))
            return call(
                "group_norm",
                x,
                scale,
                bias,
                epsilon,
                _groups(d, channels),
                "NHWC" if layout.endswith("C") else "NCHW",
            )
        case "layer":
            shape = x.shape[-d.between(1, x.rank - 1) :]
            rows = x.array.reshape(-1, int(np.prod(shape)))
            if rows.shape[1] > 1 and (np.ptp(rows, axis=1) == 0).any():
                raise NoFitError  # Equal values give only the rounding of their mean, magnified.
            scale, bias = (
                d.weight([int(np.prod(shape))], x.dtype) if d.chance(0.8) else None for _ in range(2)
            )
            return call("F.layer_norm", x, shape, scale, bias, epsilon)
    return call("F.local_response_norm", x, d.between(1, 5), 0.1, 0.75, 1.0, layout)


@recipe(2)
def per_channel(d: Draw) -> str:
    x, channels, layout = _map(d, _spatial_axes(d))
    if d.chance(0.3):
        return call("F.maxout", x, _groups(d, channels), -1 if layout.endswith("C") else 1)
    return call("F.prelu", x, d.weight([d.pick(1, channels)], x.dtype), layout)


@recipe(14)
def interpolate(d: Draw) -> str:
    axes = _spatial_axes(d)
    x, _, layout = _map(d, axes)
    modes = {
        1: ["linear"],
        2: ["nearest", "nearest", "bilinear", "bilinear", "bicubic", "area"],
        3: ["trilinear", "nearest"],
    }
    mode = d.pick(*modes[axes])
    options: dict[str, object] = {"mode": mode, "data_format": layout.replace("L", "W")}
    if mode not in ("nearest", "area"):
        options |= {"align_corners": d.chance(0.3), "align_mode": d.between(0, 1)}
    if d.chance(0.45):
        sizes = d.several(axes, 1, 20) if d.chance(0.7) else [2 * size for size in x.shape[2:]]
        return call("F.interpolate", x, d.numbers(sizes), **options)
    factors = [d.pick(2.0, 2.0, 3.0, 1.0, 0.5, 1.7, 0.7, 1.5, 2.3, 0.3, 1.1, 4.0) for _ in range(axes)]
    factor = (
        d.given(factors[: d.pick(1, axes)], "float32", fixed=[0])
        if d.chance(0.15)
        else d.pick(factors, factors[0])
    )
    return call("F.interpolate", x, scale_factor=factor, **options)


@recipe(6)
def grid_sample(d: Draw) -> str:
    x = d.feature_map()
    steps = d.pick(2, 4, 64)  # Coarse steps land on pixels and halfway between them.
    points = np.round(d.numpy.normal(0, d.pick(0.6, 1.5), [x.shape[0], *d.shape(2), 2]) * steps) / steps
    grid = d.given(points, x.dtype, fixed=[3])
    padding = d.pick("zeros", "zeros", "border", "reflection")
    return call("F.grid_sample", x, grid, d.pick("bilinear", "nearest"), padding, d.chance())


@recipe(1)
def affine_grid(d: Draw) -> str:
    theta = d.tensor([d.between(1, 3), 2, 3], d.pick(*FLOAT32, "float64"), fixed=[1, 2])
    shape = [theta.shape[0], 1, *d.several(2, 2, 7)]
    return call(
        "F.affine_grid", theta, d.given(shape, "int32", fixed=[0]) if d.chance(0.3) else shape, d.chance()
    )
