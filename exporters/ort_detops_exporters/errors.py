"""Why a Paddle model could not be exported."""

from ort_detops.errors import DetopsError


class ModelFileError(DetopsError):
    """A model's file is missing, ambiguous, damaged or past a limit."""


class UnsupportedError(DetopsError):
    """The model is sound, but uses something that cannot be exported faithfully."""
