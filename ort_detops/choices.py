"""Choices that the library and the flags share. It imports nothing that would slow a command's start."""

from typing import Literal

Interpolation = Literal[
    "nearest",
    "linear",
    "cubic",
    "area",
    "lanczos",
    "pillow_nearest",
    "pillow_linear",
    "pillow_cubic",
    "pillow_lanczos",
]
HeadLayout = Literal[
    "v5",
    "v8",
    "v8-obb",
    "v8-transposed",
    "yolox",
    "nanodet",
    "nanodet-plus",
    "picodet",
    "end2end",
    "end2end-centres",
    "end2end-obb",
]
