"""OpenCV's and Pillow's image resizing as standard ONNX nodes, for where the op PrepareImage can't serve.

ONNX's Resize lacks their area and Lanczos filters, rounds sizes down, and wants the whole photo as floats.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from ort_detops.graph import Graph, Value
from ort_detops.recipe import Interpolation

FLOAT, DOUBLE, INT64 = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64


def _triangle(g: Graph, distance: Value) -> Value:
    return g.op("Relu", g.op("Sub", 1.0, distance))


def _cubic(g: Graph, distance: Value, a: float) -> Value:
    def polynomial(first: float, *others: float) -> Value:
        total = g.constant(first)
        for coefficient in others:
            total = g.op("Add", g.op("Mul", total, distance), coefficient)
        return total

    distance = g.op("Min", distance, 2.0)
    near, far = polynomial(a + 2, -a - 3, 0, 1), polynomial(a, -5 * a, 8 * a, -4 * a)
    return g.op("Where", g.op("Less", distance, 1.0), near, far)


def _lanczos(g: Graph, distance: Value, lobes: int) -> Value:
    angle = g.op("Mul", g.op("Clip", distance, 1e-6, float(lobes)), math.pi)
    waves = g.op("Mul", g.op("Sin", angle), g.op("Sin", g.op("Div", angle, float(lobes))))
    return g.op("Div", waves, g.op("Mul", angle, angle))


Kernel = Callable[[Graph, Value], Value]

# OpenCV reads a fixed number of pixels each side, whatever the scale.
_NARROW: dict[str, tuple[Kernel, int]] = {
    "linear": (_triangle, 1),
    "cubic": (partial(_cubic, a=-0.75), 2),
    "lanczos": (partial(_lanczos, lobes=4), 4),
}
_WIDENING: dict[str, Kernel] = {
    "pillow_linear": _triangle,
    "pillow_cubic": partial(_cubic, a=-0.5),
    "pillow_lanczos": partial(_lanczos, lobes=3),
}


def prepare_image(
    g: Graph,
    pixels: Value,
    size: Value | None = None,
    scale: Value | None = None,
    pads: Value | None = None,
    *,
    interpolation: Interpolation,
    round_levels: bool,
    channels: Sequence[int],
    mean: Sequence[float],
    std: Sequence[float],
    fill: Sequence[float],
) -> Value:
    """`ops.prepare_image` in standard nodes. Here the pixels may also be floats."""
    old = g.op("Cast", g.op("Shape", pixels, end=2), to=DOUBLE)
    if size is not None:
        scale = g.op("Div", g.op("Cast", size, to=DOUBLE), old)
    if scale is None:
        planes = g.op("Cast", g.op("Transpose", pixels, perm=[2, 0, 1]), to=FLOAT)
    else:
        planes = _resize(g, pixels, g.op("Cast", scaled_size(g, old, scale), to=INT64), scale, interpolation)
        planes = whole_levels(g, planes) if round_levels else planes
    if list(channels) != [0, 1, 2] or pixels.shape is None or pixels.shape[2] != 3:
        planes = g.op("Gather", planes, list(channels))
    if any(mean):
        planes = g.op("Sub", planes, _per_plane(mean))
    if set(std) != {1}:
        planes = g.op("Div", planes, _per_plane(std))
    return g.op("Unsqueeze", planes if pads is None else _padded(g, planes, pads, fill), axes=[0])


def scaled_size(g: Graph, size: Value, scale: Value) -> Value:
    """The size that OpenCV gives an image for a scale. All three are doubles."""
    return g.op("Max", g.op("Round", g.op("Mul", size, scale)), 1.0)


def whole_levels(g: Graph, planes: Value) -> Value:
    return g.op("Clip", g.op("Round", planes), 0.0, 255.0)


def _per_plane(values: Sequence[float]) -> NDArray[np.float32]:
    return np.array(values, np.float32).reshape(3, 1, 1)


def _padded(g: Graph, planes: Value, pads: Value, fill: Sequence[float]) -> Value:
    each_axis = g.op("Gather", g.op("Concat", pads, [0], axis=0), [4, 0, 1, 4, 2, 3])
    if len(set(fill)) == 1:
        return g.op("Pad", planes, each_axis, float(fill[0]))
    apart = (g.op("Pad", g.op("Gather", planes, [i]), each_axis, float(fill[i])) for i in range(3))
    return g.op("Concat", *apart, axis=0)


def _resize(g: Graph, image: Value, size: Value, scale: Value, method: Interpolation) -> Value:
    """H x W x C of any type to float C x `size`. `size` (int64) and `scale` (double) are pairs, y first."""

    def resample(rows: Value, old: Value, axis: int) -> Value:
        step = g.op("Reciprocal", g.op("Gather", scale, axis))
        return _resample_rows(g, rows, old, g.op("Gather", size, axis), step, method)

    return _along_each_axis(g, image, size, resample)


def warp(g: Graph, image: Value, size: tuple[int, int], scale: Value, shift: Value) -> Value:
    """OpenCV's linear `warpAffine` for a scale and a shift, with zeros outside. Otherwise as `_resize`."""

    def resample(rows: Value, old: Value, axis: int) -> Value:
        numbers, back = (
            np.arange(size[axis], dtype=np.float64)[:, None],
            g.op("Neg", g.op("Gather", shift, axis)),
        )
        terms = [g.constant(numbers), back] if axis else [g.op("Add", numbers, back)]
        sources = _as_opencv_rounds(g, terms, g.op("Gather", scale, axis))
        taps = g.op("Add", g.op("Cast", g.op("Floor", sources), to=INT64), [0, 1])
        distances = g.op("Abs", g.op("Cast", g.op("Sub", sources, g.op("Cast", taps, to=DOUBLE)), to=FLOAT))
        within = g.op("Clip", taps, 0, g.op("Sub", old, 1))
        return _blend(
            g, rows, within, g.op("Where", g.op("Equal", taps, within), _triangle(g, distances), 0.0)
        )

    return _along_each_axis(g, image, g.constant(size), resample)


def _as_opencv_rounds(g: Graph, terms: list[Value], scale: Value) -> Value:
    """`sum(terms) / scale`: each term to the nearest 1024th of a pixel, and the sum to the nearest 32nd."""
    total = g.constant(np.float64(16))
    for term in terms:
        total = g.op("Add", total, g.op("Round", g.op("Mul", g.op("Div", term, scale), 1024.0)))
    return g.op("Div", g.op("Floor", g.op("Div", total, 32.0)), 32.0)


def _along_each_axis(
    g: Graph, image: Value, size: Value, resample: Callable[[Value, Value, int], Value]
) -> Value:
    """`resample` takes rows, their number and the axis that they run across, and makes the new rows."""
    rows = g.op("Flatten", image, axis=1)
    for axis in range(2):
        # Each pass blends whole rows, then turns the image: H, W*C -> W, C*h -> C*h, w.
        turned = g.op("Transpose", resample(rows, g.op("Gather", g.op("Shape", image), axis), axis))
        if axis == 0:
            rows = g.op("Reshape", turned, g.op("Concat", g.op("Shape", image, start=1, end=2), [-1], axis=0))
    return g.op("Reshape", turned, g.op("Concat", g.op("Shape", image, start=2), size, axis=0))


def _blend(g: Graph, rows: Value, taps: Value, weights: Value) -> Value:
    """For each row of `taps`, the sum of those rows with those weights."""
    nearby = g.op("Cast", g.op("Gather", rows, taps), to=FLOAT)
    return g.op("Squeeze", g.op("MatMul", g.op("Unsqueeze", weights, axes=[1]), nearby), axes=[1])


def _resample_rows(
    g: Graph, rows: Value, old: Value, new: Value, step: Value, method: Interpolation
) -> Value:
    """`step` is the source rows per result row."""
    numbers = g.op("Cast", g.op("Range", 0, new, 1), to=DOUBLE)
    last = g.op("Sub", old, 1)
    if method in ("nearest", "pillow_nearest"):
        source = g.op("Mul", g.op("Add", numbers, 0.0 if method == "nearest" else 0.5), step)
        return g.op("Cast", g.op("Gather", rows, g.op("Min", g.op("Cast", source, to=INT64), last)), to=FLOAT)
    centres = g.op("Unsqueeze", g.op("Sub", g.op("Mul", g.op("Add", numbers, 0.5), step), 0.5), axes=[1])

    def distance_to(sources: Value) -> Value:
        return g.op("Abs", g.op("Cast", g.op("Sub", centres, g.op("Cast", sources, to=DOUBLE)), to=FLOAT))

    def normalized(weights: Value) -> Value:
        return g.op("Div", weights, g.op("ReduceSum", weights, axes=[1]))

    if method in _NARROW:
        kernel, reach = _NARROW[method]
        above = g.op("Cast", g.op("Add", centres, 1.0), to=INT64)  # Never negative, so the cast rounds down.
        taps = g.op("Add", above, list(range(-reach, reach)))
        return _blend(g, rows, g.op("Clip", taps, 0, last), normalized(kernel(g, distance_to(taps))))
    distance, width = distance_to(g.op("Range", 0, old, 1)), g.op("Cast", step, to=FLOAT)
    if method == "area":  # How much of each source row the result row covers.
        overlap = g.op("Sub", g.op("Mul", g.op("Add", width, 1.0), 0.5), distance)
        weights = g.op("Clip", overlap, 0.0, g.op("Min", width, 1.0))
    else:
        weights = _WIDENING[method](g, g.op("Div", distance, g.op("Max", width, 1.0)))
    return g.op("MatMul", normalized(weights), g.op("Cast", rows, to=FLOAT))
