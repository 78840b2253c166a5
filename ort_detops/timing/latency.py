"""Times a model's runs, and each stage from a photo's file to its detections."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ort_detops.outputs import NotDetectionsError
from ort_detops.photos import Detector, load_photo
from ort_detops.photos.feeding import feeds_of, takes_photos
from ort_detops.running import RunError, run_by_name
from ort_detops.timing.profiles import WARM_UPS

Feeds = Mapping[str, NDArray[Any]]

_FEWEST_RUNS = 5


@dataclass(frozen=True)
class Budget:
    """How long to time one thing: `runs` times, or else for `seconds`."""

    seconds: float
    runs: int | None = None

    def is_spent(self, runs: int, seconds: float) -> bool:
        if self.runs is not None:
            return runs >= self.runs
        return runs >= _FEWEST_RUNS and seconds >= self.seconds


@dataclass(frozen=True)
class Latency:
    runs: int
    p50_ms: float
    p90_ms: float
    p99_ms: float
    mean_ms: float


def measure(work: Callable[[], object], budget: Budget) -> Latency:
    """Time `work` again and again, after warming it up."""
    for _ in range(WARM_UPS):
        work()
    times: list[float] = []
    began = time.perf_counter()
    while not budget.is_spent(len(times), time.perf_counter() - began):
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    # Each percentile is a time that some run took.
    p50, p90, p99 = np.percentile(times, [50, 90, 99], method="inverted_cdf").tolist()
    return Latency(len(times), p50, p90, p99, float(np.mean(times)))


def batch_size(feeds: Feeds) -> int:
    """How many images the feeds hold."""
    return next((len(array) for array in feeds.values() if array.ndim == 4), 1)


def measure_batch(session: Any, feeds: Feeds, batch: int, budget: Budget) -> Latency:
    """Time the model alone, on the feeds repeated to `batch` images, or raise RunError."""
    if batch != batch_size(feeds):
        declared = feeds_of(session)
        if takes_photos(declared):
            raise RunError("the model takes one photo at a time")
        if sizes := [feed.shape[0] for feed in declared if feed.shape and isinstance(feed.shape[0], int)]:
            raise RunError(f"the model's batch size is fixed at {sizes[0]}")
        feeds = {
            name: np.concatenate([array] * batch) if array.ndim else array for name, array in feeds.items()
        }
    return measure(lambda: run_by_name(session, feeds), budget)


def photo_feeds(detector: Detector, photo: Path) -> Feeds:
    """What the model gets for a photo. One that decodes files gets the file, as it would in a server."""
    pixels = load_photo(photo)
    if name := _file_input(detector):
        return {name: np.fromfile(photo, np.uint8)}
    return detector.feeder(pixels)[0]


def measure_stages(detector: Detector, photo: Path, budget: Budget) -> dict[str, Latency]:
    """Time each stage for one photo, without those that the model has inside or has no use for."""
    pixels, feeds = load_photo(photo), photo_feeds(detector, photo)
    height, width, _ = pixels.shape
    _, frame = detector.feeder(pixels)
    outputs = run_by_name(detector.session, feeds)
    stages: dict[str, Callable[[], object]] = {}
    if not _file_input(detector):
        stages["decoding"] = lambda: load_photo(photo)
    if not takes_photos(feeds_of(detector.session)):
        stages["pre-processing"] = lambda: detector.feeder(pixels)
    inside = [stage for stage in ("decoding", "pre-processing") if stage not in stages]
    model_stage = f"model, with its {' and '.join(inside)}" if inside else "model"
    stages[model_stage] = lambda: run_by_name(detector.session, feeds)
    stages["post-processing"] = lambda: detector.decode(outputs, (height, width), frame)
    try:
        stages["post-processing"]()
    except NotDetectionsError:
        del stages["post-processing"]
    share = Budget(budget.seconds / len(stages), budget.runs)
    return {name: measure(stage, share) for name, stage in stages.items()}


def _file_input(detector: Detector) -> str | None:
    """The name of the input that takes a file's bytes, in a model from `export --decode`."""
    feeds = feeds_of(detector.session)
    return feeds[0].name if takes_photos(feeds) and len(feeds[0].shape) == 1 else None
