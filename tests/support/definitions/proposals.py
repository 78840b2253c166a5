from functools import partial

import numpy as np

from support.definitions.common import (
    area,
    by_score,
    clip,
    decode,
    f32,
    greedy_nms,
    image_of_rows,
    iou,
    join,
    pad,
    sides,
)


def generate_proposals(
    scores, deltas, image_info, anchors, variances, pre_nms_top_n, post_nms_top_n, nms_threshold, min_size,
    eta, pixel_offset, padded,
):  # fmt: skip
    o, found = f32(pixel_offset), []
    factors = 1 if variances is None else variances.reshape(-1, 4)
    for score, delta, info in zip(scores, deltas, image_info, strict=True):
        score, delta = score.transpose(1, 2, 0).ravel(), delta.transpose(1, 2, 0).reshape(-1, 4)
        boxes = clip(decode(anchors.reshape(-1, 4), delta, factors, o, np.log(1000 / 16)), info[1::-1] - o)
        is_large = (sides(boxes, 0) / (info[2] if len(info) == 3 else 1) + o >= max(min_size, 1)).all(1)
        order = by_score(score)[: pre_nms_top_n if pre_nms_top_n > 0 else None]
        order = order[is_large[order] & ~np.isnan(score[order])]
        if nms_threshold > 0:
            order = order[
                greedy_nms(boxes[order], partial(iou, o=o), nms_threshold, eta, post_nms_top_n or -1)
            ]
        found.append(np.c_[boxes[order], score[order]] if len(order) else np.zeros((1, 5)))
    rows = join([pad(item, post_nms_top_n, 0) for item in found] if padded else found, 5)
    return rows[:, :4], rows[:, 4:], [len(item) for item in found]


def log2(x):
    return np.log2(np.float64(x)).astype(f32)


def levels_of(boxes, refer_level, refer_scale, pixel_offset):
    return np.floor(log2(np.sqrt(area(boxes, pixel_offset)) / refer_scale + f32(1e-6)) + f32(refer_level))


def distribute_fpn_proposals(boxes, counts, min_level, max_level, **routing):
    levels = np.fmin(np.fmax(levels_of(boxes, **routing), min_level), max_level)
    chosen = [levels == level for level in range(min_level, max_level + 1)]
    images, n = image_of_rows(counts, len(boxes)), 1 if counts is None else len(counts)
    return (
        np.argsort(np.argsort(levels, kind="stable"))[:, None],
        np.reshape([np.bincount(images[mine], minlength=n) for mine in chosen], (len(chosen), n)),
        [boxes[mine] for mine in chosen],
    )


def collect_fpn_proposals(boxes, scores, counts, post_nms_top_n, per_image, stable, padded_levels):
    images = np.concatenate([image_of_rows(level, None) for level in counts])
    real = [
        (np.arange(len(rows) // max(len(each), 1)) < each[:, None]).ravel() if padded_levels else slice(None)
        for rows, each in zip(boxes, counts, strict=True)
    ]
    boxes, scores = (
        np.concatenate([x[rows] for x, rows in zip(levels, real, strict=True)]) for levels in (boxes, scores)
    )
    order = by_score(scores[:, 0]) if stable else len(scores) - 1 - by_score(scores[::-1, 0])
    order = order if per_image else order[:post_nms_top_n]
    kept = [order[images[order] == n] for n in range(len(counts[0]))]
    kept = [
        np.sort(rows) if stable and len(rows) <= post_nms_top_n else rows[:post_nms_top_n] for rows in kept
    ]
    return boxes[join(kept).astype(int)], [len(rows) for rows in kept]
