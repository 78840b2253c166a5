"""Exports a recorded model, runs it in ONNX Runtime, and judges the results against Paddle's."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from ort_detops import open_session
from ort_detops_exporters import export_paddle
from tools.catalogue.matching import Array, find_detections, find_difference
from tools.catalogue.worker.isolation import run_isolated

Status = Literal["match", "vacuous", "differs", "fails", "not run", "not saved"]
OUR_FAULTS: tuple[Status, ...] = ("differs", "fails")
FEWEST_DETECTIONS = 5


@dataclass(frozen=True)
class Verdict:
    status: Status
    """`fails` is our export, or its run, ending in an error. `not run` and `not saved` are Paddle's doing."""
    reason: str = ""
    batches: tuple[int, ...] = ()
    """The batch sizes that Paddle can run."""


@dataclass(frozen=True)
class Case:
    """One batch as the worker stored it. See `worker.steps.run`."""

    feeds: dict[str, Array]
    wanted: list[Array]
    nudged: list[Array]
    other: list[Array]


def read_case(path: Path) -> Case:
    with np.load(path) as arrays:
        feeds = {key.removeprefix("in/"): arrays[key] for key in arrays if key.startswith("in/")}
        wanted, nudged, other = (
            [arrays[key] for key in arrays if key.startswith(prefix)]
            for prefix in ("out/", "nudged/", "other/")
        )
    return Case(feeds, wanted, nudged, other)


def why_vacuous(case: Case) -> str:
    """Return why agreeing with these results would show little, or "" if it would show something."""
    if any(output.size == 0 for output in case.wanted):
        return "an output is empty"
    if not all(np.isfinite(output).all() for output in case.wanted):
        return "an output is not finite"
    if any(output.ndim > 2 and output.min() == output.max() for output in case.wanted):
        return "a map or the masks are all one value"
    table = find_detections(case.wanted)
    if table is not None and len(np.unique(case.wanted[table][:, 1])) < FEWEST_DETECTIONS:
        return f"fewer than {FEWEST_DETECTIONS} detections have scores of their own"
    if case.other and not find_difference(case.other, case.wanted):
        return "another picture gives the same results"
    return ""


def judge(got: list[Array], case: Case) -> tuple[Status, str]:
    if difference := find_difference(got, case.wanted):
        if own_difference := find_difference(case.nudged, case.wanted):
            return "vacuous", f"a change as small as rounding moves Paddle's own results: {own_difference}"
        return "differs", difference
    reason = why_vacuous(case)
    return "vacuous" if reason else "match", reason


def compare_export(folder: Path, graph: str, batches: tuple[int, ...]) -> Verdict:
    """Return the worst verdict on any batch."""
    session = open_session(export_paddle(folder / graph), threads=1)
    verdicts = []
    for batch in batches:
        case = read_case(folder / "cases" / f"batch{batch}.npz")
        got = session.run(None, {feed.name: case.feeds[feed.name] for feed in session.get_inputs()})
        status, reason = judge(got, case)
        verdicts.append(Verdict(status, f"Batch {batch}: {reason}" if reason else "", batches))
    return max(verdicts, key=lambda verdict: ["match", "vacuous", "differs"].index(verdict.status))


def compare(folder: Path, name: str, seconds: int) -> Verdict:
    """Judge a recorded model, and store the verdict in its folder under a name."""
    paddle = json.loads((folder / "paddle.json").read_text())
    batches = tuple(int(batch) for batch, error in paddle.get("not_run", {}).items() if not error)

    def store(verdict: Verdict) -> None:
        verdict_path(folder, name).write_text(json.dumps(asdict(verdict), indent=1))

    if paddle["not_saved"]:
        store(Verdict("not saved", paddle["not_saved"]))
    elif not batches:
        store(Verdict("not run", paddle["not_run"]["1"]))
    elif error := run_isolated(lambda: store(compare_export(folder, paddle["graph"], batches)), seconds):
        store(Verdict("fails", error, batches))
    return read_verdict(folder, name)


def verdict_path(folder: Path, name: str) -> Path:
    return folder / f"verdict-{name}.json"


def read_verdict(folder: Path, name: str) -> Verdict:
    stored = json.loads(verdict_path(folder, name).read_text())
    return Verdict(stored["status"], stored["reason"], tuple(stored["batches"]))
