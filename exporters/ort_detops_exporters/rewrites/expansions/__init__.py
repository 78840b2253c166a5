"""Each `ai.detops` op in standard ONNX ops. `expansion.py` shows how one is written."""

from . import (
    boxes,
    channels_last,
    deformable_conv,
    images,
    interpolation,
    matrix_nms,
    pooling,
    priors,
    proposals,
    suppression,
)
from .expansion import refuses

_FOR_TRAINING = "BipartiteMatch", "MineHardExamples", "SsdTargetAssign", "TargetAssign"
_ROTATED = "RotatedIou", "RotatedNms", "RotatedRoiAlign"

EXPANSIONS = (
    boxes.box_clip,
    boxes.box_coder,
    boxes.box_decoder_and_assign,
    boxes.iou_similarity,
    boxes.yolo_box,
    channels_last.channels_last_conv,
    channels_last.channels_last_group_norm,
    channels_last.channels_last_pool,
    channels_last.channels_last_separable_conv,
    deformable_conv.deformable_conv,
    images.prepare_image,
    interpolation.interpolate,
    matrix_nms.matrix_nms,
    pooling.multi_level_roi_align,
    pooling.psroi_pool,
    pooling.roi_align,
    pooling.roi_pool,
    priors.anchor_generator,
    priors.density_prior_box,
    priors.prior_box,
    proposals.collect_fpn_proposals,
    proposals.distribute_fpn_proposals,
    proposals.generate_proposals,
    suppression.decode_nms,
    suppression.multiclass_nms,
    suppression.nms,
    suppression.non_max_suppression,
    *(refuses(name, "it makes targets for training") for name in _FOR_TRAINING),
    *(refuses(name, "ONNX has no op for rotated boxes") for name in _ROTATED),
    refuses("SoftNms", "each of its steps depends on the one before"),
    refuses("TextBoxes", "ONNX has no op that finds connected regions"),
    refuses("CheckImage", "it guards the decoder of onnxruntime-extensions, which is no standard op"),
)
"""A rule for every op of the domain."""
