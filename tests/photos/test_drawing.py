import numpy as np
import pytest

from ort_detops import DetopsError
from ort_detops.photos import Detection, draw

BLACK = np.zeros((200, 300, 3), np.uint8)


def drawn(label="cat", **fields):
    return np.asarray(
        draw(BLACK, [Detection(label=label, class_id=0, score=0.9, box=(50, 60, 150, 160), **fields)])
    )


def test_a_box_is_an_outline_under_its_label():
    picture = drawn().any(axis=2)
    assert picture[60:161, 50].all() and picture[160, 50:151].all() and picture[50:59, 50].all()
    assert not picture[62:158, 53:148].any() and not BLACK.any()


def test_a_mask_tints_only_its_pixels():
    mask = np.zeros((200, 300), bool)
    mask[100:120, 70:90] = True
    assert np.array_equal((drawn(mask=mask) != drawn()).any(axis=2), mask)


def test_a_rotated_box_is_drawn_by_its_corners():
    picture = drawn(corners=((100, 60), (150, 110), (100, 160), (50, 110))).any(axis=2)
    assert picture[135, 125] and picture[85, 75] and not picture[160, 50]


@pytest.mark.parametrize("label", ["猫", "0"])
def test_a_label_that_the_font_or_the_model_lacks_shows_its_class_number(label):
    assert np.array_equal(drawn(label), drawn("class 0"))


def test_a_missing_font_is_named():
    with pytest.raises(DetopsError, match=r"absent\.ttf"):
        draw(BLACK, [], font="absent.ttf")
