import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from PIL import Image

from ort_detops import Graph
from ort_detops.evaluation import evaluate
from ort_detops.recipe import Recipe

EVAL = "eval model.onnx in --annotations labels --threads 1"


@pytest.fixture
def labelled(cli):
    """Photos in `in`, and what the model finds in them as YOLO labels in `labels`."""
    Path("in").mkdir()
    Path("labels").mkdir()
    Path("labels/classes.txt").write_text("sailboat\nkite\nballoon\n")
    shutil.copy("photo.jpg", "in/a.jpg")
    Image.open("photo.jpg").transpose(Image.Transpose.FLIP_LEFT_RIGHT).save("in/b.jpg")
    for each in json.loads(cli("run model.onnx in --json -").out):
        x1, y1, x2, y2 = each["box"]
        number = ["sailboat", "kite", "balloon"].index(each["label"])
        with Path("labels", Path(each["image"]).stem + ".txt").open("a") as file:
            print(number, (x1 + x2) / 1800, (y1 + y2) / 1200, (x2 - x1) / 900, (y2 - y1) / 600, file=file)


def test_the_table_the_files_and_the_function_agree(cli, labelled):
    out = cli(f"{EVAL} --min-ap 1 --json out.json --junit out.xml --curves out.png").out
    assert "AP 1.000 and AP50 1.000" in out and "sailboat" in out
    scores = json.loads(Path("out.json").read_text())
    assert scores["ap"] == scores["ap50"] == scores["classes"]["kite"]["ap"] == pytest.approx(1)
    assert scores["passed"] and ElementTree.parse("out.xml").find("testsuite").get("failures") == "0"
    assert Image.open("out.png").width > 1000
    with pytest.warns(UserWarning, match="class names are from"):
        assert evaluate("model.onnx", "in", "labels").as_dict().items() <= scores.items()


def test_a_class_with_another_name_fails_the_gate_until_it_is_renamed(cli, labelled):
    Path("labels/classes.txt").write_text("$yacht$\nkite\nballoon\n")
    result = cli(f"{EVAL} --min-ap 0.9 --junit out.xml --curves out.svg", status=1)
    assert "no label for $yacht$" in result.err and "failed: AP of boxes: 0.6667" in result.err
    assert "0.6667" in ElementTree.parse("out.xml").find(".//failure").text
    assert "$yacht$" in Path("out.svg").read_text()
    cli(f"{EVAL} --min-ap 1 --rename $yacht$=sailboat")
    assert "sailboat" not in cli(f"{EVAL} --min-ap 1 --rename $yacht$=").out


def test_class_numbers_without_names_are_the_models_with_a_note(cli, labelled):
    Path("labels/classes.txt").unlink()
    assert "0 is balloon" in cli(f"{EVAL} --min-ap 0.9", status=1).err
    cli(f"{EVAL} --min-ap 1 --rename 0=sailboat --rename 2=balloon")


def test_a_swapped_channel_order_fails_against_the_baseline(cli, labelled):
    cli("export paddle --bgr -o bgr.onnx")
    result = cli("eval bgr.onnx in --annotations labels --baseline model.onnx --json out.json", status=1)
    assert "failed: drop in AP of boxes" in result.err and "differ most" in result.out
    scores = json.loads(Path("out.json").read_text())
    assert scores["drop"] == pytest.approx(scores["baseline"]["ap"] - scores["ap"])
    distances = [each["distance"] for each in scores["differences"]]
    assert len(distances) == 2 and distances == sorted(distances, reverse=True)
    cli("eval model.onnx in --annotations labels --baseline bgr.onnx")

    unlabelled = json.loads(cli("eval bgr.onnx in --baseline model.onnx --json -").out)
    assert unlabelled["ap"] == pytest.approx(scores["ap"]) and unlabelled["scored_against"] == "baseline"
    cli("eval bgr.onnx in --baseline model.onnx --max-drop 0.01", status=1)
    assert "0 lost and 0 gained" in cli("eval model.onnx in --baseline model.onnx --min-agreement 1").out
    cli("eval model.onnx in --baseline model.onnx --min-agreement 1 --rename kite=")


def test_agreement_catches_a_change_that_raises_the_ap(cli, labelled):
    cli("export paddle --bgr -o bgr.onnx")
    result = cli(f"{EVAL} --baseline bgr.onnx --min-agreement 0.99 --json -", status=1)
    scores = json.loads(result.out)
    assert scores["drop"] < 0 and scores["agreement"] < 0.99
    assert [gate["name"] for gate in scores["gates"] if not gate["passed"]] == ["agreement"]


def test_a_lowest_ap_is_for_all_the_labelled_photos(cli, labelled):
    Path("in/b.jpg").unlink()
    cli(EVAL)
    assert f"photos: 1 missing: {Path('labels/b.txt')}" in cli(f"{EVAL} --min-ap 0.5", status=1).err
    cli(f"{EVAL} --min-ap 0.5 --subset --junit out.xml")
    assert "note: labels without a photo" in ElementTree.parse("out.xml").find(".//system-out").text


def test_a_baseline_that_finds_nothing_is_no_gate(cli, labelled):
    for name in "ab":
        Path(f"labels/{name}.txt").write_text("1 0.01 0.01 0.01 0.01")
    assert "the baseline's is only 0.0000" in cli(f"{EVAL} --baseline model.onnx", status=1).err
    cli(f"{EVAL} --baseline model.onnx --max-drop 1")


def test_masks_are_scored_and_gated_apart_from_boxes(cli):
    g = Graph()  # It finds one square, and takes the photo's white pixels for its mask.
    pixels = g.input("pixels", np.uint8, ["height", "width", 3])
    red = g.op("Gather", g.op("Transpose", pixels, perm=[2, 0, 1]), np.array([0]), axis=0)
    g.output("rows", g.op("Identity", np.array([[0, 0.9, 20, 20, 60, 60]], np.float32)))
    g.output("masks", g.op("Cast", red, to=onnx.TensorProto.INT32))
    model = g.model()
    Recipe(labels=("square",)).store(model)
    onnx.save(model, "masks.onnx")
    photo = Image.new("RGB", (100, 100))
    photo.paste("white", (20, 20, 60, 49))  # An IoU of 0.725 meets five of COCO's ten.
    photo.save("a.png")
    Path("a.txt").write_text("0 0.2 0.2 0.6 0.2 0.6 0.6 0.2 0.6")
    line = "eval masks.onnx a.png --annotations a.txt --min-ap 1 --min-mask-ap 0.6 --json -"
    scores = json.loads(cli(line, status=1).out)
    assert (scores["ap"], scores["masks"]["ap"]) == pytest.approx((1, 0.5))
    assert [gate["name"] for gate in scores["gates"] if not gate["passed"]] == ["AP of masks"]


@pytest.mark.parametrize("kept_bytes", [0, 5000])
def test_a_photo_that_fails_fails_the_gate(cli, labelled, kept_bytes):
    Path("in/b.jpg").write_bytes(Path("in/b.jpg").read_bytes()[:kept_bytes])
    scores = json.loads(cli(f"{EVAL} --min-ap 0.5 --json -", status=1).out)
    assert list(scores["failed_photos"]) == [str(Path("in/b.jpg"))]
    assert scores["photos"] == 1 and not scores["passed"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "--annotations, --baseline or both"),
        ("--annotations absent", "absent: no such file"),
        ("--annotations labels --max-drop 0.1", "--baseline, which is missing"),
        ("--annotations labels --min-agreement 0.9", "--baseline, which is missing"),
        ("--annotations labels --rename boat=kite", "no class boat"),
        ("--annotations labels --encoding klingon", "no text encoding called"),
        ("--annotations labels --rename kite", "NAME=LABEL"),
        ("--annotations labels --curves in/a.jpg", "overwrite the input"),
        ("--annotations labels --json labels/a.txt", "holds something else"),
        ("--annotations labels --json truth.json", "holds annotations"),
        ("--annotations labels --min-mask-ap 0.1", "no masks"),
    ],
)
def test_mistakes_are_named(cli, labelled, flags, message):
    Path("truth.json").write_text('{"images": []}')
    assert message in cli(f"eval model.onnx in {flags}", status=1).err
