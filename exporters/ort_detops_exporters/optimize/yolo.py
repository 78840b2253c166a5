"""Decoding and NMS for a model that ends in a raw YOLO head."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import onnx
import onnx_ir as ir
import yaml

from ort_detops import numpy_ops, ops
from ort_detops.graph import Graph, Value
from ort_detops.outputs import Counts, OutputsError, Rows, Unread
from ort_detops.outputs.description import BOX, CLASS, SCORE
from ort_detops.outputs.inference.heads import find_yolo_head, yolo_layout
from ort_detops.recipe import Recipe

from ..errors import UnsupportedError
from ..folding import Array
from ..raw_heads import COUNTS, ROWS
from ..rewrites.matching import kind
from ..rewrites.rule import RuleOutcome

_SUPPRESSORS = {
    f"ai.detops.{name}" for name in ("DecodeNms", "MatrixNms", "MulticlassNms", "NonMaxSuppression")
}
_ROUNDING = 1e-3


@dataclass(frozen=True, kw_only=True)
class YoloNms:
    """How to turn a YOLO head into detections."""

    layout: Literal["v5", "v8"] | None = None
    """v5 is [images, boxes, 5 + classes], with objectness. v8 is [images, 4 + classes, boxes]."""
    head: str | None = None
    """The name of the output. By default, the only one of rank 3."""
    score_threshold: float = 0.25
    iou_threshold: float = 0.45
    max_detections: int = 300
    padded: bool = False


@dataclass(frozen=True)
class Head:
    name: str
    has_objectness: bool
    is_narrow: bool
    """Whether it is float16."""
    nms: YoloNms
    classes: int | None = None

    def describe(self, model: onnx.ModelProto) -> None:
        """Say in the recipe of the new model what its outputs hold."""
        # Most such heads are in the input's pixels, but those made for TFLite are in fractions.
        rows = Rows(name=ROWS, columns=(CLASS, SCORE, *BOX), units=None, classes=self.classes)
        others = [Unread(name=each.name) for each in model.graph.output if each.name not in (ROWS, COUNTS)]
        (Recipe.load(model) or Recipe()).describing((rows, Counts(name=COUNTS), *others)).store(model)

    def expected(self, outputs: Mapping[str, Array]) -> dict[str, Array]:
        """What the new model should return, given what the old one did."""
        others = dict(outputs)
        raw = others.pop(self.name).astype(np.float32)
        if not self.has_objectness:
            raw = raw.transpose(0, 2, 1)
        centres, sizes, scores = np.split(raw, [2, 4], axis=2)
        if ((scores < -_ROUNDING) | (scores > 1 + _ROUNDING)).any():
            raise UnsupportedError(
                f"{self.name!r} is not a plain YOLO detection head: what follows each box should be "
                f"scores from 0 to 1, but runs from {np.nanmin(scores):.3g} to {np.nanmax(scores):.3g}."
            )
        if self.has_objectness:
            scores = scores[..., 1:] * scores[..., :1]
        boxes = np.concatenate([centres - sizes / 2, centres + sizes / 2], axis=2)
        rows, _, counts = numpy_ops.multiclass_nms(boxes, scores.transpose(0, 2, 1), **_attributes(self.nms))
        return {ROWS: rows, COUNTS: counts, **others}


def append_nms(g: Graph, nms: YoloNms) -> tuple[Head | None, RuleOutcome]:
    """Put rows and counts first among the outputs, in place of the head."""
    does = "YOLO head -> decoding, ai.detops.MulticlassNms"
    if earlier := next((node for node in g.body.all_nodes() if kind(node) in _SUPPRESSORS), None):
        return None, RuleOutcome(does, str(earlier.name), "the model has NMS already")
    try:
        raw = find_yolo_head(list(g.body.outputs), nms.head)
        layout, classes = yolo_layout(raw, nms.layout, _named_classes(g))
    except OutputsError as error:
        raise UnsupportedError(str(error)) from None
    head = Head(str(raw.name), layout == "v5", raw.dtype == ir.DataType.FLOAT16, nms, classes)
    others = [value for value in g.body.outputs if value is not raw]
    g.body.outputs.clear()
    rows, _, counts = ops.multiclass_nms(g, *_decoded(g, raw, head.has_objectness), **_attributes(nms))
    g.output(ROWS, rows)
    g.output(COUNTS, counts)
    g.body.outputs.extend(others)
    return head, RuleOutcome(does.replace("YOLO", "YOLOv5" if head.has_objectness else "YOLOv8"), head.name)


def _attributes(nms: YoloNms) -> dict[str, Any]:
    return {
        "score_threshold": nms.score_threshold,
        "nms_threshold": nms.iou_threshold,
        "keep_top_k": nms.max_detections,
        "padded": nms.padded,
    }


def _named_classes(g: Graph) -> int | None:
    """Ultralytics stores the classes' names with the model."""
    try:
        names = yaml.safe_load(g.ir_model.metadata_props.get("names", ""))
    except yaml.YAMLError:
        return None
    return len(names) if isinstance(names, dict | list) and names else None


def _decoded(g: Graph, raw: Value, has_objectness: bool) -> tuple[Value, Value]:
    if raw.dtype != ir.DataType.FLOAT:
        raw = g.op("Cast", raw, to=ir.DataType.FLOAT)
    by_channel = g.op("Transpose", raw, perm=[0, 2, 1]) if has_objectness else raw

    def channels(start: int, end: int = 2**31 - 1) -> Value:
        return g.op("Slice", by_channel, starts=[start], ends=[end], axes=[1])

    centres, reach = channels(0, 2), g.op("Mul", channels(2, 4), 0.5)
    corners = g.op("Concat", g.op("Sub", centres, reach), g.op("Add", centres, reach), axis=1)
    scores = g.op("Mul", channels(5), channels(4, 5)) if has_objectness else channels(4)
    return g.op("Transpose", corners, perm=[0, 2, 1]), scores
