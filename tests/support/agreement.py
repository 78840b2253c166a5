"""How closely an op must agree with its definition."""

import numpy as np

# Relative and absolute. An op that is not listed only copies and selects, or does what IEEE 754 fixes.
_SUMS = 1e-5, 1e-5
_DECODED_PIXELS = 1e-5, 2e-4  # An error of 2 ulp in `exp`, on boxes that are hundreds of pixels wide.
_TOLERANCES = {
    "anchor_generator": (1e-6, 1e-5),
    "box_coder": _DECODED_PIXELS,
    "box_decoder_and_assign": _DECODED_PIXELS,
    "channels_last_conv": (1e-5, 3e-5),  # Winograd's sums are several times the size of their results.
    "channels_last_group_norm": _SUMS,
    "channels_last_pool": _SUMS,
    "channels_last_separable_conv": _SUMS,
    "decode_nms": _DECODED_PIXELS,
    "deformable_conv": _SUMS,
    "density_prior_box": (1e-6, 1e-6),
    "generate_proposals": _DECODED_PIXELS,
    "interpolate": _SUMS,
    "matrix_nms": (1e-6, 1e-7),
    "multi_level_roi_align": _SUMS,
    "prior_box": (1e-6, 1e-6),
    "psroi_pool": _SUMS,
    "roi_align": _SUMS,
    "rotated_iou": _SUMS,
    "rotated_roi_align": _SUMS,
    "soft_nms": (1e-5, 1e-7),
    "yolo_box": _DECODED_PIXELS,
}


def assert_agree(name, got, wanted, label=""):
    assert got.keys() == wanted.keys(), label
    for key, array in sorted(wanted.items(), key=lambda item: item[1].dtype.kind == "f"):
        where = f"{name}: {key}, {label}"
        assert (got[key].dtype, got[key].shape) == (array.dtype, array.shape), where
        if array.dtype.kind != "f" or name not in _TOLERANCES:
            np.testing.assert_array_equal(got[key], array, err_msg=where)
        else:
            rtol, atol = (1e-5, 1e-7) if key == "scores" else _TOLERANCES[name]
            rtol = max(rtol, float(np.finfo(array.dtype).eps))
            np.testing.assert_allclose(np.float64(got[key]), np.float64(array), rtol, atol, err_msg=where)


def assert_same_bits(got, wanted, label=""):
    for key, array in wanted.items():
        assert (got[key].shape, got[key].tobytes()) == (array.shape, array.tobytes()), f"{key}, {label}"
