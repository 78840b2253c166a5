"""Inputs on which to try a model that we know only by its graph."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx_ir as ir

from ort_detops.errors import DetopsError

from ..folding import Array

_SIDE = 640  # A multiple of every common stride.
_ROWS = 16
_MAX_ELEMENTS = 1 << 28
_MOST_CHANNELS = 4  # A last axis this short holds an image's colours.

# Inputs of ONNX's detection ops, as the op and the input's position.
_NMS_BOXES = ("NonMaxSuppression", 0)
_NMS_MOST_BOXES = ("NonMaxSuppression", 2)
_NMS_THRESHOLDS = (("NonMaxSuppression", 3), ("NonMaxSuppression", 4))
_ROI_ALIGN_IMAGES = (("RoiAlign", 2), ("RoiAlign", 3))  # In ONNX's op, and in ours.


def make_feeds(
    graph: ir.Graph, given: Mapping[str, Array] | Array, shapes: Mapping[str, Sequence[int]]
) -> dict[str, Array]:
    """The `given` arrays, and seeded ones for the other inputs."""
    inputs = {str(value.name): value for value in graph.inputs}
    if isinstance(given, np.ndarray):
        given = {next(iter(inputs), ""): given}
    if unknown := [name for name in (*given, *shapes) if name not in inputs]:
        raise DetopsError(f"The model has no input {unknown[0]!r}; it has {', '.join(map(repr, inputs))}.")
    fixed = {**shapes, **{name: array.shape for name, array in given.items()}}
    named = {
        dim.value: size
        for name, shape in fixed.items()
        for dim, size in zip(inputs[name].shape or (), shape, strict=False)
        if isinstance(dim, ir.SymbolicDim) and dim.value
    }
    wanted = [value for name, value in inputs.items() if name not in given and not value.is_initializer()]
    for value in sorted(wanted, key=lambda value: -len(value.shape or ())):  # Images settle the batch.
        if not isinstance(value.type, ir.TensorType) or (value.shape is None and value.name not in fixed):
            raise DetopsError(
                f"The input {value.name!r} is not a tensor of known rank. Give it with --input."
            )
        if value.name not in fixed:
            fixed[str(value.name)] = _guessed_shape(value, named)
    image = next((shape for shape in fixed.values() if len(shape) >= 3), (_SIDE, _SIDE))
    size = image[-3:-1] if image[-1] <= _MOST_CHANNELS else image[-2:]
    random = np.random.default_rng(0)
    made = {str(value.name): _drawn(value, fixed[str(value.name)], size, random) for value in wanted}
    return made | {name: _typed(array, inputs[name]) for name, array in given.items()}


def _typed(array: Array, value: ir.Value) -> Array:
    """Convert an array to the input's precision. NumPy's default float64 and int64 are rarely meant."""
    dtype = array.dtype if value.dtype is None else value.dtype.numpy()
    return array.astype(dtype, copy=False) if dtype.kind == array.dtype.kind else array


def _guessed_shape(value: ir.Value, named: dict[str, int]) -> list[int]:
    dims = list(value.shape or ())
    if len(dims) == 4:
        guesses = [1, _SIDE, _SIDE, 3] if dims[3] in (1, 3) else [1, 3, _SIDE, _SIDE]
    elif len(dims) == 3:
        guesses = [3, _SIDE, _SIDE] if _slot(value) is None else [1, _ROWS, _ROWS]
    else:
        is_list_of_boxes = dims[1:] in ([4], [5]) or _slot(value) in _ROI_ALIGN_IMAGES
        guesses = [_ROWS if is_list_of_boxes else 1, 2][: len(dims)] + [1] * (len(dims) - 2)
    return [_size(dim, guess, named) for dim, guess in zip(dims, guesses, strict=True)]


def _size(dim: int | ir.SymbolicDim, guess: int, named: dict[str, int]) -> int:
    """The size to give an axis. Axes of one name all get the first guess for it."""
    if isinstance(dim, int):
        return dim if dim >= 0 else guess
    return named.setdefault(dim.value, guess) if dim.value else guess


def _slot(value: ir.Value) -> tuple[str, int] | None:
    """The detection op that reads the value directly, if one does, and as which input."""
    ops = ("NonMaxSuppression", "RoiAlign")
    return next(((use.node.op_type, use.idx) for use in value.uses() if use.node.op_type in ops), None)


def _drawn(value: ir.Value, shape: Sequence[int], size: Sequence[int], random: np.random.Generator) -> Array:
    """Plausible content for an input, by its name, shape and reader. `size` is the image's."""
    assert value.dtype is not None
    dtype, name, slot = value.dtype.numpy(), str(value.name).lower(), _slot(value)
    if np.prod(shape, dtype=float) > _MAX_ELEMENTS or min(shape, default=0) < 0:
        raise DetopsError(f"Cannot generate {value.name!r} of shape {list(shape)}. Give it with --input.")
    last = shape[-1] if shape else 1
    content: Array | float
    if slot == _NMS_MOST_BOXES:
        content = 100
    elif slot in _NMS_THRESHOLDS:
        content = 0.5
    elif "scale" in name and len(shape) <= 2:
        content = 1
    elif len(shape) <= 2 and last in (2, 3) and any(word in name for word in ("shape", "size", "info")):
        content = np.array([*size, 1][:last])
    elif dtype.kind == "f" and len(shape) in (2, 3) and last in (4, 5):
        # Boxes. Of five columns, the first is the box's image.
        extent = 100 if slot == _NMS_BOXES else min(size)
        corners = random.uniform(0, extent, (*shape[:-1], 2, 2))
        boxes = np.sort(corners, axis=-2).reshape(*shape[:-1], 4)
        content = np.concatenate([np.zeros((*shape[:-1], last - 4)), boxes], axis=-1)
    elif dtype.kind == "f" or dtype == np.uint8:
        content = random.random(shape, np.float32) * (255 if dtype == np.uint8 else 1)
    else:
        content = 0
    return np.broadcast_to(content, shape).astype(dtype, order="C")
