"""Turns one photo's model outputs into detections, telling the families apart by shape and type alone."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ort_detops.errors import DetopsError
from ort_detops.recipe import Recipe

Array = NDArray[Any]
Mask = NDArray[np.bool_]

TABLE_WIDTHS = (6, 10)  # Class, score, and a box or four corners.
# SSD and the face detectors give fractions of the input. Most stay below this, and boxes in pixels don't.
LARGEST_FRACTION = 2.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Detection:
    """One object, in the upright photo's own pixels."""

    label: str
    class_id: int
    score: float
    box: tuple[float, float, float, float]
    """x1, y1, x2, y2, clipped to the photo. For a rotated box or a mask, the box around it."""
    corners: tuple[tuple[float, float], ...] | None = None
    """The four x, y corners of a rotated box."""
    mask: Mask | None = field(default=None, repr=False)
    """Height x width, true on the object."""


@dataclass(frozen=True)
class Frame:
    """Where the model's input lies on the photo, for models that are not told. Pairs are y, x."""

    size: Sequence[float]
    scale: Sequence[float]
    offset: Sequence[float]


def decode(
    outputs: Mapping[str, Array], recipe: Recipe, threshold: float, size: tuple[int, int], frame: Frame | None
) -> list[Detection]:
    """The detections that score `threshold` or more, best first. `size` is the photo's height and width."""
    arrays = [array for name, array in outputs.items() if not name.endswith(".counts")]
    table = next(filter(is_table, arrays), None)
    if table is not None:
        class_ids, scores, points = table[:, 0], table[:, 1], in_photo_pixels(table, frame)
        masks = next((a for a in arrays if len(a.shape) in (3, 4) and _are_masks(a, len(table))), None)
    elif found := _instances(arrays):
        (class_ids, scores, masks), points = found, None
    else:
        shapes = ", ".join(f"{name} {array.dtype}{list(array.shape)}" for name, array in outputs.items())
        raise DetopsError(
            f"the model's outputs are not detections: {shapes}. Expected rows of class, score and 4 or 8 "
            "coordinates, or masks with classes and scores. Was it saved without its post-processing or NMS?"
        )
    # Paddle marks an empty box with class -1, and pads an image without boxes with a row that scores 0.
    wanted = np.isfinite(class_ids + scores) & (class_ids >= 0) & (scores > 0) & (scores >= threshold)
    if points is not None:
        wanted &= np.isfinite(points).all(axis=(1, 2))
    detections = []
    for row in sorted(np.flatnonzero(wanted), key=lambda row: -scores[row]):
        class_id, mask = int(class_ids[row]), None
        if masks is not None and masks.ndim == 3:
            mask = _fitted(masks[row], size)
        elif masks is not None and points is not None:
            mask = _pasted(masks[row, min(class_id, masks.shape[1] - 1)], points[row], size)
        outline = points[row] if points is not None else _extent(mask)
        x1, y1, x2, y2 = np.clip([outline.min(axis=0), outline.max(axis=0)], 0, size[::-1]).ravel().tolist()
        detections.append(
            Detection(
                label=recipe.label(class_id),
                class_id=class_id,
                score=float(scores[row]),
                box=(x1, y1, x2, y2),
                corners=tuple(map(tuple, outline.tolist())) if len(outline) == 4 else None,
                mask=mask,
            )
        )
    return detections


def is_table(array: Array) -> bool:
    return array.dtype.kind == "f" and array.ndim == 2 and array.shape[1] in TABLE_WIDTHS


def in_photo_pixels(table: Array, frame: Frame | None) -> Array:
    """Each row's 2 or 4 points."""
    points = table[:, 2:].reshape(len(table), table.shape[1] // 2 - 1, 2).astype(np.float64)
    if frame is None:
        return points
    votes = np.where(points.max(axis=(1, 2)) > LARGEST_FRACTION, 1, -1)
    if votes[table[:, 1] > 0].sum() < 0:  # Rows that only pad score 0.
        points = points * frame.size[::-1]
    return (points - frame.offset[::-1]) / frame.scale[::-1]


def _are_masks(array: Array, count: int) -> bool:
    """Whole-photo masks are integers; old Mask R-CNN gives a square of probabilities per box and class."""
    if array.ndim == 3:
        return len(array) == count and array.dtype.kind in "iub"
    return len(array) == count and array.dtype.kind == "f" and array.shape[2] == array.shape[3]


def _instances(arrays: list[Array]) -> tuple[Array, Array, Array] | None:
    """SOLOv2's classes, scores and masks. With one object its count looks like a class, but comes earlier."""
    masks = next((array for array in arrays if array.ndim == 3), None)
    if masks is None:
        return None
    columns = [array for array in arrays if array.shape == (len(masks),)]
    class_ids = sorted((a for a in columns if a.dtype.kind in "iu"), key=lambda a: a.itemsize)
    scores = [array for array in columns if array.dtype.kind == "f"]
    return (class_ids[-1], scores[0], masks) if class_ids and scores else None


def _fitted(mask: Array, size: tuple[int, int]) -> Mask:
    """The graph recovers the photo's size from a rounded one, so it can be a few pixels out."""
    fitted = np.zeros(size, np.bool_)
    part = mask[: size[0], : size[1]]
    fitted[: part.shape[0], : part.shape[1]] = part > 0.5
    return fitted


def _pasted(square: Array, box: Array, size: tuple[int, int]) -> Mask:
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


def _extent(mask: Mask | None) -> Array:
    if mask is None or not mask.any():
        return np.zeros((2, 2))
    xs, ys = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
    return np.array([[xs[0], ys[0]], [xs[-1] + 1, ys[-1] + 1]], np.float64)
