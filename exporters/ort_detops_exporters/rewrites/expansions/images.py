"""The expansion of PrepareImage."""

from typing import Any

from ort_detops.photos.resampling import prepare_image as add_standard_nodes

from .expansion import expands
from .tensor import Tensor


@expands("PrepareImage")
def prepare_image(
    pixels: Tensor, size: Tensor | None, scale: Tensor | None, pads: Tensor | None, **attributes: Any
) -> Tensor:
    optional = (None if each is None else each.value for each in (size, scale, pads))
    return Tensor(pixels.g, add_standard_nodes(pixels.g, pixels.value, *optional, **attributes))
