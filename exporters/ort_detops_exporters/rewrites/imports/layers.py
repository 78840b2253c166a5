"""The layers of mmdeploy and mmcv."""

from typing import Any

import onnx_ir as ir

from ort_detops import ops
from ort_detops.graph import Value

from ..draft import Draft
from ..matching import optional, rank
from ..rule import CannotReplace, rule
from .nodes import as_declared, first_of, inputs, number

_GRID_SAMPLE_OPSET, _VOLUMES_OPSET = 16, 20


def _grid(node: ir.Node) -> dict[str, Any]:
    return {
        "pooled_height": number(node, int, "output_height"),
        "pooled_width": number(node, int, "output_width"),
        "sampling_ratio": max(number(node, int, "sampling_ratio", default=0), 0),
        "aligned": bool(number(node, int, "aligned", default=1)),
    }


def _boxes_and_images(g: Draft, rois: Value, width: int) -> dict[str, Any]:
    """A row is its image, and then the box."""
    images = g.op("Cast", g.op("Gather", rois, 0, axis=1), to=ir.DataType.INT64)
    return {"boxes": g.op("Gather", rois, list(range(1, width + 1)), axis=1), "batch_indices": images}


@rule("MMCVRoiAlign", does="MMCVRoiAlign -> ai.detops.RoiAlign")
def roi_align(g: Draft, node: ir.Node) -> list[Value]:
    x, rois = inputs(node, 2)
    grid, mode = _grid(node), first_of(node, "mode", "pool_mode", default="avg")
    if mode not in ("avg", "max") or (mode == "max" and not grid["sampling_ratio"]):
        raise CannotReplace(f"its mode is {mode!r}; known are avg, and max with a fixed sampling_ratio")
    window = [grid["sampling_ratio"]] * 2
    if mode == "max":  # Unlike ONNX's, it is the largest of the samples. So each gets a bin of its own.
        grid |= {side: grid[side] * window[0] for side in ("pooled_height", "pooled_width")} | {
            "sampling_ratio": 1
        }
    scale = number(node, float, "spatial_scale", default=1)
    pooled = ops.roi_align(g, x, **_boxes_and_images(g, rois, 4), spatial_scale=scale, **grid)
    return as_declared(g, node, [pooled if mode == "avg" else _window_maxima(g, pooled, grid, window[0])])


def _window_maxima(g: Draft, pooled: Value, grid: dict[str, Any], side: int) -> Value:
    shape = [0, 0, grid["pooled_height"] // side, side, grid["pooled_width"] // side, side]
    return g.op("ReduceMax", g.op("Reshape", pooled, shape), axes=[3, 5], keepdims=0)


@rule("MMCVMultiLevelRoiAlign", does="MMCVMultiLevelRoiAlign -> ai.detops.MultiLevelRoiAlign")
def multi_level_roi_align(g: Draft, node: ir.Node) -> list[Value]:
    rois, *maps = inputs(node, max(len(node.inputs), 2))
    strides = first_of(node, "featmap_strides")
    if not isinstance(strides, list | tuple) or not all(
        isinstance(s, int | float) and s > 0 for s in strides
    ):
        raise CannotReplace(f"its featmap_strides must be positive numbers, got {strides!r}")
    factor = number(node, float, "roi_scale_factor", default=1)
    if number(node, int, "pool_mode", default=1) != 1 or (factor > 0 and factor != 1):
        raise CannotReplace("only its average of boxes that are not rescaled is known")
    pooled = ops.multi_level_roi_align(
        g,
        maps,
        **_boxes_and_images(g, rois, 4),
        spatial_scales=[1 / stride for stride in strides[: len(maps)]],
        min_level=0,
        refer_level=0,
        refer_scale=number(node, float, "finest_scale", default=56),
        **_grid(node),
    )
    return as_declared(g, node, [pooled])


@rule("MMCVRoIAlignRotated", does="MMCVRoIAlignRotated -> ai.detops.RotatedRoiAlign")
def rotated_roi_align(g: Draft, node: ir.Node) -> list[Value]:
    x, rois = inputs(node, 2)
    given = _boxes_and_images(g, rois, 5)
    if not number(node, int, "clockwise", default=0):
        given["boxes"] = g.op("Mul", given["boxes"], [1.0, 1.0, 1.0, 1.0, -1.0])
    scale = number(node, float, "spatial_scale", default=1)
    return as_declared(g, node, [ops.rotated_roi_align(g, x, **given, spatial_scale=scale, **_grid(node))])


def _pair(node: ir.Node, name: str, default: int) -> list[int]:
    """mmdeploy writes each padding twice."""
    value = first_of(node, name, default=default)
    sizes = list(value) if isinstance(value, list | tuple) else [value]
    if len(sizes) == 4 and sizes[::2] == sizes[1::2]:
        return sizes[::2]
    return sizes * 2 if len(sizes) == 1 else sizes


@rule("MMCVDeformConv2d", "MMCVModulatedDeformConv2d", does="mmcv's DeformConv2d -> ai.detops.DeformableConv")
def deformable_conv(g: Draft, node: ir.Node) -> list[Value]:
    has_mask = "Modulated" in node.op_type
    x, offset, *mask, weight = inputs(node, 3 + has_mask)
    result = ops.deformable_conv(
        g,
        x,
        offset,
        weight,
        mask[0] if mask else None,
        optional(node, 3 + has_mask),
        strides=_pair(node, "stride", 1),
        paddings=_pair(node, "padding", 0),
        dilations=_pair(node, "dilation", 1),
        groups=number(node, int, "groups", "group", default=1),
        deformable_groups=number(
            node, int, "deform_groups", "deformable_groups", "deformable_group", default=1
        ),
    )
    return as_declared(g, node, [result])


@rule("grid_sampler", does="grid_sampler -> GridSample")
def grid_sampler(g: Draft, node: ir.Node) -> list[Value]:
    x, grid = inputs(node, 2)
    modes = (
        ("linear", "nearest", "cubic") if g.opset >= _VOLUMES_OPSET else ("bilinear", "nearest", "bicubic")
    )
    mode, padding = (number(node, int, name, default=0) for name in ("interpolation_mode", "padding_mode"))
    if not {mode, padding} <= {0, 1, 2}:
        raise CannotReplace("its interpolation_mode and padding_mode must be 0, 1 or 2")
    if rank(x) == 5 and g.opset < _VOLUMES_OPSET:
        raise CannotReplace(f"it samples a volume, which takes opset {_VOLUMES_OPSET}")
    settings: dict[str, Any] = {
        "mode": modes[mode],
        "padding_mode": ("zeros", "border", "reflection")[padding],
        "align_corners": number(node, int, "align_corners", default=0),
    }
    if g.opset >= _GRID_SAMPLE_OPSET:
        return as_declared(g, node, [g.op("GridSample", x, grid, **settings)])
    # ONNX Runtime has the same op in a domain of its own, which suits any opset.
    g.ir_model.opset_imports.setdefault("com.microsoft", 1)
    attributes = {each.name: each for each in ir.convenience.convert_attributes(settings)}
    g.body.append(sampling := g.new_node("com.microsoft", "GridSample", [x, grid], attributes, 1))
    sampling.outputs[0].type, sampling.outputs[0].shape = x.type, ir.Shape([None] * 4)
    return as_declared(g, node, [sampling.outputs[0]])


@rule("GatherTopk", does="GatherTopk -> GatherND")
def gather_top_k(g: Draft, node: ir.Node) -> list[Value]:
    """Each image's own rows: [N, M, ...] and [N, K] give [N, K, ...]."""
    x, picked = inputs(node, 2)
    if rank(picked) not in (None, 2):
        raise CannotReplace("its indices must have two axes")
    picked = g.op("Unsqueeze", g.op("Cast", picked, to=ir.DataType.INT64), axes=[2])
    shape = g.op("Shape", picked)
    images = g.op("Expand", g.op("Reshape", g.op("Range", 0, g.op("Gather", shape, 0), 1), [-1, 1, 1]), shape)
    return as_declared(g, node, [g.op("GatherND", x, g.op("Concat", images, picked, axis=2))])
