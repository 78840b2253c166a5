"""Unpacking the archives that Paddle's model zoos hand out."""

import lzma
import os
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO

from ..errors import ModelFileError
from ..limits import MAX_ARCHIVE_BYTES, MAX_ARCHIVE_MEMBERS
from .files import opened

_SUFFIXES = (".tar", ".gz", ".tgz", ".bz2", ".xz", ".zip")
_ZIP_START, _GZIP_START = b"PK\x03\x04", b"\x1f\x8b"
_TAR_MARKS, _TAR_MARK_OFFSET = (b"ustar\x0000", b"ustar  \x00"), 257
_MAX_HEADER_BYTES = 1 << 16
_MAX_PADDING_BYTES = 1 << 24
# zipfile raises RuntimeError for a password, and its subclass for a compression that it lacks.
_DAMAGED = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
    *(EOFError, OSError, RuntimeError, ValueError),
)


@dataclass(frozen=True)
class _Member:
    name: str
    size: int
    is_folder: bool
    is_file: bool
    open: Callable[[], IO[bytes] | None]


class _BoundedTarInfo(tarfile.TarInfo):
    """tarfile reads a long name or an extended header into memory, whatever size it claims."""

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        if not self.isreg() and self.size > _MAX_HEADER_BYTES:
            raise ModelFileError(f"a header claims {self.size:,} bytes")
        return super()._proc_member(archive)  # type: ignore[misc, no-any-return]


def is_archive(path: Path) -> bool:
    """By its name or its first bytes: wget leaves a link's query in the name, as in `model.tar?key=1`."""
    if not os.path.isfile(path):  # noqa: PTH113 (pathlib may raise)
        return False
    if path.suffix.lower() in _SUFFIXES:
        return True
    try:
        with path.open("rb") as file:
            start = file.read(tarfile.BLOCKSIZE)
    except OSError:  # Whoever reads it next says why.
        return False
    return start.startswith((_ZIP_START, _GZIP_START)) or start.startswith(_TAR_MARKS, _TAR_MARK_OFFSET)


def unpack(archive: Path, folder: Path) -> None:
    """Write the archive's files under `folder`. Only their names and bytes are kept: no modes or links."""
    with opened(archive) as (file, _):
        list_members = _zip_members if file.read(len(_ZIP_START)) == _ZIP_START else _tar_members
        file.seek(0)
        try:
            total = 0
            for count, member in enumerate(list_members(file), 1):
                total += member.size
                _check_limits(count, total)
                _write(member, folder)
        except (ModelFileError, *_DAMAGED) as error:
            reason = " ".join(str(error).split())
            raise ModelFileError(f"Cannot unpack {archive}: {reason}.") from None


def _zip_members(file: IO[bytes]) -> Iterator[_Member]:
    with zipfile.ZipFile(file) as archive:
        entries = archive.infolist()
        _check_limits(len(entries), sum(entry.file_size for entry in entries))
        for entry in entries:
            is_folder = entry.filename.endswith(("/", "\\"))
            is_link = stat.S_ISLNK(entry.external_attr >> 16)
            yield _Member(
                entry.filename, entry.file_size, is_folder, not is_link, partial(archive.open, entry)
            )


def _tar_members(file: IO[bytes]) -> Iterator[_Member]:
    try:
        archive = tarfile.open(fileobj=file, tarinfo=_BoundedTarInfo)  # noqa: SIM115 (closed below)
    except tarfile.ReadError:
        raise ModelFileError("it is not a tar or zip archive, or its start is damaged") from None
    with archive:
        for entry in archive:
            extract = partial(archive.extractfile, entry)
            yield _Member(entry.name, entry.size, entry.isdir(), entry.isreg(), extract)
        # The checksum of a compressed archive is tested only when its end is read.
        if archive.fileobj and len(archive.fileobj.read(_MAX_PADDING_BYTES)) == _MAX_PADDING_BYTES:
            raise ModelFileError("it is damaged, with data after its last readable member")


def _check_limits(count: int, size: int) -> None:
    if count > MAX_ARCHIVE_MEMBERS:
        raise ModelFileError(f"it is past the limit of {MAX_ARCHIVE_MEMBERS:,} members")
    if size > MAX_ARCHIVE_BYTES:
        limit = MAX_ARCHIVE_BYTES >> 30
        raise ModelFileError(f"its files are past the limit of {limit} GiB; unpack it, and give the folder")


def _write(member: _Member, folder: Path) -> None:
    name = PureWindowsPath(member.name)  # It knows both separators, and drives.
    target = folder.joinpath(*name.parts)
    # On Windows, a later part can name a drive too, and a name such as CON is a device in every folder.
    is_inside = Path(os.path.abspath(target)).is_relative_to(os.path.abspath(folder))  # noqa: PTH100
    if name.anchor or ".." in name.parts or not is_inside:
        raise ModelFileError(f"the name of its member {member.name!r} leads out of the archive")
    if member.is_folder:
        return
    if not member.is_file or (source := member.open()) is None:
        raise ModelFileError(f"its member {member.name!r} is a link or a device, not a file")
    target.parent.mkdir(parents=True, exist_ok=True)
    # As with tar itself, a member replaces an earlier one of the same name.
    with source, target.open("wb") as copy:
        shutil.copyfileobj(source, copy)
