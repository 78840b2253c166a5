"""Finding installed files, and writing files whole or not at all."""

import os
import secrets
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import BinaryIO

from ort_detops.errors import DetopsError
from ort_detops.stopping import uninterrupted

_SCRATCH_PREFIX = ".ort-detops-"


class WriteError(DetopsError):
    """A file could not be written."""


def installed_path(relative: str) -> Path:
    """Locate what CMake installed into the package.

    `__file__` would point at the source tree in an editable install, or when Python starts in a checkout.
    """
    return Path(str(metadata.distribution("ort-detops").locate_file(f"ort_detops/{relative}")))


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield a new folder, by default among the system's temporary ones, and remove it afterwards."""
    folder = Path(parent or tempfile.gettempdir(), _SCRATCH_PREFIX + secrets.token_hex(4))
    # On Windows, a file that moves out of a private folder stays private: a service could not read the model.
    mode = 0o777 if parent else 0o700
    removal = ExitStack()
    try:
        with uninterrupted():
            folder.mkdir(mode)
            removal.callback(shutil.rmtree, folder)
        yield folder
    finally:
        with uninterrupted():
            removal.close()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path of the same name, which takes the place of `path` if the block succeeds.

    Files written beside the scratch path, such as a model's external data, move with it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(path.parent) as folder:
        yield folder / path.name
        with uninterrupted():
            for written in sorted(folder.iterdir(), key=lambda file: file.name == path.name):
                written.replace(path.with_name(written.name))


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """Yield a new file, which takes the place of `path` if the block succeeds.

    Its scratch name follows from `path`, so what a killed program left goes when `path` is next written.
    """
    scratch = path.with_name(f"{_SCRATCH_PREFIX}{zlib.crc32(os.fsencode(path.name)):08x}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        scratch.unlink(missing_ok=True)
        with scratch.open("xb") as file:
            yield file
        scratch.replace(path)
    except BaseException:
        with suppress(OSError):
            scratch.unlink()
        raise


def write_bytes(path: Path, content: bytes) -> None:
    """Write a file whole, or raise WriteError and leave what was there."""
    with naming_errors(path), writing(path) as file:
        file.write(content)


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    """Turn the system's errors into a WriteError. Its own name a scratch file, or no file at all."""
    try:
        yield
    except OSError as error:
        raise WriteError(f"can't write {path}: {error.strerror or error}") from None


class GrowingFile:
    """A file that takes each addition whole or not at all, and always ends in `ending`.

    The first addition replaces an earlier file, unless `kept_bytes` says how much of it to go on from.
    """

    def __init__(self, path: Path, *, ending: bytes = b"", kept_bytes: int = 0) -> None:
        self._path, self._ending, self._size = path, ending, kept_bytes
        self._file: BinaryIO | None = None

    def append(self, content: bytes) -> None:
        with uninterrupted(), naming_errors(self._path):
            if self._size:
                self._extend(content)
            else:
                write_bytes(self._path, content + self._ending)
                self._file = self._path.open("r+b", buffering=0)
            self._size += len(content)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _extend(self, content: bytes) -> None:
        if self._file is None:
            self._file = self._path.open("r+b", buffering=0)
            self._file.truncate(self._size)
        try:
            self._write_tail(self._file, content + self._ending)
        except OSError:
            self._file.truncate(self._size + len(self._ending))
            self._write_tail(self._file, self._ending)  # Over bytes that the file had, so it needs no room.
            raise

    def _write_tail(self, file: BinaryIO, tail: bytes) -> None:
        file.seek(self._size)
        while tail:  # A disk that fills up takes a part, and refuses the next write.
            tail = tail[file.write(tail) :]
