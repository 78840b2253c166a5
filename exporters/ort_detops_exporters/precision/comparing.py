"""What a model with smaller numbers gains and loses beside its float original."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx

from ort_detops.evaluation.differences import agreement, difference
from ort_detops.outputs import NotDetectionsError
from ort_detops.photos import Detector, load_photo
from ort_detops.photos.results import Record, record
from ort_detops.running import run_by_name
from ort_detops.timing.latency import Budget, measure

_TIMING = Budget(seconds=0.5)


@dataclass(frozen=True)
class Tradeoff:
    float_ms: float
    smaller_ms: float
    agreement: float | None
    """As `evaluate` gives it. None if the photos have no detection that reaches the threshold."""


def measure_tradeoff(original: onnx.ModelProto, smaller: onnx.ModelProto, photos: Sequence[Path]) -> Tradeoff:
    """Time both models on the first photo, on this CPU, and compare what they find in all the photos."""
    before, after = Detector(original), Detector(smaller)
    try:
        threshold = before.recipe.threshold
        found = [difference(each, _found(before, each), _found(after, each), threshold) for each in photos]
    except NotDetectionsError:
        found = []
    return Tradeoff(_milliseconds(before, photos[0]), _milliseconds(after, photos[0]), agreement(found))


def _found(detector: Detector, photo: Path) -> list[Record]:
    return [record(photo, each) for each in detector(photo, down_to=detector.recipe.threshold / 2)]


def _milliseconds(detector: Detector, photo: Path) -> float:
    feeds, _ = detector.feeder(load_photo(photo))
    return measure(lambda: run_by_name(detector.session, feeds), _TIMING).p50_ms
