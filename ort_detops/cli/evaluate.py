"""`ort-detops eval`."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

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
from ort_detops.cli.outputs import STDOUT, check_outputs, check_report, write_text
from ort_detops.errors import DetopsError
from ort_detops.extras import require
from ort_detops.files import write_bytes
from ort_detops.junit import JunitCase, as_junit_xml

if TYPE_CHECKING:
    from ort_detops.evaluation import Evaluation, Gate

_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")
_PHOTOS_SHOWN = 10


def _limit(text: str) -> Any:
    return typer.Option(min=0, max=1, help=text)


def evaluate(
    model: ModelArgument,
    photos: Annotated[list[Path], typer.Argument(help="Photos, or folders of them.")],
    annotations: Annotated[
        Path | None,
        typer.Option(
            help="A COCO file, a folder of VOC, YOLO or labelme files, a PaddleX list or a data.yaml."
        ),
    ] = None,
    baseline: Annotated[Path | None, typer.Option(help="Another .onnx file, to compare with.")] = None,
    min_ap: Annotated[float | None, _limit("Fail if the AP of the boxes is lower.")] = None,
    min_mask_ap: Annotated[float | None, _limit("Fail if the AP of the masks is lower.")] = None,
    max_drop: Annotated[
        float | None, _limit("Fail if the AP is further below the baseline's. With annotations: 0.01.")
    ] = None,
    min_agreement: Annotated[
        float | None, _limit("Fail if the detections are less like the baseline's. 1 is the same.")
    ] = None,
    subset: Annotated[
        bool, typer.Option("--subset", help="Let --min-ap pass although labelled photos are missing.")
    ] = False,
    json_path: Annotated[
        Path | None, output_file("Write the scores to this file; - is standard output.", "--json")
    ] = None,
    junit: Annotated[Path | None, output_file("Write the gates as JUnit XML.")] = None,
    curves: Annotated[Path | None, output_file("Draw precision-recall curves, as PNG, SVG or PDF.")] = None,
    font: Annotated[Path | None, typer.Option(help="A font file, for class names in other scripts.")] = None,
    rename: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=LABEL", help="Score a class as this label of the model; NAME= leaves it out."
        ),
    ] = None,
    annotation_format: Annotated[
        Literal["coco", "voc", "yolo", "labelme"] | None,
        typer.Option("--format", help="For a folder that has several."),
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(help="That of the labels' files, such as gbk. Default: UTF-8.")
    ] = None,
    unlabelled: Annotated[
        Literal["skip", "empty"] | None,
        typer.Option(help="What a photo without labels means. Default: empty for YOLO, else skip."),
    ] = None,
    ray: Annotated[bool, typer.Option("--ray", help="Spread the photos over Ray.")] = False,
    address: AddressOption = None,
    device: DeviceOption = "cpu",
    threads: ThreadsOption = None,
    provider_option: ProviderOption = None,
) -> None:
    """Measure a model's COCO AP against labels or another model, and gate on it."""
    from ort_detops import evaluation
    from ort_detops.photos.drawing import load_font

    check_ray(ray, address)
    for flag, limit in (("--max-drop", max_drop), ("--min-agreement", min_agreement)):
        if limit is not None and not baseline:
            raise DetopsError(f"{flag} limits the difference from --baseline, which is missing")
    files = photo_files(photos)
    _check_paths(json_path, junit, curves, [model, baseline, annotations, font, *files])
    if font:
        load_font(font, 12)
    result = evaluation.evaluate(
        model,
        files,
        annotations,
        baseline=baseline,
        rename=_renames(rename or []),
        annotation_format=annotation_format,
        encoding=encoding,
        unlabelled=unlabelled,
        device=provider_of(device, provider_option),
        threads=threads,
        ray=ray,
        address=address,
        on_note=terminal.note,
        show_progress=terminal.progress,
    )
    gates = result.gates(
        min_ap=min_ap, min_mask_ap=min_mask_ap, max_drop=max_drop, min_agreement=min_agreement, subset=subset
    )
    is_piped = STDOUT in (json_path, junit)
    if not is_piped:
        _show_tables(result)
    _say_verdict(result, gates, is_piped)

    if baseline and len(gates) == 1:
        terminal.note("no difference from the baseline fails this command; --min-agreement sets a limit")

    passed = all(gate.passed for gate in gates)
    if json_path:
        verdict = {"model": str(model), "passed": passed, "gates": [gate._asdict() for gate in gates]}
        write_text(json_path, json.dumps(result.as_dict() | verdict, indent=1) + "\n")
    if junit:
        notes = "".join(f"\nnote: {note}" for note in result.notes)
        cases = [
            JunitCase(name, "passed" if held else "failed", details + notes) for name, held, details in gates
        ]
        write_text(junit, as_junit_xml(str(model), cases))
    if curves:
        from ort_detops.evaluation.curves import draw_curves

        write_bytes(curves, draw_curves(result, curves.suffix[1:].lower(), str(font) if font else None))
    for path in (json_path, junit, curves):
        if path and path != STDOUT:
            terminal.say(f"Wrote {path}", stderr=is_piped)
    if not passed:
        raise typer.Exit(1)


def _check_paths(
    json_path: Path | None, junit: Path | None, curves: Path | None, inputs: Sequence[Path | None]
) -> None:
    if json_path == junit == STDOUT:
        raise DetopsError("only one of --json and --junit can go to standard output")
    reports = [path for path in (json_path, junit) if path != STDOUT]
    check_outputs(filter(None, [*reports, curves]), filter(None, inputs))
    check_report("--json", json_path, ".json", b"{")
    check_report("--junit", junit, ".xml", b"<?xml")
    # Labels have the reports' suffixes, and may be in a folder that was named as the annotations.
    for path, mark in ((json_path, b'"images"'), (json_path, b'"shapes"'), (junit, b"<annotation")):
        if path and path.is_file() and mark in path.read_bytes() and b'"ap50"' not in path.read_bytes():
            raise DetopsError(f"{path} holds annotations, and would be overwritten; choose another name")
    if curves:
        require("matplotlib", extra="plot")
        if curves.suffix.lower() not in _PICTURE_SUFFIXES:
            raise DetopsError(f"the name for --curves must end in .png, .jpg, .svg or .pdf; got {curves}")


def _renames(typed: Sequence[str]) -> dict[str, str]:
    renames = {}
    for text in typed:
        name, equals, label = text.partition("=")
        if not equals:
            raise DetopsError(f"--rename takes NAME=LABEL, or NAME= to leave a class out; got {text}")
        renames[name] = label
    return renames


def _show_tables(result: Evaluation) -> None:
    from ort_detops.evaluation.scoring import FIGURES

    columns = {}
    for kind, scores in result.scores.items():
        columns[str(kind)] = scores
        if result.baseline and result.has_annotations:
            columns[f"baseline {kind}"] = result.baseline[kind]

    classes = result.scores["boxes"].classes
    headings = [f"{column} {figure}" for column in columns for figure in ("AP", "AP50")]
    rows: list[Sequence[object]] = []
    for name, each in classes.items():
        of_class = [scores.classes[name] for scores in columns.values()]
        rows.append((name, each.objects, *(f"{value:.3f}" for it in of_class for value in (it.ap, it.ap50))))
    terminal.show_table(("class", "objects", *headings), rows, numbers=1 + len(headings))

    rows = []
    for name, setting in FIGURES.items():
        values = [scores.figures[name] for scores in columns.values()]
        rows.append((name[:2].upper(), *setting, *("-" if v is None else f"{v:.3f}" for v in values)))
    terminal.say("")
    terminal.show_table(("", "IoU", "size", "most", *columns), rows, numbers=1 + len(columns))

    differing = [each for each in result.differences[:_PHOTOS_SHOWN] if each.distance]
    if differing:
        terminal.say("\nThe photos that differ most from the baseline:")
        rows = [
            (each.photo, each.shared, each.lost, each.gained, f"{each.distance:.3f}") for each in differing
        ]
        terminal.show_table(("photo", "shared", "lost", "gained", "distance"), rows, numbers=4)
    terminal.say("")


def _say_verdict(result: Evaluation, gates: Sequence[Gate], is_piped: bool) -> None:
    say = partial(terminal.say, stderr=is_piped)
    objects = terminal.counted(
        sum(each.objects for each in result.scores["boxes"].classes.values()), "object"
    )
    truth = objects if result.has_annotations else f"the {objects} that the baseline finds"
    photos = terminal.counted(result.photos, "photo")
    say(f"AP {result.ap:.3f} and AP50 {result.ap50:.3f}, on {truth} in {photos}")
    if result.agreement is not None:
        shared = sum(each.shared for each in result.differences)
        lost = sum(each.lost for each in result.differences)
        gained = sum(each.gained for each in result.differences)
        counts = f"{shared:,} detections shared, {lost:,} lost and {gained:,} gained"
        say(f"Agreement with the baseline {result.agreement:.3f}: {counts}")
    for photo, cause in result.failed_photos.items():
        terminal.complain(f"{photo}: {cause}")
    for gate in gates:
        if gate.passed:
            say(f"passed: {gate.name}: {gate.details}")
        else:
            terminal.say(f"failed: {gate.name}: {gate.details}", stderr=True)
