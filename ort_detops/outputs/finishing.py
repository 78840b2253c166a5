"""Turns a raw head or a text map into detections: as nodes at a model's end, or on the arrays of a run."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from ort_detops import ops
from ort_detops.errors import BuildError
from ort_detops.graph import Graph, Value
from ort_detops.outputs.description import (
    BOX,
    CLASS,
    CORNERS,
    SCORE,
    Counts,
    MalformedOutputsError,
    Masks,
    Outputs,
    Rows,
    Unread,
)
from ort_detops.outputs.grids import cell_places, distance_boxes
from ort_detops.outputs.inference.provenance import last_size
from ort_detops.outputs.raw import Raw, RawHead, TextMap
from ort_detops.outputs.table import Array
from ort_detops.running import RunError, run_by_name
from ort_detops.session import open_session

ROWS, COUNTS, MASK_WEIGHTS = "detections", "detections.counts", "detections.mask_weights"
TEXT_CORNERS, TEXT_SCORES = "corners", "scores"
_SIZE = "ai.detops.size"
_END = 2**31 - 1
_TO_CORNERS = np.array([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]], np.float32)


class Finished(NamedTuple):
    values: dict[str, Value]
    """The new outputs, by name."""
    outputs: Outputs
    """What they hold."""


def add_text_boxes(g: Graph, text: TextMap, probabilities: Value, photo_size: Value) -> Finished:
    """For one photo, of `photo_size`, that fills the map."""
    settings = text.model_dump(exclude={"holds"})
    corners, scores, _ = ops.text_boxes(g, probabilities, g.op("Unsqueeze", photo_size, axes=[0]), **settings)
    outputs = (
        Rows(name=TEXT_CORNERS, columns=CORNERS, units="photo_pixels"),
        Rows(name=TEXT_SCORES, columns=(SCORE,)),
    )
    return Finished({TEXT_CORNERS: corners, TEXT_SCORES: scores}, outputs)


def add_detections(
    g: Graph,
    head: RawHead,
    values: Mapping[str, Value],
    input_size: Callable[[], Value],
    *,
    padded: bool = False,
) -> Finished:
    """`values` are the model's outputs. `input_size` gives its image's height and width on demand."""
    table, *others = (_widened(g, values[name]) for name in head.names)
    if head.layout == "picodet":
        parts, levels = [table, *others], len(head.strides)
        scores, logits = (g.op("Concat", *half, axis=1) for half in (parts[:levels], parts[levels:]))
        boxes = _from_distances(g, head, logits, last_size(others[-1]), input_size())
    elif head.layout in ("nanodet", "nanodet-plus"):
        classes, width = head.classes or 0, last_size(table)
        scores, logits = _columns(g, table, 0, classes), _columns(g, table, classes)
        boxes = _from_distances(g, head, logits, width and width - classes, input_size())
    else:
        return _from_boxes(g, head, table, input_size, padded)
    rows, _, counts = _suppressed(g, head, boxes, g.op("Transpose", scores, perm=[0, 2, 1]), padded)
    return Finished({ROWS: rows, COUNTS: counts}, _description(head))


def _widened(g: Graph, value: Value) -> Value:
    return value if value.dtype == ir.DataType.FLOAT else g.op("Cast", value, to=ir.DataType.FLOAT)


def _columns(g: Graph, table: Value, start: int, end: int = _END, axis: int = 2) -> Value:
    return g.op("Slice", table, starts=[start], ends=[end], axes=[axis])


def _from_distances(g: Graph, head: RawHead, logits: Value, width: int | None, input_size: Value) -> Value:
    if width is None:
        raise MalformedOutputsError(f"{head.names[-1]} must declare the size of its last axis")
    offset = 0.0 if head.layout == "nanodet-plus" else 0.5
    return distance_boxes(g, logits, width // 4, *cell_places(g, input_size, head.strides), offset)


def _from_boxes(
    g: Graph, head: RawHead, table: Value, input_size: Callable[[], Value], padded: bool
) -> Finished:
    """For the layouts in which each box has four numbers, then its scores, and then any angle or weights."""
    is_rotated, is_final = head.layout.endswith("-obb"), head.layout.startswith("end2end")
    axis = 1 if head.layout in ("v8", "v8-obb") else 2

    def part(start: int, end: int = _END, *, by_box: bool = True) -> Value:
        value = _columns(g, table, start, end, axis)
        return value if by_box == (axis == 2) else g.op("Transpose", value, perm=[0, 2, 1])

    boxes, after_scores = part(0, 4), -(head.mask_parts + is_rotated) or _END
    if head.layout == "yolox":
        places, strides = cell_places(g, input_size(), head.strides)
        cells = g.op("Add", _columns(g, boxes, 0, 2), places), g.op("Exp", _columns(g, boxes, 2))
        boxes = g.op("Mul", g.op("Concat", *cells, axis=2), strides)
    if is_rotated:
        boxes = _rotated_corners(g, boxes, part(-1))
    elif not (head.corners or head.layout == "end2end"):
        boxes = g.op("MatMul", boxes, _TO_CORNERS)
    if head.layout in ("v5", "yolox"):
        scores = g.op("Mul", part(5, after_scores, by_box=False), part(4, 5, by_box=False))
    else:
        scores = part(4, 5 if is_final else after_scores, by_box=False)
    rows, indices, counts = _suppressed(g, head, boxes, scores, padded)

    def of_rows(per_box: Value, width: int) -> Value:
        return g.op("Gather", g.op("Reshape", per_box, [-1, width]), g.op("Squeeze", indices, axes=[1]))

    if is_final:  # The op saw one class, so its label is 0, or -1 in a row that pads.
        label = _columns(g, rows, 0, 1, axis=1)
        label = g.op("Where", g.op("Less", label, 0.0), label, of_rows(part(5, 6), 1))
        rows = g.op("Concat", label, _columns(g, rows, 1, axis=1), axis=1)
    weights = {MASK_WEIGHTS: of_rows(part(-head.mask_parts), head.mask_parts)} if head.mask_parts else {}
    return Finished({ROWS: rows, COUNTS: counts, **weights}, _description(head))


def _rotated_corners(g: Graph, boxes: Value, angles: Value) -> Value:
    """Clockwise, from the corner that is the top left one before the box is turned."""
    sizes = _columns(g, boxes, 2)
    parts = _columns(g, boxes, 0, 2), *(g.op("Mul", sizes, g.op(each, angles)) for each in ("Cos", "Sin"))
    # Each corner's x and y, as sums of cx, cy, w cos, h cos, w sin and h sin.
    factors = [
        row
        for w, h in ((-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5))
        for row in ([1, 0, w, 0, 0, -h], [0, 1, 0, h, w, 0])
    ]
    return g.op("MatMul", g.op("Concat", *parts, axis=2), np.array(factors, np.float32).T.copy())


def _suppressed(
    g: Graph, head: RawHead, boxes: Value, scores: Value, padded: bool
) -> tuple[Value, Value, Value]:
    """An end-to-end head has no duplicates, and only its weak rows go."""
    if head.best_class:
        scores = g.op("Where", g.op("Less", scores, g.op("ReduceMax", scores, axes=[1])), -np.inf, scores)
    return ops.multiclass_nms(
        g,
        boxes,
        scores,
        score_threshold=head.score_threshold,
        nms_threshold=1.0 if head.layout.startswith("end2end") else head.iou_threshold,
        keep_top_k=head.max_detections,
        padded=padded,
    )


def _description(head: RawHead) -> Outputs:
    columns = CLASS, SCORE, *(CORNERS if head.layout.endswith("-obb") else BOX)
    outputs = Rows(name=ROWS, columns=columns, units=head.units, classes=head.classes), Counts(name=COUNTS)
    if head.prototypes is None:
        return outputs
    masks = Masks(name=MASK_WEIGHTS, over="input", prototypes=head.prototypes)
    return *outputs, masks, Unread(name=head.prototypes)


def finished(
    arrays: Mapping[str, Array], raw: Raw, size: tuple[int, int]
) -> tuple[dict[str, Array], Outputs]:
    """The arrays with detections added, and their description.

    `size` is that of the model's input or, for a text map, of what the map covers in the photo's pixels.
    """
    names = raw.names if isinstance(raw, RawHead) else tuple(arrays)[:1]
    if absent := [name for name in names if name not in arrays]:
        raise MalformedOutputsError(
            f"the recipe describes an output {absent[0]!r}; the model has {list(arrays)}"
        )
    feeds = {f"raw.{name}": np.asarray(arrays[name], np.float32) for name in names}
    try:
        session, outputs = _finisher(raw, names, tuple(array.shape for array in feeds.values()))
        return {**arrays, **run_by_name(session, feeds | {_SIZE: np.array(size, np.int64)})}, outputs
    except (BuildError, RunError) as error:
        raise MalformedOutputsError(f"{', '.join(names)} is not what the recipe says: {error}") from None


@lru_cache(maxsize=32)
def _finisher(raw: Raw, names: tuple[str, ...], shapes: tuple[tuple[int, ...], ...]) -> tuple[Any, Outputs]:
    g = Graph("finishing")
    size = g.input(_SIZE, np.int64, [2])
    values = {
        name: g.input(f"raw.{name}", np.float32, shape) for name, shape in zip(names, shapes, strict=True)
    }
    if isinstance(raw, RawHead):
        result = add_detections(g, raw, values, lambda: size)
    else:
        result = add_text_boxes(g, raw, values[names[0]], size)
    for name, value in result.values.items():
        g.output(name, value)
    return open_session(g.model(), threads=1), result.outputs
