"""What a model is tried on: photos, drawn pictures and blank ones."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ort_detops.photos.loading import Pixels, load_photo
from ort_detops.verify.tables import Array

_DRAWN_SIZES = ((480, 640), (500, 375))
_SHAPES = 60
_GRAIN = 48  # Grey levels.


class Picture(NamedTuple):
    name: str
    pixels: Pixels
    file: Path | None = None


def pictures(photos: Sequence[Path]) -> Iterator[Picture]:
    """The photos, or generated pictures if there are none."""
    return (Picture(str(photo), load_photo(photo), photo) for photo in photos) if photos else _drawn()


def as_file(picture: Picture) -> tuple[str, bytes]:
    """The suffix and the content of the picture's own file, or of a PNG file if it was generated."""
    if picture.file:
        with Image.open(picture.file) as image:  # Its name may have any suffix, or none.
            is_jpeg = image.format in ("JPEG", "MPO")
            return ".jpg" if is_jpeg else f".{image.format}".lower(), picture.file.read_bytes()
    content = io.BytesIO()
    Image.fromarray(picture.pixels).save(content, "PNG", compress_level=1)
    return ".png", content.getvalue()


def blank_like(picture: Picture, *, grain: bool) -> Picture:
    if not grain:
        return Picture("blank", np.zeros_like(picture.pixels))
    return Picture(
        "grainy blank", np.random.default_rng(0).integers(0, _GRAIN, picture.pixels.shape, np.uint8)
    )


def mirrored(picture: Picture) -> Picture:
    return Picture("its mirror image", picture.pixels[:, ::-1].copy())


def batched(singles: Sequence[dict[str, Array]]) -> dict[str, Array]:
    """Join batches of one, padding images below and to the right with zeros, as Paddle's toolkits do."""
    if len(singles) == 1:
        return singles[0]
    batch = {}
    for name in singles[0]:
        parts = [single[name] for single in singles]
        shape = np.max([part.shape for part in parts], axis=0)
        batch[name] = np.concatenate([np.pad(x, [(0, n) for n in shape - x.shape]) for x in parts])
    return batch


def _drawn() -> Iterator[Picture]:
    """Coloured ellipses under noise, which leaves no two places with equal scores."""
    random = np.random.default_rng(0)
    for number, (height, width) in enumerate(_DRAWN_SIZES, 1):
        ys, xs = np.ogrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
        picture = np.full((height, width, 3), 128.0)
        for y, x, dy, dx in random.uniform((0, 0, 0.02, 0.02), (1, 1, 0.25, 0.25), (_SHAPES, 4)):
            picture[((ys - y) / dy) ** 2 + ((xs - x) / dx) ** 2 < 1] = random.uniform(30, 225, 3)
        picture += random.uniform(-30, 30, picture.shape)
        yield Picture(f"generated picture {number}", picture.astype(np.uint8))
