"""Runs single ops. Every session of the op tests is opened by `open_test_session`."""

import os

import numpy as np
import onnx
import onnxruntime

from ort_detops import Graph, open_session, ops
from ort_detops.domain import DOMAIN, DOMAIN_VERSION, OPS

OPS_BY_BUILDER = {op.builder_name: op for op in OPS.values()}

# tools/check_gpu.py sets this, to run the same tests on the CUDA provider.
DEVICE = os.environ.get("ORT_DETOPS_TEST_DEVICE", "cpu")


def open_test_session(model, threads=1):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.enable_cpu_mem_arena = False  # Gives each tensor a block of its own, for AddressSanitizer.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return open_session(model, device=DEVICE, threads=threads, options=options)


def run_model(model, feeds, threads=1):
    """The outputs, by name."""
    session = open_test_session(model, threads)
    return dict(zip([item.name for item in session.get_outputs()], session.run(None, feeds), strict=True))


def split_arguments(name, arguments):
    """The tensors that are given, in the order of a node's inputs, and the attributes."""
    names = [spec.name for spec in OPS_BY_BUILDER[name].node_inputs]
    tensors = {key: arguments[key] for key in names if arguments.get(key) is not None}
    return tensors, {key: value for key, value in arguments.items() if key not in names}


def flatten(tensors):
    """Names the members of a list `name.0`, `name.1` and so on."""
    flat = {}
    for key, item in tensors.items():
        flat |= {f"{key}.{i}": x for i, x in enumerate(item)} if isinstance(item, list) else {key: item}
    return flat


def feeds_for(name, arguments):
    return flatten(split_arguments(name, arguments)[0])


def build(name, arguments, shape_of=np.shape):
    """Call an op's builder with graph inputs in place of the arrays. Returns the graph and the results."""
    g = Graph()
    tensors, attrs = split_arguments(name, arguments)
    inputs = {key: g.input(key, x.dtype, shape_of(x)) for key, x in flatten(tensors).items()}
    operands = {
        key: [inputs[f"{key}.{i}"] for i in range(len(item))] if isinstance(item, list) else inputs[key]
        for key, item in tensors.items()
    }
    required = {spec.name: None for spec in OPS_BY_BUILDER[name].inputs}
    result = getattr(ops, name)(g, **required | operands, **attrs)
    return g, name_outputs(name, result)


def name_outputs(name, result):
    named = {}
    for spec, item in zip(
        OPS_BY_BUILDER[name].outputs, result if isinstance(result, tuple) else [result], strict=True
    ):
        named |= flatten({spec.name: item}) if spec.list_length else {spec.name: item}
    return named


def run(name, threads=1, only=None, **arguments):
    """An op's outputs by name, or `only` some. They must have the types that the builder foretold."""
    g, values = build(name, arguments)
    values = {key: g.output(f"out.{key}", value) for key, value in values.items() if key in (only or values)}
    results = run_model(g.model(), feeds_for(name, arguments), threads)
    for key, value in values.items():
        array = results[value.name]
        sizes = [d if isinstance(d, int) else n for d, n in zip(value.shape, array.shape, strict=True)]
        assert (array.dtype, list(array.shape)) == (value.dtype.numpy(), sizes), key
    return {key: results[value.name] for key, value in values.items()}


def model_of(name, arguments):
    """One op, for tensors of any size."""
    g, values = build(name, arguments, lambda x: [None] * x.ndim)
    for key, value in values.items():
        g.output(f"out.{key}", value)
    return g.model()


def hand_made_model(name, arguments, like):
    """One node that no builder has checked, on tensors of any shape. `like` are arguments that are right."""
    op = OPS_BY_BUILDER[name]
    tensors, attrs = split_arguments(name, arguments)
    inputs = [key for spec in op.node_inputs for key in flatten({spec.name: tensors.get(spec.name)})]
    feeds = flatten(tensors)
    outputs = {f"out.{key}": value.dtype.value for key, value in build(name, like)[1].items()}
    node = onnx.helper.make_node(op.name, [key if key in feeds else "" for key in inputs], list(outputs))
    node.domain = DOMAIN
    for key, value in attrs.items():
        kind = next(attr.kind for attr in op.attrs if attr.name == key)
        empty_type = onnx.AttributeProto.FLOATS if kind is float else onnx.AttributeProto.INTS
        is_empty = isinstance(value, list) and not value
        node.attribute.append(onnx.helper.make_attribute(key, value, None, empty_type if is_empty else None))
    types = {key: onnx.helper.np_dtype_to_tensor_dtype(x.dtype) for key, x in feeds.items()}
    graph = onnx.helper.make_graph(
        [node],
        "hand_made",
        *(
            [onnx.helper.make_tensor_value_info(*item, None) for item in side.items()]
            for side in (types, outputs)
        ),
    )
    opsets = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid(DOMAIN, DOMAIN_VERSION)]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8)


def convert_tensors(name, arguments, kind, dtype):
    """The arguments, with each tensor of a kind ("f" or "i") in another type. float64 has no other."""

    def convert(x):
        if isinstance(x, list):
            return [convert(item) for item in x]
        return x.astype(dtype) if x.dtype.kind == kind and x.dtype != np.float64 else x

    return arguments | {key: convert(x) for key, x in split_arguments(name, arguments)[0].items()}
