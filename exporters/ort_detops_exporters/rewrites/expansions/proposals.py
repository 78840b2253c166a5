"""Expansions of the ops that make region proposals and route them through a pyramid."""

import bisect
from collections.abc import Sequence

import numpy as np

from . import greedy
from .expansion import expands
from .geometry import Corners, clip, decode, plus
from .ragged import (
    at_most,
    by_group_and_score,
    count_groups,
    counts_or_one_image,
    group_of_rows,
    grouped,
    padded_rows,
    slots_of,
)
from .tensor import Tensor, arange, concat, minimum, where

_LARGEST_STRETCH = float(np.log(1000 / 16))
_LEVEL_EPSILON = np.float32(1e-6)
_INFINITY_BITS = 0x7F800000


@expands("GenerateProposals")
def generate_proposals(
    scores: Tensor,
    deltas: Tensor,
    image_info: Tensor,
    anchors: Tensor,
    variances: Tensor | None,
    *,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_threshold: float,
    min_size: float,
    eta: float,
    pixel_offset: bool,
    padded: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    o, images, per_cell, cells = (
        int(pixel_offset),
        scores.size(0),
        scores.size(1),
        scores.size(2) * scores.size(3),
    )
    by_anchor = scores.transpose(0, 2, 3, 1).reshape(images, cells * per_cell)
    score, anchor = by_anchor.top(at_most(cells * per_cell, pre_nms_top_n or -1))  # [N, K]

    # Only the chosen anchors' deltas are read, from where they lie in [N, A, 4, H * W].
    first = (arange(images)[:, None] * per_cell + anchor % per_cell) * 4 * cells + anchor // per_cell
    chosen = Corners(*(deltas.flatten().take(first + cells * k) for k in range(4)))
    factors = None if variances is None else Corners.of(variances.reshape(-1, 4).take(anchor))
    boxes = decode(Corners.of(anchors.reshape(-1, 4).take(anchor)), chosen, factors, o, _LARGEST_STRETCH)
    boxes = clip(boxes, plus(image_info[:, 1:2], -o), plus(image_info[:, :1], -o))
    scale = concat([image_info, image_info.constant(1.0).expand(images, 1)], 1)[:, 2:3]  # 1 if there is none
    width, height = boxes.sides(0)
    is_large = plus(minimum(width, height) / scale, o) >= max(min_size, 1)

    # One more candidate, all zeros, is for an image that has no other.
    is_kept = concat([is_large, is_large.count(1).equals(0)[:, None]], 1)  # [N, K + 1]
    zero = score.constant(0.0).expand(images, 1)
    score, boxes = concat([score, zero], 1), Corners(*(concat([each, zero], 1) for each in boxes))
    length = score.size(1)
    if nms_threshold > 0:
        greedy.check_threshold(nms_threshold, eta)
        merit = where(is_kept, (length - arange(length)).float(), 0.0)[:, None]  # By place, so never tied.
        most = greedy.limit_of(post_nms_top_n or -1)
        selected = greedy.select(greedy.with_offset(boxes, o), merit, nms_threshold, 0, most)
        places = selected[:, 0] * length + selected[:, 2]
    else:
        places = is_kept.flatten().nonzero()
    rows, row_scores = boxes.boxes().reshape(-1, 4).take(places), score.flatten().take(places)[:, None]
    counts = count_groups(places // length, images)
    if padded:
        rows = padded_rows(rows, counts, post_nms_top_n, [0, 0, 0, 0])
        row_scores = padded_rows(row_scores, counts, post_nms_top_n, [0])
    return rows, row_scores, counts


def rows_of_levels(
    boxes: Tensor,
    levels: int,
    *,
    min_level: int,
    refer_level: int,
    refer_scale: float,
    pixel_offset: bool,
    level_formula: str = "paddle",
) -> list[Tensor]:
    """The rows of `boxes` that go to each level.

    As in the kernel, the formula becomes the areas at which the level steps up, since engines round `Log`
    differently.
    """
    if levels == 1:
        return [arange(boxes.size())]
    is_paddles, corners = level_formula == "paddle", Corners.of(boxes)

    def as_float(bits: int) -> np.float32:
        return np.uint32(bits).view(np.float32)

    def level_at(bits: int) -> float:
        size = np.sqrt(as_float(bits)) / np.float32(refer_scale)
        if is_paddles:
            return float(np.float32(np.log2(np.float64(size + _LEVEL_EPSILON))) + np.float32(refer_level))
        return float(np.float32(refer_level) + np.float32(np.log2(np.float64(size))) + _LEVEL_EPSILON)

    with np.errstate(all="ignore"):  # Positive floats are in the order of their bits.
        steps = [
            as_float(bisect.bisect_left(range(_INFINITY_BITS), float(min_level + step), key=level_at))
            for step in range(1, levels)
        ]
    area = corners.area(int(pixel_offset)) if is_paddles else corners.signed_area(int(pixel_offset))
    level = (area[:, None] >= np.array(steps, np.float32)).count(1)
    return [level.equals(each).nonzero() for each in range(levels)]


@expands("DistributeFpnProposals")
def distribute_fpn_proposals(
    boxes: Tensor,
    counts: Tensor | None,
    *,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: float,
    pixel_offset: bool,
) -> Sequence[Tensor]:
    levels = rows_of_levels(
        boxes,
        max_level - min_level + 1,
        min_level=min_level,
        refer_level=refer_level,
        refer_scale=refer_scale,
        pixel_offset=pixel_offset,
    )
    image, images = group_of_rows(counts, boxes), counts_or_one_image(counts, boxes).size()
    level_counts = concat([count_groups(image.take(rows), images)[None] for rows in levels])  # [L, N]
    return [concat(levels).argsort()[:, None], level_counts, *(boxes.take(rows) for rows in levels)]


@expands("CollectFpnProposals")
def collect_fpn_proposals(
    boxes: list[Tensor],
    scores: list[Tensor],
    counts: list[Tensor],
    *,
    post_nms_top_n: int,
    per_image: bool,
    stable: bool,
    padded_levels: bool,
) -> tuple[Tensor, Tensor]:
    images = counts[0].size()
    if padded_levels:
        real = [
            (arange(rows.size() // images) < each[:, None]).flatten().nonzero()
            for rows, each in zip(boxes, counts, strict=True)
        ]
        boxes, scores = (
            [level.take(rows) for level, rows in zip(levels, real, strict=True)] for levels in (boxes, scores)
        )
    image = concat([group_of_rows(*level) for level in zip(counts, boxes, strict=True)])  # [R]
    score, rows = concat(scores).flatten(), arange(image.size())
    if stable:  # Where an image keeps its order, all its rows tie.
        score = where((count_groups(image, images) > post_nms_top_n).take(image), score, 0.0)
    else:
        rows = score.size() - 1 - rows  # Backwards, since the later row wins a tie.
    if per_image:
        rows = rows.take(by_group_and_score(image.take(rows), score.take(rows)))
        rows = rows.take(slots_of(count_groups(image, images), post_nms_top_n).flat())
    else:
        rows = rows.take(score.take(rows).top(minimum(score.size(), post_nms_top_n))[1])
        rows = rows.take(grouped(image.take(rows)))
    return concat(boxes).take(rows), count_groups(image.take(rows), images)
