"""Runs several photos' feeds through a model at once, where each then gets the answers it would get alone."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ort_detops.outputs import ClassScores, Counts, Masks, Outputs, OutputsError, geometry_of, images_of_rows
from ort_detops.outputs.suppressing import suppressed
from ort_detops.photos.feeding import feeds_of, takes_photos
from ort_detops.photos.masks import Array
from ort_detops.running import RunError, run_by_name


def allows_batches(session: Any, outputs: Outputs | None) -> bool:
    """Whether the model declares an open batch size, and says which rows belong to which image."""
    feeds = feeds_of(session)
    if outputs is None or takes_photos(feeds) or any(isinstance(role, Masks) for role in outputs):
        return False
    # The two-stage detectors of Paddle 1.x share one quota of proposals among a batch's images.
    if any(feed.name == "im_info" or not feed.shape or isinstance(feed.shape[0], int) for feed in feeds):
        return False
    is_counted = any(isinstance(role, Counts | ClassScores) for role in outputs)
    return is_counted and geometry_of(outputs).columns is not None


def run_together(
    session: Any, outputs: Outputs, singles: Sequence[Mapping[str, Array]]
) -> tuple[Mapping[str, Array], Outputs, Array] | None:
    """The batch's arrays, their description, and each row's image.

    None if the model turns out to be written for one image. Many of Paddle's are, whatever they declare.
    """
    feeds = {name: np.concatenate([each[name] for each in singles]) for name in singles[0]}
    try:
        arrays, outputs = suppressed(run_by_name(session, feeds), outputs)
        images, count = images_of_rows(arrays, outputs)
    except (RunError, OutputsError):
        return None
    return (arrays, outputs, images) if count == len(singles) else None
