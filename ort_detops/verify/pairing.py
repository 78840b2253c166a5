"""Pairs the detections of two runs one to one, in time that grows about as their number does."""

from bisect import bisect_left, bisect_right
from collections import defaultdict

import numpy as np

from ort_detops.verify.tables import COORDINATES, LABEL, Array, Table
from ort_detops.verify.tolerance import (
    FLOAT16_SCORE,
    FLOAT16_SHARE_OF_BOX,
    FLOAT16_SHARE_OF_COORDINATE,
    Tolerance,
)
from ort_detops.verify.values import finite

_NEIGHBOURS = 16  # On each side. They are tried first, so that a heap of like rows isn't searched for each.
_TINY = 1e-12


def pair_rows(found: Table, wanted: Table, tolerance: Tolerance, pixel: float) -> Array:
    """Give each wanted row the nearest free row of its image and label that is within the tolerance.

    Returns the numbers of the found rows above those of their partners. `pixel` is in the boxes' units.
    """
    mine, theirs = (finite(table.rows)[:, LABEL + 1 :] for table in (found, wanted))
    limits = _limits(wanted, tolerance, pixel)
    # Rows that are close in every column are close in a weighted sum of them, and sums can be sorted. The
    # square roots keep boxes on a grid from having equal sums.
    columns = np.arange(theirs.shape[1])
    weights = np.sqrt(2 + columns) / (np.median(limits, axis=0) + _TINY if len(limits) else 1)
    places, wanted_places = (rows.clip(-1e30, 1e30) @ weights for rows in (mine, theirs))
    reaches = limits @ weights + np.abs(wanted_places) * _TINY

    free: dict[tuple[int, float], list[tuple[float, int]]] = defaultdict(list)
    for row, group in enumerate(_groups(found)):
        free[group].append((float(places[row]), row))
    for candidates in free.values():
        candidates.sort()

    pairs = []
    for row, group in enumerate(_groups(wanted)):
        if wanted.images[row] < 0:
            continue
        candidates, place, reach = free[group], float(wanted_places[row]), float(reaches[row])
        start, middle = bisect_left(candidates, (place - reach,)), bisect_left(candidates, (place,))
        stop = bisect_right(candidates, (place + reach, len(mine)))
        neighbours = max(start, middle - _NEIGHBOURS), min(stop, middle + _NEIGHBOURS)
        for low, high in dict.fromkeys([neighbours, (start, stop)]):
            numbers = [number for _, number in candidates[low:high]]
            if numbers and (nearest := _nearest(mine[numbers], theirs[row], limits[row])) is not None:
                pairs.append((candidates.pop(low + nearest)[1], row))
                break
    return np.array(pairs, np.int64).reshape(-1, 2).T


def _groups(table: Table) -> list[tuple[int, float]]:
    return list(zip(table.images.tolist(), finite(table.rows[:, LABEL]).tolist(), strict=True))


def _limits(wanted: Table, tolerance: Tolerance, pixel: float) -> Array:
    """For each row, how far its score and each of its coordinates may be off."""
    limits = np.full(wanted.rows.shape, min(tolerance.pixels * pixel, 1e20))
    score = min(tolerance.score, 1e20)
    if tolerance.float16:
        boxes = np.nan_to_num(wanted.boxes(), posinf=0, neginf=0)
        longer_sides = np.abs(boxes[:, 2:] - boxes[:, :2]).max(axis=1, keepdims=True)
        largest = np.abs(boxes).max(axis=1, keepdims=True)
        limits += FLOAT16_SHARE_OF_BOX * longer_sides + FLOAT16_SHARE_OF_COORDINATE * largest
        score += FLOAT16_SCORE
    return np.column_stack([np.full(len(limits), score), limits[:, COORDINATES]])


def _nearest(candidates: Array, row: Array, limits: Array) -> int | None:
    errors = np.abs(candidates - row)
    distances = np.where((errors <= limits).all(axis=1), errors @ (1 / (limits + _TINY)), np.inf)
    best = int(distances.argmin())
    return best if distances[best] < np.inf else None
