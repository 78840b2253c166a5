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
from ort_detops.evaluation.annotations.pairing import label_files, pair
from ort_detops.photos.loading import files_below, photo_suffixes

__all__ = ["AnnotationError", "Annotations", "Format", "read_annotations"]


def read_annotations(path: Path, photos: Sequence[Path], only: Format | None = None) -> Annotations:
    """Read the labels of those photos that have some. `only` chooses among the formats in a folder."""
    if not path.exists():
        raise AnnotationError(f"{path}: no such file or folder")
    annotations = _read_folder(path, photos, only) if path.is_dir() else _read_file(path, photos)
    if only and annotations.format != only:
        raise AnnotationError(f"{path} is in the format {annotations.format}, not {only}")
    if not annotations.photos:
        others = f", and it has {some_of(annotations.absent)}" if annotations.absent else ""
        raise AnnotationError(f"{path} has labels for none of the photos: they are {some_of(photos)}{others}")
    return annotations


def _read_file(path: Path, photos: Sequence[Path]) -> Annotations:
    suffix = path.suffix.lower()
    if suffix == ".json":
        return read_coco(path, photos)
    if suffix == ".xml":
        if named_alike := pair(photos, [path.stem], path):
            return voc.read_voc(dict.fromkeys(named_alike, path), [])
        return voc.read_voc_by_filename([path], photos, path)
    if suffix in yolo.YAML_SUFFIXES:
        return _read_yolo_beside(path, yolo.validation_photos(path, photos) or photos, names_file=path)
    if suffix not in (".txt", ".names", ".labels"):
        raise AnnotationError(
            f"can't tell the format of {path}: give a .json, .xml, .yaml or .txt file, or an unpacked folder"
        )
    endings = {Path(line.strip(' \t"')).suffix.lower() for line in read_text(path).splitlines()}
    if ".xml" in endings:
        return voc.read_voc_list(path, photos)
    if endings & photo_suffixes():
        return _read_yolo_beside(path, yolo.listed_photos(path, photos), names_file=None)
    if path.absolute().parent.parent.name == "ImageSets":
        return voc.read_image_set(path, photos)
    if named_alike := pair(photos, [path.stem], path):
        return yolo.read_yolo(dict.fromkeys(named_alike, path), [], [], None)
    return _read_yolo_beside(path, photos, names_file=path)


def _read_yolo_beside(path: Path, photos: Sequence[Path], names_file: Path | None) -> Annotations:
    """Read the labels below a file's folder, or else those in or beside the photos' own folders."""
    files, orphans = label_files(photos, path.parent, ".txt")
    if not files:
        for folder in dict.fromkeys(photo.parent for photo in photos):
            parts = list(folder.absolute().parts)
            if "images" in parts:  # Ultralytics' rule is to swap the last.
                parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
            inside = [photo for photo in photos if photo.parent == folder]
            found, others = label_files(inside, Path(*parts) if Path(*parts).is_dir() else folder, ".txt")
            files, orphans = files | found, orphans + others
    return yolo.read_yolo(files, orphans, photos, names_file)


def _read_folder(folder: Path, photos: Sequence[Path], only: Format | None) -> Annotations:
    xml, xml_orphans = label_files(photos, folder, ".xml") if only in (None, "voc") else ({}, [])
    text, text_orphans = label_files(photos, folder, ".txt") if only in (None, "yolo") else ({}, [])
    if xml and text:
        raise AnnotationError(f"{folder} has both VOC and YOLO labels: choose with --format")
    if xml:
        return voc.read_voc(xml, xml_orphans)
    if text:
        return yolo.read_yolo(text, text_orphans, photos, None)

    files = list(files_below(folder))
    json_files = [file for file in files if file.suffix.lower() == ".json" and file.name != "notes.json"]
    xml_files = [file for file in files if file.suffix.lower() == ".xml"]
    if json_files and only in (None, "coco"):
        # Read first, since labelme's many files get advice of their own.
        annotations = read_coco(json_files[0], photos)
        if len(json_files) > 1:
            raise AnnotationError(f"{folder} has several JSON files; name one: {some_of(json_files)}")
        return annotations
    if xml_files and only in (None, "voc"):
        return voc.read_voc_by_filename(xml_files, photos, folder)
    raise AnnotationError(
        f"{folder} has no COCO file, and no .xml or .txt file named after a photo: {some_of(photos)}"
    )
