import json
from pathlib import Path

import onnx
import pytest

from exporters.paddle_files import runner, unpack_detector
from ort_detops.recipe import Normalize, Pad, Recipe, Resize, ResizeShort, ToBgr
from ort_detops.verify import assert_matches

RESIZE = Resize(size=(128, 192))
NORMALIZE = Normalize(mean=(127.5,) * 3, std=(127.5,) * 3)


def recipe_after(cli, flags):
    cli(f"export paddle -o out.onnx {flags}")
    return Recipe.load(onnx.load("out.onnx"))


def test_flags_can_stand_in_for_the_config_file(cli):
    wanted = recipe_after(cli, "")
    assert (wanted.labels, wanted.steps) == (("balloon", "kite", "sailboat"), (RESIZE, NORMALIZE))
    Path("paddle/infer_cfg.yml").rename("moved.yml")
    Path("labels.txt").write_text("balloon\nkite\nsailboat\n")
    assert recipe_after(cli, "--config moved.yml") == wanted
    assert recipe_after(cli, "--size 128,192 --mean 0.5 --std [0.5,0.5,0.5] --labels labels.txt") == wanted
    assert recipe_after(cli, "--size 128,192 --mean 127.5 --std 127.5 --labels labels.txt") == wanted


@pytest.mark.parametrize(
    ("flags", "steps"),
    [
        (
            "--short-side 8 --max-side 9 --pad-to 4",
            (ResizeShort(short=8, longest=9), NORMALIZE, Pad(multiple=4)),
        ),
        ("--interpolation area", (Resize(size=(128, 192), interpolation="area"), NORMALIZE)),
        ("--bgr", (ToBgr(), RESIZE, NORMALIZE)),
        ("--mean 0 --std 1", (RESIZE, Normalize(mean=(0,) * 3, std=(255,) * 3))),
        ("--mean 0 --std 1 --pixel-range 255", (RESIZE, Normalize(mean=(0,) * 3, std=(1,) * 3))),
    ],
)
def test_a_flag_overrides_only_its_part(cli, flags, steps):
    recipe = recipe_after(cli, f"{flags} --threshold 0")
    assert (recipe.steps, recipe.labels[0], recipe.threshold) == (steps, "balloon", 0)


def declared(items):
    return {item.name: [dim.dim_value for dim in item.type.tensor_type.shape.dim] for item in items}


def test_size_and_batch_fix_the_declared_shapes(cli):
    Path("open").mkdir()
    unpack_detector("faceboxes-1.8", Path("open"))
    for flags, shape in [
        ("--size 64,96 --batch 1", [1, 3, 64, 96]),
        ("--size 60,90 --pad-to 32 --batch 2", [2, 3, 64, 96]),
        ("--short-side 500 --input-size 64", [0, 3, 64, 64]),
    ]:
        cli(f"export open -o out.onnx --mean 0 --std 1 {flags}")
        assert declared(onnx.load("out.onnx").graph.input) == {"image": shape}


@pytest.mark.parametrize("name", ["faceboxes-1.8", "yolov3_pruned-2.6"])  # The second declares 128 x 128.
def test_size_alone_leaves_the_model_its_other_sizes(cli, name):
    Path("open").mkdir()
    feeds, expected = unpack_detector(name, Path("open"))["one"]
    assert "--input-size" in cli("export open -o out.onnx --mean 0 --std 1 --size 64,96").err
    assert_matches(list(runner(onnx.load("out.onnx"))(feeds).values()), expected)
    cli("run out.onnx photo.jpg")


def test_a_padded_model_for_one_photo_declares_its_rows(cli):
    cli("export paddle -o out.onnx --preprocess --padded --max-detections 7")
    assert list(declared(onnx.load("out.onnx").graph.output).values()) == [[7, 6], [1]]
    assert "can only be 1" in cli("export paddle -o out.onnx --preprocess --batch 2", status=2).err


@pytest.mark.parametrize("form", ["split", "before-nms"])
def test_run_takes_each_form_of_the_outputs(cli, form):
    wanted = json.loads(cli("run model.onnx photo.jpg --json -").out)
    notes = cli(f"export paddle -o out.onnx --outputs {form} --max-detections 2 --iou-threshold 0.3").err
    assert ("nms_threshold=0.3" in notes) == (form == "before-nms")
    found = json.loads(cli("run out.onnx photo.jpg --json -").out)
    assert [each["label"] for each in found] == [each["label"] for each in wanted[:2]]
    assert found[1]["box"] == pytest.approx(wanted[1]["box"], abs=0.01)


def test_a_config_file_that_does_not_fit_the_model_is_noted(cli):
    config = Path("paddle/infer_cfg.yml")
    config.write_text(config.read_text().replace("192", "200"))
    assert "`ort-detops run` will refuse" in cli("export paddle -o out.onnx").err


def test_unknown_preprocessing_is_never_guessed(cli):
    assert "holds no pre-processing" in cli("export paddle -o out.onnx --no-config").err
    assert "--mean, --std" in cli("run out.onnx photo.jpg", status=1).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent -o model.onnx", "absent does not exist"),
        ("paddle -o paddle/model.pdiparams", "overwrite the input"),
        ("paddle -o paddle", "it is a folder"),
        ("paddle -o model.onnx --size 640x480", "--size takes one number, or 2"),
        ("paddle -o new/", "new/ names a folder"),
        ("paddle -o -", "can't go to standard output"),
        ("paddle -o model.onnx --size 128,200", "(128, 192)"),
        ("paddle -o model.onnx --size 128,200 --batch 1", "the model takes only (128, 192)"),
        ("paddle -o model.onnx --input-size 128.5", "takes whole numbers"),
        ("paddle -o model.onnx --input-size 0", "from 1 to 8,192"),
        ("paddle -o model.onnx --input-size 64 --size 64", "not both"),
        ("paddle -o model.onnx --size 0", "greater than or equal to 1"),
        ("paddle -o model.onnx --mean 0,5 --std 1", "--mean takes one number, or 3"),
        ("paddle -o model.onnx --mean 0.5", "go together"),
        ("paddle -o model.onnx --no-config --size 64", "--mean and --std are needed"),
        ("paddle -o model.onnx --labels absent.txt", "can't read absent.txt"),
    ],
)
def test_mistakes_get_one_message_and_keep_the_old_file(cli, exported, arguments, message):
    assert message in cli(f"export {arguments}", status=1).err
    assert Path("model.onnx").read_bytes() == exported.read_bytes()
