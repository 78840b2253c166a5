"""Seeded random tensors that look like a detector's."""

import zlib

import numpy as np

f32 = np.float32


class Draw:
    """A source of one case's data.

    `size` is about how many boxes or cells it has. With `strange`, some boxes and scores are NaN, infinite,
    inverted or enormous.
    """

    def __init__(self, name, size, seed=0, images=None, strange=False):
        self.rng = np.random.default_rng([zlib.crc32(name.encode()), size, seed])
        self.size, self.strange = size, strange
        self.images = self.pick(1, 1, 2, 3) if images is None else images
        self.ties = self.flip()
        """Values lie on a coarse grid, so that scores tie and overlaps meet thresholds exactly."""

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def flip(self):
        return self.pick(False, True)

    def maybe(self, value):
        return self.pick(None, value)

    def some(self, *choices):
        """One to three of them, perhaps repeated."""
        return [self.pick(*choices) for _ in range(self.pick(1, 2, 3))]

    def uniform(self, low, high, *shape):
        return f32(self.rng.uniform(low, high, shape))

    def normal(self, *shape, scale=1.0):
        values = self.rng.normal(size=shape)
        return f32((np.round(values * 4) / 4 if self.ties else values) * scale)

    def integers(self, low, high, *shape):
        return self.index(self.rng.integers(low, high, shape))

    def index(self, values):
        return np.asarray(values, self.pick(np.int32, np.int64))

    def grid(self, cells):
        """A height and width with about this many cells."""
        height = self.pick(1, max(int(cells**0.5 * 0.8), 1), min(3, max(cells, 1)))
        return self.pick((height, cells // height), (cells // height, height))

    def counts(self, rows=None):
        """Rows per image. Often an image has none."""
        shares = self.rng.random(self.images) * (self.rng.random(self.images) > 0.3) + 1e-9
        rows = self.size if rows is None else rows
        return self.index(self.rng.multinomial(rows, shares / shares.sum()) if self.images else [])

    def optional_counts(self, counts):
        return self.maybe(counts) if self.images == 1 else counts

    def spoil(self, values, *odd_values):
        """With `strange`, a tenth of the values become NaN, infinite or one of `odd_values`."""
        if self.strange:
            odd = self.rng.choice([np.nan, np.inf, -np.inf, *odd_values], values.shape)
            values = f32(np.where(self.rng.random(values.shape) < 0.1, odd, values))
        return values

    def scores(self, *shape):
        """Random scores.

        Mostly from 0 to 1: spread out, nearly all low, crowded together, or sorted either way.
        """
        values = self.rng.random(shape)
        values = self.pick(values, values, values**12, 0.5 + values / 1000, values * 8 - 4)
        values = self.pick(values, values, values, np.sort(values), -np.sort(-values))
        return self.spoil(f32(np.round(values * 16) / 16 if self.ties else values), 0.0, -0.0, 3e38, 1e-42)

    def boxes(self, *shape, extent=100.0):
        """Random boxes.

        Scattered, or crowded around a few objects. Some stick out of the image, or have no area.
        """
        count = int(np.prod(shape))
        objects = self.pick(3, count // 8 + 1, count + 1)
        centres = self.rng.uniform(-0.05, 1.05, (objects, 2))
        sizes = np.exp(self.rng.uniform(-3, 0, (objects, 2))) * self.pick(0.2, 1, 1)
        chosen = self.rng.integers(objects, size=count)
        centres = centres[chosen] + sizes[chosen] * self.rng.normal(0, 0.1, (count, 2))
        sizes = sizes[chosen] * self.rng.uniform(0.8, 1.2, (count, 2))
        boxes = np.c_[centres - sizes / 2, centres + sizes / 2] * extent
        if self.ties:
            step = 2 ** np.floor(np.log2(extent / 32))
            boxes = np.round(boxes / step) * step
        for box in boxes[: count * self.strange]:
            k = self.rng.integers(4)
            if self.rng.random() < 0.25:
                outward = 1 if k >= 2 else -1
                inverted = box[(k + 2) % 4] - outward * self.pick(0, 0.5, extent / 4)
                box[k] = self.pick(np.nan, np.inf, -np.inf, outward * 2.0**100, outward * 2.0**17, inverted)
        return f32(boxes).reshape(*shape, 4)

    def rotated_boxes(self, *shape, extent=100.0):
        """Random `cx, cy, w, h, angle`. Many have nearly the angle of another, or none."""
        with np.errstate(invalid="ignore"):
            x1, y1, x2, y2 = np.moveaxis(self.boxes(*shape, extent=extent), -1, 0)
            frames = (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1
        angles = self.pick(
            self.uniform(-7, 7, *shape), self.uniform(0.7, 0.9, *shape), self.uniform(-0.01, 0.01, *shape)
        )
        angles *= self.rng.random(shape) < self.pick(0.5, 1)
        return np.stack([*frames, self.spoil(angles, 1e5, -0.0)], -1)

    def polygons(self, *shape, corners):
        """Random convex polygons, wound either way."""
        frames = self.rng.uniform([0, 0, 4, 4, 0], [20, 20, 15, 15, 6], (*shape, 1, 5))
        x, y, a, b, turn = np.moveaxis(frames, -1, 0)
        angles = np.arange(corners) / corners * 2 * np.pi * self.rng.choice([-1, 1], (*shape, 1))
        points = (a * np.cos(angles) + 1j * b * np.sin(angles)) * np.exp(1j * turn) + x + 1j * y
        return f32(np.stack([points.real, points.imag], -1)).reshape(*shape, 2 * corners)
