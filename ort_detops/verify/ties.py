"""Finds the unpaired detections that a tie explains.

Rounding decides two things among equal scores, and nothing else: which rows stay above the cut of a top-k,
and which of two overlapping boxes of one class survives NMS.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from ort_detops.verify.tables import LABEL, SCORE, Array, Table, overlaps

_EQUAL = 1e-5  # Scores this close, relatively, may change places from rounding alone.
_FEWEST_EQUAL = 3  # Fewer equal scores are no sign of a tie: a box that is merely wrong keeps its score too.
_SURE = 0.999  # Above this, the scores of separate objects are equal too.
_RIVALS_OVERLAP = 0.1  # The lowest NMS threshold in use, which is that of rotated boxes.
_NEIGHBOURS = 64  # On each side. They are tried first, so that a crowd isn't searched for each row.
_FARTHEST = 8  # A picture is at most this many times as large as the part in which boxes were expected.
_FEWEST_KEPT = 20  # By a top-k whose size we don't know.


def tied_pairs(
    found: Table, wanted: Table, extra: Sequence[int], missing: Sequence[int], top_k: int | None = None
) -> dict[int, int]:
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

    has_cut = is_cut(found, wanted, int(image), top_k)
    pairs: dict[int, int] = {}
    taken: set[int] = set()
    for score, lost in _by_score(wanted, missing):
        tie = _equal_to(scores, score)
        if not 0 < score < _SURE or tie.stop - tie.start < _FEWEST_EQUAL:
            continue
        others = [row for row in stand_ins[_equal_to(stand_in_scores, score)].tolist() if row not in taken]
        if tie.start == 0 and has_cut:  # At the cut, any place that scores the same could have stayed.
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


def is_cut(found: Table, wanted: Table, image: int, top_k: int | None) -> bool:
    """Whether a top-k has ended the image's detections. Without `top_k`, their number must suggest it."""
    counts = np.bincount(wanted.images[wanted.images >= 0], minlength=wanted.image_count)
    if np.count_nonzero(found.images == image) != counts[image]:
        return False
    if top_k is None:
        return bool(_FEWEST_KEPT <= counts[image] == counts.max())
    return bool(counts[image] == top_k)


def are_boxes(boxes: Array, expected_boxes: Array) -> Array:
    """Which of the boxes have an area, and lie near the picture."""
    farthest = _FARTHEST * np.abs(expected_boxes).max() if len(expected_boxes) else np.inf
    has_area = (boxes[:, 2:] > boxes[:, :2].clip(min=0)).all(axis=1)
    return np.asarray(has_area & (np.abs(boxes) <= farthest).all(axis=1))


def _plausible(found: Table, extra: Sequence[int], expected_boxes: Array) -> list[int]:
    """The extra rows that a sound model could give: each a box in the picture, and no copy of another row."""
    is_box = are_boxes(found.boxes(), expected_boxes) & np.isfinite(found.rows).all(axis=1)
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
