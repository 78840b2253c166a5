"""The forms in which a Detector takes photos."""

import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from ort_detops import DetopsError, Graph
from ort_detops.outputs import Counts, Rows
from ort_detops.photos import Detector, PhotoError, draw, load_photo
from ort_detops.photos.ahead import read_ahead
from ort_detops.photos.views import as_stored
from ort_detops.recipe import Pad, Recipe, Resize, ResizeShort, ToBgr, Warp
from ort_detops.serving import with_preprocessing
from ort_detops_exporters import export_paddle
from support.canned import as_rows

FILE = Path(__file__).parents[2] / "models/demo/photo.jpg"
RGB = load_photo(FILE)
BGR = RGB[..., ::-1].copy()
BGRA = np.dstack([BGR, BGR[::-1, :, 0]])
FRAMED = np.pad(BGR, [(3, 5), (2, 7), (0, 0)])
VIEWS = {
    "reversed": BGR[..., ::-1],
    "reversed, of four": BGRA[..., 2::-1],
    "last three of four": np.dstack([RGB[..., 2], RGB])[..., 1:],
    "reversed crop": FRAMED[3:-5, 2:-7, ::-1],
    "upside down": RGB[::-1].copy()[::-1],
    "planar": np.asfortranarray(RGB),
}


@pytest.fixture(scope="module")
def model():
    return export_paddle(FILE.parent)


@pytest.mark.parametrize("inside", [False, True], ids=["plain", "preprocess"])
def test_every_form_of_a_photo_gives_the_same_detections(model, inside):
    detector = Detector(with_preprocessing(model) if inside else model, threads=1)
    wanted = as_rows(detector(RGB))
    assert len(wanted) > 3
    for photo in (FILE, FILE.read_bytes(), Image.open(FILE), *VIEWS.values()):
        assert np.array_equal(as_rows(detector(photo)), wanted)
    for photo in (BGR, BGRA[..., :3], RGB[..., ::-1], FILE):
        assert np.array_equal(as_rows(detector(photo, bgr=True)), wanted)


@pytest.mark.parametrize(
    "steps", [(ToBgr(), ResizeShort(short=40), Pad(multiple=32)), (Warp(size=(32, 64)),)]
)
def test_views_are_prepared_as_their_copies_are(steps):
    feeder = Detector(batch_size_as_class(), recipe=Recipe(steps=steps), threads=2).feeder
    for view in VIEWS.values():
        assert np.array_equal(feeder(view)[0]["image"], feeder(RGB)[0]["image"])


def test_the_usual_views_are_not_copied():
    for view in (BGR[..., ::-1], BGRA[..., :3], BGRA[..., 2::-1]):
        assert np.shares_memory(as_stored(view)[0], view)


def test_views_are_drawn_as_their_copies_are():
    for view in VIEWS.values():
        assert np.array_equal(draw(view, []), RGB)


def test_a_list_gives_each_photo_the_detections_that_it_has_alone(model):
    detector = Detector(model, threads=1)
    photos = [RGB, np.full_like(RGB, 200), RGB[:, :301], FILE, RGB[::3, ::2]]
    wanted = [as_rows(detector(photo)) for photo in photos]
    assert len({len(rows) for rows in wanted}) > 2
    for found, rows in zip(detector(photos, batch_size=3), wanted, strict=True):
        np.testing.assert_allclose(as_rows(found), rows, atol=1e-3)
    assert detector([]) == []
    with pytest.raises(PhotoError, match=r"absent\.jpg"):
        detector([RGB, "absent.jpg"])
    with pytest.raises(DetopsError, match="batch_size"):
        detector(photos, batch_size=0)


def batch_size_as_class(batch="N", *, counts_each_image=True):
    """A model that finds one object in each image. Its class is the number of images that ran together."""
    g = Graph()
    images = g.op("Shape", g.input("image", np.float32, [batch, 3, "H", "W"]), end=1)
    row = g.op("Concat", g.op("Cast", images, to=1), [0.9, 0, 0, 1, 1], axis=0)
    g.output("rows", g.op("Expand", row, g.op("Concat", images, [6], axis=0)))
    g.output("counts", g.op("Expand", [1], images) if counts_each_image else images)
    model = g.model()
    columns = "class", "score", "x1", "y1", "x2", "y2"
    described = Rows(name="rows", columns=columns, units="input_fractions"), Counts(name="counts")
    Recipe(steps=(), outputs=described).store(model)
    return model


@pytest.mark.parametrize(
    ("model", "steps", "sizes"),
    [
        (batch_size_as_class(), (Resize(size=(4, 4)),), [3, 3, 3, 3, 3, 3, 1]),
        (batch_size_as_class(), (), [3, 3, 3, 1, 2, 2, 1]),
        (batch_size_as_class(1), (), [1] * 7),
        (batch_size_as_class(counts_each_image=False), (), [1] * 7),
    ],
    ids=["one size", "several sizes", "fixed batch", "written for one image"],
)
def test_neighbours_of_one_size_run_together_where_the_model_allows(model, steps, sizes):
    photos = [np.zeros((8, width, 3), np.uint8) for width in (8, 8, 8, 8, 9, 9, 8)]
    found = Detector(model, recipe=Recipe(steps=steps))(photos, batch_size=3)
    assert [only.class_id for (only,) in found] == sizes
    assert [only.box[2] for (only,) in found] == [8, 8, 8, 8, 9, 9, 8]


def test_reading_ahead_makes_two_more_items_and_stops_when_closed():
    made, third, closed = [], threading.Event(), threading.Event()

    def items():
        try:
            for number in range(100):
                made.append(number)
                if number == 2:
                    third.set()
                yield number
        finally:
            closed.set()

    ahead = read_ahead(items())
    assert next(ahead) == 0
    assert third.wait(60)
    ahead.close()
    assert closed.wait(60) and made == [0, 1, 2]


def test_reading_ahead_raises_an_error_in_its_turn():
    ahead = read_ahead(6 // number for number in (3, 2, 0))
    assert [next(ahead), next(ahead)] == [2, 3]
    with pytest.raises(ZeroDivisionError):
        next(ahead)
