import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from ort_detops.recipe import Recipe


def read(name):
    return json.loads(Path(name).read_text())


def copy_photo(*names):
    for name in names:
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy("photo.jpg", name)


def test_table_json_and_picture_agree(cli):
    result = cli("run model.onnx photo.jpg --json out/found.json --pictures out")
    found = read("out/found.json")
    assert {entry["label"] for entry in found} == {"balloon", "kite", "sailboat"}
    assert all(list(entry) == ["image", "label", "score", "box"] for entry in found)
    rows = [line.split() for line in result.out.splitlines() if line.startswith("photo.jpg")]
    assert [row[1] for row in rows] == [entry["label"] for entry in found]
    np.testing.assert_allclose(np.array(rows)[:, 3:].astype(float), [e["box"] for e in found], atol=0.06)
    assert Image.open("out/photo.boxes.jpg").size == Image.open("photo.jpg").size


def test_json_on_standard_output_is_all_that_is_there(cli):
    everything = json.loads(cli("run model.onnx photo.jpg --json - --threshold 0").out)
    best = json.loads(cli("run model.onnx photo.jpg --json - --threshold 0.9").out)
    assert best == [entry for entry in everything if entry["score"] >= 0.9] != everything


def test_a_phone_photo_gives_the_upright_boxes(cli):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open("photo.jpg").transpose(Image.Transpose.ROTATE_90).save("phone.png", exif=exif)
    upright, phone = (
        json.loads(cli(f"run model.onnx {name} --json -").out) for name in ("photo.jpg", "phone.png")
    )
    assert [entry["box"] for entry in phone] == [entry["box"] for entry in upright]


def test_an_unreadable_photo_loses_nothing_else(cli):
    copy_photo("in/a.jpg", "in/c.jpg")
    Path("in/b.jpg").write_text("junk")
    result = cli("run model.onnx in in/a.jpg --json found.json", status=1)
    assert "b.jpg: not an image" in result.err and "1 of 3 photos failed" in result.err
    assert {Path(entry["image"]).name for entry in read("found.json")} == {"a.jpg", "c.jpg"}


def test_earlier_results_stay_if_no_photo_ran(cli):
    Path("found.json").write_text("[1]")
    cli("run model.onnx absent.jpg --json found.json", status=1)
    assert read("found.json") == [1]


def test_photos_of_one_name_each_get_a_picture(cli):
    copy_photo("a/x.jpg", "a/x.jpeg", "a/x-2.jpg", "b/X.jpg")
    for _ in range(2):
        cli("run model.onnx a b --pictures a")
        assert len(list(Path("a").glob("*.boxes.jpg"))) == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.onnx photo.jpg --json ./model.onnx", "overwrite the input model.onnx"),
        pytest.param(
            "model.onnx photo.jpg --json link", "overwrite the input photo.jpg", marks=pytest.mark.posix
        ),
        ("model.onnx photo.jpg photo.boxes.jpg -o .", "overwrite the input photo.boxes.jpg"),
        ("model.onnx photo.jpg --json x.json --coco paddle/../x.json", "overwrite another output"),
        ("model.onnx photo.jpg --json out --pictures out", "it is a folder"),
        ("model.onnx photo.jpg --json paddle", "it is a folder"),
        ("model.onnx photo.jpg --pictures photo.jpg", "not a writable folder"),
        (
            "model.onnx photo.jpg --coco x.json --annotations paddle/infer_cfg.yml",
            "not a COCO annotation file",
        ),
        ("model.onnx --json photo.boxes.jpg photo.jpg", "photo.boxes.jpg holds something else"),
        ("model.onnx photo.jpg --coco truth.json", "if truth.json holds annotations"),
        ("model.onnx empty", "holds no photos"),
        ("absent.onnx photo.jpg", "absent.onnx: no such file"),
        ("paddle photo.jpg", "`ort-detops export` makes one"),
        ("photo.jpg model.onnx", "can't load photo.jpg"),
    ],
)
def test_mistakes_get_one_message_and_change_no_file(cli, arguments, message):
    Path("link").symlink_to("photo.jpg")
    Path("empty").mkdir()
    Path("truth.json").write_text('{"images": []}')
    copy_photo("photo.boxes.jpg")
    before = {path: path.stat().st_mtime_ns for path in Path().rglob("*")}
    assert message in cli(f"run {arguments}", status=1).err
    assert before == {path: path.stat().st_mtime_ns for path in Path().rglob("*")}


def test_labels_stay_text(cli):
    model = onnx.load("model.onnx")
    Recipe.load(model).model_copy(update={"labels": ("[/bold]:cat:", "\x1b[2J", "帆船")}).store(model)
    onnx.save(model, "model.onnx")
    out = cli("run model.onnx photo.jpg --pictures out").out
    assert "[/bold]:cat:" in out and r"\x1b[2J" in out and "帆船" in out


def test_the_recipes_notes_are_shown(cli):
    model = onnx.load("model.onnx")
    Recipe.load(model).model_copy(update={"not_applied": ("layout_nms",)}).store(model)
    onnx.save(model, "model.onnx")
    assert "note: not applied: layout_nms" in cli("run model.onnx photo.jpg").err


def test_pycocotools_scores_the_results(cli):
    found = json.loads(cli("run model.onnx photo.jpg --json -").out)
    category = {"sailboat": 3, "balloon": 20, "kite": 11}
    boxes = [[x1, y1, x2 - x1, y2 - y1] for x1, y1, x2, y2 in (entry["box"] for entry in found)]
    truth = {
        "info": {},
        "images": [{"id": 77, "file_name": "photo.jpg"}],
        "categories": [{"id": number, "name": name} for name, number in category.items()],
        "annotations": [
            {
                "id": n,
                "image_id": 77,
                "category_id": category[e["label"]],
                "bbox": box,
                "area": 1,
                "iscrowd": 0,
            }
            for n, (e, box) in enumerate(zip(found, boxes, strict=True), 1)
        ],
    }
    Path("truth.json").write_text(json.dumps(truth))
    cli("run model.onnx photo.jpg --coco results.json --annotations truth.json")
    coco = COCO("truth.json")
    scoring = COCOeval(coco, coco.loadRes("results.json"), "bbox")
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


def test_an_old_report_is_replaced_whatever_it_holds(cli):
    Path("found.json").write_text("stale")
    cli("run model.onnx photo.jpg --json found.json")
    assert len(json.loads(Path("found.json").read_text())) > 5
