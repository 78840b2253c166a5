"""Lays a run's detections out as the rows that are compared, by the description of its outputs."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from ort_detops.outputs import (
    Counts,
    MalformedOutputsError,
    Outputs,
    OutputsError,
    geometry_of,
    images_of_rows,
    read_table,
    settled,
)
from ort_detops.outputs.table import Array

__all__ = ["Array", "Layout", "MalformedError", "Table", "find_layout", "overlaps"]

MalformedError = MalformedOutputsError
LABEL, SCORE, COORDINATES = 0, 1, slice(2, None)

_PIXELS_PER_FRACTION = 300  # SSD's input, the smallest among models that give fractions of the image.


@dataclass(frozen=True)
class Table:
    rows: Array
    """Label, score and 0, 4 or 8 coordinates."""
    images: Array
    """Each row's image, or -1 for a row that only pads."""
    image_count: int
    masks: Array | None = None
    extras: Mapping[str, Array] = field(default_factory=dict)
    """Further columns and vectors."""

    def boxes(self) -> Array:
        """Each row's x1, y1, x2, y2. For corners it is the box around them, and without coordinates zeros."""
        points = self.rows[:, COORDINATES]
        if points.shape[1] == 4:
            return points
        if points.shape[1] == 0:
            return np.zeros((len(points), 4))
        corners = points.reshape(-1, 4, 2)
        return np.hstack([corners.min(axis=1), corners.max(axis=1)])


@dataclass(frozen=True)
class Layout:
    """The names of the outputs that hold the detections, and how to read them."""

    columns: tuple[str, ...]
    counts: str | None
    description: Outputs | None = None
    """None: infer it from each run."""

    @property
    def pixel(self) -> float:
        """The length of a pixel in the units of the coordinates."""
        if self.description is None:
            return 1
        geometry = geometry_of(self.description)
        return 1 / (_PIXELS_PER_FRACTION if geometry.units == "input_fractions" else geometry.stride)

    def read(self, outputs: Mapping[str, Array]) -> Table:
        description = settled(self.description, outputs, prefer_paddle=True)
        table = read_table(outputs, description)
        rows = np.column_stack([table.class_ids, table.scores, table.points])
        return Table(rows, *images_of_rows(outputs, description), table.masks, table.extras)


def find_layout(outputs: Mapping[str, Array], declared: Outputs | None = None) -> Layout | None:
    """Where the detections are: as declared if that fits these outputs, or else as inferred from them.

    None if the outputs hold no detections.
    """
    for candidate in [declared, None] if declared else [None]:
        with suppress(OutputsError):
            description = settled(candidate, outputs, units=None, prefer_paddle=True)
            counts = next((role.name for role in description if isinstance(role, Counts)), None)
            layout = Layout(read_table(outputs, description).sources, counts, description)
            layout.read(outputs)
            return layout
    return None


def overlaps(box: Array, others: Array) -> Array:
    """The intersection over union of a box with each of `others`. It is 0 where either is not finite."""
    with np.errstate(all="ignore"):
        sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
        shared = sides.clip(min=0).prod(axis=1)
        union = (box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(axis=1) - shared
        ratios: Array = np.nan_to_num(shared / union, nan=0, posinf=0, neginf=0)
    return ratios
