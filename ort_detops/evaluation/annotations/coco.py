"""Reads COCO JSON."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ort_detops.evaluation.annotations.labelled import (
    AnnotationError,
    Annotations,
    LabelledObject,
    LabelledPhoto,
    Polygons,
    RunLengths,
    box_around,
    read_text,
)
from ort_detops.evaluation.annotations.pairing import pair
from ort_detops.evaluation.masks import checked_run_lengths, mask_box
from ort_detops.recipe import first_problem


def _id_text(value: object) -> object:
    """One file may have an id as 7, 7.0 and "7"."""
    return str(value).removesuffix(".0") if isinstance(value, int | float) else value


_Id = Annotated[str, BeforeValidator(_id_text)]


class _CocoRecord(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class _CocoImage(_CocoRecord):
    id: _Id
    file_name: str
    width: float | None = None
    height: float | None = None


class _CocoCategory(_CocoRecord):
    id: _Id
    name: str


class _CocoMask(_CocoRecord):
    size: tuple[int, int]
    counts: list[int] | str


class _CocoObject(_CocoRecord):
    image_id: _Id
    category_id: _Id
    bbox: list[float] | None = None
    segmentation: Annotated[
        list[list[float]] | list[float] | _CocoMask | None, Field(union_mode="left_to_right")
    ] = None
    area: float | None = None
    iscrowd: bool | None = None


class _CocoFile(_CocoRecord):
    images: list[_CocoImage]
    categories: list[_CocoCategory]
    annotations: list[_CocoObject]


def read_coco(path: Path, photos: Sequence[Path], encoding: str | None) -> Annotations:
    file = _parsed(path, encoding)
    names = {category.id: category.name for category in file.categories}
    for category in file.categories:
        if names[category.id] != category.name:
            raise AnnotationError(
                f"{path}: {category.name} and {names[category.id]} both have id {category.id}"
            )
    for image_id, count in Counter(image.id for image in file.images).items():
        if count > 1:
            raise AnnotationError(f"{path}: {count} images have id {image_id}")

    objects: dict[str, list[LabelledObject]] = {image.id: [] for image in file.images}
    for position, each in enumerate(file.annotations):
        try:
            if each.image_id not in objects:
                raise ValueError(f"no image has id {each.image_id}")
            if each.category_id not in names:
                raise ValueError(f"no category has id {each.category_id}")
            objects[each.image_id].append(_labelled(each, names[each.category_id]))
        except ValueError as error:
            raise AnnotationError(f"{path}: annotations.{position}: {error}") from None

    positions = pair(photos, [image.file_name for image in file.images], path)
    labelled = {}
    for photo, position in positions.items():
        image = file.images[position]
        size = (round(image.width), round(image.height)) if image.width and image.height else None
        labelled[photo] = LabelledPhoto(path, objects[image.id], size)
    paired = set(positions.values())
    absent = [image.file_name for position, image in enumerate(file.images) if position not in paired]
    return Annotations("coco", labelled, list(names.values()), absent=absent)


def _parsed(path: Path, encoding: str | None) -> _CocoFile:
    try:
        document = json.loads(read_text(path, encoding))
    except (ValueError, RecursionError) as error:
        raise AnnotationError(f"{path} is not JSON: {error}") from None
    if isinstance(document, list):
        raise AnnotationError(
            f"{path} is a list, as results and Label Studio's own JSON are; export the labels as COCO"
        )
    if isinstance(document, dict) and "shapes" in document:
        raise AnnotationError(f"{path} is labelme's JSON, and none of the photos has its name")
    try:
        return _CocoFile.model_validate(document)
    except ValidationError as error:
        raise AnnotationError(f"{path} is not a COCO annotation file: {first_problem(error)}") from None


def _labelled(found: _CocoObject, category: str) -> LabelledObject:
    mask = _mask(found.segmentation)
    if found.bbox and len(found.bbox) == 4:
        x, y, width, height = found.bbox  # A box that was dragged up or left may have negative sides.
        box = min(x, x + width), min(y, y + height), abs(width), abs(height)
    elif found.bbox:
        raise ValueError(f"bbox has {len(found.bbox)} numbers; expected x, y, width and height")
    elif isinstance(mask, list):
        box = box_around([value for polygon in mask for value in polygon])
    elif mask:
        box = mask_box(mask)
    else:
        raise ValueError("it has neither a bbox nor a segmentation")
    return LabelledObject(category, box, mask, abs(found.area or 0) or None, is_crowd=bool(found.iscrowd))


def _mask(segmentation: list[Any] | _CocoMask | None) -> Polygons | RunLengths | None:
    if isinstance(segmentation, _CocoMask):
        return checked_run_lengths(segmentation.size, segmentation.counts)
    if not segmentation:
        return None
    parts: Polygons = segmentation if isinstance(segmentation[0], list) else [segmentation]
    if all(len(part) == 2 for part in parts):  # One polygon, point by point.
        parts = [[value for point in parts for value in point]]
    if any(len(part) % 2 for part in parts):
        raise ValueError("a polygon has an odd count of numbers")
    if len(parts) == 1 and len(parts[0]) == 4:  # labelme's rectangle, by two corners.
        x1, y1, x2, y2 = parts[0]
        return [[x1, y1, x2, y1, x2, y2, x1, y2]]
    return [part for part in parts if len(part) >= 6] or None
