import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from ort_detops import Graph, ops
from ort_detops.recipe import Recipe
from support.expanding import run_plain
from support.rewriting import kinds


def detections(cli, model):
    cli(f"run {model} photo.jpg --json found.json")
    return json.loads(Path("found.json").read_text())


def assert_standard_with_the_same_detections(cli, path):
    model = onnx.load(path)
    assert ([each.domain for each in model.opset_import], len(model.functions)) == ([""], 0)
    assert_same_detections(cli, path)


def assert_same_detections(cli, path):
    wanted = detections(cli, "model.onnx")
    assert wanted
    for got, row in zip(detections(cli, path), wanted, strict=True):
        assert got["label"] == row["label"]
        assert [got["score"], *got["box"]] == pytest.approx([row["score"], *row["box"]], abs=0.01)


@pytest.mark.parametrize("flags", ["", "--padded", "--no-fuse"])
def test_export(cli, flags):
    cli(f"export paddle -o out.onnx --target standard {flags}")
    assert_standard_with_the_same_detections(cli, "out.onnx")


def test_export_with_the_pre_processing_inside(cli):
    cli("export paddle -o out.onnx --target standard --preprocess")
    assert_standard_with_the_same_detections(cli, "out.onnx")
    rows, *_ = run_plain(onnx.load("out.onnx"), {"pixels": np.asarray(Image.open("photo.jpg"))}).values()
    assert len(rows) >= len(detections(cli, "model.onnx"))


def test_the_decoder_is_refused(cli):
    assert "--decode needs op libraries" in cli("export paddle -o out.onnx --target standard --decode", 2).err
    assert not Path("out.onnx").exists()


def test_optimize_an_exported_file(cli):
    assert "Nms -> standard ops" in cli("optimize model.onnx -o out.onnx --target standard --threads 1").out
    assert_standard_with_the_same_detections(cli, "out.onnx")
    assert "nothing to replace" in cli("optimize out.onnx -o again.onnx --target standard").out


def test_optimize_describes_the_outputs_while_our_ops_still_show_them(cli):
    model = onnx.load("model.onnx")
    recipe = Recipe.load(model)
    recipe.model_copy(update={"outputs": None}).store(model)
    onnx.save(model, "old.onnx")
    cli("optimize old.onnx -o out.onnx --target standard --no-check")
    assert Recipe.load(onnx.load("out.onnx")).outputs == recipe.outputs


def test_optimize_writes_nothing_if_an_op_is_refused(cli):
    g = Graph()
    g.output("matches", ops.bipartite_match(g, g.input("similarity", np.float32, [2, 3]))[0])
    onnx.save(g.model(), "old.onnx")
    assert "BipartiteMatch (it makes" in cli("optimize old.onnx -o out.onnx --target standard", 1).err
    assert not Path("out.onnx").exists()


@pytest.mark.parametrize(
    "command", ["export paddle", "export paddle --preprocess", "optimize model.onnx --threads 1"]
)
def test_for_the_cpu(cli, command):
    cli(f"{command} -o out.onnx --target cpu")
    found = kinds(onnx.load("out.onnx"))
    assert (found["ai.detops.ChannelsLastConv"] > 0, found["Conv"]) == (True, 0)
    assert_same_detections(cli, "out.onnx")


def test_a_model_for_the_cpu_can_be_made_standard_again(cli):
    cli("export paddle -o cpu.onnx --target cpu")
    cli("optimize cpu.onnx -o out.onnx --target standard --threads 1")
    assert_standard_with_the_same_detections(cli, "out.onnx")


def test_a_model_for_the_cpu_is_refused_on_cuda(cli):
    cli("export paddle -o out.onnx --target cpu")
    assert "made with --target cpu" in cli("run out.onnx photo.jpg --device cuda", 1).err
    assert (
        "runs only on the CPU" in cli("optimize model.onnx -o again.onnx --target cpu --device cuda", 1).err
    )
