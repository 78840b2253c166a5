"""`ort-detops run`."""

from __future__ import annotations

import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ort_detops.cli import terminal
from ort_detops.cli.options import (
    AddressOption,
    DeviceOption,
    ModelArgument,
    ProviderOption,
    ThreadsOption,
    check_ray,
    output_file,
    photo_files,
    provider_of,
)
from ort_detops.cli.run_loop import RunLoop, Tally
from ort_detops.cli.run_paths import RunPaths, picture_paths
from ort_detops.cli.run_reports import (
    CocoBoxesReport,
    JsonReport,
    ParquetReport,
    RunReport,
    TableReport,
    plain_entry,
)
from ort_detops.cli.run_reports import show_records as show_records
from ort_detops.cli.run_videos import VIDEO_SUFFIX, VideoLoop, are_videos
from ort_detops.errors import DetopsError
from ort_detops.extras import require

if TYPE_CHECKING:
    from ort_detops.photos.jobs import Job, Task
    from ort_detops.photos.journal import Journal
    from ort_detops.photos.results import CocoResults

_DEFAULT_PARQUET = Path("detections.parquet")


def run(
    model: ModelArgument,
    photos: Annotated[list[Path], typer.Argument(help="Photos, folders of photos, or videos.")],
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
    address: AddressOption = None,
    device: DeviceOption = "cpu",
    threads: ThreadsOption = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from where the same command stopped.")
    ] = False,
    provider_option: ProviderOption = None,
) -> None:
    """Find the objects in photos or videos."""
    from ort_detops.photos import Detector
    from ort_detops.photos.drawing import load_font
    from ort_detops.photos.jobs import Job, Task
    from ort_detops.photos.loading import PICTURE_SUFFIX
    from ort_detops.photos.results import CocoResults
    from ort_detops.serving.cluster import Workers, spread

    if annotations and not coco:
        raise DetopsError("--annotations supplies the ids for --coco, which is missing")
    check_ray(ray, address)
    if ray and not (parquet or json_path or coco):
        parquet = _DEFAULT_PARQUET
    if parquet:
        require("pyarrow", extra="ray")
    files = photo_files(photos)
    on_videos = are_videos(files, {"--coco": coco, "--ray": ray, "--resume": resume})
    suffix = VIDEO_SUFFIX if on_videos else PICTURE_SUFFIX
    drawn = picture_paths(files, pictures, suffix) if pictures else [None] * len(files)
    paths = RunPaths(json_path, coco, parquet, pictures)
    paths.check(drawn, [model, annotations, font, *files])
    if font:
        load_font(font, 12)
    provider = provider_of(device, provider_option)
    # With Ray it is opened here too, so that a bad model is reported once, and before any worker starts.
    detector = Detector(model, device="cpu" if ray else provider, threads=threads)
    for note in detector.notes:
        terminal.note(note)
    results = CocoResults(files, detector.recipe.labels, annotations) if coco else None
    if results and results.unlisted:
        unlisted = ", ".join(results.unlisted)
        terminal.note(f"{annotations} has no category for {unlisted}; they won't be scored")
    shown_from = detector.recipe.threshold if threshold is None else threshold
    job = Job((threshold or 0) if coco else shown_from, shown_from, font)
    tasks, reports = list(map(Task, files, drawn)), _reports(paths, results, shown_from, on_videos)
    if on_videos:
        _run_videos(VideoLoop(job, detector, reports), tasks, shown_from, paths)
        return
    if ray:
        detect = partial(spread, job, workers=Workers(model, provider, threads or 1), address=address)
    else:
        detect = partial(job.do_all, detector)
    del detector  # Ray's workers need the memory.

    journal = _open_journal(paths.journal, model, job, resume)
    loop = RunLoop(reports, journal, shown_from)
    start = time.perf_counter()
    try:
        loop.run(tasks, detect)
    except BaseException:
        with suppress(OSError):  # The terminal may be what has gone.
            _say_how_far(loop.tally, len(files), paths.journal)
        raise
    finally:
        if journal:
            journal.close()
    if not loop.tally.photos:
        raise typer.Exit(1)
    tally = loop.tally
    written = drawn if tally.failed_pictures < tally.photos else []
    _say_what_was_found(
        tally.objects, terminal.counted(tally.photos, "photo"), shown_from, start, paths, written
    )
    _finish(tally, len(files), paths.journal)


def _run_videos(loop: VideoLoop, tasks: Sequence[Task], shown_from: float, paths: RunPaths) -> None:
    start = time.perf_counter()
    try:
        loop.run(tasks)
    except BaseException:
        with suppress(OSError):  # The terminal may be what has gone.
            terminal.say(f"Stopped after {terminal.counted(loop.frames, 'frame')}", stderr=True)
        raise
    if loop.frames:
        frames = terminal.counted(loop.frames, "frame")
        _say_what_was_found(loop.objects, frames, shown_from, start, paths, loop.written)
    if loop.failed_videos:
        raise DetopsError(f"{loop.failed_videos:,} of {len(tasks):,} videos failed")
    if loop.failed_pictures:
        raise DetopsError(f"{terminal.counted(loop.failed_pictures, 'drawn video')} could not be written")


def _reports(
    paths: RunPaths, results: CocoResults | None, shown_from: float, on_videos: bool
) -> list[RunReport]:
    reports: list[RunReport] = []
    if paths.json:
        reports.append(JsonReport(paths.json, shown_from, plain_entry))
    if results and paths.coco:
        reports.append(JsonReport(paths.coco, 0, results.entry))
    if results and paths.coco_boxes:
        reports.append(CocoBoxesReport(paths.coco_boxes, results))
    if paths.parquet:
        reports.append(ParquetReport(paths.parquet, shown_from, has_frames=on_videos))
    if not paths.is_piped:
        reports.append(TableReport(shown_from, is_only_output=not paths.reports))
    return reports


def _open_journal(path: Path | None, model: Path, job: Job, resume: bool) -> Journal | None:
    from ort_detops.photos.journal import Journal

    if path is None:
        if resume:
            raise DetopsError(
                "--resume needs an output file or --pictures, beside which a run keeps its place"
            )
        return None
    settings = {
        "version of ort-detops": metadata.version("ort-detops"),
        "model": [
            _checksum(file) for file in (model, model.with_name(f"{model.name}.data")) if file.exists()
        ],
        "--threshold, or use of --coco": [job.kept_from, job.drawn_from],
        "--font": job.font and job.font.name,
    }
    journal = Journal(path, settings)
    if resume and path.exists():
        journal.resume()
    elif resume:
        terminal.note(f"starting from the first photo, since no run has left {path}")
    elif path.exists():
        terminal.note(f"starting again; --resume would have gone on from {path}")
    return journal


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            checksum = zlib.crc32(piece, checksum)
    return checksum


def _say_what_was_found(
    count: int, where: str, shown_from: float, start: float, paths: RunPaths, pictures: Sequence[Path | None]
) -> None:
    objects, seconds = terminal.counted(count, "object"), time.perf_counter() - start
    say = partial(terminal.say, stderr=paths.is_piped)
    say(f"Found {objects} scoring {shown_from:g} or more in {where} ({seconds:.2f} s)")
    for path in paths.reports:
        say(f"Wrote {path}")
    if paths.pictures and pictures:
        say(f"Wrote {pictures[0] if len(pictures) == 1 else paths.pictures}")


def _say_how_far(tally: Tally, total: int, journal: Path | None) -> None:
    terminal.say(f"Stopped after {tally.photos + tally.failed_photos:,} of {total:,} photos", stderr=True)
    if journal and journal.exists():
        terminal.say(f"Nothing that was done is lost: add --resume to go on from {journal}", stderr=True)


def _finish(tally: Tally, total: int, journal: Path | None) -> None:
    """Remove the journal, or keep it and raise if anything failed."""
    failures = []
    if tally.failed_photos:
        failures.append(f"{tally.failed_photos:,} of {total:,} photos failed")
    if tally.failed_pictures:
        failures.append(f"{tally.failed_pictures:,} of {total:,} pictures could not be written")
    if failures and journal and journal.exists():
        failures.append(f"--resume tries only those again, from {journal}")
    if failures:
        raise DetopsError("; ".join(failures))
    if journal:
        journal.unlink(missing_ok=True)
