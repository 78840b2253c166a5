"""Inputs and their answers on disk, in ONNX's layout: test_data_set_N/input_I.pb and output_I.pb."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from ort_detops.errors import DetopsError
from ort_detops.verify.tables import Array


@dataclass(frozen=True)
class Case:
    name: str
    inputs: Mapping[str, Array]
    expected: Mapping[str, Array]


def case_folders(recording: Path) -> list[Path]:
    return list(_numbered(recording, r"test_data_set_(\d+)").values()) if recording.is_dir() else []


def write_case(recording: Path, case: Case) -> None:
    """Add a case after those in `recording`. Its name travels in the first input's `doc_string`."""
    folder = recording / f"test_data_set_{len(case_folders(recording))}"
    folder.mkdir(parents=True)
    for role, arrays in (("input", case.inputs), ("output", case.expected)):
        for index, (name, array) in enumerate(arrays.items()):
            tensor = onnx.numpy_helper.from_array(array, name)
            if (role, index) == ("input", 0):
                tensor.doc_string = case.name.encode(errors="backslashreplace").decode()
            (folder / f"{role}_{index}.pb").write_bytes(tensor.SerializeToString())


def read_cases(recording: Path, inputs: Sequence[str], outputs: Sequence[str]) -> Iterator[Case]:
    """`inputs` and `outputs` are the model's, and name the tensors that other tools saved without a name."""
    if not (folders := case_folders(recording)):
        raise DetopsError(f"{recording} is not a recording: expected a folder that holds test_data_set_0")
    for folder in folders:
        fed, name = _read_tensors(folder, "input", inputs)
        yield Case(
            f"{folder.name} ({name})" if name else folder.name,
            fed,
            _read_tensors(folder, "output", outputs)[0],
        )


def _numbered(folder: Path, pattern: str) -> dict[int, Path]:
    found = {int(match[1]): path for path in folder.iterdir() if (match := re.fullmatch(pattern, path.name))}
    return dict(sorted(found.items()))


def _read_tensors(folder: Path, role: str, names: Sequence[str]) -> tuple[dict[str, Array], str]:
    """Also gives the first one's `doc_string`."""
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
