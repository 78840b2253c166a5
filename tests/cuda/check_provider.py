"""The CUDA registrations, through ONNX Runtime's own placement, streams and allocator."""

import ctypes.util
import json
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from ort_detops import DetopsError, Graph, get_library_path, open_session, ops
from ort_detops.domain import OPS
from support.agreement import assert_agree
from support.cases import OPS_ON_CUDA, case
from support.definitions import define
from support.drawing import Draw, f32
from support.sessions import convert_tensors, feeds_for, model_of

CUDA = "CUDAExecutionProvider"
CLASSES = 5


def run_on_cuda(model, feeds, folder):
    """The outputs, and the names of our ops that ran. All of them must have run on CUDA."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
    session = open_session(model, device="cuda", options=options)
    outputs = session.run(None, feeds)
    events = [event.get("args", {}) for event in json.loads(Path(session.end_profiling()).read_text())]
    ours = [event for event in events if event.get("op_name") in OPS and "provider" in event]
    assert {event["provider"] for event in ours} == {CUDA}
    return outputs, {event["op_name"] for event in ours}


@pytest.mark.parametrize("name", OPS_ON_CUDA)
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_each_op_runs_on_cuda(name, dtype, tmp_path):
    arguments = convert_tensors(name, case(name, 7), "f", dtype)
    outputs, ran = run_on_cuda(model_of(name, arguments), feeds_for(name, arguments), tmp_path)
    wanted = define(name, **arguments)
    assert len(ran) == 1
    assert_agree(name, dict(zip(wanted, outputs, strict=True)), wanted)


def test_the_library_itself_refuses_a_model_for_the_cpu():
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(get_library_path())
    model = model_of("channels_last_conv", case("channels_last_conv", 7)).SerializeToString()
    with pytest.raises(Exception, match="made with --target cpu"):
        onnxruntime.InferenceSession(model, options, [CUDA, "CPUExecutionProvider"], enable_fallback=False)


def test_a_padded_detector_follows_its_input_with_cuda_graphs_on(monkeypatch):
    d, g, shape = Draw("one stage", 0), Graph(), (2, 3 * (5 + CLASSES), 12, 12)
    decoded = ops.yolo_box(
        g,
        g.input("x", f32, shape),
        np.int32([[96, 96]] * 2),
        anchors=[9, 9, 20, 30, 50, 40],
        class_num=CLASSES,
    )
    scores = d.uniform(0, 1, 2, CLASSES, 3 * 12 * 12)  # A Transpose would do nothing on the stub libraries.
    found = ops.multiclass_nms(g, decoded.boxes, scores, score_threshold=0.6, keep_top_k=50, padded=True)
    g.output("detections", found.detections)
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(get_library_path())
    session = onnxruntime.InferenceSession(
        g.model().SerializeToString(), options, [(CUDA, {"enable_cuda_graph": "1"})]
    )
    assert CUDA in session.get_providers()
    x = onnxruntime.OrtValue.ortvalue_from_shape_and_type(shape, f32, "cuda")
    out = onnxruntime.OrtValue.ortvalue_from_shape_and_type((100, 6), f32, "cuda")
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", x)
    binding.bind_ortvalue_output("detections", out)
    monkeypatch.delenv("ORT_DETOPS_LIBRARY")
    on_cpu = open_session(g.model())
    for _ in range(5):  # The runtime warms up, captures, and then replays.
        head = d.normal(*shape)
        x.update_inplace(head)
        session.run_with_iobinding(binding)
        np.testing.assert_array_equal(out.numpy(), on_cpu.run(None, {"x": head})[0])


NMS = model_of("nms", case("nms", 7))


def test_the_search_is_heuristic_unless_the_user_says_otherwise():
    def search(**options):
        session = open_session(NMS, device="cuda:0", provider_options=options)
        return session.get_provider_options()[CUDA]["cudnn_conv_algo_search"]

    assert (search(), search(cudnn_conv_algo_search="DEFAULT")) == ("HEURISTIC", "DEFAULT")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [({"device": "cuda:99"}, "Invalid device ID: 99"), ({"provider_options": {"colour": 1}}, "colour")],
)
def test_a_provider_that_fails_is_quoted(arguments, words):
    with pytest.raises(DetopsError, match=f"(?s)could not start CUDAExecutionProvider: .*{words}"):
        open_session(NMS, **{"device": "cuda"} | arguments)


def test_a_convolution_without_cudnn_is_refused_as_it_is_opened():
    if ctypes.util.find_library("cudnn") or (find_spec("nvidia") and find_spec("nvidia.cudnn")):
        pytest.skip("this machine has cuDNN")
    g = Graph()
    g.output("y", g.op("Conv", g.input("x", f32, [1, 1, 4, 4]), np.ones((1, 1, 3, 3), f32)))
    with pytest.raises(DetopsError, match=r"need cuDNN.*onnxruntime-gpu\[cuda,cudnn\]"):
        open_session(g.model(), device="cuda")
