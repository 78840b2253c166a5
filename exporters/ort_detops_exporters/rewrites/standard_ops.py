"""ONNX's own detection ops become ours."""

import onnx_ir as ir

from ort_detops import ops
from ort_detops.graph import Value

from .draft import Draft
from .matching import attribute, operand, optional
from .rule import CannotReplace, rule


@rule("RoiAlign", does="RoiAlign -> ai.detops.RoiAlign")
def roi_align(g: Draft, node: ir.Node) -> list[Value]:
    default = "half_pixel" if g.opset >= 16 else "output_half_pixel"
    coordinates = attribute(node, "coordinate_transformation_mode", default)
    if coordinates not in ("half_pixel", "output_half_pixel"):
        raise CannotReplace(f"its coordinate_transformation_mode is {coordinates!r}")
    pooled = ops.roi_align(
        g,
        operand(node, 0),
        operand(node, 1),
        batch_indices=operand(node, 2),
        mode="max" if attribute(node, "mode", "avg").lower() == "max" else "average",
        spatial_scale=attribute(node, "spatial_scale", 1.0),
        pooled_height=attribute(node, "output_height", 1),
        pooled_width=attribute(node, "output_width", 1),
        sampling_ratio=attribute(node, "sampling_ratio", 0),
        aligned=coordinates == "half_pixel",
    )
    return [pooled]


@rule("MaxRoiPool", does="MaxRoiPool -> ai.detops.RoiPool")
def max_roi_pool(g: Draft, node: ir.Node) -> list[Value]:
    rois, (height, width) = operand(node, 1), attribute(node, "pooled_shape")
    pooled, _ = ops.roi_pool(
        g,
        operand(node, 0),
        g.op("Gather", rois, [1, 2, 3, 4], axis=1),
        batch_indices=g.op("Cast", g.op("Gather", rois, 0, axis=1), to=ir.DataType.INT64),
        spatial_scale=attribute(node, "spatial_scale", 1.0),
        pooled_height=height,
        pooled_width=width,
    )
    return [pooled]


@rule("NonMaxSuppression", does="NonMaxSuppression -> ai.detops.NonMaxSuppression")
def non_max_suppression(g: Draft, node: ir.Node) -> list[Value]:
    limits = (optional(node, index) for index in (2, 3, 4))
    is_centred = bool(attribute(node, "center_point_box", 0))
    return [
        ops.non_max_suppression(g, operand(node, 0), operand(node, 1), *limits, center_point_box=is_centred)
    ]
