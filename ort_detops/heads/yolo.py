"""YOLO's post-processing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ort_detops import ops
from ort_detops._calls import checked_values
from ort_detops.domain.declaration import FLOAT, INDEX, Input
from ort_detops.graph import Graph, Operand
from ort_detops.heads._arguments import check_levels, names_its_errors


@names_its_errors(x="maps", conf_thresh="score_threshold", downsample_ratio="strides")
def yolo_detections(
    g: Graph,
    maps: Sequence[Operand],
    image_size: Operand,
    *,
    anchors: Sequence[Sequence[int]],
    strides: Sequence[int],
    class_num: int,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
    clip_bbox: bool = True,
    score_threshold: float = 0.01,
    nms_threshold: float = 0.45,
    matrix_nms: bool = False,
    nms_top_k: int = 1000,
    keep_top_k: int = 100,
    padded: bool = False,
) -> ops.MulticlassNmsResult:
    """Decode the maps of a YOLOv3, YOLOv4 or PP-YOLO, and suppress the boxes.

    Args:
        maps: [N, D, H, W] for each level, with the channels that `ops.yolo_box` describes.
        image_size: [N, 2]. Height and width that the boxes are scaled to.
        anchors: For each level: width, height, width, ... in pixels of the network's input.
        strides: Input pixels per cell, for each level.
        matrix_nms: Lower the scores of overlapping boxes, as PP-YOLO does, and keep those that are still
            above `score_threshold`. `nms_threshold` is then unused.

    The other arguments are those of `ops.yolo_box` and `ops.multiclass_nms`. The result's `indices` count
    boxes by image, level, anchor, row and column.
    """
    maps, image_size = checked_values(
        g,
        maps=(maps, Input(FLOAT, "N D_l H_l W_l", "", is_list=True)),
        image_size=(image_size, Input(INDEX, "N 2", "")),
    )
    check_levels(len(maps), anchors=anchors, strides=strides)
    choice: dict[str, Any] = {"nms_top_k": nms_top_k, "keep_top_k": keep_top_k, "padded": padded}
    levels = [
        ops.yolo_box(
            g,
            x,
            image_size,
            anchors=level_anchors,
            class_num=class_num,
            # A score is at most the confidence, so this skips only boxes that could not pass.
            conf_thresh=score_threshold,
            downsample_ratio=stride,
            clip_bbox=clip_bbox,
            scale_x_y=scale_x_y,
            iou_aware=iou_aware,
            iou_aware_factor=iou_aware_factor,
        )
        for x, level_anchors, stride in zip(maps, anchors, strides, strict=True)
    ]
    boxes = g.op("Concat", *(level.boxes for level in levels), axis=1)
    scores = g.op("Concat", *(g.op("Transpose", level.scores, perm=[0, 2, 1]) for level in levels), axis=2)
    if matrix_nms:
        return ops.MulticlassNmsResult(
            *ops.matrix_nms(
                g, boxes, scores, score_threshold=score_threshold, post_threshold=score_threshold, **choice
            )
        )
    return ops.multiclass_nms(
        g, boxes, scores, score_threshold=score_threshold, nms_threshold=nms_threshold, **choice
    )
