"""Decides whether two runs of a model gave the same results."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SCORE_TOLERANCE = 1e-3
PIXEL_TOLERANCE = 0.1
FRACTION_TOLERANCE = PIXEL_TOLERANCE / 300  # For coordinates that run from 0 to 1.
PAIRED_SHARE = 0.97  # Rounding may flip a box that sits on a threshold.
DIFFERING_SHARE = 0.01  # Of another output's values that are not zero. It may flip a mask's pixel too.


def find_detections(outputs: Sequence[Array]) -> int | None:
    """Return the position of the output whose rows are a class, a score and some corners."""
    for position, output in enumerate(outputs):
        is_table = output.ndim == 2 and output.shape[1] in (6, 10) and output.dtype.kind == "f"
        if is_table and np.array_equal(output[:, 0], np.round(output[:, 0])):
            return position
    return None


def find_counts(outputs: Sequence[Array], rows: int) -> int | None:
    """Return the position of the output that says how many of the rows each image has."""
    for position, output in enumerate(outputs):
        if output.dtype.kind == "i" and output.ndim <= 1 and output.sum() == rows:
            return position
    return None


def pair_rows(
    got: Array, wanted: Array, got_counts: Array, wanted_counts: Array
) -> tuple[list[int], list[int]]:
    """Pair detections of the same image one to one, in any order. Return the rows of each side."""
    in_pixels = np.abs(wanted[:, 2:]).max(initial=0) > 4
    limits = np.full(wanted.shape[1], PIXEL_TOLERANCE if in_pixels else FRACTION_TOLERANCE)
    limits[:2] = 0.5, SCORE_TOLERANCE
    got_images = np.repeat(np.arange(got_counts.size), got_counts)
    wanted_images = np.repeat(np.arange(wanted_counts.size), wanted_counts)
    is_free = np.ones(len(got), bool)
    got_rows, wanted_rows = [], []
    for index, row in enumerate(wanted):
        is_close = np.isclose(got, row, rtol=1e-4, atol=limits, equal_nan=True).all(axis=1)
        candidates = np.flatnonzero(is_free & is_close & (got_images == wanted_images[index]))
        if candidates.size:
            nearest = int(candidates[np.abs(got[candidates] - row).sum(axis=1).argmin()])
            is_free[nearest] = False
            got_rows.append(nearest)
            wanted_rows.append(index)
    return got_rows, wanted_rows


def compare_values(got: Array, wanted: Array) -> str:
    if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
        return f"is {got.dtype}{list(got.shape)}, not {wanted.dtype}{list(wanted.shape)}"
    if wanted.dtype.kind == "f":
        differing = np.count_nonzero(~np.isclose(got, wanted, rtol=1e-3, atol=2e-3, equal_nan=True))
    else:
        differing = np.count_nonzero(got != wanted)
    if differing > DIFFERING_SHARE * np.count_nonzero(wanted):
        return f"differs in {differing} of {wanted.size} values"
    return ""


def find_difference(got: Sequence[Array], wanted: Sequence[Array]) -> str:
    """Return the first way in which two lists of outputs differ, or "" if they match."""
    if len(got) < len(wanted):
        return f"{len(got)} outputs, not {len(wanted)}"
    remaining = {position: (got[position], output) for position, output in enumerate(wanted)}
    table = find_detections(wanted)
    if table is not None:
        got_table, wanted_table = remaining.pop(table)
        counts = find_counts(wanted, len(wanted_table))
        got_counts, wanted_counts = np.array([len(got_table)]), np.array([len(wanted_table)])
        if counts is not None:
            got_counts, wanted_counts = remaining.pop(counts)
        if got_table.shape[1:] != wanted_table.shape[1:]:
            return f"the detections are {list(got_table.shape)}, not {list(wanted_table.shape)}"
        if got_counts.shape != wanted_counts.shape or got_counts.sum() != len(got_table):
            return f"the counts are {got_counts} for {len(got_table)} detections, not {wanted_counts}"
        got_rows, wanted_rows = pair_rows(got_table, wanted_table, got_counts, wanted_counts)
        if len(got_rows) < PAIRED_SHARE * max(len(got_table), len(wanted_table)):
            return f"{len(got_rows)} of {len(got_table)} detections pair up with Paddle's {len(wanted_table)}"
        for position, (mine, theirs) in remaining.items():
            has_a_row_each = mine.shape[:1] == (len(got_table),) and theirs.shape[:1] == (len(wanted_table),)
            if has_a_row_each:  # Masks or embeddings.
                remaining[position] = mine[got_rows], theirs[wanted_rows]
    for position, (mine, theirs) in remaining.items():
        if difference := compare_values(mine, theirs):
            return f"output {position} {difference}"
    return ""
