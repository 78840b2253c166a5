"""`ort-detops verify`."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ort_detops.cli import terminal
from ort_detops.cli.options import (
    DeviceOption,
    ModelArgument,
    ProviderOption,
    ThreadsOption,
    output_file,
    photo_files,
    provider_of,
)
from ort_detops.cli.outputs import STDOUT, check_outputs, check_report, write_text
from ort_detops.errors import DetopsError

if TYPE_CHECKING:
    from ort_detops.verify.report import CaseResult


def _tolerance(text: str, **settings: Any) -> Any:
    return typer.Option(min=0, help=text, rich_help_panel="Tolerances", **settings)


def verify(
    model: ModelArgument,
    photos: Annotated[
        list[Path] | None, typer.Argument(help="Photos, or folders of them. Default: generated pictures.")
    ] = None,
    paddle: Annotated[
        Path | None, typer.Option(help="Compare with this Paddle inference model: a folder or an archive.")
    ] = None,
    paddle_python: Annotated[
        str | None, typer.Option(help="The Python that has Paddle. Default: this one.", metavar="PYTHON")
    ] = None,
    pipeline: Annotated[
        str | None,
        typer.Option(
            help="With --paddle: also compare photo to boxes with the framework's own deployment code. "
            "Give a checkout of PaddleDetection, or the word paddlex.",
            metavar="PATH|paddlex",
        ),
    ] = None,
    record: Annotated[
        Path | None,
        typer.Option(help="Save the photos and answers in this folder: Paddle's, or else the model's own."),
    ] = None,
    recording: Annotated[Path | None, typer.Option(help="Compare with what --record saved.")] = None,
    json_path: Annotated[
        Path | None, output_file("Write the report to this file; - is standard output.", "--json")
    ] = None,
    junit: Annotated[Path | None, output_file("Write the report as JUnit XML.")] = None,
    score_tolerance: Annotated[float, _tolerance("For each score.")] = 1e-3,
    pixel_tolerance: Annotated[float, _tolerance("For each coordinate of a box.")] = 0.1,
    value_tolerance: Annotated[float, _tolerance("For other outputs: absolute, plus relative.")] = 2e-3,
    unmatched: Annotated[
        float, _tolerance("The share of detections that may be missing or extra.", max=1)
    ] = 0,
    float16: Annotated[
        bool | None,
        typer.Option(
            "--float16/--no-float16",
            help="Also allow for float16's rounding. Default: if only one side computes in float16.",
            rich_help_panel="Tolerances",
        ),
    ] = None,
    device: DeviceOption = "cpu",
    threads: ThreadsOption = None,
    provider_option: ProviderOption = None,
) -> None:
    """Check that a model gives Paddle's answers, or recorded ones. Exits with 1 if it does not."""
    from ort_detops.photos.feeding import feeds_of
    from ort_detops.running import open_model
    from ort_detops.verify import Report, Tolerance
    from ort_detops.verify.checking import Checker
    from ort_detops.verify.precision import precision_of
    from ort_detops.verify.recording import MANIFEST, case_folders, recorded_files
    from ort_detops.verify.replaying import Replayer
    from ort_detops.verify.report import as_json, as_junit
    from ort_detops.verify.splitting import SPLIT_OUTPUTS

    if recording and (paddle or record or photos):
        raise typer.BadParameter("--recording has its inputs and answers: drop --paddle, --record and photos")
    if not (recording or paddle or record):
        raise typer.BadParameter("give --paddle or --recording to compare with, or --record")
    for flag, value in (("--paddle-python", paddle_python), ("--pipeline", pipeline)):
        if value is not None and not (value and paddle):
            raise typer.BadParameter(f"{flag} needs a value, and runs the model given by --paddle")
    if json_path == junit == STDOUT:
        raise typer.BadParameter("only one of --json and --junit can go to standard output")
    if record and recorded_files(record):
        raise DetopsError(f"{record} already holds a recording; remove it, or choose another folder")
    files, piped = photo_files(photos or []), STDOUT in (json_path, junit)
    outputs = [path for path in (json_path, junit) if path and path != STDOUT]
    outputs += [record / "test_data_set_0", record / MANIFEST] if record else []
    references = _paddle_files(paddle) if paddle else recorded_files(recording) if recording else []
    check_outputs(outputs, [model, *files, *references])
    check_report("--json", json_path, ".json", b"{")
    check_report("--junit", junit, ".xml", b"<")
    tolerance = Tolerance(
        score=score_tolerance,
        pixels=pixel_tolerance,
        values=value_tolerance,
        unmatched=unmatched,
        float16=float16,
    )
    provider = provider_of(device, provider_option)
    session = open_model(model, provider, threads)

    with ExitStack() as stack:
        if recording:
            replayer = Replayer(session, recording, tolerance, precision_of(model))
            results, notes = replayer.results(), replayer.notes
        else:
            original = None
            if paddle:
                from ort_detops_exporters.verifying import opened_original

                python = paddle_python or sys.executable
                is_split = tuple(each.name for each in session.get_outputs()[:4]) == SPLIT_OUTPUTS
                opened = opened_original(paddle, feeds_of(session), python, pipeline, is_split=is_split)
                original = stack.enter_context(opened)
                terminal.say(f"Comparing {model} with {paddle} in {original.engines}", stderr=piped)
            checker = Checker(model, session, provider, tolerance, files, original)
            results, notes = stack.enter_context(closing(checker.results(record))), checker.notes
        report = Report.of(_shown(results, piped), notes)

    for path, render in ((json_path, as_json), (junit, as_junit)):
        if path:
            write_text(path, render(report, str(model)))
    terminal.say(report.totals, stderr=piped)
    if record and (recorded := case_folders(record)):
        terminal.say(f"Recorded {terminal.counted(len(recorded), 'case')} in {record}", stderr=piped)
    for note in report.notes:
        terminal.note(note)
    if not report:
        raise typer.Exit(1)


def _shown(results: Iterable["CaseResult"], on_stderr: bool) -> Iterator["CaseResult"]:
    for result in results:
        terminal.say(result, stderr=on_stderr)
        yield result


def _paddle_files(path: Path) -> list[Path]:
    from ort_detops.cli.export import paddle_files
    from ort_detops_exporters.readers.archives import is_archive

    return [path] if is_archive(path.expanduser()) else paddle_files(path)
