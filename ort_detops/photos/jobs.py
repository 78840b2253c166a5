"""What `ort-detops run` does with each photo, in this process or in a worker."""

import io
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ort_detops.files import WriteError, write_bytes
from ort_detops.photos.ahead import read_ahead
from ort_detops.photos.detection import Detection
from ort_detops.photos.detector import Detector
from ort_detops.photos.drawing import draw_on
from ort_detops.photos.loading import PhotoError, view_photo
from ort_detops.photos.masks import Array, Mask
from ort_detops.photos.results import Record, record
from ort_detops.photos.views import Pixels, as_image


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
        return self._detect_loaded(detector, task, _load(task))

    def do_all(self, detector: Detector, tasks: Sequence[Task]) -> Generator[Outcome, None, None]:
        """Detect, and write the pictures. Another thread decodes the next photos meanwhile."""
        with closing(read_ahead(_load(task) for task in tasks)) as photos:
            for task, pixels in zip(tasks, photos, strict=True):
                yield save_picture(task, *self._detect_loaded(detector, task, pixels))

    def examine(
        self, detector: Detector, source: Path, pixels: Pixels, *, draws: bool
    ) -> tuple[list[Record], Image.Image | None]:
        """The records of a photo or a video's frame, and its picture."""
        records, drawn = [], dict[Detection, Array | None]()
        for found in detector.one_by_one(pixels, threshold=self.drawn_from, down_to=self.kept_from):
            records.append(record(source, found))
            if draws and found.score >= self.drawn_from:
                # At a byte a pixel, a hundred masks of a large photo would take gigabytes.
                drawn[replace(found, mask=None)] = None if found.mask is None else np.packbits(found.mask, 1)
        if not draws:
            return records, None

        def mask_of(found: Detection) -> Mask | None:
            bits = drawn[found]
            return None if bits is None else np.unpackbits(bits, 1, count=pixels.shape[1]).view(np.bool_)

        return records, draw_on(as_image(pixels), list(drawn), self.font, mask_of)

    def _detect_loaded(
        self, detector: Detector, task: Task, pixels: Pixels | PhotoError
    ) -> tuple[Outcome, bytes | None]:
        if isinstance(pixels, PhotoError):
            return _failure(task, pixels), None
        try:
            records, picture = self.examine(detector, task.photo, pixels, draws=task.picture is not None)
        except PhotoError as error:
            return _failure(task, error), None
        return Outcome(task.photo, records, None), encode_picture(picture, ".jpg") if picture else None


def _load(task: Task) -> Pixels | PhotoError:
    try:
        return view_photo(task.photo)
    except PhotoError as error:
        return error


def _failure(task: Task, error: PhotoError) -> Outcome:
    return Outcome(task.photo, [], str(error).removeprefix(f"{task.photo}: "))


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
