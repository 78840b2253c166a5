"""Where a model's time goes, from ONNX Runtime's profiler."""

import json
import statistics
import tempfile
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime

from ort_detops import open_session

WARM_UPS = 2


class Profile(NamedTuple):
    outputs: dict[str, np.ndarray]
    total_ms: float
    op_ms: Counter[str]
    """By op type. If and Loop are left out, since the nodes of their bodies are in."""


def profile(model: Path, feeds: Mapping[str, np.ndarray], threads: int, runs: int) -> Profile:
    """Medians over `runs` runs, after those in which the runtime plans and first touches its memory."""
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
        session = open_session(model, threads=threads, options=options)
        for _ in range(WARM_UPS + runs):
            results = session.run(None, {item.name: feeds[item.name] for item in session.get_inputs()})
        events = json.loads(Path(session.end_profiling()).read_text())
    totals, each_run = [], [Counter()]
    for event in events:  # They are listed as they end.
        if event["name"] == "model_run":
            totals.append(event["dur"] / 1000)
            each_run.append(Counter())
        elif event["name"].endswith("_kernel_time") and event["args"]["op_name"] not in ("If", "Loop"):
            each_run[-1][event["args"]["op_name"]] += event["dur"] / 1000
    timed = each_run[WARM_UPS:-1]
    return Profile(
        {item.name: array for item, array in zip(session.get_outputs(), results, strict=True)},
        statistics.median(totals[WARM_UPS:]),
        Counter({op: statistics.median(run[op] for run in timed) for op in timed[0]}),
    )
