"""Gathers what a recipe's steps do to the pixels, so that one PrepareImage node can do it all."""

from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from ort_detops import ops
from ort_detops.graph import Graph, Value
from ort_detops.photos import resampling
from ort_detops.photos.views import RGB, Channels
from ort_detops.recipe import Interpolation


class PendingImage:
    """Pixels, height x width x channels, and what has yet to be done to them.

    Swapping and normalising channels commute with resizing, and with padding if they change its colour too.
    So the usual recipe is one node. A step that can't join, such as a second resize, goes on from that
    node's floats in standard nodes.
    """

    def __init__(self, g: Graph, pixels: Value, channels: Channels, has_library: bool) -> None:
        self._g, self._has_library = g, has_library
        self._is_8_bit = True
        """Whether the toolkit would hold the image as uint8 at this point."""
        self._start_from(pixels, channels)

    def _start_from(self, pixels: Value, channels: Channels) -> None:
        self.pixels, self._channels = pixels, channels
        self._mean, self._std, self._fill = np.zeros(3), np.ones(3), np.zeros(3)
        self._scale: Value | None = None
        self._pads: Value | None = None
        self._interpolation: Interpolation = "linear"
        self._round_levels = True

    def reverse_channels(self) -> None:
        self._channels = self._channels[::-1]
        self._mean, self._std, self._fill = self._mean[::-1], self._std[::-1], self._fill[::-1]

    def normalize(self, mean: Sequence[float], std: Sequence[float]) -> None:
        self._mean, self._std = self._mean + self._std * mean, self._std * std
        self._fill, self._is_8_bit = (self._fill - mean) / std, False

    def resize(self, scale: Value, interpolation: Interpolation) -> None:
        if self._scale is not None or self._pads is not None:
            self._catch_up()
        self._scale, self._interpolation, self._round_levels = scale, interpolation, self._is_8_bit

    def pad(self, pads: Value, fill: Sequence[float]) -> None:
        """`pads` are the pixels above, to the left, below and to the right."""
        if self._pads is not None:
            self._catch_up()
        self._pads, self._fill, self._is_8_bit = pads, np.array(fill), False

    def warp(self, size: tuple[int, int], scale: Value, shift: Value) -> None:
        shifts_black = self._mean.any()  # The warp's border is 0 after the steps so far.
        if self._scale is not None or self._pads is not None or shifts_black:
            self._catch_up()
        planes = resampling.warp(self._g, self.pixels, size, scale, shift)
        planes = resampling.whole_levels(self._g, planes) if self._is_8_bit else planes
        self.pixels = self._g.op("Transpose", planes, perm=[1, 2, 0])

    def batch(self) -> Value:
        """Float, 1 x 3 x height x width, with every step so far done."""
        takes_op = self._has_library and self.pixels.dtype == ir.DataType.UINT8
        return (ops.prepare_image if takes_op else resampling.prepare_image)(
            self._g,
            self.pixels,
            scale=self._scale,
            pads=self._pads,
            interpolation=self._interpolation,
            round_levels=self._round_levels,
            channels=self._channels,
            mean=self._mean.tolist(),
            std=self._std.tolist(),
            fill=[0.0] * 3 if self._pads is None else self._fill.tolist(),
        )

    def _catch_up(self) -> None:
        planes = self._g.op("Squeeze", self.batch(), axes=[0])
        self._start_from(self._g.op("Transpose", planes, perm=[1, 2, 0]), RGB)
