"""Recognises the outputs of a Paddle model that stops before NMS."""

from collections.abc import Sequence
from dataclasses import dataclass

import onnx_ir as ir

from ort_detops.outputs.inference.provenance import last_computation, last_size


@dataclass(frozen=True)
class BoxesAndScores:
    """Decoded boxes [N, M, 4], and scores [N, C, M] or, with `classes_last`, [N, M, C]."""

    boxes: ir.Value
    scores: ir.Value
    classes_last: bool


@dataclass(frozen=True)
class ScoredBoxes:
    """[N, M, 4 + C]: a decoded box, and then its scores."""

    rows: ir.Value


@dataclass(frozen=True)
class DistanceLevels:
    """For each level, scores [N, cells, C] and the logits of each side's distance, [N, cells, 4 * bins]."""

    scores: Sequence[ir.Value]
    distances: Sequence[ir.Value]


PaddleHead = BoxesAndScores | ScoredBoxes | DistanceLevels


def find_paddle_head(outputs: Sequence[ir.Value], label_count: int) -> PaddleHead | None:
    """The head that PaddleDetection leaves when told to save no NMS or post-processing, if this is one."""
    if not outputs or any(
        value.dtype != ir.DataType.FLOAT or len(value.shape or ()) != 3 for value in outputs
    ):
        return None
    if len(outputs) == 1:
        return _scored_boxes(outputs[0], label_count)
    if len(outputs) == 2 and 4 in map(last_size, outputs):
        return _boxes_and_scores(*outputs) or _boxes_and_scores(*outputs[::-1])
    return _distance_levels(outputs)


def _size(value: ir.Value, axis: int) -> int | None:
    size = value.shape[axis] if value.shape is not None else None
    return size if isinstance(size, int) and size > 0 else None


def _is_made_by(value: ir.Value, *op_types: str) -> bool:
    node = last_computation(value)
    return node is not None and node.op_type in op_types


def _scored_boxes(rows: ir.Value, label_count: int) -> ScoredBoxes | None:
    node = rows.producer()
    while node is not None and node.op_type == "Identity" and node.inputs[0] is not None:
        node = node.inputs[0].producer()
    if node is not None and node.op_type == "Concat" and node.attributes.get_int("axis") in (-1, 2):
        parts = [part for part in node.inputs if part is not None]
        is_head = len(parts) == 2 and _boxes_and_scores(*parts) is not None
    else:
        is_head = label_count > 0 and last_size(rows) == 4 + label_count
    return ScoredBoxes(rows) if is_head else None


def _boxes_and_scores(boxes: ir.Value, scores: ir.Value) -> BoxesAndScores | None:
    # A DETR's raw boxes are fractions for a centre and a size, and an SSD's scores include the background.
    if (
        last_size(boxes) != 4
        or _is_made_by(boxes, "Sigmoid", "Conv")
        or _is_made_by(scores, "Softmax", "Conv")
    ):
        return None
    for candidates, classes in ((2, 1), (1, 2)):
        if _size(scores, classes) and _size(scores, candidates) in (None, _size(boxes, 1) or -1):
            return BoxesAndScores(boxes, scores, classes_last=classes == 2)
    return None


def _distance_levels(outputs: Sequence[ir.Value]) -> DistanceLevels | None:
    scores, distances = outputs[: len(outputs) // 2], outputs[len(outputs) // 2 :]
    widths = [{last_size(value) for value in half} for half in (scores, distances)]
    if len(scores) != len(distances) or any(len(each) != 1 or None in each for each in widths):
        return None
    bins, rest = divmod(last_size(distances[0]) or 0, 4)
    are_paired = all(_size(a, 1) == _size(b, 1) for a, b in zip(scores, distances, strict=True))
    return DistanceLevels(scores, distances) if bins > 1 and not rest and are_paired else None
