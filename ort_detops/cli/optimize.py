"""`ort-detops optimize`."""

from __future__ import annotations

import re
import zipfile
import zlib
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ort_detops.cli import terminal
from ort_detops.cli.options import DeviceOption, ProviderOption, TargetOption, output_file, provider_of
from ort_detops.cli.outputs import check_outputs
from ort_detops.errors import DetopsError

if TYPE_CHECKING:
    from ort_detops_exporters.optimize import Optimization

_NODES_SHOWN = 3


def _for_check(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(
        *names, help=text, rich_help_panel="Checking the new model against the old", **settings
    )


def _for_nms(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Adding NMS to a raw YOLO head", **settings)


def optimize(
    model: Annotated[Path, typer.Argument(help="An .onnx file from any exporter.")],
    output: Annotated[Path, output_file("The ONNX file to write.", "--output", "-o")],
    target: TargetOption = "default",
    input_file: Annotated[
        Path | None,
        _for_check("An .npz with an array for each input, or an .npy. Default: generated.", "--input"),
    ] = None,
    shape: Annotated[
        list[str] | None, _for_check("The shape of a generated input.", metavar="NAME=1,3,640,640")
    ] = None,
    no_check: Annotated[bool, _for_check("Run neither model.", "--no-check")] = False,
    device: DeviceOption = "cpu",
    threads: Annotated[int | None, _for_check("CPU threads. Default: one a core.", min=1)] = None,
    add_nms: Annotated[
        bool, _for_nms("Return detections and counts in place of the head.", "--add-nms")
    ] = False,
    layout: Annotated[
        Literal["v5", "v8"] | None, _for_nms("v5 has objectness. Default: told from the shape.")
    ] = None,
    head: Annotated[str | None, _for_nms("The head's name. Default: the only output of rank 3.")] = None,
    score_threshold: Annotated[
        float | None, _for_nms("A detection must score above this. Default: 0.25.", min=0, max=1)
    ] = None,
    iou_threshold: Annotated[
        float | None, _for_nms("The largest IoU that survives. Default: 0.45.", min=0, max=1)
    ] = None,
    max_detections: Annotated[int | None, _for_nms("For each image. Default: 300.", min=1)] = None,
    padded: Annotated[bool | None, _for_nms("Give each image --max-detections rows.", "--padded")] = None,
    provider_option: ProviderOption = None,
) -> None:
    """Give our kernels to a detector that is already ONNX, or take them out with --target standard."""
    from ort_detops_exporters import YoloNms, optimize_onnx

    check_outputs([output], filter(None, [model, input_file]))
    flags: dict[str, Any] = {
        "layout": layout,
        "head": head,
        "score_threshold": score_threshold,
        "iou_threshold": iou_threshold,
        "max_detections": max_detections,
        "padded": padded,
    }
    flags = {name: value for name, value in flags.items() if value is not None}
    if flags and not add_nms:
        raise typer.BadParameter(f"--{next(iter(flags)).replace('_', '-')} goes with --add-nms")
    if no_check and (input_file or shape):
        raise typer.BadParameter("--input and --shape are for the check, which --no-check turns off")
    result = optimize_onnx(
        model,
        output,
        add_nms=YoloNms(**flags) if add_nms else None,
        inputs=_read_arrays(input_file) if input_file else None,
        shapes=dict(map(_read_shape, shape or ())),
        check=not no_check,
        device=provider_of(device, provider_option),
        threads=threads,
        target=target,
    )
    _report(result)
    terminal.say(f"Wrote {output}" + ("" if result.changed else ", unchanged: there was nothing to replace"))


def _read_arrays(path: Path) -> Any:
    import numpy as np

    try:
        content = np.load(path, allow_pickle=False)
        if isinstance(content, np.ndarray):
            return content
        with content:
            arrays = dict(content)
        if not all(isinstance(array, np.ndarray) for array in arrays.values()):  # As in PyTorch's files.
            raise ValueError
        return arrays
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        raise DetopsError(f"{path} is not an .npy or .npz file of plain arrays") from None


def _read_shape(text: str) -> tuple[str, list[int]]:
    name, _, sizes = text.rpartition("=")
    parts = re.split(r"\s*[,x]\s*|\s+", sizes.strip("[]() ,"))
    if not name or not all(part.isdecimal() for part in parts):
        raise typer.BadParameter(f"--shape must look like images=1,3,640,640; got {text!r}")
    return name.strip(), [int(part) for part in parts]


def _report(result: Optimization) -> None:
    groups = defaultdict(list)
    for outcome in result.outcomes:
        groups[outcome.rewrite, outcome.reason].append(outcome.node)
    for (rewrite, reason), nodes in groups.items():
        places = ", ".join(nodes[:_NODES_SHOWN])
        if len(nodes) > _NODES_SHOWN:
            places += ", ..."
        verb, why = ("Replaced", "") if reason is None else ("Left", f", because {reason}")
        terminal.say(f"{verb} {len(nodes)}: {rewrite} (at {places}){why}")
    if check := result.check:
        inputs = ", ".join(f"{name} {list(shape)}" for name, shape in check.shapes.items())
        found = check.comparison
        matched = f" ({terminal.counted(found.matched, 'detection')})" if found.matched else ""
        error = max(found.score_error, found.box_error, found.value_error)
        terminal.say(
            f"Same answers on {inputs or 'no inputs'}{matched}; the largest difference is {error:.2g}"
        )
        terminal.say(
            f"Before: {check.seconds_before * 1000:.2f} ms. After: {check.seconds_after * 1000:.2f} ms."
        )
        if check.has_empty_output:
            terminal.note(
                "this input gave no detections, so the check shows little; give a real one with --input"
            )
