"""Writes test results as JUnit XML, which CI systems show."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple
from xml.etree import ElementTree

_TAGS = {"failed": "failure", "skipped": "skipped"}


class JunitCase(NamedTuple):
    name: str
    status: Literal["passed", "failed", "skipped"]
    details: str


def as_junit_xml(suite_name: str, cases: Sequence[JunitCase]) -> str:
    root, suite_name = ElementTree.Element("testsuites"), printable(suite_name)
    counts = Counter(case.status for case in cases)
    totals = {"tests": len(cases), "failures": counts["failed"], "skipped": counts["skipped"]}
    suite = ElementTree.SubElement(
        root, "testsuite", {key: str(n) for key, n in totals.items()}, name=suite_name
    )
    for case in cases:
        details = printable(case.details)
        element = ElementTree.SubElement(suite, "testcase", classname=suite_name, name=printable(case.name))
        if case.status == "passed":
            ElementTree.SubElement(element, "system-out").text = details
        else:
            ElementTree.SubElement(
                element, _TAGS[case.status], message=details.partition("\n")[0]
            ).text = details
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"


def printable(text: str) -> str:
    """The text with escapes for control characters, and for a file name's bytes that are not UTF-8."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
