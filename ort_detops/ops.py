"""Builders: each adds one checked `ai.detops` node to a graph.

Generated from ort_detops/domain by `python -m tools.generate`; do not edit.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ort_detops._calls import add_node
from ort_detops.graph import Graph, Operand, Value


def box_coder(
    g: Graph,
    targets: Operand,
    priors: Operand,
    prior_variances: Operand | None = None,
    *,
    code_type: Literal["encode", "decode"],
    axis: int = 0,
    variance: Sequence[float] = (),
    box_normalized: bool = True,
) -> Value:
    """Encode boxes as deltas from priors, or decode deltas.

    Args:
        targets: [R, 4] or [R, K, 4], float32 or float16. Boxes to encode, or deltas to decode.
        priors: [M, 4], float32 or float16. The boxes that deltas are relative to.
        prior_variances: [M, 4], float32 or float16. Factors for each prior's deltas.
        code_type: The direction.
        axis: Decoding uses prior j for element (i, j) if 0, and prior i if 1.
        variance: Four factors for all priors. With neither, they are 1.
        box_normalized: Encode and decode with o = 0; otherwise o = 1.

    Returns:
        out: [R, K, 4] or [R, M, 4], as `targets`. Decoded boxes, or encoded deltas.
    """
    out: Value = add_node(
        g,
        "BoxCoder",
        {"targets": targets, "priors": priors, "prior_variances": prior_variances},
        {"code_type": code_type, "axis": axis, "variance": variance, "box_normalized": box_normalized},
    )[0]
    return out


def box_clip(
    g: Graph,
    boxes: Operand,
    image_info: Operand,
    counts: Operand | None = None,
    *,
    trust_counts: bool = False,
) -> Value:
    """Clip boxes to their images, at the size they had before resizing.

    Args:
        boxes: [R, 4] or [R, C, 4], float32 or float16. Grouped by image.
        image_info: [N, 3], float32 or float16. Height, width and scale of the resized images.
        counts: [N], int32 or int64. Rows of `boxes` in each image. Without it there is one image.
        trust_counts: Let CUDA skip its check of `counts`, and the wait for it. Wrong ones then give any
            result.

    Returns:
        out: [R, C, 4] or [R, 4], as `boxes`. The clipped boxes.
    """
    out: Value = add_node(
        g,
        "BoxClip",
        {"boxes": boxes, "image_info": image_info, "counts": counts},
        {"trust_counts": trust_counts},
    )[0]
    return out


class BoxDecoderAndAssignResult(NamedTuple):
    decoded: Value
    assigned: Value


def box_decoder_and_assign(
    g: Graph, priors: Operand, variance: Operand, deltas: Operand, scores: Operand, *, box_clip: float = 4.135
) -> BoxDecoderAndAssignResult:
    """Decode a box for each class and pick the best foreground one, as Cascade R-CNN does.

    Args:
        priors: [R, 4], float32 or float16. The proposals.
        variance: [4], float32 or float16. Factors for the deltas.
        deltas: [R, 4*C], float32 or float16. Four for each class.
        scores: [R, C], float32 or float16. Class 0 is the background.
        box_clip: Cap on the argument of `exp`.

    Returns:
        decoded: [R, 4*C], as `priors`. Each class's box.
        assigned: [R, 4], as `priors`. The best class's box.
    """
    return BoxDecoderAndAssignResult(
        *add_node(
            g,
            "BoxDecoderAndAssign",
            {"priors": priors, "variance": variance, "deltas": deltas, "scores": scores},
            {"box_clip": box_clip},
        )
    )


def iou_similarity(g: Graph, boxes: Operand, others: Operand, *, box_normalized: bool = True) -> Value:
    """The intersection over union of every pair of boxes.

    Args:
        boxes: [R, 4], float32 or float16. Usually the ground truth of a whole batch.
        others: [M, 4], float32 or float16. Usually priors.
        box_normalized: Use o = 0; otherwise o = 1.

    Returns:
        iou: [R, M], as `boxes`. For each pair.
    """
    out: Value = add_node(
        g, "IouSimilarity", {"boxes": boxes, "others": others}, {"box_normalized": box_normalized}
    )[0]
    return out


class YoloBoxResult(NamedTuple):
    boxes: Value
    scores: Value


def yolo_box(
    g: Graph,
    x: Operand,
    image_size: Operand,
    *,
    anchors: Sequence[int],
    class_num: int,
    conf_thresh: float = 0.01,
    downsample_ratio: int = 32,
    clip_bbox: bool = True,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> YoloBoxResult:
    """Decode one YOLOv3 head into boxes and class scores.

    Args:
        x: [N, D, H, W], float32 or float16. The head's output.
        image_size: [N, 2], int32 or int64. Height and width that the boxes are scaled to.
        anchors: Width, height, width, ... in pixels of the network's input.
        class_num: Classes.
        conf_thresh: The lowest confidence to decode.
        downsample_ratio: Input pixels per cell.
        clip_bbox: Raise x1 to 0 and lower x2 to width - 1.
        scale_x_y: How far a centre can reach, in cells.
        iou_aware: The head also predicts IoU.
        iou_aware_factor: The weight of that IoU.

    Returns:
        boxes: [N, M, 4], as `x`. By anchor, row and column.
        scores: [N, M, class_num], as `x`. For each box and class.
    """
    return YoloBoxResult(
        *add_node(
            g,
            "YoloBox",
            {"x": x, "image_size": image_size},
            {
                "anchors": anchors,
                "class_num": class_num,
                "conf_thresh": conf_thresh,
                "downsample_ratio": downsample_ratio,
                "clip_bbox": clip_bbox,
                "scale_x_y": scale_x_y,
                "iou_aware": iou_aware,
                "iou_aware_factor": iou_aware_factor,
            },
        )
    )


def channels_last_conv(
    g: Graph,
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    residual: Operand | None = None,
    *,
    strides: Sequence[int] = (1, 1),
    pads: Sequence[int] = (0, 0, 0, 0),
    depthwise: bool = False,
    activation: Literal["none", "relu", "relu6", "leaky_relu", "hard_swish", "swish"] = "none",
    alpha: float = 0.01,
    residual_last: bool = False,
) -> Value:
    """Convolve maps that have their channels last, add a residual, and activate. Runs on the CPU only.

    Args:
        x: [N, H, W, C], float32 or float16. Feature maps.
        weight: [O, G, KH, KW], float32 or float16. As for `Conv`. G is C, or 1 with `depthwise`.
        bias: [O], float32 or float16. Added to each output channel.
        residual: [N, OH, OW, O], float32 or float16. Added to the output.
        strides: Height, width.
        pads: Top, left, bottom, right.
        depthwise: Each channel has a filter of its own.
        activation: See the table.
        alpha: The slope of `leaky_relu`.
        residual_last: Add `residual` after the activation.

    Returns:
        out: [N, OH, OW, O], as `x`. The result.
    """
    out: Value = add_node(
        g,
        "ChannelsLastConv",
        {"x": x, "weight": weight, "bias": bias, "residual": residual},
        {
            "strides": strides,
            "pads": pads,
            "depthwise": depthwise,
            "activation": activation,
            "alpha": alpha,
            "residual_last": residual_last,
        },
    )[0]
    return out


def channels_last_separable_conv(
    g: Graph,
    x: Operand,
    depthwise_weight: Operand,
    weight: Operand,
    depthwise_bias: Operand | None = None,
    bias: Operand | None = None,
    residual: Operand | None = None,
    *,
    strides: Sequence[int] = (1, 1),
    pads: Sequence[int] = (0, 0, 0, 0),
    depthwise_activation: Literal["none", "relu", "relu6", "leaky_relu", "hard_swish", "swish"] = "none",
    depthwise_alpha: float = 0.01,
    activation: Literal["none", "relu", "relu6", "leaky_relu", "hard_swish", "swish"] = "none",
    alpha: float = 0.01,
    residual_last: bool = False,
) -> Value:
    """A depthwise convolution and a 1 x 1 convolution of its result. Runs on the CPU only.

    Args:
        x: [N, H, W, C], float32 or float16. Feature maps.
        depthwise_weight: [C, 1, KH, KW], float32 or float16. A filter for each channel.
        weight: [O, C, 1, 1], float32 or float16. The filters of the second convolution.
        depthwise_bias: [C], float32 or float16. Added to each channel of the first result.
        bias: [O], float32 or float16. Added to each output channel.
        residual: [N, OH, OW, O], float32 or float16. Added to the output.
        strides: Height, width.
        pads: Top, left, bottom, right.
        depthwise_activation: Applied to the first result.
        depthwise_alpha: Its slope, if it is `leaky_relu`.
        activation: Applied to the output.
        alpha: Its slope, if it is `leaky_relu`.
        residual_last: Add `residual` after the activation.

    Returns:
        out: [N, OH, OW, O], as `x`. The result.
    """
    out: Value = add_node(
        g,
        "ChannelsLastSeparableConv",
        {
            "x": x,
            "depthwise_weight": depthwise_weight,
            "weight": weight,
            "depthwise_bias": depthwise_bias,
            "bias": bias,
            "residual": residual,
        },
        {
            "strides": strides,
            "pads": pads,
            "depthwise_activation": depthwise_activation,
            "depthwise_alpha": depthwise_alpha,
            "activation": activation,
            "alpha": alpha,
            "residual_last": residual_last,
        },
    )[0]
    return out


def channels_last_group_norm(
    g: Graph,
    x: Operand,
    scale: Operand,
    bias: Operand,
    *,
    groups: int,
    epsilon: float = 1e-05,
    activation: Literal["none", "relu", "relu6", "leaky_relu", "hard_swish", "swish"] = "none",
    alpha: float = 0.01,
) -> Value:
    """Normalise groups of channels of maps that have their channels last, and activate. Runs on the CPU only.

    Args:
        x: [N, H, W, C], float32 or float16. Feature maps.
        scale: [C], float32 or float16. A factor for each channel.
        bias: [C], float32 or float16. Added to each channel.
        groups: How many groups the channels form.
        epsilon: Added to the variance.
        activation: Applied to the output.
        alpha: The slope of `leaky_relu`.

    Returns:
        out: [N, H, W, C], as `x`. The result.
    """
    out: Value = add_node(
        g,
        "ChannelsLastGroupNorm",
        {"x": x, "scale": scale, "bias": bias},
        {"groups": groups, "epsilon": epsilon, "activation": activation, "alpha": alpha},
    )[0]
    return out


def channels_last_pool(
    g: Graph,
    x: Operand,
    *,
    mode: Literal["max", "mean"],
    kernel: Sequence[int] = (1, 1),
    strides: Sequence[int] = (1, 1),
    pads: Sequence[int] = (0, 0, 0, 0),
    whole_map: bool = False,
) -> Value:
    """Pool maps that have their channels last. Runs on the CPU only.

    Args:
        x: [N, H, W, C], float32 or float16. Feature maps.
        mode: What is taken of a window.
        kernel: Height, width.
        strides: Height, width.
        pads: Top, left, bottom, right.
        whole_map: Pool each map as one window.

    Returns:
        out: [N, OH, OW, C], as `x`. The result.
    """
    out: Value = add_node(
        g,
        "ChannelsLastPool",
        {"x": x},
        {"mode": mode, "kernel": kernel, "strides": strides, "pads": pads, "whole_map": whole_map},
    )[0]
    return out


class CheckImageResult(NamedTuple):
    checked: Value
    orientation: Value


def check_image(g: Graph, encoded: Operand, *, max_pixels: int = 67108864) -> CheckImageResult:
    """Make a JPEG or PNG file safe for `DecodeImage` of onnxruntime-extensions. Runs on the CPU only.

    Args:
        encoded: [L], uint8. The file.
        max_pixels: The largest width times height.

    Returns:
        checked: [K], uint8. The same picture, without metadata and stray bytes.
        orientation: [1], int32. From EXIF, 1 to 8. It is 1 if the file has none.
    """
    return CheckImageResult(*add_node(g, "CheckImage", {"encoded": encoded}, {"max_pixels": max_pixels}))


def prepare_image(
    g: Graph,
    pixels: Operand,
    size: Operand | None = None,
    scale: Operand | None = None,
    pads: Operand | None = None,
    *,
    interpolation: Literal[
        "nearest",
        "linear",
        "cubic",
        "area",
        "lanczos",
        "pillow_nearest",
        "pillow_linear",
        "pillow_cubic",
        "pillow_lanczos",
    ] = "linear",
    round_levels: bool = True,
    channels: Sequence[int] = (0, 1, 2),
    mean: Sequence[float] = (0.0, 0.0, 0.0),
    std: Sequence[float] = (1.0, 1.0, 1.0),
    fill: Sequence[float] = (0.0, 0.0, 0.0),
) -> Value:
    """Turn an image's pixels into a network's input: resize, order the channels, normalise and pad.

    Args:
        pixels: [H, W, C], uint8. One image of 1 to 4 channels, such as grey, RGB, BGR or BGRA.
        size: [2], int32 or int64. Height and width after resizing.
        scale: [2], float64. Factors for the height and the width, from 1 / 32,768.
        pads: [4], int32 or int64. Pixels to add above, to the left, below and to the right.
        interpolation: See the table.
        round_levels: Round the resized pixels to whole levels from 0 to 255, halves to even, as an 8-bit
            image holds them. False suits code that converts to float before it resizes.
        channels: The channel of `pixels` for each plane.
        mean: For each plane, in levels.
        std: For each plane, in levels.
        fill: Each plane's padding. It is not normalised.

    Returns:
        image: [1, 3, OH, OW], float32. A batch of one.
    """
    out: Value = add_node(
        g,
        "PrepareImage",
        {"pixels": pixels, "size": size, "scale": scale, "pads": pads},
        {
            "interpolation": interpolation,
            "round_levels": round_levels,
            "channels": channels,
            "mean": mean,
            "std": std,
            "fill": fill,
        },
    )[0]
    return out


def interpolate(
    g: Graph,
    x: Operand,
    size_tensor: Operand | None = None,
    scale_tensor: Operand | None = None,
    *,
    mode: Literal["nearest", "linear", "cubic"],
    size: Sequence[int] = (),
    scale: Sequence[float] = (),
    align_corners: bool = False,
    half_pixel: bool = True,
    step_from_scale: bool = True,
    channels_last: bool = False,
) -> Value:
    """Resize one, two or three spatial axes.

    Args:
        x: [B, C, W] or [B, C, H, W] or [B, C, D, H, W], float32 or float16. With `channels_last`, C comes
            last.
        size_tensor: [S], int32 or int64. The output size of each spatial axis.
        scale_tensor: [F], float32 or float16. One scale for all spatial axes, or one for each.
        mode: See the table.
        size: The output size of each spatial axis.
        scale: One scale for all spatial axes, or one for each.
        align_corners: Map the first and last cells onto each other.
        half_pixel: For `linear`: Paddle's `align_mode` 0. False is `align_mode` 1.
        step_from_scale: As Paddle's v2 ops do. Its v1 ops always step by in / out.
        channels_last: The layout is NWC, NHWC or NDHWC.

    Returns:
        out: [B, C, W'] or [B, C, H', W'] or [B, C, D', H', W'], as `x`. In the layout of `x`.
    """
    out: Value = add_node(
        g,
        "Interpolate",
        {"x": x, "size_tensor": size_tensor, "scale_tensor": scale_tensor},
        {
            "mode": mode,
            "size": size,
            "scale": scale,
            "align_corners": align_corners,
            "half_pixel": half_pixel,
            "step_from_scale": step_from_scale,
            "channels_last": channels_last,
        },
    )[0]
    return out


def deformable_conv(
    g: Graph,
    x: Operand,
    offset: Operand,
    weight: Operand,
    mask: Operand | None = None,
    bias: Operand | None = None,
    *,
    strides: Sequence[int] = (1, 1),
    paddings: Sequence[int] = (0, 0),
    dilations: Sequence[int] = (1, 1),
    groups: int = 1,
    deformable_groups: int = 1,
) -> Value:
    """Convolve with a kernel whose taps move by learned offsets.

    Args:
        x: [N, C, H, W], float32 or float16. Feature maps.
        offset: [N, deformable_groups*2*KH*KW, OH, OW], float32 or float16. dy and dx for each tap.
        weight: [O, G, KH, KW], float32 or float16. G is C / groups.
        mask: [N, deformable_groups*KH*KW, OH, OW], float32 or float16. A factor for each tap. Without it,
            1.
        bias: [O], float32 or float16. Added to each output channel.
        strides: Height, width.
        paddings: Height, width, on both sides.
        dilations: Height, width.
        groups: Groups of the convolution.
        deformable_groups: D.

    Returns:
        out: [N, O, OH, OW], as `x`. The convolution.
    """
    out: Value = add_node(
        g,
        "DeformableConv",
        {"x": x, "offset": offset, "weight": weight, "mask": mask, "bias": bias},
        {
            "strides": strides,
            "paddings": paddings,
            "dilations": dilations,
            "groups": groups,
            "deformable_groups": deformable_groups,
        },
    )[0]
    return out


class GenerateProposalsResult(NamedTuple):
    boxes: Value
    scores: Value
    counts: Value


def generate_proposals(
    g: Graph,
    scores: Operand,
    deltas: Operand,
    image_info: Operand,
    anchors: Operand,
    variances: Operand | None = None,
    *,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_threshold: float = 0.7,
    min_size: float = 0.0,
    eta: float = 1.0,
    pixel_offset: bool = False,
    padded: bool = False,
) -> GenerateProposalsResult:
    """Turn an RPN's scores and deltas into the best boxes of each image.

    Args:
        scores: [N, A, H, W], float32 or float16. Objectness.
        deltas: [N, 4*A, H, W], float32 or float16. Channel 4a + k is delta k of anchor a.
        image_info: [N, I], float32 or float16. Height, width and optionally scale, which is otherwise 1.
        anchors: [H, W, A, 4] or [H*W*A, 4], float32 or float16. In pixels.
        variances: [H, W, A, 4] or [H*W*A, 4], float32 or float16. Factors for the deltas. Without it they
            are 1.
        pre_nms_top_n: Anchors to decode; all if 0 or less.
        post_nms_top_n: Boxes to keep; all if 0 or less.
        nms_threshold: The largest IoU that survives.
        min_size: The shortest side to keep.
        eta: Below 1, shrinks the threshold after each kept box.
        pixel_offset: Use o = 1.
        padded: Give each image `post_nms_top_n` rows, the unused ones zero.

    Returns:
        boxes: [R, 4], as `scores`. Grouped by image, then by score.
        scores: [R, 1], as `scores`. The score of each box.
        counts: [N], int32. Boxes in each image.
    """
    return GenerateProposalsResult(
        *add_node(
            g,
            "GenerateProposals",
            {
                "scores": scores,
                "deltas": deltas,
                "image_info": image_info,
                "anchors": anchors,
                "variances": variances,
            },
            {
                "pre_nms_top_n": pre_nms_top_n,
                "post_nms_top_n": post_nms_top_n,
                "nms_threshold": nms_threshold,
                "min_size": min_size,
                "eta": eta,
                "pixel_offset": pixel_offset,
                "padded": padded,
            },
        )
    )


class DistributeFpnProposalsResult(NamedTuple):
    restore_index: Value
    level_counts: Value
    level_boxes: list[Value]


def distribute_fpn_proposals(
    g: Graph,
    boxes: Operand,
    counts: Operand | None = None,
    *,
    max_level: int = 5,
    min_level: int = 2,
    refer_level: int = 4,
    refer_scale: float = 224.0,
    pixel_offset: bool = False,
    trust_counts: bool = False,
) -> DistributeFpnProposalsResult:
    """Send each box to the pyramid level that suits its size.

    Args:
        boxes: [R, 4], float32 or float16. In pixels, grouped by image.
        counts: [N], int32 or int64. Rows of `boxes` in each image. Without it there is one image.
        max_level: The coarsest level.
        min_level: The finest level.
        refer_level: The level of a box whose side is `refer_scale`.
        refer_scale: In pixels.
        pixel_offset: Use o = 1 for areas.
        trust_counts: Let CUDA skip its check of `counts`, and the wait for it. Wrong ones then give any
            result.

    Returns:
        restore_index: [R, 1], int32. Where each input row lies in the concatenated levels.
        level_counts: [L, N], int32. Boxes in each image, for each level.
        level_boxes: [R_l, 4], list, each as `boxes`. The boxes of each level.
    """
    return DistributeFpnProposalsResult(
        *add_node(
            g,
            "DistributeFpnProposals",
            {"boxes": boxes, "counts": counts},
            {
                "max_level": max_level,
                "min_level": min_level,
                "refer_level": refer_level,
                "refer_scale": refer_scale,
                "pixel_offset": pixel_offset,
                "trust_counts": trust_counts,
            },
        )
    )


class CollectFpnProposalsResult(NamedTuple):
    boxes: Value
    counts: Value


def collect_fpn_proposals(
    g: Graph,
    boxes: Sequence[Operand],
    scores: Sequence[Operand],
    counts: Sequence[Operand],
    *,
    post_nms_top_n: int,
    per_image: bool = False,
    stable: bool = False,
    padded_levels: bool = False,
    trust_counts: bool = False,
) -> CollectFpnProposalsResult:
    """Merge the proposals of all levels, and keep the best.

    Args:
        boxes: [R_l, 4], list, each float32 or float16. Each level's boxes, grouped by image.
        scores: [R_l, 1], list, each float32 or float16. Each level's scores.
        counts: [N], list, each int32 or int64. Each level's rows in each image.
        post_nms_top_n: Boxes to keep.
        per_image: Keep `post_nms_top_n` for each image.
        stable: See above. It goes with `per_image`.
        padded_levels: Each image has as many rows of a level, and only the first `counts` are real.
        trust_counts: Let CUDA skip its check of `counts`, and the wait for it. Wrong ones then give any
            result.

    Returns:
        boxes: [K, 4], as `boxes`. Grouped by image, then by score.
        counts: [N], int32. Boxes in each image.
    """
    return CollectFpnProposalsResult(
        *add_node(
            g,
            "CollectFpnProposals",
            {"boxes": boxes, "scores": scores, "counts": counts},
            {
                "post_nms_top_n": post_nms_top_n,
                "per_image": per_image,
                "stable": stable,
                "padded_levels": padded_levels,
                "trust_counts": trust_counts,
            },
        )
    )


def roi_align(
    g: Graph,
    x: Operand,
    boxes: Operand,
    counts: Operand | None = None,
    batch_indices: Operand | None = None,
    *,
    mode: Literal["average", "max"] = "average",
    spatial_scale: float = 1.0,
    pooled_height: int,
    pooled_width: int,
    sampling_ratio: int = 0,
    aligned: bool = True,
    trust_counts: bool = False,
) -> Value:
    """Average bilinear samples of each box onto a grid.

    Args:
        x: [N, C, H, W], float32 or float16. Feature maps.
        boxes: [R, 4], float32 or float16. In image pixels, grouped by image.
        counts: [N], int32 or int64. Rows of `boxes` in each image. Without it there is one image.
        batch_indices: [R], int32 or int64. In place of `counts`: each box's image. Boxes may then be in any
            order.
        mode: How a bin's samples are combined.
        spatial_scale: Cells of the map per image pixel.
        pooled_height: Rows of the grid.
        pooled_width: Columns of the grid.
        sampling_ratio: Samples along a bin's side; 0 adapts to the box.
        aligned: Move scaled boxes back by half a cell.
        trust_counts: Let CUDA skip its check of `counts`, and the wait for it. Wrong ones then give any
            result.

    Returns:
        out: [R, C, pooled_height, pooled_width], as `x`. One grid per box.
    """
    out: Value = add_node(
        g,
        "RoiAlign",
        {"x": x, "boxes": boxes, "counts": counts, "batch_indices": batch_indices},
        {
            "mode": mode,
            "spatial_scale": spatial_scale,
            "pooled_height": pooled_height,
            "pooled_width": pooled_width,
            "sampling_ratio": sampling_ratio,
            "aligned": aligned,
            "trust_counts": trust_counts,
        },
    )[0]
    return out


def multi_level_roi_align(
    g: Graph,
    maps: Sequence[Operand],
    boxes: Operand,
    counts: Operand | None = None,
    batch_indices: Operand | None = None,
    *,
    spatial_scales: Sequence[float],
    level_formula: Literal["paddle", "torchvision"] = "paddle",
    pooled_height: int,
    pooled_width: int,
    sampling_ratio: int = 0,
    aligned: bool = True,
    min_level: int = 2,
    refer_level: int = 4,
    refer_scale: float = 224.0,
    pixel_offset: bool = False,
    trust_counts: bool = False,
) -> Value:
    """Pool each box from the pyramid level that suits its size.

    Args:
        maps: [N, C, H_l, W_l], list, each float32 or float16. Feature maps, finest first.
        boxes: [R, 4], float32 or float16. In image pixels, grouped by image.
        counts: [N], int32 or int64. Rows of `boxes` in each image. Without it there is one image.
        batch_indices: [R], int32 or int64. In place of `counts`: each box's image. Boxes may then be in any
            order.
        spatial_scales: Cells per image pixel, for each map.
        level_formula: Whose rounding picks the level.
        pooled_height: Rows of the grid.
        pooled_width: Columns of the grid.
        sampling_ratio: Samples along a bin's side; 0 adapts to the box.
        aligned: Move scaled boxes back by half a cell.
        min_level: The finest level.
        refer_level: The level of a box whose side is `refer_scale`.
        refer_scale: In pixels.
        pixel_offset: Use o = 1 for areas.
        trust_counts: Let CUDA skip its check of `counts`, and the wait for it. Wrong ones then give any
            result.

    Returns:
        out: [R, C, pooled_height, pooled_width], as `maps`. One grid per box, in the order of `boxes`.
    """
    out: Value = add_node(
        g,
        "MultiLevelRoiAlign",
        {"maps": maps, "boxes": boxes, "counts": counts, "batch_indices": batch_indices},
        {
            "spatial_scales": spatial_scales,
            "level_formula": level_formula,
            "pooled_height": pooled_height,
            "pooled_width": pooled_width,
            "sampling_ratio": sampling_ratio,
            "aligned": aligned,
            "min_level": min_level,
            "refer_level": refer_level,
            "refer_scale": refer_scale,
            "pixel_offset": pixel_offset,
            "trust_counts": trust_counts,
        },
    )[0]
    return out


class RoiPoolResult(NamedTuple):
    out: Value
    argmax: Value


def roi_pool(
    g: Graph,
    x: Operand,
    boxes: Operand,
    counts: Operand | None = None,
    batch_indices: Operand | None = None,
    *,
    spatial_scale: float = 1.0,
    pooled_height: int,
    pooled_width: int,
    trust_counts: bool = False,
) -> RoiPoolResult:
    """Take the maximum of each bin of each box.

    Args:
        x: [N, C, H, W], float32 or float16. Feature maps.
        boxes: [R, 4], float32 or float16. In image pixels, grouped by image.
        counts: [N], int32 or int64. Rows of `boxes` in each image. Without it there is one image.
        batch_indices: [R], int32 or int64. In place of `counts`: each box's image. Boxes may then be in any
            order.
        spatial_scale: Cells of the map per image pixel.
        pooled_height: Rows of the grid.
        pooled_width: Columns of the grid.
        trust_counts: Let CUDA skip its check of `counts`, and the wait for it. Wrong ones then give any
            result.

    Returns:
        out: [R, C, pooled_height, pooled_width], as `x`. One grid per box.
        argmax: [R, C, pooled_height, pooled_width], int64. y * W + x of each maximum.
    """
    return RoiPoolResult(
        *add_node(
            g,
            "RoiPool",
            {"x": x, "boxes": boxes, "counts": counts, "batch_indices": batch_indices},
            {
                "spatial_scale": spatial_scale,
                "pooled_height": pooled_height,
                "pooled_width": pooled_width,
                "trust_counts": trust_counts,
            },
        )
    )


def psroi_pool(
    g: Graph,
    x: Operand,
    boxes: Operand,
    counts: Operand | None = None,
    batch_indices: Operand | None = None,
    *,
    output_channels: int,
    spatial_scale: float = 1.0,
    pooled_height: int,
    pooled_width: int,
    trust_counts: bool = False,
) -> Value:
    """Average each bin of each box in a channel of its own, as R-FCN does.

    Args:
        x: [N, C, H, W], float32 or float16. Feature maps.
        boxes: [R, 4], float32 or float16. In image pixels, grouped by image.
        counts: [N], int32 or int64. Rows of `boxes` in each image. Without it there is one image.
        batch_indices: [R], int32 or int64. In place of `counts`: each box's image. Boxes may then be in any
            order.
        output_channels: Channels of the result.
        spatial_scale: Cells of the map per image pixel.
        pooled_height: Rows of the grid.
        pooled_width: Columns of the grid.
        trust_counts: Let CUDA skip its check of `counts`, and the wait for it. Wrong ones then give any
            result.

    Returns:
        out: [R, output_channels, pooled_height, pooled_width], as `x`. One grid per box.
    """
    out: Value = add_node(
        g,
        "PsroiPool",
        {"x": x, "boxes": boxes, "counts": counts, "batch_indices": batch_indices},
        {
            "output_channels": output_channels,
            "spatial_scale": spatial_scale,
            "pooled_height": pooled_height,
            "pooled_width": pooled_width,
            "trust_counts": trust_counts,
        },
    )[0]
    return out


class AnchorGeneratorResult(NamedTuple):
    anchors: Value
    variances: Value


def anchor_generator(
    g: Graph,
    x: Operand,
    *,
    anchor_sizes: Sequence[float],
    aspect_ratios: Sequence[float],
    stride: Sequence[float] = (16.0, 16.0),
    variances: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    offset: float = 0.5,
) -> AnchorGeneratorResult:
    """Lay R-CNN anchors, in pixels, over a feature map.

    Args:
        x: [N, C, H, W], float32 or float16. The feature map.
        anchor_sizes: Sides of the square anchors, in pixels.
        aspect_ratios: Height over width.
        stride: Pixels per cell: width, height.
        variances: Repeated for every box.
        offset: Where in its cell a box is centred.

    Returns:
        anchors: [H, W, A, 4], as `x`. The anchors.
        variances: [H, W, A, 4], as `x`. `variances`, for each anchor.
    """
    return AnchorGeneratorResult(
        *add_node(
            g,
            "AnchorGenerator",
            {"x": x},
            {
                "anchor_sizes": anchor_sizes,
                "aspect_ratios": aspect_ratios,
                "stride": stride,
                "variances": variances,
                "offset": offset,
            },
        )
    )


class PriorBoxResult(NamedTuple):
    boxes: Value
    variances: Value


def prior_box(
    g: Graph,
    x: Operand,
    image: Operand,
    *,
    min_sizes: Sequence[float],
    max_sizes: Sequence[float] = (),
    aspect_ratios: Sequence[float] = (),
    flip: bool = False,
    min_max_aspect_ratios_order: bool = False,
    clip: bool = False,
    step_w: float = 0.0,
    step_h: float = 0.0,
    variances: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    offset: float = 0.5,
) -> PriorBoxResult:
    """Lay SSD priors, as fractions of the image, over a feature map.

    Args:
        x: [N, C, H, W], float32 or float16. The feature map.
        image: [IN, IC, IH, IW], float32 or float16. The network's input.
        min_sizes: Sides of the square priors, in pixels.
        max_sizes: None, or one for each min size.
        aspect_ratios: Width over height.
        flip: Also use the inverse of each ratio.
        min_max_aspect_ratios_order: Put the max square right after ratio 1, as Caffe does.
        clip: Clamp every coordinate to [0, 1].
        step_w: Pixels per column. If either step is 0, they are IW / W and IH / H.
        step_h: Pixels per row.
        variances: Repeated for every box.
        offset: Where in its cell a box is centred.

    Returns:
        boxes: [H, W, P, 4], as `x`. The priors.
        variances: [H, W, P, 4], as `x`. `variances`, for each prior.
    """
    return PriorBoxResult(
        *add_node(
            g,
            "PriorBox",
            {"x": x, "image": image},
            {
                "min_sizes": min_sizes,
                "max_sizes": max_sizes,
                "aspect_ratios": aspect_ratios,
                "flip": flip,
                "min_max_aspect_ratios_order": min_max_aspect_ratios_order,
                "clip": clip,
                "step_w": step_w,
                "step_h": step_h,
                "variances": variances,
                "offset": offset,
            },
        )
    )


class DensityPriorBoxResult(NamedTuple):
    boxes: Value
    variances: Value


def density_prior_box(
    g: Graph,
    x: Operand,
    image: Operand,
    *,
    fixed_sizes: Sequence[float],
    densities: Sequence[int],
    fixed_ratios: Sequence[float],
    flatten_to_2d: bool = False,
    clip: bool = False,
    step_w: float = 0.0,
    step_h: float = 0.0,
    variances: Sequence[float] = (0.1, 0.1, 0.2, 0.2),
    offset: float = 0.5,
) -> DensityPriorBoxResult:
    """Lay priors over a feature map, several shifted copies in each cell.

    Args:
        x: [N, C, H, W], float32 or float16. The feature map.
        image: [IN, IC, IH, IW], float32 or float16. The network's input.
        fixed_sizes: Sides of the square priors, in pixels.
        densities: Copies along each axis, for each size.
        fixed_ratios: Width over height.
        flatten_to_2d: Give the outputs their second form.
        clip: Clamp every coordinate to [0, 1].
        step_w: Pixels per column. If either step is 0, they are IW / W and IH / H.
        step_h: Pixels per row.
        variances: Repeated for every box.
        offset: Where in its cell a box is centred.

    Returns:
        boxes: [H, W, P, 4] or [H*W*P, 4], as `x`. The priors.
        variances: [H, W, P, 4] or [H*W*P, 4], as `x`. `variances`, for each prior.
    """
    return DensityPriorBoxResult(
        *add_node(
            g,
            "DensityPriorBox",
            {"x": x, "image": image},
            {
                "fixed_sizes": fixed_sizes,
                "densities": densities,
                "fixed_ratios": fixed_ratios,
                "flatten_to_2d": flatten_to_2d,
                "clip": clip,
                "step_w": step_w,
                "step_h": step_h,
                "variances": variances,
                "offset": offset,
            },
        )
    )


class MulticlassNmsResult(NamedTuple):
    detections: Value
    indices: Value
    counts: Value


def multiclass_nms(
    g: Graph,
    boxes: Operand,
    scores: Operand,
    counts: Operand | None = None,
    *,
    score_threshold: float,
    nms_top_k: int = -1,
    keep_top_k: int = -1,
    normalized: bool = True,
    background_label: int = -1,
    padded: bool = False,
    nms_threshold: float = 0.5,
    nms_eta: float = 1.0,
    trust_counts: bool = False,
) -> MulticlassNmsResult:
    """Run greedy NMS on each class of each image, and keep the best detections.

    Args:
        boxes: [N, M, B] or [R, C, B], float32 or float16. B is 4, unless they are polygons.
        scores: [N, C, M] or [R, C], float32 or float16. For each class and box.
        counts: [N], int32 or int64. Second form only: rows in each image. Without it there is one.
        score_threshold: A candidate must score above this.
        nms_top_k: Candidates per class; all if negative.
        keep_top_k: Detections per image; all if negative.
        normalized: Measure overlap with o = 0; otherwise o = 1.
        background_label: The class to skip; none if negative.
        padded: Give each image `keep_top_k` rows. Unused ones are 0, with -1 as label and index.
        nms_threshold: The largest IoU that survives.
        nms_eta: Below 1, shrinks the threshold after each kept box.
        trust_counts: Let CUDA skip its check of `counts`, and the wait for it. Wrong ones then give any
            result.

    Returns:
        detections: [K, 2+B], as `boxes`. Label, score and box, grouped by image.
        indices: [K, 1], int32. Where each row's box came from: image * M + box, or row * C + class.
        counts: [N], int32. Detections in each image.
    """
    return MulticlassNmsResult(
        *add_node(
            g,
            "MulticlassNms",
            {"boxes": boxes, "scores": scores, "counts": counts},
            {
                "score_threshold": score_threshold,
                "nms_top_k": nms_top_k,
                "keep_top_k": keep_top_k,
                "normalized": normalized,
                "background_label": background_label,
                "padded": padded,
                "nms_threshold": nms_threshold,
                "nms_eta": nms_eta,
                "trust_counts": trust_counts,
            },
        )
    )


class DecodeNmsResult(NamedTuple):
    detections: Value
    indices: Value
    counts: Value


def decode_nms(
    g: Graph,
    deltas: Operand,
    scores: Operand,
    priors: Operand,
    prior_variances: Operand | None = None,
    *,
    score_threshold: float,
    nms_top_k: int = -1,
    keep_top_k: int = -1,
    normalized: bool = True,
    background_label: int = -1,
    padded: bool = False,
    nms_threshold: float = 0.5,
    nms_eta: float = 1.0,
    variance: Sequence[float] = (),
    box_normalized: bool = True,
) -> DecodeNmsResult:
    """Decode boxes and suppress them, as SSD does.

    Args:
        deltas: [N, M, 4], float32 or float16. For each prior.
        scores: [N, C, M], float32 or float16. For each class and prior.
        priors: [M, 4], float32 or float16. The boxes that deltas are relative to.
        prior_variances: [M, 4], float32 or float16. Factors for each prior's deltas.
        score_threshold: A candidate must score above this.
        nms_top_k: Candidates per class; all if negative.
        keep_top_k: Detections per image; all if negative.
        normalized: Measure overlap with o = 0; otherwise o = 1.
        background_label: The class to skip; none if negative.
        padded: Give each image `keep_top_k` rows. Unused ones are 0, with -1 as label and index.
        nms_threshold: The largest IoU that survives.
        nms_eta: Below 1, shrinks the threshold after each kept box.
        variance: Four factors for all priors. With neither, they are 1.
        box_normalized: Encode and decode with o = 0; otherwise o = 1.

    Returns:
        detections: [K, 6], as `deltas`. Label, score and box, grouped by image.
        indices: [K, 1], int32. Where each row's box came from: image * M + box.
        counts: [N], int32. Detections in each image.
    """
    return DecodeNmsResult(
        *add_node(
            g,
            "DecodeNms",
            {"deltas": deltas, "scores": scores, "priors": priors, "prior_variances": prior_variances},
            {
                "score_threshold": score_threshold,
                "nms_top_k": nms_top_k,
                "keep_top_k": keep_top_k,
                "normalized": normalized,
                "background_label": background_label,
                "padded": padded,
                "nms_threshold": nms_threshold,
                "nms_eta": nms_eta,
                "variance": variance,
                "box_normalized": box_normalized,
            },
        )
    )


class MatrixNmsResult(NamedTuple):
    detections: Value
    indices: Value
    counts: Value


def matrix_nms(
    g: Graph,
    boxes: Operand,
    scores: Operand,
    *,
    post_threshold: float = 0.0,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    score_threshold: float,
    nms_top_k: int = -1,
    keep_top_k: int = -1,
    normalized: bool = True,
    background_label: int = -1,
    padded: bool = False,
) -> MatrixNmsResult:
    """Lower each box's score by its overlap with better boxes of its class, as SOLOv2 and PP-YOLO do.

    Args:
        boxes: [N, M, 4], float32 or float16. Shared by all classes.
        scores: [N, C, M], float32 or float16. For each class and box.
        post_threshold: A detection's new score must be above this.
        use_gaussian: Use the second formula.
        gaussian_sigma: Its factor.
        score_threshold: A candidate must score above this.
        nms_top_k: Candidates per class; all if negative.
        keep_top_k: Detections per image; all if negative.
        normalized: Measure overlap with o = 0; otherwise o = 1.
        background_label: The class to skip; none if negative.
        padded: Give each image `keep_top_k` rows. Unused ones are 0, with -1 as label and index.

    Returns:
        detections: [K, 6], as `boxes`. Label, score and box, grouped by image.
        indices: [K, 1], int32. Where each row's box came from: image * M + box.
        counts: [N], int32. Detections in each image.
    """
    return MatrixNmsResult(
        *add_node(
            g,
            "MatrixNms",
            {"boxes": boxes, "scores": scores},
            {
                "post_threshold": post_threshold,
                "use_gaussian": use_gaussian,
                "gaussian_sigma": gaussian_sigma,
                "score_threshold": score_threshold,
                "nms_top_k": nms_top_k,
                "keep_top_k": keep_top_k,
                "normalized": normalized,
                "background_label": background_label,
                "padded": padded,
            },
        )
    )


def nms(g: Graph, boxes: Operand, *, iou_threshold: float) -> Value:
    """Suppress boxes that are already sorted, best first.

    Args:
        boxes: [M, 4], float32 or float16. Best first.
        iou_threshold: The largest IoU that survives.

    Returns:
        keep: [K], int64. Rows that survive, ascending.
    """
    out: Value = add_node(g, "Nms", {"boxes": boxes}, {"iou_threshold": iou_threshold})[0]
    return out


def non_max_suppression(
    g: Graph,
    boxes: Operand,
    scores: Operand,
    max_output_boxes_per_class: Operand | None = None,
    iou_threshold: Operand | None = None,
    score_threshold: Operand | None = None,
    *,
    center_point_box: bool = False,
) -> Value:
    """Run greedy NMS on each class of each image, with the inputs and results of ONNX's op of this name.

    Args:
        boxes: [N, M, 4], float32 or float16. Shared by all classes.
        scores: [N, C, M], float32 or float16. For each class and box.
        max_output_boxes_per_class: [1] or [], int32 or int64. Without it, nothing is selected.
        iou_threshold: [1] or [], float32 or float16. The largest IoU that survives, from 0 to 1. Default 0.
        score_threshold: [1] or [], float32 or float16. A candidate must score above this.
        center_point_box: Boxes are `cx, cy, w, h`.

    Returns:
        selected_indices: [K, 3], int64. Image, class and box; by image, then class, then score.
    """
    out: Value = add_node(
        g,
        "NonMaxSuppression",
        {
            "boxes": boxes,
            "scores": scores,
            "max_output_boxes_per_class": max_output_boxes_per_class,
            "iou_threshold": iou_threshold,
            "score_threshold": score_threshold,
        },
        {"center_point_box": center_point_box},
    )[0]
    return out


class SoftNmsResult(NamedTuple):
    selected_indices: Value
    selected_scores: Value


def soft_nms(
    g: Graph,
    boxes: Operand,
    scores: Operand,
    *,
    method: Literal["linear", "gaussian", "hard"] = "linear",
    iou_threshold: float = 0.3,
    sigma: float = 0.5,
    pixel_offset: bool = False,
    score_threshold: float = 0.0,
    max_output_boxes_per_class: int = -1,
) -> SoftNmsResult:
    """Lower the scores of boxes that overlap a better one, in place of dropping them.

    Args:
        boxes: [N, M, 4], float32 or float16. Shared by all classes.
        scores: [N, C, M], float32 or float16. For each class and box.
        method: See the formulas.
        iou_threshold: The largest IoU that lowers no score.
        sigma: The width of the Gaussian.
        pixel_offset: Measure overlap with o = 1; otherwise o = 0.
        score_threshold: A box must score above this.
        max_output_boxes_per_class: No limit if negative.

    Returns:
        selected_indices: [K, 3], int64. Image, class and box; by image, then class, then score.
        selected_scores: [K], as `boxes`. The score of each.
    """
    return SoftNmsResult(
        *add_node(
            g,
            "SoftNms",
            {"boxes": boxes, "scores": scores},
            {
                "method": method,
                "iou_threshold": iou_threshold,
                "sigma": sigma,
                "pixel_offset": pixel_offset,
                "score_threshold": score_threshold,
                "max_output_boxes_per_class": max_output_boxes_per_class,
            },
        )
    )


def rotated_iou(g: Graph, boxes: Operand, others: Operand) -> Value:
    """Measure the IoU of each pair of rotated boxes.

    Args:
        boxes: [R, 5], float32 or float16. Rotated boxes.
        others: [M, 5], float32 or float16. Rotated boxes.

    Returns:
        iou: [R, M], as `boxes`. From 0 to 1.
    """
    out: Value = add_node(g, "RotatedIou", {"boxes": boxes, "others": others}, {})[0]
    return out


class RotatedNmsResult(NamedTuple):
    selected_indices: Value
    selected_scores: Value


def rotated_nms(
    g: Graph,
    boxes: Operand,
    scores: Operand,
    *,
    iou_threshold: float = 0.5,
    score_threshold: float = 0.0,
    max_output_boxes_per_class: int = -1,
) -> RotatedNmsResult:
    """Run greedy NMS on rotated boxes, for each class of each image.

    Args:
        boxes: [N, M, 5], float32 or float16. Shared by all classes.
        scores: [N, C, M], float32 or float16. For each class and box.
        iou_threshold: The largest IoU that survives.
        score_threshold: A box must score above this.
        max_output_boxes_per_class: No limit if negative.

    Returns:
        selected_indices: [K, 3], int64. Image, class and box; by image, then class, then score.
        selected_scores: [K], as `boxes`. The score of each.
    """
    return RotatedNmsResult(
        *add_node(
            g,
            "RotatedNms",
            {"boxes": boxes, "scores": scores},
            {
                "iou_threshold": iou_threshold,
                "score_threshold": score_threshold,
                "max_output_boxes_per_class": max_output_boxes_per_class,
            },
        )
    )


def rotated_roi_align(
    g: Graph,
    x: Operand,
    boxes: Operand,
    counts: Operand | None = None,
    batch_indices: Operand | None = None,
    *,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
    pooled_height: int,
    pooled_width: int,
    aligned: bool = True,
    trust_counts: bool = False,
) -> Value:
    """Average bilinear samples of each rotated box onto an upright grid.

    Args:
        x: [N, C, H, W], float32 or float16. Feature maps.
        boxes: [R, 5], float32 or float16. In image pixels, grouped by image.
        counts: [N], int32 or int64. Rows of `boxes` in each image. Without it there is one image.
        batch_indices: [R], int32 or int64. In place of `counts`: each box's image. Boxes may then be in any
            order.
        sampling_ratio: Samples along a bin's side; 0 adapts to the box.
        spatial_scale: Cells of the map per image pixel.
        pooled_height: Rows of the grid.
        pooled_width: Columns of the grid.
        aligned: Move scaled boxes back by half a cell.
        trust_counts: Let CUDA skip its check of `counts`, and the wait for it. Wrong ones then give any
            result.

    Returns:
        out: [R, C, pooled_height, pooled_width], as `x`. One grid per box.
    """
    out: Value = add_node(
        g,
        "RotatedRoiAlign",
        {"x": x, "boxes": boxes, "counts": counts, "batch_indices": batch_indices},
        {
            "sampling_ratio": sampling_ratio,
            "spatial_scale": spatial_scale,
            "pooled_height": pooled_height,
            "pooled_width": pooled_width,
            "aligned": aligned,
            "trust_counts": trust_counts,
        },
    )[0]
    return out


class BipartiteMatchResult(NamedTuple):
    match_indices: Value
    match_similarity: Value


def bipartite_match(
    g: Graph,
    similarity: Operand,
    counts: Operand | None = None,
    *,
    match_type: Literal["bipartite", "per_prediction"] = "bipartite",
    dist_threshold: float = 0.5,
) -> BipartiteMatchResult:
    """Match each image's rows (ground truth) to columns (priors) by similarity.

    Args:
        similarity: [R, M], float32 or float16. Larger matches better. Rows are grouped by image.
        counts: [N], int32 or int64. Rows of `similarity` in each image. Without it there is one image.
        match_type: Whether to run step 2.
        dist_threshold: The lowest entry that step 2 accepts.

    Returns:
        match_indices: [N, M], int32. Each column's row within its image, or -1.
        match_similarity: [N, M], as `similarity`. The entry that matched, or 0.
    """
    return BipartiteMatchResult(
        *add_node(
            g,
            "BipartiteMatch",
            {"similarity": similarity, "counts": counts},
            {"match_type": match_type, "dist_threshold": dist_threshold},
        )
    )


class MineHardExamplesResult(NamedTuple):
    negatives: Value
    negative_counts: Value
    match_indices: Value


def mine_hard_examples(
    g: Graph,
    cls_loss: Operand,
    match_indices: Operand,
    match_similarity: Operand,
    loc_loss: Operand | None = None,
    *,
    mining_type: Literal["max_negative", "hard_example"] = "max_negative",
    neg_pos_ratio: float = 3.0,
    neg_dist_threshold: float = 0.5,
    sample_size: int = 0,
) -> MineHardExamplesResult:
    """Pick the columns of each image that have the highest loss.

    Args:
        cls_loss: [N, M], float32 or float16. Classification loss.
        match_indices: [N, M], int32 or int64. From BipartiteMatch.
        match_similarity: [N, M], float32 or float16. From BipartiteMatch.
        loc_loss: [N, M], float32 or float16. Localisation loss.
        mining_type: See the table.
        neg_pos_ratio: Negatives per match.
        neg_dist_threshold: A negative's similarity must be below this.
        sample_size: Columns to pick with `hard_example`.

    Returns:
        negatives: [Q, 1], int32. Columns, ascending within each image.
        negative_counts: [N], int32. Negatives in each image.
        match_indices: [N, M], int32. The matches that remain.
    """
    return MineHardExamplesResult(
        *add_node(
            g,
            "MineHardExamples",
            {
                "cls_loss": cls_loss,
                "match_indices": match_indices,
                "match_similarity": match_similarity,
                "loc_loss": loc_loss,
            },
            {
                "mining_type": mining_type,
                "neg_pos_ratio": neg_pos_ratio,
                "neg_dist_threshold": neg_dist_threshold,
                "sample_size": sample_size,
            },
        )
    )


class TargetAssignResult(NamedTuple):
    out: Value
    weights: Value


def target_assign(
    g: Graph,
    x: Operand,
    match_indices: Operand,
    counts: Operand | None = None,
    negatives: Operand | None = None,
    negative_counts: Operand | None = None,
    *,
    mismatch_value: int = 0,
) -> TargetAssignResult:
    """Give each column the values of the row that it matched.

    Args:
        x: [R, P, K], float32 or float16 or int32 or int64. Ground truth, grouped by image. P is usually 1
            or M.
        match_indices: [N, M], int32 or int64. Each column's row within its image; negative if unmatched.
        counts: [N], int32 or int64. Ground-truth rows in each image. Without it there is one image.
        negatives: [Q, 1], int32 or int64. Columns to train as background, grouped by image.
        negative_counts: [N], int32 or int64. Rows of `negatives` in each image. Without it there is one
            image.
        mismatch_value: For columns without a match.

    Returns:
        out: [N, M, K], as `x`. The targets.
        weights: [N, M, 1], float32. 1 where a target counts.
    """
    return TargetAssignResult(
        *add_node(
            g,
            "TargetAssign",
            {
                "x": x,
                "match_indices": match_indices,
                "counts": counts,
                "negatives": negatives,
                "negative_counts": negative_counts,
            },
            {"mismatch_value": mismatch_value},
        )
    )


class SsdTargetAssignResult(NamedTuple):
    boxes: Value
    box_weights: Value
    labels: Value
    label_weights: Value


def ssd_target_assign(
    g: Graph,
    encoded_boxes: Operand,
    labels: Operand,
    match_indices: Operand,
    counts: Operand | None = None,
    negatives: Operand | None = None,
    negative_counts: Operand | None = None,
    *,
    background_label: int = 0,
) -> SsdTargetAssignResult:
    """Make SSD's box and label targets, and the weights of both.

    Args:
        encoded_boxes: [R, M, 4], float32 or float16. Ground truth encoded against each prior, grouped by
            image.
        labels: [R, 1], int32 or int64. The class of each row.
        match_indices: [N, M], int32 or int64. Each column's row within its image; negative if unmatched.
        counts: [N], int32 or int64. Ground-truth rows in each image. Without it there is one image.
        negatives: [Q, 1], int32 or int64. Columns to train as background, grouped by image.
        negative_counts: [N], int32 or int64. Rows of `negatives` in each image. Without it there is one
            image.
        background_label: The label of columns without a match.

    Returns:
        boxes: [N, M, 4], as `encoded_boxes`. Box targets.
        box_weights: [N, M, 1], as `encoded_boxes`. 1 for matches.
        labels: [N, M, 1], int32. Label targets.
        label_weights: [N, M, 1], as `encoded_boxes`. 1 for matches and negatives.
    """
    return SsdTargetAssignResult(
        *add_node(
            g,
            "SsdTargetAssign",
            {
                "encoded_boxes": encoded_boxes,
                "labels": labels,
                "match_indices": match_indices,
                "counts": counts,
                "negatives": negatives,
                "negative_counts": negative_counts,
            },
            {"background_label": background_label},
        )
    )


class TextBoxesResult(NamedTuple):
    corners: Value
    scores: Value
    counts: Value


def text_boxes(
    g: Graph,
    probabilities: Operand,
    image_size: Operand | None = None,
    *,
    threshold: float = 0.3,
    box_threshold: float = 0.6,
    unclip_ratio: float = 1.5,
    max_candidates: int = 1000,
    dilate: bool = False,
    score_mode: Literal["rectangle", "outline"] = "rectangle",
) -> TextBoxesResult:
    """Find a rectangle around each line of text in the probability map of a DB detector, as PaddleOCR does.

    Args:
        probabilities: [N, 1, H, W], float32 or float16. The network's output.
        image_size: [N, 2], float32 or float16 or int32 or int64. Each photo's height and width. Without it,
            the map's.
        threshold: A pixel of text is above this.
        box_threshold: The least score of a box.
        unclip_ratio: How far boxes grow.
        max_candidates: Outlines to look at in each image.
        dilate: First grow the regions by one pixel to the right and down.
        score_mode: What the score is the mean over; PaddleOCR calls these `fast` and `slow`.

    Returns:
        corners: [K, 4, 2], float32. x and y, clockwise from the top left; grouped by image.
        scores: [K], float32. For each box.
        counts: [N], int32. Boxes in each image.
    """
    return TextBoxesResult(
        *add_node(
            g,
            "TextBoxes",
            {"probabilities": probabilities, "image_size": image_size},
            {
                "threshold": threshold,
                "box_threshold": box_threshold,
                "unclip_ratio": unclip_ratio,
                "max_candidates": max_candidates,
                "dilate": dilate,
                "score_mode": score_mode,
            },
        )
    )
