"""Ops that resample whole feature maps."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ort_detops.domain.declaration import FLOAT, INDEX, SAME, Attr, Constraint, Dim, Input, Output, op


@op
class Interpolate:
    """Resize one, two or three spatial axes.

    The output size is the first that is given of `size_tensor`, `trunc(in * scale)` in float32, and `size`;
    `scale_tensor` stands in for `scale`. If no axis changes size, the output is a copy. Each axis has a step:

        r = 0 if out is 1, else (in - 1) / (out - 1) with align_corners,
            else 1 / scale if there is a scale and step_from_scale, else in / out

    | Mode | Output `k` reads from | Using, per axis |
    |---|---|---|
    | `nearest` | `trunc(r * k)`; `round(r * k)` with `align_corners` | that cell |
    | `linear` | `max(r * (k + 0.5) - 0.5, 0)`; `r * k` with `align_corners` or no `half_pixel` | 2 cells |
    | `cubic` | `r * (k + 0.5) - 0.5`; `r * k` with `align_corners` | 4 cells (Keys, a = -0.75) |

    Every index is clamped to the map. The defaults agree with PyTorch's `interpolate`.
    """

    x = Input(FLOAT, "B C W | B C H W | B C D H W", "With `channels_last`, C comes last.")
    size_tensor = Input(INDEX, "S", "The output size of each spatial axis.", optional=True)
    scale_tensor = Input(FLOAT, "F", "One scale for all spatial axes, or one for each.", optional=True)

    out = Output(SAME, "B C W' | B C H' W' | B C D' H' W'", "In the layout of `x`.")

    mode = Attr(("nearest", "linear", "cubic"), "See the table.")
    size = Attr(int, "The output size of each spatial axis.", is_list=True, min=1, default=())
    scale = Attr(
        float, "One scale for all spatial axes, or one for each.", is_list=True, positive=True, default=()
    )
    align_corners = Attr(bool, "Map the first and last cells onto each other.", default=False)
    half_pixel = Attr(bool, "For `linear`: Paddle's `align_mode` 0. False is `align_mode` 1.", default=True)
    step_from_scale = Attr(bool, "As Paddle's v2 ops do. Its v1 ops always step by in / out.", default=True)
    channels_last = Attr(bool, "The layout is NWC, NHWC or NDHWC.", default=False)

    has_target = Constraint(
        "given(size_tensor) or given(scale_tensor) or len(size) > 0 or len(scale) > 0",
        "one of size, scale, size_tensor and scale_tensor is needed",
    )
    size_per_axis = Constraint(
        "len(size) == 0 or len(size) == rank(x) - 2", "size must have a value for each spatial axis"
    )
    scale_per_axis = Constraint(
        "len(scale) <= 1 or len(scale) == rank(x) - 2",
        "scale must have one value, or one for each spatial axis",
    )
    size_tensor_per_axis = Constraint(
        "not given(size_tensor) or S == rank(x) - 2", "size_tensor must have a value for each spatial axis"
    )
    scale_tensor_per_axis = Constraint(
        "not given(scale_tensor) or F == 1 or F == rank(x) - 2",
        "scale_tensor must have one value, or one for each spatial axis",
    )

    @staticmethod
    def output_shape(known: Mapping[str, Any], x: Sequence[Dim]) -> list[Dim]:
        shape = list(x)
        first = 1 if known["channels_last"] else 2
        for axis, dim in enumerate(x[first : first + len(x) - 2]):
            if known["size_tensor"] is not None or known["scale_tensor"] is not None:
                shape[first + axis] = None
            elif scale := known["scale"]:
                factor = np.float32(scale[axis % len(scale)])
                shape[first + axis] = int(np.float32(dim) * factor) if isinstance(dim, int) else None
            else:
                shape[first + axis] = known["size"][axis]
        return shape

    example = """
        >>> interpolate([[[0, 4]]], mode="linear", scale=[2])
        array([[[0., 1., 3., 4.]]], dtype=float32)
    """


@op
class DeformableConv:
    """Convolve with a kernel whose taps move by learned offsets.

    The input channels form D equal groups. For tap (i, j) of group g, with `t = (g * KH + i) * KW + j`:

        y = row * stride - padding + i * dilation + offset[2 * t]
        x = column * stride - padding + j * dilation + offset[2 * t + 1]

    The sample is bilinear, with zeros outside the map, times `mask[t]`. A NaN or infinite offset samples 0.
    """

    x = Input(FLOAT, "N C H W", "Feature maps.")
    offset = Input(FLOAT, "N deformable_groups*2*KH*KW OH OW", "dy and dx for each tap.")
    weight = Input(FLOAT, "O G KH KW", "G is C / groups.")
    mask = Input(
        FLOAT, "N deformable_groups*KH*KW OH OW", "A factor for each tap. Without it, 1.", optional=True
    )
    bias = Input(FLOAT, "O", "Added to each output channel.", optional=True)

    out = Output(SAME, "N O OH OW", "The convolution.")

    strides = Attr(int, "Height, width.", is_list=True, length=2, min=1, max=65536, default=(1, 1))
    paddings = Attr(
        int, "Height, width, on both sides.", is_list=True, length=2, min=0, max=65536, default=(0, 0)
    )
    dilations = Attr(int, "Height, width.", is_list=True, length=2, min=1, max=65536, default=(1, 1))
    groups = Attr(int, "Groups of the convolution.", default=1, min=1)
    deformable_groups = Attr(int, "D.", default=1, min=1)

    has_taps = Constraint("G > 0 and KH > 0 and KW > 0", "weight must not be empty")
    grouped = Constraint(
        "C == G * groups and O % groups == 0",
        "groups must divide x's channels into weight's, and the filters",
    )
    offset_grouped = Constraint(
        "C % deformable_groups == 0", "deformable_groups must divide the channels of x"
    )
    rows = Constraint(
        "OH == (H + 2 * paddings[0] - dilations[0] * (KH - 1) - 1) // strides[0] + 1",
        "offset must have as many rows as the convolution's output",
    )
    columns = Constraint(
        "OW == (W + 2 * paddings[1] - dilations[1] * (KW - 1) - 1) // strides[1] + 1",
        "offset must have as many columns as the convolution's output",
    )

    example = """
        >>> half_a_cell_right = [[[[0, 0, 0]], [[0.5, 0.5, 0.5]]]]
        >>> deformable_conv([[[[2, 4, 8]]]], half_a_cell_right, np.ones((1, 1, 1, 1)))
        array([[[[3., 6., 4.]]]], dtype=float32)
    """
