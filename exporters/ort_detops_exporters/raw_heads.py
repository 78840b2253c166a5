"""Adds decoding and NMS to a Paddle detector that was saved without them."""

from ort_detops import ops
from ort_detops.graph import Graph, Value
from ort_detops.outputs import Counts, Outputs, Rows, Unread
from ort_detops.outputs.description import BOX, CLASS, SCORE
from ort_detops.outputs.finishing import COUNTS, ROWS
from ort_detops.outputs.grids import cell_count, cell_places, distance_boxes
from ort_detops.outputs.inference.heads import BoxesAndScores, DistanceLevels, PaddleHead, ScoredBoxes
from ort_detops.outputs.inference.provenance import ancestors, last_size, makers
from ort_detops.recipe import HeadSettings

from .errors import UnsupportedError

_END = 2**31 - 1
_FINEST_STRIDE = 8


def append_nms(
    g: Graph, head: PaddleHead, given: HeadSettings, *, inclusive: bool
) -> tuple[Outputs, HeadSettings]:
    """Add rows and counts after the graph's outputs. Returns their description, and the settings used."""
    boxes, scores = _decoded(g, head, given)
    boxes, is_on_photo = _onto_photo(g, boxes)
    used = _stock_settings(head, scores).model_copy(update=given.model_dump(exclude_none=True))
    rows, _, counts = ops.multiclass_nms(
        g,
        boxes,
        scores,
        score_threshold=used.score_threshold or 0.0,
        nms_threshold=used.iou_threshold or 0.0,
        nms_top_k=used.max_candidates or -1,
        keep_top_k=used.max_detections or -1,
        normalized=not inclusive,
    )
    fetches = [Unread(name=str(value.name)) for value in g.body.outputs]
    g.output(ROWS, rows)
    g.output(COUNTS, counts)
    described = Rows(
        name=ROWS,
        columns=(CLASS, SCORE, *BOX),
        units="photo_pixels" if is_on_photo else "input_pixels",
        classes=_class_count(scores),
    )
    return (*fetches, described, Counts(name=COUNTS)), used


def _class_count(scores: Value) -> int | None:
    count = scores.shape[1] if scores.shape else None
    return count if isinstance(count, int) else None


def _stock_settings(head: PaddleHead, scores: Value) -> HeadSettings:
    """Those of PaddleDetection's configs for YOLOv3 and PP-YOLOE, and of its deployment code for PicoDet."""
    if isinstance(head, DistanceLevels):  # It keeps 100 of each class.
        most = 100 * (_class_count(scores) or 1)
        return HeadSettings(score_threshold=0.3, iou_threshold=0.5, max_candidates=200, max_detections=most)
    if makers(scores, "YoloBox"):
        return HeadSettings(score_threshold=0.01, iou_threshold=0.45, max_candidates=1000, max_detections=100)
    return HeadSettings(score_threshold=0.01, iou_threshold=0.7, max_candidates=1000, max_detections=300)


def _decoded(g: Graph, head: PaddleHead, settings: HeadSettings) -> tuple[Value, Value]:
    """Boxes [N, M, 4] and scores [N, C, M]."""
    match head:
        case BoxesAndScores(classes_last=False):
            return head.boxes, head.scores
        case BoxesAndScores():
            boxes, scores = head.boxes, head.scores
        case ScoredBoxes():
            boxes, scores = (g.op("Slice", head.rows, [a], [b], [2]) for a, b in ((0, 4), (4, _END)))
        case DistanceLevels():
            strides = settings.strides or [_FINEST_STRIDE << level for level in range(len(head.scores))]
            if len(strides) != len(head.scores):
                raise UnsupportedError(
                    f"The head has {len(head.scores)} levels, but fpn_stride is {strides}."
                )
            levels = [_level_boxes(g, *each) for each in zip(head.distances, strides, strict=True)]
            boxes, scores = g.op("Concat", *levels, axis=1), g.op("Concat", *head.scores, axis=1)
    return boxes, g.op("Transpose", scores, perm=[0, 2, 1])


def _level_boxes(g: Graph, logits: Value, stride: int) -> Value:
    image = _image(g)
    (_, _, height, width), (_, cells, _) = list(image.shape or ()), list(logits.shape or ())
    if isinstance(height, int) and isinstance(width, int) and isinstance(cells, int):
        expected = cell_count((height, width), stride)
        if cells != expected:
            raise UnsupportedError(
                f"{logits.name!r} has {cells} cells, but a stride of {stride} gives {expected}. "
                "Put the head's strides in the config file, as fpn_stride."
            )
    places = cell_places(g, g.op("Shape", image, start=2), [stride])
    return distance_boxes(g, logits, (last_size(logits) or 0) // 4, *places, offset=0.5)


def _image(g: Graph) -> Value:
    images = [value for value in g.body.inputs if len(value.shape or ()) == 4]
    if len(images) != 1:
        raise UnsupportedError(f"Decoding the head needs one image input, and the model has {len(images)}.")
    return images[0]


def _onto_photo(g: Graph, boxes: Value) -> tuple[Value, bool]:
    """Scale the boxes back if the model is told how, and has not. Says whether they are in photo pixels."""
    told = [value for value in g.body.inputs if len(value.shape or ()) == 2]
    if not set(told).isdisjoint(ancestors(boxes)):
        return boxes, True
    for value in told:
        if value.name == "scale_factor" and last_size(value) == 2:
            return g.op("Div", boxes, g.op("Gather", value, [[1, 0, 1, 0]], axis=1)), True
    return boxes, False
