"""Runs a model file, to see its answers and its speed."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ort_detops.errors import DetopsError
from ort_detops.running import RunError
from ort_detops.session import LOG_FATAL_ONLY, Device, import_runtime, open_session

from ..folding import Array

_TIMING_SECONDS = 0.5
_MOST_RUNS = 20


def try_model(
    path: Path, feeds: Mapping[str, Array], device: Device, threads: int | None, *, timed: bool = True
) -> tuple[dict[str, Array], float]:
    """The outputs, and the seconds of the fastest run. The first two runs are slowed by planning memory."""
    options = import_runtime().SessionOptions()
    # A failure is raised, and warnings about others' graphs help nobody here.
    options.log_severity_level = LOG_FATAL_ONLY
    try:
        session = open_session(path, device=device, threads=threads, options=options)
        results = session.run(None, feeds)
    except DetopsError:
        raise
    except Exception as error:  # The runtime's exceptions have no other common base.
        raise RunError(str(error).strip()) from None
    times: list[float] = []
    while timed and (len(times) < 2 or (sum(times) < _TIMING_SECONDS and len(times) < _MOST_RUNS)):
        start = time.perf_counter()
        session.run(None, feeds)
        times.append(time.perf_counter() - start)
    outputs = {item.name: result for item, result in zip(session.get_outputs(), results, strict=True)}
    return _flattened(outputs), min(times, default=0)


def _flattened(outputs: Mapping[str, Any]) -> dict[str, Array]:
    """The outputs as arrays. Each item of a sequence or map becomes an output by itself."""
    flat = {}
    for name, output in outputs.items():
        if isinstance(output, list | dict):
            items = output.items() if isinstance(output, dict) else enumerate(output)
            flat[f"len({name})"] = np.array(len(output))
            flat |= _flattened({f"{name}[{key}]": item for key, item in items})
        elif output is not None:
            flat[name] = np.asarray(output)
    return flat
