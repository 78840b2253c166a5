"""One object that a model found."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ort_detops.photos.masks import Mask


@dataclass(frozen=True, eq=False, kw_only=True)
class Detection:
    """One object, in the upright photo's own pixels."""

    label: str
    class_id: int
    """The label's place in the recipe."""
    score: float
    box: tuple[float, float, float, float]
    """x1, y1, x2, y2, clipped to the photo. For a rotated box or a mask, the box around it."""
    corners: tuple[tuple[float, float], ...] | None = None
    """The four x, y corners of a rotated box."""
    mask: Mask | None = field(default=None, repr=False)
    """Height x width, true on the object."""
    inclusive: bool = False
    """Whether x2 and y2 are the last pixel inside the box, as in Paddle 1.x: its width is x2 - x1 + 1."""
    extras: Mapping[str, float | list[float]] = field(default_factory=dict, repr=False)
    """What else the model says of it, such as `embedding` or `order`."""


def clipped(detection: Detection, size: tuple[int, int]) -> Detection:
    """A copy whose box lies within a photo of this height and width."""
    height, width = size
    if min(detection.box) >= 0 and max(detection.box[::2]) <= width and max(detection.box[1::2]) <= height:
        return detection
    limits = zip(detection.box, (width, height, width, height), strict=True)
    x1, y1, x2, y2 = (float(min(max(value, 0), limit)) for value, limit in limits)
    return replace(detection, box=(x1, y1, x2, y2))
