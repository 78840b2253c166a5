"""What PaddleX 3 does to a page's boxes after the model: see `LayoutRules`. The figures here are its own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ort_detops.outputs.description import ORDER, ORDER_TIEBREAK
from ort_detops.photos.detection import Detection, clipped
from ort_detops.photos.masks import Array
from ort_detops.recipe import LayoutRules, Nesting

_SAME_CLASS_IOU, _OTHER_CLASS_IOU = 0.6, 0.98
_INSIDE = 0.9  # A box is inside another that covers this much of it.
_WHOLE_LANDSCAPE_PAGE, _WHOLE_PORTRAIT_PAGE = 0.82, 0.93
_THINNEST = 6
_OVERLAP, _INLINE_FORMULA_OVERLAP = 0.7, 0.5
_FIGURES = {"image", "table", "seal", "chart"}
_NOT_READ_IN_TURN = {
    *("aside_text", "chart", "figure_title", "footer", "footer_image", "footnote"),
    *("header", "header_image", "image", "table", "vision_footnote"),
}


def apply_layout(rules: LayoutRules, found: list[Detection], size: tuple[int, int]) -> list[Detection]:
    """Take detections, best first and not yet clipped. Return those that stay, clipped and best first."""
    if rules.blocks:
        found = [_with_box(each, np.round(each.box)) for each in found]
    if rules.nms:
        found = _suppressed(found)
    found = _without_page_sized_images(found, size)
    found = _without_nested(found, rules.nesting)
    found = [clipped(_grown(each, rules), size) for each in found]
    if rules.blocks:
        found = [_cropped_to_box(_with_box(each, np.trunc(each.box))) for each in found]
    found = [each for each in found if each.box[0] < each.box[2] and each.box[1] < each.box[3]]
    if rules.blocks:
        found = sorted(_numbered(_without_overlaps(_in_reading_order(found))), key=lambda each: -each.score)
    return found


def _with_box(detection: Detection, box: Array) -> Detection:
    x1, y1, x2, y2 = box.tolist()
    return replace(detection, box=(x1, y1, x2, y2))


def _boxes(found: Sequence[Detection]) -> Array:
    return np.array([each.box for each in found], np.float64).reshape(-1, 4)


def _areas(boxes: Array, extra: int = 0) -> Array:
    """`extra` is added to each side's length."""
    areas: Array = np.maximum(boxes[..., 2:] - boxes[..., :2] + extra, 0).prod(axis=-1)
    return areas


def _shared_areas(box: Array, boxes: Array, extra: int = 0) -> Array:
    corners = [np.maximum(box[:2], boxes[:, :2]), np.minimum(box[2:], boxes[:, 2:])]
    return _areas(np.concatenate(corners, axis=1), extra)


def _suppressed(found: list[Detection]) -> list[Detection]:
    boxes, classes = _boxes(found), np.array([each.class_id for each in found])
    areas, alive = _areas(boxes, extra=1), np.ones(len(found), bool)
    for index in range(len(found)):
        if alive[index]:
            shared = _shared_areas(boxes[index], boxes, extra=1)
            limit = np.where(classes == classes[index], _SAME_CLASS_IOU, _OTHER_CLASS_IOU)
            alive[index + 1 :] &= (shared < limit * (areas[index] + areas - shared))[index + 1 :]
    return [each for each, stays in zip(found, alive, strict=True) if stays]


def _without_page_sized_images(found: list[Detection], size: tuple[int, int]) -> list[Detection]:
    """A scanned page is often taken for one `image`. That stands only if there is nothing else."""
    height, width = size
    largest = height * width * (_WHOLE_LANDSCAPE_PAGE if width > height else _WHOLE_PORTRAIT_PAGE)
    kept = [
        each
        for each in found
        if each.label != "image" or _areas(np.array(clipped(each, size).box)) <= largest
    ]
    return kept or found


def _without_nested(found: list[Detection], nesting: Nesting | dict[int, Nesting]) -> list[Detection]:
    if nesting == "both" or not found:
        return found
    boxes, classes = _boxes(found), np.array([each.class_id for each in found])
    # inside[i, j]: box i lies in box j. A formula counts as inside other formulas only.
    inside = np.array(
        [(_shared_areas(box, boxes) >= _INSIDE * _areas(box)) & (_areas(box) > 0) for box in boxes]
    )
    is_formula = np.array([each.label == "formula" for each in found])
    inside &= ~np.eye(len(found), dtype=bool) & ~np.outer(is_formula, ~is_formula)
    if isinstance(nesting, dict):
        choices = [(keep, classes == class_id) for class_id, keep in nesting.items()]
    else:
        choices = [(nesting, np.ones(len(found), bool))]
    stays = np.ones(len(found), bool)
    for keep, of_class in choices:
        if keep == "outer":
            stays &= ~(inside & of_class).any(axis=1)
        elif keep == "inner":
            pairs = inside & of_class[:, None]
            stays &= ~pairs.any(axis=0) | pairs.any(axis=1)
    return [each for each, kept in zip(found, stays, strict=True) if kept]


def _grown(detection: Detection, rules: LayoutRules) -> Detection:
    factors = rules.growth.get(detection.class_id, (1, 1)) if isinstance(rules.growth, dict) else rules.growth
    if factors == (1, 1):
        return detection
    low, high = np.reshape(detection.box, (2, 2))
    centre, reach = (low + high) / 2, (high - low) / 2 * factors
    return _with_box(detection, np.concatenate([centre - reach, centre + reach]))


def _cropped_to_box(detection: Detection) -> Detection:
    if detection.mask is None:
        return detection
    x1, y1, x2, y2 = map(int, detection.box)
    mask = np.zeros_like(detection.mask)
    mask[y1:y2, x1:x2] = detection.mask[y1:y2, x1:x2]
    return replace(detection, mask=mask)


def _in_reading_order(found: list[Detection]) -> list[Detection]:
    def place(each: Detection) -> tuple[float, float]:
        order, tiebreak = np.array([each.extras.get(key, 0.0) for key in (ORDER, ORDER_TIEBREAK)]).tolist()
        return order, -tiebreak

    return sorted(found, key=place)


def _without_overlaps(found: list[Detection]) -> list[Detection]:
    """Drop slivers, `reference` boxes, and the smaller of two blocks that mostly overlap."""
    found = [each for each in found if each.label != "reference"]
    boxes, dropped = _boxes(found), set[Detection]()
    areas = _areas(boxes)
    for index, first in enumerate(found):
        if (boxes[index, 2:] - boxes[index, :2]).min() < _THINNEST:
            dropped.add(first)
        overlaps = _shared_areas(boxes[index], boxes) / np.minimum(areas[index], areas)
        for later in range(index + 1, len(found)):
            second = found[later]
            if first in dropped or second in dropped:
                continue
            formulas = [each for each in (first, second) if each.label == "inline_formula"]
            if formulas and overlaps[later] > _INLINE_FORMULA_OVERLAP:
                dropped.update(formulas)
            elif overlaps[later] > _OVERLAP and _compete(first, second):
                dropped.add(second if areas[index] >= areas[later] else first)
    return [each for each in found if each not in dropped]


def _compete(first: Detection, second: Detection) -> bool:
    """Whether two overlapping blocks are rivals. A figure may hold other blocks, but a table no text."""
    if first.mask is not None and second.mask is not None:
        smaller = min(first.mask.sum(), second.mask.sum())
        if (first.mask & second.mask).sum() < _OVERLAP * smaller:
            return False
    labels = {first.label, second.label}
    return len(labels) == 1 or not labels & _FIGURES or ("table" in labels and not labels <= _FIGURES)


def _numbered(found: list[Detection]) -> list[Detection]:
    """Give the blocks of the running text a `reading_order` from 1."""
    in_turn = [each for each in found if each.label not in _NOT_READ_IN_TURN]
    numbers = {each: number for number, each in enumerate(in_turn, 1)}
    return [
        replace(each, extras={**each.extras, "reading_order": numbers[each]}) if each in numbers else each
        for each in found
    ]
