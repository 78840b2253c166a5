"""Detection ops, which become ops of the `ai.detops` domain."""

from __future__ import annotations

from functools import partial

import numpy as np

from ort_detops import ops
from ort_detops.graph import Value

from .. import registry
from ..builder import END, Builder, data, dims, dtype, rank
from ..errors import InvalidOpError, UnsupportedError
from ..registry import Floats, Ints
from .lod import row_owners
from .sorting import top_k

lowers = partial(registry.lowers, in_float32=True)

_VARIANCES = (0.1, 0.1, 0.2, 0.2)
_POST_TOP_N = "post_nms_topN=post_nms_top_n post_nms_topn=post_nms_top_n"


def _counts(g: Builder, given: Value | None, *ragged: Value) -> Value | None:
    """The explicit counts, or else the first LoD. Without either, the ops accept only one image."""
    if given is not None:
        return g.merge_axes(given, 0, rank(given))
    return next((counts for value in ragged if (counts := g.counts(value)) is not None), None)


def _needed_counts(g: Builder, given: Value | None, *ragged: Value) -> Value:
    if (counts := _counts(g, given, *ragged)) is None:
        raise UnsupportedError("its boxes have no RoisNum, and their LoD cannot be traced")
    return counts


def _roi_counts(g: Builder, boxes: Value, given: Value | None, offsets: Value | None) -> Value | None:
    if given is None and offsets is not None:
        return g.op("Sub", g.slice(offsets, [0], [1], [END]), g.slice(offsets, [0], [0], [-1]))
    return _counts(g, given, boxes)


@lowers("anchor_generator", "Input -> Anchors Variances", pir="anchor_generator")
def anchor_generator(
    g: Builder,
    x: Value,
    *,
    anchor_sizes: Floats,
    aspect_ratios: Floats,
    variances: Floats = _VARIANCES,
    stride: Floats = (16.0, 16.0),
    offset: float = 0.5,
) -> tuple[Value, Value]:
    return ops.anchor_generator(
        g,
        x,
        anchor_sizes=anchor_sizes,
        aspect_ratios=aspect_ratios,
        variances=variances,
        stride=stride,
        offset=offset,
    )


@lowers("prior_box", "Input Image -> Boxes Variances", pir="prior_box")
def prior_box(
    g: Builder,
    x: Value,
    image: Value,
    *,
    min_sizes: Floats,
    max_sizes: Floats = (),
    aspect_ratios: Floats = (),
    variances: Floats = _VARIANCES,
    flip: bool = True,
    clip: bool = True,
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Value, Value]:
    return ops.prior_box(
        g,
        x,
        image,
        min_sizes=min_sizes,
        max_sizes=max_sizes,
        aspect_ratios=aspect_ratios,
        flip=flip,
        min_max_aspect_ratios_order=min_max_aspect_ratios_order,
        variances=variances,
        clip=clip,
        step_w=step_w,
        step_h=step_h,
        offset=offset,
    )


@lowers("density_prior_box", "Input Image -> Boxes Variances")
def density_prior_box(
    g: Builder,
    x: Value,
    image: Value,
    *,
    fixed_sizes: Floats,
    densities: Ints,
    fixed_ratios: Floats,
    flatten_to_2d: bool = False,
    clip: bool = True,
    offset: float = 0.5,
    variances: Floats = _VARIANCES,
    step_w: float = 0.0,
    step_h: float = 0.0,
) -> tuple[Value, Value]:
    return ops.density_prior_box(
        g,
        x,
        image,
        fixed_sizes=fixed_sizes,
        densities=densities,
        fixed_ratios=fixed_ratios,
        flatten_to_2d=flatten_to_2d,
        clip=clip,
        offset=offset,
        variances=variances,
        step_w=step_w,
        step_h=step_h,
    )


def _is_all_ones(value: Value) -> bool:
    producer = value.producer()
    if producer is not None and producer.op_type in ("Expand", "Reshape") and producer.inputs[0] is not None:
        return _is_all_ones(producer.inputs[0])
    return (array := data(value)) is not None and bool((array == 1).all())


@lowers(
    "generate_proposals generate_proposals_v2",
    "Scores BboxDeltas ImShape Anchors Variances -> RpnRois RpnRoiProbs RpnRoisNum RpnRoisLod",
    pir="generate_proposals",
    renames=f"ImInfo=ImShape pre_nms_topN=pre_nms_top_n {_POST_TOP_N}",
)
def generate_proposals(
    g: Builder,
    scores: Value,
    deltas: Value,
    image_info: Value,
    anchors: Value,
    variances: Value,
    *,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_thresh: float,
    min_size: float,
    eta: float = 1.0,
    pixel_offset: bool = True,
) -> tuple[Value, ...]:
    boxes, kept_scores, counts = ops.generate_proposals(
        g,
        scores,
        deltas,
        image_info,
        anchors,
        None if _is_all_ones(variances) else variances,
        pre_nms_top_n=pre_nms_top_n,
        post_nms_top_n=post_nms_top_n,
        nms_threshold=nms_thresh,
        min_size=min_size,
        eta=eta,
        pixel_offset=pixel_offset,
    )
    return g.mark_ragged(boxes, counts), kept_scores, counts, g.op("CumSum", g.cast(counts, np.int64), 0)


@lowers(
    "distribute_fpn_proposals",
    "FpnRois RoisNum? -> MultiFpnRois* MultiLevelRoIsNum* RestoreIndex",
    pir="distribute_fpn_proposals",
)
def distribute_fpn_proposals(
    g: Builder,
    boxes: Value,
    counts: Value | None,
    *,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: float,
    pixel_offset: bool = True,
) -> tuple[list[Value], list[Value], Value]:
    restore_index, level_counts, levels = ops.distribute_fpn_proposals(
        g,
        boxes,
        _counts(g, counts, boxes),
        min_level=min_level,
        max_level=max_level,
        refer_level=refer_level,
        refer_scale=refer_scale,
        pixel_offset=pixel_offset,
    )
    each = [g.op("Gather", level_counts, level) for level in range(len(levels))]
    return [*map(g.mark_ragged, levels, each)], each, restore_index


@lowers(
    "collect_fpn_proposals",
    "MultiLevelRois* MultiLevelScores* MultiLevelRoIsNum?* -> FpnRois RoisNum",
    pir="collect_fpn_proposals",
    renames=_POST_TOP_N,
)
def collect_fpn_proposals(
    g: Builder, boxes: list[Value], scores: list[Value], counts: list[Value], *, post_nms_top_n: int
) -> tuple[Value, Value]:
    counts = counts or [_needed_counts(g, None, *level) for level in zip(scores, boxes, strict=True)]
    kept, kept_counts = ops.collect_fpn_proposals(g, boxes, scores, counts, post_nms_top_n=post_nms_top_n)
    return g.mark_ragged(kept, kept_counts), kept_counts


@lowers("roi_align", "X ROIs RoisNum? RoisLod? -> Out", pir="roi_align")
def roi_align(
    g: Builder,
    x: Value,
    boxes: Value,
    counts: Value | None,
    offsets: Value | None,
    *,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Value:
    return ops.roi_align(
        g,
        x,
        boxes,
        _roi_counts(g, boxes, counts, offsets),
        pooled_height=pooled_height,
        pooled_width=pooled_width,
        spatial_scale=spatial_scale,
        sampling_ratio=max(sampling_ratio, 0),
        aligned=aligned,
    )


@lowers("roi_pool", "X ROIs RoisNum? RoisLod? -> Out Argmax", pir="roi_pool")
def roi_pool(
    g: Builder,
    x: Value,
    boxes: Value,
    counts: Value | None,
    offsets: Value | None,
    *,
    spatial_scale: float = 1.0,
    pooled_height: int = 1,
    pooled_width: int = 1,
) -> tuple[Value, Value]:
    return ops.roi_pool(
        g,
        x,
        boxes,
        _roi_counts(g, boxes, counts, offsets),
        spatial_scale=spatial_scale,
        pooled_height=pooled_height,
        pooled_width=pooled_width,
    )


@lowers("psroi_pool", "X ROIs RoisNum? -> Out", pir="psroi_pool")
def psroi_pool(
    g: Builder,
    x: Value,
    boxes: Value,
    counts: Value | None,
    *,
    output_channels: int = 1,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
) -> Value:
    return ops.psroi_pool(
        g,
        x,
        boxes,
        _counts(g, counts, boxes),
        output_channels=output_channels,
        pooled_height=pooled_height,
        pooled_width=pooled_width,
        spatial_scale=spatial_scale,
    )


@lowers("box_coder", "PriorBox PriorBoxVar? TargetBox -> OutputBox", pir="box_coder")
def box_coder(
    g: Builder,
    priors: Value,
    variances: Value | None,
    targets: Value,
    *,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    variance: Floats = (),
) -> Value:
    if code_type not in ("encode_center_size", "decode_center_size"):
        raise InvalidOpError(f"its code_type is {code_type!r}")
    encodes = code_type.startswith("encode")
    coded = ops.box_coder(
        g,
        targets,
        priors,
        variances,
        code_type="encode" if encodes else "decode",
        axis=0 if encodes else axis,
        variance=variance,
        box_normalized=box_normalized,
    )
    if not encodes and axis == 1 and g.counts(coded) is None and g.counts(priors) is not None:
        return g.with_rows(coded, dims(priors)[0])
    return coded if g.counts(targets) is None else g.with_rows(coded, dims(targets)[0])


@lowers("box_clip", "Input ImInfo -> Output")
def box_clip(g: Builder, boxes: Value, image_info: Value) -> Value:
    return ops.box_clip(g, boxes, image_info, g.counts(boxes))


@lowers(
    "box_decoder_and_assign",
    "PriorBox PriorBoxVar TargetBox BoxScore -> DecodeBox OutputAssignBox",
)
def box_decoder_and_assign(
    g: Builder, priors: Value, variance: Value, deltas: Value, scores: Value, *, box_clip: float = 4.135
) -> tuple[Value, Value]:
    first_four = g.slice(g.reshape(variance, [-1]), [0], [0], [4])
    decoded, assigned = ops.box_decoder_and_assign(g, priors, first_four, deltas, scores, box_clip=box_clip)
    rows = dims(deltas if g.counts(priors) is None else priors)[0]
    return g.with_rows(decoded, rows), g.with_rows(assigned, rows)


@lowers("iou_similarity", "X Y -> Out")
def iou_similarity(g: Builder, x: Value, y: Value, *, box_normalized: bool = True) -> Value:
    return ops.iou_similarity(g, x, y, box_normalized=box_normalized)


@lowers("polygon_box_transform", "Input -> Output")
def polygon_box_transform(g: Builder, offsets: Value) -> Value:
    """EAST's corners. The channels are x and y in turn, on a map of stride 4."""
    channel, row, column = (g.along(g.arange(g.size(offsets, axis)), axis, 4) for axis in (1, 2, 3))
    cells = g.where(g.op("Equal", g.op("Mod", channel, 2), 0), column, row)
    return g.op("Sub", g.cast(g.op("Mul", cells, 4), dtype(offsets)), offsets)


@lowers("yolo_box", "X ImgSize -> Boxes Scores", pir="yolo_box")
def yolo_box(
    g: Builder,
    x: Value,
    image_size: Value,
    *,
    anchors: Ints,
    class_num: int = 1,
    conf_thresh: float = 0.01,
    downsample_ratio: int = 32,
    clip_bbox: bool = True,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> tuple[Value, Value]:
    return ops.yolo_box(
        g,
        x,
        image_size,
        anchors=anchors,
        class_num=class_num,
        conf_thresh=conf_thresh,
        downsample_ratio=downsample_ratio,
        clip_bbox=clip_bbox,
        scale_x_y=scale_x_y,
        iou_aware=iou_aware,
        iou_aware_factor=iou_aware_factor,
    )


@lowers(
    "multiclass_nms multiclass_nms2 multiclass_nms3",
    "BBoxes Scores RoisNum? -> Out Index NmsRoisNum",
    pir="multiclass_nms3",
)
def multiclass_nms(
    g: Builder,
    boxes: Value,
    scores: Value,
    counts: Value | None,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    nms_eta: float = 1.0,
    normalized: bool = True,
    background_label: int = 0,
) -> tuple[Value, Value, Value]:
    detections, indices, kept = ops.multiclass_nms(
        g,
        boxes,
        scores,
        _needed_counts(g, counts, boxes, scores) if rank(scores) == 2 else None,
        score_threshold=score_threshold,
        nms_top_k=nms_top_k,
        keep_top_k=keep_top_k,
        nms_threshold=nms_threshold,
        nms_eta=nms_eta,
        normalized=normalized,
        background_label=background_label,
    )
    return g.mark_ragged(detections, kept), indices, kept


@lowers("matrix_nms", "BBoxes Scores -> Out Index RoisNum", pir="matrix_nms")
def matrix_nms(
    g: Builder,
    boxes: Value,
    scores: Value,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    post_threshold: float = 0.0,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    normalized: bool = True,
    background_label: int = 0,
) -> tuple[Value, Value, Value]:
    detections, indices, kept = ops.matrix_nms(
        g,
        boxes,
        scores,
        score_threshold=score_threshold,
        nms_top_k=nms_top_k,
        keep_top_k=keep_top_k,
        post_threshold=post_threshold,
        use_gaussian=use_gaussian,
        gaussian_sigma=gaussian_sigma,
        normalized=normalized,
        background_label=background_label,
    )
    return g.mark_ragged(detections, kept), indices, kept


@lowers("nms", "Boxes -> KeepBoxesIdxs", pir="nms", renames="threshold=iou_threshold")
def nms(g: Builder, boxes: Value, *, iou_threshold: float = 1.0) -> Value:
    return ops.nms(g, boxes, iou_threshold=iou_threshold)


@lowers("retinanet_detection_output", "BBoxes* Scores* Anchors* ImInfo -> Out")
def retinanet_detection_output(
    g: Builder,
    deltas: list[Value],
    scores: list[Value],
    anchors: list[Value],
    image_info: Value,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float,
    nms_eta: float = 1.0,
) -> Value:
    """Each level keeps its best (anchor, class) pairs; the coarsest has no threshold. Labels start at 1."""
    classes = g.size(scores[0], 2)
    all_boxes, all_scores = [], []
    for level, (level_deltas, level_scores, priors) in enumerate(zip(deltas, scores, anchors, strict=True)):
        flat = g.merge_axes(level_scores, 1, 3)
        count = g.op("Min", g.size(flat, 1), nms_top_k if nms_top_k >= 0 else END)
        best, pairs = top_k(g, flat, k=count)
        decoded = ops.box_coder(g, level_deltas, priors, code_type="decode", box_normalized=False)
        rows = g.unsqueeze(g.op("Div", pairs, classes), 2)
        all_boxes.append(g.op("GatherElements", decoded, g.expand(rows, [4]), axis=1))
        passes = g.op("Greater", best, score_threshold if level < len(scores) - 1 else 0.0)
        labels = g.unsqueeze(g.op("Mod", pairs, classes), 1)
        is_class = g.op("Equal", labels, g.unsqueeze(g.arange(classes), 1))
        all_scores.append(g.where(is_class, g.unsqueeze(g.where(passes, best, -1.0), 1), -1.0))
    boxes = g.op("Div", g.concat(all_boxes, 1), g.unsqueeze(g.slice(image_info, [1], [2], [3]), 2))
    one_each = g.expand(g.constant([1], np.int32), g.shape(boxes, 0, 1))
    detections, _, counts = ops.multiclass_nms(
        g,
        ops.box_clip(g, boxes, image_info, one_each),
        g.concat(all_scores, 2),
        normalized=False,
        score_threshold=min(score_threshold, 0.0),
        keep_top_k=keep_top_k,
        nms_threshold=nms_threshold,
        nms_eta=nms_eta,
    )
    # Paddle lists an image's rows by score.
    total = g.size(detections, 0)
    _, by_score = top_k(g, g.op("Gather", detections, 1, axis=1), k=total)
    images = g.op("Gather", row_owners(g, counts), by_score)
    # No two keys are equal, since TopK is not stable on CUDA or in OpenVINO.
    _, by_image = top_k(g, g.op("Add", g.op("Mul", images, total), g.arange(total)), k=total, largest=False)
    ordered = g.op("Gather", detections, g.op("Gather", by_score, by_image))
    return g.mark_ragged(g.op("Add", ordered, np.eye(1, 6, dtype=dtype(ordered))), counts)


@lowers("bipartite_match", "DistMat -> ColToRowMatchIndices ColToRowMatchDist", pir="bipartite_match")
def bipartite_match(
    g: Builder, similarity: Value, *, match_type: str = "bipartite", dist_threshold: float = 0.5
) -> tuple[Value, Value]:
    if match_type not in ("bipartite", "per_prediction"):
        raise InvalidOpError(f"its match_type is {match_type!r}")
    return ops.bipartite_match(
        g,
        similarity,
        g.counts(similarity),
        dist_threshold=dist_threshold,
        match_type="bipartite" if match_type == "bipartite" else "per_prediction",
    )


@lowers("mine_hard_examples", "ClsLoss LocLoss? MatchIndices MatchDist -> NegIndices UpdatedMatchIndices")
def mine_hard_examples(
    g: Builder,
    cls_loss: Value,
    loc_loss: Value | None,
    matches: Value,
    similarity: Value,
    *,
    mining_type: str = "max_negative",
    neg_pos_ratio: float = 1.0,
    neg_dist_threshold: float = 0.5,
    sample_size: int = 0,
) -> tuple[Value, Value]:
    if mining_type not in ("max_negative", "hard_example"):
        raise InvalidOpError(f"its mining_type is {mining_type!r}")
    negatives, counts, updated = ops.mine_hard_examples(
        g,
        cls_loss,
        matches,
        similarity,
        loc_loss,
        neg_pos_ratio=neg_pos_ratio,
        sample_size=sample_size,
        mining_type="max_negative" if mining_type == "max_negative" else "hard_example",
        neg_dist_threshold=neg_dist_threshold,
    )
    return g.mark_ragged(negatives, counts), updated


@lowers("target_assign", "X MatchIndices NegIndices? -> Out OutWeight")
def target_assign(
    g: Builder, x: Value, matches: Value, negatives: Value | None, *, mismatch_value: int = 0
) -> tuple[Value, Value]:
    negative_counts = None if negatives is None else g.counts(negatives)
    return ops.target_assign(
        g, x, matches, g.counts(x), negatives, negative_counts, mismatch_value=mismatch_value
    )


@lowers(
    "deformable_conv deformable_conv_v1",
    "Input Offset Filter Mask? -> Output",
    pir="deformable_conv",
    ignores="im2col_step",
)
def deformable_conv(
    g: Builder,
    x: Value,
    offset: Value,
    weight: Value,
    mask: Value | None,
    *,
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    dilations: Ints = (1, 1),
    groups: int = 1,
    deformable_groups: int = 1,
) -> Value:
    return ops.deformable_conv(
        g,
        x,
        offset,
        weight,
        mask,
        strides=strides,
        paddings=paddings,
        dilations=dilations,
        groups=groups,
        deformable_groups=deformable_groups,
    )
