"""Interpolation."""

from __future__ import annotations

import itertools
from functools import partial
from typing import Literal

import numpy as np

from ort_detops import ops
from ort_detops.graph import Value

from ..builder import Builder, data, dims, rank, sizes, with_dims
from ..errors import UnsupportedError
from ..registry import Floats, Numbers, Vector, lowers
from .reduction import all_of
from .windows import channels_first

_MODES: dict[str, Literal["nearest", "linear", "cubic"]] = {
    "nearest": "nearest",
    "linear": "linear",
    "bilinear": "linear",
    "trilinear": "linear",
    "bicubic": "cubic",
}
_V1 = " ".join(f"{method}_interp" for method in _MODES)
_V2 = " ".join(f"{method}_interp_v2" for method in _MODES)
# The factors whose reciprocal, in float32, sends every output to the cell that ONNX's division picks.
_EXACT_FACTORS = (1, 2, 3, 4, 5, 6, 7, 8, 16, 32, 64)


def _interpolation(names: str, pir: str, *, is_v2: bool) -> None:
    @lowers(
        names,
        "X -> Out",
        pir=pir and f"{pir}: X out_size size_list scale",
        renames="OutSize=out_size SizeTensor=size_list Scale=scale data_format=data_layout",
        in_float32=True,
    )
    def lower(
        g: Builder,
        x: Value,
        *,
        out_size: Vector | None = None,
        size_list: Vector | None = None,
        scale: Numbers | None = None,
        out_d: int = 0,
        out_h: int = 0,
        out_w: int = 0,
        interp_method: str = "bilinear",
        align_corners: bool = True,
        align_mode: int = 1,
        data_layout: str = "NCHW",
    ) -> Value:
        size = out_size if size_list is None else size_list
        # Only v2 steps by the scale, which it does even where OutSize gives the size.
        scale_is_unused = size_list is not None or (size is not None and not is_v2)
        if scale_is_unused or (isinstance(scale, list) and min(scale, default=0) <= 0):
            scale = None
        if size is None and scale is None:
            size = g.vector([out_d, out_h, out_w][5 - rank(x) :])
        if interp_method not in _MODES:
            raise UnsupportedError(f"its interp_method is {interp_method!r}")
        mode, channels_last = _MODES[interp_method], data_layout.endswith("C")
        half_pixel = align_mode == 0

        factors = None if channels_last else _whole_factors(x, size, scale)
        if factors and mode == "nearest" and not align_corners:
            return _resize(g, x, factors, mode="nearest", nearest_mode="floor", transform="asymmetric")
        # Our kernel is the faster, but only ONNX Runtime's own can stay in its convolutions' blocked layout.
        if factors and mode == "linear" and _follows_convolution(x):
            transform = "align_corners" if align_corners else "half_pixel" if half_pixel else "asymmetric"
            return _resize(g, x, factors, mode="linear", transform=transform)

        if scale is not None and size is None and is_v2 and g.saved_by >= "3" and not _is_short(scale):
            size = _size_in_float64(g, x, scale, channels_last)
            if mode == "nearest" and isinstance(scale, list) and not align_corners:
                return channels_first(g, x, data_layout, partial(_nearest_cells, g, size=size, scale=scale))

        if (
            interp_method in ("linear", "trilinear")
            and g.saved_by >= "3"
            and half_pixel
            and not align_corners
        ):
            wanted = _size_in_float64(g, x, scale, channels_last) if size is None and scale else size
            if wanted is not None and not set(g.known(wanted)).isdisjoint({None, 1}):
                return channels_first(g, x, data_layout, partial(_blended_cells, g, size=wanted, scale=scale))

        fixed = data(size) if scale is None else None
        return ops.interpolate(
            g,
            x,
            size if fixed is None else None,
            scale if isinstance(scale, Value) else None,
            mode=mode,
            size=() if fixed is None else fixed.tolist(),
            scale=scale if isinstance(scale, list) else (),
            align_corners=align_corners,
            half_pixel=half_pixel,
            step_from_scale=is_v2,
            channels_last=channels_last,
        )


_interpolation(_V1, "", is_v2=False)
_interpolation(_V2, _V1, is_v2=True)


def _is_short(scale: Numbers) -> bool:
    """Whether each factor, such as 0.5 or 1.25, has so few bits that no product with it is rounded."""
    return isinstance(scale, list) and all(factor * 256 % 1 == 0 for factor in scale)


def _size_in_float64(g: Builder, x: Value, scale: Numbers, channels_last: bool) -> Value:
    """Paddle 3 multiplies by the scale in float64, and Paddle 2, like our op, in float32."""
    extent = g.shape(x, 1, -1) if channels_last else g.shape(x, 2)
    return g.vector(g.op("Mul", g.cast(extent, np.float64), g.cast(scale, np.float64)))


def _nearest_cells(g: Builder, x: Value, *, size: Value, scale: Floats) -> Value:
    """Paddle 3 also inverts the scale in float64, and the last bit of that step decides between two cells."""
    is_copy = all_of(g, g.op("Equal", size, g.shape(x, 2)))  # If no size changes, the scale is ignored.
    for position, factor in zip(range(rank(x) - 2), itertools.cycle(scale)):
        outputs = g.cast(g.arange(g.op("Gather", size, position)), np.float32)
        cells = g.cast(
            g.op("Mul", outputs, g.where(is_copy, np.float32(1), np.float32(1 / factor))), np.int64
        )
        x = g.op("Gather", x, g.op("Min", cells, g.op("Sub", g.size(x, 2 + position), 1)), axis=2 + position)
    return x


def _blended_cells(g: Builder, x: Value, *, size: Value, scale: Numbers | None) -> Value:
    """On one or three axes, Paddle 3 samples a lone output at its centre. Our op takes the first cell."""
    old, new = g.shape(x, 2), g.vector(size)
    if scale is None:
        steps = g.op("Div", g.cast(old, np.float32), g.cast(new, np.float32))
    else:
        steps = g.cast(g.op("Div", g.constant(1, np.float64), g.cast(scale, np.float64)), np.float32)
        steps = g.where(all_of(g, g.op("Equal", new, old)), np.ones(rank(x) - 2, np.float32), steps)
    for position, axis in enumerate(range(2, rank(x))):
        centres = g.op("Add", g.cast(g.arange(g.op("Gather", new, position)), np.float32), 0.5)
        places = g.op("Max", g.op("Sub", g.op("Mul", centres, g.op("Gather", steps, position)), 0.5), 0.0)
        cells, last = g.cast(places, np.int64), g.op("Sub", g.size(x, axis), 1)
        low, high = (g.op("Gather", x, g.op("Min", g.op("Add", cells, n), last), axis=axis) for n in (0, 1))
        share = g.along(g.op("Sub", places, g.op("Floor", places)), axis, rank(x))
        x = g.op("Add", g.op("Mul", low, g.op("Sub", 1.0, share)), g.op("Mul", high, share))
    return x


def _whole_factors(x: Value, size: Value | None, scale: Numbers | None) -> Floats | None:
    """The factors by which an image grows, if they are whole numbers that are known now."""
    factors: Floats = ()
    if rank(x) == 4 and size is None and isinstance(scale, list):
        factors = scale * 2 if len(scale) == 1 else scale
    elif rank(x) == 4 and scale is None and (wanted := data(size)) is not None:
        factors = [int(new) / old for new, old in zip(wanted, sizes(x)[2:], strict=True) if old]
    return factors if len(factors) == 2 and all(factor in _EXACT_FACTORS for factor in factors) else None


def _resize(g: Builder, x: Value, factors: Floats, *, transform: str, **attrs: str) -> Value:
    if set(factors) == {1}:
        return x
    scales = np.array([1, 1, *factors], np.float32)
    resized = g.op("Resize", x, None, scales, coordinate_transformation_mode=transform, **attrs)
    return with_dims(resized, [*dims(x)[:2], None, None])


def _follows_convolution(x: Value | None) -> bool:
    for _ in range(6):  # A bias, a norm, an activation and a sum may lie between.
        if x is None or (node := x.producer()) is None or not node.inputs:
            return False
        if node.op_type == "Conv":
            return True
        x = node.inputs[0]
    return False
