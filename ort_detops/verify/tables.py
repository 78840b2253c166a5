"""Finds the detections among a model's outputs, by shape and type."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class MalformedError(ValueError):
    """Outputs don't have the layout of the expected ones."""


@dataclass(frozen=True)
class Table:
    rows: Array
    """Label, score and coordinates."""
    images: Array
    """Each row's image, or -1 for a row that only pads."""
    image_count: int


@dataclass(frozen=True)
class Layout:
    """The names of the outputs that hold the detections."""

    columns: tuple[str, ...]
    counts: str | None

    def read(self, outputs: Mapping[str, Array]) -> Table:
        parts = [outputs[name] for name in self.columns]
        if len({len(part) for part in parts}) > 1:
            raise MalformedError(f"{', '.join(self.columns)} differ in length")
        rows = np.column_stack(parts).astype(np.float64)
        if self.counts is None:
            return Table(rows, np.zeros(len(rows), np.int64), 1)
        counts = outputs[self.counts]
        if (counted := _counted_rows(rows[:, 0], counts)) is None:
            raise MalformedError(f"{self.counts} is {counts.tolist()}, but there are {len(rows)} detections")
        images = np.full(len(rows), -1)
        images[counted] = np.repeat(np.arange(len(counts)), counts)
        return Table(rows, images, len(counts))


def find_layout(outputs: Mapping[str, Array]) -> Layout | None:
    """Paddle's rows of label, score and 4 or 8 coordinates; or labels, scores and boxes or masks apart."""
    columns = next(((name,) for name, array in outputs.items() if _is_table(array)), None) or _apart(outputs)
    if columns is None:
        return None
    first = outputs[columns[0]]
    labels = first[:, 0] if first.ndim == 2 else first
    candidates = [
        name
        for name, array in outputs.items()
        if name not in columns and _is_vector(array, "iu") and _counted_rows(labels, array) is not None
    ]
    own = f"{columns[0]}.counts"
    return Layout(columns, own if own in candidates else next(iter(candidates), None))


def _is_vector(array: Array, kinds: str) -> bool:
    return array.ndim == 1 and array.dtype.kind in kinds


def _is_table(array: Array) -> bool:
    if array.dtype.kind != "f" or array.ndim != 2 or array.shape[1] not in (6, 10):
        return False
    return bool((array[:, 0] == np.round(array[:, 0])).all())


def _apart(outputs: Mapping[str, Array]) -> tuple[str, ...] | None:
    scores = next((name for name, array in outputs.items() if _is_vector(array, "f")), None)
    if scores is None:
        return None
    alike = {name: array for name, array in outputs.items() if array.shape[:1] == outputs[scores].shape}
    # With one detection a count looks like a label, but is narrower or comes earlier.
    labels = sorted((n for n, a in alike.items() if _is_vector(a, "iu")), key=lambda n: alike[n].itemsize)
    boxes = [name for name, array in alike.items() if array.shape[1:] == (4,) and array.dtype.kind == "f"]
    if labels and (boxes or any(array.ndim >= 3 for array in alike.values())):
        return (labels[-1], scores, *boxes[:1])
    return None


def _counted_rows(labels: Array, counts: Array) -> Array | None:
    """Which rows `counts` covers: all of them or, in a padded output, those with a label."""
    if (counts < 0).any():
        return None
    return next(
        (rows for rows in (np.ones(len(labels), bool), labels >= 0) if rows.sum() == counts.sum()), None
    )
