"""`ort-detops run`."""

from __future__ import annotations

import importlib.util
import json
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ort_detops.cli import terminal
from ort_detops.cli.options import DeviceOption, ModelArgument, ThreadsOption, output_file, photo_files
from ort_detops.cli.outputs import STDOUT, check_outputs, check_report, first_bytes, write_text
from ort_detops.errors import DetopsError

if TYPE_CHECKING:
    from ort_detops.photos.jobs import Outcome

_TABLE_ROWS = 200  # When a file has them all.
_DEFAULT_PARQUET = Path("detections.parquet")


def run(
    model: ModelArgument,
    photos: Annotated[list[Path], typer.Argument(help="Photos, or folders of them.")],
    json_path: Annotated[
        Path | None, output_file("Write the detections to this file; - is standard output.", "--json")
    ] = None,
    pictures: Annotated[
        Path | None, typer.Option("--pictures", "-o", help="Draw the detections, into this folder.")
    ] = None,
    coco: Annotated[Path | None, output_file("Write COCO results to this file.")] = None,
    annotations: Annotated[
        Path | None, typer.Option(help="Take --coco's image and category ids from this COCO annotation file.")
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, help="The lowest score to keep. Default: the model's own, and 0 for --coco."
        ),
    ] = None,
    font: Annotated[Path | None, typer.Option(help="A font file, to draw labels that are not ASCII.")] = None,
    parquet: Annotated[Path | None, output_file("Write the detections and errors as Parquet.")] = None,
    ray: Annotated[
        bool, typer.Option("--ray", help=f"Spread the photos over Ray. Default output: {_DEFAULT_PARQUET}.")
    ] = False,
    address: Annotated[
        str | None, typer.Option(help="With --ray: the cluster to join. Default: start a local Ray.")
    ] = None,
    device: DeviceOption = "cpu",
    threads: ThreadsOption = None,
) -> None:
    """Find the objects in photos."""
    from ort_detops.photos import Detector
    from ort_detops.photos.drawing import load_font
    from ort_detops.photos.jobs import Job, Task
    from ort_detops.photos.results import CocoResults
    from ort_detops.serving.cluster import Workers, spread

    if annotations and not coco:
        raise DetopsError("--annotations supplies the ids for --coco, which is missing")
    if address and not ray:
        raise DetopsError("--address names the cluster for --ray, which is missing")
    if json_path == coco == STDOUT:
        raise DetopsError("only one of --json and --coco can go to standard output")
    if ray and not (parquet or json_path or coco):
        parquet = _DEFAULT_PARQUET
    for module, wanted in (("ray", ray), ("pyarrow", parquet)):
        if wanted and not importlib.util.find_spec(module):
            raise DetopsError(f"{module} is not installed: install ort-detops with its `ray` extra")
    files = photo_files(photos)
    picture_of = _picture_paths(files, pictures) if pictures else {}
    reports = [path for path in (json_path, coco) if path and path != STDOUT] + ([parquet] if parquet else [])
    check_outputs([*reports, *picture_of.values()], filter(None, [model, annotations, font, *files]))
    check_report("--json", json_path, ".json", b"[")
    check_report("--coco", coco, ".json", b"[")
    check_report("--parquet", parquet, ".parquet", b"PAR1")
    if coco and first_bytes(coco, 1) == b"{":
        raise DetopsError(f"--coco names the file to write; if {coco} holds annotations, use --annotations")
    if font:
        load_font(font, 12)
    # With Ray it is opened here too, so that a bad model is reported once, and before any worker starts.
    detector = Detector(model, device="cpu" if ray else device, threads=threads)
    shown_from = detector.recipe.threshold if threshold is None else threshold
    results = CocoResults(files, detector.recipe.labels, annotations) if coco else None
    if results and results.unlisted:
        terminal.note(
            f"{annotations} has no category for {', '.join(results.unlisted)}; they won't be scored"
        )
    job = Job((threshold or 0) if results else shown_from, shown_from, font)
    tasks = [Task(file, picture_of.get(file)) for file in files]
    outcomes = (
        spread(job, tasks, Workers(model, device, threads or 1), address)
        if ray
        else job.do_all(detector, tasks)
    )
    del detector

    records: list[dict[str, Any]] = []
    found, failed, start = 0, 0, time.perf_counter()
    with ExitStack() as stack:
        stack.enter_context(closing(outcomes))
        if parquet:
            from ort_detops.photos.parquet import parquet_rows

            add_rows = stack.enter_context(parquet_rows(parquet))
        for photo, kept, error in _with_progress(outcomes, len(tasks)):
            shown = [each for each in kept if each["score"] >= round(shown_from, 6)]
            found, failed = found + len(shown), failed + bool(error)
            if results:
                results.add(photo, kept)
            if parquet:
                add_rows([{"image": str(photo), "error": error}] if error else shown)
            if json_path or not reports or len(records) < _TABLE_ROWS:
                records += [{key: each[key] for key in each if key != "class_id"} for each in shown]
        if failed == len(files):
            raise typer.Exit(1)
    seconds = time.perf_counter() - start

    if json_path:
        _write_json(json_path, records)
    if coco and results:
        _write_json(coco, results.entries)
    piped = STDOUT in (json_path, coco)
    if not piped:
        show_records(records[:_TABLE_ROWS] if reports else records)
        if reports and found > _TABLE_ROWS:
            terminal.say(f"... and {found - _TABLE_ROWS:,} more")
    objects, done = terminal.counted(found, "object"), terminal.counted(len(files) - failed, "photo")
    terminal.say(f"Found {objects} scoring {shown_from:g} or more in {done} ({seconds:.2f} s)", stderr=piped)
    drawn = list(picture_of.values()) if len(picture_of) <= 1 else [pictures]
    for path in [*reports, *drawn]:
        terminal.say(f"Wrote {path}", stderr=piped)
    if failed:
        raise DetopsError(f"{failed:,} of {len(files):,} photos failed")


def show_records(records: Sequence[dict[str, Any]]) -> None:
    rows = [(r["image"], r["label"], f"{r['score']:.3f}", *(f"{v:.1f}" for v in r["box"])) for r in records]
    if rows:
        terminal.show_table(("image", "label", "score", "x1", "y1", "x2", "y2"), rows, numbers=5)


def _with_progress(outcomes: Iterable[Outcome], total: int) -> Iterator[Outcome]:
    """Also reports each failure as it happens."""
    from rich.progress import MofNCompleteColumn, Progress

    screen = terminal.console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal) as progress:
        for outcome in progress.track(outcomes, total, description="Detecting"):
            if outcome.error:
                terminal.complain(f"{outcome.photo}: {outcome.error}", screen)
            yield outcome


def _picture_paths(files: Sequence[Path], folder: Path) -> dict[Path, Path]:
    """Photos of one name are numbered, also if only their case differs."""
    from ort_detops.photos.loading import PICTURE_SUFFIX

    paths, uses = {}, dict[str, int]()
    for file in files:
        stem = name = file.stem
        while name.casefold() in uses:
            uses[stem.casefold()] += 1
            name = f"{stem}-{uses[stem.casefold()]}"
        uses[name.casefold()] = 1
        paths[file] = folder / f"{name}{PICTURE_SUFFIX}"
    return paths


def _write_json(path: Path, entries: Sequence[object]) -> None:
    write_text(path, "[" + ",".join(f"\n{json.dumps(entry)}" for entry in entries) + "\n]\n")
