"""Reads Pascal VOC's XML, a file for each photo."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

from ort_detops.evaluation.annotations.labelled import (
    AnnotationError,
    Annotations,
    LabelledObject,
    LabelledPhoto,
    box_around,
    read_text,
    some_of,
)
from ort_detops.evaluation.annotations.pairing import pair

# The photo ends at the first suffix that a separator follows, so names may have spaces.
_LIST_LINE = re.compile(r'"?(.+?\.[a-z][a-z0-9]{2,3})"?[\s,]+"?(.+\.xml)"?', re.IGNORECASE)
_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*encoding=["']([\w.-]+)""")
_FLAGS = {"": False, "0": False, "0.0": False, "false": False, "unspecified": False, "1": True, "true": True}


def read_voc(files: Mapping[Path, Path], absent: Sequence[object], encoding: str | None) -> Annotations:
    """Read each photo's file. Its `<filename>` is not what pairs them, since renaming leaves that stale."""
    labelled, crossed = {}, []
    names = {photo.name for photo in files}
    for photo, file in files.items():
        root = _parsed(file, encoding)
        labelled[photo] = _labelled_photo(root, file)
        if (name := _text(root, "filename")) in names and name != photo.name:
            crossed.append(f"{file.name} names {name}")
    categories = sorted({each.category for photo in labelled.values() for each in photo.objects})
    notes = [f"XML files name another of the photos than they were paired with: {some_of(crossed)}"]
    return Annotations(
        "voc", labelled, categories, absent=list(map(str, absent)), notes=notes if crossed else []
    )


def read_voc_by_filename(
    files: Sequence[Path], photos: Sequence[Path], source: Path, encoding: str | None
) -> Annotations:
    """Read XML files that are not named after their photos."""
    return _read_named(
        [_text(_parsed(file, encoding), "filename") for file in files], files, photos, source, encoding
    )


def read_voc_list(path: Path, photos: Sequence[Path], encoding: str | None) -> Annotations:
    """Read a list of PaddleX or PaddleDetection, with a photo and its XML file on each line."""
    pairs: dict[tuple[str, Path], None] = {}  # A line counts once, however often it is there.
    for number, line in enumerate(read_text(path, encoding).splitlines(), 1):
        if not line.strip():
            continue
        found = _LIST_LINE.fullmatch(line.strip())
        if not found:
            raise AnnotationError(
                f"{path}, line {number}: expected a photo and an XML file; got {line[:80]!r}"
            )
        written = Path(found[2].replace("\\", "/"))
        # Paths start at the data set's folder, which the list may be below or which may have moved.
        places = [folder / written for folder in path.absolute().parents[:3]]
        places.append(path.parent.joinpath(*written.parts[-2:]))
        file = next((place for place in places if place.is_file()), None)
        if file is None:
            raise AnnotationError(f"{path}, line {number}: there is no {path.parent / written}")
        pairs[found[1], file] = None
    return _read_named([name for name, _ in pairs], [file for _, file in pairs], photos, path, encoding)


def read_image_set(path: Path, photos: Sequence[Path], encoding: str | None) -> Annotations:
    """Read a list such as ImageSets/Main/val.txt, with a photo's stem on each line."""
    stems = list(dict.fromkeys(filter(None, map(str.strip, read_text(path, encoding).splitlines()))))
    folder = path.absolute().parents[2] / "Annotations"
    return _read_named(stems, [folder / f"{stem}.xml" for stem in stems], photos, path, encoding)


def _read_named(
    names: Sequence[str], files: Sequence[Path], photos: Sequence[Path], source: Path, encoding: str | None
) -> Annotations:
    positions = pair(photos, names, source)
    paired = set(positions.values())
    absent = [name or files[position] for position, name in enumerate(names) if position not in paired]
    return read_voc({photo: files[position] for photo, position in positions.items()}, absent, encoding)


def _parsed(path: Path, encoding: str | None) -> ElementTree.Element:
    try:
        content = path.read_bytes()
        if not encoding and (declared := _DECLARED_ENCODING.match(content)):
            encoding = declared[1].decode()  # The parser can't decode GBK or Shift JIS itself.
        root = ElementTree.fromstring(read_text(path, encoding) if encoding else content)
    except OSError as error:
        raise AnnotationError(f"can't read {path}: {error.strerror}") from None
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise AnnotationError(f"{path} is not well-formed XML, or needs --encoding: {error}") from None
    for element in root.iter():  # Some tools write <Object>, or a namespace.
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise AnnotationError(
            f"{path} holds <{root.tag}>, not VOC's <annotation>; export the labels as VOC, COCO or YOLO"
        )
    return root


def _labelled_photo(root: ElementTree.Element, path: Path) -> LabelledPhoto:
    objects = []
    for number, element in enumerate(root.iter("object"), 1):
        try:
            objects.append(_labelled_object(element))
        except ValueError as error:
            raise AnnotationError(f"{path}, object {number}: {error}") from None
    try:
        size = round(_number(root, "size/width")), round(_number(root, "size/height"))
    except ValueError:
        size = (0, 0)  # As labelImg writes it when it can't tell.
    return LabelledPhoto(path, objects, size if all(size) else None)


def _labelled_object(element: ElementTree.Element) -> LabelledObject:
    name, difficult = _text(element, "name"), _text(element, "difficult").lower()
    if not name:
        raise ValueError("it has no <name>")
    if difficult not in _FLAGS:
        raise ValueError(f"<difficult> must be 0 or 1; got {difficult!r}")
    corners = [_number(element, f"bndbox/{side}") for side in ("xmin", "ymin", "xmax", "ymax")]
    return LabelledObject(name, box_around(corners), is_difficult=_FLAGS[difficult])


def _text(element: ElementTree.Element, tag: str) -> str:
    return (element.findtext(tag) or "").strip()


def _number(element: ElementTree.Element, tag: str) -> float:
    try:
        number = float(_text(element, tag))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{tag} must be a number; got {_text(element, tag)!r}")
    return number
