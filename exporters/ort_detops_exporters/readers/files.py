"""Opening a model's files, and recognising what people have in their place."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ..errors import ModelFileError

_LFS_POINTER = b"version https://git-lfs"
_PICKLES = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")


def checkpoint_error(path: Path) -> ModelFileError:
    return ModelFileError(
        f"{path} is a training checkpoint, which holds no graph. Export an inference model first: with "
        "PaddleDetection, `python tools/export_model.py -c CONFIG.yml -o weights=CHECKPOINT`; with PaddleX, "
        "`paddlex --export_inference`; otherwise `paddle.jit.save`."
    )


@contextmanager
def opened(path: Path) -> Iterator[tuple[BinaryIO, int]]:
    """Yield the file and its size."""
    try:
        if not path.is_file():
            raise ModelFileError(f"{path} is missing, or is not a regular file.")
        with path.open("rb") as file:
            start = file.read(len(_LFS_POINTER))
            if start == _LFS_POINTER:
                raise ModelFileError(f"{path} is a Git LFS pointer. Run `git lfs pull` to get the real file.")
            if start.startswith(_PICKLES):
                raise checkpoint_error(path)
            file.seek(0)
            yield file, path.stat().st_size
    except OSError as error:
        raise ModelFileError(f"Cannot read {path}: {error.strerror}.") from None
