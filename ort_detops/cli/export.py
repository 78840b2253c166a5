"""`ort-detops export`."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ort_detops.cli import recipe_options as shared
from ort_detops.cli import terminal
from ort_detops.cli.options import TargetOption, output_file
from ort_detops.cli.outputs import check_outputs

if TYPE_CHECKING:
    from ort_detops.recipe import Recipe

PADDLE_PATH_HELP = "A Paddle inference model: its folder or the one above, its graph file, or an archive."


def _serving(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Serving")


def _control(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="NMS, shapes and outputs", **settings)


def _precision(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Smaller numbers", **settings)


def export(
    path: Annotated[Path, typer.Argument(help=PADDLE_PATH_HELP)],
    output: Annotated[Path | None, output_file("The ONNX file to write.", "--output", "-o")] = None,
    preprocess: Annotated[
        bool, _serving("Put the pre-processing inside: the model takes uint8 pixels.", "--preprocess")
    ] = False,
    decode: Annotated[
        bool, _serving("The same, but it takes a JPEG or PNG file's bytes.", "--decode")
    ] = False,
    triton: Annotated[Path | None, _serving("Write the model into this Triton model repository.")] = None,
    triton_root: Annotated[
        str | None, _serving("Where the server sees that repository. Default: where it is now.")
    ] = None,
    target: TargetOption = "default",
    fuse: Annotated[bool, typer.Option(help="Replace patterns of ops with faster ones.")] = True,
    score_threshold: Annotated[
        float | None, _control("In NMS, a detection must score above this.", min=0, max=1)
    ] = None,
    iou_threshold: Annotated[float | None, _control("The largest IoU that survives.", min=0, max=1)] = None,
    max_detections: Annotated[int | None, _control("For each image.", min=1)] = None,
    padded: Annotated[bool, _control("Give each image a fixed number of result rows.", "--padded")] = False,
    batch: Annotated[int | None, _control("Fix the number of images.", min=1)] = None,
    input_size: Annotated[
        str | None,
        _control("Fix the image's size, and fit photos to it as the config does.", metavar="HEIGHT,WIDTH"),
    ] = None,
    output_form: Annotated[
        Literal["paddle", "split", "before-nms"],
        _control(
            "split: boxes, scores, labels and counts. before-nms: every decoded box, and its scores.",
            "--outputs",
        ),
    ] = "paddle",
    add_nms: Annotated[
        bool | None,
        _control(
            "Finish a model that was saved without NMS. Default: if its pre-processing is known.",
            "--add-nms/--no-add-nms",
        ),
    ] = None,
    fp16: Annotated[bool, _precision("Put the network in float16, for a GPU.", "--fp16")] = False,
    int8: Annotated[
        list[Path] | None,
        _precision(
            "Put the network in int8, calibrated on this photo or folder. May be repeated.",
            "--int8",
            metavar="PHOTOS",
        ),
    ] = None,
    int8_noise: Annotated[
        float | None,
        _precision(
            "A layer stays in float if int8 adds more than this share of noise. Default: 0.01.", min=0, max=1
        ),
    ] = None,
    config: shared.Config = None,
    no_config: Annotated[bool, shared.recipe_option("Read no config file.", "--no-config")] = False,
    labels: shared.Labels = None,
    threshold: shared.Threshold = None,
    size: Annotated[
        str | None,
        shared.recipe_option(
            "Give photos this size. With --batch, fix the image's too.", metavar="HEIGHT,WIDTH"
        ),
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
    """Convert a Paddle inference model to one ONNX file, with its pre-processing and labels."""
    from ort_detops.cli.precision_flags import PrecisionFlags
    from ort_detops.cli.recipe_flags import StepFlags, fixed_size, labels_from, with_flags
    from ort_detops.compatibility import runs_only_on_cpu
    from ort_detops.photos.feeding import check_fit, declared_feeds
    from ort_detops.recipe import Recipe, RecipeError
    from ort_detops.serving import with_preprocessing
    from ort_detops.serving.triton import EXTENSIONS_LIBRARY, TritonFolder
    from ort_detops_exporters import ExportControls, export_paddle, save_model
    from ort_detops_exporters.config import read_config, read_recipe
    from ort_detops_exporters.readers.locate import archive_of, located

    start = time.perf_counter()
    if config and no_config:
        raise typer.BadParameter("give --config or --no-config, not both")
    if decode and target == "standard":
        raise typer.BadParameter(
            "--decode needs op libraries, so it can't go with --target standard; use --preprocess"
        )
    precision = PrecisionFlags(fp16, int8 or [], int8_noise)
    precision.check(target)
    if not (output or triton):
        raise typer.BadParameter("give -o FILE.onnx, or --triton FOLDER")
    if triton_root and not (triton and triton_root.startswith("/")):
        raise typer.BadParameter("--triton-root takes an absolute path, and goes with --triton")
    if (preprocess or decode) and batch not in (None, 1):
        raise typer.BadParameter("with --preprocess or --decode, --batch can only be 1")
    with located(path) as graph:
        name = output.stem if output else graph.absolute().parent.name
        served = TritonFolder(triton, name, triton_root) if triton else None
        outputs = [*([output] if output else []), *(served.files if served else [])]
        inputs = [config, labels, path, archive_of(path), *paddle_files(graph), *(int8 or [])]
        check_outputs(outputs, filter(None, inputs))
        recipe = read_config(config) if config else None if no_config else read_recipe(graph.parent)
        flags = StepFlags(
            size, short_side, max_side, interpolation, bgr, mean, std, pixel_range, pad_to, fit, fill
        )
        recipe = with_flags(recipe or Recipe(), flags, labels_from(labels), threshold)
        declared_size = fixed_size(recipe, flags, input_size, has_batch=batch is not None)
        if (preprocess or decode) and padded:
            batch = 1  # So that the rows are declared as a number.
        controls = ExportControls(
            score_threshold=score_threshold,
            iou_threshold=iou_threshold,
            max_detections=max_detections,
            batch=batch,
            input_size=declared_size,
            outputs=output_form,
        )
        model = export_paddle(
            graph,
            recipe=recipe,
            fuse=fuse,
            padded=padded,
            add_nms=add_nms,
            controls=controls,
            target=target,
            round_features=not int8,
        )
    model = precision.apply(model)
    recipe = Recipe.load(model) or recipe
    if preprocess or decode:
        model = with_preprocessing(model, decode=decode, finish=target != "standard")
    elif recipe.steps is not None:
        try:
            check_fit(model, recipe)
        except RecipeError as error:
            if flags.size is not None and batch in (None, 1):
                raise
            terminal.note(f"`ort-detops run` will refuse this model: {error}")
    if served:
        served.write(model, save_model)
        terminal.say(f"Wrote {served.path}, a model for Triton")
        if decode:
            terminal.note(f"Triton also needs onnxruntime-extensions, as {served.path / EXTENSIONS_LIBRARY}")
    if output:
        save_model(model, output)
        seconds, megabytes = time.perf_counter() - start, output.stat().st_size / 1e6
        names = terminal.counted(len(recipe.labels), "label")
        terminal.say(f"Wrote {output} ({megabytes:.1f} MB, {names}) in {seconds:.1f} s")
    if size and any(len(feed.shape) == 4 and None in feed.shape[1:] for feed in declared_feeds(model)):
        terminal.note(
            "the model still takes images of any size. To fix it, add --batch, or use --input-size."
        )
    if target == "cpu" and not runs_only_on_cpu(model):
        terminal.note("--target cpu changed nothing, since ONNX Runtime is as fast on this model's layers.")
    if recipe.raw is not None and (target == "standard" or not (preprocess or decode)):
        terminal.note(
            "the file gives a map of text. `run` finds the boxes in it; with --preprocess or --decode, and "
            "the op library, the file does."
        )
    for note in _notes(recipe):
        terminal.note(note)


def _notes(recipe: "Recipe") -> Iterator[str]:
    from ort_detops.outputs import ClassScores, geometry_of

    for role in recipe.outputs or ():
        if isinstance(role, ClassScores):
            settings = ", ".join(f"{key}={value}" for key, value in role.nms if key != "op")
            yield f"`run` and `eval` do the NMS that is left. Elsewhere, do {role.nms.op} with {settings}."
    if recipe.head:
        yield (
            f"the model was saved without NMS, so it was added, for scores above "
            f"{recipe.head.score_threshold} and an IoU of {recipe.head.iou_threshold}. "
            f"The boxes are in the output `{geometry_of(recipe.outputs or ()).name}`."
        )
    yield from recipe.notes
    if recipe.steps is None:
        yield (
            f"{recipe.unsupported or 'no config file was read'}, so the file holds no pre-processing. For "
            "`ort-detops run`, export with --config, or with --mean, --std and --size or --short-side."
        )
    elif recipe.outputs is None and recipe.raw is None:
        yield "the outputs are no known kind of detections, so `ort-detops run` may refuse this model."


def paddle_files(path: Path) -> list[Path]:
    """What no output may overwrite. Old models keep each weight in a file of any name."""
    from ort_detops_exporters.readers.locate import find_graph

    graph = find_graph(path)
    return [graph, *(file for file in graph.parent.iterdir() if ".onnx" not in file.name.lower())]
