"""What a user may change in an export: NMS's settings, fixed shapes, and the form of the outputs."""

from .choices import ExportControls
from .fixed_shapes import FixedSizes, declare_fixed_sizes, fixed_sizes, sized_recipe
from .nms import set_nms
from .output_forms import with_output_form

__all__ = [
    "ExportControls",
    "FixedSizes",
    "declare_fixed_sizes",
    "fixed_sizes",
    "set_nms",
    "sized_recipe",
    "with_output_form",
]
