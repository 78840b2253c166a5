"""`ort-detops inspect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ort_detops.cli import terminal
from ort_detops.cli.export import PADDLE_PATH_HELP
from ort_detops.errors import DetopsError

if TYPE_CHECKING:
    from ort_detops_exporters import ModelSummary, TensorSummary


def inspect(path: Annotated[Path, typer.Argument(help=PADDLE_PATH_HELP)]) -> None:
    """Describe a Paddle model, and name anything that can't be exported. The weights aren't needed."""
    from ort_detops_exporters import inspect_paddle
    from ort_detops_exporters.readers.locate import located, shown_path

    with located(path) as graph:
        summary = inspect_paddle(graph)
        terminal.say(f"Graph: {shown_path(graph, path)}\nSaved by: {summary.paddle_version}")
        terminal.say(f"{_describe_config(graph.parent)}\n")
        _show_graph(summary)
        if summary.unsupported:
            raise DetopsError("\n  ".join(["these ops can't be exported:", *summary.unsupported]))
        if summary.weights_problem:
            raise DetopsError(f"the graph can be exported, but not these weights. {summary.weights_problem}")
        if summary.config_problem:
            raise DetopsError(f"`export` needs --config or --no-config, since {summary.config_problem}")
    terminal.say(f"\nAll {sum(summary.op_counts.values()):,} ops are supported.")
    if not summary.has_weights:
        terminal.note("there are no weights beside the graph, and `export` needs them")


def _show_graph(summary: "ModelSummary") -> None:
    tensors = [
        (role, tensor.name, tensor.dtype, _describe_shape(tensor))
        for role, group in (("feed", summary.feeds), ("fetch", summary.fetches))
        for tensor in group
    ]
    terminal.show_table(("", "name", "type", "shape"), tensors)
    terminal.say("")
    terminal.show_table(("op", "count"), summary.op_counts.items(), numbers=1)


def _describe_shape(tensor: "TensorSummary") -> str:
    sizes = " x ".join("?" if size is None else str(size) for size in tensor.shape)
    return f"{sizes}, with LoD" if tensor.has_lod else sizes


def _describe_config(folder: Path) -> str:
    from ort_detops_exporters.config import read_recipe

    try:
        recipe = read_recipe(folder)
    except DetopsError as error:
        return f"Pre-processing: unknown, since {error}"
    if recipe is None:
        return "Pre-processing: unknown, since there is no config file"
    shown = recipe.labels if len(recipe.labels) <= 6 else (*recipe.labels[:6], "...")
    lines = [f"Labels ({len(recipe.labels)}): {', '.join(shown)}"]
    if recipe.steps is None:
        return f"{lines[0]}\nPre-processing: unknown, since {recipe.unsupported}"
    lines.append("Pre-processing, from RGB pixels of 0 to 255:")
    for step in recipe.steps:
        settings = [
            f"{name}={_short(value)}" for name, value in step.model_dump(exclude_defaults=True).items()
        ]
        lines.append(" ".join([f"  {step.op}", *settings]))
    return "\n".join(lines)


def _short(value: object) -> str:
    return ",".join(f"{number:g}" for number in value) if isinstance(value, tuple) else str(value)
