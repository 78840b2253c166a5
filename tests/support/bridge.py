"""Steers tests/cuda/bridge.cpp, when that is the op library."""

import contextlib
import ctypes

from ort_detops import get_library_path


class Controls(ctypes.Structure):
    _fields_ = (
        ("captures", ctypes.c_int32),
        ("repeats", ctypes.c_int32),
        ("seconds", ctypes.c_double),
        ("scratch_allocations", ctypes.c_int64),
    )


def controls():
    return Controls.in_dll(ctypes.CDLL(get_library_path()), "bridge_controls")


@contextlib.contextmanager
def bridge_set(name, value):
    setattr(controls(), name, value)
    try:
        yield
    finally:
        setattr(controls(), name, 0)
