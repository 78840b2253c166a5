"""The controls, and the range of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, get_args

from ort_detops.errors import DetopsError
from ort_detops.recipe import MAX_SIDE

OutputForm = Literal["paddle", "split", "before-nms"]
MAX_BATCH = 1024
MAX_DETECTIONS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class ExportControls:
    """Changes to make in an export. None keeps what the Paddle model has."""

    score_threshold: float | None = None
    """A detection must score above this."""
    iou_threshold: float | None = None
    """The largest IoU that survives NMS."""
    max_detections: int | None = None
    """For each image."""
    batch: int | None = None
    """The only number of images that the model takes."""
    input_size: tuple[int, int] | None = None
    """The only height and width that it takes. The recipe's steps are made to give that size."""
    outputs: OutputForm = "paddle"
    """`split` gives `boxes`, `scores`, `labels` and `counts`. `before-nms` gives all `boxes` and `scores`."""

    def __post_init__(self) -> None:
        _check_fraction("score_threshold", self.score_threshold)
        _check_fraction("iou_threshold", self.iou_threshold)
        for name, count, most in (
            ("max_detections", self.max_detections, MAX_DETECTIONS),
            ("batch", self.batch, MAX_BATCH),
        ):
            if count is not None:
                _check_count(name, count, most)
        if self.input_size is not None:
            if not isinstance(self.input_size, Sequence) or len(self.input_size) != 2:
                raise DetopsError(f"input_size must be a height and a width; got {self.input_size!r}")
            for side in self.input_size:
                _check_count("each side of input_size", side, MAX_SIDE)
        if self.outputs not in get_args(OutputForm):
            forms = ", ".join(get_args(OutputForm))
            raise DetopsError(f"outputs must be one of {forms}; got {self.outputs!r}")


def _check_fraction(name: str, number: object) -> None:
    if number is not None and not (isinstance(number, Real) and 0 <= float(number) <= 1):
        raise DetopsError(f"{name} must be a number from 0 to 1; got {number!r}")


def _check_count(name: str, number: object, most: int) -> None:
    if not (isinstance(number, Integral) and 1 <= int(number) <= most):
        raise DetopsError(f"{name} must be a whole number from 1 to {most:,}; got {number!r}")
