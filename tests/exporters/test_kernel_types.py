"""The table of element types, against the kernels that the installed ONNX Runtime lists."""

import pytest
from onnxruntime.capi import _pybind_state as runtime

from ort_detops.graph import Graph
from ort_detops_exporters.kernel_types import KERNEL_TYPES

SPELLINGS = {"float32": "float", "float64": "double"}
KERNELS = [
    kernel
    for kernel in runtime.get_all_opkernel_def()
    if (kernel.provider, kernel.domain) == ("CPUExecutionProvider", "")
    and kernel.version_range[0] <= Graph().opset <= kernel.version_range[1]
]


@pytest.mark.parametrize("op_type", KERNEL_TYPES)
def test_each_listed_type_has_a_kernel(op_type):
    constraints = [kernel.type_constraints for kernel in KERNELS if kernel.op_name == op_type]
    available = {name for each in constraints for name in each.get("T", each.get("T1"))}
    assert {f"tensor({SPELLINGS.get(name, name)})" for name in KERNEL_TYPES[op_type]} <= available
