"""The conventions that ops share."""

import numpy as np

f32 = np.float32


def exp(x):
    """e^x, correctly rounded, and so the same on every machine."""
    return np.exp(np.float64(x)).astype(f32)


def round_away(x):
    return np.trunc(np.float64(x) + np.copysign(0.5, x)).astype(f32)


def by_score(scores):
    """The indices by descending score. The lower index wins a tie, and NaN is last."""
    return np.argsort(-scores, kind="stable")


def first(items, limit):
    return items if limit < 0 else items[:limit]


def rows_of_images(counts, rows):
    """Each image's row numbers."""
    counts = [rows] if counts is None else counts
    return [np.arange(end - count, end) for count, end in zip(counts, np.cumsum(counts), strict=True)]


def image_of_rows(counts, rows):
    return np.zeros(rows, int) if counts is None else np.repeat(np.arange(len(counts)), counts)


def join(parts, *row_shape):
    return np.concatenate([np.zeros((0, *row_shape)), *(np.reshape(p, (len(p), *row_shape)) for p in parts)])


def pad(rows, length, filler):
    return np.concatenate([rows, np.broadcast_to(filler, (length - len(rows), *rows.shape[1:]))])


def sides(boxes, o):
    return boxes[..., 2:] - boxes[..., :2] + f32(o)


def signed_area(boxes, o):
    extent = sides(boxes, o)
    return extent[..., 0] * extent[..., 1]


def area(boxes, o):
    inverted = (boxes[..., 2] < boxes[..., 0]) | (boxes[..., 3] < boxes[..., 1])
    return np.where(inverted, f32(0), signed_area(boxes, o))


def overlap_sides(a, b, o):
    """The width and height that two boxes share. Where either coordinate is NaN, `b`'s counts."""
    x1, y1 = (np.where(a[..., k] > b[..., k], a[..., k], b[..., k]) for k in (0, 1))
    x2, y2 = (np.where(a[..., k] < b[..., k], a[..., k], b[..., k]) for k in (2, 3))
    return x2 - x1 + f32(o), y2 - y1 + f32(o)


def clamped_overlap(a, b, o):
    width, height = overlap_sides(a, b, o)
    return np.maximum(width, f32(0)) * np.maximum(height, f32(0))


def iou(a, b, o):
    apart = (
        (b[..., 0] > a[..., 2]) | (b[..., 2] < a[..., 0]) | (b[..., 1] > a[..., 3]) | (b[..., 3] < a[..., 1])
    )
    overlap = np.multiply(*overlap_sides(a, b, o))
    return np.where(apart, f32(0), overlap / (area(a, o) + area(b, o) - overlap))


def greedy_nms(boxes, measure, threshold, eta=1, limit=-1):
    """Positions of the survivors among boxes that are in order. `measure(box, boxes)` gives IoUs."""
    kept, worst = [], np.full(len(boxes), -np.inf, f32)
    boxes = np.asfortranarray(boxes)  # For speed.
    for i, box in enumerate(boxes):
        if worst[i] <= threshold and len(kept) != limit:
            kept.append(i)
            worst[i + 1 :] = np.maximum(worst[i + 1 :], measure(box, boxes[i + 1 :]))
            if eta < 1 and threshold > 0.5:
                threshold = threshold * eta
    return np.array(kept, int)


def decode(priors, deltas, factors, o, cap=np.inf):
    size, scaled = sides(priors, o), f32(factors) * deltas
    centre = scaled[..., :2] * size + (priors[..., :2] + size / 2)
    half = exp(np.minimum(scaled[..., 2:], f32(cap))) * size / 2
    return np.concatenate([centre - half, centre + half - f32(o)], -1)


def clip(boxes, highest):
    """Clip boxes to 0 and to `highest`, which is x, y."""
    return np.maximum(np.minimum(boxes, np.concatenate([highest, highest], -1)), f32(0))
