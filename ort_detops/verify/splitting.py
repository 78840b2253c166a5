"""Lays Paddle's outputs out as those of an export with `--outputs split`."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ort_detops.outputs import Counts, MalformedOutputsError, Outputs, geometry_of, images_of_rows, read_table
from ort_detops.outputs.description import classes_of, with_changes
from ort_detops.verify.tables import Array

SPLIT_OUTPUTS = ("boxes", "scores", "labels", "counts")


@dataclass(frozen=True)
class PaddleForm:
    """The outputs of an export without `--outputs`."""

    empty: Mapping[str, Array]
    """An array without rows for each."""
    description: Outputs

    def like(self, image_count: int) -> dict[str, Array]:
        """The outputs for so many images, in which nothing is found."""
        counts = [role.name for role in self.description if isinstance(role, Counts)]
        return {
            name: np.zeros(image_count, array.dtype) if name in counts else array
            for name, array in self.empty.items()
        }


def split(outputs: Mapping[str, Array], description: Outputs, like: Mapping[str, Array]) -> dict[str, Array]:
    """Each field of the detections apart, with the names, the types and any padding of `like`."""
    fields = dict(outputs)
    if geometry_of(description).name in outputs:  # Otherwise the NMS is the export's own.
        own_numbers = with_changes(description, classes_of(description), class_offset=0)
        table = read_table(outputs, own_numbers)
        images, image_count = images_of_rows(outputs, own_numbers)
        counts = np.bincount(images[images >= 0], minlength=image_count)
        columns = {"boxes": table.points, "scores": table.scores, "labels": table.class_ids}
        columns |= {name: column for name, column in table.extras.items() if name not in outputs}
        for name in columns.keys() & like.keys():
            column = columns[name][images >= 0].astype(like[name].dtype)
            if like["scores"].ndim == 2:
                column = _padded(column, counts, like["scores"].shape[1], -1 if name == "labels" else 0)
            fields[name] = column
        fields["counts"] = counts.astype(like["counts"].dtype)
        if table.masks is not None:
            fields["masks"] = table.masks
    if not fields.keys() & like.keys():
        raise MalformedOutputsError(
            "Paddle's model has no NMS, so none of the split outputs is among its own"
        )
    return {name: fields[name] for name in like if name in fields}


def _padded(column: Array, counts: Array, rows: int, fill: int) -> Array:
    """As images x rows, or with more rows if an image needs them."""
    rows = max(rows, counts.max(initial=0))
    padded = np.full((len(counts), rows, *column.shape[1:]), fill, column.dtype)
    padded[np.arange(rows) < counts[:, None]] = column
    return padded
