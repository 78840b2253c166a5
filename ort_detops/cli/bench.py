"""`ort-detops bench`."""

from __future__ import annotations

import json
import math
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ort_detops.cli import terminal
from ort_detops.cli.options import DeviceOption, ModelArgument, ProviderOption, output_file, provider_of
from ort_detops.cli.outputs import STDOUT, check_outputs, check_report, write_text
from ort_detops.errors import DetopsError
from ort_detops.files import installed_path
from ort_detops.running import RunError, open_model
from ort_detops.session import Device

if TYPE_CHECKING:
    from ort_detops.timing.latency import Budget, Feeds

Row = dict[str, Any]

_LARGEST_COUNT = 256  # Of threads, and of photos in a batch.
_PROFILED_RUNS = 5
_OPS_SHOWN, _NODES_SHOWN = 8, 5


def bench(
    model: ModelArgument,
    photo: Annotated[Path | None, typer.Argument(help="The photo to run. Default: the demo's.")] = None,
    threads: Annotated[
        list[str] | None,
        typer.Option(metavar="N,N", help="The thread counts. Default: 1, and one a processor."),
    ] = None,
    batch: Annotated[
        list[str] | None, typer.Option(metavar="N,N", help="The batch sizes. Default: 1,4.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=0, max=3600, help="How long to time each row.")] = 2.0,
    runs: Annotated[int | None, typer.Option(min=1, help="Time each row this often instead.")] = None,
    json_path: Annotated[
        Path | None, output_file("Write the figures to this file; - is standard output.", "--json")
    ] = None,
    device: DeviceOption = "cpu",
    provider_option: ProviderOption = None,
) -> None:
    """Time a model by threads and batch size, and show where the time goes."""
    from ort_detops.timing.latency import Budget, batch_size

    thread_counts = _counts("--threads", threads) if threads else sorted({1, _processors()})
    batches = _counts("--batch", batch) if batch else None
    if math.isnan(seconds):
        raise DetopsError("--seconds must be a number")
    if json_path and json_path != STDOUT:
        check_outputs([json_path], filter(None, [model, photo]))
        check_report("--json", json_path, ".json", b"{")
    budget = Budget(seconds, runs)

    provider = provider_of(device, provider_option)
    feeds, photo = _feeds(model, photo, provider)
    batches = batches or ([batch_size(feeds)] if batch_size(feeds) > 1 else [1, 4])
    latency = _latency_rows(model, feeds, provider, thread_counts, batches, budget)
    fastest = min(latency, key=lambda row: (row["batch"], row["p50_ms"]))["threads"]
    figures = {
        "model": str(model),
        "photo": str(photo) if photo else None,
        "device": device,
        "inputs": {name: list(array.shape) for name, array in feeds.items()},
        "latency": latency,
        "profiled_threads": fastest,
        "profiled_batch": batch_size(feeds),
        "stages": _stages(model, photo, provider, fastest, budget) if photo else [],
        **_slowest(model, feeds, provider, fastest),
    }
    if json_path != STDOUT:
        _show(figures)
    if json_path:
        write_text(json_path, json.dumps(figures, indent=1) + "\n")
    if json_path and json_path != STDOUT:
        terminal.say(f"Wrote {json_path}")


def _processors() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return allowed or 1


def _counts(flag: str, typed: Sequence[str]) -> list[int]:
    words = " ".join(typed).replace(",", " ").split()
    if not words or not all(word.isdecimal() and 1 <= int(word) <= _LARGEST_COUNT for word in words):
        raise DetopsError(
            f"{flag} takes numbers from 1 to {_LARGEST_COUNT}, as in 1,2,4; got {' '.join(typed)}"
        )
    return sorted(set(map(int, words)))


def _feeds(model: Path, photo: Path | None, device: Device) -> tuple[Feeds, Path | None]:
    """One photo's feeds and that photo, or made-up feeds for a model that takes none."""
    from ort_detops.photos import Detector
    from ort_detops.recipe import RecipeError
    from ort_detops.timing.latency import photo_feeds

    try:
        detector = Detector(model, device=device, threads=1)
    except RecipeError as error:
        if photo:
            raise
        terminal.note(
            f"timing made-up inputs, on which NMS may be quicker or slower than on a photo: {error}"
        )
        return _made_up_feeds(model), None
    if not photo:
        terminal.note("timing the demo's photo; name your own, since size and content change the times")
        photo = installed_path("demo/photo.jpg")
    return photo_feeds(detector, photo), photo


def _stages(model: Path, photo: Path, device: Device, threads: int, budget: Budget) -> list[Row]:
    from ort_detops.photos import Detector
    from ort_detops.timing.latency import measure_stages

    stages = measure_stages(Detector(model, device=device, threads=threads), photo, budget)
    return [{"stage": name, "ms": latency.p50_ms} for name, latency in stages.items()]


def _made_up_feeds(model: Path) -> Feeds:
    import onnx_ir

    from ort_detops_exporters.optimize.feeds import make_feeds

    return make_feeds(onnx_ir.load(model).graph, {}, {})


def _latency_rows(
    model: Path, feeds: Feeds, device: Device, thread_counts: list[int], batches: list[int], budget: Budget
) -> list[Row]:
    from ort_detops.timing.latency import measure_batch

    rows, refusals = [], {}
    with terminal.progress("Timing", len(thread_counts) * len(batches)) as advance:
        for threads in thread_counts:
            session = open_model(model, device, threads)
            for batch in batches:
                try:
                    latency = measure_batch(session, feeds, batch, budget)
                except RunError as error:
                    refusals[batch] = f"can't time a batch of {batch}: {error}"
                else:
                    throughput = 1000 * batch / latency.mean_ms
                    rows.append(
                        {
                            "threads": threads,
                            "batch": batch,
                            **asdict(latency),
                            "photos_per_second": throughput,
                        }
                    )
                advance()
            del session  # Its threads would spin against the next one's.
    if not rows:
        raise DetopsError(refusals[batches[0]])
    for refusal in refusals.values():
        terminal.note(refusal)
    return rows


def _slowest(model: Path, feeds: Feeds, device: Device, threads: int) -> dict[str, list[Row]]:
    from ort_detops.timing.profiles import profile

    found = profile(model, feeds, threads, _PROFILED_RUNS, device)
    counts = Counter(op for op, _ in found.node_ms)
    ops: list[Row] = [{"op": op, "nodes": counts[op], "ms": ms} for op, ms in found.op_ms.items()]
    nodes: list[Row] = [{"node": node, "op": op, "ms": ms} for (op, node), ms in found.node_ms.items()]
    return {
        "ops": sorted(ops, key=lambda row: -row["ms"]),
        "nodes": sorted(nodes, key=lambda row: -row["ms"])[:_NODES_SHOWN],
    }


def _show(figures: dict[str, Any]) -> None:
    shapes = ", ".join(f"{name} {shape}" for name, shape in figures["inputs"].items())
    terminal.say(f"The model alone, on {figures['device']}, with copies of {shapes}:")
    times = ("p50_ms", "p90_ms", "p99_ms", "photos_per_second")
    terminal.show_table(
        ("threads", "batch", "runs", "p50 ms", "p90 ms", "p99 ms", "photos/s"),
        [
            (r["threads"], r["batch"], r["runs"], *(f"{r[key]:,.2f}" for key in times))
            for r in figures["latency"]
        ],
        numbers=7,
    )
    photos = terminal.counted(figures["profiled_batch"], "photo")
    setting = f"for {photos} on {terminal.counted(figures['profiled_threads'], 'thread')}"
    if stages := figures["stages"]:
        total = sum(row["ms"] for row in stages)
        _show_shares(
            f"From the file to detections, {setting}:", [*stages, {"stage": "all", "ms": total}], total, 2
        )
    total = sum(row["ms"] for row in figures["ops"])
    _show_shares(f"The slowest ops, {setting}, under the profiler:", figures["ops"][:_OPS_SHOWN], total, 3)
    _show_shares("The slowest nodes:", figures["nodes"], total, 2)


def _show_shares(title: str, rows: Sequence[Row], total_ms: float, numbers: int) -> None:
    """Print rows that end in a time, each with its share of the total."""
    if not (rows and total_ms):
        return
    cells = [(*list(row.values())[:-1], f"{row['ms']:,.2f}", f"{row['ms'] / total_ms:.0%}") for row in rows]
    terminal.say(f"\n{title}")
    terminal.show_table((*rows[0], "share"), cells, numbers=numbers)
