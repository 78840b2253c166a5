import re
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

from support.rewriting import our_ops, parse
from support.sessions import run_model

TWO_PRECISIONS = """m (float[1,2,H,W] x, float[R,4] rois, int64[R] images)
    => (float[R,2,1,1] a, double[R,2,1,1] b) {
    [narrow] a = RoiAlign(x, rois, images)
    wide_x = Cast <to=11> (x)
    wide_rois = Cast <to=11> (rois)
    [wide] b = RoiAlign(wide_x, wide_rois, images)
}"""
RAW_HEAD = "m (float[1,6,50] x) => (float[1,6,50] y) { y = Identity(x) }"


def test_says_what_it_did_and_changes_nothing_the_second_time(cli):
    onnx.save(parse(TWO_PRECISIONS), "old.onnx")
    lines = cli("optimize old.onnx -o new.onnx --shape x=1x2x8x9 --threads 1").out.splitlines()
    assert lines[0] == "Replaced 1: RoiAlign -> ai.detops.RoiAlign (at narrow)"
    assert re.fullmatch(r"Left 1: .* \(at wide\), because .*float64", lines[1])
    assert lines[2].startswith("Same answers on x [1, 2, 8, 9], rois [16, 4], images [16];")
    assert re.fullmatch(r"Before: [\d.]+ ms. After: [\d.]+ ms.", lines[3])
    assert "nothing to replace" in cli("optimize new.onnx -o again.onnx").out
    assert Path("again.onnx").read_bytes() == Path("new.onnx").read_bytes()


def test_add_nms_on_a_given_input(cli):
    onnx.save(parse(RAW_HEAD), "old.onnx")
    raw = np.random.default_rng(0).random((1, 6, 50))
    np.save("busy.npy", raw)
    np.savez("blank.npz", x=raw * 0)
    line = "optimize old.onnx -o new.onnx --add-nms --max-detections 7 --input "
    assert "(7 detections)" in cli(line + "busy.npy").out
    assert "gave no detections" in cli(line + "blank.npz").err
    assert run_model("new.onnx", {"x": raw.astype(np.float32)})["detections"].shape == (7, 6)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("old.onnx -o old.onnx", 1, "would overwrite the input"),
        ("missing.onnx -o new.onnx", 1, "missing.onnx is not a file"),
        ("photo.jpg -o new.onnx", 1, "photo.jpg is not a usable ONNX model"),
        ("old.onnx -o new.onnx --input photo.jpg", 1, "photo.jpg is not an .npy or .npz file"),
        ("old.onnx -o new.onnx --input saved.pt", 1, "saved.pt is not an .npy or .npz file"),
        ("old.onnx -o new.onnx --shape 1,2,8,9", 2, "--shape must look like"),
        ("old.onnx -o new.onnx --layout v8", 2, "--layout goes with --add-nms"),
    ],
)
def test_mistakes_are_named(cli, arguments, status, message):
    onnx.save(parse(TWO_PRECISIONS), "old.onnx")
    with zipfile.ZipFile("saved.pt", "w") as archive:
        archive.writestr("x", "not an array")
    assert message in cli(f"optimize {arguments}", status).err
    assert not Path("new.onnx").exists()


def test_a_padded_export_finds_the_same_objects(cli):
    cli("export paddle -o padded.onnx --padded")
    found = cli("run model.onnx photo.jpg --threshold 0 --json -").out
    assert '"label"' in found
    assert cli("run padded.onnx photo.jpg --threshold 0 --json -").out == found
    assert any(a.name == "padded" for node in onnx.load("padded.onnx").graph.node for a in node.attribute)


def test_fusion_can_be_turned_off(cli):
    cli("export paddle -o plain.onnx --no-fuse")
    assert "DecodeNms" in our_ops(onnx.load("model.onnx"))
    assert "DecodeNms" not in our_ops(onnx.load("plain.onnx"))
