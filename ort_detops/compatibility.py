"""Tells people what to install or call when a model needs ops that their runtime lacks."""

from collections.abc import Iterator
from importlib import metadata

import onnx

from ort_detops.domain import DOMAIN, DOMAIN_VERSION, OPS
from ort_detops.errors import DetopsError

_IR_WITH_FUNCTIONS = 8
_OF_THE_CPU_TARGET = [name for name in OPS if name.startswith("ChannelsLast")]
_ADVICE_START = "{op} needs the ort-detops library."  # Stored advice is known by this, so it never changes.
_ADVICE = _ADVICE_START + (
    " Install or upgrade ort-detops, then open the model with "
    "ort_detops.open_session, or give ort_detops.get_library_path() to register_custom_ops_library. {op}"
)


def all_nodes(graph: onnx.GraphProto | onnx.FunctionProto) -> Iterator[onnx.NodeProto]:
    """The nodes of a graph, and of its branches and loops."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from all_nodes(attribute.g)


def add_load_advice(model: onnx.ModelProto) -> None:
    """Make ONNX Runtime's own error, in any language, say what to do if the library is absent or too old.

    The runtime turns to a model's function only for an op that has no kernel. Each op gets one whose body
    is a node that exists nowhere, and the runtime prints that node's type: the advice. An op that already
    has a function of the user's own keeps it.
    """
    remove_load_advice(model)
    defined = _ops_with_own_bodies(model)
    uses: dict[str, list[onnx.NodeProto]] = {}
    for node in _our_nodes(model):
        if node.op_type not in defined:
            uses.setdefault(node.op_type, []).append(node)
    if uses:
        model.ir_version = max(model.ir_version, _IR_WITH_FUNCTIONS)
    opsets = [onnx.helper.make_opsetid(DOMAIN, DOMAIN_VERSION)]
    for op, nodes in sorted(uses.items()):
        inputs = [f"in{i}" for i in range(max(len(node.input) for node in nodes))]
        outputs = [f"out{i}" for i in range(max(len(node.output) for node in nodes))]
        body = [onnx.helper.make_node(_ADVICE.format(op=op), inputs, outputs, domain=DOMAIN)]
        attributes = sorted({attribute.name for node in nodes for attribute in node.attribute})
        model.functions.append(
            onnx.helper.make_function(DOMAIN, op, inputs, outputs, body, opsets, attributes)
        )


def remove_load_advice(model: onnx.ModelProto) -> None:
    """Remove the functions that `add_load_advice` wrote, and no others.

    Do this before functions are inlined, which would put the advice in the ops' place.
    """
    for index in reversed(range(len(model.functions))):
        if _is_advice(model.functions[index]):
            del model.functions[index]


def check_ops_are_known(model: onnx.ModelProto) -> None:
    """Raise DetopsError if the model uses an op, input, output or attribute from a later release.

    The runtime would pass over an unknown attribute, and so give other answers without a word.
    """
    unknown = set()
    defined = _ops_with_own_bodies(model)
    for node in _our_nodes(model):
        if (op := OPS.get(node.op_type)) is None:
            if node.op_type not in defined:
                unknown.add(f"the op {node.op_type}")
            continue
        names = {attribute.name for attribute in node.attribute} - {attr.name for attr in op.attrs}
        unknown.update(f"{op.name}'s attribute {name}" for name in names)
        if len(node.input) > len(op.inputs) and not any(item.is_list for item in op.inputs):
            unknown.add(f"{op.name} with {len(node.input)} inputs")
        if len(node.output) > len(op.outputs) and not any(item.list_length for item in op.outputs):
            unknown.add(f"{op.name} with {len(node.output)} outputs")
    if unknown:
        raise DetopsError(
            f"the model uses {', '.join(sorted(unknown))}, which ort-detops "
            f"{metadata.version('ort-detops')} does not have: upgrade ort-detops to run it"
        )


def runs_only_on_cpu(model: onnx.ModelProto) -> bool:
    return any(node.op_type in _OF_THE_CPU_TARGET for node in _our_nodes(model))


def check_runs_on_cuda(model: onnx.ModelProto) -> None:
    """Raise DetopsError if the model was made for the target `cpu`."""
    if runs_only_on_cpu(model):
        raise DetopsError(
            "the model was made with --target cpu, and runs only on the CPU; for CUDA, leave that out"
        )


def _is_advice(function: onnx.FunctionProto) -> bool:
    start = _ADVICE_START.format(op=function.name)
    return function.domain == DOMAIN and any(node.op_type.startswith(start) for node in function.node)


def _ops_with_own_bodies(model: onnx.ModelProto) -> set[str]:
    return {each.name for each in model.functions if each.domain == DOMAIN and not _is_advice(each)}


def _our_nodes(model: onnx.ModelProto) -> Iterator[onnx.NodeProto]:
    """The `ai.detops` nodes of the graph and of the user's own functions."""
    in_functions = [node for each in model.functions if not _is_advice(each) for node in all_nodes(each)]
    return (node for node in (*all_nodes(model.graph), *in_functions) if node.domain == DOMAIN)
