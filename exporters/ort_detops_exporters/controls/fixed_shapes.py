"""Fixes the batch and the image's size. They are set before lowering, so what depends on them is folded."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

from ort_detops.graph import Graph
from ort_detops.outputs import Counts, describe_graph
from ort_detops.recipe import Letterbox, Pad, Recipe, Resize, Step, Warp

from ..errors import UnsupportedError
from ..image_size import Size, attempt, outputs_of_length, size_made_by, takes_sizes, with_more_cells
from ..program import PER_IMAGE_FEEDS, Program, Variable
from .choices import ExportControls

FixedSizes: TypeAlias = Mapping[str, Mapping[int, int]]
"""For each feed, the size of each axis that is fixed."""
_Translate: TypeAlias = Callable[[FixedSizes], Graph]


def fixed_sizes(program: Program, controls: ExportControls, translate: _Translate) -> FixedSizes:
    """The sizes that `controls` gives the feeds. Raises UnsupportedError if the graph can't take them."""
    batch, size = controls.batch, _size_of(controls)
    if batch is None and size is None:
        return {}
    declared = _declared_size(program)
    if size is not None and size != declared and not _takes_size(program, size, translate):
        advice = "Try sides that are multiples of its largest stride, such as 32."
        if None not in declared:
            advice += f" If its size is built in, the model takes only {declared} until it is saved again."
        raise UnsupportedError(f"The model cannot take images of {size[0]} x {size[1]}. {advice}")
    wanted = _sizes(program, batch, size)
    if batch is not None and batch > 1:
        g = attempt(lambda: translate(wanted))
        if g is None or _has_one_count(g):
            translate({})  # If this fails too, the batch is not to blame.
            raise UnsupportedError(
                f"The model cannot take batches of {batch}: its graph was written for another number of "
                "images, as Cascade R-CNN's and SOLOv2's are for one."
            )
    return wanted


def declare_fixed_sizes(g: Graph, fixed: FixedSizes) -> None:
    """Fix the feeds that have a LoD too. Lowering tracks that by a symbol, but they have a row an image."""
    inputs = {value.name: value for value in g.body.inputs}
    for name, sizes in fixed.items():
        if 0 in sizes and f"{name}.counts" in inputs:
            for value in (inputs[name], inputs[f"{name}.counts"]):
                assert value.shape is not None
                value.shape = value.shape.copy()
                value.shape[0] = sizes[0]


def sized_recipe(recipe: Recipe | None, controls: ExportControls) -> Recipe | None:
    """The recipe, with its steps making images of the fixed size, each in its own way."""
    size = _size_of(controls)
    if size is None or recipe is None or recipe.steps is None or size_made_by(recipe.steps, size) == size:
        return recipe
    return recipe.model_copy(update={"steps": tuple(_sized(step, size) for step in recipe.steps)})


def _sized(step: Step, size: Size) -> Step:
    """Steps that name no size stay: pre-processing scales and pads their result to what the model takes."""
    if isinstance(step, Pad) and (size[0] % step.multiple or size[1] % step.multiple):
        raise UnsupportedError(
            f"The input size cannot be {size[0]} x {size[1]}: the model's pre-processing pads each side to a "
            f"multiple of {step.multiple}."
        )
    names_a_size = isinstance(step, Resize | Letterbox | Warp) or (
        isinstance(step, Pad) and step.size != Pad().size
    )
    return step.model_copy(update={"size": size}) if names_a_size else step


def _size_of(controls: ExportControls) -> Size | None:
    return None if controls.input_size is None else (int(controls.input_size[0]), int(controls.input_size[1]))


def _image(program: Program) -> tuple[str, tuple[int, int]]:
    """The name of the image feed, and the axes of its height and width."""
    for name in program.feeds:
        match program.variables[name].shape if name in program.variables else None:
            case (_, 1 | 3 | 4, _, _):
                return name, (2, 3)
            case (_, _, _, 1 | 3 | 4):
                return name, (1, 2)
    raise UnsupportedError("The shapes cannot be fixed: no feed is an image, with 1, 3 or 4 channels.")


def _declared_size(program: Program) -> tuple[int | None, ...]:
    image, axes = _image(program)
    return _sides(program.variables[image], axes)


def _sides(variable: Variable, axes: tuple[int, int]) -> tuple[int | None, ...]:
    shape = variable.shape or ()
    return tuple(shape[axis] for axis in axes) if len(shape) == 4 else ()


def _sizes(program: Program, batch: int | None, size: Size | None) -> FixedSizes:
    image, axes = _image(program)
    image_shape = program.variables[image].shape or ()
    fixed: dict[str, dict[int, int]] = {}
    for name in filter(program.variables.__contains__, program.feeds):
        variable, sizes = program.variables[name], fixed.setdefault(name, {})
        shape = variable.shape or ()
        is_per_image = name in (image, *PER_IMAGE_FEEDS) or (
            shape[:1] == image_shape[:1] and not variable.has_lod
        )
        if batch is not None and len(shape) > 1 and is_per_image:
            sizes[0] = int(batch)
        # A tracker takes the frame before, too.
        if size is not None and _sides(variable, axes) == _declared_size(program):
            sizes.update(zip(axes, size, strict=True))
    return fixed


def _takes_size(program: Program, size: Size, translate: _Translate) -> bool:
    image, _ = _image(program)
    batch = (program.variables[image].shape or ())[0] or 1

    def at_size(trial: Size | None) -> Graph:
        return translate(_sizes(program, batch, trial))

    trials = [size] if None in _declared_size(program) else [size, with_more_cells(size)]
    return takes_sizes(trials, at_size, as_saved=at_size(None))


def _has_one_count(g: Graph) -> bool:
    counts = {role.name for role in describe_graph(g.body) or () if isinstance(role, Counts)}
    return any(g.body.outputs[place].name in counts for place in outputs_of_length(1, g))
