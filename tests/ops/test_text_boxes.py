import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

from support.drawing import f32
from support.sessions import run

EVERYTHING = {"threshold": 0.5, "box_threshold": -1.0, "max_candidates": 65536}


def blobs(seed, height, width):
    noise = np.random.default_rng(seed).standard_normal((height, width), f32)
    return 0.5 + cv2.GaussianBlur(noise, (0, 0), 0.5 + seed % 4)


@pytest.mark.parametrize("dilate", [False, True])
@pytest.mark.parametrize("width", [1, 9, 63, 64, 65, 128, 150])
def test_regions_and_holes_are_opencvs_contours_in_its_order(width, dilate):
    for seed in range(8):
        page = blobs(seed, 70, width)
        marked = np.uint8(page > 0.5)
        marked = cv2.dilate(marked, np.ones((2, 2))) if dilate else marked
        wanted = []
        for contour in cv2.findContours(marked, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
            side = min(cv2.minAreaRect(contour)[1])
            mean = page[cv2.fillPoly(np.zeros_like(marked), [contour], 1) > 0].mean(dtype=float)
            wanted.append((mean, side))
        options = EVERYTHING | {"dilate": dilate, "score_mode": "outline", "unclip_ratio": 9.0}
        left = list(run("text_boxes", probabilities=page[None, None], **options)["scores"])
        for mean, side in wanted:
            if left and abs(left[0] - mean) < 2e-7 and side > 2:
                left.pop(0)
            else:
                assert side < 4  # Rectangles of equal area can have different sides.
        assert not left


def test_a_batch_equals_its_images_run_singly():
    pages = np.stack([blobs(2, 60, 80), np.zeros((60, 80), f32), blobs(3, 60, 80)])[:, None]
    sizes = f32([[600, 400], [5, 5], [30, 90]])
    whole = run("text_boxes", threads=2, probabilities=pages, image_size=sizes, **EVERYTHING)
    singles = [
        run("text_boxes", probabilities=pages[[n]], image_size=np.int64(sizes[[n]]), **EVERYTHING)
        for n in range(3)
    ]
    assert whole["counts"][0] > whole["counts"][1] == 0
    for key, array in whole.items():
        assert_array_equal(array, np.concatenate([single[key] for single in singles]))


def test_a_map_that_is_all_text_is_clipped_to_the_photo():
    found = run("text_boxes", probabilities=np.full((1, 1, 20, 64), 0.75, f32), image_size=f32([[200, 100]]))
    assert found["corners"].tolist() == [[[0, 0], [100, 0], [100, 200], [0, 200]]]
    assert_allclose(found["scores"], [0.75])


@pytest.mark.parametrize("shape", [(0, 1, 8, 8), (2, 1, 0, 8), (2, 1, 8, 0), (1, 1, 1, 1)])
def test_no_room_for_text(shape):
    found = run("text_boxes", probabilities=np.ones(shape, f32))
    assert (found["corners"].shape, found["counts"].tolist()) == ((0, 4, 2), [0] * shape[0])


def test_nan_is_no_text():
    assert run("text_boxes", probabilities=np.full((1, 1, 9, 9), np.nan, f32))["counts"] == [0]


@pytest.mark.parametrize("side", [0, -3, np.nan, np.inf])
def test_a_bad_image_size(side):
    with pytest.raises(InvalidArgument, match="image_size must be positive"):
        run("text_boxes", probabilities=np.ones((1, 1, 9, 9), f32), image_size=f32([[9, side]]))
