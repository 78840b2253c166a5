from pathlib import Path

import numpy as np
import onnx
import pytest

from ort_detops import Graph, open_session
from ort_detops.photos import Detector, load_photo
from ort_detops.recipe import Pad, Recipe, RecipeError, ResizeShort
from ort_detops.running import RunError, run_by_name
from ort_detops.serving import with_preprocessing
from ort_detops_exporters import export_paddle

ROOT = Path(__file__).parents[2]
PHOTO = load_photo(ROOT / "models/demo/photo.jpg")


def rows(detections):
    return np.array([[each.class_id, each.score, *each.box] for each in detections])


@pytest.mark.parametrize("decode", [False, True])
@pytest.mark.parametrize("folder", ["models/demo", "tests/compatibility/models/fpn-1.8/paddle"])
def test_gives_the_detections_of_the_plain_model_at_any_size(folder, decode):
    plain = export_paddle(ROOT / folder)
    served = with_preprocessing(plain, decode=decode)
    onnx.checker.check_model(served)
    assert [item.name for item in served.graph.input] == ["encoded" if decode else "pixels"]
    assert [item.name for item in served.graph.output] == [item.name for item in plain.graph.output]
    inside, outside = Detector(served, threads=1), Detector(plain, threads=1)
    assert len(inside(PHOTO)) > 3
    for pixels in (PHOTO, PHOTO[:, :301], PHOTO[::7, ::5], PHOTO[:1, :1]):
        np.testing.assert_allclose(rows(inside(pixels)), rows(outside(pixels)), atol=1e-3)


@pytest.mark.parametrize(
    ("table", "boxes"),
    [
        ([[1, 0.6, 0, 0.25, 0.5, 0.5]], [[-28, 18, 100, 50]]),
        ([[1, 0.6, 0, 16, 64, 32], [-1, 0, 0, 0, 0, 0], [-1, 0, 0, 0, 0, 0]], [[-28, 18, 100, 50]]),
        (np.zeros((0, 6)), np.zeros((0, 4))),
    ],
    ids=["fractions", "pixels", "none"],
)
def test_a_model_that_is_not_told_the_photos_size_still_gives_its_pixels(table, boxes):
    g = Graph()
    zero = g.op("ReduceMax", g.input("image", np.float32, ["N", 3, "H", "W"]), keepdims=0)
    g.output("rows", g.op("Add", zero, np.float32(table)))
    model = g.model()
    Recipe(steps=(ResizeShort(short=50), Pad(multiple=64, centred=True))).store(model)
    (found,) = open_session(with_preprocessing(model)).run(
        None, {"pixels": np.zeros((100, 200, 3), np.uint8)}
    )
    np.testing.assert_allclose(found[:1, 2:], boxes)


@pytest.mark.parametrize("shape", [(0, 8, 3), (8, 0, 3), (8, 8, 4), (1, 8, 8, 3)])
def test_pixels_of_a_wrong_shape_are_refused(shape):
    session = open_session(with_preprocessing(export_paddle(ROOT / "models/demo")))
    with pytest.raises(RunError):
        run_by_name(session, {"pixels": np.zeros(shape, np.uint8)})


def test_needs_a_recipe_and_is_done_once():
    with pytest.raises(RecipeError, match="not known"):
        with_preprocessing(export_paddle(ROOT / "models/demo", recipe=Recipe()))
    with pytest.raises(RecipeError, match="already"):
        with_preprocessing(with_preprocessing(export_paddle(ROOT / "models/demo")))
