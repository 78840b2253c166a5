"""Pooling over windows.

ONNX's own ops are the fast way, and are used wherever they agree with Paddle at every size that the input can
have. Elsewhere, the cells of each window are gathered.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from ort_detops.graph import Value

from ..builder import Builder, data, dtype, rank, sizes
from ..errors import InvalidOpError, UnsupportedError
from ..registry import Ints, Vector, lowers
from .windows import channels_first, check_window, explicit_pads, same_pads, suits_auto_pad

_LOWEST = np.finfo(np.float32).min  # The maximum of a window that lies wholly in the padding.


class _Windows(NamedTuple):
    """The windows along one axis. Each field but `width` is [windows, 1]."""

    starts: Value
    ends: Value
    divisors: Value  # What an average divides by.
    width: Value  # No window has more cells.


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
    is_max = pooling_type == "max"
    op_type = "MaxPool" if is_max else "AveragePool"

    def emit(x: Value) -> Value:
        if global_pooling or (adaptive and set(g.known(ksize)) == {1}):
            return g.op(f"Global{op_type}", x)
        if adaptive:
            if kernel := _even_bins(g, x, ksize):
                return g.op(op_type, x, kernel_shape=kernel, strides=kernel)
            windows = _adaptive_windows(g, x, ksize)
        else:
            kernel = _fixed_kernel(g, x, ksize, strides)
            pads = _pads(g, x, kernel, strides, paddings, padding_algorithm)
            counts_padding = not (is_max or exclusive)
            if attributes := _as_onnx(x, kernel, strides, pads, ceil_mode, counts_padding):
                if _may_have_no_window(x, kernel, strides, pads, ceil_mode):
                    return _pooled_and_cut(g, op_type, x, attributes, pads, ceil_mode)
                return g.op(op_type, x, **attributes)
            windows = _sliding_windows(g, x, kernel, strides, pads, ceil_mode, counts_padding)
        return _maxima(g, x, windows)[0] if is_max else _averages(g, x, windows)

    return channels_first(g, x, data_format, emit)


@lowers(
    "max_pool2d_with_index max_pool3d_with_index",
    "X -> Out Mask",
    pir="max_pool2d_with_index max_pool3d_with_index",
    renames="kernel_size=ksize",
)
def max_pool_with_index(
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
) -> tuple[Value, Value]:
    """Adaptive max pooling is saved as this op, whether or not the indices are read."""
    if set(dilations) != {1}:
        raise UnsupportedError("dilated pooling is not supported")
    # The kernel of Paddle 2 has no ceil_mode, though its graphs may hold the attribute.
    ceil_mode = ceil_mode and g.saved_by >= "3"
    paddings = paddings[: rank(x) - 2]
    if global_pooling:
        ksize, adaptive = g.vector([1] * (rank(x) - 2)), True
    maxima = pool2d(
        g,
        x,
        pooling_type="max",
        ksize=ksize,
        strides=strides,
        paddings=paddings,
        adaptive=adaptive,
        ceil_mode=ceil_mode,
    )
    if adaptive:
        windows = _adaptive_windows(g, x, ksize)
    else:
        pads = g.vector(paddings, paddings)
        windows = _sliding_windows(g, x, _fixed_kernel(g, x, ksize, strides), strides, pads, ceil_mode, False)
    return maxima, g.cast(_maxima(g, x, windows)[1], np.int32)


def _fixed_kernel(g: Builder, x: Value, ksize: Value, strides: Ints) -> list[int]:
    if (kernel := data(ksize)) is None:
        raise UnsupportedError("its window's size is computed at run time")
    check_window(x, sizes=kernel.tolist(), strides=strides)
    return [int(taps) for taps in kernel]


def _pads(g: Builder, x: Value, kernel: Ints, strides: Ints, paddings: Ints, algorithm: str) -> Value:
    if algorithm == "SAME":
        return same_pads(g, x, kernel, strides)
    return g.vector(explicit_pads(paddings, algorithm, len(kernel)))


def _as_onnx(
    x: Value, kernel: Ints, strides: Ints, pads: Value, ceil_mode: bool, counts_padding: bool
) -> dict[str, Any] | None:
    """The attributes with which ONNX's op gives Paddle's result, if there are any."""
    attributes: dict[str, Any] = {"kernel_shape": list(kernel), "strides": list(strides)}
    if (fixed := data(pads)) is None:  # Only SAME depends on the size.
        is_exact = suits_auto_pad(kernel, strides) and not counts_padding
        return attributes | {"auto_pad": "SAME_UPPER"} if is_exact else None
    counts_padding = counts_padding and bool(fixed.any())
    befores, afters = fixed.reshape(2, -1).tolist()
    rounds_up_by_padding = False  # ONNX's ceil_mode would give an input that small no window.
    for size, taps, stride, before, after in zip(sizes(x)[2:], kernel, strides, befores, afters, strict=True):
        overhang = 0  # How far the last window can reach past the padding.
        if ceil_mode:
            overhang = stride - 1 if size is None else (taps - size - before - after) % stride
        if (shortfall := taps - (size or 1) - before - after) > 0:
            # Paddle rounds toward zero, so it pools an input that is a little smaller than the window.
            overhang = max(overhang, min(shortfall, stride - 1))
            if size is not None:
                return None
            rounds_up_by_padding |= ceil_mode and shortfall >= stride
        can_miss_the_input = before >= taps or after >= taps or (ceil_mode and after + overhang >= taps)
        # Paddle counts as much padding after the input as before it, and none of the overhang.
        if can_miss_the_input or (counts_padding and (overhang or after > before)):
            return None
    if rounds_up_by_padding:
        afters = [after + stride - 1 for after, stride in zip(afters, strides, strict=True)]
        if counts_padding or any(after >= taps for after, taps in zip(afters, kernel, strict=True)):
            return None
        return attributes | {"pads": befores + afters}
    attributes |= {"pads": fixed.tolist(), "ceil_mode": int(ceil_mode and max(strides) > 1)}
    return attributes | {"count_include_pad": 1} if counts_padding else attributes


def _may_have_no_window(x: Value, kernel: Ints, strides: Ints, pads: Value, ceil_mode: bool) -> bool:
    if (fixed := data(pads)) is None:
        return False
    return any(
        size is None and taps - 1 - padding - (stride - 1) * ceil_mode >= stride
        for size, taps, stride, padding in zip(
            sizes(x)[2:], kernel, strides, fixed.reshape(2, -1).sum(0), strict=True
        )
    )


def _pooled_and_cut(
    g: Builder, op_type: str, x: Value, attributes: dict[str, Any], pads: Value, ceil_mode: bool
) -> Value:
    """Pool with spare windows, and cut them off. An empty result crashes ONNX Runtime's blocked layout."""
    kernel, strides = attributes["kernel_shape"], attributes["strides"]
    wide = attributes["pads"][: len(kernel)] + [taps - 1 for taps in kernel]
    pooled = g.op(op_type, x, **attributes | {"pads": wide, "ceil_mode": 0})
    counts = g.op("Max", g.vector(*_window_counts(g, x, kernel, strides, pads, ceil_mode)), 0)
    return g.slice(pooled, range(2, rank(x)), [0] * len(kernel), counts)


def _window_counts(
    g: Builder, x: Value, kernel: Ints, strides: Ints, pads: Value, ceil_mode: bool
) -> list[Value]:
    counts = []
    for position, (taps, stride) in enumerate(zip(kernel, strides, strict=True)):
        padding = g.op("Add", *(g.op("Gather", pads, position + side) for side in (0, len(kernel))))
        travel = g.op("Add", g.op("Add", g.size(x, 2 + position), padding), (stride - 1) * ceil_mode - taps)
        counts.append(g.op("Add", g.op("Div", travel, stride), 1))
    return counts


def _sliding_windows(
    g: Builder, x: Value, kernel: Ints, strides: Ints, pads: Value, ceil_mode: bool, counts_padding: bool
) -> list[_Windows]:
    windows = []
    counts = _window_counts(g, x, kernel, strides, pads, ceil_mode)
    for position, (taps, stride, count) in enumerate(zip(kernel, strides, counts, strict=True)):
        size, before = g.size(x, 2 + position), g.op("Gather", pads, position)
        starts = g.op("Sub", g.op("Mul", g.unsqueeze(g.arange(count), 1), stride), before)
        ends = g.op("Add", starts, taps)
        first, last = g.op("Max", starts, 0), g.op("Min", ends, size)
        padded_ends = g.op("Min", ends, g.op("Add", size, before))
        divisors = g.op("Sub", padded_ends, starts) if counts_padding else g.op("Sub", last, first)
        windows.append(_Windows(first, last, divisors, g.constant(taps)))
    return windows


def _even_bins(g: Builder, x: Value, bins: Value) -> list[int] | None:
    """The size of the bins, if the input's size is known and they divide it."""
    pairs = list(zip(sizes(x)[2:], g.known(g.with_length(bins, rank(x) - 2)), strict=True))
    if any(count is not None and count < 1 for _, count in pairs):
        raise InvalidOpError("its output size must be positive")
    kernel = [size // count for size, count in pairs if size and count and size % count == 0]
    return kernel if len(kernel) == len(pairs) else None


def _adaptive_windows(g: Builder, x: Value, bins: Value) -> list[_Windows]:
    windows = []
    for axis in range(2, rank(x)):
        count, size = g.op("Gather", bins, axis - 2), g.size(x, axis)
        scaled = g.op("Mul", g.unsqueeze(g.arange(count), 1), size)
        starts = g.op("Div", scaled, count)
        ends = g.op("Div", g.op("Add", g.op("Add", scaled, size), g.op("Sub", count, 1)), count)
        lengths = g.op("Sub", ends, starts)
        windows.append(_Windows(starts, ends, lengths, g.op("ReduceMax", lengths, keepdims=0)))
    return windows


def _gather_windows(g: Builder, x: Value, axis: int, windows: _Windows, filler: float) -> Value:
    """Replace `axis` with two: the windows, and their cells. `filler` stands in past a window's end."""
    cells = g.op("Add", windows.starts, g.arange(windows.width))
    is_inside = g.op("Less", cells, windows.ends)
    gathered = g.op("Gather", x, g.where(is_inside, cells, 0), axis=axis)
    return g.where(
        g.unsqueeze(is_inside, *range(2, rank(gathered) - axis)), gathered, g.cast(filler, dtype(x))
    )


def _averages(g: Builder, x: Value, windows: list[_Windows]) -> Value:
    divisors = []
    for axis, each in enumerate(windows, 2):
        x = g.op("ReduceSum", _gather_windows(g, x, axis, each, 0), [axis + 1], keepdims=0)
        divisors.append(g.along(each.divisors, axis, rank(x)))
    return g.op("Div", x, g.cast(functools.reduce(lambda a, b: g.op("Mul", a, b), divisors), dtype(x)))


def _maxima(g: Builder, x: Value, windows: list[_Windows]) -> tuple[Value, Value]:
    """Each window's maximum, and its position in the flattened map. The first of equal cells wins."""
    extent = g.shape(x, 2)
    positions = g.expand_like(g.reshape(g.arange(g.op("ReduceProd", extent, keepdims=0)), extent), x)
    for axis, each in reversed(list(enumerate(windows, 2))):
        cells = _gather_windows(g, x, axis, each, float(_LOWEST))
        best = g.op("ArgMax", cells, axis=axis + 1)
        chosen = g.op("GatherElements", _gather_windows(g, positions, axis, each, -1), best, axis=axis + 1)
        x, positions = g.op("ReduceMax", cells, axes=[axis + 1], keepdims=0), g.squeeze(chosen, axis + 1)
    return x, positions


@lowers(
    "unpool",
    "X Indices -> Out",
    pir="unpool: X Indices output_size",
    ignores="unpooling_type data_format ksize strides paddings padding",
)
def max_unpool(g: Builder, x: Value, indices: Value, *, output_size: Vector) -> Value:
    """Put each value back where max pooling found it."""
    extent = g.with_length(output_size, 2)
    if any(size is not None and size < 0 for size in g.known(extent)):
        raise UnsupportedError("Paddle worked out its output size from a dynamic one; give it output_size")
    cells = g.op("ReduceProd", extent, keepdims=0)
    zeros = g.expand(g.cast(0, dtype(x)), g.vector(g.shape(x, 0, 2), cells))
    placed = g.op("ScatterElements", zeros, g.merge_axes(indices, 2, 4), g.merge_axes(x, 2, 4), axis=2)
    return g.reshape(placed, g.vector(0, 0, extent))
