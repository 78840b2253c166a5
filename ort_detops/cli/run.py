"""`ort-detops run`."""

import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ort_detops.cli import terminal
from ort_detops.cli.outputs import check_outputs
from ort_detops.errors import DetopsError
from ort_detops.files import replacing

STDOUT = Path("-")
_TABLE_ROWS = 200  # When a file has them all.


def run(
    model: Annotated[Path, typer.Argument(help="An exported .onnx file.")],
    photos: Annotated[list[Path], typer.Argument(help="Photos, or folders of them.")],
    json_path: Annotated[
        Path | None, typer.Option("--json", help="Write the detections to this file; - is standard output.")
    ] = None,
    pictures: Annotated[
        Path | None, typer.Option("--pictures", "-o", help="Draw the detections, into this folder.")
    ] = None,
    coco: Annotated[Path | None, typer.Option(help="Write COCO results to this file.")] = None,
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
    device: Annotated[Literal["cpu", "cuda"], typer.Option(help="Where the model runs.")] = "cpu",
    threads: Annotated[int | None, typer.Option(min=1, help="CPU threads. Default: one a core.")] = None,
) -> None:
    """Find the objects in photos."""
    from rich.progress import MofNCompleteColumn, Progress

    from ort_detops.photos import Detector, PhotoError, draw, load_photo
    from ort_detops.photos.drawing import load_font
    from ort_detops.photos.results import CocoResults, record

    if annotations and not coco:
        raise DetopsError("--annotations supplies the ids for --coco, which is missing")
    files = _photo_files(photos)
    picture_of = _picture_paths(files, pictures) if pictures else {}
    reports = [path for path in (json_path, coco) if path and path != STDOUT]
    check_outputs([*reports, *picture_of.values()], filter(None, [model, annotations, font, *files]))
    if json_path == coco == STDOUT:
        raise DetopsError("only one of --json and --coco can go to standard output")
    if font:
        load_font(font, 12)
    detector = Detector(model, device=device, threads=threads)
    shown_from = detector.recipe.threshold if threshold is None else threshold
    results = CocoResults(files, detector.recipe.labels, annotations) if coco else None

    records, failed, start = [], 0, time.perf_counter()
    screen = terminal.console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal) as progress:
        for file in progress.track(files, description="Detecting"):
            try:
                pixels = load_photo(file)
                found = detector(pixels, threshold=(threshold or 0) if results else shown_from)
            except PhotoError as error:
                terminal.complain(f"{file}: {str(error).removeprefix(f'{file}: ')}", screen)
                failed += 1
                continue
            if results:
                results.add(file, found)
            found = [detection for detection in found if detection.score >= shown_from]
            records += [record(file, detection) for detection in found]
            if pictures:
                with replacing(picture_of[file]) as scratch:
                    draw(pixels, found, font=font).save(scratch, quality=92, subsampling=0)
    seconds = time.perf_counter() - start
    if failed == len(files):
        raise typer.Exit(1)

    if json_path:
        _write_json(json_path, records)
    if coco and results:
        _write_json(coco, results.entries)
    piped = STDOUT in (json_path, coco)
    if not piped:
        show_records(records[:_TABLE_ROWS] if reports else records)
        if reports and len(records) > _TABLE_ROWS:
            terminal.say(f"... and {len(records) - _TABLE_ROWS:,} more")
    objects, done = terminal.counted(len(records), "object"), terminal.counted(len(files) - failed, "photo")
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


def _photo_files(paths: Sequence[Path]) -> list[Path]:
    from ort_detops.photos.loading import find_photos

    files: dict[Path, Path] = {}
    for path in paths:
        found = find_photos(path) if path.is_dir() else [path]
        if not found:
            raise DetopsError(f"{path} holds no photos")
        for file in found:
            files.setdefault(file.parent.resolve() / file.name, file)
    return list(files.values())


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
    text = "[" + ",".join(f"\n{json.dumps(entry)}" for entry in entries) + "\n]\n"
    if path == STDOUT:
        sys.stdout.write(text)
        return
    with replacing(path) as scratch:
        scratch.write_text(text, "utf-8")
