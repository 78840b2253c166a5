"""PyTorch's pooling from a feature pyramid: each level picks its rows, pools them and scatters them back."""

import math
from typing import Any, NamedTuple

import onnx_ir as ir

from ort_detops.graph import Value

from .draft import Draft
from .formulas import Call, Formula, Named, Number, match
from .matching import (
    Columns,
    attribute,
    behind,
    filling,
    integers,
    kind,
    made_by,
    operand,
    optional,
    origin,
    rank,
    scalar,
    trace_columns,
    width,
)
from .pyramid import fused_pools
from .rule import CannotReplace, rule

_SCATTERS = ("Scatter", "ScatterElements", "ScatterND")
_SAME_ORDER = ("Cast", "Expand", "Flatten", "Reshape", "Squeeze", "Unsqueeze")
_TORCHVISION_EPSILON = 1e-6  # Added to a level before it is rounded down.


class _Level(NamedTuple):
    pool: ir.Node
    mask: Value
    """For each box, whether this level pools it."""
    boxes: Columns
    images: Columns | float
    """A number if all boxes lie in that image."""


@rule(*_SCATTERS, does="level mapping, RoiAlign per level, scatter -> ai.detops.MultiLevelRoiAlign")
def scattered_roi_align(g: Draft, node: ir.Node) -> list[Value] | None:
    if any(_continues(use.node, node) for use in node.outputs[0].uses()):
        return None
    levels: list[_Level] = []
    base = node.outputs[0]
    while (scatter := made_by(base, *_SCATTERS)) and (pool := _pool_of(scatter)):
        levels.insert(0, _level(scatter, pool))
        base = operand(scatter, 0)
    if not levels:
        return None
    if filling(base) != 0 or rank(node.outputs[0]) not in (None, 4):
        raise CannotReplace("the grids are not written into zeros of their own shape")
    if len({(level.boxes, level.images) for level in levels}) > 1:
        raise CannotReplace("the levels pick from different lists of boxes")

    first = levels[0]
    if not (found := _torchvision_routing([level.mask for level in levels], first.boxes)):
        raise CannotReplace("the levels are not chosen by torchvision's formula")
    areas, routing, count = found
    del levels[count:]
    # A negative area has no level, so its grid stays zero. So does that of a NaN box in the fused op.
    is_inverted = g.unsqueeze(g.op("Less", areas, 0.0), 1)
    boxes = g.op("Where", is_inverted, math.nan, _taken(g, first.boxes, operand(first.pool, 1).dtype))
    if isinstance(first.images, Columns):
        images = g.op("Reshape", _taken(g, first.images, ir.DataType.INT64), [-1])
    else:
        images = g.op("Expand", int(first.images), g.shape(boxes, 0, 1))
    return [fused_pools(g, [level.pool for level in levels], boxes, batch_indices=images, **routing)]


def _pool_of(scatter: ir.Node) -> ir.Node | None:
    return made_by(behind(operand(scatter, 2), "Expand", "Reshape"), "ai.detops.RoiAlign")


def _continues(later: ir.Node, node: ir.Node) -> bool:
    return kind(later) in _SCATTERS and later.inputs[0] is node.outputs[0] and _pool_of(later) is not None


def _level(scatter: ir.Node, pool: ir.Node) -> _Level:
    mask, indices = _mask_behind(operand(scatter, 1)), optional(pool, 3)
    if attribute(scatter, "axis", 0) != 0 or attribute(scatter, "reduction", "none") != "none":
        raise CannotReplace("the scatter does not overwrite rows")
    if mask is None or indices is None:
        raise CannotReplace("the rows are not chosen by a mask")
    boxes = _before_picking(trace_columns(behind(operand(pool, 1), "Cast"), (0, 1, 2, 3)), mask)
    column = trace_columns(behind(indices, "Cast"))
    image = filling(column.source)
    return _Level(pool, mask, boxes, _before_picking(column, mask) if image is None else image)


def _mask_behind(indices: Value) -> Value | None:
    """The mask of which `indices` are the true places, however they were unpacked and reshaped."""
    value = behind(indices, *_SAME_ORDER)
    axis = None  # Of NonZero's one row.
    if node := made_by(value, "Gather", "Slice", "Split"):
        if node.op_type == "Slice":
            is_first = (integers(node, "starts", 1), integers(node, "ends", 2)) == ([0], [1])
            axis = (integers(node, "axes", 3) or [0])[0]
        else:
            is_first = len(node.outputs) == 1 and (node.op_type == "Split" or scalar(operand(node, 1)) == 0)
            axis = attribute(node, "axis", 0)
        if not is_first:
            return None
        value = operand(node, 0)
    transpose = made_by(value, "Transpose")
    nonzero = made_by(operand(transpose, 0) if transpose else value, "NonZero")
    row_axes = (1, -1) if transpose else (0, -2)
    if nonzero is None or axis not in (None, *row_axes):
        return None
    return origin(operand(nonzero, 0))


def _before_picking(columns: Columns, mask: Value) -> Columns:
    """The same columns, in the table of all boxes from which `mask` picked these rows."""
    node = made_by(columns.source, "Gather", "GatherND", "Compress")
    if node is not None and attribute(node, "axis", 0) == 0:
        other = operand(node, 1) if node.op_type == "Compress" else _mask_behind(operand(node, 1))
        if other is not None and _are_same(other, mask):
            return trace_columns(operand(node, 0), columns.picked)
    raise CannotReplace("a level's grids are written to other rows than its boxes came from")


def _are_same(mask: Value, other: Value) -> bool:
    test = Call("Equal", Named("levels"), Number("level"))
    return origin(mask) is origin(other) or match((test, mask), (test, other)) is not None


def _taken(g: Draft, columns: Columns, dtype: ir.DataType | None) -> Value:
    value = columns.source
    if columns.picked is not None and columns.picked != tuple(range(width(value) or 0)):
        value = g.op("Gather", value, list(columns.picked), axis=1)
    return value if dtype in (None, value.dtype) else g.op("Cast", value, to=dtype)


def _torchvision_routing(masks: list[Value], boxes: Columns) -> tuple[Value, dict[str, Any], int] | None:
    """The boxes' areas, the fused op's attributes, and how many of the levels are ever chosen.

    torchvision counts levels by their maps' scales, so of two maps with one scale the second is never used.
    """
    found = match(*((Call("Equal", Named("levels"), level), mask) for level, mask in enumerate(masks)))
    if found is None:
        return None
    log2 = Call("Log", Call("Sqrt", Named("area")) / Number("refer_scale")) / math.log(2)
    floor = Call("Floor", log2 + Number("refer_level") + _TORCHVISION_EPSILON)
    clipped: Formula = Call("Clip", floor, Number("min_level"), Number("max_level"))
    if not (found := match((Call("Cast", clipped) - Number("min_level"), found["levels"]))):
        return None
    if not _is_area(areas := found.pop("area"), boxes):
        return None
    numbers = {name: scalar(value) or 0.0 for name, value in found.items()}
    low, high, middle = numbers["min_level"], numbers["max_level"], numbers["refer_level"]
    if high - low + 1 not in range(1, len(masks) + 1) or not middle.is_integer():
        return None
    routing = {
        "level_formula": "torchvision",
        "min_level": int(low),
        "refer_level": int(middle),
        "refer_scale": numbers["refer_scale"],
    }
    return areas, routing, int(high - low) + 1


def _is_area(area: Value, boxes: Columns) -> bool:
    """Whether `area` is that of `boxes`. torchvision measures each image's boxes, and joins the areas."""
    pairs = [(area, boxes.source)]
    areas, tables = made_by(area, "Concat"), made_by(boxes.source, "Concat")
    if areas and tables and attribute(tables, "axis") == 0 and len(areas.inputs) == len(tables.inputs):
        pairs = [(operand(areas, i), operand(tables, i)) for i in range(len(areas.inputs))]
    corners = x1, y1, x2, y2 = [Named(name) for name in ("x1", "y1", "x2", "y2")]
    return all(
        (found := match(((x2 - x1) * (y2 - y1), part)))
        and [trace_columns(found[corner.name], (0,)) for corner in corners]
        == [trace_columns(table, (column,)) for column in boxes.picked or ()]
        for part, table in pairs
    )
