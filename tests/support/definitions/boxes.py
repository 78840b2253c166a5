import numpy as np

from support.definitions.common import (
    clamped_overlap,
    clip,
    decode,
    exp,
    f32,
    image_of_rows,
    round_away,
    sides,
    signed_area,
)


def box_coder(targets, priors, prior_variances, code_type, axis, variance, box_normalized):
    o = not box_normalized
    factors = prior_variances
    if factors is None:
        factors = np.broadcast_to(variance if len(variance) else f32(1), priors.shape)
    if code_type == "decode":
        return decode(np.expand_dims(priors, axis), targets, np.expand_dims(factors, axis), o)
    size, targets = sides(priors, o), targets[:, None]
    shift = ((targets[..., :2] + targets[..., 2:]) / 2 - (priors[:, :2] + size / 2)) / size
    return np.concatenate([shift, np.log(np.abs(sides(targets, o) / size))], -1) / factors


def box_clip(boxes, image_info, counts):
    highest = (round_away(image_info[:, 1::-1] / image_info[:, 2:]) - 1)[image_of_rows(counts, len(boxes))]
    return clip(boxes, highest if boxes.ndim == 2 else highest[:, None])


def box_decoder_and_assign(priors, variance, deltas, scores, box_clip):
    decoded = decode(priors[:, None], deltas.reshape(*scores.shape, 4), variance, 1, box_clip)
    assigned = priors.copy()
    for row, row_scores in enumerate(scores):
        if classes := [c for c in range(1, len(row_scores)) if row_scores[c] > -1]:
            assigned[row] = decoded[row, max(classes, key=row_scores.__getitem__)]
    return decoded.reshape(deltas.shape), assigned


def iou_similarity(boxes, others, box_normalized):
    o, boxes = not box_normalized, boxes[:, None]
    overlap = clamped_overlap(boxes, others, o)
    return overlap / (signed_area(boxes, o) + signed_area(others, o) - overlap + f32(1e-10))


def _sigmoid(x):
    return (1 / (1 + np.exp(-np.float64(x)))).astype(f32)


def yolo_box(
    x, image_size, anchors, class_num, conf_thresh, downsample_ratio, clip_bbox, scale_x_y, iou_aware,
    iou_aware_factor,
):  # fmt: skip
    (n, _, h, w), a = x.shape, len(anchors) // 2
    head = x[:, a * iou_aware :].reshape(n, a, 5 + class_num, h, w).transpose(0, 1, 3, 4, 2)
    conf = _sigmoid(head[..., 4:5])
    if iou_aware:
        conf = conf ** (1 - iou_aware_factor) * _sigmoid(x[:, :a, :, :, None]) ** iou_aware_factor
    image, grid = f32(image_size)[:, None, None, None, ::-1], f32([w, h])
    cell = f32(np.stack(np.meshgrid(np.arange(w), np.arange(h)), -1))
    centre = (cell + _sigmoid(head[..., :2]) * scale_x_y - (scale_x_y - 1) / 2) * image / grid
    half = exp(head[..., 2:4]) * f32(anchors).reshape(a, 1, 1, 2) * image / (downsample_ratio * grid) / 2
    low, high = centre - half, centre + half
    if clip_bbox:
        low, high = np.maximum(low, 0), np.minimum(high, image - 1)
    results = np.concatenate([low, high], -1), conf * _sigmoid(head[..., 5:])
    return tuple(np.where(conf < conf_thresh, 0, r).reshape(n, a * h * w, r.shape[-1]) for r in results)
