"""The masks that a Detector pastes itself, against those that PaddleDetection's graphs paste."""

import numpy as np
import pytest

from exporters.paddle_files import unpack_detector
from ort_detops.photos import Detector
from ort_detops.photos.pasting import without_pasting
from ort_detops.recipe import Normalize, Recipe, Resize
from ort_detops.running import run_by_name
from ort_detops_exporters import export_paddle
from photos.references import cases
from support.canned import as_rows

RECIPE = Recipe(steps=(Resize(size=(96, 128)), Normalize(mean=(128, 128, 128), std=(32, 32, 32))))


def exported(name, folder, **options):
    unpack_detector(name, folder)
    return export_paddle(folder, recipe=RECIPE, **options)


@pytest.mark.parametrize(
    ("name", "options"),
    [("mask_rcnn-2.3", {}), ("cascade_mask_rcnn-2.4", {"fuse": False}), ("mask_rcnn-3.0", {})],
)
def test_masks_are_those_of_the_whole_model(tmp_path, name, options):
    model, photo = exported(name, tmp_path, **options), cases.photo(211, 150)
    assert without_pasting(model, None) is not None
    detector = Detector(model, threads=1)
    found = detector(photo, threshold=0)
    feeds, frame = detector.feeder(photo)
    wanted = detector.decode(run_by_name(detector.session, feeds), photo.shape[:2], frame, threshold=0)
    assert np.array_equal(as_rows(found), as_rows(wanted))
    masks, wanted_masks = (np.array([each.mask for each in side]) for side in (found, wanted))
    assert wanted_masks.sum() > 1000
    # A probability within a rounding error of the threshold may fall either way.
    assert (masks != wanted_masks).sum() <= 1e-4 * wanted_masks.sum()
