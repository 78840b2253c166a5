"""Models with one node of another runtime."""

import numpy as np
import onnx
from onnx import helper


def declared(name, dtype, shape):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def one_node(op, inputs, outputs, domain="", opset=11, open_sizes=False, **attributes):
    """The model and its feeds. `outputs` has each name's type and shape."""
    feeds = {f"x{number}": x for number, x in enumerate(inputs)}
    given = [declared(name, x.dtype, [None] * x.ndim if open_sizes else x.shape) for name, x in feeds.items()]
    node = helper.make_node(op, feeds, outputs, name="foreign", domain=domain, **attributes)
    graph = helper.make_graph([node], op, given, [declared(name, *kind) for name, kind in outputs.items()])
    opsets = [helper.make_opsetid(name, version) for name, version in {domain: 1, "": opset}.items()]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8), feeds
