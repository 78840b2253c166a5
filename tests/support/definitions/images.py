import numpy as np

from support.definitions.common import f32


def _cubic(x, a):
    x, a = np.minimum(x, f32(2)), f32(a)
    return np.where(x < 1, ((a + 2) * x - (a + 3)) * x * x + 1, ((a * x - 5 * a) * x + 8 * a) * x - 4 * a)


def _lanczos(x, lobes):
    angle = np.clip(x, f32(1e-6), f32(lobes)) * f32(np.pi)
    return f32(np.sin(np.float64(angle)) * np.sin(np.float64(angle / f32(lobes)))) / (angle * angle)


# Each filter's reach and weights.
_FILTERS = {
    "linear": (1, lambda x: np.maximum(1 - x, 0)),
    "cubic": (2, lambda x: _cubic(x, -0.75)),
    "lanczos": (4, lambda x: _lanczos(x, 4)),
    "pillow_linear": (1, lambda x: np.maximum(1 - x, 0)),
    "pillow_cubic": (2, lambda x: _cubic(x, -0.5)),
    "pillow_lanczos": (3, lambda x: _lanczos(x, 3)),
}


def _taps(interpolation, old, new, step):
    """The source pixels and their weights, each as taps x outputs."""
    k = np.arange(new)
    if interpolation.endswith("nearest"):
        at = (k + 0.5 * (interpolation != "nearest")) * step
        return at.astype(int)[None], np.ones((1, new), f32)
    centres, width = (k + 0.5) * step - 0.5, f32(step)
    widens = interpolation == "area" or interpolation.startswith("pillow")
    reach = (step + 1) / 2 if interpolation == "area" else _FILTERS[interpolation][0]
    reach *= max(step, 1) if interpolation.startswith("pillow") else 1
    first, count = np.floor(centres - reach).astype(int) + 1, int(np.ceil(2 * reach))
    if widens:
        count = min(count, old)
        first = first.clip(0, old - count)
    sources = first + np.arange(count)[:, None]
    distances = np.abs(f32(centres - sources))
    if interpolation == "area":
        weights = np.clip((width + f32(1)) * f32(0.5) - distances, 0, min(width, f32(1)))
    else:
        weights = _FILTERS[interpolation][1](distances / max(width, f32(1)) if widens else distances)
    return sources, weights / sum(weights)


def prepare_image(pixels, size, scale, pads, interpolation, round_levels, channels, mean, std, fill):
    if scale is None:
        scale = np.ones(2) if size is None else size / np.array(pixels.shape[:2])
    planes = f32(pixels[..., list(channels)]).transpose(2, 0, 1)
    for axis, factor in zip((1, 2), scale, strict=True):
        if factor != 1:
            old, lines = planes.shape[axis], np.moveaxis(planes, axis, -1)
            taps = zip(*_taps(interpolation, old, max(round(old * factor), 1), 1 / factor), strict=True)
            planes = np.moveaxis(sum(lines[..., at.clip(0, old - 1)] * w for at, w in taps), -1, axis)
    if round_levels:
        planes = planes.round().clip(0, 255)
    planes = (planes - f32(mean)[:, None, None]) / f32(std)[:, None, None]
    around = np.reshape([0] * 4 if pads is None else pads, (2, 2)).T
    return np.stack([np.pad(planes[i], around, constant_values=fill[i]) for i in range(3)])[None]
