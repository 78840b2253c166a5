"""Paddle's greedy NMS, from ONNX's NonMaxSuppression.

The two agree on boxes that have an area. ONNX's op has no pixel offset, turns an inverted box the right way
round, and lets every box without area survive, so the boxes are prepared for it.
"""

import numpy as np

from ..rule import CannotReplace
from .geometry import Corners, plus
from .ragged import LOWEST
from .tensor import Like, Tensor, concat, maximum, op, stack, where

_UNLIMITED = 2**30  # Some engines hold the limit in 32 bits.
_LAST_BIT = 2.0**-24 * (1 + 2.0**-23)  # x + |x| * this is the next float32 after x.
_HAIR = 2.0**-40  # The step from 0. Its square is still a normal float32.
_ANY_OVERLAP = 1e-37  # Not 0, since OpenVINO suppresses at the threshold itself.


def check_threshold(threshold: float, eta: float = 1, eta_name: str = "eta") -> None:
    """Refuse the thresholds that NonMaxSuppression can't take."""
    if not 0 <= threshold <= 1:
        raise CannotReplace(f"its IoU threshold is {threshold:g}, and ONNX's NMS takes only 0 to 1")
    if eta < 1 and threshold > 0.5:
        raise CannotReplace(f"its {eta_name} of {eta:g} lowers the IoU threshold as boxes are kept")


def select(boxes: Corners, scores: Tensor, threshold: float, above: float, most: Like) -> Tensor:
    """NonMaxSuppression on [N, M] boxes and [N, C, M] scores. Returns [S, 3]: image, class and box."""
    return op("NonMaxSuppression", boxes.boxes(), scores, most, [threshold], [above])


def with_offset(boxes: Corners, o: int) -> Corners:
    """Boxes whose plain area is that of `boxes` with the offset. An inverted box is left none."""
    x2 = where(boxes.is_inverted(), boxes.x1, plus(boxes.x2, o))
    return Corners(boxes.x1, boxes.y1, x2, plus(boxes.y2, o))


def limit_of(most: int) -> list[int]:
    return [_UNLIMITED if most < 0 else min(most, _UNLIMITED)]


def survivors(boxes: Corners, scores: Tensor, *, threshold: float, above: float, o: int, most: int) -> Tensor:
    """Run greedy NMS on the [N, C, M] scores that are `above`, with [N, M] boxes.

    Returns [S, 3], in no order: the image, class and box of at least each class's best `most` survivors.
    """
    if (
        o and threshold == 0
    ):  # All that counts is whether boxes are apart, which is tested without the offset.
        return select(_touching(boxes), scores, _ANY_OVERLAP, above, limit_of(most))
    if o:
        return select(with_offset(boxes, o), scores, threshold, above, limit_of(most))

    # A box without area, as clipping makes at the image's edge, suppresses those of its kind that it touches:
    # their IoU is 0 / 0. It has an IoU of 0 with all others, so it can go through an NMS of its own.
    is_flat = boxes.signed_area(0).equals(0) & ~boxes.is_inverted() & (scores.max(1) > above)  # [N, M]
    columns = (is_flat.count(0) > 0).nonzero()  # [F]: the boxes that are flat in some image
    flat_boxes = _touching(Corners(*(each.take(columns, 1) for each in boxes)))
    flat_scores = where(is_flat.take(columns, 1)[:, None], scores.take(columns, 2), LOWEST)  # [N, C, F]
    flat = select(flat_boxes, flat_scores, _ANY_OVERLAP, above, limit_of(most))
    flat = concat([flat[:, :2], columns.take(flat[:, 2:])], 1)

    # Here the flat boxes all survive, so the limit leaves room for them, and then they are dropped.
    solid = select(with_offset(boxes, 0), scores, threshold, above, columns.shape + limit_of(most))
    is_solid = ~op("GatherND", is_flat, stack([solid[:, 0], solid[:, 2]]))
    return concat([solid.take(is_solid.nonzero()), flat])


def _touching(boxes: Corners) -> Corners:
    """Boxes that overlap just if `boxes` touch: their far edges move on to the next float."""
    x2, y2 = (edge + maximum(op("Abs", edge) * np.float32(_LAST_BIT), _HAIR) for edge in (boxes.x2, boxes.y2))
    return Corners(boxes.x1, boxes.y1, where(boxes.is_inverted(), boxes.x1, x2), y2)
