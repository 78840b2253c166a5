"""Passes each photo's outcome to the journal and the reports, until the photos end or something stops it."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ort_detops.cli import terminal
from ort_detops.cli.run_reports import RunReport, scoring_from
from ort_detops.files import WriteError
from ort_detops.stopping import uninterrupted

if TYPE_CHECKING:
    from ort_detops.photos.jobs import Outcome, Task
    from ort_detops.photos.journal import Journal

    Detect = Callable[[Sequence[Task]], Generator[Outcome, None, None]]


@dataclass
class Tally:
    photos: int = 0
    """Those whose results are in every report."""
    objects: int = 0
    failed_photos: int = 0
    failed_pictures: int = 0


class RunLoop:
    """Runs tasks into reports. `tally` says how far it came, also after an exception."""

    def __init__(self, reports: Sequence[RunReport], journal: Journal | None, shown_from: float) -> None:
        self._reports, self._journal, self._shown_from = reports, journal, shown_from
        self.tally = Tally()

    def run(self, tasks: Sequence[Task], detect: Detect) -> None:
        """Report every task in order, from the journal where it has the outcome, and close the reports."""
        offsets = [self._journal.find(task) if self._journal else None for task in tasks]
        to_do = [task for task, offset in zip(tasks, offsets, strict=True) if offset is None]
        if len(to_do) < len(tasks):
            terminal.say(
                f"Resuming: {len(tasks) - len(to_do):,} of {len(tasks):,} photos are done", stderr=True
            )
        reported = 0
        with closing(detect(to_do)) as outcomes:
            try:
                with terminal.progress("Detecting", len(tasks)) as advance:
                    for task, offset in zip(tasks, offsets, strict=True):
                        outcome = next(outcomes) if offset is None else self._recall(task, offset)
                        with uninterrupted():
                            reported += 1
                            if offset is None:
                                self._keep(task, outcome)
                            self._report(outcome)
                        advance()
            except WriteError:
                reported = len(tasks)  # The reports can take no more.
                raise
            finally:
                with uninterrupted(), ExitStack() as closers:
                    for report in self._reports:
                        closers.callback(report.close)
                    # The reports were begun anew, and must not end with less than the earlier run gave them.
                    for task, offset in zip(tasks[reported:], offsets[reported:], strict=True):
                        if offset is not None:
                            self._report(self._recall(task, offset))

    def _recall(self, task: Task, offset: int) -> Outcome:
        assert self._journal
        return self._journal.read(task, offset)

    def _keep(self, task: Task, outcome: Outcome) -> None:
        """Add an outcome to the journal, or print its failure. `--resume` tries those again."""
        if outcome.error or outcome.picture_error:
            terminal.complain(f"{outcome.photo}: {outcome.error or outcome.picture_error}")
        elif self._journal:
            self._journal.add(task, outcome)

    def _report(self, outcome: Outcome) -> None:
        for report in self._reports:
            report.add(outcome)
        self.tally.photos += not outcome.error
        self.tally.objects += len(scoring_from(self._shown_from, outcome))
        self.tally.failed_photos += bool(outcome.error)
        self.tally.failed_pictures += bool(outcome.picture_error)
