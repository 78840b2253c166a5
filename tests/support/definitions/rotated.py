"""Rotated boxes, by clipping one polygon with the other's sides in float64."""

import numpy as np

from support.definitions.common import by_score, f32, image_of_rows
from support.definitions.suppression import convex_iou


def _is_proper(boxes):
    w, h = boxes[..., 2], boxes[..., 3]
    return np.isfinite(boxes).all(-1) & (w > 0) & (h > 0) & np.isfinite(w * h)


def _corners(box):
    x, y, w, h, angle = np.float64(box)
    corners = np.array([w + h * 1j, -w + h * 1j, -w - h * 1j, w - h * 1j]) / 2
    return (complex(x, y) + corners * np.exp(1j * angle)).view(float)


def _ious(box, others):
    ious = np.zeros(len(others))
    reach = (np.hypot(*np.float64(box[2:4])) + np.hypot(*np.float64(others[:, 2:4]).T)) / 2
    near = np.hypot(*(np.float64(others[:, :2]) - box[:2]).T) < reach
    for i in np.flatnonzero(near & _is_proper(others) & _is_proper(box)):
        ious[i] = min(convex_iou(_corners(box), _corners(others[i])), 1)
    return ious


def rotated_iou(boxes, others):
    return np.reshape([_ious(box, others) for box in boxes], (len(boxes), len(others)))


def rotated_nms(boxes, scores, iou_threshold, score_threshold, max_output_boxes_per_class):
    selected = []
    for n, c in np.ndindex(scores.shape[:2]):
        left, kept = by_score(scores[n, c])[: (scores[n, c] > score_threshold).sum()], []
        while len(left) and len(kept) != max_output_boxes_per_class:
            kept.append((n, c, left[0]))
            left = left[1:][_ious(boxes[n, left[0]], boxes[n, left[1:]]) <= iou_threshold]
        selected += kept
    indices = np.reshape(selected, (-1, 3)).astype(int)
    return indices, scores[tuple(indices.T)]


def _offsets(side, bins, sampling_ratio, centre, reach):
    """The bin and offset of each sample that may lie on the map, and how many samples a bin has."""
    samples = sampling_ratio or int(np.clip(np.ceil(side / f32(bins)), 0, 4096))
    within = (np.arange(samples, dtype=f32) + f32(0.5)) / f32(samples)
    offsets = -side / 2 + side / f32(bins) * (np.arange(bins, dtype=f32)[:, None] + within)
    near = np.abs(offsets - centre) < reach
    return near.nonzero()[0], offsets[near], samples


def _bilinear(image, x, y):
    height, width = image.shape[1:]
    inside = (x >= -1) & (x <= width) & (y >= -1) & (y <= height)
    x, y = np.clip(x, 0, width - 1), np.clip(y, 0, height - 1)
    left, top = x.astype(int), y.astype(int)
    rows = (top, 1 - (y - top)), (np.minimum(top + 1, height - 1), y - top)
    columns = (left, 1 - (x - left)), (np.minimum(left + 1, width - 1), x - left)
    return sum(image[:, i, j] * wy * wx for i, wy in rows for j, wx in columns) * inside


def rotated_roi_align(
    x, boxes, counts, batch_indices, pooled_height, pooled_width, spatial_scale, sampling_ratio, aligned
):
    out = np.zeros((len(boxes), x.shape[1], pooled_height, pooled_width))
    for r, n in enumerate(image_of_rows(counts, len(boxes)) if batch_indices is None else batch_indices):
        (cx, cy, w, h), angle = boxes[r, :4] * spatial_scale, np.float64(boxes[r, 4])
        if not np.isfinite([cx, cy, w, h, angle]).all():
            continue
        cx, cy, w, h = (
            (cx - f32(0.5), cy - f32(0.5), w, h) if aligned else (cx, cy, *np.maximum([w, h], f32(1)))
        )
        cos, sin, reach = f32(np.cos(angle)), f32(np.sin(angle)), 2 * sum(x.shape[2:]) + 8
        columns, u, across = _offsets(w, pooled_width, sampling_ratio, -cx * cos - cy * sin, reach)
        rows, v, down = _offsets(h, pooled_height, sampling_ratio, cx * sin - cy * cos, reach)
        values = _bilinear(x[n], cx + (u * cos - v[:, None] * sin), cy + (u * sin + v[:, None] * cos))
        in_row, in_column = (
            np.arange(pooled_height)[:, None] == rows,
            columns[:, None] == np.arange(pooled_width),
        )
        out[r] = in_row @ values @ in_column / max(across * down, 1)
    return out
