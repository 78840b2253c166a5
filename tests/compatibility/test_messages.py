"""A runtime that can't run a file says what to install or call."""

import sys
from pathlib import Path

import onnx
import onnxruntime
import pytest

from ort_detops import DetopsError, get_library_path, open_session
from ort_detops.compatibility import add_load_advice
from ort_detops_exporters import export_paddle

MODELS = Path(__file__).with_name("models")


def exported():
    model = export_paddle(MODELS / "fpn-2.6/paddle")
    return model, [node for node in model.graph.node if node.domain == "ai.detops"][-1]


@pytest.mark.parametrize("name", ["fpn-1.8", "fpn-2.6", "fpn-3.3"])
def test_opened_without_the_library(name):
    with pytest.raises(Exception, match=r"Install or upgrade ort-detops.*ort_detops\.open_session"):
        onnxruntime.InferenceSession(export_paddle(MODELS / name / "paddle").SerializeToString())


def test_a_newer_op():
    model, node = exported()
    node.op_type = "Future"
    add_load_advice(model)  # As the release that has the op would.
    with pytest.raises(DetopsError, match=r"the op Future, which .* upgrade ort-detops"):
        open_session(model)
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(get_library_path())
    with pytest.raises(Exception, match=r"Future needs the ort-detops library\. Install or upgrade"):
        onnxruntime.InferenceSession(model.SerializeToString(), options)


def test_a_newer_attribute_is_not_passed_over(tmp_path):
    model, node = exported()
    node.attribute.append(onnx.helper.make_attribute("future", 1))
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.raises(DetopsError, match=r"attribute future, which .* upgrade ort-detops"):
        open_session(tmp_path / "model.onnx")


def test_decoding_without_the_extensions(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime_extensions", None)
    with pytest.raises(DetopsError, match="pip install onnxruntime-extensions"):
        open_session(MODELS / "fpn-decode/model.onnx")
