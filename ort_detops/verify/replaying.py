"""Runs a model on recorded inputs, and compares its answers with the recorded ones."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ort_detops.running import RunError, open_model, run_by_name
from ort_detops.session import Device, Model
from ort_detops.verify.comparing import Comparison, Tolerance, compare
from ort_detops.verify.recording import read_cases
from ort_detops.verify.report import CaseResult, Report
from ort_detops.verify.tables import Array


def replay(
    model: Model,
    recording: str | os.PathLike[str],
    tolerance: Tolerance | None = None,
    *,
    device: Device = "cpu",
) -> Report:
    """Check a model against a folder of `test_data_set_N`, such as `ort-detops verify --record` writes."""
    return Report(tuple(replay_each(open_model(model, device), Path(recording), tolerance)))


def replay_each(session: Any, recording: Path, tolerance: Tolerance | None) -> Iterator[CaseResult]:
    inputs, outputs = ([item.name for item in side] for side in (session.get_inputs(), session.get_outputs()))
    for case in read_cases(recording, inputs, outputs):
        absent = ", ".join(name for name in outputs if name not in case.expected)
        note = f"not recorded, and so not compared: {absent}" if absent else ""
        yield CaseResult(case.name, run_and_compare(session, case.inputs, case.expected, tolerance), note)


def run_and_compare(
    session: Any, inputs: Mapping[str, Array], expected: Mapping[str, Array], tolerance: Tolerance | None
) -> Comparison:
    try:
        return compare(run_by_name(session, inputs), expected, tolerance)
    except RunError as error:
        return Comparison(problems=(f"the model failed: {error}",))
