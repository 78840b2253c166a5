"""SSD's post-processing, and its training targets and loss."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import onnx

from ort_detops import ops
from ort_detops._calls import checked_values
from ort_detops.domain.declaration import FLOAT, INDEX, NUMBER, Input, counts_of
from ort_detops.errors import BuildError
from ort_detops.graph import Graph, Operand, Value
from ort_detops.heads._arguments import names_its_errors

_Levels: TypeAlias = "Operand | Sequence[Value]"
_VARIANCE = (0.1, 0.1, 0.2, 0.2)


class SsdLossResult(NamedTuple):
    loss: Value
    """[N, 1], float32."""
    targets: ops.SsdTargetAssignResult


@names_its_errors()
def ssd_detections(
    g: Graph,
    deltas: _Levels,
    scores: _Levels,
    priors: _Levels,
    prior_variances: _Levels | None = None,
    *,
    variance: Sequence[float] | None = None,
    image_size: Operand | None = None,
    activation: Literal["softmax", "sigmoid"] | None = "softmax",
    background_label: int = 0,
    score_threshold: float = 0.01,
    nms_threshold: float = 0.45,
    nms_top_k: int = 400,
    keep_top_k: int = 200,
    padded: bool = False,
) -> ops.MulticlassNmsResult:
    """Decode an SSD's predictions and suppress the boxes.

    Args:
        deltas: [N, M, 4], or a list of the convolutions' outputs, each [N, P * 4, H, W].
        scores: [N, M, C], or a list of the convolutions' outputs, each [N, P * C, H, W].
        priors: [M, 4], or a list of the boxes that `ops.prior_box` gives for each level.
        prior_variances: Factors for each prior's deltas, in either form of `priors`.
        variance: Four factors for all priors. With neither, they are 0.1, 0.1, 0.2, 0.2.
        image_size: [N, 2]. Height and width to multiply the boxes by, which turns fractions into pixels.
        activation: What makes probabilities of `scores`; None if they are already.

    The other arguments are those of `ops.decode_nms`.
    """
    if activation not in ("softmax", "sigmoid", None):
        raise BuildError(f"activation must be 'softmax', 'sigmoid' or None, got {activation!r}")
    deltas, scores, priors, prior_variances, image_size = checked_values(
        g,
        **_predictions(g, deltas, scores, priors, prior_variances),
        image_size=(image_size, Input(NUMBER, "N 2", "", optional=True)),
    )
    if activation is not None:
        scores = g.op("Softmax", scores, axis=2) if activation == "softmax" else g.op("Sigmoid", scores)
    detections, indices, counts = ops.decode_nms(
        g,
        deltas,
        g.op("Transpose", scores, perm=[0, 2, 1]),
        priors,
        prior_variances,
        variance=_factors(variance, prior_variances),
        background_label=background_label,
        score_threshold=score_threshold,
        nms_threshold=nms_threshold,
        nms_top_k=nms_top_k,
        keep_top_k=keep_top_k,
        padded=padded,
    )
    if image_size is not None:
        detections = _in_pixels(g, detections, indices, image_size, g.op("Gather", g.op("Shape", priors), 0))
    return ops.MulticlassNmsResult(detections, indices, counts)


def _in_pixels(g: Graph, detections: Value, indices: Value, image_size: Value, per_image: Value) -> Value:
    images = g.op(
        "Div", g.op("Cast", g.op("Squeeze", indices, axes=[1]), to=onnx.TensorProto.INT64), per_image
    )
    sizes = g.op(
        "Gather", g.op("Cast", image_size, to=int(detections.dtype or onnx.TensorProto.FLOAT)), images
    )
    stretch = g.op("Gather", sizes, [0, 0, 1, 0, 1, 0], axis=1)
    is_coordinate = np.arange(6) >= 2
    return g.op("Where", is_coordinate, g.op("Mul", detections, stretch), detections)


@names_its_errors(dist_threshold="overlap_threshold", neg_dist_threshold="neg_overlap")
def ssd_loss(
    g: Graph,
    deltas: _Levels,
    scores: _Levels,
    priors: _Levels,
    prior_variances: _Levels | None = None,
    *,
    gt_boxes: Operand,
    gt_labels: Operand,
    counts: Operand | None = None,
    variance: Sequence[float] | None = None,
    background_label: int = 0,
    match_type: Literal["bipartite", "per_prediction"] = "per_prediction",
    overlap_threshold: float = 0.5,
    neg_pos_ratio: float = 3.0,
    neg_overlap: float = 0.5,
    loc_loss_weight: float = 1.0,
    conf_loss_weight: float = 1.0,
    normalize: bool = True,
) -> SsdLossResult:
    """Match ground truth to priors, encode it, mine hard negatives, assign the targets, and sum the loss.

        loss[n] = sum over priors of conf_loss_weight * label_weight * cross entropy(scores, label)
                                   + loc_loss_weight * box_weight * smooth L1(deltas - box)

    It is computed in float32. An image without ground truth has loss 0.

    Args:
        deltas, scores, priors, prior_variances, variance: As in `ssd_detections`. The scores are logits.
        gt_boxes: [R, 4], in the units of the priors, grouped by image.
        gt_labels: [R] or [R, 1]. A label that is not a class of `scores` fails the run.
        counts: [N]. Rows of `gt_boxes` in each image. Without it there is one image.
        overlap_threshold: The lowest IoU for a match beyond each box's best, with `per_prediction`.
        neg_pos_ratio: Negatives per match.
        neg_overlap: A negative's `match_similarity` must be below this.
        normalize: Divide by the number of matches in the whole batch.
    """
    deltas, scores, priors, prior_variances, gt_boxes, gt_labels, counts = checked_values(
        g,
        **_predictions(g, deltas, scores, priors, prior_variances),
        gt_boxes=(gt_boxes, Input(FLOAT, "R 4", "")),
        gt_labels=(gt_labels, Input(INDEX, "R | R 1", "")),
        counts=(counts, counts_of("gt_boxes")),
    )
    classes = _size(scores, 2)
    if not 0 <= background_label < (classes or math.inf):
        raise BuildError(f"background_label must be a class of scores, got {background_label}")
    for name, weight in {"loc_loss_weight": loc_loss_weight, "conf_loss_weight": conf_loss_weight}.items():
        if not math.isfinite(weight):
            raise BuildError(f"{name} must be finite, got {weight}")
    deltas, scores, gt_boxes = (
        g.op("Cast", x, to=onnx.TensorProto.FLOAT) for x in (deltas, scores, gt_boxes)
    )
    similarity = ops.iou_similarity(g, gt_boxes, priors)
    matches = ops.bipartite_match(
        g, similarity, counts, match_type=match_type, dist_threshold=overlap_threshold
    )
    log_probabilities = g.op("LogSoftmax", scores, axis=2)
    # Only unmatched priors are candidates, and their label is the background.
    background_loss = g.op("Neg", g.op("Gather", log_probabilities, background_label, axis=2))
    mined = ops.mine_hard_examples(
        g, background_loss, *matches, neg_pos_ratio=neg_pos_ratio, neg_dist_threshold=neg_overlap
    )
    encoded = ops.box_coder(
        g, gt_boxes, priors, prior_variances, code_type="encode", variance=_factors(variance, prior_variances)
    )
    targets = ops.ssd_target_assign(
        g,
        encoded,
        _checked_labels(g, gt_labels, scores),
        mined.match_indices,
        counts,
        mined.negatives,
        mined.negative_counts,
        background_label=background_label,
    )
    cross_entropy = g.op("Neg", g.op("GatherElements", log_probabilities, targets.labels, axis=2))
    terms = [
        g.op("Mul", g.op("ReduceSum", g.op("Mul", each, weights), axes=[1], keepdims=0), factor)
        for each, weights, factor in [
            (cross_entropy, targets.label_weights, conf_loss_weight),
            (_smooth_l1(g, g.op("Sub", deltas, targets.boxes)), targets.box_weights, loc_loss_weight),
        ]
    ]
    loss = g.op("Add", *terms)
    if normalize:
        loss = g.op("Div", loss, g.op("Max", g.op("ReduceSum", targets.box_weights, keepdims=0), 1))
    return SsdLossResult(loss, targets)


def _smooth_l1(g: Graph, difference: Value) -> Value:
    distance = g.op("Abs", difference)
    near, far = g.op("Mul", g.op("Mul", distance, distance), 0.5), g.op("Sub", distance, 0.5)
    return g.op("ReduceSum", g.op("Where", g.op("Less", distance, 1), near, far), axes=[2])


def _checked_labels(g: Graph, labels: Value, scores: Value) -> Value:
    """The labels as int64 [R, 1], with a node that fails on one that is no class of `scores`.

    ONNX would count a negative label from the last class, so it is pushed out of range.
    """
    classes = g.op("Gather", g.op("Shape", scores), 2)
    labels = g.op("Cast", g.op("Reshape", labels, [-1, 1]), to=onnx.TensorProto.INT64)
    positions = g.op("Where", g.op("Less", labels, 0), g.op("Sub", labels, classes), labels)
    checked = g.op("Gather", g.op("Range", g.constant(0), classes, g.constant(1)), positions)
    node = checked.producer()
    assert node is not None
    node.name = g.unique_name("gt_labels_must_be_classes_of_scores")  # The runtime's error quotes it.
    return checked


def _factors(variance: Sequence[float] | None, prior_variances: Operand | None) -> Sequence[float]:
    if variance is not None:
        return variance
    return _VARIANCE if prior_variances is None else ()


def _predictions(g: Graph, deltas: Any, scores: Any, priors: Any, variances: Any) -> dict[str, Any]:
    """The arguments that both graphs take, flattened, each with its declaration."""
    if _is_levels(deltas) or _is_levels(scores):
        deltas, scores = _flat_maps(g, deltas, scores)
    priors, variances = (
        g.op("Concat", *(g.op("Reshape", level, [-1, 4]) for level in x), axis=0) if _is_levels(x) else x
        for x in (priors, variances)
    )
    return {
        "deltas": (deltas, Input(FLOAT, "N M 4", "")),
        "scores": (scores, Input(FLOAT, "N M C", "")),
        "priors": (priors, Input(FLOAT, "M 4", "")),
        "prior_variances": (variances, Input(FLOAT, "M 4", "", optional=True)),
    }


def _flat_maps(g: Graph, deltas: Any, scores: Any) -> list[Value]:
    deltas, scores = checked_values(
        g,
        deltas=(deltas, Input(FLOAT, "N D_l H_l W_l", "", is_list=True)),
        scores=(scores, Input(FLOAT, "N S_l H_l W_l", "", is_list=True)),
    )
    channels = [(_size(d, 1), _size(s, 1)) for d, s in zip(deltas, scores, strict=True)]
    ratios = {s * 4 / d if d and s and d % 4 == 0 else math.nan for d, s in channels}
    if len(ratios) > 1 or not (classes := ratios.pop()).is_integer():
        raise BuildError(
            f"each level's deltas and scores must have P * 4 and P * C channels, known by now; got {channels}"
        )

    def rows(x: Value, width: int) -> Value:
        return g.op("Reshape", g.op("Transpose", x, perm=[0, 2, 3, 1]), [0, -1, width])

    return [
        g.op("Concat", *(rows(x, width) for x in maps), axis=1)
        for maps, width in [(deltas, 4), (scores, int(classes))]
    ]


def _is_levels(operand: Any) -> bool:
    return isinstance(operand, list | tuple) and any(isinstance(item, Value) for item in operand)


def _size(value: Value, axis: int) -> int | None:
    return dim if value.shape is not None and isinstance(dim := value.shape[axis], int) else None
