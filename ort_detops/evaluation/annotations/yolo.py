"""Reads YOLO's text labels, a file for each photo, and the files that name their classes."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ort_detops.evaluation.annotations.labelled import (
    AnnotationError,
    Annotations,
    LabelledObject,
    LabelledPhoto,
    box_around,
    read_text,
)
from ort_detops.evaluation.annotations.pairing import pair

YAML_SUFFIXES = (".yaml", ".yml")
_NAME_LISTS = ("classes.txt", "*.names", "_darknet.labels", "labels.txt")
_NAMES_KEY = re.compile(rb"(?:^|[\r\n])(?:\xef\xbb\xbf)?names:")  # Other YAML files may be in any encoding.
_OTHER_TEXT_FILES = {"classes", "labels", "train", "val", "valid", "test", "readme"}
_LEVELS_TO_SEARCH = 3  # From labels/val up to the data set's folder.
_OVERHANG = 0.5  # Outlines may pass the photo's edge. Further out, the numbers are not fractions.


@dataclass(frozen=True)
class ClassNames:
    source: Path
    names: Mapping[int, str]
    has_keypoints: bool = False


@dataclass(frozen=True)
class Selection:
    """The photos that a data.yaml or a list chooses."""

    photos: Sequence[Path]
    absent: Sequence[str] = ()
    """What it names, but is not among the photos."""
    is_listed: bool = False
    """Whether it names each photo, so that further files of labels are another split's."""
    notes: Sequence[str] = ()


def read_yolo(
    files: Mapping[Path, Path],
    orphans: Sequence[Path],
    photos: Sequence[Path],
    names_file: Path | None,
    encoding: str | None,
) -> Annotations:
    """Read each photo's file. Without `names_file`, the names are looked for beside and above the labels."""
    folders = sorted({file.parent for file in files.values()})
    classes = _class_names(names_file, encoding) if names_file else _nearest_class_names(folders, encoding)
    labelled = {
        photo: LabelledPhoto(file, list(_objects(file, classes, encoding)), in_fractions=True)
        for photo, file in files.items()
    }
    used = {each.category for photo in labelled.values() for each in photo.objects}
    # A folder without any labels is more likely another split than all background.
    labelled_folders = {photo.parent for photo in files}
    return Annotations(
        "yolo",
        labelled,
        list(classes.names.values()) if classes else sorted(used, key=int),
        are_numbers=classes is None,
        absent=[str(file) for file in orphans if file.name.split(".")[0].lower() not in _OTHER_TEXT_FILES],
        empty=[photo for photo in photos if photo not in files and photo.parent in labelled_folders],
        notes=[f"class names are from {classes.source}"] if classes and not names_file else [],
    )


def validation_photos(settings_file: Path, photos: Sequence[Path], encoding: str | None) -> Selection:
    """Those of the photos that a data.yaml's `val` takes in. All of them, if it has no `val`."""
    settings = _settings(settings_file, encoding)
    written = settings.get("val") or []
    entries = list(map(str, written if isinstance(written, list) else [written]))
    if not entries:
        return Selection(photos)
    parts = [
        _photos_of_entry(entry, str(settings.get("path", "")), settings_file.parent, photos, encoding)
        for entry in entries
    ]
    chosen = {photo for part in parts for photo in part.photos}
    if chosen:
        absent = [name for part in parts for name in part.absent]
        absent += [
            entry for entry, part in zip(entries, parts, strict=True) if not (part.photos or part.absent)
        ]
        is_listed = all(part.is_listed for part in parts)
        return Selection([photo for photo in photos if photo in chosen], absent, is_listed)
    problem = f"none of the photos is in the `val` of {settings_file}, which is {', '.join(entries)}"
    # A list chooses within a folder, so even one folder may hold the training photos too.
    if len({photo.parent for photo in photos}) > 1 or any(each.lower().endswith(".txt") for each in entries):
        raise AnnotationError(f"{problem}: correct it, or give the folder of labels as the annotations")
    return Selection(photos, notes=[f"{problem}, so all that were given are scored"])


def listed_photos(list_file: Path, photos: Sequence[Path], encoding: str | None) -> Selection:
    """Those of the photos that a list such as Darknet's valid.txt names."""
    names = list(dict.fromkeys(filter(None, map(str.strip, read_text(list_file, encoding).splitlines()))))
    listed = pair(photos, names, list_file)
    paired = set(listed.values())
    absent = [name for position, name in enumerate(names) if position not in paired]
    return Selection([photo for photo in photos if photo in listed], absent, is_listed=True)


def _photos_of_entry(
    entry: str, root: str, folder: Path, photos: Sequence[Path], encoding: str | None
) -> Selection:
    """The photos in one folder or list that a data.yaml in `folder` names.

    The path may be of the machine that trained the model, or start with a needless "..", as Roboflow's does.
    Then the longest end of it that is beside the file counts.
    """
    written = Path(root.replace("\\", "/"), entry.replace("\\", "/"))
    ends = [Path(*written.parts[start:]) for start in range(1, len(written.parts))]
    # Of "valid/images", the last part alone would take in every split.
    ends = [end for end in ends if end.name.lower() != "images" or len(end.parts) > 1 or end == Path(entry)]
    for place in (folder / each for each in (written, *ends)):
        # Path's own tests raise an error for a place such as /root/data, which we may not look into.
        if os.path.isfile(place):  # noqa: PTH113
            return listed_photos(place, photos, encoding)
        if os.path.isdir(place) and (inside := _photos_below(place, photos)):  # noqa: PTH112
            return Selection(inside)
    return Selection([])


def _photos_below(folder: Path, photos: Sequence[Path]) -> list[Path]:
    folder = folder.resolve()
    inside = {each for each in {photo.parent for photo in photos} if each.resolve().is_relative_to(folder)}
    return [photo for photo in photos if photo.parent in inside]


def _objects(path: Path, classes: ClassNames | None, encoding: str | None) -> Iterator[LabelledObject]:
    for number, line in enumerate(read_text(path, encoding).splitlines(), 1):
        try:
            if fields := line.partition("#")[0].split():
                yield _labelled(fields, classes)
        except ValueError as error:
            raise AnnotationError(f"{path}, line {number}: {error}; got {line.strip()[:80]!r}") from None


def _labelled(fields: Sequence[str], classes: ClassNames | None) -> LabelledObject:
    try:
        class_number, *values = map(float, fields)
    except ValueError:
        raise ValueError("expected numbers with decimal points, and spaces between them") from None
    if not class_number.is_integer() or class_number < 0:
        raise ValueError("a line starts with a class number, from 0")
    if classes and int(class_number) not in classes.names:
        raise ValueError(f"{classes.source} has no name for class {class_number:.0f}")
    category = classes.names[int(class_number)] if classes else str(int(class_number))
    if classes and classes.has_keypoints:
        values = values[:4]
    elif len(values) % 2 and len(values) > 3:  # A track's id or a score comes last.
        values.pop()
    if len(values) < 4:
        raise ValueError("expected a class and then a box's centre, width and height, or a polygon")
    if not all(-_OVERHANG <= value <= 1 + _OVERHANG for value in values):
        raise ValueError("coordinates must be fractions of the photo's width and height")
    if len(values) > 4:
        return LabelledObject(category, box_around(values), [values])
    x, y, width, height = values
    return LabelledObject(category, (x - abs(width) / 2, y - abs(height) / 2, abs(width), abs(height)))


def _nearest_class_names(folders: Sequence[Path], encoding: str | None) -> ClassNames | None:
    """The names for these folders of labels, which must all agree."""
    files = dict.fromkeys(file for folder in folders for file in _nearest_names_files(folder))
    found = [_class_names(file, encoding) for file in files]
    for other in found[1:]:
        if other.names != found[0].names:
            raise AnnotationError(
                f"{found[0].source} and {other.source} name the classes differently: "
                "give the right one as the annotations"
            )
    return found[0] if found else None


def _nearest_names_files(folder: Path) -> list[Path]:
    for place in [folder, *folder.absolute().parents][:_LEVELS_TO_SEARCH]:
        settings = [file for suffix in YAML_SUFFIXES for file in sorted(place.glob(f"*{suffix}"))]
        files = [file for file in settings if _NAMES_KEY.search(file.read_bytes())]
        files += [file for pattern in _NAME_LISTS for file in sorted(place.glob(pattern))]
        if files:
            return files
    return []


def _class_names(path: Path, encoding: str | None) -> ClassNames:
    if path.suffix.lower() not in YAML_SUFFIXES:
        lines = [line.strip() for line in read_text(path, encoding).rstrip().splitlines()]
        if "" in lines:
            raise AnnotationError(
                f"{path}, line {lines.index('') + 1} is blank, which may or may not be a class"
            )
        return ClassNames(path, dict(enumerate(lines)))
    settings = _settings(path, encoding)
    names = settings.get("names")
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not (
        isinstance(names, dict) and all(key.isdecimal() and isinstance(names[key], str) for key in names)
    ):
        raise AnnotationError(f"{path} needs `names`: a list of the classes, or their names by number")
    if str(settings.get("nc", len(names))) != str(len(names)):
        raise AnnotationError(f"{path} has {len(names)} names, but its `nc` is {settings['nc']}")
    return ClassNames(path, {int(key): name for key, name in names.items()}, "kpt_shape" in settings)


def _settings(path: Path, encoding: str | None) -> dict[str, Any]:
    try:
        # This loader leaves every value as text, where others make a class called `no` or `007` a number.
        settings = yaml.load(read_text(path, encoding), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise AnnotationError(f"{path} is not YAML: {' '.join(str(error).split())}") from None
    return settings if isinstance(settings, dict) else {}
