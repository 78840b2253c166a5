"""The expansion of Interpolate."""

from collections.abc import Sequence

import numpy as np

from ...builder import with_dims
from .expansion import expands
from .tensor import Tensor, arange, clamp, concat, maximum, op, round_away, where

_KEYS = -0.75  # The parameter of the cubic that Paddle and OpenCV use.


@expands("Interpolate")
def interpolate(
    x: Tensor,
    size_tensor: Tensor | None,
    scale_tensor: Tensor | None,
    *,
    mode: str,
    size: Sequence[int],
    scale: Sequence[float],
    align_corners: bool,
    half_pixel: bool,
    step_from_scale: bool,
    channels_last: bool,
) -> Tensor:
    count, first = x.rank - 2, 1 if channels_last else 2
    old = x.shape[first : first + count]
    factors = x.constant(scale, np.float32) if scale and scale_tensor is None else scale_tensor
    if size_tensor is not None:
        new = size_tensor.reshape(count)
    elif factors is not None:
        new = (old.float() * factors).long().reshape(count)
    else:
        new = x.constant(size, np.int64)

    is_whole = size_tensor is None and scale_tensor is None and all(each == int(each) for each in scale)
    steps_by_scale = step_from_scale and not align_corners and not is_whole
    is_centred = not align_corners and (mode == "cubic" or (mode == "linear" and half_pixel))
    if factors is not None and steps_by_scale:
        is_copy = new.equals(old).count(0).equals(count)
        step = where(is_copy, 1.0, 1 / factors)
    elif mode == "linear" and x.rank == 4 and not channels_last:
        return _resize(
            x, new, "align_corners" if align_corners else "pytorch_half_pixel" if is_centred else "asymmetric"
        )
    elif align_corners:
        step = (old - 1).float() / maximum(new - 1, 1).float()
    else:
        step = old.float() / new.float()
    # A single output steps by 0. In a copy that is no different, since its axis has one cell.
    step = where(new.equals(1), 0.0, step).reshape(count)

    for axis in reversed(range(count)):
        outputs = arange(new[axis]).float()
        at = step[axis] * (outputs + 0.5) - 0.5 if is_centred else step[axis] * outputs
        x = _resample(x, first + axis, round_away(at) if mode == "nearest" and align_corners else at, mode)
    return x


def _resize(x: Tensor, new: Tensor, transform: str) -> Tensor:
    """Resize with ONNX's op. It is no good for `nearest`, where the step's last bit picks the cell."""
    sizes = concat([x.shape[:2], new])
    resized = op("Resize", x, None, None, sizes, mode="linear", coordinate_transformation_mode=transform)
    with_dims(resized.value, x.g.known(sizes.value))
    return resized


def _resample(x: Tensor, axis: int, at: Tensor, mode: str) -> Tensor:
    """Read one axis of `x` at these positions."""
    at = maximum(at, 0) if mode == "linear" else at
    whole = op("Floor", at)
    f = (at - whole).reshape(-1, *[1] * (x.rank - 1 - axis))

    def cells(tap: int) -> Tensor:
        return x.take(clamp(whole + tap, 0, x.size(axis).float() - 1).long(), axis)

    def near(distance: Tensor) -> Tensor:
        return ((_KEYS + 2) * distance - (_KEYS + 3)) * distance * distance + 1

    def far(beyond_one: Tensor) -> Tensor:
        return _KEYS * beyond_one * (1 - beyond_one) * (1 - beyond_one)

    if mode == "nearest":
        return cells(0)
    if mode == "linear":
        return cells(0) * (1 - f) + cells(1) * f
    return cells(-1) * far(f) + cells(0) * near(f) + cells(1) * near(1 - f) + cells(2) * far(1 - f)
