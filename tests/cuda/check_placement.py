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
from support.rewriting import kinds

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
MOST_COPIES_TO_HOST = 3
# SOLOv2 sizes its steps by what passes a threshold, and Paddle 2.0's Mask R-CNN loops over the masks.
MORE_COPIES = {"solov2-2.1": 4, "solov2-2.6": 4, "mask_rcnn_finding_nothing-2.0": 9}
WITH_LOOPS = {"mask_rcnn_finding_nothing-2.0", "picodet_esnet-2.2", "ttfnet-2.6"}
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


def folder_of(source, scratch):
    if source.is_dir():
        return source
    unpack_detector(source.name.removesuffix(".npz.xz"), scratch)
    return scratch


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
            found[provider].update(kinds(model) if line.startswith("All nodes") else ())
        elif provider:
            found[provider][line.split()[0]] += 1
    assert provider
    copies = {name: log.count(f"Add {name} ") for name in ("MemcpyToHost", "MemcpyFromHost")}
    return found, copies


@pytest.mark.parametrize("source", MODELS, ids=lambda path: path.name)
def test_placement_copies_and_capture(source, tmp_path, capfd):
    name, folder = source.name.removesuffix(".npz.xz"), folder_of(source, tmp_path)
    model = export_paddle(folder)
    found, copies = placed(model, capfd)
    assert found[CUDA].keys() & HEAVY_OPS and not found[CPU].keys() & HEAVY_OPS
    assert copies["MemcpyToHost"] <= MORE_COPIES.get(name, MOST_COPIES_TO_HOST)
    nodes = kinds(model)
    assert bool(nodes["Loop"]) == (name in WITH_LOOPS)
    if nodes["ai.detops.GenerateProposals"]:
        assert copies["MemcpyToHost"] > 0 or not name.endswith("1.8")  # So the log does tell of copies.
        return
    try:
        padded = export_paddle(
            folder, padded=True, controls=ExportControls(batch=1 if nodes["Loop"] else None)
        )
    except UnsupportedError as error:  # It has no NMS, or goes on after it.
        assert "cannot be padded" in str(error)
        return
    assert not any(placed(padded, capfd, enable_cuda_graph="1")[1].values())
