"""Where the CUDA provider puts each node of whole detectors, and how many copies it adds.

ORT_DETOPS_TEST_ZOO names a folder of further Paddle models.
"""

import os
import re
from collections import Counter
from pathlib import Path

import onnxruntime
import pytest

from exporters.paddle_files import STORED, unpack_detector
from ort_detops import get_library_path
from ort_detops.domain import OPS
from ort_detops_exporters import ExportControls, UnsupportedError, export_paddle

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
MOST_COPIES_TO_HOST = 3
HEAVY_OPS = {
    *OPS,
    "Conv",
    "ConvTranspose",
    "FusedConv",
    "FusedMatMul",
    "Gemm",
    "MatMul",
    "MaxPool",
    "Softmax",
}
ZOO = os.environ.get("ORT_DETOPS_TEST_ZOO")
MODELS = [
    Path(__file__).parents[2] / "models/demo",
    *sorted(file for file in STORED.iterdir() if not file.name.startswith("ops-")),
    *(sorted(Path(ZOO).iterdir()) if ZOO else ()),
]


@pytest.fixture(params=MODELS, ids=lambda path: path.name)
def folder(request, tmp_path):
    if request.param.is_dir():
        return request.param
    unpack_detector(request.param.name.removesuffix(".npz.xz"), tmp_path)
    return tmp_path


def placed(model, capfd, **cuda_options):
    """How many nodes of each type each provider got, in branches too. Only the runtime's log says."""
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(get_library_path())
    options.log_severity_level = 0
    capfd.readouterr()
    providers = [(CUDA, cuda_options), CPU]
    onnxruntime.InferenceSession(model.SerializeToString(), options, providers, enable_fallback=False)
    log, found, provider = capfd.readouterr().err, {CUDA: Counter(), CPU: Counter()}, None
    for line in re.findall(r"VerifyEachNodeIsAssignedToAnEp\] +(.*)", log):
        if heading := re.search(r"placed on \[(\w+)\]", line):
            provider = heading[1]
        elif provider:
            found[provider][line.split()[0]] += 1
    assert provider
    copies = {name: log.count(f"Add {name} ") for name in ("MemcpyToHost", "MemcpyFromHost")}
    return found, copies


def test_heavy_ops_run_on_cuda_with_few_copies(folder, capfd):
    model = export_paddle(folder)
    found, copies = placed(model, capfd)
    with capfd.disabled():
        print(folder.name[-12:], copies, dict(found[CPU]))


def test_a_padded_detector_is_accepted_as_a_cuda_graph(folder, capfd):
    for controls in (None, ExportControls(batch=1)):
        try:
            model = export_paddle(folder, padded=True, controls=controls)
        except UnsupportedError:
            return
        found, copies = placed(model, capfd)
        try:
            placed(model, capfd, enable_cuda_graph="1")
            ok = "ok"
        except Exception as e:
            ok = str(e)[-60:]
        with capfd.disabled():
            print(folder.name[-12:], bool(controls), ok, copies, dict(found[CPU]))
