"""Paddle's pooling from a feature pyramid: distribute, a RoiAlign per level, concat and gather."""

from typing import Any

import onnx_ir as ir

from ort_detops import ops
from ort_detops.graph import Value

from .draft import Draft
from .matching import attribute, behind, made_by, operand, optional, origin, rank, scalar, settings
from .rule import CannotReplace, rule


@rule("Gather", does="DistributeFpnProposals, RoiAlign per level, Gather -> ai.detops.MultiLevelRoiAlign")
def distributed_roi_align(g: Draft, node: ir.Node) -> list[Value] | None:
    order = behind(operand(node, 1), "Squeeze", "Reshape", "Cast")
    distribute = made_by(order, "ai.detops.DistributeFpnProposals")
    joined = made_by(operand(node, 0), "Concat")
    if not distribute or not joined or order.index() != 0 or rank(operand(node, 1)) != 1:
        return None
    pools = [pool for part in joined.inputs if part and (pool := made_by(part, "ai.detops.RoiAlign"))]
    if len(pools) != len(joined.inputs) or attribute(joined, "axis") != 0 or attribute(node, "axis", 0) != 0:
        return None
    if [origin(operand(pool, 1)) for pool in pools] != list(distribute.outputs[2:]):
        raise CannotReplace("the levels are not pooled once each, in order")
    if not all(_has_counts_of_level(pool, distribute, level) for level, pool in enumerate(pools)):
        raise CannotReplace("a level's boxes are given to other images")
    routing = settings(distribute)
    del routing["trust_counts"]  # The pooling has its own.
    del routing["max_level"]
    return [fused_pools(g, pools, operand(distribute, 0), counts=optional(distribute, 1), **routing)]


def _has_counts_of_level(pool: ir.Node, distribute: ir.Node, level: int) -> bool:
    if (counts := optional(pool, 2)) is None:
        return optional(pool, 3) is None and optional(distribute, 1) is None
    row = made_by(behind(counts, "Cast"), "Gather")
    if row is None or attribute(row, "axis", 0) != 0:
        return False
    return origin(operand(row, 0)) is distribute.outputs[1] and scalar(operand(row, 1)) == level


def fused_pools(g: Draft, pools: list[ir.Node], boxes: Value, **arguments: Any) -> Value:
    """One op in place of a RoiAlign for each level. `arguments` say how boxes find their image and level."""
    each = [settings(pool) for pool in pools]
    scales = [found.pop("spatial_scale") for found in each]
    if any(found != each[0] for found in each):
        raise CannotReplace("the levels are pooled with different settings")
    if each[0].pop("mode") != "average":
        raise CannotReplace("the fused op has no max mode")
    maps = [operand(pool, 0) for pool in pools]
    return ops.multi_level_roi_align(g, maps, boxes, spatial_scales=scales, **each[0], **arguments)
