"""Exports against what onnx-tensorrt 10.1 documents as supported. Nothing here runs TensorRT."""

import onnx_ir as ir
import pytest

from exporters.paddle_files import unpack_detector
from ort_detops_exporters import ExportControls, export_paddle

# Those of our ops that its docs/operators.md supports in float32. Look another up there before adding it.
SUPPORTED = {
    *("Add", "AveragePool", "BatchNormalization", "Cast", "Clip", "Concat", "Conv", "Div", "Exp", "Gather"),
    *("GlobalAveragePool", "GreaterOrEqual", "HardSigmoid", "HardSwish", "Identity", "LeakyRelu", "Less"),
    *("MatMul", "Max", "MaxPool", "Min", "Mul", "ReduceMax", "ReduceMean", "ReduceSum", "Relu", "Reshape"),
    *("Resize", "Sigmoid", "Slice", "Softmax", "Split", "Squeeze", "Sub", "Transpose", "Unsqueeze", "Where"),
}
AXES_INPUT = {"ReduceSum": 1, "Slice": 3, "Squeeze": 1, "Unsqueeze": 1}


@pytest.mark.parametrize("name", ["faceboxes-1.8", "picodet_esnet-2.2", "ppyoloe-2.5", "yolov3_pruned-2.6"])
def test_a_fixed_model_that_stops_before_nms_keeps_to_its_limits(tmp_path, name):
    unpack_detector(name, tmp_path)
    controls = ExportControls(batch=1, input_size=(128, 128), outputs="before-nms")
    graph = ir.serde.deserialize_model(export_paddle(tmp_path, target="standard", controls=controls)).graph
    assert {node.op_type for node in graph} - SUPPORTED == set()
    for node in graph:
        assert all(value.shape is not None and value.shape.is_static() for value in node.outputs), node
        operand = node.inputs[-1 if node.op_type == "Where" else 0]
        assert operand.dtype == ir.DataType.FLOAT or node.op_type == "Cast", node
        if node.op_type in AXES_INPUT:
            assert node.inputs[AXES_INPUT[node.op_type]].is_initializer(), node
        if node.op_type == "Resize":
            assert node.attributes.get_string("mode", "nearest") in ("nearest", "linear"), node
