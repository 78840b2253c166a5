import numpy as np
import pytest

from ort_detops import DetopsError, Graph
from ort_detops.photos import Detector, PhotoError
from ort_detops.recipe import Pad, Recipe, RecipeError, ResizeShort

PHOTO = np.zeros((100, 200, 3), np.uint8)


def top_left_quarter(recipe=None):
    """Like old SSD, it takes only the image and gives fractions. It needs 16 rows."""
    g = Graph()
    pixel = g.op("Gather", g.input("image", np.float32, ["N", 3, "H", "W"]), 15, axis=2)
    g.output("rows", g.op("Add", g.op("ReduceMax", pixel, keepdims=0), [[1, 0.6, 0, 0, 0.5, 0.5]]))
    model = g.model()
    if recipe:
        recipe.store(model)
    return model


def test_fractions_of_a_padded_input_become_the_photos_pixels():
    recipe = Recipe(labels=("a", "b"), steps=(ResizeShort(short=50), Pad(multiple=64)))
    (found,) = Detector(top_left_quarter(recipe))(PHOTO)
    assert (found.label, found.box) == ("b", (0, 0, 128, 64))


def test_a_given_recipe_and_threshold_win_over_the_stored_ones():
    detector = Detector(top_left_quarter(Recipe()), recipe=Recipe(steps=(), threshold=0.7))
    assert detector(PHOTO) == []
    assert len(detector(PHOTO, threshold=0)) == 1


def test_a_photo_that_the_model_fails_on_spoils_no_other(capfd):
    detector = Detector(top_left_quarter(Recipe(steps=())))
    with pytest.raises(PhotoError, match="photo of 200 x 8"):
        detector(PHOTO[:8])
    assert len(detector(PHOTO)) == 1
    assert capfd.readouterr().err == ""


def test_unknown_preprocessing_gives_its_reason():
    with pytest.raises(RecipeError, match="holds none"):
        Detector(top_left_quarter())
    with pytest.raises(RecipeError, match="step 'Warp'"):
        Detector(top_left_quarter(Recipe(unsupported="step 'Warp'")))


@pytest.mark.parametrize("threshold", [50, float("nan")])
def test_a_threshold_that_no_score_can_reach_is_refused(threshold):
    with pytest.raises(DetopsError, match="from 0 to 1"):
        Detector(top_left_quarter(Recipe(steps=())))(PHOTO, threshold=threshold)
