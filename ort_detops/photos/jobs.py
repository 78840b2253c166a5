"""What `ort-detops run` does with each photo, in this process or in a worker."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ort_detops.files import replacing
from ort_detops.photos.detector import Detector
from ort_detops.photos.drawing import draw
from ort_detops.photos.loading import PhotoError, load_photo
from ort_detops.photos.results import Record, record


class Task(NamedTuple):
    photo: Path
    picture: Path | None
    """Where to draw the detections."""


class Outcome(NamedTuple):
    photo: Path
    records: list[Record]
    error: str | None


@dataclass(frozen=True)
class Job:
    kept_from: float
    drawn_from: float
    """The lowest scores."""
    font: Path | None

    def do(self, detector: Detector, task: Task) -> Outcome:
        try:
            pixels = load_photo(task.photo)
            found = detector(pixels, threshold=self.kept_from)
        except PhotoError as error:
            return Outcome(task.photo, [], str(error).removeprefix(f"{task.photo}: "))
        if task.picture:
            drawn = [detection for detection in found if detection.score >= self.drawn_from]
            with replacing(task.picture) as scratch:
                draw(pixels, drawn, font=self.font).save(scratch, quality=92, subsampling=0)
        return Outcome(task.photo, [record(task.photo, detection) for detection in found], None)

    def do_all(self, detector: Detector, tasks: Sequence[Task]) -> Generator[Outcome, None, None]:
        return (self.do(detector, task) for task in tasks)
