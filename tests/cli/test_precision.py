import json
from pathlib import Path

import pytest


def labels_found(cli, model):
    cli(f"run {model} photo.jpg --json found.json")
    return sorted(each["label"] for each in json.loads(Path("found.json").read_text(encoding="utf-8")))


@pytest.mark.parametrize(
    "flags", ["--fp16", "--int8 photo.jpg", "--fp16 --preprocess", "--int8 photo.jpg --preprocess --padded"]
)
def test_a_smaller_file_finds_the_same_objects(cli, flags):
    cli(f"export paddle -o small.onnx {flags}")
    assert Path("small.onnx").stat().st_size < 0.7 * Path("model.onnx").stat().st_size
    assert labels_found(cli, "small.onnx") == labels_found(cli, "model.onnx")


def test_int8_prints_its_speed_and_agreement(cli):
    said = cli("export paddle -o small.onnx --int8 photo.jpg")
    assert "times as fast" in said.out and "Agreement with the float model on these photos: 0.9" in said.out
    assert not said.err


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("--fp16 --int8 photo.jpg", 2, "not both"),
        ("--fp16 --target cpu", 2, "float32 kernels"),
        ("--int8-noise 0.1", 2, "goes with --int8"),
        ("--int8 absent.jpg", 1, "absent.jpg"),
        ("--int8 paddle/model.pdmodel", 1, "model.pdmodel"),
        ("--int8 photo.jpg --no-config", 1, "pre-processing"),
    ],
)
def test_bad_flags_name_the_cause_and_write_nothing(cli, flags, status, cause):
    assert cause in cli(f"export paddle -o small.onnx {flags}", status).err
    assert not Path("small.onnx").exists()
