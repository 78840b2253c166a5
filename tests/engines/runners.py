"""Other engines. Each turns a model into a function from its feeds to its outputs, by name.

None of them is given the op library.
"""

import base64
import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import onnxruntime


def _names(items):
    return [item.name for item in items]


def in_onnxruntime(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return lambda feeds: dict(zip(_names(model.graph.output), session.run(None, feeds), strict=True))


def in_openvino(model):
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # Otherwise the import reports to Intel.
    import openvino

    core = openvino.Core()
    # On some processors it computes in 16 bits by default.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    compiled = core.compile_model(core.read_model(model.SerializeToString()), "CPU", settings)
    return lambda feeds: dict(zip(_names(model.graph.output), compiled(feeds).to_tuple(), strict=True))


def in_opencv(model):
    cv2.setNumThreads(1)
    net = cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))

    def run(feeds):
        for name, array in feeds.items():
            net.setInput(array, name)
        names = _names(model.graph.output)
        return dict(zip(names, net.forward(names), strict=True))

    return run


@contextmanager
def onnxruntime_web():
    """Starts Node, and gives an engine that holds one model at a time in WebAssembly there."""
    command = ["node", Path(__file__).with_name("run_in_node.mjs")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as node:

        def ask(**request):
            print(json.dumps(request), file=node.stdin, flush=True)
            answer = json.loads(node.stdout.readline())
            assert "error" not in answer, answer["error"]
            return {name: _unpacked(**tensor) for name, tensor in answer["outputs"].items()}

        def load(model):
            ask(model=base64.b64encode(model.SerializeToString()).decode())
            return lambda feeds: ask(feeds={name: _packed(array) for name, array in feeds.items()})

        yield load


def _packed(array):
    return {"type": array.dtype.name, "dims": array.shape, "data": base64.b64encode(array.tobytes()).decode()}


def _unpacked(type, dims, data):
    return np.frombuffer(base64.b64decode(data), type).reshape(dims)
