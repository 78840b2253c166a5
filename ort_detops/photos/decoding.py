"""Turns one photo's model outputs into detections, as their description says."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ort_detops.outputs import (
    DetectionTable,
    MalformedOutputsError,
    Masks,
    Outputs,
    Units,
    read_table,
    settled,
)
from ort_detops.outputs.description import BOX
from ort_detops.outputs.finishing import TEXT_CORNERS, finished
from ort_detops.outputs.inference import LARGEST_FRACTION, TABLE_WIDTHS, is_table
from ort_detops.outputs.raw import Raw, RawHead
from ort_detops.photos import masks
from ort_detops.photos.detection import Detection, clipped
from ort_detops.photos.layout import apply_layout
from ort_detops.photos.masks import Array, Mask
from ort_detops.recipe import Recipe, RecipeError

__all__ = [
    "LARGEST_FRACTION",
    "TABLE_WIDTHS",
    "Array",
    "Detection",
    "Frame",
    "Mask",
    "decode",
    "decode_lazily",
    "in_photo_pixels",
    "is_table",
]


@dataclass(frozen=True)
class Frame:
    """Where the photo lies on the model's input of `size`: times `scale`, plus `offset`. Pairs are y, x."""

    size: Sequence[float]
    scale: Sequence[float]
    offset: Sequence[float]


def decode(
    outputs: Mapping[str, Array],
    recipe: Recipe,
    threshold: float,
    size: tuple[int, int],
    frame: Frame | None,
    *,
    down_to: float = 1.0,
    prefer_paddle: bool = False,
) -> list[Detection]:
    """The detections that score `threshold` or more, best first.

    `size` is the photo's height and width. `frame` is None if the model answers in the photo's own pixels.
    Those that score from `down_to` to `threshold` follow, and change nothing about the others.
    What the recipe doesn't say of the outputs is inferred, by `infer_outputs` with `prefer_paddle`.
    """
    return list(
        decode_lazily(
            outputs,
            recipe.outputs,
            recipe,
            threshold,
            size,
            frame,
            down_to=down_to,
            prefer_paddle=prefer_paddle,
        )
    )


def decode_lazily(
    arrays: Mapping[str, Array],
    outputs: Outputs | None,
    recipe: Recipe,
    threshold: float,
    size: tuple[int, int],
    frame: Frame | None,
    *,
    down_to: float = 1.0,
    prefer_paddle: bool = False,
    rows: Array | bool = True,
    paste: masks.Paste = masks.pasted,
) -> Iterator[Detection]:
    """As `decode`, with each mask made in its turn. In a batch, `rows` is true for those of this photo."""
    if outputs is None and recipe.raw is not None:
        arrays, outputs = _finished(arrays, recipe.raw, _known(frame))
    description = settled(outputs, arrays, units=_presumed_units(frame), prefer_paddle=prefer_paddle)
    table = read_table(arrays, description)
    points = in_photo_pixels(table, frame)
    mask_role = next((role for role in description if isinstance(role, Masks)), None)

    def detection(row: int) -> Detection:
        if mask_role and mask_role.prototypes is not None:
            mask: Mask | None = _assembled(
                table, row, arrays.get(mask_role.prototypes), points[row], size, frame
            )
        else:
            mask = _mask(table, row, mask_role.over if mask_role else None, points[row], size, frame, paste)
        outline = (points[row] if points.size else masks.extent(mask)).tolist()
        xs, ys = zip(*outline, strict=True)
        class_id = int(table.class_ids[row])
        return Detection(
            label=recipe.label(class_id),
            class_id=class_id,
            score=float(table.scores[row]),
            box=(min(xs), min(ys), max(xs), max(ys)),
            corners=tuple(map(tuple, outline)) if len(outline) == 4 else None,
            mask=mask,
            inclusive=table.geometry.inclusive and table.geometry.units != "input_fractions",
            extras={key: values[row].tolist() for key, values in table.extras.items()},
        )

    wanted = _wanted_rows(table, min(threshold, down_to), rows)
    if recipe.layout is not None and table.geometry.coordinates == BOX:
        # The layout rules let one box remove another, whatever their scores.
        strong = [detection(row) for row in wanted if table.scores[row] >= threshold]
        yield from apply_layout(recipe.layout, strong, size)
        wanted = wanted[len(strong) :]
    for row in wanted:
        yield clipped(detection(row), size)


def _finished(arrays: Mapping[str, Array], raw: Raw, frame: Frame) -> tuple[Mapping[str, Array], Outputs]:
    if isinstance(raw, RawHead):
        return finished(arrays, raw, (int(frame.size[0]), int(frame.size[1])))
    # Corners are rounded to the photo's pixels, so they are scaled first, and only moved afterwards.
    height, width = np.round(np.divide(frame.size, frame.scale)).astype(int).tolist()
    results, outputs = finished(arrays, raw, (height, width))
    return results | {
        TEXT_CORNERS: results[TEXT_CORNERS] - np.divide(frame.offset, frame.scale)[::-1]
    }, outputs


def in_photo_pixels(table: DetectionTable | Array, frame: Frame | None) -> Array:
    """Each row's points, K x N x 2. An array is read as the only output of a model."""
    if not isinstance(table, DetectionTable):
        arrays = {"rows": table}
        table = read_table(arrays, settled(None, arrays, units=_presumed_units(frame), prefer_paddle=True))
    points = table.points.reshape(len(table.points), table.points.shape[1] // 2, 2)
    if table.geometry.units == "photo_pixels" or not points.size:
        return points
    frame = _known(frame)
    unit = frame.size[::-1] if table.geometry.units == "input_fractions" else table.geometry.stride
    in_photo: Array = (points * unit - frame.offset[::-1]) / frame.scale[::-1]
    return in_photo


def _presumed_units(frame: Frame | None) -> Units | None:
    return None if frame else "photo_pixels"


def _known(frame: Frame | None) -> Frame:
    if frame is None:
        raise RecipeError(
            "the recipe measures outputs on the model's input, but the model prepares that itself"
        )
    return frame


def _wanted_rows(table: DetectionTable, threshold: float, among: Array | bool) -> list[int]:
    """The rows that are detections and score enough, best first."""
    class_ids, scores = table.class_ids, table.scores
    # Paddle marks an empty box with class -1, and pads an image without boxes with a row that scores 0.
    wanted = np.isfinite(np.column_stack([class_ids, scores, table.points])).all(axis=1)
    wanted &= among & (class_ids >= 0) & (scores > 0) & (scores >= threshold)
    if not wanted.any():
        return []
    if (class_ids[wanted] % 1).any():
        raise MalformedOutputsError(
            f"the class column of {', '.join(table.sources)} holds fractions, so the recipe has it wrong"
        )
    companions = [*table.extras.values(), *([] if table.masks is None else [table.masks])]
    if any(array.shape[:1] != scores.shape for array in companions):
        raise MalformedOutputsError(f"{', '.join(table.per_row)} should have a row for each detection")
    return sorted(np.flatnonzero(wanted).tolist(), key=lambda row: -scores[row])


def _mask(
    table: DetectionTable,
    row: int,
    over: str | None,
    box: Array,
    size: tuple[int, int],
    frame: Frame | None,
    paste: masks.Paste,
) -> Mask | None:
    if table.masks is None:
        return None
    planes = table.masks[row] if table.masks.ndim == 4 else table.masks[row, None]
    if planes.ndim != 3:
        raise MalformedOutputsError(f"masks must have 3 or 4 axes, not the shape {list(table.masks.shape)}")
    plane = planes[min(int(table.class_ids[row]) - table.class_offset, len(planes) - 1)]
    if over == "box":
        return paste(plane, box, size)
    if over == "photo":
        return masks.fitted(plane, size)
    return masks.sampled(plane, *_pixel_centres(size, _known(frame)))


def _assembled(
    table: DetectionTable,
    row: int,
    prototypes: Array | None,
    box: Array,
    size: tuple[int, int],
    frame: Frame | None,
) -> Mask:
    if table.masks is None or prototypes is None or prototypes.shape[:-2] != (1, table.masks.shape[-1]):
        raise MalformedOutputsError(
            f"{table.per_row[0]} should have a weight for each of one image's prototypes"
        )
    return masks.assembled(table.masks[row], prototypes[0], box, *_pixel_centres(size, _known(frame)))


def _pixel_centres(size: tuple[int, int], frame: Frame) -> tuple[Array, Array]:
    """Where the photo's rows and columns lie, in fractions of the model's input."""
    rows, columns = (
        ((np.arange(size[axis]) + 0.5) * frame.scale[axis] + frame.offset[axis]) / frame.size[axis]
        for axis in range(2)
    )
    return rows, columns
