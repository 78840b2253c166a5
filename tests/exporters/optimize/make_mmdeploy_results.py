"""Writes mmdeploy_results.npz, with the results of mmdeploy's own library for ONNX Runtime.

It needs `pip install mmdeploy==1.3.1 onnxruntime==1.15.1 "numpy<2" onnx`. That release's deformable
convolution returns memory that it never wrote, so it is left out.
"""

import importlib.util
import itertools
import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


def rotated(count, side):
    return np.float32(rng.uniform([0, 0, 4, 4, -4], [side, side, side / 2, side / 2, 4], (count, 5)))


def cases():
    """Each op, its inputs and its attributes."""
    for iou, score in ((0.1, 0.05), (0.5, 0.6), (0.3, 2.0)):
        boxes, scores = rotated(2 * 40, 100).reshape(2, 40, 5), rng.random((2, 3, 40), np.float32)
        yield "NMSRotated", [boxes, scores], {"iou_threshold": iou, "score_threshold": score}
    for aligned, clockwise, ratio in itertools.product((0, 1), (0, 1), (0, 2)):
        rois = np.float32(np.column_stack([[1, 0, 1, 1, 0, 0], rotated(6, 24)]))
        grid = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5, "sampling_ratio": ratio}
        yield (
            "MMCVRoIAlignRotated",
            [normal(2, 2, 11, 13), rois],
            grid | {"aligned": aligned, "clockwise": clockwise},
        )
    for mode, padding, corners in itertools.product((0, 1), (0, 1, 2), (0, 1)):
        settings = {"interpolation_mode": mode, "padding_mode": padding, "align_corners": corners}
        yield "grid_sampler", [normal(2, 2, 5, 6), normal(2, 3, 4, 2)], settings


def run(op, inputs, attributes):
    feeds = {f"x{number}": x for number, x in enumerate(inputs)}
    node = onnx.helper.make_node(op, feeds, ["y"], domain="mmdeploy", **attributes)
    declared = [
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, x.shape) for name, x in feeds.items()
    ]
    graph = onnx.helper.make_graph([node], op, declared, [onnx.ValueInfoProto(name="y")])
    opsets = [onnx.helper.make_opsetid("", 11), onnx.helper.make_opsetid("mmdeploy", 1)]
    options, package = onnxruntime.SessionOptions(), Path(importlib.util.find_spec("mmdeploy").origin).parent
    options.register_custom_ops_library(str(package / "lib/libmmdeploy_onnxruntime_ops.so"))
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=7)
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)[0]


if __name__ == "__main__":
    stored = {}
    for number, (op, inputs, attributes) in enumerate(cases()):
        stored[f"{op}-{number}"] = json.dumps(attributes)
        stored |= {f"{op}-{number}/in/{index}": x for index, x in enumerate(inputs)}
        stored[f"{op}-{number}/out"] = run(op, inputs, attributes)
    np.savez_compressed(Path(__file__).with_name("mmdeploy_results.npz"), **stored)
