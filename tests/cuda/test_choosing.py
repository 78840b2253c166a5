"""Asking for CUDA gives CUDA or an error, never the CPU."""

import os
import subprocess
import sys

import onnxruntime
import pytest

from ort_detops import DetopsError, open_session, session
from support.cases import case
from support.sessions import model_of

MODEL = model_of("nms", case("nms", 7))


def test_an_unknown_device():
    with pytest.raises(DetopsError, match="'cpu' or 'cuda', got 'gpu'"):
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
    monkeypatch.setattr(session, "_prepare_cuda", lambda: None)
    monkeypatch.setattr(
        onnxruntime, "InferenceSession", lambda model, options, names, **_: opened(model, options, names[1:])
    )
    with pytest.raises(DetopsError, match="could not start its CUDA provider"):
        open_session(MODEL, device="cuda")


def test_a_provider_that_raises_is_quoted_and_not_replaced(monkeypatch):
    attempts = []

    def create(self, providers, *_):
        attempts.append(providers)
        raise RuntimeError("CUDA failure 2: out of memory")

    monkeypatch.setattr(session, "_prepare_cuda", lambda: None)
    monkeypatch.setattr(onnxruntime.InferenceSession, "_create_inference_session", create)
    with pytest.raises(DetopsError, match="CUDA provider: CUDA failure 2: out of memory"):
        open_session(MODEL, device="cuda")
    ((first, _),) = attempts
    assert first == ("CUDAExecutionProvider", {"cudnn_conv_algo_search": "HEURISTIC"})
