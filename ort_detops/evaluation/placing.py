"""Puts labels in the upright photo's pixels, where detections are, and checks that they fit it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pycocotools import mask as coco_mask

from ort_detops.evaluation.annotations.labelled import (
    AnnotationError,
    LabelledObject,
    LabelledPhoto,
    box_around,
    some_of,
)
from ort_detops.photos.loading import PhotoShape

_MARGIN = 0.02  # Of a side. Boxes often pass the edge by a pixel or two.
# For the EXIF orientations that swap the sides: whether x, and whether y, is then mirrored.
_MIRRORED = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}


def placed(
    labelled: Mapping[Path, LabelledPhoto], shapes: Mapping[Path, PhotoShape], note: Callable[[str], None]
) -> dict[Path, Sequence[LabelledObject]]:
    """The objects of each photo in `shapes`."""
    objects, turned, assumed_upright = {}, [], []
    for photo, shape in shapes.items():
        labels = labelled[photo]
        if labels.in_fractions:
            objects[photo] = [_scaled(each, shape.size) for each in labels.objects]
        elif _was_drawn_sideways(labels, shape):
            objects[photo] = [_turned(each, shape) for each in labels.objects]
            turned.append(photo)
        elif labels.size in (None, shape.size) or _is_sideways(labels.size, shape):
            objects[photo] = list(labels.objects)
        else:
            raise AnnotationError(
                f"{labels.source} has labels for a photo of {_sides(labels.size)}, but {photo} is "
                f"{_sides(shape.size)}: it is another photo, or was resized or turned after labelling"
            )
        size_proves_it = labels.size and _is_sideways(shape.size[::-1], shape)
        if shape.orientation != 1 and labels.objects and not size_proves_it:
            assumed_upright.append(photo)
        _check_masks(objects[photo], shape.size, f"{labels.source}: a mask of {photo}")

    boxes = [each.box for labels in objects.values() for each in labels]
    if boxes and np.max(boxes) <= 1 and not any(labels.in_fractions for labels in labelled.values()):
        raise AnnotationError("every box is within one pixel: COCO and VOC take pixels, not fractions")
    if turned:
        note(
            f"labels were drawn without the photo's EXIF rotation, and are turned with it: {some_of(turned)}"
        )
    if assumed_upright:
        note(f"labels are taken to be drawn after the photo's EXIF rotation: {some_of(assumed_upright)}")
    if outside := [photo for photo in objects if not _fit(objects[photo], shapes[photo].size)]:
        note(f"boxes lie partly outside their photo, so check the labels of {some_of(outside)}")
    return dict(objects)


def _sides(size: tuple[int, int] | None) -> str:
    return " x ".join(map(str, size or ()))


def _is_sideways(size: tuple[int, ...] | None, shape: PhotoShape) -> bool:
    """Whether this is the size of the photo as it is stored, and not as it is shown."""
    return shape.orientation in _MIRRORED and size == shape.size[::-1] != shape.size


def _was_drawn_sideways(labels: LabelledPhoto, shape: PhotoShape) -> bool:
    """Some tools state the stored size although they show the photo upright, which the boxes may reveal."""
    only_fit_upright = _fit(labels.objects, shape.size) and not _fit(labels.objects, shape.size[::-1])
    return _is_sideways(labels.size, shape) and not only_fit_upright


def _fit(objects: Sequence[LabelledObject], size: tuple[int, ...]) -> bool:
    boxes = np.array([each.box for each in objects]).reshape(-1, 4)
    starts, ends = boxes[:, :2] / size, (boxes[:, :2] + boxes[:, 2:]) / size
    return bool((starts >= -_MARGIN).all() and (ends <= 1 + _MARGIN).all())


def _check_masks(objects: Sequence[LabelledObject], size: tuple[int, int], subject: str) -> None:
    for each in objects:
        if isinstance(each.mask, dict) and tuple(each.mask["size"]) != size[::-1]:
            raise AnnotationError(f"{subject} is {_sides(each.mask['size'][::-1])}, not {_sides(size)}")
        # Drawing a polygon takes memory for every pixel of its outline, also beyond the photo.
        if isinstance(each.mask, list) and max(max(map(abs, part)) for part in each.mask) > 4 * max(size):
            raise AnnotationError(f"{subject} has a point far outside it")


def _scaled(labelled: LabelledObject, size: tuple[int, int]) -> LabelledObject:
    return _moved(labelled, lambda x, y: (x * size[0], y * size[1]))


def _turned(labelled: LabelledObject, shape: PhotoShape) -> LabelledObject:
    (width, height), (mirror_x, mirror_y) = shape.size, _MIRRORED[shape.orientation]
    if isinstance(labelled.mask, dict):
        pixels = coco_mask.decode(labelled.mask).T[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1]
        labelled = replace(labelled, mask=coco_mask.encode(np.asfortranarray(pixels)))
    return _moved(labelled, lambda x, y: (width - y if mirror_x else y, height - x if mirror_y else x))


def _moved(labelled: LabelledObject, move: Callable[[float, float], tuple[float, float]]) -> LabelledObject:
    """The object with each point of its box and its polygons moved."""

    def points(coordinates: Sequence[float]) -> list[float]:
        return [value for point in map(move, coordinates[0::2], coordinates[1::2]) for value in point]

    x, y, width, height = labelled.box
    mask = [points(part) for part in labelled.mask] if isinstance(labelled.mask, list) else labelled.mask
    return replace(labelled, box=box_around(points([x, y, x + width, y + height])), mask=mask)
