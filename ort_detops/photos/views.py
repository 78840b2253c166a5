"""Finds the memory behind a view of pixels. NumPy can take longer to copy one than a model runs."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.uint8]
Channels = tuple[int, ...]
"""Which channels of some pixels are red, green and blue."""
RGB: Channels = (0, 1, 2)
BGR: Channels = (2, 1, 0)


def as_stored(pixels: Pixels) -> tuple[Pixels, Channels]:
    """A contiguous array of 3 or 4 channels that holds these RGB pixels, and where in it they are.

    Neither `frame[..., ::-1]` nor the first three channels of four are copied.
    """
    channels = RGB
    if pixels.strides[2] < 0:
        pixels, channels = pixels[..., ::-1], BGR
    whole = pixels.base
    if (
        isinstance(whole, np.ndarray)
        and (whole.dtype, whole.shape) == (pixels.dtype, (*pixels.shape[:2], 4))
        and (whole.ctypes.data, whole.strides) == (pixels.ctypes.data, pixels.strides)
    ):
        pixels = whole
    return np.ascontiguousarray(pixels), channels


def as_image(pixels: Pixels) -> Image.Image:
    """A copy of RGB pixels, as a Pillow image."""
    stored, channels = as_stored(pixels)
    height, width, depth = stored.shape
    layout = ("RGB" if channels == RGB else "BGR").ljust(depth, "X")
    return Image.frombytes("RGB", (width, height), stored, "raw", layout)


def contiguous(pixels: Pixels) -> Pixels:
    return pixels if pixels.flags.c_contiguous else np.asarray(as_image(pixels))
