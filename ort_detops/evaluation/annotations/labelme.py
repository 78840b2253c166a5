"""Reads labelme's JSON, a file for each photo."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ort_detops.evaluation.annotations.labelled import (
    AnnotationError,
    Annotations,
    LabelledObject,
    LabelledPhoto,
    box_around,
    read_text,
    some_of,
)
from ort_detops.recipe import first_problem

_NOT_CLASSES = ("__ignore__", "_background_")
_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_BOXES = ("rectangle", "mask")  # The points of a mask are its box.
_CIRCLE_CORNERS = 64


class _Shape(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    label: str
    points: Annotated[list[tuple[float, float]], Field(min_length=1)]
    shape_type: str | None = None
    """None is a polygon."""
    group_id: str | None = None
    difficult: bool | None = None
    """X-AnyLabeling adds this."""


class _LabelmeFile(BaseModel):
    shapes: list[_Shape]
    width: int | None = Field(None, alias="imageWidth")
    height: int | None = Field(None, alias="imageHeight")


def is_labelme(path: Path, encoding: str | None) -> bool:
    """Tell labelme's file from a COCO file that happens to have a photo's name."""
    return '"shapes"' in read_text(path, encoding)


def read_labelme(files: Mapping[Path, Path], orphans: Sequence[Path], encoding: str | None) -> Annotations:
    """Read each photo's file. Shapes of one label and group are the parts of one object."""
    labelled, with_lines = {}, []
    for photo, path in files.items():
        try:
            file = _LabelmeFile.model_validate_json(read_text(path, encoding))
        except ValidationError as error:
            raise AnnotationError(f"{path} is not labelme's JSON: {first_problem(error)}") from None
        groups: dict[tuple[str, str | int], list[_Shape]] = defaultdict(list)
        for position, shape in enumerate(file.shapes):
            if shape.shape_type in _WITHOUT_AREA:
                with_lines.append(path)
            elif shape.label not in _NOT_CLASSES:
                groups[shape.label, shape.group_id or position].append(shape)
        size = (file.width, file.height) if file.width and file.height else None
        labelled[photo] = LabelledPhoto(path, [_labelled(parts) for parts in groups.values()], size)
    categories = sorted({each.category for photo in labelled.values() for each in photo.objects})
    note = f"points and lines are left out: {some_of(list(dict.fromkeys(with_lines)))}"
    return Annotations(
        "labelme", labelled, categories, absent=list(map(str, orphans)), notes=[note] if with_lines else []
    )


def _labelled(parts: Sequence[_Shape]) -> LabelledObject:
    outlines = [_outline(part) for part in parts]
    box = box_around([value for outline in outlines for value in outline])
    polygons = [
        outline
        for part, outline in zip(parts, outlines, strict=True)
        if part.shape_type not in _BOXES and len(outline) >= 6
    ]
    is_difficult = any(part.difficult for part in parts)
    return LabelledObject(parts[0].label, box, polygons or None, is_difficult=is_difficult)


def _outline(shape: _Shape) -> list[float]:
    points = shape.points
    if shape.shape_type == "circle":  # Its centre, and a point on it.
        (x, y), radius = points[0], math.dist(points[0], points[-1])
        angles = [math.tau * corner / _CIRCLE_CORNERS for corner in range(_CIRCLE_CORNERS)]
        points = [(x + radius * math.cos(angle), y + radius * math.sin(angle)) for angle in angles]
    return [value for point in points for value in point]
