"""What the NMS ops do before and after they compare boxes: choosing candidates, and writing rows."""

from typing import NamedTuple

import numpy as np

from .ragged import Slots, best_of_groups, count_groups, padded_rows
from .tensor import Tensor, arange, concat, where

_LAST_KEY = 2**31 - 1  # OpenVINO holds integers in 32 bits.


class Scored(NamedTuple):
    """Pairs of a box and a class. Each field is a vector with an element for each pair."""

    image: Tensor
    label: Tensor
    box: Tensor
    """A row of the op's boxes, once those are flattened to [-1, 4]."""
    score: Tensor

    @classmethod
    def at(cls, scores: Tensor, places: Tensor) -> "Scored":
        """The pairs at these places of the flattened [N, C, M] scores."""
        classes, boxes = scores.size(1), scores.size(2)
        line = places // boxes
        image = line // classes
        return cls(image, line % classes, image * boxes + places % boxes, scores.flatten().take(places))

    def take(self, indices: Tensor) -> "Scored":
        return Scored(*(field.take(indices) for field in self))

    def only(self, condition: Tensor) -> "Scored":
        return self.take(condition.nonzero())

    def best(self, images: Tensor, most: int) -> Slots:
        """Each image's best `most`, by score. The pairs must be listed image after image."""
        return best_of_groups(self.score, count_groups(self.image, images), most)


def without_background(scores: Tensor, axis: int, background_label: int) -> Tensor:
    """The scores, with those of the background class too low for any threshold."""
    if background_label < 0:
        return scores
    is_background = arange(scores.size(axis)).equals(background_label)
    penalty = where(is_background, -np.inf, scores.constant(0.0))
    return scores + penalty.reshape(-1, *[1] * (scores.rank - 1 - axis))


def sorted_by(keys: Tensor, slots: Slots) -> Slots:
    """Each line by ascending `keys`: [groups, slots] of whole numbers, which differ within a line."""
    return slots.reordered(where(slots.used, keys, _LAST_KEY).argsort())


def outputs_of(
    found: Scored, kept: Slots, boxes: Tensor, padded_to: int | None
) -> tuple[Tensor, Tensor, Tensor]:
    """The detections, indices and counts of the pairs in `kept`."""
    chosen, counts = found.take(kept.flat()), kept.used.count(1)
    box = boxes.reshape(-1, 4).take(chosen.box)
    rows, indices = (
        concat([chosen.label.float()[:, None], chosen.score[:, None], box], 1),
        chosen.box[:, None],
    )
    if padded_to is not None:
        rows = padded_rows(rows, counts, padded_to, [-1, 0, 0, 0, 0, 0])
        indices = padded_rows(indices, counts, padded_to, [-1])
    return rows, indices, counts
