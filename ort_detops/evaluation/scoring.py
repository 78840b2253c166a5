"""Has pycocotools score detections, and names its figures."""

import io
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from ort_detops.evaluation.annotations.labelled import LabelledObject
from ort_detops.evaluation.masks import mask_area, polygon_mask
from ort_detops.evaluation.truth import Truth
from ort_detops.photos.results import Record, coco_box

Kind = Literal["boxes", "masks"]
Sizes = Mapping[Path, tuple[int, int]]

MOST_DETECTIONS = 100  # Of one class in one photo. COCO passes over the rest.
# In the order of COCOeval's `stats`: the name, and the IoU, size of object and most detections it is for.
FIGURES = {
    "ap": ("0.50:0.95", "all", 100),
    "ap50": ("0.50", "all", 100),
    "ap75": ("0.75", "all", 100),
    "ap_small": ("0.50:0.95", "small", 100),
    "ap_medium": ("0.50:0.95", "medium", 100),
    "ap_large": ("0.50:0.95", "large", 100),
    "ar1": ("0.50:0.95", "all", 1),
    "ar10": ("0.50:0.95", "all", 10),
    "ar100": ("0.50:0.95", "all", 100),
    "ar_small": ("0.50:0.95", "small", 100),
    "ar_medium": ("0.50:0.95", "medium", 100),
    "ar_large": ("0.50:0.95", "large", 100),
}


@dataclass(frozen=True)
class ClassScore:
    objects: int
    ap: float
    ap50: float
    precision: NDArray[np.float64] = field(repr=False, compare=False)
    """At each IoU from 0.5 to 0.95 in steps of 0.05, and each recall from 0 to 1 in steps of 0.01."""


@dataclass(frozen=True)
class Scores:
    """COCO's table, for boxes or for masks."""

    figures: Mapping[str, float | None]
    """By the names of `FIGURES`. None where there is no object of that size."""
    classes: Mapping[str, ClassScore] = field(repr=False)
    """Those that have objects."""

    @property
    def ap(self) -> float:
        return self.figures["ap"] or 0.0

    @property
    def ap50(self) -> float:
        return self.figures["ap50"] or 0.0


def counted_objects(truth: Truth) -> Counter[str]:
    """How many objects of each category a model must find."""
    objects = (each for labelled in truth.values() for each in labelled)
    return Counter(each.category for each in objects if not (each.is_crowd or each.is_difficult))


def score(truth: Truth, detections: Mapping[Path, Sequence[Record]], sizes: Sizes, kind: Kind) -> Scores:
    """Score detections whose labels are the truth's categories. `sizes` are widths and heights."""
    counts = counted_objects(truth)
    ids = {category: number for number, category in enumerate(sorted(counts))}
    labelled, found = [], []
    for image_id, photo in enumerate(truth):
        for each in truth[photo]:
            if each.category in ids:
                entry = _truth_entry(each, sizes[photo], kind)
                labelled.append({"image_id": image_id, "category_id": ids[each.category], **entry})
        for record in detections[photo]:
            if record["label"] in ids and (kind == "boxes" or "mask" in record):
                entry = _detection_entry(record, kind)
                found.append({"image_id": image_id, "category_id": ids[record["label"]], **entry})

    images = [{"id": n, "width": sizes[photo][0], "height": sizes[photo][1]} for n, photo in enumerate(truth)]
    with redirect_stdout(io.StringIO()):  # It prints as it goes.
        indexed = [_indexed(images, len(ids), entries) for entries in (labelled, found)]
        scorer = COCOeval(*indexed, "bbox" if kind == "boxes" else "segm")
        scorer.evaluate()
        scorer.accumulate()
        scorer.summarize()
    figures = {
        name: None if value < 0 else float(value) for name, value in zip(FIGURES, scorer.stats, strict=True)
    }
    classes = {}
    for category, number in ids.items():
        precision = scorer.eval["precision"][:, :, number, 0, -1]  # Of all sizes, with the most detections.
        ap, ap50 = float(precision.mean()), float(precision[0].mean())
        classes[category] = ClassScore(counts[category], ap, ap50, precision)
    return Scores(figures, classes)


def _truth_entry(labelled: LabelledObject, size: tuple[int, int], kind: Kind) -> dict[str, Any]:
    x, y, width, height = labelled.box
    # Of objects without a mask, only crowds and difficult ones get this far when masks are scored.
    mask = labelled.mask or (
        [[x, y, x + width, y, x + width, y + height, x, y + height]] if kind == "masks" else None
    )
    if isinstance(mask, list) and (kind == "masks" or labelled.area is None):
        mask = polygon_mask(mask, size)
    area = labelled.area or (mask_area(mask) if isinstance(mask, dict) else width * height)
    if labelled.is_difficult:
        area = -1  # In no range of sizes, so it is neither missed nor a false alarm, as VOC has it.
    return {"bbox": list(labelled.box), "segmentation": mask, "area": area, "iscrowd": labelled.is_crowd}


def _detection_entry(record: Record, kind: Kind) -> dict[str, Any]:
    if kind == "masks":
        return {"segmentation": record["mask"], "area": mask_area(record["mask"]), "score": record["score"]}
    box = coco_box(record)
    return {"bbox": box, "area": box[2] * box[3], "score": record["score"]}


def _indexed(images: list[dict[str, int]], categories: int, entries: list[dict[str, Any]]) -> Any:
    for number, entry in enumerate(entries, 1):  # COCOeval takes a match with id 0 for no match.
        entry["id"] = number
    coco = COCO()
    coco.dataset = {
        "images": images,
        "categories": [{"id": n} for n in range(categories)],
        "annotations": entries,
    }
    coco.createIndex()
    return coco
