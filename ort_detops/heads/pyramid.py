"""The stages of an R-CNN that work on a feature pyramid."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

import numpy as np

from ort_detops import ops
from ort_detops._calls import checked_values
from ort_detops.domain.declaration import FLOAT, Input
from ort_detops.errors import BuildError
from ort_detops.graph import Graph, Operand, Value
from ort_detops.heads._arguments import check_levels, names_its_errors


@names_its_errors(stride="strides")
def fpn_proposals(
    g: Graph,
    scores: Sequence[Operand],
    deltas: Sequence[Operand],
    image_info: Operand,
    anchors: Sequence[Operand] | None = None,
    *,
    strides: Sequence[float] | None = None,
    anchor_sizes: Sequence[float | Sequence[float]] | None = None,
    aspect_ratios: Sequence[float] = (0.5, 1.0, 2.0),
    pre_nms_top_n: int = 1000,
    post_nms_top_n: int = 1000,
    nms_threshold: float = 0.7,
    min_size: float = 0.0,
    pixel_offset: bool = False,
    per_image: bool = True,
) -> ops.CollectFpnProposalsResult:
    """Turn an RPN's maps into the best proposals of each image.

    Args:
        scores: [N, A, H, W] for each level. Probabilities: a level with no valid box offers one row of zeros
            with score 0, which would rank above negative logits.
        deltas: [N, 4 * A, H, W] for each level.
        image_info: [N, 2] or [N, 3]. Height, width and optionally scale.
        anchors: [H, W, A, 4] or [H * W * A, 4] for each level. Without them, `ops.anchor_generator` lays
            them out from the next three arguments; x2 and y2 are one larger unless `pixel_offset`.
        strides: Pixels per cell, for each level.
        anchor_sizes: A size or a list of sizes, for each level.
        aspect_ratios: Height over width.
        pre_nms_top_n: Anchors to decode on each level.
        post_nms_top_n: Proposals to keep on each level, and then over all levels.
        per_image: False keeps `post_nms_top_n` across the whole batch, as Paddle 1.x does.

    The other arguments are those of `ops.generate_proposals`.
    """
    scores, deltas, image_info = checked_values(
        g,
        scores=(scores, Input(FLOAT, "N A_l H_l W_l", "", is_list=True)),
        deltas=(deltas, Input(FLOAT, "N D_l H_l W_l", "", is_list=True)),
        image_info=(image_info, Input(FLOAT, "N I", "")),
    )
    if anchors is None and strides is not None and anchor_sizes is not None:
        check_levels(len(scores), strides=strides, anchor_sizes=anchor_sizes)
        anchors = [
            _anchors(g, *level, aspect_ratios, pixel_offset)
            for level in zip(scores, strides, anchor_sizes, strict=True)
        ]
    elif anchors is None or strides is not None or anchor_sizes is not None:
        raise BuildError("give either anchors, or strides and anchor_sizes")
    check_levels(len(scores), anchors=anchors)
    levels = [
        ops.generate_proposals(
            g,
            level_scores,
            level_deltas,
            image_info,
            level_anchors,
            pre_nms_top_n=pre_nms_top_n,
            post_nms_top_n=post_nms_top_n,
            nms_threshold=nms_threshold,
            min_size=min_size,
            pixel_offset=pixel_offset,
        )
        for level_scores, level_deltas, level_anchors in zip(scores, deltas, anchors, strict=True)
    ]
    boxes, kept_scores, counts = zip(*levels, strict=True)
    return ops.collect_fpn_proposals(
        g, boxes, kept_scores, counts, post_nms_top_n=post_nms_top_n, per_image=per_image
    )


def _anchors(
    g: Graph,
    x: Operand,
    stride: float,
    sizes: float | Sequence[float],
    ratios: Sequence[float],
    pixel_offset: bool,
) -> Value:
    listed = np.ravel(sizes).tolist()
    laid = ops.anchor_generator(g, x, anchor_sizes=listed, aspect_ratios=ratios, stride=[stride, stride])
    # The op's x2 is the last pixel inside the box.
    return laid.anchors if pixel_offset else g.op("Add", laid.anchors, [0, 0, 1, 1])


@names_its_errors()
def roi_features(
    g: Graph,
    maps: Sequence[Operand],
    boxes: Operand,
    counts: Operand | None = None,
    batch_indices: Operand | None = None,
    *,
    strides: Sequence[int],
    pooled_height: int = 7,
    pooled_width: int = 7,
    sampling_ratio: int = 0,
    aligned: bool = True,
    refer_level: int = 4,
    refer_scale: float = 224.0,
    pixel_offset: bool = False,
    level_formula: Literal["paddle", "torchvision"] = "paddle",
) -> Value:
    """Pool each box from the pyramid level that suits its size: [R, C, pooled_height, pooled_width].

    Args:
        maps: [N, C, H, W] for each level, finest first.
        strides: Pixels per cell, for each level: a power of two, and then twice the one before. The map
            with stride `2 ** k` is level `k`.

    The other arguments are those of `ops.multi_level_roi_align`.
    """
    (maps,) = checked_values(g, maps=(maps, Input(FLOAT, "N C H_l W_l", "", is_list=True)))
    check_levels(len(maps), strides=strides)
    finest = next((k for k in range(32) if list(strides) == [2 ** (k + i) for i in range(len(maps))]), None)
    if finest is None:
        raise BuildError(f"strides must be successive powers of two, finest first, got {strides!r}")
    return ops.multi_level_roi_align(
        g,
        maps,
        boxes,
        counts,
        batch_indices,
        spatial_scales=[1 / stride for stride in strides],
        min_level=finest,
        pooled_height=pooled_height,
        pooled_width=pooled_width,
        sampling_ratio=sampling_ratio,
        aligned=aligned,
        refer_level=refer_level,
        refer_scale=refer_scale,
        pixel_offset=pixel_offset,
        level_formula=level_formula,
    )
