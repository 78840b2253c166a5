"""Finds the unpaired detections that float16's rounding explains.

It can tip a score over the model's threshold or over the cut of a top-k, and change whom NMS suppresses.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ort_detops.verify.tables import COORDINATES, LABEL, SCORE, Array, Table, overlaps
from ort_detops.verify.ties import are_boxes, is_cut
from ort_detops.verify.tolerance import FLOAT16_SCORE, Tolerance

_SHARE = 0.1  # Of an image's detections. Rounding flips few of them, and a fault changes most.
_FEW = 2  # So many may cross the threshold, however few the image has.
_SAME_OBJECT = 0.3  # The IoU from which NMS may suppress a box.
_ALWAYS_SUPPRESSED = 0.85  # No NMS threshold in use is this high.
_SAME_PLACE = 0.95
_RIVALS_SCORE = 0.05
_SURE = 0.5  # A threshold that we don't know is taken to be lower.
_ERRORS_TO_CUT = 3  # A score may have moved by this many times the largest error among the pairs.


class Borderline(NamedTuple):
    gained: Sequence[int] = ()
    lost: Sequence[int] = ()
    by_nms: int = 0
    """How many of the flips took another box to explain."""


@dataclass(frozen=True)
class _Side:
    """One run's rows of one image."""

    numbers: Array
    labels: Array
    scores: Array
    boxes: Array
    is_unpaired: Array

    @classmethod
    def of(cls, table: Table, image: int, unpaired: Sequence[int]) -> "_Side":
        numbers = np.flatnonzero(table.images == image)
        labels, scores = table.rows[numbers, LABEL], table.rows[numbers, SCORE]
        return cls(numbers, labels, scores, table.boxes()[numbers], np.isin(numbers, unpaired))

    def has_twin(self, row: int) -> bool:
        alike = self.boxes[(self.labels == self.labels[row]) & (self.numbers != self.numbers[row])]
        return bool((overlaps(self.boxes[row], alike) >= _SAME_PLACE).any())


def borderline_rows(
    found: Table,
    wanted: Table,
    extra: Sequence[int],
    missing: Sequence[int],
    tolerance: Tolerance,
    score_error: float,
) -> Borderline:
    """Those of one image's extra and missing rows that rounding explains. `score_error` is the pairs'."""
    image = int(found.images[extra[0]] if extra else wanted.images[missing[0]])
    mine, theirs = _Side.of(found, image, extra), _Side.of(wanted, image, missing)
    if max(len(extra), len(missing)) > max(_FEW, _SHARE * len(theirs.numbers)):
        return Borderline()
    is_full = is_cut(found, wanted, image, tolerance.top_k)
    lowest = np.nan_to_num(np.concatenate([mine.scores, theirs.scores]), nan=np.inf).min()
    cut = lowest + min(FLOAT16_SCORE, tolerance.score + _ERRORS_TO_CUT * score_error)

    def has_crossed(side: _Side, row: int, other: _Side) -> bool:
        score = side.scores[row]
        overlap = overlaps(side.boxes[row], other.boxes[other.is_unpaired])
        # A box that comes back moved or relabelled has crossed nothing. Only among the faint boxes at the
        # end of a top-k does one place often have several labels.
        if (overlap >= _SAME_OBJECT).any() and not (is_full and score < _SURE):
            return False
        if is_full:
            return bool(score <= cut)
        if tolerance.score_threshold is None:
            return bool(score <= cut and score < _SURE)
        return bool(abs(score - tolerance.score_threshold) <= FLOAT16_SCORE)

    def explained(side: _Side, rows: Sequence[int], other: _Side) -> tuple[list[int], list[int]]:
        crossed = [row for row in rows if has_crossed(side, row, other)]
        contested = [row for row in rows if row not in crossed and _has_rival(side, row, other)]
        if len(contested) > max(1, _SHARE * len(theirs.numbers)):
            contested = []
        return side.numbers[crossed + contested].tolist(), contested

    is_sound = np.isfinite(found.rows[mine.numbers]).all(axis=1) & (mine.scores > 0)
    if found.rows[:, COORDINATES].size:
        is_sound &= are_boxes(mine.boxes, theirs.boxes)
    gained, gained_by_nms = explained(mine, _without_copies(mine, is_sound, theirs), theirs)
    was_sound = np.isfinite(wanted.rows[theirs.numbers]).all(axis=1)
    lost, lost_by_nms = explained(theirs, np.flatnonzero(theirs.is_unpaired & was_sound).tolist(), mine)
    return Borderline(gained, lost, max(len(gained_by_nms), len(lost_by_nms)))


def _without_copies(mine: _Side, is_sound: Array, theirs: _Side) -> list[int]:
    """The sound extra rows. One that repeats another counts only if the reference repeats boxes too."""
    rows: list[int] = np.flatnonzero(mine.is_unpaired & is_sound).tolist()
    single = [row for row in rows if not mine.has_twin(row)]
    if len(single) < len(rows) and any(map(theirs.has_twin, range(len(theirs.numbers)))):
        return rows  # As a model without NMS does.
    return single


def _has_rival(side: _Side, row: int, other: _Side) -> bool:
    """Whether a box of the other run could have suppressed this row there."""
    score, overlap = side.scores[row], overlaps(side.boxes[row], other.boxes)
    is_rival = (other.labels == side.labels[row]) & (other.scores >= score - _RIVALS_SCORE)
    is_rival &= overlap >= _SAME_OBJECT
    # A rival that both runs keep must be near the NMS threshold. One without a partner has swapped places
    # with this row; but beside a sure box it is that box, moved by a fault.
    is_rival &= np.where(other.is_unpaired, score < _SURE, overlap < _ALWAYS_SUPPRESSED)
    return bool(is_rival.any())
