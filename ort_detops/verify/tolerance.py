"""How far answers may be from the expected ones."""

from dataclasses import dataclass

from ort_detops.errors import DetopsError


@dataclass(frozen=True, kw_only=True)
class Tolerance:
    """How far answers may be from the expected ones."""

    score: float = 1e-3
    pixels: float = 0.1
    """For each coordinate. Where boxes are fractions of the image, a pixel is 1/300."""
    values: float = 2e-3
    """For outputs that are not detections: this much, plus this share of the expected value.

    The first part shrinks with an output whose values all stay below 1.
    """
    unmatched: float = 0.0
    """The share of detections that may be missing or extra."""
    float16: bool | None = None
    """Whether to allow for float16's rounding as well.

    None does so if either the model or its reference computes in float16, but not both.
    """
    top_k: int | None = None
    """The most detections that the model keeps for an image, or -1 for all."""
    score_threshold: float | None = None
    """The score below which it drops them. Rounding can tip a detection over either limit.

    For None, `replay` reads each from the model's NMS op. Without one, the detections must suggest it.
    """

    def __post_init__(self) -> None:
        limits = (self.score, self.pixels, self.values, self.unmatched)
        if not all(limit >= 0 for limit in limits):  # NaN would let everything pass.
            raise DetopsError(f"a tolerance must be 0 or more; got {self}")


# What `float16` adds. docs/verify.md has the measurements that these leave room for.
FLOAT16_SCORE = 0.01
FLOAT16_SHARE_OF_BOX = 0.02  # Of the box's longer side.
FLOAT16_SHARE_OF_COORDINATE = 2e-3  # Two steps of float16, for small boxes far from the origin.
FLOAT16_VALUES = 0.03
