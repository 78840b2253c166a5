"""`--add-nms` on each layout of head. The right answer is the objects that were planted in it."""

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose

from ort_detops.recipe import Recipe
from ort_detops_exporters import UnsupportedError, YoloNms
from support import heads
from support.canned import best_first
from support.drawing import f32
from support.heads import OBJECTS, SIZE, model_returning
from support.sessions import run_model


def with_corners(table):
    table[0, :, :4] = heads.planted()[0]
    return table


HEADS = {
    "v5": heads.v5(),
    "v5 with corners": [with_corners(*heads.v5())],
    "v8": heads.v8(),
    "yolox": heads.yolox(),
    "nanodet": heads.nanodet(),
    "nanodet-plus": heads.nanodet((8, 16, 32, 64), offset=0),
    "picodet": heads.picodet(),
    "picodet in any order": heads.picodet((8, 16, 32))[::-1],
    "end2end": heads.end_to_end(),
}


@pytest.fixture
def detect(optimized):
    def detect(model, check=True, **settings):
        new = optimized(model, add_nms=YoloNms(**settings), check=check).model
        return best_first(run_model(new, {"images": np.zeros((1, 3, *SIZE), f32)})["detections"])

    return detect


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize("image", [(1, 3, *SIZE), ("N", 3, *SIZE)])
@pytest.mark.parametrize("name", HEADS)
def test_the_layout_is_told_from_the_values(detect, name, image, check):
    assert_allclose(detect(model_returning(HEADS[name], image), check), OBJECTS, atol=1e-3)


@pytest.mark.parametrize("name", HEADS)
def test_the_layout_may_be_given(detect, name):
    assert_allclose(detect(model_returning(HEADS[name]), layout=name.split()[0]), OBJECTS, atol=1e-3)


@pytest.mark.parametrize("head", [heads.v5, heads.v8, heads.yolox])
@pytest.mark.parametrize("classes", [1, 2])
def test_few_classes_make_rows_as_wide_as_finished_ones(detect, head, classes):
    assert_allclose(detect(model_returning(head(classes=classes)))[:, 1:], OBJECTS[:, 1:], atol=1e-3)


@pytest.mark.parametrize("rows", [1, 300])
def test_a_finished_row_of_the_only_class_is_kept(detect, rows):
    table = np.pad(f32([[[100, 100, 200, 300, 0.9, 0]]]), [(0, 0), (0, rows - 1), (0, 0)])
    assert_allclose(detect(model_returning([table])), f32([[0, 0.9, 100, 100, 200, 300]]))


def test_finished_rows_are_not_suppressed_again(detect):
    assert len(detect(model_returning([f32([[[0, 0, 9, 9, 0.9, 1], [0, 0, 9, 8, 0.8, 1]]])]))) == 2


def test_a_transposed_v8_head_is_not_taken_for_v5(detect):
    model = model_returning([heads.v8()[0].transpose(0, 2, 1)], names="[a, b, c]")
    assert_allclose(detect(model), OBJECTS, atol=1e-3)


def test_two_readings_that_fit_need_a_layout(detect):
    """With no row for each cell, as in a DETR, nothing tells objectness from the score of a class."""
    model = model_returning([heads.v5()[0][:, :200]])
    with pytest.raises(UnsupportedError, match=r"fits either layout, v5 or v8-transposed. Give --layout"):
        detect(model)
    assert_allclose(detect(model, layout="v5"), OBJECTS, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "layout", "message"),
    [
        ("yolox", "v5", "looks like yolox. As v5, "),
        ("v5", "yolox", "should be offsets and logarithms"),
        ("nanodet", "v5", "should be scores from 0 to 1"),
        ("end2end", "v5", "should be scores from 0 to 1"),
        ("v5", "end2end", "not a plain end2end detection head"),
    ],
)
def test_a_layout_that_the_values_refute_is_refused(detect, name, layout, message):
    with pytest.raises(UnsupportedError, match=message):
        detect(model_returning(HEADS[name]), layout=layout)


def test_logits_are_no_scores(detect):
    (table,) = heads.v8()
    table[0, 4:] = np.log(table[0, 4:])
    with pytest.raises(UnsupportedError, match="should be scores from 0 to 1"):
        detect(model_returning([table]))


def test_a_box_may_be_held_to_its_best_class(detect):
    (table,) = heads.v8()
    table[0, 4 + 1, heads.cell_of(OBJECTS[0, 2:])] = 0.5
    assert detect(model_returning([table]))[:, 0].tolist() == [2, 0, 1]
    assert detect(model_returning([table]), best_class=True)[:, 0].tolist() == [2, 0]


def test_a_label_too_many_does_not_turn_objectness_into_a_class(optimized):
    with pytest.raises(UnsupportedError, match="fits either layout, v5 or v8-transposed"):
        optimized(model_returning(heads.v5()), add_nms=YoloNms(), recipe=Recipe(labels=tuple("_abc")))


def test_finished_rows_of_centres_and_sizes(detect):
    (table,) = heads.end_to_end()
    table[0, :, :4] = heads.centred(table[0, :, :4])
    model = model_returning([table[:, :2]])
    assert_allclose(detect(model), OBJECTS, atol=1e-3)
    with pytest.raises(UnsupportedError, match=r"looks like end2end-centres\. As end2end, most of its boxes"):
        detect(model, layout="end2end")


@pytest.mark.parametrize("name", ["yolox", "nanodet", "end2end"])
def test_the_standard_target_in_opset_11(optimized, name):
    model = model_returning(HEADS[name])
    model.opset_import[0].version = 11
    new = optimized(model, add_nms=YoloNms(), target="standard", check=True).model
    rows, _ = onnxruntime.InferenceSession(new.SerializeToString()).run(
        None, {"images": np.zeros((1, 3, *SIZE), f32)}
    )
    assert_allclose(best_first(rows), OBJECTS, atol=1e-3)
