"""Reads the annotations of some photos, from whichever file or folder of a data set the user names."""

from collections.abc import Sequence
from pathlib import Path

from ort_detops.evaluation.annotations import voc, yolo
from ort_detops.evaluation.annotations.coco import read_coco
from ort_detops.evaluation.annotations.labelled import (
    AnnotationError,
    Annotations,
    Format,
    read_text,
    some_of,
)
from ort_detops.evaluation.annotations.labelme import is_labelme, read_labelme
from ort_detops.evaluation.annotations.pairing import label_files, pair
from ort_detops.photos.loading import files_below, photo_suffixes

__all__ = ["AnnotationError", "Annotations", "Format", "read_annotations"]

_SUFFIXES: dict[Format, str] = {"voc": ".xml", "yolo": ".txt", "labelme": ".json"}  # A file for each photo.


def read_annotations(
    path: Path, photos: Sequence[Path], only: Format | None = None, encoding: str | None = None
) -> Annotations:
    """Read the labels of those photos that have some. `only` chooses among the formats in a folder."""
    if not path.exists():
        raise AnnotationError(f"{path}: no such file or folder")
    if path.is_dir():
        annotations = _read_folder(path, photos, only, encoding)
    else:
        annotations = _read_file(path, photos, encoding)
    if only and annotations.format != only:
        raise AnnotationError(f"{path} is in the format {annotations.format}, not {only}")
    if not annotations.photos:
        others = f", and it has {some_of(annotations.absent)}" if annotations.absent else ""
        raise AnnotationError(f"{path} has labels for none of the photos: they are {some_of(photos)}{others}")
    for labelled in annotations.photos.values():
        if not all(each.category.strip() for each in labelled.objects):
            raise AnnotationError(f"{labelled.source} has an object whose class has an empty name")
    return annotations


def _read_file(path: Path, photos: Sequence[Path], encoding: str | None) -> Annotations:
    suffix = path.suffix.lower()
    if suffix == ".json":
        if (files := _own_photo(path, photos)) and is_labelme(path, encoding):
            return read_labelme(files, [], encoding)
        return read_coco(path, photos, encoding)
    if suffix == ".xml":
        if files := _own_photo(path, photos):
            return voc.read_voc(files, [], encoding)
        return voc.read_voc_by_filename([path], photos, path, encoding)
    if suffix in yolo.YAML_SUFFIXES:
        return _read_yolo_beside(path, yolo.validation_photos(path, photos, encoding), path, encoding)
    if suffix not in (".txt", ".names", ".labels"):
        raise AnnotationError(
            f"can't tell the format of {path}: give a .json, .xml, .yaml or .txt file, or an unpacked folder"
        )
    endings = {Path(line.strip(' \t"')).suffix.lower() for line in read_text(path, encoding).splitlines()}
    if ".xml" in endings:
        return voc.read_voc_list(path, photos, encoding)
    if endings & photo_suffixes():
        return _read_yolo_beside(path, yolo.listed_photos(path, photos, encoding), None, encoding)
    if path.absolute().parent.parent.name == "ImageSets":
        return voc.read_image_set(path, photos, encoding)
    if files := _own_photo(path, photos):
        return yolo.read_yolo(files, [], [], None, encoding)
    return _read_yolo_beside(path, yolo.Selection(photos), path, encoding)


def _own_photo(path: Path, photos: Sequence[Path]) -> dict[Path, Path]:
    """The photo that a file of labels is named after, if there is one, and that file."""
    return dict.fromkeys(pair(photos, [path.stem], path), path)


def _read_yolo_beside(
    path: Path, chosen: yolo.Selection, names_file: Path | None, encoding: str | None
) -> Annotations:
    """Read the labels below a file's folder, or else those in or beside the photos' own folders."""
    photos = chosen.photos
    files, orphans = label_files(photos, path.parent, ".txt")
    if not files:
        for folder in dict.fromkeys(photo.parent for photo in photos):
            parts = list(folder.absolute().parts)
            if "images" in parts:  # Ultralytics' rule is to swap the last.
                parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
            inside = [photo for photo in photos if photo.parent == folder]
            found, others = label_files(inside, Path(*parts) if Path(*parts).is_dir() else folder, ".txt")
            files, orphans = files | found, orphans + others
    annotations = yolo.read_yolo(files, [] if chosen.is_listed else orphans, photos, names_file, encoding)
    annotations.absent += chosen.absent
    annotations.notes += chosen.notes
    return annotations


def _read_folder(
    folder: Path, photos: Sequence[Path], only: Format | None, encoding: str | None
) -> Annotations:
    found = {
        name: label_files(photos, folder, suffix)
        for name, suffix in _SUFFIXES.items()
        if only in (None, name)
    }
    formats = [name for name, (paired, _) in found.items() if paired]
    if "labelme" in formats and not any(is_labelme(file, encoding) for file in found["labelme"][0].values()):
        formats.remove("labelme")
    if len(formats) > 1:
        raise AnnotationError(f"{folder} has labels for {' and '.join(formats)}: choose with --format")
    if formats == ["voc"]:
        return voc.read_voc(*found["voc"], encoding)
    if formats == ["yolo"]:
        return yolo.read_yolo(*found["yolo"], photos, None, encoding)
    if formats == ["labelme"]:
        return read_labelme(*found["labelme"], encoding)

    files = list(files_below(folder))
    # Label Studio puts a notes.json beside its YOLO labels.
    json_files = [file for file in files if file.suffix.lower() == ".json" and file.name != "notes.json"]
    xml_files = [file for file in files if file.suffix.lower() == ".xml"]
    if json_files and only in (None, "coco"):
        if len(json_files) > 1:
            raise AnnotationError(
                f"{folder} has several JSON files, and none is labelme's for one of the photos; "
                f"name the one that is meant: {some_of(json_files)}"
            )
        return read_coco(json_files[0], photos, encoding)
    if xml_files and only in (None, "voc"):
        return voc.read_voc_by_filename(xml_files, photos, folder, encoding)
    raise AnnotationError(
        f"{folder} has no COCO file, and no .xml, .txt or .json file named after a photo: {some_of(photos)}"
    )
