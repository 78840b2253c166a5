"""The paths that users give, and the names under which Paddle and its toolkits save models."""

import shutil

import numpy as np
import pytest

from exporters.paddle_files import op, op_cases, runner, tensor_record, write_model
from ort_detops_exporters import ModelFileError, export_paddle, inspect_paddle

WEIGHTS = {"gain": np.float32([2, 3]), "bias": np.float32([10, 20])}
OPS = [
    op("elementwise_mul", {"X": "x", "Y": "gain"}, {"Out": "scaled"}),
    op("elementwise_add", {"X": "scaled", "Y": "bias"}, {"Out": "y"}),
]


@pytest.fixture
def folder(tmp_path):
    return write_model(tmp_path / "我的 模型" / "inference v1.2", OPS, {"x": [-1, 2]}, ["y"], WEIGHTS)


def assert_exports(path):
    assert runner(export_paddle(path))({"x": np.float32([[1, 2]])})["y"].tolist() == [[12, 26]]


@pytest.mark.parametrize("path", [".", "..", "../..", "model", "model.pdmodel", "model.pdiparams"])
def test_every_form_of_path(folder, path):
    assert_exports(folder / path)
    assert_exports(str(folder / path))


@pytest.mark.parametrize(
    ("graph", "weights"),
    [
        ("__model__", "__params__"),
        ("model", "params"),
        ("__model__", "params"),
        ("inference.pdmodel", "inference.pdiparams"),
        ("ppyolo_v1.5.pdmodel", "ppyolo_v1.5.pdiparams"),
        ("renamed.pdmodel", "model.pdiparams"),
    ],
)
def test_every_usual_name(folder, graph, weights):
    (folder / "model.pdmodel").rename(folder / graph)
    (folder / "model.pdiparams").rename(folder / weights)
    for path in (folder, folder / graph, folder / weights, folder / graph.removesuffix(".pdmodel")):
        assert_exports(path)


def test_a_file_for_each_parameter(folder):
    (folder / "model.pdmodel").rename(folder / "__model__")
    (folder / "model.pdiparams").unlink()
    for name, array in WEIGHTS.items():
        (folder / name).write_bytes(tensor_record(array))
    assert_exports(folder)
    (folder / "gain").unlink()
    with pytest.raises(ModelFileError, match="gain is missing"):
        export_paddle(folder)


def test_files_linked_from_a_cache(folder, tmp_path):
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    for file in folder.iterdir():
        (snapshot / file.name).symlink_to(file)
    assert_exports(snapshot)


@pytest.mark.parametrize("name", ["model.json", "inference.json", "detector.json"])
def test_json_graphs_among_other_json(tmp_path, name):
    _, graph, _, _ = op_cases("3.3")["early_return"]
    (tmp_path / name).write_bytes(graph)
    (tmp_path / "config.json").write_text("{}")
    assert inspect_paddle(tmp_path).graph_file.name == name


def test_litter_is_passed_over(folder):
    (folder / "._model.pdmodel").write_bytes(b"\0\5\26\7")
    (folder / "model.pdparams").write_bytes(b"\x80\x04")
    shutil.copytree(folder, folder.parent / ".ipynb_checkpoints")
    assert_exports(folder.parent)


def test_two_models_are_both_listed(folder):
    shutil.copy(folder / "model.pdmodel", folder / "other.pdmodel")
    with pytest.raises(ModelFileError, match=r"(?s)holds 2 models.*model\.pdmodel.*other\.pdmodel"):
        export_paddle(folder)
    assert_exports(folder / "model")


@pytest.mark.parametrize("path", [".", "best", "best.pdparams"])
def test_a_checkpoint_is_explained_and_not_unpickled(tmp_path, path):
    marker = tmp_path / "unpickled"
    (tmp_path / "best.pdparams").write_bytes(b"\x80\x02cos\nmkdir\n(V%s\ntR." % bytes(marker))
    with pytest.raises(ModelFileError, match=r"training checkpoint.*export_model\.py"):
        export_paddle(tmp_path / path)
    assert not marker.exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("model.tar", "not a tar or zip archive"),
        ("model.onnx", "is an ONNX file"),
        ("photo.jpg", "not a usable Paddle"),
    ],
)
def test_other_files(tmp_path, name, message):
    (tmp_path / name).write_bytes(b"\xff\xd8\xff")
    with pytest.raises(ModelFileError, match=message):
        export_paddle(tmp_path / name)


def test_nothing_there(tmp_path):
    with pytest.raises(ModelFileError, match="holds no Paddle inference model"):
        export_paddle(tmp_path)
    with pytest.raises(ModelFileError, match="does not exist"):
        export_paddle(tmp_path / "typo")


def test_inspecting_needs_no_weights(folder):
    (folder / "model.pdiparams").unlink()
    summary = inspect_paddle(folder)
    assert [(feed.name, feed.dtype, feed.shape) for feed in summary.feeds] == [("x", "float32", (None, 2))]
    assert summary.op_counts == {"elementwise_mul": 1, "elementwise_add": 1}
    with pytest.raises(ModelFileError, match=r"expected model\.pdiparams beside it"):
        export_paddle(folder)
