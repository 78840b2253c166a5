"""Ops that lay boxes over a feature map's grid."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ort_detops.domain.declaration import FLOAT, SAME, Attr, Constraint, Input, Output, Size, op


class _Grid:
    x = Input(FLOAT, "N C H W", "The feature map.", shape_only=True)

    variances = Attr(float, "Repeated for every box.", is_list=True, length=4, default=(0.1, 0.1, 0.2, 0.2))
    offset = Attr(float, "Where in its cell a box is centred.", default=0.5)


@op
class AnchorGenerator(_Grid):
    """Lay R-CNN anchors, in pixels, over a feature map.

    Each cell gets one anchor for each ratio and size, the ratio varying slowest. With the stride `sw, sh`:

        bw = round(sqrt(sw * sh / ratio))     w = size / sw * bw
        bh = round(bw * ratio)                h = size / sh * bh
        cx = column * sw + offset * (sw - 1)  x1, x2 = cx -/+ (w - 1) / 2

    Anchors are not clipped.
    """

    anchors = Output(SAME, "H W A 4", "The anchors.")
    variances_out = Output(SAME, "H W A 4", "`variances`, for each anchor.")

    anchor_sizes = Attr(float, "Sides of the square anchors, in pixels.", is_list=True, positive=True)
    aspect_ratios = Attr(float, "Height over width.", is_list=True, positive=True)
    stride = Attr(
        float, "Pixels per cell: width, height.", is_list=True, length=2, positive=True, default=(16.0, 16.0)
    )

    A = Size("Anchors per cell.", "len(anchor_sizes) * len(aspect_ratios)")

    example = """
        >>> anchor_generator(np.zeros((1, 8, 1, 2)), anchor_sizes=[32], aspect_ratios=[1]).anchors[0, :, 0]
        array([[-8., -8., 23., 23.],
               [ 8., -8., 39., 23.]], dtype=float32)
    """


class _Priors:
    x = _Grid.x
    image = Input(FLOAT, "IN IC IH IW", "The network's input.", shape_only=True)

    clip = Attr(bool, "Clamp every coordinate to [0, 1].", default=False)
    step_w = Attr(
        float, "Pixels per column. If either step is 0, they are IW / W and IH / H.", default=0.0, min=0
    )
    step_h = Attr(float, "Pixels per row.", default=0.0, min=0)

    has_pixels = Constraint("IH > 0 and IW > 0", "image must not be empty")


def _priors_per_cell(attrs: Mapping[str, Any]) -> int:
    ratios = [np.float32(1)]
    for ratio in np.array(attrs["aspect_ratios"], np.float32):
        if all(abs(ratio - listed) >= np.float32(1e-6) for listed in ratios):
            ratios += [ratio, np.float32(1) / ratio] if attrs["flip"] else [ratio]
    return len(ratios) * len(attrs["min_sizes"]) + len(attrs["max_sizes"])


@op
class PriorBox(_Priors, _Grid):
    """Lay SSD priors, as fractions of the image, over a feature map.

    The list of ratios starts as [1]. Each given ratio that is not within 1e-6 of a listed one is added,
    followed by its inverse with `flip`. Each min size `s` gives a box for every ratio `r`, and then a
    square of side `sqrt(s * max_size)`:

        w = s * sqrt(r)                  h = s / sqrt(r)
        cx = (column + offset) * step_w  x1, x2 = (cx -/+ w / 2) / IW
    """

    boxes = Output(SAME, "H W P 4", "The priors.")
    variances_out = Output(SAME, "H W P 4", "`variances`, for each prior.")

    min_sizes = Attr(float, "Sides of the square priors, in pixels.", is_list=True, positive=True)
    max_sizes = Attr(float, "None, or one for each min size.", is_list=True, positive=True, default=())
    aspect_ratios = Attr(float, "Width over height.", is_list=True, positive=True, default=())
    flip = Attr(bool, "Also use the inverse of each ratio.", default=False)
    min_max_aspect_ratios_order = Attr(
        bool, "Put the max square right after ratio 1, as Caffe does.", default=False
    )

    P = Size("Priors per cell.", _priors_per_cell)
    paired_sizes = Constraint(
        "len(max_sizes) == 0 or len(max_sizes) == len(min_sizes)",
        "max_sizes must be empty or have one value for each of min_sizes",
    )

    example = """
        >>> prior_box(np.zeros((1, 8, 1, 2)), np.zeros((1, 3, 32, 64)), min_sizes=[16]).boxes[0, :, 0]
        array([[0.125, 0.25 , 0.375, 0.75 ],
               [0.625, 0.25 , 0.875, 0.75 ]], dtype=float32)
    """


@op
class DensityPriorBox(_Priors, _Grid):
    """Lay priors over a feature map, several shifted copies in each cell.

    For each size `s` with its density `d`, then each ratio `r`, a cell gets `d` rows of `d` boxes. In
    column `j` of those:

        S = trunc((step_w + step_h) / 2)  shift = trunc(S / d)
        cx = (column + offset) * step_w - S / 2 + shift / 2 + j * shift
        w = s * sqrt(r)                   h = s / sqrt(r)
        x1 = max((cx - w / 2) / IW, 0)    x2 = min((cx + w / 2) / IW, 1)
    """

    boxes = Output(SAME, "H W P 4 | H*W*P 4", "The priors.")
    variances_out = Output(SAME, "H W P 4 | H*W*P 4", "`variances`, for each prior.")

    fixed_sizes = Attr(float, "Sides of the square priors, in pixels.", is_list=True, positive=True)
    densities = Attr(int, "Copies along each axis, for each size.", is_list=True, min=1, max=256)
    fixed_ratios = Attr(float, "Width over height.", is_list=True, positive=True)
    flatten_to_2d = Attr(bool, "Give the outputs their second form.", default=False)

    P = Size("Priors per cell.", lambda a: len(a["fixed_ratios"]) * sum(d * d for d in a["densities"]))
    paired_sizes = Constraint(
        "len(densities) == len(fixed_sizes)", "densities must have one value for each of fixed_sizes"
    )
    output_form = "flatten_to_2d"

    example = """
        >>> density_prior_box(
        ...     np.zeros((1, 8, 1, 1)), np.zeros((1, 3, 32, 32)),
        ...     fixed_sizes=[16], densities=[2], fixed_ratios=[1], flatten_to_2d=True,
        ... ).boxes
        array([[0. , 0. , 0.5, 0.5],
               [0.5, 0. , 1. , 0.5],
               [0. , 0.5, 0.5, 1. ],
               [0.5, 0.5, 1. , 1. ]], dtype=float32)
    """
