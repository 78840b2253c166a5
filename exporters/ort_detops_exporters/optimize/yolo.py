"""Finds the raw head that a model ends in, and adds its decoding and NMS."""

from collections.abc import Mapping
from dataclasses import dataclass

import onnx_ir as ir

from ort_detops.graph import Graph, Value
from ort_detops.outputs import NotDetectionsError, Outputs, RawHead, Unread
from ort_detops.outputs.finishing import add_detections
from ort_detops.outputs.inference.graphs import is_image, is_told_the_photo
from ort_detops.outputs.inference.layouts import Evidence, contradiction, read_head
from ort_detops.outputs.inference.provenance import ancestors
from ort_detops.outputs.raw import HeadLayout

from ..folding import Array
from ..rewrites.matching import kind
from .ultralytics import Ultralytics

_SUPPRESSORS = {
    f"ai.detops.{name}"
    for name in ("DecodeNms", "MatrixNms", "MulticlassNms", "NonMaxSuppression", "RotatedNms", "SoftNms")
}


@dataclass(frozen=True, kw_only=True)
class YoloNms:
    """How to turn a raw head into detections."""

    layout: HeadLayout | None = None
    """docs/optimize.md lists them. By default, the only one that fits the head's shape and values."""
    head: str | None = None
    """The name of the output. By default, the only one of rank 3."""
    score_threshold: float = 0.25
    iou_threshold: float = 0.45
    max_detections: int = 300
    padded: bool = False
    best_class: bool = False
    """Whether a box may have only the class that it scores best in."""


def own_suppressor(g: Graph) -> ir.Node | None:
    return next((node for node in g.body.all_nodes() if kind(node) in _SUPPRESSORS), None)


def image_of(graph: ir.Graph) -> Value | None:
    images = [value for value in graph.inputs if len(value.shape or ()) == 4 and not value.is_initializer()]
    return images[0] if len(images) == 1 else None


def side_axes(image: Value) -> list[int]:
    """The axes of an image's height and width."""
    shape = list(image.shape or ())
    is_channels_last = shape[3] in (1, 3) and shape[1] not in (1, 3)
    return [1, 2] if is_channels_last else [2, 3]


def image_size(graph: ir.Graph, feeds: Mapping[str, Array]) -> tuple[int, int] | None:
    """As it is fed or, without feeds, as it is declared."""
    if (image := image_of(graph)) is None:
        return None
    shape = feeds[str(image.name)].shape if feeds else list(image.shape or ())
    height, width = (shape[axis] for axis in side_axes(image))
    return (
        (height, width) if isinstance(height, int) and isinstance(width, int) and height > 0 < width else None
    )


def find_head(
    g: Graph,
    nms: YoloNms,
    stated: Ultralytics,
    feeds: Mapping[str, Array],
    arrays: Mapping[str, Array],
    *,
    label_count: int,
    check: bool,
) -> RawHead:
    """`arrays` are the outputs for `feeds`. Both are empty if the model was not run. Raises OutputsError."""
    if stated.other_task:
        raise NotDetectionsError(
            f"The model's task is {stated.other_task!r}, which is not a plain detection head."
        )
    layouts = [nms.layout] if nms.layout else stated.layouts
    seen = Evidence(
        list(g.body.outputs),
        arrays,
        image_size(g.body, feeds),
        layouts,
        len(stated.labels) or None,
        label_count,
    )
    head = read_head(seen, nms.head)
    if check and nms.layout and (reason := contradiction(seen, head)):
        raise NotDetectionsError(f"{reason}. If --layout is right all the same, give --no-check.")
    settings: dict[str, object] = {
        key: getattr(nms, key) for key in ("score_threshold", "iou_threshold", "max_detections", "best_class")
    }
    if image_of(g.body) and is_told_the_photo(g.body) and head.units is None:
        told = {value for value in g.body.inputs if not is_image(value) and not value.is_initializer()}
        settings["units"] = "photo_pixels" if told & set(ancestors(g.value(head.names[0]))) else None
    return head.model_copy(update=settings)


def append_nms(g: Graph, head: RawHead, *, padded: bool) -> Outputs:
    """Put the detections first among the outputs, in place of the head. Returns what all outputs hold."""

    def input_size() -> Value:
        image = image_of(g.body)
        assert image is not None  # Strides were found from its size.
        return g.op("Gather", g.op("Shape", image), side_axes(image))

    values = {str(value.name): value for value in g.body.outputs}
    result = add_detections(g, head, values, input_size, padded=padded)
    others = [name for name in values if name not in head.names]
    g.body.outputs.clear()
    for name, value in result.values.items():
        g.output(name, value)
    g.body.outputs.extend(values[name] for name in others)
    return *result.outputs, *(Unread(name=name) for name in others if name != head.prototypes)
