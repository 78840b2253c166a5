"""Masks in COCO's run-length form, by way of pycocotools."""

from collections.abc import Sequence
from typing import Any

from pycocotools import mask as coco_mask

from ort_detops.photos.loading import MAX_PHOTO_SIDE


def checked_run_lengths(size: tuple[int, int], counts: list[int] | str) -> dict[str, Any]:
    """A file's mask in compressed form, or ValueError. pycocotools' C code trusts the counts."""
    height, width = size
    runs = _decompressed(counts) if isinstance(counts, str) else counts
    if not (0 < min(size) <= max(size) <= MAX_PHOTO_SIDE) or sum(runs) != height * width or min(runs) < 0:
        raise ValueError(f"its mask's counts don't add up to {width} x {height} pixels")
    return dict(coco_mask.frPyObjects({"size": [height, width], "counts": runs}, height, width))


def polygon_mask(polygons: Sequence[Sequence[float]], size: tuple[int, int]) -> dict[str, Any]:
    """The mask of an object's polygons, on a photo of this width and height."""
    width, height = size
    return dict(coco_mask.merge(coco_mask.frPyObjects(polygons, height, width)))


def mask_box(mask: dict[str, Any]) -> tuple[float, float, float, float]:
    x, y, width, height = coco_mask.toBbox(mask).tolist()
    return x, y, width, height


def mask_area(mask: dict[str, Any]) -> float:
    return float(coco_mask.area(mask))


def _decompressed(text: str) -> list[int]:
    """The inverse of `photos.results.run_lengths`."""
    runs: list[int] = []
    number = shift = 0
    for character in text:
        bits = ord(character) - ord("0")
        number |= (bits & 31) << shift
        shift += 5
        if not bits & 32:
            if bits & 16:
                number -= 1 << shift
            runs.append(number + runs[-2] if len(runs) > 2 else number)
            number = shift = 0
        elif shift > 35:  # More than any photo's pixels.
            return []
    return runs
