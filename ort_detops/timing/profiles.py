"""Where a model's time goes, from ONNX Runtime's profiler."""

import json
import statistics
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ort_detops.files import scratch_folder
from ort_detops.running import run_by_name
from ort_detops.session import Device, import_runtime, open_session

WARM_UPS = 2  # The runs in which the runtime plans and first touches its memory.
_ERRORS_ONLY = 3
_HAVE_BODIES = ("If", "Loop", "Scan")  # They are left out, since the nodes of their bodies are in.


class Profile(NamedTuple):
    outputs: dict[str, NDArray[Any]]
    total_ms: float
    op_ms: defaultdict[str, float]
    """By op type, after the runtime's own fusions."""
    node_ms: dict[tuple[str, str], float]
    """By op type and node name."""


def profile(
    model: Path, feeds: Mapping[str, NDArray[Any]], threads: int | None, runs: int, device: Device = "cpu"
) -> Profile:
    """Run the model under the profiler, and give medians over `runs` runs."""
    with scratch_folder() as folder:
        options = import_runtime().SessionOptions()
        options.log_severity_level = _ERRORS_ONLY
        options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
        session = open_session(model, device=device, threads=threads, options=options)
        for _ in range(WARM_UPS + runs):
            outputs = run_by_name(session, {item.name: feeds[item.name] for item in session.get_inputs()})
        events = json.loads(Path(session.end_profiling()).read_text("utf-8", errors="replace"), strict=False)

    totals: list[float] = []
    by_node: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0] * (WARM_UPS + runs))
    for event in events:  # They are listed as they end, so a run comes after its nodes.
        if event["name"] == "model_run":
            totals.append(event["dur"] / 1000)
        elif event["name"].endswith("_kernel_time") and event["args"]["op_name"] not in _HAVE_BODIES:
            node = event["args"]["op_name"], event["name"].removesuffix("_kernel_time")
            by_node[node][len(totals)] += event["dur"] / 1000
    node_ms = {node: statistics.median(times[WARM_UPS:]) for node, times in by_node.items()}
    op_ms: defaultdict[str, float] = defaultdict(float)
    for (op, _), milliseconds in node_ms.items():
        op_ms[op] += milliseconds
    return Profile(outputs, statistics.median(totals[WARM_UPS:]), op_ms, node_ms)
