import numpy as np
import onnx
import pytest

from exporters.paddle_files import op, write_model
from ort_detops import open_session
from ort_detops.errors import DetopsError
from ort_detops_exporters import export_paddle, save_model, saving

WEIGHTS = {name: np.full((2, 600), value, np.float32) for value, name in enumerate("ab", 1)}


@pytest.fixture
def model(tmp_path):
    """One weight is read in the main graph, and the other only in a branch."""
    ops = [
        op("elementwise_add", {"X": "x", "Y": "a"}, {"Out": "y"}),
        op("conditional_block", {"Cond": "x"}, {"Out": "y"}, sub_block=1, is_scalar_condition=True),
    ]
    branch = [op("elementwise_add", {"X": "y", "Y": "b"}, {"Out": "y"})]
    return export_paddle(write_model(tmp_path / "paddle", ops, {"x": [1]}, ["y"], WEIGHTS, [branch]))


def test_a_small_model_is_one_file(model, tmp_path):
    save_model(model, tmp_path / "new folder/模型.onnx")
    assert [file.read_bytes() for file in (tmp_path / "new folder").iterdir()] == [model.SerializeToString()]


def test_text_that_is_not_utf8_is_written_as_it_was_read(model, tmp_path):
    model.doc_string = model.graph.doc_string = model.graph.initializer[0].doc_string = "TEXT"
    stored = model.SerializeToString().replace(b"TEXT", "模型".encode("gbk"))
    save_model(onnx.load_from_string(stored), tmp_path / "model.onnx")
    assert (tmp_path / "model.onnx").read_bytes() == stored


def test_a_model_past_the_limit_gets_a_data_file(model, tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "_PROTOBUF_LIMIT", 8000)
    before = model.SerializeToString()
    save_model(model, tmp_path / "out/model.onnx")
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    assert (moved / "model.onnx.data").stat().st_size == 9600
    assert (open_session(moved / "model.onnx").run(None, {"x": np.float32([5])})[0] == 8).all()
    assert model.SerializeToString() == before


def test_a_failure_leaves_the_old_file(model, tmp_path, monkeypatch):
    def fill_the_disk(*_):
        yield b"half"
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(saving, "_pieces", fill_the_disk)
    path = tmp_path / "out/model.onnx"
    path.parent.mkdir()
    path.write_bytes(b"old")
    with pytest.raises(DetopsError, match=r"Cannot write .*model\.onnx: No space left"):
        save_model(model, path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]
