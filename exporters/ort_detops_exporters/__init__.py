"""Export PaddlePaddle detectors to ONNX, without Paddle."""

from .controls import ExportControls
from .errors import ExporterBugError, ModelFileError, UnsupportedError
from .export import export_paddle
from .optimize import YoloNms, optimize_onnx
from .saving import save_model
from .summary import ModelSummary, TensorSummary, inspect_paddle

__all__ = [
    "ExportControls",
    "ExporterBugError",
    "ModelFileError",
    "ModelSummary",
    "TensorSummary",
    "UnsupportedError",
    "YoloNms",
    "export_paddle",
    "inspect_paddle",
    "optimize_onnx",
    "save_model",
]
