import itertools

import numpy as np

from support.definitions.common import f32, round_away


def _keys(distance, a=-0.75):
    d = np.abs(distance)
    return np.where(d <= 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, a * d**3 - 5 * a * d**2 + 8 * a * d - 4 * a)


def _taps(mode, step, size, align_corners, half_pixel):
    """Pairs of source index and weight, for each output along an axis."""
    k = np.arange(size, dtype=f32)
    if mode == "nearest":
        return [(round_away(step * k) if align_corners else np.trunc(step * k), np.ones(size))]
    centred = not align_corners and (half_pixel or mode == "cubic")
    at = np.float64(step * (k + f32(0.5)) - f32(0.5) if centred else step * k)
    if mode == "cubic":
        return [(np.floor(at) + tap, _keys(at % 1 - tap)) for tap in (-1, 0, 1, 2)]
    at = np.maximum(at, 0)
    return [(np.floor(at), 1 - at % 1), (np.floor(at) + 1, at % 1)]


def interpolate(
    x, size_tensor, scale_tensor, mode, size, scale, align_corners, half_pixel, step_from_scale, channels_last
):
    axes = range(1, x.ndim - 1) if channels_last else range(2, x.ndim)
    before = [x.shape[axis] for axis in axes]
    scale = scale if scale_tensor is None else scale_tensor
    scale = np.broadcast_to(scale, len(axes)) if len(scale) else None
    if size_tensor is not None:
        size = size_tensor
    elif scale is not None:
        size = (f32(before) * scale).astype(int)
    if list(size) == before:
        return x
    for i, (axis, old, new) in enumerate(zip(axes, before, size, strict=True)):
        if new == 1:
            step = f32(0)
        elif align_corners:
            step = f32(old - 1) / f32(new - 1)
        else:
            step = f32(1) / scale[i] if scale is not None and step_from_scale else f32(old) / f32(new)
        line = np.moveaxis(x, axis, -1)
        taps = _taps(mode, step, new, align_corners, half_pixel)
        x = np.moveaxis(sum(line[..., np.clip(at, 0, old - 1).astype(int)] * w for at, w in taps), -1, axis)
    return x


def deformable_conv(x, offset, weight, mask, bias, strides, paddings, dilations, groups, deformable_groups):
    (n, c, h, w), (o, _, kh, kw), (oh, ow) = x.shape, weight.shape, offset.shape[2:]
    offset = offset.reshape(n, deformable_groups, kh, kw, 2, oh, ow)
    i, j, row, column = np.ogrid[:kh, :kw, :oh, :ow]
    at_y = np.float64(f32(row * strides[0] - paddings[0] + i * dilations[0]) + offset[:, :, :, :, 0])
    at_x = np.float64(f32(column * strides[1] - paddings[1] + j * dilations[1]) + offset[:, :, :, :, 1])
    cells = x.reshape(n, deformable_groups, c // deformable_groups, h * w)
    samples, taps = 0, (n, deformable_groups, 1, kh * kw * oh * ow)
    for y, x_ in itertools.product(np.floor([at_y, at_y + 1]), np.floor([at_x, at_x + 1])):
        inside = (y >= 0) & (y < h) & (x_ >= 0) & (x_ < w)
        share = np.where(inside, (1 - np.abs(at_y - y)) * (1 - np.abs(at_x - x_)), 0).reshape(taps)
        samples += share * np.take_along_axis(
            cells, np.where(inside, y * w + x_, 0).astype(int).reshape(taps), 3
        )
    if mask is not None:
        samples = samples * mask.reshape(taps)
    depth = c // groups * kh * kw
    out = weight.reshape(groups, o // groups, depth) @ samples.reshape(n, groups, depth, oh * ow)
    return out.reshape(n, o, oh, ow) + (0 if bias is None else bias[:, None, None])


def channels_last_conv(x, weight, bias, residual, strides, pads, depthwise, activation, alpha, residual_last):
    padded = np.pad(np.float64(x), [(0, 0), pads[::2], pads[1::2], (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, weight.shape[2:], axis=(1, 2))
    windows = windows[:, :: strides[0], :: strides[1]]  # [N, OH, OW, C, KH, KW]
    y = (
        (windows * weight[:, 0]).sum((4, 5))
        if depthwise
        else np.tensordot(windows, weight, [(3, 4, 5), (1, 2, 3)])
    )
    y, residual = y + (0 if bias is None else bias), 0 if residual is None else residual
    return (
        _activated(y, activation, alpha) + residual
        if residual_last
        else _activated(y + residual, activation, alpha)
    )


def _activated(y, activation, alpha):
    return {
        "none": lambda y: y,
        "relu": lambda y: np.maximum(y, 0),
        "relu6": lambda y: np.clip(y, 0, 6),
        "leaky_relu": lambda y: np.where(y < 0, alpha * y, y),
        "hard_swish": lambda y: y * np.clip(y / 6 + 0.5, 0, 1),
        "swish": lambda y: y / (1 + np.exp(-y)),
    }[activation](y)


def channels_last_separable_conv(
    x,
    depthwise_weight,
    weight,
    depthwise_bias,
    bias,
    residual,
    strides,
    pads,
    depthwise_activation,
    depthwise_alpha,
    **rest,
):
    between = channels_last_conv(
        x,
        depthwise_weight,
        depthwise_bias,
        None,
        strides,
        pads,
        True,
        depthwise_activation,
        depthwise_alpha,
        False,
    )
    return channels_last_conv(between, weight, bias, residual, [1, 1], [0] * 4, False, **rest)


def channels_last_group_norm(x, scale, bias, groups, epsilon, activation, alpha):
    grouped = np.float64(x).reshape(*x.shape[:3], groups, x.shape[3] // groups)
    axes = {"axis": (1, 2, 4), "keepdims": True}
    normalized = (grouped - grouped.mean(**axes)) / np.sqrt(grouped.var(**axes) + epsilon)
    return _activated(normalized.reshape(x.shape) * scale + bias, activation, alpha)


def channels_last_pool(x, mode, kernel, strides, pads, whole_map):
    def windows(maps, padding):
        padded = np.pad(maps, [(0, 0), pads[::2], pads[1::2], (0, 0)], constant_values=padding)
        every = np.lib.stride_tricks.sliding_window_view(
            padded, x.shape[1:3] if whole_map else kernel, (1, 2)
        )
        return every[:, :: strides[0], :: strides[1]]

    if mode == "max":
        return windows(np.where(np.isnan(x), -np.inf, x), -np.inf).max((4, 5))
    return windows(np.float64(x), 0).sum((4, 5)) / windows(np.ones_like(x[..., :1]), 0).sum((4, 5))
