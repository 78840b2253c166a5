"""Box decoding followed by NMS becomes an op that decodes only the candidates."""

import itertools
from typing import Any

import numpy as np
import onnx_ir as ir

from ort_detops import ops
from ort_detops.graph import Value

from .draft import Draft
from .formulas import Call, Formula, Named, Number, match
from .matching import (
    attribute,
    behind,
    made_by,
    operand,
    optional,
    rank,
    scalar,
    settings,
    trace_columns,
    width,
)
from .rule import CannotReplace, rule


@rule("ai.detops.MulticlassNms", does="box decoding, MulticlassNms -> ai.detops.DecodeNms")
def decode_nms(g: Draft, node: ir.Node) -> list[Value] | None:
    boxes, scores = operand(node, 0), operand(node, 1)
    if rank(scores) != 3 or rank(boxes) != 3:
        return None
    plain, scale = _before_stretching(boxes)
    if not (decoding := _box_coder(plain) or _spelt_out(plain)):
        return None
    if any(len(value.uses()) > 1 or value.is_graph_output() for value in (boxes, plain)):
        raise CannotReplace("something else reads all the decoded boxes")
    if scale is not None and not settings(node)["normalized"]:
        raise CannotReplace("overlaps are measured in whole pixels of the stretched boxes")
    attributes = settings(node)
    del attributes["trust_counts"]  # This form has none.
    rows, indices, counts = ops.decode_nms(g, scores=scores, **decoding, **attributes)
    if scale is not None:
        rows = _stretched(g, rows, indices, scale, scores, attributes["keep_top_k"] * attributes["padded"])
    return [rows, indices, counts]


def _before_stretching(boxes: Value) -> tuple[Value, Value | None]:
    """The boxes before they were scaled to the photo, and that scale if there is one.

    Stretching an image along x or y changes no overlap, so it can wait until after NMS.
    """
    if product := made_by(boxes, "Mul"):
        for plain, scale in itertools.permutations([operand(product, 0), operand(product, 1)]):
            if scale.shape is not None and scale.shape[1:] == (1, 4) and _is_xyxy(scale):
                return plain, scale
    return boxes, None


def _is_xyxy(scale: Value) -> bool:
    table = behind(scale, "Reshape", "Unsqueeze")
    x1, y1, x2, y2 = (trace_columns(table, (column,)) for column in range(4))
    return width(table) == 4 and (x1, y1) == (x2, y2)


def _stretched(g: Draft, rows: Value, indices: Value, scale: Value, scores: Value, padded_to: int) -> Value:
    """Multiply each row's box by its image's scale. `padded_to` is an image's rows, or 0 if they vary."""
    # [N or 1, 6]: ones for the label and the score, and then the scale.
    factors = g.op("Pad", g.reshape(scale, [-1, 4]), [0, 2, 0, 0], 1.0)
    if scale.shape is not None and scale.shape[0] == 1:
        return g.op("Mul", rows, factors)
    if padded_to:  # A size from the host would need a copy, which a CUDA graph can't have.
        by_image = g.op("Mul", g.reshape(rows, [-1, padded_to, 6]), g.unsqueeze(factors, 1))
        return g.reshape(by_image, [-1, 6])
    for_each_image = g.expand(factors, g.vector(g.shape(scores, 0, 1), 6))
    boxes_per_image = g.size(scores, 2)
    images = g.op("Div", g.cast(indices, np.int64), boxes_per_image)  # [rows, 1]
    return g.op("Mul", rows, g.op("GatherND", for_each_image, images))


def _box_coder(boxes: Value) -> dict[str, Any] | None:
    """DecodeNms's arguments, if a BoxCoder decodes the boxes, as in Paddle 1.x."""
    coder = made_by(boxes, "ai.detops.BoxCoder")
    if coder is None:
        return None
    found = settings(coder)
    if (found.pop("code_type"), found.pop("axis")) != ("decode", 0):
        return None
    priors, variances, deltas = operand(coder, 1), optional(coder, 2), operand(coder, 0)
    return {"deltas": deltas, "priors": priors, "prior_variances": variances, **found}


def _half(size: Formula) -> Formula:
    return size * 0.5 | size / 2


def _edges(axis: str) -> tuple[Formula, Formula]:
    """The formulas for a decoded box's low and high edge along x or y."""
    low, high, shift, stretch = (Named(f"{name}_{axis}") for name in ("low", "high", "shift", "stretch"))
    side, factor = high - low, Number(f"shift_factor_{axis}")
    centre = low + _half(side) + (shift * side * factor | shift * factor * side)
    size = Call("Exp", stretch * Number(f"stretch_factor_{axis}")) * side
    return centre - _half(size), centre + _half(size)


def _spelt_out(boxes: Value) -> dict[str, Any] | None:
    """DecodeNms's arguments, if each coordinate is worked out by itself, as in SSD from Paddle 2 on."""
    stack = made_by(boxes, "Concat")
    if (
        stack is None
        or len(stack.inputs) != 4
        or attribute(stack, "axis") not in (2, -1)
        or width(boxes) != 4
    ):
        return None
    (x1, x2), (y1, y2) = _edges("x"), _edges("y")
    coordinates = [behind(operand(stack, i), "Unsqueeze") for i in range(4)]
    if not (found := match(*zip((x1, y1, x2, y2), coordinates, strict=True))):
        return None
    priors = _table([found[f"{name}_{axis}"] for name in ("low", "high") for axis in "xy"])
    deltas = _table([found[f"{name}_{axis}"] for name in ("shift", "stretch") for axis in "xy"])
    if priors is None or deltas is None or (rank(priors), rank(deltas)) != (2, 3):
        return None
    variance = [scalar(found[f"{name}_factor_{axis}"]) for name in ("shift", "stretch") for axis in "xy"]
    return {"deltas": deltas, "priors": priors, "variance": variance}


def _table(columns: list[Value]) -> Value | None:
    """The tensor that has just these columns."""
    traced = [trace_columns(column, (0,)) for column in columns]
    source = traced[0].source
    is_whole = width(source) == len(columns) and traced == [(source, (i,)) for i in range(len(columns))]
    return source if is_whole else None
