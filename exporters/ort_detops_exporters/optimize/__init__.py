"""`optimize_onnx`: the rules applied to other people's ONNX files, and checked by running both models."""

from .optimizing import Check, Optimization, optimize_onnx
from .yolo import YoloNms

__all__ = ["Check", "Optimization", "YoloNms", "optimize_onnx"]
