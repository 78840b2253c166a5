"""The box arithmetic that ops share. `o` is the pixel offset, 0 or 1."""

from typing import NamedTuple

import numpy as np

from .tensor import Like, Tensor, concat, maximum, minimum, op, stack, where


class Corners(NamedTuple):
    """Boxes as a tensor for each coordinate. Engines broadcast slowly along an axis as short as a box."""

    x1: Tensor
    y1: Tensor
    x2: Tensor
    y2: Tensor

    @classmethod
    def of(cls, boxes: Tensor) -> "Corners":
        """The columns of [..., 4]."""
        by_coordinate = boxes.transpose(boxes.rank - 1, *range(boxes.rank - 1))
        return cls(*(by_coordinate[column] for column in range(4)))

    def boxes(self) -> Tensor:
        """Back to [..., 4]."""
        return concat([each[None] for each in self]).transpose(*range(1, self.x1.rank + 1), 0)

    def unsqueezed(self, axis: int) -> "Corners":
        return Corners(*(op("Unsqueeze", each, [axis]) for each in self))

    def take(self, indices: Tensor) -> "Corners":
        return Corners(*(each.take(indices) for each in self))

    def sides(self, o: int) -> tuple[Tensor, Tensor]:
        return plus(self.x2 - self.x1, o), plus(self.y2 - self.y1, o)

    def is_inverted(self) -> Tensor:
        return (self.x2 < self.x1) | (self.y2 < self.y1)

    def signed_area(self, o: int) -> Tensor:
        width, height = self.sides(o)
        return width * height

    def area(self, o: int) -> Tensor:
        return where(self.is_inverted(), 0.0, self.signed_area(o))

    def intersection(self, other: "Corners") -> "Corners":
        low = maximum(self.x1, other.x1), maximum(self.y1, other.y1)
        return Corners(*low, minimum(self.x2, other.x2), minimum(self.y2, other.y2))


def plus(x: Tensor, o: int) -> Tensor:
    return x + o if o else x


def iou(a: Corners, b: Corners, o: int) -> Tensor:
    """The IoU of proposals and of the NMS ops."""
    apart = (b.x1 > a.x2) | (b.x2 < a.x1) | (b.y1 > a.y2) | (b.y2 < a.y1)
    shared = a.intersection(b).signed_area(o)
    return where(apart, 0.0, shared / (a.area(o) + b.area(o) - shared))


def decode(priors: Corners, deltas: Corners, factors: Corners | None, o: int, cap: float = np.inf) -> Corners:
    """Move the priors' centres by the first two deltas, and scale their sides by `exp` of the last two."""
    if factors is not None:
        deltas = Corners(*(factor * delta for factor, delta in zip(factors, deltas, strict=True)))

    def edges(low: Tensor, side: Tensor, shift: Tensor, stretch: Tensor) -> tuple[Tensor, Tensor]:
        centre = shift * side + (low + side * 0.5)
        half = op("Exp", stretch if cap == np.inf else minimum(stretch, cap)) * (side * 0.5)
        return centre - half, plus(centre + half, -o)

    width, height = priors.sides(o)
    x1, x2 = edges(priors.x1, width, deltas.x1, deltas.x2)
    y1, y2 = edges(priors.y1, height, deltas.y1, deltas.y2)
    return Corners(x1, y1, x2, y2)


def clip(boxes: Corners, max_x: Like, max_y: Like) -> Corners:
    limits = max_x, max_y, max_x, max_y
    return Corners(*(op("Relu", minimum(each, limit)) for each, limit in zip(boxes, limits, strict=True)))


def cells_of(x: Tensor) -> Tensor:
    """The column and row of each cell of an [N, C, H, W] map: [H, W, 2]."""
    rows, columns = (op("Range", 0.0, x.size(axis).float(), 1.0) for axis in (2, 3))
    return stack([columns.expand(x.shape[2:]), rows[:, None].expand(x.shape[2:])])
