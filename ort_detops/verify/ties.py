"""Finds the unpaired detections that a tie explains, or that float16's rounding does.

Rounding decides two things among equal scores, and nothing else: which rows stay above the cut of a top-k,
and which of two overlapping boxes of one class survives NMS.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from ort_detops.verify.tables import LABEL, SCORE, Array, Table, overlaps
from ort_detops.verify.tolerance import FLOAT16_SCORE

_EQUAL = 1e-5  # Scores this close, relatively, may change places from rounding alone.
_FEWEST_EQUAL = 3  # Fewer equal scores are no sign of a tie: a box that is merely wrong keeps its score too.
_SURE = 0.999  # Above this, the scores of separate objects are equal too.
_RIVALS_OVERLAP = 0.1  # The lowest NMS threshold in use, which is that of rotated boxes.
_NEIGHBOURS = 64  # On each side. They are tried first, so that a crowd isn't searched for each row.
_FARTHEST = 8  # A picture is at most this many times as large as the part in which boxes were expected.

_FLOAT16_SHARE = 0.1  # Of an image's detections. Rounding flips few of them, and a fault changes most.
_FLOAT16_RIVALS_OVERLAP = 0.3
_FLOAT16_RIVALS_SCORE = 0.05
_DOUBTFUL = 0.5  # Models drop the scores below a threshold, which is lower than this.


def tied_pairs(found: Table, wanted: Table, extra: Sequence[int], missing: Sequence[int]) -> dict[int, int]:
    """For each missing row of one image that a tie explains, the extra row that took its place."""
    if not extra or not missing:
        return {}
    image = wanted.images[missing[0]]
    peers = np.flatnonzero((wanted.images == image) & np.isfinite(wanted.rows).all(axis=1))
    if len(peers) < _FEWEST_EQUAL:
        return {}
    peers = peers[np.argsort(wanted.rows[peers, SCORE])]
    scores, found_boxes, wanted_boxes = wanted.rows[peers, SCORE], found.boxes(), wanted.boxes()
    stand_ins = np.array(_plausible(found, extra, wanted_boxes[peers]), np.int64)
    stand_ins = stand_ins[np.argsort(found.rows[stand_ins, SCORE])]
    stand_in_scores = found.rows[stand_ins, SCORE]

    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for score, lost in _by_score(wanted, missing):
        tie = _equal_to(scores, score)
        if not 0 < score < _SURE or tie.stop - tie.start < _FEWEST_EQUAL:
            continue
        others = [row for row in stand_ins[_equal_to(stand_in_scores, score)].tolist() if row not in taken]
        if tie.start == 0:  # At the cut, any place that scores the same could have stayed.
            labels, places = set(wanted.rows[peers[tie], LABEL].tolist()), _places(wanted_boxes[lost])
            # A lost box that comes back under another label has not given way to another place.
            is_new = ~np.isin(_places(found_boxes[others]), places)
            rivals_at_cut = (row for row in compress(others, is_new) if found.rows[row, LABEL] in labels)
            swaps = dict(zip(lost, rivals_at_cut, strict=False))
        else:
            swaps, rivals = {}, _by_label(found, others)
            for label, rows in _by_label(wanted, lost).items():
                swaps.update(_overlapping_pairs(wanted_boxes, rows, found_boxes, rivals[label]))
        pairs |= swaps
        taken.update(swaps.values())
    return pairs


def borderline_rows(
    found: Table, wanted: Table, extra: Sequence[int], missing: Sequence[int]
) -> tuple[list[int], list[int]]:
    """The extra rows and the missing rows of one image that float16's rounding explains."""
    image = found.images[extra[0]] if extra else wanted.images[missing[0]]
    mine, theirs = (np.flatnonzero(table.images == image) for table in (found, wanted))
    if max(len(extra), len(missing)) > max(1, _FLOAT16_SHARE * len(theirs)):
        return [], []
    scores = np.concatenate([found.rows[mine, SCORE], wanted.rows[theirs, SCORE]])
    last_scores = scores[scores <= scores.min() + FLOAT16_SCORE]
    # A top-k keeps as many rows in both runs, and their last scores crowd together.
    is_top_k = len(mine) == len(theirs) and len(last_scores) > _FEWEST_EQUAL
    cut = last_scores[(last_scores < _DOUBTFUL) | is_top_k].max(initial=0)
    gained = _flipped(found, extra, wanted, theirs, np.isin(theirs, missing), cut)
    return gained, _flipped(wanted, missing, found, mine, np.isin(mine, extra), cut)


def _flipped(
    table: Table, rows: Sequence[int], other: Table, other_rows: Array, is_unpaired: Array, cut: float
) -> list[int]:
    """The rows that score no more than `cut`, or that one of `other_rows` could have suppressed."""
    boxes, other_boxes = table.boxes(), other.boxes()[other_rows]
    other_labels, other_scores = other.rows[other_rows, LABEL], other.rows[other_rows, SCORE]

    def has_rival(row: int) -> bool:
        label, score = table.rows[row, [LABEL, SCORE]]
        is_rival = (other_labels == label) & (other_scores >= score - _FLOAT16_RIVALS_SCORE)
        if score >= _DOUBTFUL:  # Beside a sure box, one without a partner is that box, moved by a fault.
            is_rival &= ~is_unpaired
        return bool((overlaps(boxes[row], other_boxes[is_rival]) >= _FLOAT16_RIVALS_OVERLAP).any())

    finite_rows = [row for row in rows if np.isfinite(table.rows[row]).all()]
    return [row for row in finite_rows if table.rows[row, SCORE] <= cut or has_rival(row)]


def _plausible(found: Table, extra: Sequence[int], expected_boxes: Array) -> list[int]:
    """The extra rows that a sound model could give: each a box in the picture, and no copy of another row."""
    boxes, farthest = found.boxes(), _FARTHEST * np.abs(expected_boxes).max()
    is_box = (boxes[:, 2:] > boxes[:, :2].clip(min=0)).all(axis=1) & (np.abs(boxes) <= farthest).all(axis=1)
    is_box &= np.isfinite(found.rows).all(axis=1)
    in_image = found.rows[found.images == found.images[extra[0]]]
    copies = Counter(row.tobytes() for row in in_image)
    return [row for row in extra if is_box[row] and copies[found.rows[row].tobytes()] == 1]


def _places(boxes: Array) -> Array:
    """A key for each box, the same for boxes that are equal to about three digits."""
    return np.ascontiguousarray(boxes.clip(-6e4, 6e4), np.float16).view(np.uint64).ravel()


def _equal_to(rising_scores: Array, score: float) -> slice:
    start = np.searchsorted(rising_scores, score * (1 - _EQUAL))
    return slice(int(start), int(np.searchsorted(rising_scores, score * (1 + _EQUAL), "right")))


def _by_score(table: Table, rows: Sequence[int]) -> Iterator[tuple[float, list[int]]]:
    """Groups of rows with equal scores, each with its lowest."""
    rising = sorted(
        (row for row in rows if np.isfinite(table.rows[row]).all()), key=table.rows[:, SCORE].item
    )
    scores, start = table.rows[rising, SCORE], 0
    while start < len(rising):
        stop = max(_equal_to(scores, scores[start]).stop, start + 1)
        yield float(scores[start]), rising[start:stop]
        start = stop


def _by_label(table: Table, rows: Sequence[int]) -> defaultdict[float, list[int]]:
    groups = defaultdict(list)
    for row in rows:
        groups[table.rows[row, LABEL]].append(row)
    return groups


def _overlapping_pairs(
    lost_boxes: Array, lost: Sequence[int], rival_boxes: Array, rivals: Sequence[int]
) -> Iterator[tuple[int, int]]:
    """Pair each lost row with a rival that could have suppressed it."""
    if not rivals:
        return
    # Sort along the axis on which the boxes lie farthest apart, and look only at those within reach.
    boxes = rival_boxes[rivals]
    longest = (boxes[:, 2:] - boxes[:, :2]).max(axis=0)
    axis = int(np.argmax(np.ptp(boxes[:, :2], axis=0) / longest))
    order = np.argsort(boxes[:, axis])
    boxes, is_free = boxes[order], np.ones(len(rivals), bool)
    starts = boxes[:, axis].copy()
    for row in lost:
        box = lost_boxes[row]
        start, stop = np.searchsorted(starts, [box[axis] - longest[axis], box[axis + 2]])
        middle = np.searchsorted(starts, box[axis])
        neighbours = max(start, middle - _NEIGHBOURS), min(stop, middle + _NEIGHBOURS)
        for low, high in dict.fromkeys([neighbours, (start, stop)]):
            shared = overlaps(box, boxes[low:high]) * is_free[low:high]
            if shared.max(initial=0) >= _RIVALS_OVERLAP:
                best = low + shared.argmax()
                is_free[best] = False
                yield row, rivals[order[best]]
                break
