"""Finds photos, and reads each as the upright 8-bit RGB that a viewer shows."""

import io
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from ort_detops.errors import DetopsError
from ort_detops.photos.views import Pixels as Pixels

_FileBytes = bytes | bytearray | memoryview
_File = str | os.PathLike[str] | _FileBytes
Photo = _File | Image.Image | Pixels

MAX_PHOTO_SIDE = 32_768
PICTURE_SUFFIX = ".boxes.jpg"

# Pillow knows more, but hands some of them, such as EPS, to other programs.
_FORMATS = {"AVIF", "BMP", "GIF", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP"}
# Listed so that they are reported, not passed over.
_UNREADABLE_SUFFIXES = {".avif", ".heic", ".heif"}


class PhotoError(DetopsError):
    """One photo could not be read or run. Others may still work."""


class PhotoShape(NamedTuple):
    size: tuple[int, int]
    """The width and height when upright."""
    orientation: int
    """EXIF's number for how the stored pixels are turned. 1 is upright."""


def photo_suffixes() -> set[str]:
    suffixes = {suffix for suffix, name in Image.registered_extensions().items() if name in _FORMATS}
    return suffixes | _UNREADABLE_SUFFIXES


def collect_photos(paths: Sequence[Path]) -> list[Path]:
    """The files that were named and the photos in the folders, each once."""
    files: dict[tuple[Path, str], Path] = {}
    real_folder = cache(Path.resolve)
    for path in paths:
        found = find_photos(path) if path.is_dir() else [path]
        if not found:
            raise DetopsError(f"{path} holds no photos")
        for file in found:
            files.setdefault((real_folder(file.parent), file.name), file)
    return list(files.values())


def find_photos(folder: Path) -> list[Path]:
    """The photos at any depth below a folder, sorted, without hidden files and our own pictures."""
    suffixes = photo_suffixes()
    return sorted(
        path
        for path in files_below(folder)
        if path.suffix.lower() in suffixes and not path.name.endswith(PICTURE_SUFFIX)
    )


def files_below(folder: Path, seen: set[Path] | None = None) -> Iterator[Path]:
    """The files at any depth that are not hidden. `rglob` would pass over linked and unreadable folders."""
    seen = set() if seen is None else seen
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if not path.is_dir():
            yield path
        elif path.resolve() not in seen:
            yield from files_below(path, seen)


def load_photo(photo: Photo) -> Pixels:
    """Height x width x 3 RGB pixels of a file, its bytes, a Pillow image, or an array of that form."""
    if isinstance(photo, np.ndarray):
        if photo.dtype != np.uint8 or photo.ndim != 3 or photo.shape[2] != 3:
            raise PhotoError(f"pixels must be uint8, height x width x 3; got {photo.dtype} {photo.shape}")
        _check_size(photo.shape[1], photo.shape[0])
        return photo
    if isinstance(photo, Image.Image):
        return _upright_rgb(photo)
    with _opened(photo) as image:
        return _upright_rgb(image)


def view_photo(photo: Photo, *, bgr: bool = False) -> Pixels:
    """As `load_photo`, but a view where that spares a copy. `bgr` is the order of an array's channels."""
    if isinstance(photo, np.ndarray | Image.Image):
        return load_photo(photo)[..., ::-1] if bgr and isinstance(photo, np.ndarray) else load_photo(photo)
    with _opened(photo) as image:
        if (image.format, image.mode) != ("JPEG", "RGB") or _orientation(image) != 1:
            return _upright_rgb(image)
        _check_size(*image.size)
        # Pillow holds RGB in four bytes a pixel, and copying that out takes as long as decoding it.
        stored = np.empty((image.height, image.width, 4), np.uint8)
        image.im = lent = Image.frombuffer("RGBX", image.size, stored, "raw", "RGBX", 0, 1).im
        image.load()
        return stored[..., :3] if image.im is lent else _upright_rgb(image)  # Pillow 10 makes its own.


def photo_shape(photo: Path) -> PhotoShape:
    """The shape of what `load_photo` gives. For a JPEG, only the header is read."""
    with _opened(photo) as image:
        if image.format == "TIFF":  # Pillow turns these as it loads them.
            image.load()
        orientation = _orientation(image)
        return PhotoShape((image.height, image.width) if orientation >= 5 else image.size, orientation)


def _orientation(image: Image.Image) -> int:
    number = image.getexif().get(ExifTags.Base.Orientation, 1)
    return int(number) if number in range(1, 9) else 1


@contextmanager
def _opened(photo: _File) -> Iterator[Image.Image]:
    """Open a photo's file, and turn whatever goes wrong with it in the block into a PhotoError."""
    if not isinstance(photo, str | os.PathLike | _FileBytes):
        kind = type(photo).__name__
        raise PhotoError(f"a photo is a path, a file's bytes, a Pillow image or an array; got {kind}")
    name = "the bytes" if isinstance(photo, _FileBytes) else photo
    formats = sorted(_FORMATS.intersection(Image.registered_extensions().values()))
    try:
        with (
            warnings.catch_warnings(),
            io.BytesIO(photo) if isinstance(photo, _FileBytes) else Path(photo).open("rb") as file,
        ):
            warnings.simplefilter("ignore")  # Odd EXIF data and large sizes are no reason to stop.
            yield Image.open(file, formats=formats)
    except UnidentifiedImageError:
        raise PhotoError(f"{name}: not an image in a readable format ({', '.join(formats)})") from None
    except Exception as error:  # Pillow's decoders raise many kinds on a damaged file.
        raise PhotoError(f"{name}: {getattr(error, 'strerror', None) or error}") from None


def _check_size(width: int, height: int) -> None:
    if min(width, height) < 1 or max(width, height) > MAX_PHOTO_SIDE:
        raise PhotoError(f"each side must have 1 to {MAX_PHOTO_SIDE} pixels; got {width} x {height}")


def _upright_rgb(image: Image.Image) -> Pixels:
    _check_size(*image.size)
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white.
        levels = np.asarray(image)
        if levels.min() < 0 or levels.max() > 0xFFFF:
            raise PhotoError(
                f"its levels run from {levels.min()} to {levels.max()}; save it with 8 or 16 bits"
            )
        is_8_bit = image.mode == "I" and levels.max() <= 0xFF  # As NumPy saves its default integers.
        image = Image.fromarray((levels if is_8_bit else levels >> 8).astype(np.uint8))
    elif image.mode == "F" and np.asarray(image).max() <= 1:
        image = image.point(lambda level: level * 255 + 0.5)
    elif image.mode == "CMYK" and image.info.get("icc_profile"):
        inks, screen = io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
        with suppress(ImageCms.PyCMSError):  # Viewers pass over a bad profile too.
            image = ImageCms.profileToProfile(image, inks, screen, outputMode="RGB") or image
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
