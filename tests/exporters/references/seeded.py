"""Weights and pictures that come from a seed, so that a stored detector needs neither.

The recording scripts import this under Paddle's Python, which may be 3.7.
"""

import numpy as np

# The pictures of each case. Picture 0 is blank.
CASES = {"one": [1], "two": [2, 1], "blank_and_one": [0, 1]}


def weights(seed, shape, mean, spread):
    values = np.random.RandomState(seed).uniform(-1, 1, shape)
    return (mean + spread * values).astype(np.float32)


def picture(seed, height, width):
    random = np.random.RandomState(seed)
    pixels = random.normal(0, 0.3, (3, height, width))
    for _ in range(30):
        top, left = random.randint(height), random.randint(width)
        tall, wide = random.randint(4, height // 3), random.randint(4, width // 3)
        pixels[:, top : top + tall, left : left + wide] += random.normal(0, 0.7, (3, 1, 1))
    return (pixels * (seed > 0)).astype(np.float32)


def feeds(case, height, width, release):
    """Every feed that PaddleDetection asked for in the day of that Paddle."""
    seeds = CASES[case]
    scales = [1 + seed / 4 for seed in seeds]
    image = np.stack([picture(seed, height, width) for seed in seeds])
    if release >= "2":
        sizes, factors = [[height, width] for _ in scales], [[scale] * 2 for scale in scales]
        return {"image": image, "im_shape": np.float32(sizes), "scale_factor": np.float32(factors)}
    return {
        "image": image,
        "im_info": np.float32([[height, width, scale] for scale in scales]),
        "im_shape": np.float32([[height / scale, width / scale, 1] for scale in scales]),
        "im_size": np.int32([[height / scale, width / scale] for scale in scales]),
        "scale_factor": np.float32([[scale] * 4 for scale in scales]),
    }
