"""`ort-detops run` on videos. Each frame goes to the reports as a photo would."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from ort_detops.cli import terminal
from ort_detops.cli.run_reports import RunReport
from ort_detops.errors import DetopsError
from ort_detops.extras import require
from ort_detops.stopping import uninterrupted

if TYPE_CHECKING:
    from ort_detops.photos import Detector
    from ort_detops.photos.jobs import Job, Outcome, Task

VIDEO_SUFFIX = ".boxes.mp4"
_SUFFIXES = {".avi", ".flv", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv"}


def are_videos(files: Sequence[Path], photo_flags: Mapping[str, object]) -> bool:
    """Whether the run is on videos. If so, refuse photos, and any of `photo_flags` that was given."""
    others = [file for file in files if file.suffix.lower() not in _SUFFIXES]
    if len(others) == len(files):
        return False
    if others:
        raise DetopsError(f"a run takes photos or videos, not both; {others[0]} is not named as a video is")
    if given := [flag for flag, value in photo_flags.items() if value]:
        raise DetopsError(f"{given[0]} is for photos, and can't be used with a video")
    require("av", extra="video")
    return True


class VideoLoop:
    """Runs videos into reports. Its counts say how far it came, also after an exception."""

    def __init__(self, job: Job, detector: Detector, reports: Sequence[RunReport]) -> None:
        self._job, self._detector, self._reports = job, detector, reports
        self.frames = self.objects = self.failed_videos = 0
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
                        if writer and picture:
                            writer.add(picture, frame)
                    advance()
        finally:
            if writer:
                with uninterrupted():
                    writer.close()
            if task.picture and self.frames > frames_before:
                self.written.append(task.picture)

    def _report(self, outcome: Outcome) -> None:
        for report in self._reports:
            report.add(outcome)
        self.objects += len(outcome.records)
