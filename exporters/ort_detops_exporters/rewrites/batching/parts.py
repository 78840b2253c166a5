"""What a value in the body of a loop over images stands for, in terms of the whole batch."""

from dataclasses import dataclass
from typing import TypeAlias

from ort_detops.graph import Value


class NotPerImage(Exception):
    """The loop does something else, and stays."""


@dataclass(frozen=True)
class Image:
    """The image's number, plus a step."""

    plus: int = 0


@dataclass(frozen=True)
class Entry:
    """The image's entry in a vector of whole numbers, such as counts."""

    vector: Value


@dataclass(frozen=True)
class Offset:
    """A state that starts at 0: as it stands before the image, or after its count was added."""

    state: Value
    counts: Value | None = None


@dataclass(frozen=True)
class ImageRows:
    """The image's rows of `value`. Without `counts`, each image has one."""

    value: Value
    counts: Value | None = None


@dataclass(frozen=True)
class Joined:
    """The image's rows of several tensors, one after another."""

    levels: tuple[ImageRows, ...]


@dataclass(frozen=True)
class Length:
    """How many rows those are."""

    of: Joined


Number: TypeAlias = int | Image | Entry | Offset | Length


@dataclass(frozen=True)
class Numbers:
    """A scalar or a short vector of whole numbers."""

    items: tuple[Number, ...]


@dataclass(frozen=True)
class Exceeds:
    """Whether there are more rows than `limit`."""

    rows: Joined
    limit: int


@dataclass(frozen=True)
class IsEmpty:
    """Whether the image's count is 0."""

    counts: Value


@dataclass(frozen=True)
class Corner:
    """The image's part of `value`: its own rows, and pixels up to its own height and width."""

    value: Value


Part: TypeAlias = Value | Numbers | ImageRows | Joined | Exceeds | IsEmpty | Corner
"""A plain value is the same for every image. A list of rows within a turn is held as Joined."""
