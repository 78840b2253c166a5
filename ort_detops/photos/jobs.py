"""What `ort-detops run` does with each photo, in this process or in a worker."""

import io
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from ort_detops.files import WriteError, write_bytes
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
    """Why the photo could not be run."""
    picture_error: str | None = None
    """Why its picture could not be written. The records stand."""


@dataclass(frozen=True)
class Job:
    kept_from: float
    drawn_from: float
    """The lowest scores."""
    font: Path | None

    def detect(self, detector: Detector, task: Task) -> tuple[Outcome, bytes | None]:
        """Find the photo's objects, and draw its picture as a JPEG if it has one. Nothing is written."""
        try:
            pixels = load_photo(task.photo)
            found = detector(pixels, threshold=self.drawn_from, down_to=self.kept_from)
        except PhotoError as error:
            return Outcome(task.photo, [], str(error).removeprefix(f"{task.photo}: ")), None
        outcome = Outcome(task.photo, [record(task.photo, detection) for detection in found], None)
        if not task.picture:
            return outcome, None
        drawn = [detection for detection in found if detection.score >= self.drawn_from]
        return outcome, encode_picture(draw(pixels, drawn, font=self.font), ".jpg")

    def do(self, detector: Detector, task: Task) -> Outcome:
        return save_picture(task, *self.detect(detector, task))

    def do_all(self, detector: Detector, tasks: Sequence[Task]) -> Generator[Outcome, None, None]:
        return (self.do(detector, task) for task in tasks)


def encode_picture(picture: Image.Image, suffix: str) -> bytes:
    """The bytes of a picture's file. Given a path, Pillow doesn't notice when a full disk cuts it short."""
    file = io.BytesIO()
    picture.save(file, Image.registered_extensions()[suffix.lower()], quality=92, subsampling=0)
    return file.getvalue()


def save_picture(task: Task, outcome: Outcome, picture: bytes | None) -> Outcome:
    """Write the task's picture, and return the outcome with any failure to do so."""
    try:
        if task.picture and picture:
            write_bytes(task.picture, picture)
    except WriteError as error:
        return outcome._replace(picture_error=str(error))
    return outcome
