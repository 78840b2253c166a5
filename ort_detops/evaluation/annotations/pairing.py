"""Pairs photos with the names that annotations know them by.

Tools write a photo's path as it was on the labeller's machine, so only the end of it can be trusted. A name
goes to the photo of the same stem with the most folders in common, and a tie is an error.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from ort_detops.evaluation.annotations.labelled import AnnotationError
from ort_detops.photos.loading import files_below, photo_suffixes

# These say what kind of file a folder holds, and nothing about which photo.
_KIND_FOLDERS = {"images", "jpegimages", "labels", "annotations", ".", "..", "/"}
_SPLIT = re.compile(r"(?:obj_)?(train|val|test)(?:ing|id|idation)?(?:_data|\d{4})?")
_UPLOAD_PREFIX = re.compile(r"[0-9a-f]{8}(?:-|__)")  # Label Studio puts this before a file's name.


class _Name(NamedTuple):
    parts: tuple[str, ...]
    """The folders that tell photos apart and the stem, in lower case."""
    path: PurePosixPath

    @property
    def split(self) -> str | None:
        """The part of a data set that the folder holds, if its name says."""
        found = _SPLIT.fullmatch(self.parts[-2]) if len(self.parts) > 1 else None
        return found[1] if found else None


def pair(photos: Sequence[Path], names: Sequence[str], source: Path) -> dict[Path, int]:
    """The position in `names` for each photo that has one. A name may lack its suffix."""
    suffixes = photo_suffixes()
    known = {photo: _parsed(photo.absolute().as_posix(), suffixes) for photo in photos}
    by_ending: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for photo, (parts, _) in known.items():
        for start in range(len(parts)):
            by_ending[parts[start:]].append(photo)

    claims: dict[Path, list[tuple[tuple[int, ...], int]]] = defaultdict(list)
    for position, text in enumerate(names):
        name = _parsed(text, suffixes)
        if name.parts[-1:] not in by_ending:
            original = _UPLOAD_PREFIX.sub("", unquote(name.path.name), count=1)
            name = _parsed(f"{name.path.parent}/{original}", suffixes)
        endings = (name.parts[start:] for start in range(len(name.parts)))
        ending = next((each for each in endings if each in by_ending), ())
        likeness = {
            photo: _likeness(name, known[photo], len(ending))
            for photo in by_ending.get(ending, [])
            if not (name.split and known[photo].split and name.split != known[photo].split)
        }
        closest = max(likeness.values(), default=None)
        best = [photo for photo in likeness if likeness[photo] == closest]
        if len(best) > 1:
            raise AnnotationError(
                f"{best[0]} and {best[1]} both fit {text} in {source}: name only the photos that are meant"
            )
        if best:
            claims[best[0]].append((likeness[best[0]], position))
    return _settled(claims, names, source)


def label_files(photos: Sequence[Path], folder: Path, suffix: str) -> tuple[dict[Path, Path], list[Path]]:
    """Each photo's file of labels below a folder, and the files beside those that have no photo."""
    files = [path for path in files_below(folder) if path.suffix.lower() == suffix]
    positions = pair(photos, [path.absolute().with_suffix("").as_posix() for path in files], folder)
    paired = {photo: files[position] for photo, position in positions.items()}
    used, folders = set(paired.values()), {path.parent for path in paired.values()}
    return paired, [path for path in files if path.parent in folders and path not in used]


def _parsed(text: str, suffixes: set[str]) -> _Name:
    path = PurePosixPath(unicodedata.normalize("NFC", text).strip().replace("\\", "/"))
    stem = path.stem if path.suffix.lower() in suffixes else path.name
    folders = [part for part in map(str.casefold, path.parent.parts) if part not in _KIND_FOLDERS]
    return _Name((*folders, stem.casefold()), path)


def _likeness(name: _Name, photo: _Name, common_parts: int) -> tuple[int, ...]:
    """What decides between rivals, the weightiest first."""
    return (
        common_parts,
        name.path.name in (photo.path.name, photo.path.stem),
        name.path.parent.name == photo.path.parent.name,
        common_parts == len(name.parts),
    )


def _settled(
    claims: dict[Path, list[tuple[tuple[int, ...], int]]], names: Sequence[str], source: Path
) -> dict[Path, int]:
    """Give each photo its best claim, unless that is for a namesake in another folder."""
    deepest: dict[Path, int] = defaultdict(int)
    for photo, rivals in claims.items():
        rivals.sort(key=lambda claim: claim[0], reverse=True)
        deepest[photo.parent] = max(deepest[photo.parent], rivals[0][0][0])
    positions = {}
    for photo, ((likeness, position), *others) in claims.items():
        common_parts, *_, is_whole_name = likeness
        if common_parts < deepest[photo.parent] and not is_whole_name:
            continue
        if others and others[0][0] == likeness:
            raise AnnotationError(
                f"{names[position]} and {names[others[0][1]]} in {source} both fit {photo}: "
                "give annotations that name it once"
            )
        positions[photo] = position
    return positions
