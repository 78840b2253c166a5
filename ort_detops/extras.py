"""Checks for the packages that only some features need."""

import importlib.util

from ort_detops.errors import DetopsError


def require(module: str, *, extra: str) -> None:
    """Raise DetopsError, naming the extra to install, unless the module can be imported."""
    if not importlib.util.find_spec(module):
        raise DetopsError(
            f'{module} is not installed. It comes with the `{extra}` extra: pip install "ort-detops[{extra}]"'
        )
