"""Ops that Paddle lacks, against the stored results of Shapely, OpenVINO, OpenCV and PaddleOCR."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support.sessions import run

STORED = dict(np.load(Path(__file__).with_name("peer_results.npz")))


def each_case(*ops):
    return pytest.mark.parametrize("name", [key for key in STORED if key.startswith(ops) and "/" not in key])


def results(name):
    """Ours and the peer's."""
    given, theirs = (
        {key.removeprefix(side): x for key, x in STORED.items() if key.startswith(side)}
        for side in (f"{name}/in/", f"{name}/out/")
    )
    return run(name.split("-")[0], **given, **json.loads(str(STORED[name]))), theirs


@each_case("rotated_iou", "rotated_roi_align")
def test_values(name):
    ours, theirs = results(name)
    for key, wanted in theirs.items():
        assert_allclose(ours[key], wanted, rtol=0, atol=2e-5)


@each_case("rotated_nms", "soft_nms")
def test_selections(name):
    ours, theirs = results(name)
    assert_array_equal(ours["selected_indices"][:, 2], theirs["boxes"])
    if "scores" in theirs:
        assert_allclose(ours["selected_scores"], theirs["scores"], rtol=1e-5)


@each_case("text_boxes")
def test_text_boxes(name):
    """OpenCV may put a corner a hair below a whole pixel, which PaddleOCR then cuts to the pixel before."""
    ours, theirs = results(name)
    assert_allclose(ours["corners"], theirs["corners"], rtol=0, atol=2)
    errors = np.abs(ours["scores"] - theirs["scores"])
    assert np.median(errors) < 1e-6
    assert errors.max() < (1e-6 if "outline" in str(STORED[name]) else 0.05)
