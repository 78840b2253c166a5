import cv2
import numpy as np
import pytest

from ort_detops import DetopsError
from ort_detops.photos.decoding import Frame, decode
from ort_detops.recipe import Recipe

RECIPE = Recipe(labels=("cat", "dog"))
SIZE = (40, 60)


def rows(*values):
    return np.array(values, np.float32)


def detections(*arrays, frame=None, threshold=0.0, **named):
    return decode({str(i): array for i, array in enumerate(arrays)} | named, RECIPE, threshold, SIZE, frame)


def summary(found):
    return [(d.label, round(d.score, 3), tuple(round(v, 3) for v in d.box)) for d in found]


def test_rows_are_filtered_sorted_clipped_and_named():
    table = rows([0, 0.5, 1, 2, 3, 4], [1, 0.9, -5, 2, 70, 50], [0, 0.4, 1, 1, 2, 2], [7, 0.6, 1, 2, 3, 4])
    assert summary(detections(table, np.array([4], np.int32), threshold=0.5)) == [
        ("dog", 0.9, (0, 2, 60, 40)),
        ("7", 0.6, (1, 2, 3, 4)),
        ("cat", 0.5, (1, 2, 3, 4)),
    ]


@pytest.mark.parametrize(
    "row", [[-1, 0.9, 1, 1, 5, 5], [0, 0, 0, 0, 1, 1], [0, np.nan, 1, 1, 5, 5], [0, 0.9, 1, 1, np.inf, 5]]
)
def test_placeholder_rows_are_dropped(row):
    assert detections(rows(row)) == []


def test_no_rows():
    frame = Frame([8, 8], [1, 1], [0, 0])
    assert detections(np.zeros((0, 6), np.float32), np.zeros((0, 3, 28, 28), np.float32), frame=frame) == []


@pytest.mark.parametrize("box", [[0.25, 0.5, 0.5, 1.0], [8, 8, 16, 16]])
def test_a_model_that_sees_only_the_image_gives_fractions_or_its_own_pixels(box):
    frame = Frame(size=[16, 32], scale=[0.4, 0.5], offset=[0, 2])
    assert summary(detections(rows([0, 0.9, *box]), frame=frame)) == [("cat", 0.9, (12, 20, 28, 40))]


def test_other_outputs_are_passed_over():
    priors, index, landmarks = (
        np.ones((9, 4), np.float32),
        np.ones((1, 1), np.int32),
        np.ones((1, 9, 10), np.float32),
    )
    (found,) = detections(priors, index, rows([1, 0.9, 1, 2, 3, 4]), landmarks)
    assert (found.box, found.mask, found.corners) == ((1, 2, 3, 4), None, None)


def test_rotated_box():
    (found,) = detections(rows([0, 0.9, 10, -2, 20, 8, 10, 18, 0, 8]), np.array([1], np.int32))
    assert found.corners == ((10, -2), (20, 8), (10, 18), (0, 8))
    assert found.box == (0, 0, 20, 18)


def test_whole_photo_masks_follow_their_rows_and_take_the_photos_size():
    masks = np.full((2, 41, 59), -1, np.int32)
    masks[0, 1, 2] = masks[1, 3, 4] = 1
    found = detections(rows([0, 0.5, 0, 0, 9, 9], [1, 0.9, 0, 0, 9, 9]), np.array([2], np.int32), masks)
    assert [d.mask.shape for d in found] == [SIZE, SIZE]
    assert [np.argwhere(d.mask).tolist() for d in found] == [[[3, 4]], [[1, 2]]]


@pytest.mark.parametrize(
    "box", [[10.3, 5.2, 41.7, 30.9], [-8, -3, 70, 25], [20, 20, 22, 21], [80, 80, 90, 90]]
)
def test_square_masks_are_pasted_as_opencv_resizes_them(box):
    squares = np.random.default_rng(0).random((1, 2, 14, 14), np.float32)
    centre, half = np.add(box[:2], box[2:]) / 2, np.subtract(box[2:], box[:2]) / 2 * 16 / 14
    (x1, y1), (x2, y2) = (centre - half).astype(int), (centre + half).astype(int)
    canvas = np.zeros((300, 300), bool)
    canvas[100 + y1 : 101 + y2, 100 + x1 : 101 + x2] = (
        cv2.resize(np.pad(squares[0, 1], 1), (x2 - x1 + 1, y2 - y1 + 1)) > 0.5
    )
    (found,) = detections(rows([1, 0.9, *box]), squares, **{"0.counts": np.array([1], np.int32)})
    assert np.array_equal(found.mask, canvas[100:140, 100:160])


def test_masks_without_boxes_where_the_count_looks_like_a_class():
    masks = np.zeros((1, *SIZE), np.uint8)
    masks[0, 5:9, 10:30] = 1
    found = detections(np.array([1], np.int32), np.array([0], np.int64), rows(0.8), masks)
    assert summary(found) == [("cat", 0.8, (10, 5, 30, 9))]


def test_a_model_without_nms_is_named():
    with pytest.raises(DetopsError, match=r"float32\[1, 99, 4\].*without its post-processing"):
        detections(np.zeros((1, 99, 4), np.float32), np.zeros((1, 80, 99), np.float32))
