"""`ort-detops verify`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ort_detops.cli import terminal
from ort_detops.cli.options import DeviceOption, ModelArgument, ThreadsOption, output_file, photo_files
from ort_detops.cli.outputs import STDOUT, check_outputs, check_report, write_text
from ort_detops.errors import DetopsError
from ort_detops.files import replacing

if TYPE_CHECKING:
    from ort_detops.verify.checking import Checker, Original
    from ort_detops.verify.report import CaseResult


def _tolerance(text: str, **settings: Any) -> Any:
    return typer.Option(min=0, help=text, rich_help_panel="Tolerances", **settings)


def verify(
    model: ModelArgument,
    photos: Annotated[
        list[Path] | None, typer.Argument(help="Photos, or folders of them. Default: generated pictures.")
    ] = None,
    paddle: Annotated[Path | None, typer.Option(help="Compare with this Paddle inference model.")] = None,
    paddle_python: Annotated[
        str | None, typer.Option(help="The Python that has Paddle. Default: this one.", metavar="PYTHON")
    ] = None,
    record: Annotated[
        Path | None,
        typer.Option(help="Save the inputs and answers in this folder: Paddle's, or else the model's own."),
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
    device: DeviceOption = "cpu",
    threads: ThreadsOption = None,
) -> None:
    """Check that a model gives Paddle's answers, or recorded ones. Exits with 1 if it does not."""
    from ort_detops.running import open_model
    from ort_detops.verify import Report, Tolerance
    from ort_detops.verify.checking import Checker
    from ort_detops.verify.recording import case_folders
    from ort_detops.verify.replaying import replay_each
    from ort_detops.verify.report import as_json, as_junit

    if recording and (paddle or record or photos):
        raise typer.BadParameter("--recording has its inputs and answers: drop --paddle, --record and photos")
    if not (recording or paddle or record):
        raise typer.BadParameter("give --paddle or --recording to compare with, or --record")
    if paddle_python and not paddle:
        raise typer.BadParameter("--paddle-python runs the model given by --paddle, which is missing")
    if json_path == junit == STDOUT:
        raise typer.BadParameter("only one of --json and --junit can go to standard output")
    if record and case_folders(record):
        raise DetopsError(f"{record} already holds a recording; remove it, or choose another folder")
    files, piped = photo_files(photos or []), STDOUT in (json_path, junit)
    outputs = [path for path in (json_path, junit, record and record / "test_data_set_0") if path]
    check_outputs(
        [path for path in outputs if path != STDOUT], [model, *files, *_reference_files(paddle, recording)]
    )
    check_report("--json", json_path, ".json", b"{")
    check_report("--junit", junit, ".xml", b"<")
    tolerance = Tolerance(
        score=score_tolerance, pixels=pixel_tolerance, values=value_tolerance, unmatched=unmatched
    )
    session = open_model(model, device, threads)

    cases = []
    with ExitStack() as stack:
        if recording:
            results = replay_each(session, recording, tolerance)
        else:
            original = None
            if paddle:
                original = _original(paddle, paddle_python or sys.executable, session)
                stack.enter_context(closing(original.process))
                terminal.say(
                    f"Comparing {model} with {paddle} in Paddle {original.process.version}", stderr=piped
                )
            scratch = record and stack.enter_context(replacing(record / "test_data_set_0")).parent
            results = _trial_results(Checker(model, session, device, tolerance, files, original), scratch)
        for case in results:
            terminal.say(case, stderr=piped)
            cases.append(case)

    report = Report(tuple(cases))
    for path, render in ((json_path, as_json), (junit, as_junit)):
        if path:
            write_text(path, render(report, str(model)))
    totals = [f"{report.count(status)} {status}" for status in ("passed", "failed", "skipped")]
    terminal.say(", ".join(totals), stderr=piped)
    if record and case_folders(record):
        terminal.say(
            f"Recorded {terminal.counted(len(case_folders(record)), 'case')} in {record}", stderr=piped
        )
    if not report:
        raise typer.Exit(1)
    if not any(case.comparison.matched for case in cases if case.comparison):
        terminal.note("no case had a detection, so this proves little; give photos that show objects")


def _trial_results(checker: Checker, record: Path | None) -> Iterator[CaseResult]:
    from ort_detops.verify.recording import write_case

    for result, case in checker.trials():
        if record and case:
            write_case(record, case)
        yield result


def _reference_files(paddle: Path | None, recording: Path | None) -> list[Path]:
    from ort_detops.cli.export import paddle_files

    return paddle_files(paddle) if paddle else list(recording.glob("*/*.pb")) if recording else []


def _original(path: Path, python: str, session: Any) -> Original:
    import numpy as np
    import onnx

    from ort_detops.photos.feeding import feeds_of, takes_photos
    from ort_detops.photos.preprocessing import Feed
    from ort_detops.verify.checking import Original
    from ort_detops.verify.paddle_process import PaddleProcess
    from ort_detops.verify.tracing import PaddleOp
    from ort_detops_exporters import inspect_paddle
    from ort_detops_exporters.liveness import prune
    from ort_detops_exporters.readers import read_program
    from ort_detops_exporters.readers.locate import weights_candidates

    summary = inspect_paddle(path)
    graph = summary.graph_file
    feeds = [
        Feed(feed.name, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(feed.dtype)), feed.shape)
        for feed in summary.feeds
    ]
    feeds += [
        Feed(f"{feed.name}.counts", onnx.TensorProto.INT32, [None]) for feed in summary.feeds if feed.has_lod
    ]
    theirs, ours = (sorted(feed.name for feed in side) for side in (feeds, feeds_of(session)))
    if theirs != ours and not takes_photos(feeds_of(session)):
        raise DetopsError(
            f"the model was not exported from {graph}: it takes {', '.join(ours)}, but Paddle's takes "
            f"{', '.join(theirs)}"
        )
    ops = [
        PaddleOp(op.type.removeprefix("pd_op."), op.reads, op.writes) for op in prune(read_program(graph)).ops
    ]
    weights = next(filter(Path.is_file, weights_candidates(graph)), None)
    return Original(PaddleProcess(python, graph, weights), feeds, ops)
