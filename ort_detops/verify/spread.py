"""Holds a quantised model to the spread of Paddle's own answers.

An activation that lies within rounding error of a quantisation step falls on either side, and each one that
flips makes later ones flip. So two sound runs of a deep network have no detection in common to 0.1 pixel.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np

from ort_detops.outputs import Outputs, OutputsError
from ort_detops.verify.comparing import Comparison, Spread
from ort_detops.verify.tables import COORDINATES, LABEL, SCORE, Array, Layout, Table, find_layout, overlaps

Run = Mapping[str, Array]

PLAIN = "with its optimiser off"

_SAME_OBJECT = 0.5  # The IoU from which two boxes count as one, as for AP50.
_LEAST_WEIGHT = 0.5  # Of a box that scores 0.5 in both runs. Where all are faint, losing one is no upheaval.
_NEGLIGIBLE = 0.005  # A few runs may by chance all keep a faint box that other rounding would lose.
_UNRELATED = 0.6  # A run this far from the plain one has gone wrong in Paddle, and would excuse anything.


def held_to_spread(
    strict: Comparison, got: Run, expected: Run, other_runs: Mapping[str, Run], description: Outputs | None
) -> Comparison:
    """Let a model that `strict` fails pass if it is as near to a run of Paddle's as those are to each other.

    `expected` is Paddle's plain run. Either way, the result has both figures.
    """
    names = [name for name in expected if all(name in run for run in other_runs.values())]
    expected = {name: expected[name] for name in names}
    layout = find_layout(expected, description)
    related = {
        mode: run for mode, run in other_runs.items() if disagreement(run, expected, layout) < _UNRELATED
    }
    runs = {PLAIN: expected} | {mode: {name: run[name] for name in names} for mode, run in related.items()}
    ours = {mode: disagreement(got, run, layout) for mode, run in runs.items()}
    nearest = min(ours, key=ours.__getitem__)
    paddles = max((disagreement(*pair, layout) for pair in combinations(runs.values(), 2)), default=0.0)
    spread = Spread(ours[nearest], paddles, nearest)
    if strict:
        return replace(strict, spread=spread)
    if spread.paddles > 0 and spread.ours <= max(spread.paddles, _NEGLIGIBLE):
        return Comparison(evidence=strict.evidence, spread=spread)
    if 2 * len(related) < len(other_runs):
        doubt = "inconclusive: most of Paddle's own runs have little in common with its plain one"
        return Comparison(doubt=doubt, evidence=strict.evidence, spread=spread)
    return replace(strict, spread=spread)


def disagreement(got: Run, expected: Run, layout: Layout | None) -> float:
    """How far two runs are apart: 0 if they are the same, and 1 if they have nothing in common.

    For detectors it is the share of the detections' weight that has no counterpart. For other models it is
    the sum of the errors over the sum of the values, in the output where that is largest.
    """
    if any(name not in got for name in expected):
        return 1.0
    if layout is None:
        return max(_value_disagreement(got[name], array) for name, array in expected.items())
    try:
        return _table_disagreement(layout.read(got), layout.read(expected))
    except OutputsError:
        return 1.0


def _value_disagreement(got: Array, expected: Array) -> float:
    if got.shape != expected.shape or not np.array_equal(np.isfinite(got), np.isfinite(expected)):
        return 1.0
    mine, theirs = (array[np.isfinite(array)].astype(np.float64) for array in (got, expected))
    total = np.abs(mine).sum() + np.abs(theirs).sum()
    return float(np.abs(mine - theirs).sum() / total) if total else 0.0


def _table_disagreement(found: Table, wanted: Table) -> float:
    """A detection weighs its score squared, so that a crowd of faint ones can't hide a wrong sure one.

    A pair shares the lesser of its weights, times its overlap.
    """
    if np.isfinite(wanted.rows).all() and not np.isfinite(found.rows).all():
        return 1.0
    mine, theirs = (
        np.nan_to_num(table.rows[:, SCORE]) ** 2 * (table.images >= 0) for table in (found, wanted)
    )
    found_boxes, wanted_boxes = found.boxes(), wanted.boxes()
    has_boxes = wanted.rows[:, COORDINATES].size > 0
    is_free, shared = found.images >= 0, 0.0
    for row in sorted(np.flatnonzero(theirs), key=lambda row: -theirs[row]):
        is_alike = (found.images == wanted.images[row]) & (found.rows[:, LABEL] == wanted.rows[row, LABEL])
        others = np.flatnonzero(is_free & is_alike)
        overlap = overlaps(wanted_boxes[row], found_boxes[others]) if has_boxes else np.ones(len(others))
        if has_boxes:  # A box without area overlaps nothing, not even itself.
            overlap[(found_boxes[others] == wanted_boxes[row]).all(axis=1)] = 1
        others, overlap = others[overlap >= _SAME_OBJECT], overlap[overlap >= _SAME_OBJECT]
        gains = np.minimum(mine[others], theirs[row]) * overlap
        gains *= [_likeness(found, other, wanted, int(row)) for other in others.tolist()]
        if gains.max(initial=0) > 0:
            is_free[others[gains.argmax()]] = False
            shared += gains.max()
    total = mine.sum() + theirs.sum()
    return round(float((total - 2 * shared) / max(total, _LEAST_WEIGHT)), 9)


def _likeness(found: Table, other: int, wanted: Table, row: int) -> float:
    """How alike the masks and extras of two detections are, from 0 to 1."""
    likeness = 1.0
    for mine, theirs in zip(
        (found.masks, *found.extras.values()), (wanted.masks, *wanted.extras.values()), strict=True
    ):
        if mine is not None and theirs is not None:
            likeness *= 1 - _value_disagreement(np.asarray(mine[other : other + 1]), theirs[row : row + 1])
    return likeness
