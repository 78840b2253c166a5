"""Prepare an exported model for a server."""

from ort_detops.serving.photo_input import with_preprocessing

__all__ = ["with_preprocessing"]
