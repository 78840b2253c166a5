"""Run an exported detector on photos."""

from ort_detops.photos.decoding import Detection
from ort_detops.photos.detector import Detector
from ort_detops.photos.drawing import draw
from ort_detops.photos.loading import PhotoError, load_photo

__all__ = ["Detection", "Detector", "PhotoError", "draw", "load_photo"]
