"""Cuts the pasting of masks off a Mask R-CNN, so that only the wanted masks are made, one at a time.

PaddleDetection's graph stretches all 100 masks to the photo's size, as int32, whatever their scores. On a
12-megapixel photo that is 4.8 GB. It ends in

    masks = grid_sample(squares, each photo pixel's place in the box) >= threshold
"""

import os
from collections.abc import Iterator
from typing import NamedTuple

import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError

from ort_detops.dead_code import subgraphs
from ort_detops.graph import prune_and_serialize
from ort_detops.outputs import Masks, Outputs, describe_graph, geometry_of
from ort_detops.outputs.description import with_changes
from ort_detops.session import Model

_MOVES = {"Cast", "Gather", "Identity", "Reshape", "Slice", "Squeeze", "Unsqueeze"}
_PADDLES_SAMPLING = {"mode": "bilinear", "padding_mode": "zeros", "align_corners": 0}


class Unpasted(NamedTuple):
    model: bytes
    """Its output for the masks holds a square of probabilities for each box."""
    outputs: Outputs
    threshold: float
    """The least probability of a pixel on the object."""


def without_pasting(model: Model, outputs: Outputs | None) -> Unpasted | None:
    """None unless the model ends as above. `outputs` is its description, if it has one."""
    if (loaded := _loaded(model)) is None:
        return None
    graph = loaded.graph
    outputs = outputs or describe_graph(graph) or ()
    role = next((role for role in outputs if isinstance(role, Masks) and role.over == "photo"), None)
    if role is None:
        return None
    _bypass_loops(graph)
    by_name = {value.name: value for value in graph.outputs}
    masks, boxes = by_name.get(role.name), by_name.get(geometry_of(outputs).name)
    if masks is None or boxes is None:
        return None
    makers = _makers(masks)
    pastings = [found for node in makers if (found := _pasting(node, graph))]
    if len(pastings) != 1 or _mover_inputs(boxes)[-1].producer() not in makers:
        return None
    squares, threshold = pastings[0]
    exposed = ir.node("Identity", [squares], outputs=[ir.val(role.name, ir.DataType.FLOAT)])
    graph.outputs[graph.outputs.index(masks)] = exposed.outputs[0]
    graph.append(exposed)
    masks.name = f"{role.name}.pasted"
    cut = prune_and_serialize(loaded).SerializeToString()
    return Unpasted(cut, with_changes(outputs, role, over="box"), threshold)


def _loaded(model: Model) -> ir.Model | None:
    """None for a file that only the runtime can read: one in its own format, or with weights beside it."""
    try:
        if isinstance(model, str | os.PathLike):
            model = onnx.load(model, format="protobuf", load_external_data=False)
        elif isinstance(model, bytes):
            model = onnx.ModelProto.FromString(model)
    except DecodeError:
        return None
    if any(tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in model.graph.initializer):
        return None
    return ir.serde.deserialize_model(model)


def _bypass_loops(graph: ir.Graph) -> None:
    """Older Paddles hand a loop all that it reads as states. Take the unchanged ones from before the loop."""
    for loop in [node for node in graph if node.op_type == "Loop"]:
        (body,) = subgraphs(loop)
        states = zip(loop.inputs[2:], body.inputs[2:], body.outputs[1:], loop.outputs, strict=False)
        for first, state, following, last in list(states):
            if first is None or _mover_inputs(following, {"Identity"})[-1] is not state or following is state:
                continue
            state.replace_all_uses_with(first)
            copy = ir.node("Identity", [first], outputs=[ir.val(last.name, type=last.type, shape=last.shape)])
            last.name = f"{last.name}.looped"
            last.replace_all_uses_with(copy.outputs[0], replace_graph_outputs=True)
            graph.insert_before(loop, copy)


def _makers(value: ir.Value) -> set[ir.Node]:
    """The nodes that a value depends on, with all those inside their branches and loops."""
    found: set[ir.Node] = set()
    pending = [value.producer()]
    while pending:
        if (node := pending.pop()) is not None and node not in found:
            found.add(node)
            pending += _before(node)
    return found


def _before(node: ir.Node) -> Iterator[ir.Node | None]:
    yield from node.predecessors()
    for graph in subgraphs(node):
        yield from graph


def _pasting(node: ir.Node, graph: ir.Graph) -> tuple[ir.Value, float] | None:
    """The squares, as `graph` holds them, and the threshold, if `node` is the comparison."""
    if node.op_type != "GreaterOrEqual" or (samples := node.inputs[0]) is None or not node.inputs[1]:
        return None
    limit = ir.convenience.get_const_tensor(node.inputs[1])
    source = _sampled(_mover_inputs(samples)[-1])
    if source is None or limit is None or limit.size != 1 or not 0 < limit.numpy().item() <= 1:
        return None
    squares = next((value for value in _mover_inputs(source) if value.graph is graph), None)
    if squares is None or squares.dtype not in (None, ir.DataType.FLOAT):
        return None
    return squares, limit.numpy().item()


def _sampled(samples: ir.Value) -> ir.Value | None:
    """The maps that were sampled: by GridSample, or by the two MatMuls that `optimize` makes of it."""
    if sampling := _made_by(samples, "GridSample"):
        given = {name: attribute.value for name, attribute in sampling.attributes.items()}
        return sampling.inputs[0] if given.items() <= _PADDLES_SAMPLING.items() else None
    down = _made_by(samples, "MatMul")
    across = down and _made_by(down.inputs[1], "MatMul")
    if down and across and _made_by(down.inputs[0], "Relu") and _made_by(across.inputs[1], "Relu"):
        return across.inputs[0]
    return None


def _made_by(value: ir.Value | None, op_type: str) -> ir.Node | None:
    node = None if value is None else value.producer()
    return node if node is not None and node.op_type == op_type else None


def _mover_inputs(value: ir.Value, moves: set[str] = _MOVES) -> list[ir.Value]:
    """The value, and each earlier one from which its numbers were only moved."""
    chain = [value]
    while (node := chain[-1].producer()) and node.op_type in moves and (earlier := node.inputs[0]):
        chain.append(earlier)
    return chain
