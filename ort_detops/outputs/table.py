"""Reads a model's outputs by their description, for a whole batch, with nothing dropped or sorted."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ort_detops.outputs.description import (
    CLASS,
    CORNERS,
    ROTATED,
    SCORE,
    Counts,
    MalformedOutputsError,
    Masks,
    Outputs,
    Rows,
    Vectors,
    classes_of,
    geometry_of,
)
from ort_detops.outputs.suppressing import suppressed

Array = NDArray[Any]


@dataclass(frozen=True)
class DetectionTable:
    """The fields of K rows."""

    class_ids: Array
    """Places among the labels, as floats. A row that only pads has a negative one, or scores 0."""
    class_offset: int
    """What was added to the model's own numbers."""
    scores: Array
    points: Array
    """K x 4 for boxes, K x 8 for corners, or K x 0 for masks alone. In the units of `geometry`."""
    geometry: Rows
    masks: Array | None
    extras: Mapping[str, Array]
    """Further columns and vectors. Like masks, vectors may be a placeholder when nothing was found."""
    sources: tuple[str, ...]
    """The outputs that hold the columns."""
    per_row: tuple[str, ...]
    """The outputs that hold masks and vectors."""


def read_table(arrays: Mapping[str, Array], outputs: Outputs) -> DetectionTable:
    """Gather each field of the detections. `outputs` must name its columns, as those of `settled` do."""
    arrays, outputs = suppressed(arrays, outputs)
    rows = [role for role in outputs if isinstance(role, Rows)]
    columns: dict[str, Array] = {}
    for role in rows:
        columns |= _columns(_array(arrays, role.name), role)
    if len({len(column) for column in columns.values()}) > 1:
        raise MalformedOutputsError(f"{', '.join(role.name for role in rows)} differ in length")
    geometry, numbers = geometry_of(outputs), columns.pop(CLASS, np.zeros_like(columns[SCORE]))
    coordinates = [columns.pop(name) for name in geometry.coordinates]
    if geometry.coordinates == ROTATED:
        coordinates = _corners(*coordinates)
    vectors = {role.key: _array(arrays, role.name) for role in outputs if isinstance(role, Vectors)}
    offset = classes_of(outputs).class_offset
    return DetectionTable(
        class_ids=np.where(numbers < 0, numbers, numbers + offset),
        class_offset=offset,
        scores=columns.pop(SCORE),
        points=np.column_stack(coordinates) if coordinates else np.zeros((len(numbers), 0)),
        geometry=geometry,
        masks=next((_masks(arrays, role, geometry) for role in outputs if isinstance(role, Masks)), None),
        extras=columns | vectors,
        sources=tuple(role.name for role in rows),
        per_row=tuple(role.name for role in outputs if isinstance(role, Masks | Vectors)),
    )


def images_of_rows(arrays: Mapping[str, Array], outputs: Outputs) -> tuple[Array, int]:
    """Each row's image, or -1 for a row that only pads; and the number of images."""
    arrays, outputs = suppressed(arrays, outputs)
    numbers = read_table(arrays, outputs).class_ids
    name = next((each.name for each in outputs if isinstance(each, Counts)), None)
    if name is None:
        return np.zeros(len(numbers), np.int64), 1
    counts = _array(arrays, name)
    if (counted := counted_rows(numbers, counts)) is None:
        raise MalformedOutputsError(f"{name} is {counts.tolist()}, but there are {len(numbers)} detections")
    images = np.full(len(numbers), -1)
    images[counted] = np.repeat(np.arange(counts.size), counts.ravel())
    return images, counts.size


def counted_rows(class_numbers: Array, counts: Array) -> Array | None:
    """Which rows `counts` covers: all of them or, in a padded output, those with a class. None if neither."""
    if counts.dtype.kind not in "iu" or (counts < 0).any():
        return None
    choices = (np.ones(len(class_numbers), bool), class_numbers >= 0)
    return next((rows for rows in choices if rows.sum() == counts.sum()), None)


def _array(arrays: Mapping[str, Array], name: str) -> Array:
    if name not in arrays:
        raise MalformedOutputsError(f"the recipe describes an output {name!r}; the model has {list(arrays)}")
    return arrays[name]


def _masks(arrays: Mapping[str, Array], role: Masks, geometry: Rows) -> Array:
    """Where the rows have an axis for the batch, so have their masks."""
    masks, rows = _array(arrays, role.name), arrays[geometry.name]
    is_batched = rows.ndim == 3 and masks.ndim == 4 and masks.shape[:2] == rows.shape[:2]
    return masks.reshape(len(rows) * rows.shape[1], *masks.shape[2:]) if is_batched else masks


def _corners(cx: Array, cy: Array, w: Array, h: Array, angle: Array) -> list[Array]:
    turned = [
        cx + 1j * cy + (i * w + 1j * j * h) / 2 * np.exp(1j * angle)
        for i, j in ((-1, -1), (1, -1), (1, 1), (-1, 1))
    ]
    return [part for corner in turned for part in (corner.real, corner.imag)]


def _columns(array: Array, role: Rows) -> dict[str, Array]:
    names = role.columns or ()
    if names == CORNERS and array.shape[-2:] == (4, 2):
        array = array.reshape(-1, len(names))
    if len(names) != 1 and array.shape[-1:] != (len(names),):
        raise MalformedOutputsError(
            f"{role.name} should have the columns {', '.join(names)}, but its shape is {list(array.shape)}"
        )
    return dict(zip(names, array.reshape(-1, len(names)).astype(np.float64).T, strict=True))
