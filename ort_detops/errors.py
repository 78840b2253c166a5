"""The exceptions that ort-detops raises on purpose."""


class DetopsError(Exception):
    """A problem that the user can fix. The message names the cause."""


class BuildError(DetopsError, ValueError):
    """A graph was given a wrong attribute, type or shape."""


class InputError(DetopsError, ValueError):
    """A kernel refused the arrays of a NumPy call."""
