from functools import partial

import numpy as np

from support.definitions import boxes as box_ops
from support.definitions.common import (
    by_score,
    clamped_overlap,
    exp,
    f32,
    first,
    greedy_nms,
    iou,
    join,
    pad,
    rows_of_images,
    sides,
    signed_area,
)


def _edges(polygon):
    return zip(polygon, polygon[1:] + polygon[:1], strict=True)


def _shoelace(polygon):
    return sum((p.conjugate() * q).imag for p, q in _edges(polygon)) / 2


def convex_iou(a, b):
    """The IoU of two convex polygons.

    Cuts one polygon along each edge of the other. Points are complex numbers.
    """
    a, b = (np.ascontiguousarray(item, float).view(complex).tolist() for item in (a, b))
    common, turn = a, np.sign(_shoelace(b))
    for start, end in _edges(b):
        inside = []
        for p, q in _edges(common):
            dp, dq = (turn * ((end - start).conjugate() * (point - start)).imag for point in (p, q))
            if dp >= 0:
                inside.append(p)
            if dp * dq < 0:  # The edge crosses the cutting line.
                inside.append(p + (q - p) * dp / (dp - dq))
        common = inside
    area_a, area_b, overlap = (abs(_shoelace(item)) for item in (a, b, common))
    return overlap / (area_a + area_b - overlap) if area_a and area_b else 0


def _candidates(scores, score_threshold, nms_top_k, background_label):
    """Each class, with its boxes in order."""
    for label, row in enumerate(scores):
        if label != background_label:
            order = by_score(row)
            yield label, first(order[row[order] > score_threshold], nms_top_k)


def _best(found, keep_top_k):
    """The best `keep_top_k` rows of label, score, box and index."""
    return first(found[np.lexsort((found[:, -1], found[:, 0], -found[:, 1]))], keep_top_k)


def _detections(images, width, keep_top_k, padded):
    filler = [-1] + [0] * (width + 1) + [-1]
    rows = join([pad(found, keep_top_k, filler) for found in images] if padded else images, width + 3)
    return rows[:, :-1], rows[:, -1:], [len(found) for found in images]


def multiclass_nms(boxes, scores, counts, nms_threshold, nms_eta, keep_top_k, normalized, padded, **choice):
    width, shared, results = boxes.shape[2], scores.ndim == 3, []

    def measure(box, others):
        return iou(box, others, not normalized) if width == 4 else [convex_iou(box, b) for b in others]

    for n, rows in enumerate([None] * len(scores) if shared else rows_of_images(counts, len(scores))):
        image_scores, found = scores[n] if shared else scores[rows].T, []
        for label, order in _candidates(image_scores, **choice):
            own = boxes[n] if shared else boxes[rows, label]
            # No class can place more than keep_top_k among the image's best.
            kept = order[greedy_nms(own[order], measure, nms_threshold, nms_eta, keep_top_k)]
            index = n * len(own) + kept if shared else rows[kept] * scores.shape[1] + label
            found.append(np.c_[np.full(len(kept), label), image_scores[label, kept], own[kept], index])
        best = _best(join(found, width + 3), keep_top_k)
        results.append(best[np.lexsort([best[:, 0]] if shared else [best[:, -1], best[:, 0]])])
    return _detections(results, width, keep_top_k, padded)


def decode_nms(deltas, scores, priors, prior_variances, variance, box_normalized, **suppression):
    boxes = box_ops.box_coder(deltas, priors, prior_variances, "decode", 0, variance, box_normalized)
    return multiclass_nms(boxes, scores, None, **suppression)


def matrix_nms(
    boxes, scores, post_threshold, use_gaussian, gaussian_sigma, keep_top_k, normalized, padded, **choice
):
    results = []
    for n, image_boxes in enumerate(boxes):
        found = []
        for label, order in _candidates(scores[n], **choice):
            own, better = image_boxes[order], np.tri(len(order), k=-1, dtype=bool)
            overlap = iou(own, own[:, None], not normalized)
            most = np.fmax.reduce(overlap, 1, where=better, initial=0)
            decay = (
                exp((most**2 - overlap**2) * gaussian_sigma) if use_gaussian else (1 - overlap) / (1 - most)
            )
            score = np.fmin.reduce(decay, 1, where=better, initial=1) * scores[n, label, order]
            rows = np.c_[np.full(len(order), label), score, own, n * len(image_boxes) + order]
            found.append(rows[score > post_threshold])
        results.append(_best(join(found, 7), keep_top_k))
    return _detections(results, 4, keep_top_k, padded)


def _plain_iou(box, others, nothing):
    overlap = clamped_overlap(box, others, 0)
    ratio = overlap / (signed_area(box, 0) + signed_area(others, 0) - overlap)
    return np.where(np.isnan(ratio), f32(nothing), ratio)


def nms(boxes, iou_threshold):
    return greedy_nms(boxes, partial(_plain_iou, nothing=-np.inf), iou_threshold)


def non_max_suppression(
    boxes, scores, max_output_boxes_per_class, iou_threshold, score_threshold, center_point_box
):
    limit, threshold = (0 if x is None else x.ravel()[0] for x in (max_output_boxes_per_class, iou_threshold))
    a, b = boxes[..., :2], boxes[..., 2:]
    corners = np.concatenate(
        [a - b / 2, a + b / 2] if center_point_box else [np.minimum(a, b), np.maximum(a, b)], -1
    )
    selected = []
    for n, label in np.ndindex(scores.shape[:2]):
        row = scores[n, label]
        order = by_score(row)
        order = order[~np.isnan(row[order]) if score_threshold is None else row[order] > score_threshold]
        kept = greedy_nms(corners[n, order], partial(_plain_iou, nothing=0), threshold, limit=max(limit, 0))
        selected.append([(n, label, box) for box in order[kept]])
    return join(selected, 3)


def soft_nms(
    boxes, scores, method, iou_threshold, sigma, pixel_offset, score_threshold, max_output_boxes_per_class
):
    boxes = boxes + f32([0, 0, pixel_offset, pixel_offset])
    areas = signed_area(boxes, 0)
    is_proper = (sides(boxes, 0) > 0).all(-1) & (areas > 0) & np.isfinite(areas)
    indices, selected = [], []
    for n, c in np.ndindex(scores.shape[:2]):
        now, count = scores[n, c].copy(), 0
        while (left := np.flatnonzero(now > score_threshold)).size and count != max_output_boxes_per_class:
            best, count = left[now[left].argmax()], count + 1
            indices.append((n, c, best))
            selected.append(now[best])
            shared = clamped_overlap(boxes[n, best], boxes[n, left], 0)
            ious = shared / (areas[n, best] + areas[n, left] - shared)
            ious[~(is_proper[n, best] & is_proper[n, left])] = 0
            if method == "gaussian":
                now[left] *= exp(-(ious * ious) / sigma)
            else:
                now[left] *= np.where(ious > iou_threshold, (1 - ious) * (method == "linear"), f32(1))
            now[best] = np.nan
    return np.reshape(indices, (-1, 3)), selected
