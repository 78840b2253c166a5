"""`export`, `describe` and `run` on each kind of output. `photos/references` has the toolkits' values."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from pycocotools.coco import COCO

from ort_detops.graph import Graph
from ort_detops.recipe import METADATA_KEY, Recipe
from photos.references import cases
from support.canned import canned_model

RESULTS = np.load(Path(cases.__file__).with_name("results.npz"))
OLD_FEEDS = {"image": [-1, 3, -1, -1], "im_info": [-1, 3], "im_shape": [-1, 3]}


def read(name):
    return json.loads(Path(name).read_text())


def export_and_run(cli, fetches, config, flags="", size=cases.SEGMENTED_PHOTO, **model):
    canned_model(Path("canned"), fetches, config, **model)
    Image.fromarray(cases.photo(*size)).save("1.png")
    cli(f"export canned -o canned.onnx {flags}")
    return cli("run canned.onnx 1.png --json found.json --coco coco.json")


def foreign_model(*rows, metadata=None):
    """A model with no recipe, which takes pixels and returns these rows."""
    g = Graph("foreign")
    pixels = g.op("Cast", g.input("pixels", np.uint8, ["height", "width", 3]), to=onnx.TensorProto.FLOAT)
    g.output("rows", g.op("Add", np.float32(rows), g.op("Mul", g.op("ReduceMax", pixels, keepdims=0), 0.0)))
    model = g.model()
    onnx.helper.set_model_props(model, metadata or {})
    onnx.save(model, "foreign.onnx")


def found_by(cli, model):
    return [
        (each["label"], each["score"], each["box"])
        for each in json.loads(cli(f"run {model} photo.jpg --json -").out)
    ]


@pytest.mark.parametrize("flags", ["", "--preprocess"])
def test_coco_counts_both_ends_of_a_1_x_box(cli, flags):
    config = cases.config("paddledet0", [cases.PERMUTE])
    export_and_run(cli, [cases.OLD_ROWS], config, flags, feeds=OLD_FEEDS)
    assert read("coco.json")[0]["bbox"] == RESULTS["0.x/bbox"].tolist() == [10, 10, 10, 10]
    assert read("found.json")[0]["box"] == [10, 10, 19, 19]


@pytest.mark.parametrize(
    "labels", [["background", "cat", "dog"], ["cat", "dog", "background"], ["cat", "dog"]], ids=str
)
def test_old_solov2_numbers_its_classes_without_the_background(cli, labels):
    config = cases.config("paddledet0", [cases.PERMUTE], labels, arch="SOLOv2")
    export_and_run(cli, cases.old_instances(), config, feeds=OLD_FEEDS)
    assert [each["label"] for each in read("found.json")] == RESULTS["0.x/labels"].tolist()
    assert [each["segmentation"]["counts"] for each in read("coco.json")] == RESULTS["0.x/masks"].tolist()
    assert sorted(read("coco.json")[0]) == RESULTS["0.x/keys"].tolist()


def test_pycocotools_takes_the_areas_of_masks_from_the_masks(cli):
    export_and_run(cli, cases.segmented(), cases.config("paddledet", [cases.PERMUTE]))
    truth = COCO()
    truth.dataset = {"info": {}, "images": [{"id": 1}], "categories": [{"id": n} for n in range(3)]}
    truth.createIndex()
    areas = [each["area"] for each in truth.loadRes("coco.json").anns.values()]
    assert areas[:2] == [RESULTS[f"segmented/{index}"].sum() for index in range(2)]


def test_labelmes_two_extra_labels_are_passed_over_with_a_note(cli):
    right = found_by(cli, "model.onnx")
    labels = Recipe.load(onnx.load("model.onnx")).labels
    Path("labels.txt").write_text("\n".join(["__ignore__", "_background_", *labels]))
    assert "3 classes, but there are 5 labels" in cli("export paddle -o five.onnx --labels labels.txt").err
    assert found_by(cli, "five.onnx") == right


@pytest.mark.parametrize("labels", ["ab", "abcd", "abcde"])
def test_another_number_of_labels_is_noted_by_export_and_by_run(cli, labels):
    Path("labels.txt").write_text("\n".join(labels))
    note = f"3 classes, but there are {len(labels)} labels, so the names may be wrong"
    assert note in cli("export paddle -o other.onnx --labels labels.txt").err
    assert note in cli("run other.onnx photo.jpg").err


def test_coco_does_not_let_weak_boxes_change_a_layout(cli):
    model_name, columns, settings = cases.LAYOUT["outer"]
    config = cases.config("paddlex3", [cases.PERMUTE], cases.PAGE_LABELS, model_name, **settings)
    rows = np.vstack([cases.page_rows(columns, 0), np.float32([0, 0.01, -20, -20, 400, 400])])
    export_and_run(cli, [rows, np.int32([41])], config, size=cases.PAGE)
    wanted = sorted(RESULTS["layout/outer/0"][:, 1], reverse=True)
    np.testing.assert_allclose([each["score"] for each in read("found.json")], wanted, atol=1e-6)
    assert len(read("coco.json")) == len(wanted) + (rows[:, 1] < 0.5).sum()


def test_further_columns_reach_the_results(cli):
    config = cases.config("paddlex3", [cases.PERMUTE], model_name="PP-DocLayoutV2")
    export_and_run(cli, [np.float32([[1, 0.9, 2, 3, 20, 15, 7, 0.5]]), np.int32([1])], config)
    assert read("found.json")[0]["extras"] == {"order": 7, "order_tiebreak": 0.5, "reading_order": 1}


def test_rows_that_start_with_the_box_are_read_as_such(cli):
    foreign_model([10, 20, 30, 40, 0.75, 2])
    assert found_by(cli, "foreign.onnx") == [("2", 0.75, [10, 20, 30, 40])]


@pytest.mark.parametrize(
    ("columns", "wanted"),
    [
        ("x1,y1,x2,y2,score,class", ("1", 0.9, [0, 0.5, 0.5, 0.75])),
        ("xmin,ymin,xmax,ymax,Conf,label", ("1", 0.9, [0, 0.5, 0.5, 0.75])),
        ("class,score,x1,y1,x2,y2", ("0", 0.5, [0.5, 0.75, 0.9, 1])),
    ],
)
def test_two_readings_are_refused_until_the_user_says_which(cli, columns, wanted):
    foreign_model([0, 0.5, 0.5, 0.75, 0.9, 1])
    assert "ort-detops describe --columns" in cli("run foreign.onnx photo.jpg", status=1).err
    cli(f"describe foreign.onnx --columns {columns} -o said.onnx")
    assert found_by(cli, "said.onnx") == [wanted]


@pytest.mark.parametrize("row", [[0, 0.5, 0.5, 0.75, 0.9, 1], [1, 2.5, 10, 20, 30, 40]])
def test_a_recipe_of_version_1_keeps_its_one_reading(cli, row):
    foreign_model(row, metadata={METADATA_KEY: '{"version": 1, "labels": ["a", "b"]}'})
    assert found_by(cli, "foreign.onnx") == [("ab"[row[0]], row[1], row[2:])]


def test_describe_shows_what_the_exporter_stored_and_changes_only_what_it_is_told(cli):
    assert "columns=class,score,x1,y1,x2,y2 units=photo_pixels classes=3" in cli("describe model.onnx").out
    shown = cli("describe model.onnx --units input_pixels -o said.onnx").out
    assert "units=input_pixels classes=3" in shown
    assert Recipe.load(onnx.load("said.onnx")).steps == Recipe.load(onnx.load("model.onnx")).steps


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--columns x1,y1,x2,y2,score -o new.onnx", "0 outputs are tables with 5 columns"),
        ("--columns x1,y1,x2,y2,a,class -o new.onnx", "bad --columns: the columns must include 'score'"),
        ("--columns x1,x1,x2,y2,score,class -o new.onnx", "'x1' is named twice"),
        ("--columns x,y,w,h,score,class -o new.onnx", "must have the columns x1 to y2"),
        ("--columns x1,y1,x2,y2,score,class --rows a -o new.onnx", "'a' is not an output with 6 columns"),
        ("--units input_pixels -o model.onnx", "would overwrite the input"),
    ],
)
def test_describe_refuses_mistakes(cli, arguments, message):
    assert message in cli(f"describe model.onnx {arguments}", status=1).err
    assert not Path("new.onnx").exists()
