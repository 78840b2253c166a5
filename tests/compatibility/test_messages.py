"""A runtime that can't run a file says what to install or call."""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

from ort_detops import DetopsError, Graph, get_library_path, open_session
from ort_detops.compatibility import add_load_advice, remove_load_advice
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


OWN_FUNCTIONS = """
<ir_version: 8, opset_import: ["" : 17, "ai.detops" : 1, "mine" : 1]>
m (float[1,4] a) => (float[1,1] y, float[1,4] z) { y = ai.detops.IouSimilarity(a, a) z = ai.detops.Twice(a) }
<domain: "ai.detops", opset_import: ["" : 17]>
IouSimilarity (x, y) => (out) { out = ReduceMax <axes=[1]> (x) }
<domain: "ai.detops", opset_import: ["" : 17]>
Twice (x) => (out) { out = Add(x, x) }
"""


def test_a_users_own_function_bodies_are_kept():
    model = onnx.parser.parse_model(OWN_FUNCTIONS)
    again = Graph.from_model(model).model()
    remove_load_advice(again)
    assert [[node.op_type for node in each.node] for each in again.functions] == [["ReduceMax"], ["Add"]]
    feeds = {"a": np.float32([[0, 0, 5, 5]])}
    again = Graph.from_model(model).model()
    assert onnxruntime.InferenceSession(again.SerializeToString()).run(["y"], feeds)[0] == 5
    overlap, doubled = open_session(again).run(None, feeds)  # The kernel takes the body's place.
    assert (overlap.item(), doubled.tolist()) == (1, [[0, 0, 10, 10]])


def test_an_op_inside_a_users_function_gets_advice_once():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17, "ai.detops" : 1, "mine" : 1]>
        m (float[1,4] a) => (float[1,1] y) { y = mine.Overlap(a) }
        <domain: "mine", opset_import: ["ai.detops" : 1]>
        Overlap (x) => (out) { out = ai.detops.IouSimilarity(x, x) }""")
    for _ in range(2):
        model = Graph.from_model(model).model()
    assert [each.name for each in model.functions] == ["Overlap", "IouSimilarity"]
    assert open_session(model).run(None, {"a": np.float32([[0, 0, 5, 5]])})[0] == 1
    with pytest.raises(Exception, match="IouSimilarity needs the ort-detops library"):
        onnxruntime.InferenceSession(model.SerializeToString())
