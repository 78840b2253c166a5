"""`ort-detops optimize`."""

from __future__ import annotations

import re
import zipfile
import zlib
from collections import defaultdict
from dataclasses import astuple, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ort_detops.choices import HeadLayout
from ort_detops.cli import recipe_options as shared
from ort_detops.cli import terminal
from ort_detops.cli.options import DeviceOption, ProviderOption, TargetOption, output_file, provider_of
from ort_detops.cli.outputs import check_outputs
from ort_detops.errors import DetopsError

if TYPE_CHECKING:
    from ort_detops.cli.recipe_flags import StepFlags
    from ort_detops.recipe import Recipe
    from ort_detops_exporters.optimize import Optimization

_NODES_SHOWN = 3


def _for_check(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(
        *names, help=text, rich_help_panel="Checking the new model against the old", **settings
    )


def _for_nms(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Adding NMS to a raw head", **settings)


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
    no_check: Annotated[bool, _for_check("Don't compare the two models.", "--no-check")] = False,
    device: DeviceOption = "cpu",
    threads: Annotated[int | None, _for_check("CPU threads. Default: one a core.", min=1)] = None,
    add_nms: Annotated[
        bool, _for_nms("Return detections and counts in place of the head.", "--add-nms")
    ] = False,
    layout: Annotated[
        HeadLayout | None, _for_nms("Default: the only one that fits the head's values.")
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
    best_class: Annotated[bool | None, _for_nms("Give a box only its best class.", "--best-class")] = None,
    config: shared.Config = None,
    labels: shared.Labels = None,
    threshold: shared.Threshold = None,
    size: Annotated[
        str | None,
        shared.recipe_option("Give photos this size. Default: the model's own.", metavar="HEIGHT,WIDTH"),
    ] = None,
    short_side: shared.ShortSide = None,
    max_side: shared.MaxSide = None,
    interpolation: shared.Interpolation = None,
    bgr: shared.Bgr = None,
    mean: shared.Mean = None,
    std: shared.Std = None,
    pixel_range: shared.PixelRange = None,
    pad_to: shared.PadTo = None,
    fit: shared.Fit = None,
    fill: shared.Fill = None,
) -> None:
    """Give our kernels, NMS and pre-processing to a detector that is already ONNX."""
    from ort_detops.cli.recipe_flags import StepFlags, labels_from
    from ort_detops_exporters import YoloNms, optimize_onnx

    check_outputs([output], filter(None, [model, input_file, config, labels]))
    flags: dict[str, Any] = {
        "layout": layout,
        "head": head,
        "score_threshold": score_threshold,
        "iou_threshold": iou_threshold,
        "max_detections": max_detections,
        "padded": padded,
        "best_class": best_class,
    }
    flags = {name: value for name, value in flags.items() if value is not None}
    if flags and not add_nms:
        raise typer.BadParameter(f"--{next(iter(flags)).replace('_', '-')} goes with --add-nms")
    if no_check and (input_file or shape):
        raise typer.BadParameter("--input and --shape are for the check, which --no-check turns off")
    steps = StepFlags(
        size, short_side, max_side, interpolation, bgr, mean, std, pixel_range, pad_to, fit, fill
    )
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
        recipe=_recipe(model, config, steps, labels_from(labels), threshold),
    )
    _report(result)
    is_new = result.changed or result.recipe
    terminal.say(f"Wrote {output}" + ("" if is_new else ", unchanged: there was nothing to replace"))
    for note in [*result.notes, *(result.recipe.notes if result.recipe else ())]:
        terminal.note(note)
    if result.recipe and result.recipe.steps is None:
        terminal.note(
            f"{result.recipe.unsupported or 'the file holds no pre-processing'}. For `ort-detops run`, give "
            "--config, or --mean and --std, and --fit if photos are not to be stretched."
        )


def _recipe(
    model: Path,
    config: Path | None,
    flags: StepFlags,
    labels: tuple[str, ...] | None,
    threshold: float | None,
) -> Recipe | None:
    """What came with the model, under the config file and then the flags. None if neither is given."""
    from ort_detops.cli.recipe_flags import with_flags
    from ort_detops.photos.feeding import check_fit, declared_size
    from ort_detops.recipe import Letterbox, Recipe
    from ort_detops_exporters.config import read_config
    from ort_detops_exporters.optimize.onnx_files import load
    from ort_detops_exporters.optimize.recipes import known_recipe

    if all(flag is None for flag in (config, labels, threshold, *astuple(flags))):
        return None
    proto = load(model).model
    known = known_recipe(proto) or Recipe()
    recipe = known
    if config:
        read = read_config(config)
        kept = {} if read.raw else {"outputs": known.outputs, "raw": known.raw}
        recipe = read.model_copy(update={"head": None, **kept})
    if flags.fit and not (flags.size or flags.short_side) and (size := declared_size(proto)):
        flags = replace(flags, size=f"{size[0]},{size[1]}")
    for step in recipe.steps or ():
        if isinstance(step, Letterbox) and flags.size and not flags.fit:  # Only its size changes.
            fill = round(step.fill[0]) if flags.fill is None else flags.fill
            flags = replace(flags, fit="letterbox" if step.centred else "pad", fill=fill)
    recipe = with_flags(recipe, flags, labels, threshold)
    if recipe.steps is not None:
        check_fit(proto, recipe)
    return recipe.describing(recipe.outputs) if recipe.outputs else recipe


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
    if recipe := result.recipe:
        held = [
            *([] if recipe.steps is None else ["the pre-processing"]),
            *([terminal.counted(len(recipe.labels), "label")] if recipe.labels else []),
            *([f"that its head is {recipe.raw.layout}"] if recipe.raw and recipe.raw.holds == "head" else []),
        ]
        if held:
            terminal.say(f"Stored {', '.join(held)}")
    if check := result.check:
        inputs = ", ".join(f"{name} {list(shape)}" for name, shape in check.shapes.items())
        if not check.ran_original:
            terminal.say(f"The new model runs on {inputs}, in {check.seconds_after * 1000:.2f} ms.")
            terminal.note("ONNX Runtime can't run the old model, so their answers were not compared")
            return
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
