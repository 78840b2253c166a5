"""The outcome of a verification: as text, JSON and JUnit XML."""

from dataclasses import asdict, dataclass
from typing import Literal
from xml.etree import ElementTree

from pydantic_core import to_json

from ort_detops.verify.comparing import Comparison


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
    def status(self) -> Literal["passed", "failed", "skipped"]:
        return "skipped" if self.comparison is None else "passed" if self.comparison else "failed"

    @property
    def details(self) -> str:
        parts = (self.comparison, self.first_difference, self.note or None)
        return "\n".join(str(part) for part in parts if part is not None)

    def __str__(self) -> str:
        return f"{self.status}: {self.name}\n  " + self.details.replace("\n", "\n  ")


@dataclass(frozen=True)
class Report:
    """True if a case passed and none failed. `str` of it describes each."""

    cases: tuple[CaseResult, ...]

    def count(self, status: str) -> int:
        return sum(case.status == status for case in self.cases)

    def __bool__(self) -> bool:
        return self.count("passed") > 0 and not self.count("failed")

    def __str__(self) -> str:
        return "\n".join(map(str, self.cases))

    __repr__ = __str__  # What pytest shows for `assert report`.


def as_json(report: Report, model: str) -> str:
    cases = [
        {
            "name": _printable(case.name),
            "status": case.status,
            "note": _printable(case.note),
            **asdict(Comparison() if case.comparison is None else case.comparison),
            "first_difference": case.first_difference,
        }
        for case in report.cases
    ]
    document = {"model": _printable(model), "passed": bool(report), "cases": cases}
    return to_json(document, indent=1, inf_nan_mode="null").decode() + "\n"


def as_junit(report: Report, model: str) -> str:
    root, model = ElementTree.Element("testsuites"), _printable(model)
    totals = {
        "tests": len(report.cases),
        "failures": report.count("failed"),
        "skipped": report.count("skipped"),
    }
    suite = ElementTree.SubElement(root, "testsuite", {key: str(n) for key, n in totals.items()}, name=model)
    for case in report.cases:
        details = _printable(case.details)
        element = ElementTree.SubElement(suite, "testcase", classname=model, name=_printable(case.name))
        if case.status == "passed":
            ElementTree.SubElement(element, "system-out").text = details
        else:
            tag = "failure" if case.status == "failed" else "skipped"
            ElementTree.SubElement(element, tag, message=details.partition("\n")[0]).text = details
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"


def _printable(text: str) -> str:
    """XML can't hold control characters, and neither format a file name that is not UTF-8."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
