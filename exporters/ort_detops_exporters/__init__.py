"""Export PaddlePaddle detectors to ONNX, without Paddle."""

from .errors import ModelFileError, UnsupportedError
from .export import export_paddle
from .saving import save_model
from .summary import ModelSummary, TensorSummary, inspect_paddle

__all__ = [
    "ModelFileError",
    "ModelSummary",
    "TensorSummary",
    "UnsupportedError",
    "export_paddle",
    "inspect_paddle",
    "save_model",
]
