"""Make small probabilities exact, where the graph goes on to magnify them.

ONNX Runtime's Sigmoid is a polynomial that is right to about 1e-7, and gives 0 from -18 down. Its Softmax
gives 0 where Paddle's stops at e^-64. Both suit a gate or a score, and are the fast way. But a logarithm, a
root, a division or a test for zero magnifies the error, and `log(sigmoid(-24))` becomes -inf.
"""

from collections.abc import Iterator

import onnx_ir as ir

from ort_detops.dead_code import subgraphs
from ort_detops.graph import Graph, Value

from .finishing import tidy
from .lowerings.activations import clipped_logits
from .rewrites.draft import Draft

# The operand whose relative error counts.
_MAGNIFYING = {"Log": 0, "Sqrt": 0, "Pow": 0, "Reciprocal": 0, "Div": 1, "Sign": 0}
# After these, little is left of a small operand's error.
_DROWNING = ("Conv", "ConvTranspose", "MatMul", "Gemm", "Shape", "Exp")


def sharpen_probabilities(g: Graph) -> None:
    for node in _magnified_probabilities(g.body):
        (x,), (result,) = node.inputs, node.outputs
        assert x is not None and node.graph is not None
        steps = Draft.within(g)
        if node.op_type == "Sigmoid":
            exact = steps.op("Reciprocal", steps.op("Add", steps.op("Exp", steps.op("Neg", x)), 1))
        else:
            axis = node.attributes.get_int("axis", -1)
            exact = steps.op("Softmax", clipped_logits(steps, x, axis), axis=axis)
        nodes = list(steps.body)
        steps.body.remove(nodes)
        ir.convenience.replace_nodes_and_values(node.graph, node, [node], nodes, [result], [exact])
    tidy(g.ir_model)


def _magnified_probabilities(graph: ir.Graph) -> list[ir.Node]:
    waiting = [_magnified_operand(node) for node in graph.all_nodes()]
    seen: set[ir.Node] = set()
    found = []
    while waiting:
        value = waiting.pop()
        if value is None or (node := value.producer()) is None or node in seen:
            continue
        seen.add(node)
        if node.op_type in ("Sigmoid", "Softmax"):
            found.append(node)
        elif node.op_type not in _DROWNING and not node.domain:
            waiting += _sources(node)
    return found


def _magnified_operand(node: ir.Node) -> Value | None:
    if node.op_type == "Cast" and node.outputs[0].dtype == ir.DataType.BOOL:
        x = node.inputs[0]
        return x if x is not None and x.dtype is not None and x.dtype.is_floating_point() else None
    return node.inputs[_MAGNIFYING[node.op_type]] if node.op_type in _MAGNIFYING else None


def _sources(node: ir.Node) -> Iterator[Value | None]:
    yield from node.inputs
    for body in subgraphs(node):
        yield from body.outputs
