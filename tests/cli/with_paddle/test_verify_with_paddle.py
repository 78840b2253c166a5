"""`verify` against a real Paddle and PaddleX. `.ci/run paddle` installs them, and runs these.

PADDLE_PYTHON is their interpreter. With PADDLEDETECTION, a path to a checkout, its pipeline is tried too.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from exporters.paddle_files import unpack_detector

PYTHON = f"--paddle-python {os.environ['PADDLE_PYTHON']}"
PIPELINES = ["paddlex", *filter(None, [os.environ.get("PADDLEDETECTION")])]
SAVE_CLASSIFIER = """
import paddle

class OneImageClassifier(paddle.nn.Linear):
    def forward(self, image):
        return paddle.nn.functional.softmax(image.reshape([1, 48]) @ self.weight + self.bias)

paddle.seed(0)
image = paddle.static.InputSpec([None, 3, 4, 4], name="image")
paddle.jit.save(OneImageClassifier(48, 20), "classifier/model", [image])
"""


def report_of(cli, line, status=0):
    return json.loads(cli(f"verify {line} {PYTHON} --json -", status).out)


@pytest.fixture
def for_both_toolkits(cli):
    """Copies the demo's files to the names that PaddleX looks for. The model's name decides its inputs."""
    for suffix in ("pdmodel", "pdiparams"):
        shutil.copy(f"paddle/model.{suffix}", f"paddle/inference.{suffix}")
    config = Path("paddle/infer_cfg.yml").read_text()
    Path("paddle/inference.yml").write_text(f"{config}Global: {{model_name: YOLOv3-DarkNet53}}\n")
    return "paddle/model.pdmodel"


def test_an_archives_answers_are_compared_and_recorded_in_onnxs_layout(cli):
    shutil.make_archive("zoo", "gztar", ".", "paddle")
    report = report_of(cli, "model.onnx photo.jpg --paddle zoo.tar.gz --record answers")
    cases = report["cases"]
    assert [case["name"] for case in cases] == [
        "photo.jpg",
        "blank",
        "grainy blank",
        "batch of photo.jpg and its mirror image",
        "batch of grainy blank and photo.jpg",
    ]
    assert cases[0]["matched"] == cases[4]["matched"] - cases[2]["matched"] > 5
    assert "--pipeline checks its pre-processing" in report["notes"][0]
    graph = onnx.load("model.onnx").graph
    for role, items in (("input", graph.input), ("output", graph.output)):
        stored = [onnx.load_tensor(f"answers/test_data_set_2/{role}_{i}.pb") for i in range(len(items))]
        assert [tensor.name for tensor in stored] == [item.name for item in items]
    assert stored[1].dims == [2]
    assert "4 passed" in cli("verify model.onnx --recording answers").out


def test_a_mismatch_is_traced_to_its_first_tensor(cli):
    model = onnx.load("model.onnx")
    sigmoid = next(node for node in model.graph.node if node.op_type == "Sigmoid")
    sigmoid.op_type = "HardSigmoid"
    onnx.save(model, "faulty.onnx")
    found = report_of(cli, "faulty.onnx photo.jpg --paddle paddle", status=1)["cases"][0]["first_difference"]
    assert (found["tensor"], found["op"]) == (sigmoid.output[0], "sigmoid")


def test_a_classifier_is_evidence_and_a_batch_that_paddle_refuses_is_skipped(cli):
    Path("save.py").write_text(SAVE_CLASSIFIER)
    subprocess.run([os.environ["PADDLE_PYTHON"], "save.py"], check=True)
    cli("export classifier -o classifier.onnx")
    report = report_of(cli, "classifier.onnx --paddle classifier")
    assert [case["status"] for case in report["cases"]] == ["passed"] * 3 + ["skipped"] * 2
    assert "Paddle itself can't run it" in report["cases"][4]["note"]
    assert not report["notes"]


def test_a_quantised_model_is_held_to_paddles_own_spread(cli):
    Path("slim").mkdir()
    unpack_detector("yolov3_quantized-2.6", Path("slim"))
    cli("export slim -o slim.onnx")
    shown = cli(f"verify slim.onnx --paddle slim {PYTHON} --record answers").out
    assert "from Paddle with" in shown and "Paddle's own runs are up to" in shown
    cli("verify slim.onnx --recording answers")
    model = onnx.load("slim.onnx")
    last = [node for node in model.graph.node if node.op_type == "Conv"][-1]
    weight = next(tensor for tensor in model.graph.initializer if tensor.name == last.input[1])
    weight.raw_data = (onnx.numpy_helper.to_array(weight) * np.float32(1.5)).tobytes()
    onnx.save(model, "faulty.onnx")
    spread = json.loads(cli("verify faulty.onnx --recording answers --json -", 1).out)["cases"][0]["spread"]
    assert spread["ours"] > 2 * spread["paddles"]


@pytest.mark.parametrize("pipeline", PIPELINES)
@pytest.mark.parametrize("flags", ["", "--decode"])
def test_photo_to_boxes_agrees_with_the_frameworks_pipeline(cli, for_both_toolkits, pipeline, flags):
    cli(f"export {for_both_toolkits} -o sound.onnx {flags}")
    report = report_of(cli, f"sound.onnx photo.jpg --paddle {for_both_toolkits} --pipeline {pipeline}")
    first = report["cases"][0]
    assert first["matched"] > 5 and first["note"].endswith(f"labels and {first['matched']} detections")
    assert not report["notes"]


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_the_pipeline_catches_swapped_channels_and_labels(cli, for_both_toolkits, pipeline):
    Path("labels.txt").write_text("sailboat\nkite\nballoon\n")
    cli(f"export {for_both_toolkits} -o faulty.onnx --bgr --labels labels.txt")
    line = f"faulty.onnx photo.jpg --paddle {for_both_toolkits} --pipeline {pipeline} --record answers"
    labels, channels, *_ = report_of(cli, line, status=1)["cases"][0]["problems"]
    assert "class 0 is 'sailboat', not 'balloon'" in labels and "red and blue were swapped" in channels
    assert not list(Path("answers").iterdir())


def test_a_model_for_one_image_is_tried_on_no_batch(cli):
    cli("export paddle -o one.onnx --batch 1")
    cases = report_of(cli, "one.onnx photo.jpg --paddle paddle")["cases"]
    assert [case["name"] for case in cases] == ["photo.jpg", "blank", "grainy blank"]


@pytest.mark.parametrize("flags", ["", "--padded", "--preprocess"])
def test_split_outputs_are_held_to_paddles(cli, flags):
    cli(f"export paddle -o split.onnx --outputs split {flags}")
    assert report_of(cli, "split.onnx photo.jpg --paddle paddle --record answers")["cases"][0]["matched"] > 5
    cli("verify split.onnx --recording answers")
    cli(f"export paddle -o faulty.onnx --outputs split --score-threshold 0.99 {flags}")
    assert json.loads(cli("verify faulty.onnx --recording answers --json -", 1).out)["cases"][0]["missing"]


def test_a_model_that_stops_before_nms_is_refused(cli):
    cli("export paddle -o raw.onnx --outputs before-nms")
    assert "exported with --outputs" in cli(f"verify raw.onnx --paddle paddle {PYTHON}", status=1).err


@pytest.mark.parametrize("flags", ["--bgr", "--mean 0.1 --std 0.5", "--labels labels.txt"])
def test_a_recipe_that_contradicts_the_config_is_not_recorded_as_paddles(cli, flags):
    Path("labels.txt").write_text("sailboat\nkite\nballoon\n")
    cli(f"export paddle -o faulty.onnx {flags}")
    error = cli(f"verify faulty.onnx photo.jpg --paddle paddle {PYTHON} --record answers", status=1).err
    assert "not that of Paddle's config file" in error and not Path("answers").exists()
