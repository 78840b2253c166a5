"""Detections as JSON records: ours, and COCO's."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from ort_detops.errors import DetopsError
from ort_detops.outputs.coco import COCO_IDS
from ort_detops.photos.decoding import Detection, Mask
from ort_detops.recipe import first_problem

Record = dict[str, Any]


def run_lengths(mask: Mask) -> dict[str, Any]:
    """A mask in COCO's compressed run-length form, which `pycocotools.mask.decode` reads."""
    flat = mask.ravel(order="F")
    edges = np.flatnonzero(np.diff(flat, prepend=False))
    runs = np.diff(edges, prepend=0, append=flat.size)
    runs[3:] = runs[3:] - runs[1:-2]
    text = bytearray()
    for number in runs.tolist():  # Signed, five bits a character, lowest first; 32 says that more follow.
        while not -16 <= number < 16:
            text.append(ord("0") + 32 + (number & 31))
            number >>= 5
        text.append(ord("0") + (number & 31))
    return {"size": list(mask.shape), "counts": text.decode()}


def record(photo: Path, detection: Detection) -> Record:
    """An entry of `run --json`, plus `class_id`, and `inclusive` if the box is."""
    entry: Record = {
        "image": str(photo),
        "label": detection.label,
        "class_id": detection.class_id,
        "score": round(detection.score, 6),
        "box": [round(value, 2) for value in detection.box],
    }
    if detection.inclusive:
        entry["inclusive"] = True
    if detection.corners:
        entry["corners"] = [[round(x, 2), round(y, 2)] for x, y in detection.corners]
    if detection.mask is not None:
        entry["mask"] = run_lengths(detection.mask)
    if detection.extras:
        entry["extras"] = dict(detection.extras)
    return entry


class _Image(BaseModel):
    id: int | str
    file_name: str


class _Category(BaseModel):
    id: int
    name: str


class _Annotations(BaseModel):
    images: list[_Image]
    categories: list[_Category]


class CocoResults:
    """Makes COCO results. Every id is settled at the start, so that a long run can't fail on one."""

    def __init__(self, photos: Sequence[Path], labels: Sequence[str], annotations: Path | None) -> None:
        self.entries: list[dict[str, Any]] = []
        self.unlisted: list[str] = []
        """Labels that the annotations lack, whose detections scoring will pass over."""
        self._categories: dict[int, int] = {}
        self._images: dict[Path, int | str]
        if annotations:
            known = _read_annotations(annotations)
            self._images = _image_ids(photos, known.images, annotations)
            self._categories = _category_ids(labels, known.categories, annotations)
            listed = {_plain(category.name) for category in known.categories} | {"background"}
            self.unlisted = [label for label in labels if _plain(label) not in listed]
            return
        numbers = [int(photo.stem) for photo in photos if photo.stem.isdecimal()]
        ids = numbers if len(set(numbers)) == len(photos) else range(1, len(photos) + 1)
        self._images = dict(zip(photos, ids, strict=True))
        first = len(labels) - len(COCO_IDS)
        if first in (0, 1) and (labels[first], labels[-1]) == ("person", "toothbrush"):
            self._categories = dict(enumerate(COCO_IDS, first))

    def add(self, photo: Path, records: Sequence[Record]) -> None:
        """Collect a photo's results in `entries`."""
        self.entries += [self.entry(photo, each) for each in records]

    def entry(self, photo: Path, found: Record) -> dict[str, Any]:
        """The result for a mask if the record has one, or else for its box.

        A mask's has no box: pycocotools would take that for its area, which decides the AP by size.
        """
        if "mask" not in found:
            return self.box_entry(photo, found)
        return {**self._ids(photo, found), "segmentation": found["mask"], "score": found["score"]}

    def box_entry(self, photo: Path, found: Record) -> dict[str, Any]:
        bbox = coco_box(found)
        entry = {**self._ids(photo, found), "bbox": bbox, "score": found["score"]}
        if "corners" in found:
            entry["segmentation"] = [[value for corner in found["corners"] for value in corner]]
        return entry

    def _ids(self, photo: Path, found: Record) -> dict[str, Any]:
        category = self._categories.get(found["class_id"], found["class_id"])
        return {"image_id": self._images[photo], "category_id": category}


def coco_box(found: Record) -> list[float]:
    """A record's box as x, y, width and height. An inclusive one ends on its last pixel, not after it."""
    x1, y1, x2, y2 = found["box"]
    last_pixel = 1 if found.get("inclusive") else 0
    return [round(value, 2) for value in (x1, y1, x2 - x1 + last_pixel, y2 - y1 + last_pixel)]


def _read_annotations(path: Path) -> _Annotations:
    try:
        return _Annotations.model_validate_json(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise DetopsError(f"{path} is not UTF-8 text") from None
    except ValidationError as error:
        raise DetopsError(f"{path} is not a COCO annotation file: {first_problem(error)}") from None


def _plain(name: str) -> str:
    """macOS stores an accent apart from its letter, and typed names gain spaces."""
    return unicodedata.normalize("NFC", name).strip()


def _image_ids(photos: Sequence[Path], images: list[_Image], source: Path) -> dict[Path, int | str]:
    """Match by file name, and among equal names by the most folders in common."""
    by_ending: dict[tuple[str, ...], list[int | str]] = {}
    for image in images:
        parts = tuple(_plain(image.file_name).replace("\\", "/").split("/"))
        for start in range(len(parts)):
            by_ending.setdefault(parts[start:], []).append(image.id)
    owners: dict[int | str, Path] = {}
    for photo in photos:
        parts = tuple(map(_plain, photo.absolute().parts))
        ids = next(
            (by_ending[parts[start:]] for start in range(len(parts)) if parts[start:] in by_ending), []
        )
        if len(ids) != 1:
            raise DetopsError(f"{source} lists {len(ids)} images named {photo.name}; expected one")
        if owners.setdefault(ids[0], photo) != photo:
            raise DetopsError(f"{owners[ids[0]]} and {photo} both match image {ids[0]} of {source}")
    return {photo: image_id for image_id, photo in owners.items()}


def _category_ids(labels: Sequence[str], categories: list[_Category], source: Path) -> dict[int, int]:
    if not labels:
        raise DetopsError(f"the model has no labels to look up in {source}: export it with --labels")
    by_name = {_plain(category.name): category.id for category in categories}
    labels = [_plain(label) for label in labels]
    if not by_name.keys() & set(labels):
        raise DetopsError(f"{source} names none of the model's labels, which start {list(labels[:3])}")
    # A class that the annotations lack gets an id that they don't use, which scoring passes over.
    unused = max(by_name.values()) + 1
    return {class_id: by_name.get(label, unused + class_id) for class_id, label in enumerate(labels)}
