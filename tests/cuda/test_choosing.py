"""Asking for CUDA gives CUDA or an error, never the CPU."""

import os
import subprocess
import sys

import onnx
import onnxruntime
import pytest

from ort_detops import DetopsError, Provider, open_session, session
from ort_detops.cli.options import provider_of
from ort_detops.providers import CPU, CUDA, TENSORRT
from support.cases import case
from support.sessions import model_of

MODEL = model_of("nms", case("nms", 7))


def pretend_gpu(monkeypatch):
    monkeypatch.setattr(session, "_prepare_cuda", lambda: None)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [TENSORRT, CUDA, CPU])


def test_an_unknown_device():
    with pytest.raises(DetopsError, match=r"'cpu', 'cuda', 'tensorrt' or another provider.*got 'gpu'"):
        open_session(MODEL, device="gpu")


def test_a_model_for_the_cpu():
    with pytest.raises(DetopsError, match="made with --target cpu, and runs only on the CPU"):
        open_session(model_of("channels_last_conv", case("channels_last_conv", 7)), device="cuda")


def test_a_runtime_without_the_provider(monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(DetopsError, match="install onnxruntime-gpu"):
        open_session(MODEL, device="cuda")


def test_no_kernels_or_no_device():
    """Whichever this build and machine lack. Devices can only be hidden from a new process."""
    script = (
        "import onnxruntime, ort_detops\n"
        "onnxruntime.get_available_providers = lambda: ['CUDAExecutionProvider']\n"
        "ort_detops.open_session(b'', device='cuda')"
    )
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([sys.executable, "-c", script], env=hidden, capture_output=True, text=True)
    assert "DetopsError: the op library can't run CUDA kernels: " in done.stderr


def test_a_provider_that_fails_to_start(monkeypatch):
    """The runtime then takes the CPU without an error."""
    opened = onnxruntime.InferenceSession
    pretend_gpu(monkeypatch)
    monkeypatch.setattr(
        onnxruntime, "InferenceSession", lambda model, options, names, **_: opened(model, options, [CPU])
    )
    with pytest.raises(DetopsError, match="could not start CUDAExecutionProvider"):
        open_session(MODEL, device="cuda")


def test_a_provider_that_raises_is_quoted_and_not_replaced(monkeypatch):
    attempts = []

    def create(self, providers, *_):
        attempts.append(providers)
        raise RuntimeError("CUDA failure 2: out of memory")

    pretend_gpu(monkeypatch)
    monkeypatch.setattr(onnxruntime.InferenceSession, "_create_inference_session", create)
    with pytest.raises(DetopsError, match="CUDAExecutionProvider: CUDA failure 2: out of memory"):
        open_session(MODEL, device="cuda")
    ((first, _),) = attempts
    assert first == ("CUDAExecutionProvider", {"cudnn_conv_algo_search": "HEURISTIC"})


@pytest.mark.parametrize("typed", ["cuda:1", " CUDA:01 ", "CUDAExecutionProvider:1"])
def test_a_number_and_options_reach_the_provider(typed):
    (name, options), last = provider_of(typed, ["gpu_mem_limit = 9", "use_tf32=0"]).chain([CUDA, CPU])
    assert (name, last) == (CUDA, (CPU, {}))
    assert options == {
        "cudnn_conv_algo_search": "HEURISTIC",
        "device_id": "1",
        "gpu_mem_limit": "9",
        "use_tf32": "0",
    }


def test_any_other_provider_leaves_our_ops_to_the_cpu():
    chain = Provider("openvino", {"fast": True}).chain(["OpenVINOExecutionProvider", CPU])
    assert chain == [("OpenVINOExecutionProvider", {"fast": "1"}), (CPU, {})]


@pytest.mark.parametrize(
    ("device", "options", "words"),
    [
        ("cuda:", [], "look like"),
        ("cuda:-1", [], "look like"),
        ("cpu:1", [], "takes no"),
        ("cuda", ["x"], "got 'x'"),
    ],
)
def test_a_device_that_is_mistyped(device, options, words):
    with pytest.raises(DetopsError, match=words):
        open_session(MODEL, device=provider_of(device, options))


def test_tensorrt_leaves_our_nodes_to_cuda_and_gets_named_dimensions(monkeypatch):
    seen = []

    def refuse(model, options, chain, **_):
        seen.extend([onnx.ModelProto.FromString(model), dict(chain)])
        raise RuntimeError

    pretend_gpu(monkeypatch)
    monkeypatch.setattr(onnxruntime, "InferenceSession", refuse)
    with pytest.raises(DetopsError, match=TENSORRT):
        open_session(MODEL, device="tensorrt:1", provider_options={"trt_op_types_to_exclude": "TopK"})
    model, chain = seen
    assert list(chain) == [TENSORRT, CUDA, CPU]
    assert {"RoiAlign", "NonMaxSuppression", "TopK"} < set(
        chain[TENSORRT]["trt_op_types_to_exclude"].split(",")
    )
    assert chain[TENSORRT]["device_id"] == chain[CUDA]["device_id"] == "1"
    assert all(dim.dim_param for dim in model.graph.input[0].type.tensor_type.shape.dim)
    assert not any(dim.dim_param for dim in MODEL.graph.input[0].type.tensor_type.shape.dim)
