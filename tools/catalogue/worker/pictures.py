"""Seeded feeds for a detector."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

CROP_SIZE = (192, 64)  # What DeepSORT's export fixes.


def draw(seed: int, height: int, width: int) -> NDArray[np.float64]:
    """Return noise with patches of colour on it, as a normalised photo of shape [3, height, width]."""
    random = np.random.RandomState(seed)
    pixels = random.normal(0, 0.3, (3, height, width))
    for top, left, tall, wide in random.randint(0, [height, width, height // 3, width // 3], (30, 4)):
        pixels[:, top : top + tall, left : left + wide] += random.normal(0, 0.7, (3, 1, 1))
    return (pixels - pixels.mean(axis=(1, 2), keepdims=True)) / pixels.std()  # type: ignore[no-any-return]


def make_feeds(seeds: list[int], size: list[int], raw_pixels: bool) -> dict[str, NDArray[np.float32]]:
    """Return every feed that a detector may ask for, with a picture and a scale factor per seed."""
    image = np.stack([draw(seed, *size) for seed in seeds])
    feeds = {
        "image": image * 58 + 115 if raw_pixels else image,  # ImageNet's deviation and mean.
        "crops": np.stack([draw(seed, *CROP_SIZE) for seed in seeds]),
        "im_shape": np.array([size] * len(seeds)),
        "scale_factor": np.array([[1.25, 1.25] if seed % 2 else [1.6, 1.5] for seed in seeds]),
    }
    return {name: value.astype(np.float32) for name, value in feeds.items()}


def nudge(image: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return an image that differs by a few roundings, as the results of two correct convolutions do."""
    noise = np.random.RandomState(0).uniform(-1e-6, 1e-6, image.shape)
    return (image * (1 + noise)).astype(np.float32)
