"""Checks that the ready-made graphs share."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

import numpy as np

from ort_detops.errors import BuildError

_P = ParamSpec("_P")
_R = TypeVar("_R")


def names_its_errors(**own_names: str) -> Callable[[Callable[_P, _R]], Callable[_P, _R]]:
    """Make errors speak of what the user called. `own_names` maps the ops' arguments to the function's."""

    def decorate(head: Callable[_P, _R]) -> Callable[_P, _R]:
        @functools.wraps(head)
        def call(*args: _P.args, **kwargs: _P.kwargs) -> _R:
            try:
                return head(*args, **kwargs)
            except BuildError as error:
                cause = re.sub(r"^[a-z_]*: ", "", str(error))
                cause = re.sub(r"\w+", lambda word: own_names.get(word[0], word[0]), cause)
                raise BuildError(f"{head.__name__}: {cause}") from None

        return call

    return decorate


def check_levels(levels: int, **lists: Any) -> None:
    for name, items in lists.items():
        if not isinstance(items, Sequence | np.ndarray) or len(items) != levels:
            raise BuildError(
                f"{name} must be a list with an entry for each of {levels} levels, got {items!r}"
            )
