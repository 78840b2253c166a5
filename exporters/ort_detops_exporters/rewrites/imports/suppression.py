"""The NMS ops of TensorRT, mmdeploy and mmcv."""

import math
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from ort_detops import ops
from ort_detops.graph import Value

from ..draft import Draft
from ..matching import optional, rank
from ..rule import CannotReplace, rule
from .nodes import as_declared, inputs, number

_INT32, _INT64, _FLOAT = ir.DataType.INT32, ir.DataType.INT64, ir.DataType.FLOAT
_EFFICIENT_CANDIDATES = 4096
_NOWHERE = np.array([math.inf, math.inf, -math.inf, -math.inf], np.float32)


def _just_below(limit: float) -> float:
    """To be above this is to reach `limit`."""
    return float(np.nextafter(np.float32(limit), np.float32(-np.inf)))


def _part(g: Draft, x: Value, axis: int, start: int, end: int) -> Value:
    return g.op("Slice", x, starts=[start], ends=[end], axes=[axis])


class _Padded(NamedTuple):
    """The same number of rows for each image, best first. Unused rows are 0, with -1 as class and index."""

    counts: Value
    """[N]"""
    boxes: Value
    """[N, K, 4]"""
    scores: Value
    """[N, K], like the rest."""
    classes: Value
    indices: Value
    """Of the box, within its image."""


def _by_class(g: Draft, boxes: Value, scores: Value) -> tuple[Value, Value]:
    """Boxes [N, M, 1 or C, 4] and scores [N, M, C], in float32. Either may come without its short axis."""
    boxes, scores = (g.op("Cast", each, to=_FLOAT) for each in (boxes, scores))
    if rank(scores) != 3:
        scores = g.op("Reshape", scores, [0, 0, -1])
    if rank(boxes) == 3:
        return g.op("Unsqueeze", boxes, axes=[2]), scores
    return (boxes if rank(boxes) == 4 else g.op("Reshape", boxes, [0, 0, -1, 4])), scores


def _are_shared(boxes: Value) -> bool:
    return boxes.shape is not None and boxes.shape[2] == 1


def _for_each_class(g: Draft, boxes: Value, scores: Value) -> Value:
    return g.op("Expand", boxes, g.op("Concat", g.op("Shape", scores), [4], axis=0))


def _suppress(
    g: Draft, boxes: Value, compared: Value, scores: Value, *, keep_top_k: int, **settings: Any
) -> _Padded:
    """`compared` are the boxes as overlaps are measured, and `boxes` as they are returned."""
    if keep_top_k < 1:
        raise CannotReplace(f"it must keep at least one box, not {keep_top_k}")
    if settings.get("normalized", True):  # For us, a box without area would suppress its copy.
        low, high = (_part(g, compared, 3, start, start + 2) for start in (0, 2))
        has_area = g.op("Greater", g.op("ReduceMin", g.op("Sub", high, low), axes=[3]), 0.0)
        compared = g.op("Where", has_area, compared, _NOWHERE)
    images, count, classes = (g.op("Gather", g.op("Shape", scores), [axis]) for axis in range(3))
    per_image, is_shared = count, _are_shared(boxes)
    if is_shared:
        given = [g.op("Squeeze", compared, axes=[2]), g.op("Transpose", scores, perm=[0, 2, 1])]
    else:
        boxes, compared = (_for_each_class(g, each, scores) for each in (boxes, compared))
        rows = g.op("Concat", g.op("Mul", images, count), classes, axis=0)
        shapes = g.op("Concat", rows, [4], axis=0), rows
        given = [
            g.op("Reshape", compared, shapes[0]),
            g.op("Reshape", scores, shapes[1]),
            g.op("Expand", count, images),
        ]
        per_image = g.op("Mul", count, classes)
    table, places, counts = ops.multiclass_nms(g, *given, keep_top_k=keep_top_k, padded=True, **settings)

    labels, found = (g.op("Reshape", g.op("Gather", table, i, axis=1), [-1, keep_top_k]) for i in range(2))
    ranked = g.op("Where", g.op("Less", labels, 0.0), -math.inf, found)
    _, order = g.ops("TopK", ranked, [keep_top_k], outputs=2, axis=1)
    places = g.op("Reshape", g.op("Cast", places, to=_INT64), [-1, keep_top_k])
    labels, found, places = (g.op("GatherElements", each, order, axis=1) for each in (labels, found, places))
    # The place -1 finds a last box of zeros.
    flat = g.op("Concat", g.op("Reshape", boxes, [-1, 4]), np.zeros((1, 4), np.float32), axis=0)
    indices = g.op("Mod", places, g.op("Max", per_image, [1]) if g.opset >= 12 else per_image)
    indices = g.op(
        "Where", g.op("Less", labels, 0.0), places, indices if is_shared else g.op("Div", indices, classes)
    )
    return _Padded(counts, g.op("Gather", flat, places), found, labels, indices)


def _like_input(g: Draft, node: ir.Node, value: Value) -> Value:
    dtype = inputs(node, 2)[1].dtype
    return value if dtype is None else g.op("Cast", value, to=dtype)


def _counts_as_declared(g: Draft, node: ir.Node, counts: Value, *, is_column: bool) -> Value:
    return g.op("Unsqueeze", counts, axes=[1]) if (rank(node.outputs[0]) or 1 + is_column) == 2 else counts


@rule("EfficientNMS_TRT", does="EfficientNMS_TRT -> ai.detops.MulticlassNms")
def efficient_nms(g: Draft, node: ir.Node) -> list[Value]:
    boxes, scores = _by_class(g, *inputs(node, 2))
    if number(node, int, "score_activation", default=0):
        scores = g.op("Sigmoid", scores)
    boxes = _decoded(g, boxes, optional(node, 2), is_centred=bool(number(node, int, "box_coding", default=0)))
    background, classes = (
        number(node, int, "background_class", default=-1),
        g.op("Gather", g.op("Shape", scores), 2),
    )
    if is_agnostic := number(node, int, "class_agnostic", default=0):  # All pairs of box and class compete.
        scores = g.op("Where", g.op("Equal", g.op("Range", 0, classes, 1), background), -math.inf, scores)
        boxes = g.op("Reshape", _for_each_class(g, boxes, scores), [0, -1, 1, 4])
        scores, background = g.op("Reshape", scores, [0, -1, 1]), -1
    found = _suppress(
        g,
        boxes,
        _ordered(g, boxes),
        scores,
        keep_top_k=number(node, int, "max_output_boxes"),
        score_threshold=_just_below(number(node, float, "score_threshold")),
        nms_threshold=_just_below(number(node, float, "iou_threshold")),
        nms_top_k=_EFFICIENT_CANDIDATES,
        background_label=background,
    )
    labels = g.op("Mod", found.indices, classes) if is_agnostic else found.classes
    labels = g.op(
        "Where", g.op("Less", found.classes, 0.0), np.zeros(1, np.int32), g.op("Cast", labels, to=_INT32)
    )
    counts = _counts_as_declared(g, node, found.counts, is_column=True)
    return as_declared(
        g, node, [counts, _like_input(g, node, found.boxes), _like_input(g, node, found.scores), labels]
    )


def _ordered(g: Draft, boxes: Value) -> Value:
    halves = _part(g, boxes, 3, 0, 2), _part(g, boxes, 3, 2, 4)
    return g.op("Concat", g.op("Min", *halves), g.op("Max", *halves), axis=3)


def _decoded(g: Draft, boxes: Value, anchors: Value | None, *, is_centred: bool) -> Value:
    if anchors is not None:
        anchors = g.op("Unsqueeze", g.op("Cast", anchors, to=_FLOAT), axes=[2])
    if not is_centred:
        return boxes if anchors is None else g.op("Add", _ordered(g, boxes), _ordered(g, anchors))
    centres, sizes = _part(g, boxes, 3, 0, 2), _part(g, boxes, 3, 2, 4)
    if anchors is not None:
        unit = _part(g, anchors, 3, 2, 4)
        centres = g.op("Add", g.op("Mul", centres, unit), _part(g, anchors, 3, 0, 2))
        sizes = g.op("Mul", unit, g.op("Exp", sizes))
    reach = g.op("Mul", sizes, 0.5)
    return g.op("Concat", g.op("Sub", centres, reach), g.op("Add", centres, reach), axis=3)


def _clipped(g: Draft, boxes: Value, is_wanted: int) -> Value:
    return g.op("Clip", boxes, 0.0, 1.0) if is_wanted else boxes


@rule("BatchedNMSDynamic_TRT", "BatchedNMS_TRT", does="BatchedNMS_TRT -> ai.detops.MulticlassNms")
def batched_nms(g: Draft, node: ir.Node) -> list[Value]:
    boxes, scores = _by_class(g, *inputs(node, 2))
    is_inclusive = number(node, int, "caffeSemantics", default=1) and not number(
        node, int, "isNormalized", default=1
    )
    found = _suppress(
        g,
        boxes,
        boxes,
        scores,
        keep_top_k=number(node, int, "keepTopK"),
        score_threshold=number(node, float, "scoreThreshold"),
        nms_threshold=number(node, float, "iouThreshold"),
        nms_top_k=number(node, int, "topK") or -1,
        background_label=number(node, int, "backgroundLabelId", default=-1),
        normalized=not is_inclusive,
    )
    rows = _clipped(g, found.boxes, number(node, int, "clipBoxes", default=1)), found.scores, found.classes
    counts = _counts_as_declared(g, node, found.counts, is_column="Dynamic" in node.op_type)
    return as_declared(g, node, [counts, *(_like_input(g, node, each) for each in rows)])


@rule("TRTBatchedNMS", does="TRTBatchedNMS -> ai.detops.MulticlassNms")
def mmdeploy_batched_nms(g: Draft, node: ir.Node) -> list[Value]:
    boxes, scores = _by_class(g, *inputs(node, 2))
    found = _suppress(
        g,
        boxes,
        boxes,
        scores,
        keep_top_k=number(node, int, "keep_topk"),
        score_threshold=number(node, float, "score_threshold"),
        nms_threshold=number(node, float, "iou_threshold"),
        nms_top_k=number(node, int, "topk") or -1,
        background_label=number(node, int, "background_label_id", default=-1),
    )
    boxes = _clipped(g, found.boxes, number(node, int, "clip_boxes", default=1))
    rows = g.op("Concat", boxes, g.op("Unsqueeze", found.scores, axes=[2]), axis=2)
    numbers = [g.op("Cast", each, to=_INT32) for each in (found.classes, found.indices)]
    return as_declared(g, node, [_like_input(g, node, rows), *numbers])


@rule("NMSRotated", does="NMSRotated -> ai.detops.RotatedNms")
def rotated_nms(g: Draft, node: ir.Node) -> list[Value]:
    limits: dict[str, Any] = {
        name: number(node, float, name, default=0) for name in ("iou_threshold", "score_threshold")
    }
    boxes, scores = inputs(node, 2)
    return as_declared(g, node, [ops.rotated_nms(g, boxes, scores, **limits).selected_indices])


@rule("SoftNonMaxSuppression", does="SoftNonMaxSuppression -> ai.detops.SoftNms")
def soft_nms(g: Draft, node: ir.Node) -> list[Value]:
    method, threshold = (
        number(node, int, "method", default=1),
        number(node, float, "iou_threshold", default=0.3),
    )
    if method not in (0, 1, 2) or (method == 0 and threshold <= 0):
        raise CannotReplace("its method must be 1, 2, or 0 with a positive iou_threshold")
    boxes, scores = inputs(node, 2)  # Of one class of one image.
    indices, lowered = ops.soft_nms(
        g,
        g.op("Unsqueeze", boxes, axes=[0]),
        g.op("Unsqueeze", scores, axes=[0, 1]),
        method="hard" if method == 0 else "linear" if method == 1 else "gaussian",
        iou_threshold=max(_just_below(threshold), 0),
        sigma=number(node, float, "sigma", default=0.5) if method == 2 else 1,
        score_threshold=_just_below(number(node, float, "min_score", default=1e-3)),
        pixel_offset=bool(number(node, int, "offset", default=0)),
    )
    # mmcv keeps the best box even if it is below `min_score`.
    has_boxes = g.op("Cast", g.op("Cast", g.op("Shape", scores), to=ir.DataType.BOOL), to=_INT64)
    best = g.ops("TopK", scores, has_boxes, outputs=2, axis=0)
    kept, indices = (
        g.op("Concat", first, _part(g, rest, 0, 1, 2**31 - 1), axis=0)
        for first, rest in zip(best, (lowered, g.op("Gather", indices, 2, axis=1)), strict=True)
    )
    rows = g.op("Concat", g.op("Gather", boxes, indices), g.op("Unsqueeze", kept, axes=[1]), axis=1)
    return as_declared(g, node, [rows, indices])


@rule("mmcv.NonMaxSuppression", does="mmcv's NonMaxSuppression -> ai.detops.Nms")
def mmcv_nms(g: Draft, node: ir.Node) -> list[Value]:
    boxes, scores = inputs(node, 2)
    _, order = g.ops("TopK", scores, g.op("Shape", scores), outputs=2, axis=0)
    offset = number(node, float, "offset", default=0)
    ordered = g.op("Add", g.op("Gather", boxes, order), [0.0, 0.0, offset, offset])
    kept = ops.nms(g, ordered, iou_threshold=number(node, float, "iou_threshold"))
    return as_declared(g, node, [g.op("Gather", order, kept)])
