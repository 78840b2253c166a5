"""What a Paddle model holds, and whether it can be exported."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from ort_detops.recipe import Recipe, RecipeError

from .config import read_recipe
from .errors import MissingWeightsError, ModelFileError, UnsupportedError
from .export import convert
from .folding import Array
from .liveness import prune
from .program import COPY, Program, Variable, walk
from .readers import read_program
from .readers.locate import located, shown_path
from .readers.weights import needed_parameters, read_weights
from .translate import unsupported_ops


@dataclass(frozen=True)
class TensorSummary:
    """A feed or a fetch, as the graph declares it. None is a size that may vary."""

    name: str
    dtype: str
    shape: tuple[int | None, ...]
    has_lod: bool


@dataclass(frozen=True)
class ModelSummary:
    graph_file: Path
    paddle_version: str
    feeds: tuple[TensorSummary, ...]
    fetches: tuple[TensorSummary, ...]
    op_counts: dict[str, int]
    """The commonest first. Every kind of branch counts as `if`."""
    unsupported: tuple[str, ...]
    """Each op that the fetches need and that cannot be exported, with the attribute if that is the cause."""
    has_weights: bool = False
    weights_problem: str | None = None
    """What is wrong with the weights, if they are there but cannot be read."""
    config_problem: str | None = None
    """What is wrong with the config file, if it is there but cannot be read."""


def inspect_paddle(path: str | os.PathLike[str]) -> ModelSummary:
    """Describe the Paddle inference model at `path`, which is found as `export_paddle` finds it.

    The graph goes through the whole export, with or without its weights, so the two agree on what works.
    """
    with located(path) as graph_file:
        program = read_program(graph_file)
        needed = prune(program)
        weights, weights_problem, recipe, config_problem = None, None, None, None
        folder, shown_folder = str(graph_file.parent), str(shown_path(graph_file, path).parent)
        try:
            weights = read_weights(graph_file, needed)
        except MissingWeightsError:
            pass
        except ModelFileError as error:
            weights_problem = str(error).replace(folder, shown_folder)
        try:
            recipe = read_recipe(folder)
        except RecipeError as error:
            config_problem = str(error).replace(folder, shown_folder)

    def describe(name: str, variable: str) -> TensorSummary:
        declared = program.variables.get(variable, Variable())
        return TensorSummary(name, str(declared.dtype or "unknown"), declared.shape or (), declared.has_lod)

    return ModelSummary(
        graph_file=shown_path(graph_file, path),
        paddle_version=program.saved_by,
        feeds=tuple(describe(name, name) for name in program.feeds),
        fetches=tuple(describe(name, variable) for name, variable in program.fetches),
        op_counts=dict(Counter(op.type for op in walk(program.ops) if op.type != COPY).most_common()),
        has_weights=weights is not None,
        weights_problem=weights_problem,
        config_problem=config_problem,
        unsupported=unsupported_ops(needed) or _refusal(needed, weights, recipe),
    )


def _refusal(program: Program, weights: dict[str, Array] | None, recipe: Recipe | None) -> tuple[str, ...]:
    """Why the export stops, if it does. Without weights, the parameters are lowered as feeds."""
    if weights is None:
        program = replace(program, feeds=[*program.feeds, *needed_parameters(program)], parameters=[])
        recipe = None  # It would take those feeds for images.
    try:
        convert(program, weights or {}, recipe=recipe)
    except (UnsupportedError, ModelFileError) as error:
        return (str(error),)
    return ()
