"""Checks output paths before any work starts, and writes reports."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from ort_detops.errors import DetopsError
from ort_detops.files import write_bytes

STDOUT = Path("-")


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse an output that can't be written, or that is an input or another output under any name."""
    taken = {_identity(path): f"the input {path}" for path in inputs}
    paths = list(outputs)
    parents = {path.absolute().parent for path in paths}
    folders = parents.union(*(parent.parents for parent in parents))
    for path in paths:
        if path == STDOUT:
            raise DetopsError("this output can't go to standard output; give a file name in place of -")
        if path.absolute() in folders or (path.exists() and not path.is_file()):
            raise DetopsError(f"can't write {path}: it is a folder or a device, and a file name is needed")
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise DetopsError(f"can't write {path}: {folder} is not a writable folder")
        if (identity := _identity(path)) in taken:
            raise DetopsError(f"writing {path} would overwrite {taken[identity]}")
        taken[identity] = f"another output, {path}"


def check_report(flag: str, path: Path | None, suffix: str, start: bytes) -> None:
    """A report replaces only a file that is named or starts as it does. `--json *.jpg` would cost a photo."""
    if path and path.suffix.lower() != suffix and first_bytes(path, len(start)) not in (b"", start):
        raise DetopsError(f"{flag} names the file to write, and {path} holds something else; choose another")


def first_bytes(path: Path, count: int) -> bytes:
    if path == STDOUT or not path.exists():
        return b""
    with path.open("rb") as file:
        return file.read(count)


def write_text(path: Path, text: str) -> None:
    if path == STDOUT:
        sys.stdout.buffer.write(text.encode())
    else:
        write_bytes(path, text.encode())


def _identity(path: Path) -> object:
    if path.exists() and (status := path.stat()).st_ino:  # Some network drives of Windows give every file 0.
        return status.st_dev, status.st_ino
    return os.path.normcase(os.path.realpath(path))
