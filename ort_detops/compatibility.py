"""Tells people what to install or call when a model needs ops that their runtime lacks."""

from collections.abc import Iterator
from importlib import metadata

import onnx

from ort_detops.domain import DOMAIN, DOMAIN_VERSION, OPS
from ort_detops.errors import DetopsError

_IR_WITH_FUNCTIONS = 8
_ADVICE = (
    "{op} needs the ort-detops library. Install or upgrade ort-detops, then open the model with "
    "ort_detops.open_session, or give ort_detops.get_library_path() to register_custom_ops_library. {op}"
)


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """Those in branches and loops too."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from all_nodes(attribute.g)


def add_load_advice(model: onnx.ModelProto) -> None:
    """Make ONNX Runtime's own error, in any language, say what to do if the library is absent or too old.

    The runtime turns to a model's function only for an op that has no kernel. Each op gets one whose body
    is a node that exists nowhere, and the runtime prints that node's type: the advice.
    """
    uses: dict[str, list[onnx.NodeProto]] = {}
    for node in all_nodes(model.graph):
        if node.domain == DOMAIN:
            uses.setdefault(node.op_type, []).append(node)
    remove_load_advice(model)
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
    """Needed before functions are inlined, which would put the advice in the ops' place."""
    for index in reversed(range(len(model.functions))):
        if model.functions[index].domain == DOMAIN:
            del model.functions[index]


def check_ops_are_known(model: onnx.ModelProto) -> None:
    """The runtime would pass over an unknown attribute, and so give other answers without a word."""
    unknown = set()
    for node in all_nodes(model.graph):
        if node.domain != DOMAIN:
            continue
        if (op := OPS.get(node.op_type)) is None:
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
