import numpy as np

from support.definitions.common import f32, image_of_rows, round_away, signed_area
from support.definitions.proposals import levels_of, log2


def _images(boxes, counts, batch_indices):
    return image_of_rows(counts, len(boxes)) if batch_indices is None else batch_indices


def _sample_taps(start, extent, bins, samples, size):
    """Cells and their weights along one axis, each [bins, 2 * samples]."""
    within = (np.arange(samples, dtype=f32) + f32(0.5)) / f32(samples)
    at = start + extent / f32(bins) * (np.arange(bins, dtype=f32)[:, None] + within)
    inside = (at >= -1) & (at <= size)
    # Samples outside the map are all 0, so one of them can stand for the rest.
    needed = np.argsort(~inside, axis=1, kind="stable")[:, : inside.sum(1).max() + 1]
    at, inside = (np.take_along_axis(item, needed, 1) for item in (np.clip(at, 0, size - 1), inside))
    low = at.astype(int)
    cells = np.concatenate([low, np.minimum(low + 1, size - 1)], 1)
    return cells, np.concatenate([(1 - (at - low)) * inside, (at - low) * inside], 1)


def _align_box(image, box, bins, scale, sampling_ratio, aligned, mode):
    """RoiAlign of one box. `bins` is across, down."""
    box = box * scale - f32(0.5 if aligned else 0)
    extent = box[2:] - box[:2]
    if not np.isfinite([*box, *extent]).all():
        return 0
    extent = extent if aligned else np.maximum(extent, 1)
    samples = [sampling_ratio or int(min(g, 4096)) for g in np.ceil(extent / f32(bins))]
    if min(samples) <= 0:
        return 0
    (xs, wx), (ys, wy) = (
        _sample_taps(box[k], extent[k], bins[k], samples[k], image.shape[2 - k]) for k in (0, 1)
    )
    if mode == "max":
        return (image[:, ys[:, :, None, None], xs] * (wy[:, :, None, None] * wx)).max((2, 4))
    rows = (image[:, ys] * wy[..., None]).sum(2)
    return (rows[:, :, xs] * wx).sum(3) / (samples[0] * samples[1])


def roi_align(
    x, boxes, counts, batch_indices, pooled_height, pooled_width, spatial_scale, sampling_ratio, aligned, mode
):
    out = np.zeros((len(boxes), x.shape[1], pooled_height, pooled_width))
    for r, n in enumerate(_images(boxes, counts, batch_indices)):
        bins = pooled_width, pooled_height
        out[r] = _align_box(x[n], boxes[r], bins, spatial_scale, sampling_ratio, aligned, mode)
    return out


def multi_level_roi_align(
    maps, boxes, counts, batch_indices, spatial_scales, level_formula, min_level, refer_level, refer_scale,
    pixel_offset, **sampling,
):  # fmt: skip
    if level_formula == "paddle":
        levels = levels_of(boxes, refer_level, refer_scale, pixel_offset)
    else:
        side = np.sqrt(signed_area(boxes, pixel_offset))
        levels = np.floor(f32(refer_level) + log2(side / refer_scale) + f32(1e-6))
    levels = np.fmin(np.fmax(levels - min_level, 0), len(maps) - 1)
    images = _images(boxes, counts, batch_indices)
    out = np.zeros((len(boxes), maps[0].shape[1], sampling["pooled_height"], sampling["pooled_width"]))
    for level, (x, scale) in enumerate(zip(maps, spatial_scales, strict=True)):
        mine = levels == level
        out[mine] = roi_align(
            x, boxes[mine], None, images[mine], spatial_scale=scale, mode="average", **sampling
        )
    return out


def _windows(starts, ends, size):
    """Which cells each bin covers: [bins, size]."""
    return (np.arange(size) >= starts[:, None]) & (np.arange(size) < ends[:, None])


def roi_pool(x, boxes, counts, batch_indices, pooled_height, pooled_width, spatial_scale):
    out = np.zeros((len(boxes), x.shape[1], pooled_height, pooled_width))
    argmax = np.full(out.shape, -1)
    lowest = np.finfo(f32).min
    x = np.fmax(x, lowest)

    def windows(a, b, bins, size):
        edges = np.arange(bins + 1, dtype=f32) * (max(b - a + f32(1), f32(1)) / f32(bins))
        return [np.flatnonzero(w) for w in _windows(a + np.floor(edges[:-1]), a + np.ceil(edges[1:]), size)]

    for r, n in enumerate(_images(boxes, counts, batch_indices)):
        x1, y1, x2, y2 = box = round_away(boxes[r] * spatial_scale)
        if not np.isfinite(box).all():
            continue
        across = windows(x1, x2, pooled_width, x.shape[3])
        for i, ys in enumerate(windows(y1, y2, pooled_height, x.shape[2])):
            for j, xs in enumerate(across):
                if len(cells := (ys[:, None] * x.shape[3] + xs).ravel()):
                    values = x[n].reshape(x.shape[1], x.shape[2] * x.shape[3])[:, cells]
                    out[r, :, i, j] = values.max(1)
                    argmax[r, :, i, j] = cells[values.argmax(1)]
    return out, np.where(out == lowest, -1, argmax)


def psroi_pool(x, boxes, counts, batch_indices, output_channels, pooled_height, pooled_width, spatial_scale):
    out = np.zeros((len(boxes), output_channels, pooled_height, pooled_width))
    x = np.float64(x).reshape(len(x), *out.shape[1:], *x.shape[2:])

    def shares(a, b, bins, size):
        edges = np.arange(bins + 1, dtype=f32) * (max(b - a, f32(0.1)) / f32(bins)) + a
        covered = _windows(np.floor(edges[:-1]), np.ceil(edges[1:]), size)
        return covered / np.maximum(covered.sum(1, keepdims=True), 1)

    for r, n in enumerate(_images(boxes, counts, batch_indices)):
        x1, y1, x2, y2 = box = (round_away(boxes[r]) + f32([0, 0, 1, 1])) * spatial_scale
        if np.isfinite(box).all():
            down, across = shares(y1, y2, pooled_height, x.shape[4]), shares(x1, x2, pooled_width, x.shape[5])
            out[r] = (down[:, None, None, :] @ x[n] @ across[:, :, None])[..., 0, 0]
    return out
