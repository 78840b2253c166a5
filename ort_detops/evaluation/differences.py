"""Measures how far two models' detections of one photo are apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pycocotools import mask as coco_mask

from ort_detops.photos.results import Record, coco_box

_SAME_OBJECT = 0.5  # The least IoU.


@dataclass(frozen=True)
class PhotoDifference:
    """Counts are of the detections that reach the baseline's threshold."""

    photo: Path
    shared: int
    lost: int
    """Only the baseline has them."""
    gained: int
    """Only the model has them."""
    distance: float
    """The sum, over those detections, of the change in score and of the score times 1 - IoU."""
    greatest_distance: float
    """What `distance` would be if no box overlapped its partner."""


def difference(
    photo: Path, baseline: Sequence[Record], model: Sequence[Record], threshold: float
) -> PhotoDifference:
    shared = lost = gained = 0
    distance = greatest = 0.0
    for before, after, iou in _matches(baseline, model):
        if max(before, after) >= threshold:
            shared += min(before, after) >= threshold
            lost += after < threshold
            gained += before < threshold
            distance += abs(before - after) + min(before, after) * (1 - iou)
            greatest += max(before, after)
    return PhotoDifference(photo, shared, lost, gained, distance, greatest)


def agreement(differences: Sequence[PhotoDifference]) -> float | None:
    greatest = sum(each.greatest_distance for each in differences)
    return 1 - sum(each.distance for each in differences) / greatest if greatest else None


def _matches(baseline: Sequence[Record], model: Sequence[Record]) -> Iterator[tuple[float, float, float]]:
    """The two scores and the IoU for each object. The score is 0 in a model that doesn't find it."""
    for label in sorted({each["label"] for each in (*baseline, *model)}):
        before, after = (
            [each for each in records if each["label"] == label] for records in (baseline, model)
        )
        overlaps = _overlaps(before, after)
        scores = np.array([each["score"] for each in after])
        is_free = np.ones(len(after), bool)
        for record, row in zip(before, overlaps, strict=True):  # They come best first.
            rivals = np.flatnonzero(is_free & (row >= _SAME_OBJECT))
            if not len(rivals):
                yield record["score"], 0.0, 0.0
                continue
            nearest = rivals[np.argmax(row[rivals] - np.abs(scores[rivals] - record["score"]))]
            is_free[nearest] = False
            yield record["score"], float(scores[nearest]), float(row[nearest])
        for score in scores[is_free]:
            yield 0.0, float(score), 0.0


def _overlaps(before: Sequence[Record], after: Sequence[Record]) -> Sequence[np.typing.NDArray[np.float64]]:
    """The IoU of each pair: that of the boxes, or of the masks if that is less.

    A mask has nothing in common with none.
    """
    if not (before and after):
        return [np.zeros(0)] * len(before)
    if ("mask" in before[0]) != ("mask" in after[0]):
        return [np.zeros(len(after))] * len(before)
    boxes = [np.array([coco_box(each) for each in records], np.float64) for records in (before, after)]
    no_crowds = [0] * len(after)
    overlaps = coco_mask.iou(*boxes, no_crowds)
    if "mask" in before[0]:
        masks = [[each["mask"] for each in records] for records in (before, after)]
        overlaps = np.minimum(overlaps, coco_mask.iou(*masks, no_crowds))
    for row, record in zip(overlaps, before, strict=True):  # What has no area has no IoU, even with itself.
        row[[(each["box"], each.get("mask")) == (record["box"], record.get("mask")) for each in after]] = 1
    return list(overlaps)
