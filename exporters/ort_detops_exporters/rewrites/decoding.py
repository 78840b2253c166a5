"""Box decoding followed by NMS becomes an op that decodes only the candidates."""

from typing import Any

import onnx_ir as ir

from ort_detops import ops
from ort_detops.graph import Graph, Value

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
from .rule import rule


@rule("ai.detops.MulticlassNms", does="box decoding, MulticlassNms -> ai.detops.DecodeNms")
def decode_nms(g: Graph, node: ir.Node) -> list[Value] | None:
    boxes, scores = operand(node, 0), operand(node, 1)
    if rank(scores) != 3 or rank(boxes) != 3:
        return None
    choices: list[tuple[Value, Value | None]] = [(boxes, None)]
    if product := made_by(boxes, "Mul"):
        pair = operand(product, 0), operand(product, 1)
        choices = [(plain, scale) for plain, scale in (pair, pair[::-1]) if _is_per_image(scale)]
    for plain, scale in choices:
        if decoding := _box_coder(plain) or _spelt_out(plain):
            factors = scale and _for_each_image(g, scale, scores)
            return list(ops.decode_nms(g, scores=scores, box_scale=factors, **decoding, **settings(node)))
    return None


def _is_per_image(scale: Value) -> bool:
    return scale.shape is not None and len(scale.shape) == 3 and scale.shape[1:] == (1, 4)


def _for_each_image(g: Graph, scale: Value, scores: Value) -> Value:
    factors = g.op("Squeeze", scale, axes=[1])
    return g.op("Expand", factors, g.op("Concat", g.op("Shape", scores, end=1), [4], axis=0))


def _box_coder(boxes: Value) -> dict[str, Any] | None:
    """Paddle 1.x has an op for it."""
    coder = made_by(boxes, "ai.detops.BoxCoder")
    if coder is None or len(boxes.uses()) > 1 or boxes.is_graph_output():  # Then all are decoded anyway.
        return None
    found = settings(coder)
    if (found.pop("code_type"), found.pop("axis")) != ("decode", 0):
        return None
    priors, variances, deltas = operand(coder, 1), optional(coder, 2), operand(coder, 0)
    return {"deltas": deltas, "priors": priors, "prior_variances": variances, **found}


def _half(size: Formula) -> Formula:
    return size * 0.5 | size / 2


def _edges(axis: str) -> tuple[Formula, Formula]:
    low, high, shift, stretch = (Named(f"{name}_{axis}") for name in ("low", "high", "shift", "stretch"))
    side, factor = high - low, Number(f"shift_factor_{axis}")
    centre = low + _half(side) + (shift * side * factor | shift * factor * side)
    size = Call("Exp", stretch * Number(f"stretch_factor_{axis}")) * side
    return centre - _half(size), centre + _half(size)


def _spelt_out(boxes: Value) -> dict[str, Any] | None:
    """From Paddle 2 on, SSD works out each coordinate by itself, and stacks them."""
    stack = made_by(boxes, "Concat")
    if stack is None or len(stack.inputs) != 4 or attribute(stack, "axis") not in (2, -1) or width(boxes) != 4:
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
