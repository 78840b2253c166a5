"""Convolutions, and the patches that they are made of."""

from __future__ import annotations

from typing import Any

from ort_detops.graph import Value

from ..builder import END, Builder, data, dims, dtype, rank, sizes, with_dims
from ..errors import InvalidOpError, UnsupportedError
from ..registry import Ints, Vector, lowers
from .windows import channels_first, check_window, explicit_pads, same_pads, suits_auto_pad


def _kernel(x: Value, weight: Value) -> list[int] | None:
    """None if the filter's size is open."""
    if rank(weight) != rank(x):
        raise InvalidOpError(f"its input has rank {rank(x)}, and its filter {rank(weight)}")
    known = [size for size in sizes(weight)[2:] if size is not None]
    return known if len(known) == rank(x) - 2 else None


def _needed(kernel: list[int] | None) -> list[int]:
    if kernel is None:
        raise UnsupportedError("SAME padding needs a filter of a fixed size")
    return kernel


def _fitting(x: Value, weight: Value, pads: list[int], strides: Ints, dilations: Ints) -> list[int]:
    """Paddle convolves an input that is smaller than the filter, if by less than a stride, as if padded."""
    count, pads = len(strides), list(pads)
    for axis, (size, taps) in enumerate(zip(sizes(x)[2:], sizes(weight)[2:], strict=True)):
        if size is not None and taps is not None:
            shortfall = dilations[axis] * (taps - 1) + 1 - size - pads[axis] - pads[axis + count]
            if shortfall >= strides[axis]:
                raise UnsupportedError("its filter is larger than its input, so its result is empty")
            pads[axis + count] += max(shortfall, 0)
    return pads


def _with_channels(g: Builder, pads: Value, count: int) -> Value:
    """Pads for the spatial axes, extended to the whole tensor."""
    return g.vector([0, 0], g.slice(pads, [0], [0], [count]), [0, 0], g.slice(pads, [0], [count], [END]))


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
    check_window(x, strides=strides, dilations=dilations)
    kernel, count = _kernel(x, weight), len(strides)

    def emit(x: Value) -> Value:
        channels, each = sizes(x)[1], sizes(weight)[1]
        # A pruned depthwise convolution may keep its old `groups`; Paddle goes by the shapes.
        group = channels // each if channels and each and channels % each == 0 else groups
        if channels and each and channels != each * group:
            raise InvalidOpError(f"its input has {channels} channels, but its filter is for {each * groups}")
        window: dict[str, Any] = {}
        if padding_algorithm != "SAME":  # With SAME, Paddle drops the dilation.
            explicit = explicit_pads(paddings, padding_algorithm, count)
            window = {"pads": _fitting(x, weight, explicit, strides, dilations), "dilations": list(dilations)}
        elif (fixed := data(pads := same_pads(g, x, _needed(kernel), strides))) is not None:
            window["pads"] = fixed.tolist()
        elif suits_auto_pad(_needed(kernel), strides):
            window["auto_pad"] = "SAME_UPPER"
        else:
            x = with_dims(g.op("Pad", x, _with_channels(g, pads, count)), [*dims(x)[:2], *[None] * count])
        result = g.op("Conv", x, weight, group=group, kernel_shape=kernel, strides=list(strides), **window)
        return with_dims(result, [dims(x)[0], dims(weight)[0], *[None] * count])

    return channels_first(g, x, data_format, emit)


@lowers(
    "conv2d_transpose depthwise_conv2d_transpose conv3d_transpose",
    "Input Filter -> Output",
    pir="conv2d_transpose depthwise_conv2d_transpose conv3d_transpose: Input Filter output_size",
)
def conv2d_transpose(
    g: Builder,
    x: Value,
    weight: Value,
    *,
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    output_padding: Ints = (),
    output_size: Vector | None = None,
    dilations: Ints = (1, 1),
    groups: int = 1,
    padding_algorithm: str = "EXPLICIT",
    data_format: str = "NCHW",
) -> Value:
    check_window(x, strides=strides, dilations=dilations)
    kernel, count = _kernel(x, weight), len(strides)
    spatial = range(2, rank(x))
    size = None if output_size is None or sizes(output_size) == [0] else output_size
    extra = list(output_padding) or [0] * count if size is None else [stride - 1 for stride in strides]

    def emit(x: Value) -> Value:
        if padding_algorithm == "SAME":
            pads, spacing = same_pads(g, x, _needed(kernel), strides), None
        else:
            pads, spacing = g.vector(explicit_pads(paddings, padding_algorithm, count)), list(dilations)
        fixed = data(pads)
        result = g.op(
            "ConvTranspose",
            x,
            weight,
            group=groups,
            kernel_shape=kernel,
            strides=list(strides),
            dilations=spacing,
            pads=None if fixed is None else fixed.tolist(),
            output_padding=extra if any(extra) else None,
        )
        result = with_dims(result, [dims(x)[0], *[None] * (count + 1)])
        if fixed is None:  # Here, pads cut cells off the result.
            ends = g.op("Sub", g.shape(result, 2), g.slice(pads, [0], [count], [END]))
            result = g.slice(result, spatial, g.slice(pads, [0], [0], [count]), ends)
        return result if size is None else g.slice(result, spatial, [0] * count, size)

    return channels_first(g, x, data_format, emit)


def _patch_cells(g: Builder, size: Value, taps: int, stride: int, dilation: int) -> Value:
    """[taps, patches]: the cell of a padded axis that each tap of each patch lies on."""
    count = g.op("Add", g.op("Div", g.op("Sub", size, dilation * (taps - 1) + 1), stride), 1)
    starts = g.op("Mul", g.arange(count), stride)
    return g.op("Add", g.unsqueeze(g.op("Mul", g.arange(taps), dilation), 1), starts)


def _check_patches(kernel_sizes: Ints, strides: Ints, paddings: Ints, dilations: Ints) -> None:
    if [*map(len, (kernel_sizes, strides, dilations, paddings))] != [2, 2, 2, 4]:
        raise InvalidOpError("its patches do not have two axes")
    if min(*kernel_sizes, *strides, *dilations) < 1:
        raise InvalidOpError("its patches' sizes, strides and dilations must be positive")


@lowers("unfold", "X -> Y", pir="unfold")
def unfold(
    g: Builder, x: Value, *, kernel_sizes: Ints, strides: Ints, paddings: Ints, dilations: Ints
) -> Value:
    _check_patches(kernel_sizes, strides, paddings, dilations)
    top, left, bottom, right = paddings
    padded = g.op("Add", g.shape(x, 2), [top + bottom, left + right])
    # A patch that is larger than the input by less than a stride still counts, and reads zeros.
    x = g.op("Pad", x, [0, 0, top, left, 0, 0, bottom + strides[0] - 1, right + strides[1] - 1])
    for position, window in enumerate(zip(kernel_sizes, strides, dilations, strict=True)):
        cells = _patch_cells(g, g.op("Gather", padded, position), *window)
        x = g.op("Gather", x, cells, axis=2 + 2 * position)
    return g.merge_axes(g.merge_axes(g.transpose(x, [0, 1, 2, 4, 3, 5]), 4, 6), 1, 4)


@lowers("fold", "X -> Y", pir="fold")
def fold(
    g: Builder,
    x: Value,
    *,
    output_sizes: Ints,
    kernel_sizes: Ints,
    strides: Ints,
    paddings: Ints,
    dilations: Ints,
) -> Value:
    """The reverse of `unfold`: it adds each patch back to the cells that it covers."""
    _check_patches(kernel_sizes, strides, paddings, dilations)
    if len(output_sizes) != 2:
        raise InvalidOpError(f"its output_sizes are {output_sizes}")
    top, left, bottom, right = paddings
    height, width = output_sizes[0] + top + bottom, output_sizes[1] + left + right
    rows, columns = (
        _patch_cells(g, g.constant(size), *window)
        for size, *window in zip((height, width), kernel_sizes, strides, dilations, strict=True)
    )
    # [taps down, taps across, patches down, patches across], in the order of a channel's values.
    cells = g.op("Add", g.unsqueeze(g.op("Mul", rows, width), 1, 3), g.unsqueeze(columns, 0, 2))
    cells = g.reshape(cells, [-1])
    values = g.reshape(x, g.vector(0, -1, g.shape(cells)))
    blank = g.expand(g.constant(0, dtype(x)), g.vector(g.shape(values, 0, 2), height * width))
    summed = g.op("ScatterElements", blank, g.expand_like(cells, values), values, axis=2, reduction="add")
    return g.slice(
        g.reshape(summed, [0, 0, height, width]), [2, 3], [top, left], [height - bottom, width - right]
    )
