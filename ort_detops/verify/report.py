"""The outcome of a verification: as text, JSON and JUnit XML."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Literal

from pydantic_core import to_json

from ort_detops.junit import JunitCase, as_junit_xml, printable
from ort_detops.verify.comparing import Comparison

_NO_EVIDENCE = (
    "no case had a detection, or a value other than 0, so this proves little; give photos that show objects"
)


@dataclass(frozen=True)
class Divergence:
    """The first tensor that differs from Paddle's."""

    tensor: str
    op: str
    problem: str

    def __str__(self) -> str:
        return f"first tensor that differs: {self.tensor}, from Paddle's {self.op}, {self.problem}"


@dataclass(frozen=True)
class CaseResult:
    name: str
    comparison: Comparison | None
    """None if the reference itself can't run the case."""
    note: str = ""
    first_difference: Divergence | None = None

    @property
    def status(self) -> Literal["passed", "failed", "inconclusive", "skipped"]:
        if self.comparison is None:
            return "skipped"
        if self.comparison.problems:
            return "failed"
        return "passed" if self.comparison else "inconclusive"

    @property
    def details(self) -> str:
        parts = (self.comparison, self.first_difference, self.note or None)
        return "\n".join(str(part) for part in parts if part is not None)

    def __str__(self) -> str:
        return f"{self.status}: {self.name}\n  " + self.details.replace("\n", "\n  ")


@dataclass(frozen=True)
class Report:
    """True if a case passed, and none failed or was inconclusive. `str` of it describes each."""

    cases: tuple[CaseResult, ...]
    notes: tuple[str, ...] = ()
    """What the cases as a whole don't cover, or were allowed."""

    @classmethod
    def of(cls, cases: Iterable[CaseResult], notes: Iterable[str]) -> "Report":
        """A report with these notes, and with one more if it passes on nothing but empty answers."""
        report = cls(tuple(cases), tuple(notes))
        if report and not any(case.comparison.evidence for case in report.cases if case.comparison):
            return cls(report.cases, (*report.notes, _NO_EVIDENCE))
        return report

    def count(self, status: str) -> int:
        return sum(case.status == status for case in self.cases)

    @property
    def totals(self) -> str:
        shown = ["passed", "failed", "skipped", *(["inconclusive"] if self.count("inconclusive") else [])]
        return ", ".join(f"{self.count(status)} {status}" for status in shown)

    def __bool__(self) -> bool:
        return self.count("passed") > 0 and not self.count("failed") and not self.count("inconclusive")

    def __str__(self) -> str:
        return "\n".join([*map(str, self.cases), *(f"note: {note}" for note in self.notes)])

    __repr__ = __str__  # What pytest shows for `assert report`.


def as_json(report: Report, model: str) -> str:
    cases = [
        {
            "name": printable(case.name),
            "status": case.status,
            "note": printable(case.note),
            **asdict(Comparison() if case.comparison is None else case.comparison),
            "first_difference": case.first_difference,
        }
        for case in report.cases
    ]
    document = {"model": printable(model), "passed": bool(report), "notes": report.notes, "cases": cases}
    return to_json(document, indent=1, inf_nan_mode="null").decode() + "\n"


def as_junit(report: Report, model: str) -> str:
    """A test for each case. JUnit knows no inconclusive test, so such a case is a failure."""
    notes = [f"note: {note}" for note in report.notes]
    cases = [
        JunitCase(
            case.name,
            "failed" if case.status == "inconclusive" else case.status,
            "\n".join([case.details, *notes]),
        )
        for case in report.cases
    ]
    return as_junit_xml(model, cases)
