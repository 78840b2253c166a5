"""Keeps each photo's outcome on disk as it comes, so that a stopped run can go on where it was.

The file is JSON lines: the run's settings, then a line for each photo that is done.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from ort_detops.errors import DetopsError
from ort_detops.files import GrowingFile
from ort_detops.photos.jobs import Outcome, Task


class Journal:
    """The outcomes of one run. Close it when done.

    `settings` are what the outcomes depend on, by the names that the user knows them by.
    """

    def __init__(self, path: Path, settings: Mapping[str, object]) -> None:
        self.path, self._settings = path, settings
        self._file = GrowingFile(path)
        self._heading = _line(settings)
        self._earlier: BinaryIO | None = None
        self._offsets: dict[str, int] = {}

    def resume(self) -> None:
        """Go on from the file that an earlier run left, in place of replacing it."""
        self._earlier = self.path.open("rb")
        self._check_settings(self._earlier.readline())
        offset = self._earlier.tell()
        for line in self._earlier:
            if not line.endswith(b"\n"):  # The run was killed as it wrote this.
                break
            with suppress(ValueError, KeyError, TypeError):  # A damaged line's photo is done again.
                self._offsets[json.loads(line)["task"]] = offset
            offset += len(line)
        self._file, self._heading = GrowingFile(self.path, kept_bytes=offset), b""

    def find(self, task: Task) -> int | None:
        """Where the earlier run's outcome is, unless the photo has changed or its picture has gone."""
        offset = self._offsets.get(_fingerprint(task)) if self._offsets else None
        if offset and task.picture and not task.picture.is_file():
            return None
        return offset

    def read(self, task: Task, offset: int) -> Outcome:
        assert self._earlier
        self._earlier.seek(offset)
        records = json.loads(self._earlier.readline())["records"]
        return Outcome(task.photo, [{"image": str(task.photo), **each} for each in records], None)

    def add(self, task: Task, outcome: Outcome) -> None:
        records = [{key: each[key] for key in each if key != "image"} for each in outcome.records]
        self._file.append(self._heading + _line({"task": _fingerprint(task), "records": records}))
        self._heading = b""

    def close(self) -> None:
        self._file.close()
        if self._earlier:
            self._earlier.close()

    def _check_settings(self, heading: bytes) -> None:
        try:
            earlier = dict(json.loads(heading))
        except (ValueError, TypeError):
            raise DetopsError(f"{self.path} is damaged; leave out --resume to start again") from None
        for name, value in self._settings.items():
            if earlier.get(name) != value:
                raise DetopsError(
                    f"can't resume: the run in {self.path} had another {name}. "
                    "Run it as it was, or leave out --resume to start again"
                )


def _fingerprint(task: Task) -> str:
    """The photo's place, size and time of change, and the name of its picture."""
    try:
        status = task.photo.stat()
    except OSError:
        return f"{task.photo}|gone"
    picture = task.picture and task.picture.name
    return f"{task.photo.parent.resolve() / task.photo.name}|{status.st_size}|{status.st_mtime_ns}|{picture}"


def _line(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"
