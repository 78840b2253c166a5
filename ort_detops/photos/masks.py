"""Brings a model's masks to the photo's own size. Sizes are height and width."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Mask = NDArray[np.bool_]
Paste = Callable[[Array, Array, tuple[int, int]], Mask]
"""Takes a square of probabilities, the two corners of its box, and the photo's size."""


def fitted(mask: Array, size: tuple[int, int]) -> Mask:
    """Crop or pad a whole-photo mask, whose size the graph recovered from a rounded one."""
    result = np.zeros(size, np.bool_)
    part = mask[: size[0], : size[1]]
    result[: part.shape[0], : part.shape[1]] = part > 0.5
    return result


def sampled(mask: Array, rows: Array, columns: Array) -> Mask:
    """Take the cell of a coarse mask under each pixel. `rows` and `columns` are fractions of the mask."""
    ys, xs = (
        np.clip((fractions * cells).astype(np.int64), 0, cells - 1)
        for fractions, cells in zip((rows, columns), mask.shape, strict=True)
    )
    return np.asarray(mask[np.ix_(ys, xs)] > 0.5)


def assembled(weights: Array, prototypes: Array, box: Array, rows: Array, columns: Array) -> Mask:
    """Where the weighted sum of the prototypes, stretched bilinearly, is positive within the box.

    `rows` and `columns` are the photo's, as fractions of the prototypes.
    """
    logits, spans = np.tensordot(weights, prototypes, 1).astype(np.float32), []
    for axis, (fractions, (low, high)) in enumerate(zip((rows, columns), box.T[::-1], strict=True)):
        spans.append(slice(max(math.ceil(low), 0), max(math.ceil(high), 0)))
        cells = logits.shape[axis]
        source = np.clip(fractions[spans[-1]] * cells - 0.5, 0, cells - 1).astype(np.float32)
        shares = np.maximum(0, 1 - np.abs(source[:, None] - np.arange(cells, dtype=np.float32)))
        logits = logits @ shares.T if axis else shares @ logits
    mask = np.zeros((len(rows), len(columns)), np.bool_)
    mask[spans[0], spans[1]] = logits > 0
    return mask


def pasted(square: Array, box: Array, size: tuple[int, int]) -> Mask:
    """Stretch a box's probabilities over it as Paddle 1.x does: with a rim of zeros, to whole pixels."""
    cells = len(square) + 2
    centre, half = box.mean(axis=0), (box[1] - box[0]) / 2 * cells / len(square)
    spans, weights = [], []
    for low, high, limit in zip((centre - half)[::-1], (centre + half)[::-1], size, strict=True):
        start, length = math.trunc(low), max(math.trunc(high) - math.trunc(low) + 1, 1)
        span = slice(min(max(start, 0), limit), min(max(start + length, 0), limit))
        source = np.clip(
            (np.arange(span.start, span.stop) + 0.5 - start) * cells / length - 0.5, 0, cells - 1
        )
        spans.append(span)
        weights.append(np.maximum(0, 1 - np.abs(source[:, None] - np.arange(cells))))
    mask = np.zeros(size, np.bool_)
    mask[spans[0], spans[1]] = weights[0] @ np.pad(square, 1) @ weights[1].T > 0.5
    return mask


def resampled(square: Array, box: Array, size: tuple[int, int], *, threshold: float) -> Mask:
    """Stretch a box's probabilities over it as Paddle 2 and 3 do: bilinearly, with zeros around it."""
    mask, spans, weights = np.zeros(size, np.bool_), [], []
    for (low, high), pixels, cells in zip(box.astype(np.float32).T[::-1], size, square.shape, strict=True):
        if low == high:
            return mask
        source = (np.arange(pixels, dtype=np.float32) + 0.5 - low) / (high - low) * cells - 0.5
        near = np.flatnonzero((source > -1) & (source < cells))
        if not near.size:
            return mask
        spans.append(slice(near[0], near[-1] + 1))
        weights.append(np.maximum(0, 1 - np.abs(source[near, None] - np.arange(cells, dtype=np.float32))))
    mask[spans[0], spans[1]] = weights[0] @ (square @ weights[1].T) >= threshold
    return mask


def extent(mask: Mask | None) -> Array:
    """The two corners of the box around a mask."""
    if mask is None or not mask.any():
        return np.zeros((2, 2))
    xs, ys = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
    return np.array([[xs[0], ys[0]], [xs[-1] + 1, ys[-1] + 1]], np.float64)
