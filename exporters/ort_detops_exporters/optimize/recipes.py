"""Works out the recipe of a model that another tool made."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import onnx

from ort_detops.graph import Graph
from ort_detops.outputs import OutputsError, RawHead, TextMap, describe_graph
from ort_detops.photos.feeding import declared_size
from ort_detops.recipe import LimitSide, Recipe, RecipeError

from .ultralytics import Ultralytics
from .yolo import YoloNms


def known_recipe(model: onnx.ModelProto) -> Recipe | None:
    """The one that the file holds, or else what its Ultralytics metadata says of photos and labels."""
    stored = Recipe.load(model)
    if stored and stored.steps is not None:
        return stored
    stated = Ultralytics.of(model).recipe(declared_size(model))
    if stated and stored:
        return stored.model_copy(update={"steps": stated.steps, "labels": stored.labels or stated.labels})
    return stored or stated


def with_outputs(
    g: Graph, recipe: Recipe | None, stated: Ultralytics, head_for: Callable[[YoloNms], RawHead]
) -> tuple[Recipe | None, list[str]]:
    """The recipe, saying what the outputs hold if it did not, and a note if that can't be told."""
    if recipe and isinstance(recipe.raw, TextMap) and len(g.body.outputs[0].shape or "NCHW") != 4:
        first = g.body.outputs[0]
        raise RecipeError(f"the config is for a text detector, but {first.name!r} {first.shape} is no map")
    if recipe and (recipe.outputs or recipe.raw):
        return recipe, []
    if outputs := describe_graph(g.body):
        return (recipe or Recipe()).describing(outputs), []
    if recipe is None or recipe.steps is None or not any(len(v.shape or "any") == 3 for v in g.body.outputs):
        return recipe, []
    nms = YoloNms(score_threshold=0.001)  # As AP needs it. `run` shows only what passes its own threshold.
    if "task" in stated.metadata:  # As in Ultralytics' `predict`.
        nms = replace(nms, iou_threshold=1 if stated.is_detr else 0.7, best_class=True)
    try:
        return recipe.model_copy(update={"raw": head_for(nms)}), []
    except OutputsError as error:
        return recipe, [
            f"`run` may not read this model's outputs. {error} --layout and --head go with --add-nms."
        ]


def caveats(model: onnx.ModelProto, recipe: Recipe | None) -> Iterator[str]:
    if task := Ultralytics.of(model).other_task:
        yield f"the model's task is {task!r}; `run` reads only boxes, rotated boxes and masks"
    if (
        (size := declared_size(model))
        and recipe
        and any(isinstance(s, LimitSide) for s in recipe.steps or ())
    ):
        yield (
            f"the file takes only {size[0]} x {size[1]}, so pages are stretched to that. "
            "`ort-detops export` of the Paddle model gives one for any size"
        )
