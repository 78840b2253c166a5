"""Compares arrays value by value."""

import numpy as np

from ort_detops.verify.tables import Array
from ort_detops.verify.tolerance import FLOAT16_VALUES, Tolerance

_SMALLEST_SCALE = 1e-3  # Values that all stay below this are held to a share of it.
_MASK_SHARE, _FLOAT16_MASK_SHARE = 0.02, 0.1  # Of a mask's area. Rounding moves its rim.


def differences(got: Array, expected: Array, tolerance: Tolerance) -> tuple[str | None, float]:
    """What is wrong with `got` value by value, if anything, and its largest error if it is float."""
    if got.shape != expected.shape or not same_type(got, expected, tolerance):
        return f"is {kind_of(got)}; expected {kind_of(expected)}", 0.0
    wrong, error = _wrong_values(got, expected, tolerance)
    if not wrong.any():
        return None, error
    problem = f"differs in {wrong.sum():,} of {wrong.size:,} values"
    return (f"{problem}, by up to {error:.3g}" if error > 0 else problem), error


def mask_differences(got: Array, expected: Array, tolerance: Tolerance) -> tuple[str | None, float]:
    """As `differences`, for the masks of paired detections. One of zeros and ones may differ at its rim."""
    if got.shape != expected.shape or not same_type(got, expected, tolerance):
        return differences(got, expected, tolerance)
    share, bad, largest = _FLOAT16_MASK_SHARE if tolerance.float16 else _MASK_SHARE, 0, 0.0
    for mine, theirs in zip(got, expected, strict=True):
        if np.array_equal(mine, theirs):
            continue
        wrong, error = _wrong_values(mine, theirs, tolerance)
        area = np.count_nonzero(theirs)
        has_rim = theirs.dtype.kind != "f" or area == np.count_nonzero(theirs == 1)
        if np.count_nonzero(wrong) > (np.ceil(share * area) if has_rim else 0):
            bad += 1
        largest = max(largest, error)
    return (f"differs for {bad} of {len(expected)} detections" if bad else None), largest


def same_type(got: Array, expected: Array, tolerance: Tolerance) -> bool:
    """Whether the types agree. 32 bits go with 64, which is what NumPy makes of typed numbers."""
    if got.dtype.kind != expected.dtype.kind:
        return False
    is_wide = min(got.itemsize, expected.itemsize) >= 4
    return bool(got.dtype == expected.dtype or is_wide or (tolerance.float16 and got.dtype.kind == "f"))


def kind_of(array: Array) -> str:
    return f"{array.dtype} {list(array.shape)}"


def finite(array: Array) -> Array:
    """A copy in which NaN and the infinities are numbers that are close only to themselves."""
    wide: Array = array.astype(np.promote_types(array.dtype, np.float32))
    return np.nan_to_num(wide, copy=False, nan=1e37, posinf=1e38, neginf=-1e38)


def _wrong_values(got: Array, expected: Array, tolerance: Tolerance) -> tuple[Array, float]:
    if expected.dtype.kind != "f":
        return np.asarray(got != expected), 0.0
    expected = finite(expected)
    sizes, errors = np.abs(expected), np.abs(finite(got) - expected)
    # Among a thousand classes all probabilities may be below the tolerance, and any answer would do.
    scale = np.clip(sizes.max(initial=0), _SMALLEST_SCALE, 1)
    limit = tolerance.values + (FLOAT16_VALUES if tolerance.float16 else 0)
    return errors > limit * (scale + sizes), float(errors.max(initial=0))
