"""What every format of annotations is read into."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ort_detops.errors import DetopsError

Format = Literal["coco", "voc", "yolo", "labelme"]
Box = tuple[float, float, float, float]
"""x, y, width and height."""
Polygons = list[list[float]]
"""The parts of one object, each as x1, y1, x2, y2 and so on."""
RunLengths = dict[str, Any]
"""A mask in COCO's run-length form."""


class AnnotationError(DetopsError):
    """Annotations can't be read, or don't fit the photos or the model."""


@dataclass(frozen=True, slots=True)
class LabelledObject:
    category: str
    box: Box
    mask: Polygons | RunLengths | None = None
    area: float | None = None
    """What the file states. Otherwise it is measured."""
    is_crowd: bool = False
    is_difficult: bool = False


@dataclass(frozen=True)
class LabelledPhoto:
    source: Path
    """The file that holds the labels."""
    objects: Sequence[LabelledObject]
    size: tuple[int, int] | None = None
    """The width and height that the file states."""
    in_fractions: bool = False
    """Whether coordinates are fractions of the photo's sides, and not pixels."""


@dataclass
class Annotations:
    format: Format
    photos: dict[Path, LabelledPhoto]
    categories: list[str]
    """Every class that the files name, with objects or without."""
    are_numbers: bool = False
    """Whether the categories are YOLO's class numbers, for which no names were found."""
    absent: list[str] = field(default_factory=list)
    """The photos that have labels, but are not among those to be scored."""
    empty: list[Path] = field(default_factory=list)
    """Photos without labels that, by the format's custom, hold no objects."""
    notes: list[str] = field(default_factory=list)


def box_around(coordinates: Sequence[float]) -> Box:
    """The box around x1, y1, x2, y2 and so on."""
    xs, ys = coordinates[0::2], coordinates[1::2]
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def read_text(path: Path, encoding: str | None) -> str:
    """A file's text without its byte order mark. The default encoding is UTF-8."""
    try:
        return path.read_text(encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError:
        raise AnnotationError(
            f"{path} is not {encoding or 'UTF-8'} text: name its encoding, as in --encoding gbk, "
            "or save the labels as UTF-8"
        ) from None
    except LookupError:
        raise AnnotationError(f"can't read {path}: there is no text encoding called {encoding}") from None
    except OSError as error:
        raise AnnotationError(f"can't read {path}: {error.strerror}") from None


def some_of(names: Sequence[object], count: int = 3) -> str:
    """The first few names, for a message."""
    shown = ", ".join(map(str, names[:count]))
    return f"{shown} and {len(names) - count:,} more" if len(names) > count else shown
