"""Convolutions and pooling."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ort_detops.graph import Value

from ..builder import Builder, dims, dtype, rank, sizes, with_dims
from ..errors import InvalidOpError, UnsupportedError
from ..registry import Ints, Vector, lowers


def channels_first(g: Builder, x: Value, layout: str, emit: Callable[[Value], Value]) -> Value:
    """Apply `emit`, which expects the channels on axis 1, to a tensor in either layout."""
    if not layout.endswith("C") or rank(x) < 3:
        return emit(x)
    result = emit(g.transpose(x, [0, rank(x) - 1, *range(1, rank(x) - 1)]))
    return g.transpose(result, [0, *range(2, rank(result)), 1])


def onnx_pads(paddings: Ints, count: int) -> list[int]:
    """Paddle gives one size for each axis, or a pair for each; ONNX all starts and then all ends."""
    if len(paddings) == count:
        return [*paddings, *paddings]
    if len(paddings) != 2 * count:
        raise InvalidOpError(f"its paddings are {paddings}")
    return [*paddings[::2], *paddings[1::2]]


def _window(paddings: Ints, algorithm: str, strides: Ints, dilations: Ints | None = None) -> dict[str, Any]:
    if min([*strides, *(dilations or ())]) < 1:
        raise InvalidOpError("its strides and dilations must be positive")
    if algorithm == "SAME":  # Paddle drops the dilation.
        return {"strides": list(strides), "auto_pad": "SAME_UPPER"}
    pads = [0] * 2 * len(strides) if algorithm == "VALID" else onnx_pads(paddings, len(strides))
    return {"strides": list(strides), "pads": pads, "dilations": dilations and list(dilations)}


def _kernel(weight: Value) -> list[int | None] | None:
    return None if None in sizes(weight)[2:] else sizes(weight)[2:]


@lowers("conv2d depthwise_conv2d conv3d", "Input Filter -> Output", pir="conv2d depthwise_conv2d conv3d")
def conv2d(
    g: Builder,
    x: Value,
    weight: Value,
    *,
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    dilations: Ints = (1, 1),
    groups: int = 1,
    padding_algorithm: str = "EXPLICIT",
    data_format: str = "NCHW",
) -> Value:
    window = _window(paddings, padding_algorithm, strides, dilations)

    def emit(x: Value) -> Value:
        channels, each = sizes(x)[1], sizes(weight)[1]
        # A pruned depthwise convolution may keep its old `groups`; Paddle goes by the shapes.
        group = channels // each if channels and each and channels % each == 0 else groups
        if channels and each and channels != each * group:
            raise InvalidOpError(f"its input has {channels} channels, but its filter is for {each * groups}")
        result = g.op("Conv", x, weight, group=group, kernel_shape=_kernel(weight), **window)
        return with_dims(result, [dims(x)[0], dims(weight)[0], *[None] * len(strides)])

    return channels_first(g, x, data_format, emit)


@lowers(
    "conv2d_transpose depthwise_conv2d_transpose",
    "Input Filter -> Output",
    pir="conv2d_transpose depthwise_conv2d_transpose: Input Filter output_size",
)
def conv2d_transpose(
    g: Builder,
    x: Value,
    weight: Value,
    *,
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    output_padding: Ints = (),
    output_size: Ints = (),
    dilations: Ints = (1, 1),
    groups: int = 1,
    padding_algorithm: str = "EXPLICIT",
    data_format: str = "NCHW",
) -> Value:
    def emit(x: Value) -> Value:
        window = _window(paddings, padding_algorithm, strides, dilations)
        if window.pop("auto_pad", None):
            window["pads"] = _same_pads(sizes(x)[2:], sizes(weight)[2:], strides)
        extra = [stride - 1 for stride in strides] if output_size else list(output_padding) or None
        result = g.op(
            "ConvTranspose",
            x,
            weight,
            group=groups,
            kernel_shape=_kernel(weight),
            output_padding=extra,
            **window,
        )
        result = with_dims(result, [dims(x)[0], None, None, None])
        return g.slice(result, [2, 3], [0, 0], output_size) if output_size else result

    return channels_first(g, x, data_format, emit)


def _same_pads(extent: list[int | None], kernel: list[int | None], strides: Ints) -> list[int]:
    totals = []
    for size, taps, stride in zip(extent, kernel, strides, strict=True):
        if taps is None or (size is None and stride > 1):
            raise UnsupportedError("SAME padding with a stride needs a fixed input size here")
        totals.append(max(taps - ((size or 0) % stride or stride), 0))
    return [total // 2 for total in totals] + [total - total // 2 for total in totals]


@lowers("pool2d pool3d", "X -> Out", pir="pool2d pool3d: X ksize", renames="kernel_size=ksize")
def pool2d(
    g: Builder,
    x: Value,
    *,
    pooling_type: str,
    ksize: Vector,
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    global_pooling: bool = False,
    adaptive: bool = False,
    exclusive: bool = True,
    ceil_mode: bool = False,
    padding_algorithm: str = "EXPLICIT",
    data_format: str = "NCHW",
) -> Value:
    if pooling_type not in ("max", "avg"):
        raise UnsupportedError(f"its pooling_type is {pooling_type!r}")
    op_type = "MaxPool" if pooling_type == "max" else "AveragePool"
    kernel = [size for size in g.known(ksize) if size is not None]

    def emit(x: Value) -> Value:
        count = rank(x) - 2
        if global_pooling or (adaptive and kernel == [1] * count):
            return g.op(f"Global{op_type}", x)
        if adaptive:
            return _adaptive_pool(g, x, op_type, ksize)
        if len(kernel) != count:
            raise UnsupportedError("its window's size is computed at run time")
        window = _window(paddings, padding_algorithm, strides)
        pads = window.get("pads", [0] * 2 * count)
        rounds_up = ceil_mode and "pads" in window and max(strides) > 1
        if rounds_up:
            _refuse_empty_windows(sizes(x)[2:], kernel, strides, pads)
        if op_type == "AveragePool" and not exclusive:
            if rounds_up and any(pads):  # Releases of ONNX Runtime disagree on what the overhang counts for.
                x = g.op("Pad", x, [0, 0, *pads[:count], 0, 0, *pads[count:]])
                window["pads"] = [0] * 2 * count
            window["count_include_pad"] = int(not rounds_up)
        return g.op(op_type, x, kernel_shape=kernel, ceil_mode=int(rounds_up), **window)

    return channels_first(g, x, data_format, emit)


def _refuse_empty_windows(extent: list[int | None], kernel: Ints, strides: Ints, pads: list[int]) -> None:
    """Paddle keeps a last window that lies wholly in the padding; ONNX drops it."""
    for size, taps, stride, before, after in zip(
        extent, kernel, strides, pads, pads[len(kernel) :], strict=False
    ):
        overhang = stride - 1 if size is None else (taps - size - before - after) % stride
        if after + overhang >= taps:
            raise UnsupportedError("with ceil_mode, its last window can lie outside the input")


def _adaptive_pool(g: Builder, x: Value, op_type: str, bins: Value) -> Value:
    pairs = list(zip(sizes(x)[2:], g.known(bins), strict=True))
    kernel = [size // count for size, count in pairs if size and count and size % count == 0]
    if len(kernel) == len(pairs):
        return g.op(op_type, x, kernel_shape=kernel, strides=kernel)
    for axis in range(2, rank(x)):
        count = g.op("Gather", bins, axis - 2)
        size, index = g.size(x, axis), g.unsqueeze(g.arange(count), 1)
        starts = g.op("Div", g.op("Mul", index, size), count)
        ends = g.op(
            "Div", g.op("Add", g.op("Mul", g.op("Add", index, 1), size), g.op("Sub", count, 1)), count
        )
        lengths = g.op("Sub", ends, starts)
        cells = g.op("Add", starts, g.arange(g.op("ReduceMax", lengths, keepdims=0)))
        windows = g.op("Gather", x, g.op("Min", cells, g.op("Sub", ends, 1)), axis=axis)
        if op_type == "MaxPool":
            x = g.op("ReduceMax", windows, axes=[axis + 1], keepdims=0)
        else:
            shares = g.op("Div", g.cast(g.op("Less", cells, ends), dtype(x)), g.cast(lengths, dtype(x)))
            weighted = g.op("Mul", windows, g.unsqueeze(shares, *range(2, rank(windows) - axis)))
            x = g.op("ReduceSum", weighted, [axis + 1], keepdims=0)
    return x


@lowers("max_pool2d_with_index", "X -> Out", pir="max_pool2d_with_index", renames="kernel_size=ksize")
def max_pool2d_with_index(
    g: Builder,
    x: Value,
    *,
    ksize: Vector,
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    adaptive: bool = False,
    global_pooling: bool = False,
    ceil_mode: bool = False,
    dilations: Ints = (1, 1),
) -> Value:
    """Without the indices: adaptive max pooling is saved as this op."""
    if set(dilations) != {1}:
        raise UnsupportedError("dilated pooling is not supported")
    return pool2d(
        g,
        x,
        pooling_type="max",
        ksize=ksize,
        strides=strides,
        paddings=paddings,
        adaptive=adaptive,
        global_pooling=global_pooling,
        ceil_mode=ceil_mode,
    )


@lowers("unfold", "X -> Y", pir="unfold")
def unfold(
    g: Builder, x: Value, *, kernel_sizes: Ints, strides: Ints, paddings: Ints, dilations: Ints
) -> Value:
    top, left, bottom, right = paddings
    x = g.op("Pad", x, [0, 0, top, left, 0, 0, bottom, right])
    for axis, taps, stride, dilation in zip((2, 4), kernel_sizes, strides, dilations, strict=True):
        span = g.op("Sub", g.size(x, axis), dilation * (taps - 1))
        starts = with_dims(g.op("Range", np.array(0), span, stride), [None])
        offsets = g.unsqueeze(g.op("Mul", g.arange(taps), dilation), 1)
        x = g.op("Gather", x, g.op("Add", offsets, starts), axis=axis)
    return g.merge_axes(g.merge_axes(g.transpose(x, [0, 1, 2, 4, 3, 5]), 4, 6), 1, 4)
