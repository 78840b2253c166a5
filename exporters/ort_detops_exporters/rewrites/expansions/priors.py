"""Expansions of the ops that lay boxes over a grid. Where the sizes are fixed, they fold into constants."""

import itertools
from collections.abc import Sequence

import numpy as np

from ...folding import Array
from ..rule import CannotReplace
from .expansion import expands
from .geometry import cells_of
from .tensor import Tensor, clamp, concat, maximum, minimum, op, round_away, stack

_SAME_RATIO_WITHIN = 1e-6
_MOST_PRIORS_IN_A_CELL = 1 << 20  # The kernel's limit.


@expands("AnchorGenerator")
def anchor_generator(
    x: Tensor,
    *,
    anchor_sizes: Sequence[float],
    aspect_ratios: Sequence[float],
    stride: Sequence[float],
    variances: Sequence[float],
    offset: float,
) -> tuple[Tensor, Tensor]:
    step, ratio = x.constant(stride, np.float32), x.constant(aspect_ratios, np.float32)
    width = round_away(op("Sqrt", step[0] * step[1] / ratio))
    base = stack([width, round_away(width * ratio)])[:, None]  # [ratios, 1, 2]
    sides = (x.constant(anchor_sizes, np.float32)[:, None] / step * base).reshape(-1, 2)  # [A, 2]
    centre = cells_of(x)[:, :, None] * step + offset * (step - 1)  # [H, W, 1, 2]
    half = (sides - 1) / 2
    return _with_variances(concat([centre - half, centre + half], -1), variances)


@expands("PriorBox")
def prior_box(
    x: Tensor,
    image: Tensor,
    *,
    min_sizes: Sequence[float],
    max_sizes: Sequence[float],
    aspect_ratios: Sequence[float],
    flip: bool,
    min_max_aspect_ratios_order: bool,
    clip: bool,
    step_w: float,
    step_h: float,
    variances: Sequence[float],
    offset: float,
) -> tuple[Tensor, Tensor]:
    ratios, sides = [np.float32(1)], []
    for ratio in np.array(aspect_ratios, np.float32):
        if all(abs(ratio - listed) >= _SAME_RATIO_WITHIN for listed in ratios):
            ratios += [ratio, np.float32(1) / ratio] if flip else [ratio]
    for index, size in enumerate(min_sizes):
        shapes = [_sides(size, float(ratio)) for ratio in ratios]
        if max_sizes:
            square = _sides(np.sqrt(np.float32(size) * np.float32(max_sizes[index])), 1)
            shapes.insert(1 if min_max_aspect_ratios_order else len(shapes), square)
        sides += shapes
    centre = (cells_of(x)[:, :, None] + offset) * _steps(x, image, step_w, step_h)  # [H, W, 1, 2]
    boxes = concat(_in_fractions(centre, np.array(sides), image), -1)  # [H, W, P, 4]
    return _with_variances(clamp(boxes, 0, 1) if clip else boxes, variances)


@expands("DensityPriorBox")
def density_prior_box(
    x: Tensor,
    image: Tensor,
    *,
    fixed_sizes: Sequence[float],
    densities: Sequence[int],
    fixed_ratios: Sequence[float],
    flatten_to_2d: bool,
    clip: bool,
    step_w: float,
    step_h: float,
    variances: Sequence[float],
    offset: float,
) -> tuple[Tensor, Tensor]:
    if len(fixed_ratios) * sum(density**2 for density in densities) > _MOST_PRIORS_IN_A_CELL:
        raise CannotReplace(f"it has more than {_MOST_PRIORS_IN_A_CELL:,} priors in a cell")
    copies = np.array(
        [
            (*_sides(size, ratio), across, down, density)
            for size, density in zip(fixed_sizes, densities, strict=True)
            for ratio, down, across in itertools.product(fixed_ratios, range(density), range(density))
        ],
        np.float32,
    )
    sides, place, density = np.split(copies, [2, 4], axis=1)  # [P, 2], [P, 2], [P, 1]
    steps = _steps(x, image, step_w, step_h)
    span = op("Floor", steps.sum(0) / 2)
    shift = op("Floor", span / density)
    centre = (cells_of(x)[:, :, None] + offset) * steps + ((shift - span) / 2 + shift * place)  # [H, W, P, 2]
    low, high = _in_fractions(centre, sides, image)
    boxes = concat([maximum(low, 0), minimum(high, 1)], -1)
    boxes = clamp(boxes, 0, 1) if clip else boxes
    return _with_variances(boxes.reshape(-1, 4) if flatten_to_2d else boxes, variances)


def _sides(size: float, ratio: float) -> Array:
    root = np.sqrt(np.float32(ratio))
    return np.array([np.float32(size) * root, np.float32(size) / root])


def _width_and_height(x: Tensor) -> Tensor:
    return x.shape.take([3, 2]).float()


def _steps(x: Tensor, image: Tensor, step_w: float, step_h: float) -> Tensor:
    if step_w and step_h:
        return x.constant([step_w, step_h], np.float32)
    return _width_and_height(image) / maximum(_width_and_height(x), 1)


def _in_fractions(centre: Tensor, sides: Array, image: Tensor) -> tuple[Tensor, Tensor]:
    """The low and the high corners, as fractions of the image."""
    whole = _width_and_height(image)
    return (centre - sides / 2) / whole, (centre + sides / 2) / whole


def _with_variances(boxes: Tensor, variances: Sequence[float]) -> tuple[Tensor, Tensor]:
    return boxes, boxes.constant(variances, np.float32).expand(boxes.shape)
