"""Why a Paddle model could not be exported."""

from collections.abc import Iterator
from contextlib import contextmanager

from ort_detops.errors import BuildError, DetopsError


class ModelFileError(DetopsError):
    """A model's file is missing, ambiguous, damaged or past a limit."""


class MissingWeightsError(ModelFileError):
    """A graph has no weights beside it."""


class UnsupportedError(DetopsError):
    """The model is sound, but uses something that cannot be exported faithfully."""


class ExporterBugError(DetopsError):
    """The exporter failed in a way that it did not foresee. This says nothing about the model."""


class InvalidOpError(ModelFileError):
    """An op asks for something that Paddle would refuse too. `translate` adds which op it is."""


@contextmanager
def reporting_bugs(subject: str) -> Iterator[None]:
    """Turn any exception that the exporter did not raise on purpose into an ExporterBugError."""
    try:
        yield
    except Exception as error:
        # A BuildError blames whoever called a builder, and here that is the exporter.
        if isinstance(error, DetopsError | MemoryError) and not isinstance(error, BuildError):
            raise
        raise ExporterBugError(
            f"ort-detops has a bug, which it met while exporting {subject}: {type(error).__name__}: {error}. "
            "Please report it, with the graph file if you can."
        ) from error
