"""A Paddle inference model to an ONNX model."""

import gc
import os
from collections import ChainMap

import numpy as np
import onnx

from ort_detops.domain import DOMAIN
from ort_detops.graph import Graph, Value
from ort_detops.recipe import Recipe

from . import image_size
from .absorbing import absorb_affine_steps, absorb_leading_scales
from .builder import Builder, Dim
from .config import read_recipe
from .controls import (
    ExportControls,
    FixedSizes,
    declare_fixed_sizes,
    fixed_sizes,
    set_nms,
    sized_recipe,
    with_output_form,
)
from .describing import finish_and_describe
from .errors import InvalidOpError, ModelFileError, UnsupportedError, reporting_bugs
from .finishing import serialize, tidy
from .folding import Array
from .limits import MAX_RANK, WorkLimit
from .liveness import prune
from .open_ranks import MainScope
from .probabilities import sharpen_probabilities
from .program import PER_IMAGE_FEEDS, Program, Variable
from .readers import read_program
from .readers.locate import located
from .readers.weights import read_weights
from .rewrites import BATCHING, FEWER_WAITS, FUSIONS, SPEEDUPS, apply, find_target, pad_results
from .translate import Content, unsupported_ops

_HEAVY_BYTES = 32 << 20


def export_paddle(
    path: str | os.PathLike[str],
    *,
    recipe: Recipe | None = None,
    fuse: bool = True,
    padded: bool = False,
    add_nms: bool | None = None,
    controls: ExportControls | None = None,
    target: str = "default",
    round_features: bool = True,
) -> onnx.ModelProto:
    """Convert a Paddle inference model, of any version from 1.x to 3.x. Paddle need not be installed.

    `path` is the model's folder, a folder above it, its graph file, the prefix of its files or an archive.
    `recipe` is the pre-processing and labels to store in the model; by default, those of its config file.
    `fuse` replaces patterns of ops with faster ones. `padded` gives each image a fixed number of result rows.
    `add_nms` gives a model that was saved without NMS two more outputs, `detections` and `detections.counts`.
    By default it gets them if its pre-processing is known. `controls` changes NMS, shapes and outputs.
    With "standard" as the `target`, the model has only standard ONNX ops, and runs without the op library.
    With "cpu", its convolutions are faster ones that only the CPU has.
    Without `round_features`, a PaddleSlim model clips its features but does not round them, for `to_int8`.

    Raises ModelFileError if the files are missing or damaged, and UnsupportedError, listing every such op, if
    the graph cannot be exported faithfully.
    """
    with located(path) as graph_file:
        program = prune(read_program(graph_file))
        if unsupported := unsupported_ops(program):
            listing = "; ".join(unsupported)
            raise UnsupportedError(f"{graph_file} uses ops that cannot be exported: {listing}.")
        recipe = recipe or read_recipe(graph_file.parent)
        weights = read_weights(graph_file, program)
    return convert(
        program,
        weights,
        recipe=recipe,
        fuse=fuse,
        padded=padded,
        add_nms=add_nms,
        controls=controls,
        target=target,
        round_features=round_features,
    )


def convert(
    program: Program,
    weights: dict[str, Array],
    *,
    recipe: Recipe | None = None,
    fuse: bool = True,
    padded: bool = False,
    add_nms: bool | None = None,
    controls: ExportControls | None = None,
    target: str = "default",
    round_features: bool = True,
) -> onnx.ModelProto:
    """Turn a pruned program into a checked model. This empties `weights`."""
    goal = find_target(target)
    is_heavy = sum(array.nbytes for array in weights.values()) > _HEAVY_BYTES
    controls = controls or ExportControls()
    with reporting_bugs("the graph"):
        if recipe and recipe.steps and controls.input_size is None:
            program = image_size.for_steps(
                program, recipe.steps, lambda trial: translate(trial, dict(weights))
            )
        recipe = sized_recipe(recipe, controls)
        fixed = fixed_sizes(program, controls, lambda trial: translate(program, dict(weights), trial))
        g = translate(program, weights, fixed, round_features=round_features)
        sharpen_probabilities(g)
        needed_library = _count_of_our_ops(g) > 0
        if recipe or add_nms or controls.outputs != "paddle":
            recipe = finish_and_describe(g, recipe or Recipe(), program.saved_by, add_nms=add_nms)
        recipe = set_nms(g, controls, recipe)
        if padded and controls.outputs != "before-nms":  # There, each image has as many rows already.
            pad_results(g)
        recipe = recipe and with_output_form(g, controls.outputs, recipe)
        if fuse:
            apply(
                g,
                [*BATCHING, *FUSIONS, *SPEEDUPS, *FEWER_WAITS] if goal.has_library else [*FUSIONS, *SPEEDUPS],
            )
        is_nms_unasked = recipe and recipe.head and add_nms is None and not padded
        if is_nms_unasked and target == "default" and not needed_library and _count_of_our_ops(g) == 1:
            goal = find_target("standard")  # Programs load such a model without the library.
        goal.convert(g)
        if is_heavy:
            gc.collect()  # Nodes and values refer to each other, and dead ones may hold weights.
        model = serialize(g)
    if recipe:
        recipe.store(model)
    return model


def _count_of_our_ops(g: Graph) -> int:
    return sum(node.domain == DOMAIN for node in g.body.all_nodes())


def translate(
    program: Program,
    weights: dict[str, Array],
    fixed: FixedSizes | None = None,
    *,
    round_features: bool = True,
) -> Graph:
    """Returns a tidy graph in which every value has its type and rank. This empties `weights`."""
    g = Builder(WorkLimit(program.op_count), program.saved_by)
    g.rounds_features = round_features
    public = [*program.feeds, *(name for name, _ in program.fetches)]
    g.reserve([*public, *(f"{name}.counts" for name in public), *program.variables])
    if len(set(program.feeds)) < len(program.feeds) or "" in public:
        raise ModelFileError("The graph has a feed or fetch without a name of its own.")

    contents: dict[str, Content] = {
        name: g.parameter(g.unique_name("parameter") if name in public or not name else name, array)
        for name, array in weights.items()
    }
    weights.clear()
    contents |= _add_feeds(g, program, fixed or {})
    scope = MainScope(g, program.variables, ChainMap(contents))
    scope.run_program(program.ops)
    _add_fetches(g, program, scope)
    _name_after_variables(g, contents, program.parameters)
    declare_fixed_sizes(g, fixed or {})
    if not round_features:
        absorb_leading_scales(g)
    tidy(g.ir_model)
    absorb_affine_steps(g)
    tidy(g.ir_model)
    return g.plain()


def _name_after_variables(g: Builder, contents: dict[str, Content], parameters: list[str]) -> None:
    """A value of the main graph takes the name of the first variable that ends up holding it."""
    named = {*g.body.inputs, *g.body.outputs}
    taken = {*parameters, *(value.name for value in named)}
    for name, value in contents.items():
        if isinstance(value, Value) and value.producer() and value not in named and name not in taken:
            value.name = name
            named.add(value)


def _add_feeds(g: Builder, program: Program, fixed: FixedSizes) -> dict[str, Value]:
    declared = {name: program.variables.get(name, Variable()) for name in program.feeds}
    image = next((name for name, each in declared.items() if len(each.shape or ()) == 4), None)
    batch = (declared[image].shape or ())[0] if image else 0
    feeds = {}
    for name, variable in declared.items():
        if variable.dtype is None or variable.shape is None or len(variable.shape) > MAX_RANK:
            raise UnsupportedError(f"The feed {name!r} is not a tensor of a supported type.")
        shape: list[Dim] = [f"{name}_{i}" if size is None else size for i, size in enumerate(variable.shape)]
        if name == image and image_size.takes_any_size(program):
            shape[2:] = f"{name}_2", f"{name}_3"
        if variable.has_lod and shape:
            shape[0] = f"{name}_rows"
        elif (name == image or name in PER_IMAGE_FEEDS) and len(shape) > 1 and batch in (None, 1):
            shape[0] = "batch"  # Paddle runs any batch through a graph that was saved for one image.
        shape = [fixed.get(name, {}).get(axis, dim) for axis, dim in enumerate(shape)]
        g.reserve([dim for dim in shape if isinstance(dim, str)])
        feeds[name] = g.input(name, variable.dtype, shape)
    for name, variable in declared.items():
        if variable.has_lod and variable.shape:
            g.mark_ragged(feeds[name], g.input(f"{name}.counts", np.int32, [f"{name}_images"]))
    return feeds


def _add_fetches(g: Builder, program: Program, scope: MainScope) -> None:
    fetched = []
    for name, variable in program.fetches:
        try:
            value = scope.fetch(variable)
        except InvalidOpError:
            raise ModelFileError(f"The graph fetches {name!r}, which nothing computes.") from None
        if not isinstance(value, Value):
            raise UnsupportedError(f"The fetch {name!r} is a tensor array.")
        fetched.append((name, value))

    values = {value for _, value in fetched}
    for name, value in list(fetched):
        if (counts := g.counts(value)) is not None and counts not in values:
            fetched.append((f"{name}.counts", g.cast(counts, np.int32)))
    used = {value.name for value in g.body.inputs}
    for name, value in fetched:
        g.output(g.unique_name(name) if name in used else name, value)
        used.add(name)
