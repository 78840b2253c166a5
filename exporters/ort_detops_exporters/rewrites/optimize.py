"""Keeps imports from `rewrites.optimize` working. The package is `ort_detops_exporters.optimize`."""

import sys

from ..optimize import Check, Optimization, YoloNms, feeds, onnx_files, optimize_onnx, optimizing, trial, yolo

for _module in (feeds, onnx_files, optimizing, trial, yolo):
    sys.modules[f"{__name__}.{_module.__name__.rpartition('.')[2]}"] = _module

__all__ = ["Check", "Optimization", "YoloNms", "optimize_onnx"]
