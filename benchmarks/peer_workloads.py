"""Inputs for the ops on rotated boxes, Soft-NMS and text."""

import cv2
import numpy as np

f32 = np.float32


def rotated_objects(rng: np.random.Generator, count: int, objects: int, side: int = 1024) -> np.ndarray:
    """Rotated boxes that cluster on objects, such as ships in an aerial photo."""
    truths = rng.uniform([0, 0, 30, 10, -np.pi / 2], [side, side, 110, 45, np.pi / 2], (objects, 5))
    boxes = truths[rng.integers(objects, size=count)]
    spread = np.c_[boxes[:, [3, 3, 2, 3]], np.ones(count)]
    return f32(boxes + rng.normal(0, 0.08, (count, 5)) * spread)


def upright_objects(rng: np.random.Generator, count: int, objects: int, side: int = 1024) -> np.ndarray:
    """In whole pixels."""
    centres, sizes = np.split(rotated_objects(rng, count, objects, side)[:, :4], 2, axis=1)
    return np.round(np.c_[centres - sizes / 2, centres + sizes / 2])


def text_map(
    rng: np.random.Generator, height: int, width: int, lines: int, tilt: float, noise: float
) -> np.ndarray:
    """What a DB detector might give for lines that are turned by up to `tilt` degrees."""
    page = np.zeros((height, width), f32)
    for x, y, length, thickness, angle in rng.uniform(
        [0, 0, 8, 3, -tilt], [width, height, width / 4, 14, tilt], (lines, 5)
    ):
        corners = cv2.boxPoints(((x, y), (length, thickness), angle))
        cv2.fillConvexPoly(page, np.int32(corners * 16), rng.uniform(0.65, 1), shift=4)
    grain = cv2.GaussianBlur(rng.standard_normal(page.shape, f32), (0, 0), 1.5)
    return np.clip(cv2.GaussianBlur(page, (0, 0), 0.6) + noise * grain, 0, 1)[None, None]
