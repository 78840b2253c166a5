"""What a model is tried on: photos or drawn pictures, alone, in a batch, and beside a blank one."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ort_detops.photos.loading import Pixels, load_photo
from ort_detops.verify.tables import Array

_DRAWN_SIZES = ((480, 640), (500, 375))
_SHAPES = 60


def trials(photos: Sequence[Path], *, batches: bool) -> Iterator[tuple[str, list[Pixels]]]:
    """Each trial's name and pictures."""
    pictures = ((str(photo), load_photo(photo)) for photo in photos) if photos else _drawn()
    first: list[tuple[str, Pixels]] = []
    for name, pixels in pictures:
        first = [*first, (name, pixels)][:2]
        yield name, [pixels]
    (name, pixels), *others = first
    blank = np.zeros_like(pixels)
    yield "blank", [blank]
    if batches:
        second_name, second = others[0] if others else ("its mirror image", pixels[:, ::-1].copy())
        yield f"batch of {name} and {second_name}", [pixels, second]
        yield f"batch of blank and {name}", [blank, pixels]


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


def _drawn() -> Iterator[tuple[str, Pixels]]:
    """Coloured ellipses under noise, which leaves no two places with equal scores."""
    random = np.random.default_rng(0)
    for number, (height, width) in enumerate(_DRAWN_SIZES, 1):
        ys, xs = np.ogrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
        picture = np.full((height, width, 3), 128.0)
        for y, x, dy, dx in random.uniform((0, 0, 0.02, 0.02), (1, 1, 0.25, 0.25), (_SHAPES, 4)):
            picture[((ys - y) / dy) ** 2 + ((xs - x) / dx) ** 2 < 1] = random.uniform(30, 225, 3)
        yield (
            f"generated picture {number}",
            (picture + random.uniform(-30, 30, picture.shape)).astype(np.uint8),
        )
