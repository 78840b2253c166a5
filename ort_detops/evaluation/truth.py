"""Makes what models are scored against: from annotations, or from another model's detections."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from ort_detops.evaluation.annotations import AnnotationError, Annotations
from ort_detops.evaluation.annotations.labelled import LabelledObject, LabelledPhoto, some_of
from ort_detops.evaluation.classes import names_for_numbers, renamed
from ort_detops.photos.results import Record, coco_box

Truth = Mapping[Path, Sequence[LabelledObject]]
Unlabelled = Literal["skip", "empty"]


def photos_to_score(
    annotations: Annotations,
    photos: Sequence[Path],
    unlabelled: Unlabelled | None,
    note: Callable[[str], None],
) -> dict[Path, LabelledPhoto]:
    """The labels of each photo that counts, in the order of `photos`."""
    others = [photo for photo in photos if photo not in annotations.photos]
    empty = {"skip": [], "empty": others, None: annotations.empty}[unlabelled]
    labelled = annotations.photos | {photo: LabelledPhoto(photo, []) for photo in empty}
    if empty:
        note(f"photos without labels count as having no objects ({len(empty):,}): {some_of(empty)}")
    if skipped := [photo for photo in others if photo not in labelled]:
        note(f"photos without labels are left out ({len(skipped):,}): {some_of(skipped)}")
    if absent := annotations.absent:
        note(f"labels without a photo are left out ({len(absent):,}): {some_of(absent)}")
    return {photo: labelled[photo] for photo in photos if photo in labelled}


def with_scored_names(
    truth: Truth,
    annotations: Annotations,
    labels: Sequence[str],
    renames: Mapping[str, str],
    note: Callable[[str], None],
) -> Truth:
    """The truth after the user's renaming, and with the model's labels for classes that have only numbers."""
    numbers = [each for each in annotations.categories if annotations.are_numbers and each not in renames]
    if names := names_for_numbers(numbers, labels):
        pairs = some_of([f"{number} is {name}" for number, name in names.items()])
        note(f"no classes.txt or data.yaml names the classes, so they are taken to be the model's: {pairs}")
    return with_names(truth, renamed(annotations.categories, {**names, **renames}))


def with_names(truth: Truth, names: Mapping[str, str]) -> Truth:
    """The truth with each category's new name, and without those whose new name is empty."""
    return {
        photo: [replace(each, category=names[each.category]) for each in objects if names[each.category]]
        for photo, objects in truth.items()
    }


def detections_as_truth(detections: Mapping[Path, Sequence[Record]], lowest_score: float) -> Truth:
    truth: dict[Path, list[LabelledObject]] = {}
    for photo, records in detections.items():
        truth[photo] = []
        for each in records:
            if each["score"] >= lowest_score:
                x, y, width, height = coco_box(each)
                truth[photo].append(LabelledObject(each["label"], (x, y, width, height), each.get("mask")))
    if not any(truth.values()):
        raise AnnotationError(
            f"the baseline finds nothing that scores {lowest_score:g} here, so there is nothing to compare"
        )
    return truth
