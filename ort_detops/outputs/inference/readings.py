"""Tests one reading of a raw head against its values. Without values, nothing speaks against a reading."""

import numpy as np

from ort_detops.outputs.raw import RawHead
from ort_detops.outputs.table import Array

_ROUNDING = 1e-3
_MOST_CELLS = 16  # No offset from a cell, and no logarithm of a size in cells, comes near this.
_FEWEST_FOR_STATISTICS = 32


def are_probabilities(values: Array) -> bool:
    return not ((values < -_ROUNDING) | (values > 1 + _ROUNDING)).any()


def _rows(head: RawHead, array: Array) -> Array:
    rows = array.transpose(0, 2, 1) if head.layout in ("v8", "v8-obb") else array
    return rows.astype(np.float32, copy=False)


def objection(head: RawHead, array: Array | None) -> str | None:
    """Why the values can't be what the reading says, whoever asks for it."""
    if array is None or head.layout in ("nanodet", "nanodet-plus", "picodet"):
        return None
    rows, is_final = _rows(head, array), head.layout.startswith("end2end")
    scores = rows[..., 4 : 5 if is_final else rows.shape[2] - head.mask_parts - head.layout.endswith("-obb")]
    if not are_probabilities(scores):
        return (
            "what follows each box should be scores from 0 to 1, "
            f"but runs from {np.nanmin(scores):.3g} to {np.nanmax(scores):.3g}"
        )
    if is_final and (np.nan_to_num(rows[..., 5]) % 1).any():
        return "the sixth number should be a class, but is not whole"
    if head.layout == "yolox" and (np.abs(rows[..., :4]) > _MOST_CELLS).mean() > 0.25:
        return "its boxes should be offsets and logarithms, but are as large as pixels"
    return None


def doubt(head: RawHead, array: Array | None, *, has_grid: bool) -> str | None:
    """Why the values are unlike those of any such head. `has_grid` says if there is a box for each cell."""
    if array is None or not array.size or head.layout in ("nanodet", "nanodet-plus", "picodet"):
        return None
    rows = _rows(head, array)
    if head.layout == "yolox":
        return "its centres span the image, so they are decoded" if _spans_image(rows[0]) else None
    if head.layout.startswith("end2end"):
        is_inverted = rows[..., 2:4] < (rows[..., :2] if head.layout == "end2end" else 0)
        return "most of its boxes are inside out" if is_inverted.any(-1).mean() > 0.25 else None
    if rows.shape[2] - head.mask_parts in (6, 7) and rows[..., 4].any() and not (rows[..., 5] % 1).any():
        is_constant_score = (rows[..., 5] == 1).all()  # As YOLOv7 writes it for a single class.
        return None if is_constant_score else "its sixth number is always whole, as a class is"
    if (rows[..., 2:4] < 0).mean() > 0.01 and not are_corners(head, array):
        return "some of its widths and heights are negative"
    if has_grid and np.abs(rows[..., :4]).max() < _MOST_CELLS and not _spans_image(rows[0]):
        return "its centres don't span the image, so they are not decoded"
    return None


def _spans_image(rows: Array) -> bool:
    """Whether centres, in fractions, run from the top left to the bottom right as the cells do."""
    x, y = rows[:, :2].T
    low, high = np.quantile(y, [0.1, 0.9])
    follows_cells = np.median(np.abs(np.diff(y))) < 0.02 and y[0] < 0.3 < 0.7 < y[-1] and x[0] < x[-1]
    return bool(low < 0.25 < 0.75 < high < 1.1 and follows_cells)


def are_corners(head: RawHead, array: Array | None) -> bool:
    """Whether the third and fourth number follow the first two, as a far corner does and a size doesn't."""
    if array is None or head.layout not in ("v5", "v8", "v8-transposed"):
        return False
    boxes = _rows(head, array)[..., :4].reshape(-1, 4)
    if len(boxes) < _FEWEST_FOR_STATISTICS or not (boxes[:, 2:] >= boxes[:, :2]).all():
        return False
    with np.errstate(all="ignore"):
        return all(np.corrcoef(boxes[:, axis], boxes[:, axis + 2])[0, 1] > 0 for axis in range(2)) and bool(
            np.ptp(boxes[:, :2], axis=0).min() > 0.5 * np.median(boxes[:, 2:] - boxes[:, :2])
        )
