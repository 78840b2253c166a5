"""The outputs of `ort-detops run`. Each takes one photo's outcome at a time, and holds few in memory.

None of them touches a file until a photo has run, so earlier results outlive a mistyped command.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from ort_detops.cli import terminal
from ort_detops.cli.outputs import STDOUT
from ort_detops.files import GrowingFile

if TYPE_CHECKING:
    from ort_detops.photos.jobs import Outcome
    from ort_detops.photos.results import CocoResults, Record

_TABLE_ROWS = 200


class RunReport(Protocol):
    def add(self, outcome: Outcome) -> None: ...

    def close(self) -> None:
        """Leave a valid output for the outcomes so far."""


class TableReport:
    """Prints every detection, a table at a time; or only the first table, if a file has them all."""

    def __init__(self, lowest_score: float, *, is_only_output: bool) -> None:
        self._lowest_score, self._is_only_output = lowest_score, is_only_output
        self._waiting: list[Record] = []
        self._left_out = 0

    def add(self, outcome: Outcome) -> None:
        self._waiting += scoring_from(self._lowest_score, outcome)
        if not self._is_only_output:
            self._left_out += len(self._waiting[_TABLE_ROWS:])
            del self._waiting[_TABLE_ROWS:]
        elif len(self._waiting) >= _TABLE_ROWS:
            show_records(self._waiting)
            self._waiting.clear()

    def close(self) -> None:
        show_records(self._waiting)
        if self._left_out:
            terminal.say(f"... and {self._left_out:,} more")


class JsonReport:
    """Writes a JSON list with an `entry` for each detection. A file is valid after every photo."""

    _ENDING = b"\n]\n"

    def __init__(self, path: Path, lowest_score: float, entry: Callable[[Path, Record], object]) -> None:
        self._lowest_score, self._entry = lowest_score, entry
        self._file = (
            _StandardOutput(self._ENDING) if path == STDOUT else GrowingFile(path, ending=self._ENDING)
        )
        self._opening, self._separator = "[", ""

    def add(self, outcome: Outcome) -> None:
        if outcome.error:
            return
        entries = [self._entry(outcome.photo, each) for each in scoring_from(self._lowest_score, outcome)]
        lines = ",".join(f"\n{json.dumps(entry)}" for entry in entries)
        if lines:
            self._file.append(f"{self._opening}{self._separator}{lines}".encode())
            self._separator = ","
        elif self._opening:
            self._file.append(self._opening.encode())
        self._opening = ""

    def close(self) -> None:
        self._file.close()


class CocoBoxesReport:
    """Writes COCO results for the boxes of a model with masks, and nothing for another model."""

    def __init__(self, path: Path, results: CocoResults) -> None:
        self._path, self._boxes, self._has_masks = path, JsonReport(path, 0, results.box_entry), False

    def add(self, outcome: Outcome) -> None:
        if any("mask" in each for each in outcome.records):
            self._boxes.add(outcome)
            self._has_masks = True

    def close(self) -> None:
        self._boxes.close()
        if self._has_masks:
            terminal.note(f"--coco's file is for scoring the masks; score the boxes from {self._path}")


class _StandardOutput:
    """Stands in for a GrowingFile."""

    def __init__(self, ending: bytes) -> None:
        self._ending, self._is_started = ending, False

    def append(self, content: bytes) -> None:
        self._is_started = True
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()

    def close(self) -> None:
        if self._is_started:
            self.append(self._ending)


class ParquetReport:
    """Writes a row for each detection, and for each photo that failed. The file appears on closing."""

    def __init__(self, path: Path, lowest_score: float, *, has_frames: bool = False) -> None:
        self._path, self._lowest_score, self._has_frames = path, lowest_score, has_frames
        self._file = ExitStack()
        self._add_rows: Callable[[Sequence[Record]], None] | None = None
        self._waiting: list[Record] = []

    def add(self, outcome: Outcome) -> None:
        from ort_detops.photos.parquet import parquet_rows

        if outcome.error:
            self._waiting.append({"image": str(outcome.photo), "error": outcome.error})
        else:
            self._waiting += scoring_from(self._lowest_score, outcome)
            if not self._add_rows:
                self._add_rows = self._file.enter_context(
                    parquet_rows(self._path, has_frames=self._has_frames)
                )
        if self._add_rows:
            with self._file as discarded_on_error:
                self._add_rows(self._waiting)
                self._file = discarded_on_error.pop_all()
            self._waiting.clear()

    def close(self) -> None:
        self._file.close()


def scoring_from(lowest_score: float, outcome: Outcome) -> list[Record]:
    """The outcome's records that reach a score, which is rounded as theirs are."""
    return [each for each in outcome.records if each["score"] >= round(lowest_score, 6)]


def plain_entry(_: Path, record: Record) -> Record:
    """An entry of `--json`."""
    return {key: value for key, value in record.items() if key not in ("class_id", "inclusive")}


def show_records(records: Sequence[dict[str, Any]]) -> None:
    if not records:
        return
    texts = ("image", "frame", "label") if "frame" in records[0] else ("image", "label")
    rows = [
        (*(r[key] for key in texts), f"{r['score']:.3f}", *(f"{v:.1f}" for v in r["box"])) for r in records
    ]
    terminal.show_table((*texts, "score", "x1", "y1", "x2", "y2"), rows, numbers=5)
