"""Cases on disk: ONNX's layout of test data, with each photo, its detections and a manifest beside it.

Version 1 is test_data_set_N/input_I.pb and output_I.pb alone. docs/verify.md describes version 2.
"""

import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, TypeVar

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from pydantic import BaseModel, ConfigDict, Field, RootModel, ValidationError

from ort_detops.errors import DetopsError
from ort_detops.photos.decoding import Detection
from ort_detops.photos.loading import load_photo
from ort_detops.recipe import first_problem
from ort_detops.verify.tables import Array
from ort_detops.verify.trials import Picture, as_file

VERSION = 2
MANIFEST = "recording.json"

_CASE = r"test_data_set_(\d+)"
_PHOTO, _DETECTIONS, _MASKS = "photo", "detections.json", "masks.npz"
_Parsed = TypeVar("_Parsed", bound=BaseModel)


@dataclass(frozen=True)
class Case:
    name: str
    inputs: Mapping[str, Array]
    expected: Mapping[str, Array]
    photo: Picture | None = None
    """What the inputs were made of, unless they are a batch or the pre-processing is not known."""
    detections: Sequence[Detection] | None = None
    """What `expected` decodes to, for a photo and a detector."""
    other_runs: Mapping[str, Mapping[str, Array]] = field(default_factory=dict)
    """For a quantised model, Paddle's outputs in its other modes."""


class Provenance(BaseModel):
    """Whose answers a recording holds, and what holds for all its cases."""

    answers: str
    pipeline: str | None = None
    """The framework's pipeline that agreed with the photos' inputs and detections."""
    float16: bool = False
    labels: tuple[str, ...] | None = None
    threshold: float | None = None
    """This and `labels` are None if the model had no recipe."""


class ListedCase(BaseModel):
    folder: Annotated[str, Field(pattern=rf"^{_CASE}$")]
    files: tuple[Annotated[str, Field(pattern=r"^(run_\d+/)?\w+\.\w+$")], ...]


class ManifestVersion(BaseModel):
    version: int


class Manifest(Provenance, ManifestVersion):
    cases: Annotated[tuple[ListedCase, ...], Field(min_length=1)]


class StoredDetection(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    label: str
    class_id: int
    score: float
    box: tuple[float, float, float, float]
    corners: Annotated[tuple[tuple[float, float], ...], Field(min_length=4, max_length=4)] | None = None
    inclusive: bool = False
    extras: Mapping[str, float | list[float]] = {}


class StoredDetections(RootModel[list[StoredDetection]]):
    model_config = StoredDetection.model_config


def case_folders(recording: Path) -> list[Path]:
    return list(_numbered(recording, _CASE).values()) if recording.is_dir() else []


def recorded_files(recording: Path) -> list[Path]:
    """The manifest, and the files of each case."""
    return [
        *recording.glob(MANIFEST),
        *(file for folder in case_folders(recording) for file in _files(folder)),
    ]


def write_case(recording: Path, case: Case) -> None:
    """Add a case after those in `recording`. Its name travels in the first input's `doc_string`."""
    recording.mkdir(parents=True, exist_ok=True)
    folder = recording / f"test_data_set_{max(_numbered(recording, _CASE), default=-1) + 1}"
    _write_tensors(folder, "input", case.inputs, case.name)
    _write_tensors(folder, "output", case.expected, "")
    for index, (mode, outputs) in enumerate(case.other_runs.items()):
        _write_tensors(folder / f"run_{index}", "output", outputs, mode)
    if case.photo:
        suffix, content = as_file(case.photo)
        (folder / f"{_PHOTO}{suffix}").write_bytes(content)
    if case.detections is not None:
        stored = [StoredDetection.model_validate(each, from_attributes=True) for each in case.detections]
        (folder / _DETECTIONS).write_text(
            StoredDetections(stored).model_dump_json(indent=1, exclude_defaults=True), "utf-8"
        )
        if masks := [each.mask for each in case.detections if each.mask is not None]:
            np.savez_compressed(folder / _MASKS, masks=masks)


def write_manifest(recording: Path, provenance: Provenance) -> None:
    """List the cases in `recording`, which makes it one of version 2."""
    cases = tuple(
        ListedCase(
            folder=folder.name, files=tuple(file.relative_to(folder).as_posix() for file in _files(folder))
        )
        for folder in case_folders(recording)
    )
    manifest = Manifest(version=VERSION, cases=cases, **provenance.model_dump())
    (recording / MANIFEST).write_text(manifest.model_dump_json(indent=1) + "\n", "utf-8")


def read_manifest(recording: Path) -> Manifest | None:
    """The manifest, or None for a recording of version 1. Raises DetopsError if a part is missing."""
    path = recording / MANIFEST
    if not path.exists():
        _check_version_1(recording)
        return None
    if (version := _parsed(ManifestVersion, path).version) > VERSION:
        raise DetopsError(f"{recording} is a recording of version {version}: upgrade ort-detops to read it")
    manifest = _parsed(Manifest, path)
    for case in manifest.cases:
        for part in (case.folder, *(f"{case.folder}/{name}" for name in case.files)):
            if not (recording / part).exists():
                raise DetopsError(f"{recording} is incomplete: it has no {part}, which {MANIFEST} lists")
    return manifest


def read_cases(recording: Path, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Case]:
    """Read each case in turn, once the recording is known to be whole.

    `inputs` and `outputs` are the model's, and name the tensors that other tools saved without a name.
    """
    read_manifest(recording)
    for folder in case_folders(recording):
        fed, name = _read_tensors(folder, "input", inputs)
        runs = [_read_tensors(each, "output", outputs) for each in _numbered(folder, r"run_(\d+)").values()]
        photo = _photo_in(folder)
        yield Case(
            f"{folder.name} ({name})" if name else folder.name,
            fed,
            _read_tensors(folder, "output", outputs)[0],
            Picture(name, load_photo(photo), photo) if photo else None,
            _read_detections(folder),
            {mode: arrays for arrays, mode in runs},
        )


def _check_version_1(recording: Path) -> None:
    folders = _numbered(recording, _CASE) if recording.is_dir() else {}
    if not folders:
        raise DetopsError(f"{recording} is not a recording: expected a folder that holds test_data_set_0")
    if absent := set(range(len(folders))) - folders.keys():
        raise DetopsError(f"{recording} is incomplete: it has no test_data_set_{min(absent)}")
    if any((folder / _DETECTIONS).exists() or _photo_in(folder) for folder in folders.values()):
        raise DetopsError(f"{recording} is incomplete: it has no {MANIFEST}, which lists its cases")


def _photo_in(folder: Path) -> Path | None:
    return next(folder.glob(f"{_PHOTO}.*"), None)


def _files(folder: Path) -> list[Path]:
    return sorted(filter(Path.is_file, folder.rglob("*")))


def _numbered(folder: Path, pattern: str) -> dict[int, Path]:
    found = {int(match[1]): path for path in folder.iterdir() if (match := re.fullmatch(pattern, path.name))}
    return dict(sorted(found.items()))


def _parsed(kind: type[_Parsed], path: Path) -> _Parsed:
    try:
        return kind.model_validate_json(path.read_text("utf-8-sig", "replace"))
    except ValidationError as error:
        raise DetopsError(f"{path} is damaged: {first_problem(error)}") from None


def _read_detections(folder: Path) -> list[Detection] | None:
    if not (folder / _DETECTIONS).exists():
        return None
    stored = _parsed(StoredDetections, folder / _DETECTIONS).root
    if not (folder / _MASKS).exists():
        return [Detection(**dict(each)) for each in stored]
    try:
        with np.load(folder / _MASKS) as archive:
            return [
                Detection(**dict(each), mask=mask)
                for each, mask in zip(stored, archive["masks"], strict=True)
            ]
    except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise DetopsError(f"{folder / _MASKS} is damaged: {error}") from None


def _write_tensors(folder: Path, role: str, arrays: Mapping[str, Array], note: str) -> None:
    """The first one gets `note` as its `doc_string`."""
    folder.mkdir(parents=True, exist_ok=True)
    for index, (name, array) in enumerate(arrays.items()):
        tensor = onnx.numpy_helper.from_array(array, name)
        if index == 0 and note:
            tensor.doc_string = note.encode(errors="backslashreplace").decode()
        (folder / f"{role}_{index}.pb").write_bytes(tensor.SerializeToString())


def _read_tensors(folder: Path, role: str, names: Sequence[str]) -> tuple[dict[str, Array], str]:
    """The arrays by name, and the first one's `doc_string`."""
    arrays, notes, files = {}, [], _numbered(folder, rf"{role}_(\d+)\.pb")
    if absent := set(range(max(len(files), 1))) - files.keys():
        raise DetopsError(f"{folder} is incomplete: it has no {role}_{min(absent)}.pb")
    for index, path in files.items():
        try:
            tensor = onnx.TensorProto.FromString(path.read_bytes())
            if tensor.data_location == onnx.TensorProto.EXTERNAL:
                raise ValueError("its data lies in another file")
            name = tensor.name or (names[index] if index < len(names) else path.name)
            arrays[name] = onnx.numpy_helper.to_array(tensor)
        except (DecodeError, ValueError, TypeError, KeyError) as error:
            raise DetopsError(f"{path} is not a whole ONNX tensor: {error}") from None
        notes.append(tensor.doc_string)
    return arrays, notes[0]
