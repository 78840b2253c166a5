"""`ort-detops run` on videos. Each frame goes to the reports as a photo would."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ort_detops.cli import terminal
from ort_detops.cli.run_reports import RunReport
from ort_detops.errors import DetopsError
from ort_detops.extras import require
from ort_detops.files import WriteError
from ort_detops.stopping import uninterrupted

if TYPE_CHECKING:
    from ort_detops.photos import Detector
    from ort_detops.photos.jobs import Job, Outcome, Task

VIDEO_SUFFIX = ".boxes.mp4"
_SUFFIXES = {".avi", ".flv", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv"}


def are_videos(files: Sequence[Path], photo_flags: Mapping[str, object]) -> bool:
    """Whether the run is on videos alone. If so, refuse any of `photo_flags` that was given."""
    videos = [file for file in files if file.suffix.lower() in _SUFFIXES]
    if len(videos) < len(files):
        if videos:
            terminal.note(f"videos such as {videos[0]} need a run of their own; among photos they fail")
        return False
    if given := [flag for flag, value in photo_flags.items() if value]:
        raise DetopsError(f"{given[0]} is for photos, and can't be used with a video")
    require("av", extra="video")
    return True


class VideoLoop:
    """Runs videos into reports. Its counts say how far it came, also after an exception."""

    def __init__(self, job: Job, detector: Detector, reports: Sequence[RunReport]) -> None:
        self._job, self._detector, self._reports = job, detector, reports
        self.frames = self.objects = self.failed_videos = self.failed_pictures = 0
        self.written: list[Path] = []

    def run(self, tasks: Sequence[Task]) -> None:
        """Report every frame in order, and close the reports. A damaged video stops no other."""
        from ort_detops.photos import PhotoError
        from ort_detops.photos.jobs import Outcome

        try:
            for task in tasks:
                try:
                    self._run_one(task)
                except PhotoError as error:
                    terminal.complain(f"{task.photo}: {error}")
                    self._report(Outcome(task.photo, [], str(error)))
                    self.failed_videos += 1
        finally:
            with uninterrupted(), ExitStack() as closers:
                for report in self._reports:
                    closers.callback(report.close)

    def _run_one(self, task: Task) -> None:
        from ort_detops.photos.ahead import read_ahead
        from ort_detops.photos.jobs import Outcome
        from ort_detops.photos.video import VideoWriter, read_frames

        writer, frames_before = task.picture and VideoWriter(task.picture), self.frames
        try:
            with (
                closing(read_ahead(read_frames(task.photo))) as frames,
                terminal.progress("Detecting", None) as advance,
            ):
                for frame in frames:
                    records, picture = self._job.examine(
                        self._detector, task.photo, frame.pixels, draws=bool(writer)
                    )
                    place = {"image": str(task.photo), "frame": frame.number, "time": round(frame.seconds, 3)}
                    with uninterrupted():
                        self._report(Outcome(task.photo, [place | each for each in records], None))
                        self.frames += 1
                        if writer and picture and not self._draws(partial(writer.add, picture, frame)):
                            writer = None
                    advance()
        finally:
            with uninterrupted():
                if writer and self._draws(writer.close) and task.picture and self.frames > frames_before:
                    self.written.append(task.picture)

    def _draws(self, write: Callable[[], None]) -> bool:
        """A drawn video that can't be written is given up, and the detections go on."""
        try:
            write()
        except WriteError as error:
            terminal.complain(str(error))
            self.failed_pictures += 1
            return False
        return True

    def _report(self, outcome: Outcome) -> None:
        for report in self._reports:
            report.add(outcome)
        self.objects += len(outcome.records)
