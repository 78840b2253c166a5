"""The loop in which a Mask R-CNN stretches each image's masks to its photo, on a canvas of -1."""

from ort_detops.graph import Value

from ...builder import dtype, rank
from ..expansions.tensor import Tensor, arange, minimum
from ..matching import attribute, behind, filling, made_by, operand, origin, scalar, trace_columns
from .body import Body
from .counts import image_of_rows
from .parts import Corner, NotPerImage

_KEEP_NUMBER = ("Cast", "Reshape", "Unsqueeze")


def pasted_masks(body: Body, state: Value, canvas: Value, following: Value) -> Value:
    """All masks on the largest photo, and -1 beyond each one's own."""
    sides, assigned = _sides(canvas), _assigned(following, state)
    test = made_by(behind(assigned, "Cast"), "GreaterOrEqual")
    if not test or not made_by(behind(operand(test, 0), "Gather", "Slice", "Squeeze"), "GridSample"):
        raise NotPerImage
    masks = body.part(assigned)
    counts = {counts for _, counts in body.offsets_used}
    if not isinstance(masks, Corner) or len(counts) != 1 or rank(assigned) != 3:
        raise NotPerImage
    if body.sides_used != {trace_columns(side, (0,)) for side in sides}:
        raise NotPerImage
    g = body.g
    image, result = image_of_rows(g, counts.pop()), Tensor(g, g.cast(masks.value, dtype(state)))
    for axis, side in enumerate((Tensor(g, each).long() for each in sides), 1):
        pixels = arange(Tensor(g, masks.value).size(axis))
        limit = (pixels < side.take(image)[:, None]).cast(dtype(state)) * 2 - 1
        result = minimum(result, limit[:, :, None] if axis == 1 else limit[:, None])
    return result.value


def _sides(canvas: Value) -> list[Value]:
    """The photos' heights and widths, if the canvas is all -1 and as large as the largest."""
    level: float | None = 0
    if shift := made_by(canvas, "Add"):
        canvas, level = operand(shift, 0), scalar(operand(shift, 1))
    expand = made_by(canvas, "Expand")
    shape = expand and made_by(behind(operand(expand, 1), "Abs"), "Concat")
    if not shape or len(shape.inputs) != 3 or (filling(canvas), level) not in ((0, -1), (-1, 0)):
        raise NotPerImage
    largest = [made_by(behind(operand(shape, axis), *_KEEP_NUMBER), "ReduceMax") for axis in (1, 2)]
    sides = [operand(node, 0) for node in largest if node and rank(operand(node, 0)) == 1]
    if len(sides) != 2:
        raise NotPerImage
    return sides


def _assigned(following: Value, state: Value) -> Value:
    """What a lowered `state[rows, :height, :width] = ...` writes: the middle of a Concat on each axis."""
    value = following
    for axis in range(3):
        join = made_by(value, "Concat")
        before = join and made_by(operand(join, 0), "Slice")
        if not join or not before or len(join.inputs) != 3 or attribute(join, "axis") != axis:
            raise NotPerImage
        if origin(operand(before, 0)) is not state:
            raise NotPerImage
        value = operand(join, 1)
    return behind(value, "Expand")
