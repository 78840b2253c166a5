"""Frees the size that a graph declares for its image, where the pre-processing makes other sizes.

Paddle never checks an image against the declared size, but ONNX Runtime does. Some graphs work at any size
all the same, and others have theirs built in.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import onnx_ir as ir

from ort_detops.graph import Graph
from ort_detops.recipe import Letterbox, LimitSide, Pad, Resize, ResizeShort, Resizing, Step, Warp

from .errors import ModelFileError, UnsupportedError
from .program import Program, walk

Size = tuple[int, int]
_LARGEST_STRIDE = 128


def for_steps(program: Program, steps: Sequence[Step], translate: Callable[[Program], Graph]) -> Program:
    """The program, with its image's height and width left open if `steps` need that and its ops allow it."""
    declared = _declared_image(program)
    if declared is None or takes_any_size(program):
        return program
    name, size = declared
    made = size_made_by(steps, size)
    if made == size:
        return program
    batch = (program.variables[name].shape or ())[0]
    trials = [made, with_more_cells(made)] if made else [_awkward_size(steps, size)]

    def at_size(trial: Size) -> Graph:
        return translate(_with_image(program, name, (batch or 1, 3, *trial)))

    # Open, even if the steps make one size: a program of the user's may still feed the declared one.
    opened = _with_image(program, name, (batch, 3, None, None))
    fits = takes_sizes(trials, at_size, as_saved=attempt(partial(at_size, size)))
    return opened if fits and attempt(partial(translate, opened)) else program


def takes_any_size(program: Program) -> bool:
    """Early R-CNN graphs declare the largest image, but are given each at its own aspect ratio."""
    return any(op.type == "anchor_generator" for op in walk(program.ops))


def with_more_cells(size: Size) -> Size:
    """A second size to try: built-in anchors fit any size with as many cells, and give wrong boxes."""
    return size[0] + _LARGEST_STRIDE, size[1] + 2 * _LARGEST_STRIDE


def takes_sizes(sizes: Iterable[Size], at_size: Callable[[Size], Graph], *, as_saved: Graph | None) -> bool:
    """Whether the graph that `at_size` makes for each size is as sound as the one that was saved."""
    for size in sizes:
        g = attempt(partial(at_size, size))
        if g is None or (as_saved and _takes_one_image_for_several(g, as_saved)):
            return False
    return True


def attempt(translate: Callable[[], Graph]) -> Graph | None:
    """The graph that `translate` makes, or None if its shapes don't fit together."""
    try:
        g = translate()
    except (ModelFileError, UnsupportedError):
        return None
    return g if all(map(_is_consistent, g.body.all_nodes())) else None


def _takes_one_image_for_several(g: Graph, as_saved: Graph) -> bool:
    """A reshape to a built-in size passes in this way, and then there is more than one count an image."""
    batch = next(value.shape[0] for value in g.body.inputs if value.shape and len(value.shape) == 4)
    return not outputs_of_length(batch, as_saved) <= outputs_of_length(batch, g)


def outputs_of_length(length: object, g: Graph) -> set[int]:
    """The places of the outputs whose first axis has this length."""
    return {place for place, value in enumerate(g.body.outputs) if value.shape and value.shape[0] == length}


def _declared_image(program: Program) -> tuple[str, Size] | None:
    for name in program.feeds:
        match program.variables[name].shape if name in program.variables else None:
            case (_, 3, int(height), int(width)):
                return name, (height, width)
    return None


def size_made_by(steps: Sequence[Step], declared: Size) -> Size | None:
    """The one size that the steps give every photo, or None. Steps that say nothing of size leave it."""
    if not any(isinstance(step, Resizing | Pad) for step in steps):
        return declared
    is_exact, largest = False, (math.inf, math.inf)
    for step in steps:
        match step:
            case Resize(keep_ratio=True):
                is_exact, largest = False, step.size
            case Resize() | Letterbox() | Warp():
                is_exact, largest = True, step.size
            case ResizeShort():
                is_exact, largest = False, (step.longest, step.longest)
            case LimitSide():
                is_exact, largest = False, (math.inf, math.inf)
            case Pad() if math.inf not in largest:
                needed = [side + step.centred for side in largest]
                is_exact = is_exact or all(a <= b for a, b in zip(needed, step.size, strict=True))
                height, width = (
                    math.ceil(max(sides) / step.multiple) * step.multiple
                    for sides in zip(needed, step.size, strict=True)
                )
                largest = (height, width)
    return (int(largest[0]), int(largest[1])) if is_exact else None


def _awkward_size(steps: Sequence[Step], declared: Size) -> Size:
    """A size that the steps can make: another at every level of a pyramid, and no rounder than it must be.

    A graph that has its size built in fails on it, and so does one that needs more padding than it gets.
    """
    least = LimitSide.MULTIPLE if any(isinstance(step, LimitSide) for step in steps) else 1
    multiple = next((step.multiple for step in reversed(steps) if isinstance(step, Pad)), least)
    height, width = ((math.ceil((side + _LARGEST_STRIDE) / multiple) | 1) * multiple for side in declared)
    return height, width + 2 * multiple


def _with_image(program: Program, name: str, shape: tuple[int | None, ...]) -> Program:
    return replace(
        program, variables=program.variables | {name: replace(program.variables[name], shape=shape)}
    )


def _is_consistent(node: ir.Node) -> bool:
    """Shape inference lets through a Reshape to another number of elements, which a built-in size causes."""
    source, result = node.inputs[0] if node.inputs else None, node.outputs[0]
    if node.op_type != "Reshape" or source is None or source.shape is None or result.shape is None:
        return True
    before, after = (_known_elements(shape) for shape in (source.shape, result.shape))
    return before is None or after is None or before == after


def _known_elements(shape: ir.Shape) -> int | None:
    sizes = [size for size in shape if isinstance(size, int)]
    return math.prod(sizes) if len(sizes) == len(shape) else None
