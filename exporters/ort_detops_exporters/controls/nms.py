"""Changes the settings of the NMS that chooses a model's detections."""

import onnx_ir as ir

from ort_detops.graph import Graph, Value
from ort_detops.outputs.inference.provenance import SUPPRESSORS, last_computation, makers
from ort_detops.recipe import Recipe

from ..errors import UnsupportedError
from ..rewrites.matching import operand, scalar
from .choices import ExportControls


def set_nms(g: Graph, controls: ExportControls, recipe: Recipe | None) -> Recipe | None:
    """Give the model's NMS the thresholds and the limit that `controls` has. Returns the recipe to match."""
    given = {
        "score_threshold": controls.score_threshold,
        "iou_threshold": controls.iou_threshold,
        "max_detections": controls.max_detections,
    }
    changes = {name: value for name, value in given.items() if value is not None}
    if not changes:
        return recipe
    for node in last_suppressors(g, "The model has no NMS settings to change"):
        if controls.score_threshold is not None:
            _set_score_threshold(node, float(controls.score_threshold))
        if controls.iou_threshold is not None:
            _set_iou_threshold(node, float(controls.iou_threshold))
        if controls.max_detections is not None:
            node.attributes.add(ir.AttrInt64("keep_top_k", int(controls.max_detections)))
    if recipe is None or recipe.head is None:
        return recipe
    return recipe.model_copy(update={"head": recipe.head.model_copy(update=changes)})


def last_suppressors(g: Graph, refusal: str) -> list[ir.Node]:
    """The NMS nodes that no other one follows. A graph may have one for each image or branch."""
    nodes = [node for node in g.body.all_nodes() if node.op_type in SUPPRESSORS]
    if not nodes:
        raise UnsupportedError(
            f"{refusal}: it has no NMS op for boxes. DETR, CenterNet, TTFNet and SOLOv2 choose their "
            "detections in other ways, and a model that was saved without its NMS needs --add-nms."
        )
    earlier = {maker for node in nodes for maker in makers(operand(node, 0), *SUPPRESSORS)}
    return [node for node in nodes if node not in earlier]


def _set_score_threshold(node: ir.Node, threshold: float) -> None:
    built_in = _earlier_threshold(operand(node, 1))
    if threshold < built_in:
        raise UnsupportedError(
            f"The score threshold cannot be {threshold:g}: before NMS, the model drops scores below "
            f"{built_in:g}."
        )
    node.attributes.add(ir.AttrFloat32("score_threshold", threshold))
    if node.op_type == "MatrixNms":  # It lowers scores, and then tests them again.
        node.attributes.add(ir.AttrFloat32("post_threshold", threshold))


def _earlier_threshold(scores: Value) -> float:
    """The threshold that blanks scores before they reach NMS, as in Paddle 1.x's RetinaNet. Otherwise 0."""
    blanking = last_computation(scores)
    if blanking is None or blanking.op_type != "Where":
        return 0.0
    limits = [scalar(operand(test, 1)) for test in makers(scores, "Greater")]
    return round(max((limit for limit in limits if limit is not None and limit < 1), default=0.0), 7)


def _set_iou_threshold(node: ir.Node, threshold: float) -> None:
    if node.op_type == "MatrixNms":
        raise UnsupportedError(
            "The IoU threshold cannot be changed: the model's Matrix NMS has none, as it lowers the scores "
            "of overlapping boxes. Raise the score threshold to drop more of them."
        )
    node.attributes.add(ir.AttrFloat32("nms_threshold", threshold))
