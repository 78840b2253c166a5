"""From another tool's ONNX file to the objects in a photo, by commands alone."""

import json
from pathlib import Path
from typing import get_args, get_type_hints

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from ort_detops.cli import optimize
from ort_detops.outputs.raw import HeadLayout
from ort_detops.photos import Detector
from ort_detops.recipe import Interpolation, Letterbox, Normalize, Recipe, ToBgr
from ort_detops.serving import with_preprocessing
from support import heads
from support.canned import as_rows
from support.drawing import f32
from support.heads import OBJECTS, SIZE, model_returning
from support.rewriting import parse

ULTRALYTICS = {"names": "{0: 'cat', 1: \"dog's\", 2: 'no'}", "imgsz": str(list(SIZE)), "stride": "32"}
SCALING = "--mean 0 --std 1"
# The photo is 128 x 256. Fitted, it is halved, and leaves 32 rows.
CENTRED, IN_CORNER = (OBJECTS - f32([0, 0, 0, top, 0, top]) for top in (16, 0))
DOUBLED = f32([1, 1, 2, 2, 2, 2])
CELLS = len(heads.cells())


@pytest.fixture
def found(cli):
    def found(model, flags=""):
        onnx.save(model, "theirs.onnx")
        Image.new("RGB", (256, 128)).save("wide.png")
        cli(f"optimize theirs.onnx -o ours.onnx --threads 1 {flags}")
        cli("run ours.onnx wide.png --json found.json --pictures pictures")
        detections = Detector("ours.onnx", threads=1)("wide.png")
        assert Path("found.json").read_text().count('"score"') == len(detections)
        return detections

    return found


def clipped(rows):
    return np.minimum(rows, [np.inf, np.inf, 256, 128, 256, 128])


def test_the_flags_offer_all_that_the_library_has():
    flags = get_type_hints(optimize.optimize)
    assert get_args(get_args(flags["layout"])[0]) == get_args(HeadLayout)
    assert get_args(get_args(flags["interpolation"])[0]) == get_args(Interpolation)


@pytest.mark.parametrize("flags", ["", "--add-nms", "--add-nms --padded"])
@pytest.mark.parametrize(
    ("head", "metadata"),
    [
        (heads.v5(), {}),
        (heads.v8(), {"task": "detect"}),
        (heads.end_to_end(), {"task": "detect", "end2end": "True"}),
        (heads.end_to_end(), {"task": "detect", "args": "{'batch': 1, 'nms': True}"}),
    ],
    ids=["v5", "v8", "end to end", "with NMS"],
)
def test_ultralytics_boxes(found, head, metadata, flags):
    detections = found(model_returning(head, **ULTRALYTICS, **metadata), flags)
    assert [each.label for each in detections] == ["no", "cat"]
    assert_allclose(as_rows(detections), CENTRED * DOUBLED, atol=1e-3)


def test_ultralytics_letterbox_is_centred_and_grey(found):
    found(model_returning(heads.v8(), ("N", 3, "H", "W"), **ULTRALYTICS, task="detect"))
    feeds, _ = Detector("ours.onnx").feeder(np.full((128, 256, 3), 51, np.uint8))
    assert_allclose(feeds["images"][0, 1, :, 5], np.repeat([114, 51, 114], [16, 64, 16]) / 255, atol=1e-6)


@pytest.mark.parametrize("flags", ["", "--add-nms"])
@pytest.mark.parametrize("is_final", [False, True])
def test_ultralytics_rotated_boxes(found, is_final, flags):
    """The first box is 40 by 32 about (40, 46). Turned clockwise by a right angle, it starts at top right."""
    head = heads.v8(np.full((CELLS, 1), np.pi / 2))
    if is_final:
        head = heads.end_to_end([np.pi / 2] * 2)
        head[0][0, :, :4] = heads.centred(head[0][0, :, :4])
    first, _ = found(model_returning(head, **ULTRALYTICS, task="obb", end2end=str(is_final)), flags)
    assert_allclose(first.corners, (f32([[56, 26], [56, 66], [24, 66], [24, 26]]) - [0, 16]) * 2, atol=1e-3)


@pytest.mark.parametrize("flags", ["", "--add-nms"])
@pytest.mark.parametrize("is_final", [False, True])
def test_ultralytics_masks(found, is_final, flags):
    """The first prototype is positive left of x = 40 in the input, and the second counts against it."""
    prototypes = np.zeros((1, 2, 24, 32))
    prototypes[0, 0], prototypes[0, 1] = 11.5 - np.arange(32), 1
    head = heads.end_to_end([[1, -2]] * 2) if is_final else heads.v8(np.tile([1, -2], (CELLS, 1)))
    model = model_returning([*head, prototypes], **ULTRALYTICS, task="segment", end2end=str(is_final))
    first, second = found(model, flags)
    wanted = np.zeros((128, 256), bool)
    wanted[28:92, 40:80] = True
    assert (first.mask == wanted).all() and not second.mask.any()


@pytest.mark.parametrize("is_final", [False, True])
def test_ultralytics_detr_is_stretched_and_not_suppressed(found, is_final):
    boxes = heads.centred(OBJECTS[[0, 0], 2:]) / np.tile(SIZE[::-1], 2)
    rest = [[0.9, 2], [0.8, 2]] if is_final else [[0, 0, 0.9], [0, 0, 0.8]]
    model = model_returning(
        [np.hstack([boxes, rest])[None]], **ULTRALYTICS, task="detect", head="RTDETRDecoder"
    )
    box = OBJECTS[0, 2:] * [2, 4 / 3, 2, 4 / 3]
    assert_allclose(as_rows(found(model)), [[2, 0.9, *box], [2, 0.8, *box]], atol=1e-3)


def test_yolov7s_rows_start_with_their_image(found):
    model = model_returning([np.column_stack([[0, 0], OBJECTS[:, 2:], OBJECTS[:, :2]])])
    assert_allclose(as_rows(found(model, f"{SCALING} --fit letterbox")), CENTRED * DOUBLED, atol=1e-3)


def test_labels_that_a_raw_head_cannot_have_get_a_note(cli):
    onnx.save(model_returning(heads.yolox()), "m.onnx")
    assert (
        "3 classes, but there are 91 labels"
        in cli(f"optimize m.onnx -o new.onnx {SCALING} --labels coco91").err
    )


def test_poses_are_not_read_as_classes(cli):
    onnx.save(model_returning(heads.v8(np.zeros((CELLS, 6))), **ULTRALYTICS, task="pose"), "m.onnx")
    assert "task is 'pose'" in cli("optimize m.onnx -o new.onnx").err
    assert "task is 'pose'" in cli("optimize m.onnx -o new.onnx --add-nms", 1).err


@pytest.mark.parametrize("names", ["__import__('os').abort()", "{0: [[", "!!python/object:x {}", "7"])
def test_names_that_are_no_list_are_passed_over(found, names):
    model = model_returning(heads.v8(), **ULTRALYTICS | {"names": names})
    assert [each.label for each in found(model, SCALING)] == ["2", "0"]


@pytest.mark.parametrize("flags", ["", "--add-nms"])
def test_yolox(found, cli, flags):
    Path("labels.txt").write_text("a\nb\nc\n")
    flags += " --bgr --mean 0 --std 1 --pixel-range 255 --fit pad --labels labels.txt"
    assert_allclose(
        as_rows(found(model_returning(heads.yolox()), flags)), clipped(IN_CORNER * DOUBLED), atol=1e-3
    )
    padding = Letterbox(size=SIZE, fill=(114,) * 3, centred=False)
    assert Recipe.load(onnx.load("ours.onnx")).steps == (
        padding,
        ToBgr(),
        Normalize(mean=(0,) * 3, std=(1,) * 3),
    )
    assert ("rows" if "--add-nms" in flags else "layout=yolox") in cli("describe ours.onnx").out


def test_yolox_rounds_a_fitted_size_down(found):
    found(model_returning(heads.yolox()), f"{SCALING} --pixel-range 255 --fit pad --fill 7")
    feeds, _ = Detector("ours.onnx").feeder(np.zeros((101, 200, 3), np.uint8))  # 64.64 rows.
    assert feeds["images"][0, 0, :, 0].tolist() == [0] * 64 + [7] * 32


def test_a_raw_head_gets_its_detections_with_its_preprocessing(found):
    wanted = found(model_returning(heads.picodet()), f"{SCALING} --fit letterbox")
    served = Detector(with_preprocessing(onnx.load("ours.onnx")))
    assert_allclose([as_rows(wanted), as_rows(served("wide.png"))], [CENTRED * DOUBLED] * 2, atol=1e-3)


def test_eval_takes_a_raw_head(found, cli):
    found(model_returning(heads.v8(), **ULTRALYTICS, task="detect"))
    objects = [
        {"id": n, "image_id": 1, "category_id": n, "bbox": [x1, y1, x2 - x1, y2 - y1], "area": 999}
        for n, (x1, y1, x2, y2) in enumerate((CENTRED * DOUBLED)[:, 2:].tolist(), 1)
    ]
    images = [{"id": 1, "file_name": "wide.png", "width": 256, "height": 128}]
    categories = [{"id": 1, "name": "no"}, {"id": 2, "name": "cat"}]
    Path("coco.json").write_text(
        json.dumps({"images": images, "annotations": objects, "categories": categories})
    )
    assert "AP 1.000" in cli("eval ours.onnx wide.png --annotations coco.json").out


def mmdeploy_outputs(boxes):
    return {
        "dets": np.pad(np.column_stack([boxes, OBJECTS[:, 1]]), [(0, 1), (0, 0)])[None],
        "labels": np.int64([[2, 0, 0]]),
    }


def test_mmdeploys_boxes_and_masks(found):
    masks = np.zeros((1, 3, *SIZE))
    masks[0, 1, 40:50, 80:90] = 1
    model = model_returning(mmdeploy_outputs(OBJECTS[:, 2:]) | {"masks": masks})
    detections = found(model, f"{SCALING} --fit pad --labels coco")
    assert [each.label for each in detections] == ["car", "person"]
    assert_allclose(as_rows(detections), clipped(IN_CORNER * DOUBLED), atol=1e-3)
    assert detections[1].mask[80:100, 160:180].sum() == detections[1].mask.sum() == 400


def test_mmdeploys_rotated_boxes(found):
    outputs = mmdeploy_outputs(np.column_stack([heads.centred(OBJECTS[:, 2:]), [np.pi / 2, 0]]))
    first, _ = found(model_returning(outputs), f"{SCALING} --fit letterbox")
    assert_allclose(first.corners, (f32([[56, 26], [56, 66], [24, 66], [24, 26]]) - [0, 16]) * 2, atol=1e-3)


def test_torchvisions_outputs_and_its_image_without_a_batch(found):
    outputs = {"boxes": OBJECTS[:, 2:], "labels": np.int64([13, 1]), "scores": OBJECTS[:, 1]}
    detections = found(model_returning(outputs, (3, "H", "W")), f"{SCALING} --labels coco91")
    assert [each.label for each in detections] == ["stop sign", "person"]
    assert_allclose(as_rows(detections)[:, 1:], OBJECTS[:, 1:], atol=1e-3)


def test_weights_that_paddle2onnx_lists_as_inputs_draw_no_warnings(cli, capfd):
    old = """m (float[1,3,4,4] x, float[1,3,1,1] w) => (float[1,1,4,4] y)
        <float[1,3,1,1] w = {1, 2, 3}> { y = Conv(x, w) }"""
    onnx.save(parse(old), "old.onnx")
    run = cli("optimize old.onnx -o new.onnx")
    assert "weights listed as inputs -> constants" in run.out and not run.err
    assert [each.name for each in onnx.load("new.onnx").graph.input] == ["x"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--fit pad", "--mean and --std are needed too"),
        (f"{SCALING} --fill 3", "--fill goes with --fit pad"),
        (f"{SCALING} --size 640", "the model takes only (96, 128)"),
        ("--labels none.txt", "none.txt"),
    ],
)
def test_flags_that_do_not_suit_are_named(cli, flags, message):
    onnx.save(model_returning(heads.v8()), "theirs.onnx")
    assert message in cli(f"optimize theirs.onnx -o ours.onnx {flags}", 1).err
    assert not Path("ours.onnx").exists()
