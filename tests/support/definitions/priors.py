import itertools

import numpy as np

from support.definitions.common import f32, round_away


def _cells(x):
    """Column and row: [H, W, 1, 2]."""
    return f32(np.stack(np.meshgrid(np.arange(x.shape[3]), np.arange(x.shape[2])), -1))[:, :, None]


def _with_variances(boxes, variances):
    return boxes, np.broadcast_to(variances, boxes.shape)


def anchor_generator(x, anchor_sizes, aspect_ratios, stride, variances, offset):
    sizes = []
    for ratio, size in itertools.product(aspect_ratios, anchor_sizes):
        base = round_away(np.sqrt(stride[0] * stride[1] / ratio))
        sizes.append(size / stride * f32([base, round_away(base * ratio)]))
    centre, half = _cells(x) * stride + offset * (stride - 1), (f32(sizes) - 1) / 2
    return _with_variances(np.concatenate([centre - half, centre + half], -1), variances)


def _steps(x, image, step_w, step_h):
    return f32([step_w, step_h]) if step_w and step_h else f32(image.shape[:1:-1]) / f32(x.shape[:1:-1])


def _stretched(size, ratio):
    return [size * np.sqrt(ratio), size / np.sqrt(ratio)]


def _fractions(centre, sizes, image):
    half, whole = f32(sizes) / 2, f32(image.shape[:1:-1])
    return (centre - half) / whole, (centre + half) / whole


def prior_box(
    x, image, min_sizes, max_sizes, aspect_ratios, flip, min_max_aspect_ratios_order, clip, step_w, step_h,
    variances, offset,
):  # fmt: skip
    ratios, sizes = [f32(1)], []
    for ratio in aspect_ratios:
        if np.abs(f32(ratios) - ratio).min() >= 1e-6:
            ratios += [ratio, f32(1) / ratio] if flip else [ratio]
    for i, size in enumerate(min_sizes):
        shapes = [_stretched(size, ratio) for ratio in ratios]
        if len(max_sizes):
            shapes.insert(
                1 if min_max_aspect_ratios_order else len(shapes), [np.sqrt(size * max_sizes[i])] * 2
            )
        sizes += shapes
    boxes = np.concatenate(
        _fractions((_cells(x) + offset) * _steps(x, image, step_w, step_h), sizes, image), -1
    )
    return _with_variances(boxes.clip(0, 1) if clip else boxes, variances)


def density_prior_box(
    x, image, fixed_sizes, densities, fixed_ratios, flatten_to_2d, clip, step_w, step_h, variances, offset
):
    steps, sizes, moves = _steps(x, image, step_w, step_h), [], []
    span = np.trunc(steps.sum() / 2)
    for size, density in zip(fixed_sizes, densities, strict=True):
        shift = np.trunc(span / density)
        for ratio, i, j in itertools.product(fixed_ratios, range(density), range(density)):
            sizes.append(_stretched(size, ratio))
            moves.append([-span / 2 + shift / 2 + k * shift for k in (j, i)])
    low, high = _fractions((_cells(x) + offset) * steps + f32(moves), sizes, image)
    boxes = np.concatenate([np.maximum(low, 0), np.minimum(high, 1)], -1)
    boxes = boxes.clip(0, 1) if clip else boxes
    return _with_variances(boxes.reshape(-1, 4) if flatten_to_2d else boxes, variances)
