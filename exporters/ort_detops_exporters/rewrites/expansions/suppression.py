"""Expansions of the ops that run greedy NMS."""

from collections.abc import Sequence
from typing import Any

from ...builder import sizes
from ..rule import CannotReplace
from . import greedy
from .boxes import factors_of
from .detections import Scored, outputs_of, sorted_by, without_background
from .expansion import expands
from .geometry import Corners, decode
from .ragged import LOWEST, by_group_and_score, counts_or_one_image, group_of_rows, grouped, runs, slots_of
from .tensor import Tensor, arange, concat, minimum, op, where


@expands("MulticlassNms")
def multiclass_nms(boxes: Tensor, scores: Tensor, counts: Tensor | None, **settings: Any) -> Sequence[Tensor]:
    if (coordinates := sizes(boxes.value)[-1]) not in (4, None):
        raise CannotReplace(f"its boxes are polygons of {coordinates} coordinates")
    return _detect(boxes, scores, counts, **settings)


@expands("DecodeNms")
def decode_nms(
    deltas: Tensor,
    scores: Tensor,
    priors: Tensor,
    prior_variances: Tensor | None,
    *,
    variance: Sequence[float],
    box_normalized: bool,
    **settings: Any,
) -> Sequence[Tensor]:
    factors = factors_of(priors, prior_variances, variance)
    boxes = decode(Corners.of(priors), Corners.of(deltas), factors, int(not box_normalized)).boxes()
    return _detect(boxes, scores, None, **settings)


def _detect(
    boxes: Tensor,
    scores: Tensor,
    counts: Tensor | None,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    normalized: bool,
    background_label: int,
    padded: bool,
    nms_threshold: float,
    nms_eta: float,
) -> Sequence[Tensor]:
    greedy.check_threshold(nms_threshold, nms_eta, "nms_eta")
    scores = without_background(scores, 1, background_label)
    # No class can place more than either limit among an image's detections.
    most = min((limit for limit in (nms_top_k, keep_top_k) if limit >= 0), default=-1)
    nms = {"threshold": nms_threshold, "above": score_threshold, "o": int(not normalized), "most": most}
    if scores.rank == 3:
        found = _with_shared_boxes(boxes, scores, nms_top_k, **nms)
        kept = found.best(scores.size(), keep_top_k)
        width = kept.rows.size(1)
        kept = sorted_by(found.label.take(kept.rows) * width + arange(width), kept)  # By class, then score.
    else:
        found = _with_own_boxes(boxes, scores, counts, nms_top_k, **nms)
        kept = found.best(counts_or_one_image(counts, scores).size(), keep_top_k)
        kept = sorted_by(kept.rows, kept)  # By class, then row.
    return outputs_of(found, kept, boxes, keep_top_k if padded else None)


def _with_shared_boxes(boxes: Tensor, scores: Tensor, nms_top_k: int, **nms: Any) -> Scored:
    """The survivors among [N, C, M] scores, by image, class and box."""
    selected = greedy.survivors(Corners.of(boxes), scores, **nms)  # [S, 3]
    places = (selected[:, 0] * scores.size(1) + selected[:, 1]) * scores.size(2) + selected[:, 2]
    places = places.take(places.argsort())
    most_boxes = sizes(scores.value)[2]
    if nms_top_k > 0 and (most_boxes is None or most_boxes > nms_top_k):
        places = places.take(_is_among_best(scores, places, nms_top_k, nms["above"]).nonzero())
    return Scored.at(scores, places)


def _is_among_best(scores: Tensor, places: Tensor, count: int, above: float) -> Tensor:
    """Whether each of the flattened scores at `places` is among the best `count` of its image and class.

    A box never suppresses a better one, so `nms_top_k` can wait until after NMS. Ranking is the slow part,
    and is needed only in the few classes that have more candidates than that.
    """
    boxes = scores.size(2)
    lines = scores.reshape(scores.size(0) * scores.size(1), boxes)  # [N * C, M]
    is_crowded = (lines > above).float().sum(1) > count  # Floats are summed faster.
    values, indices = lines.take(is_crowded.nonzero()).top(minimum(boxes, count))  # [crowded, count]
    # The last of the best in each crowded line, after a stand-in for the other lines that all boxes beat.
    last_score, last_box = (
        concat([[LOWEST], values[:, -1:].flatten()]),
        concat([[0], indices[:, -1:].flatten()]),
    )
    line = where(is_crowded, op("CumSum", is_crowded.long(), 0), 0).take(places // boxes)
    score, least = scores.flatten().take(places), last_score.take(line)
    return (score > least) | (score.equals(least) & (places % boxes <= last_box.take(line)))


def _with_own_boxes(
    boxes: Tensor, scores: Tensor, counts: Tensor | None, nms_top_k: int, **nms: Any
) -> Scored:
    """The survivors among [R, C] scores, by image, class and row.

    Each class of each image that has candidates goes to NMS as an image of its own, with only those.
    """
    classes = scores.size(1)
    places = (scores.flatten() > nms["above"]).nonzero()  # [K]
    image = group_of_rows(counts, scores).take(places // classes)
    found = Scored(image, places % classes, places, scores.flatten().take(places))
    line = found.image * classes + found.label
    order = by_group_and_score(line, found.score)
    slots = slots_of(runs(line.take(order))[1], nms_top_k)
    table = order.take(slots.rows)  # [G, W]: candidates
    own_boxes = Corners.of(boxes.reshape(-1, 4).take(places)).take(table)
    selected = greedy.survivors(own_boxes, where(slots.used, found.score.take(table), LOWEST)[:, None], **nms)
    kept = table.flatten().take(selected[:, 0] * table.size(1) + selected[:, 2])
    kept = kept.take(kept.argsort())
    return found.take(kept.take(grouped(line.take(kept))))


@expands("Nms")
def nms(boxes: Tensor, *, iou_threshold: float) -> Tensor:
    greedy.check_threshold(iou_threshold)
    scores = (boxes.size() - arange(boxes.size())).float()[None, None]  # [1, 1, M]: the first is the best
    corners = greedy.with_offset(Corners.of(boxes[None]), 0)
    return greedy.select(corners, scores, iou_threshold, 0, greedy.limit_of(-1))[:, 2]


@expands("NonMaxSuppression")
def non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    max_output_boxes_per_class: Tensor | None,
    iou_threshold: Tensor | None,
    score_threshold: Tensor | None,
    *,
    center_point_box: bool,
) -> Tensor:
    limits = max_output_boxes_per_class, iou_threshold, score_threshold
    return op("NonMaxSuppression", boxes, scores, *limits, center_point_box=int(center_point_box))
