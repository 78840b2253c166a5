"""Turns PaddleDetection's loops over the images of a batch into ops on the whole batch.

On a GPU, each turn of such a loop waits for a count from the device. A loop that fills a list becomes a
SplitToSequence of the whole batch's rows, which cancels with the Concat that follows it.
"""

import onnx_ir as ir

from ort_detops.graph import Value

from ..draft import Draft
from ..matching import attribute, behind, made_by, operand, scalar
from ..rule import rule
from .loop import batched_results
from .parts import NotPerImage

_LARGEST_BODY = 300  # In nodes. It bounds the depth of recursion.


@rule("Loop", "ConcatFromSequence", "If", does="loop over images -> batched ops")
def batched_loop(g: Draft, node: ir.Node) -> list[Value] | None:
    """One rule for all three, since a loop may need the counts that an earlier one makes."""
    if node.op_type == "Loop":
        if sum(1 for _ in attribute(node, "body").all_nodes()) > _LARGEST_BODY:
            return None
        try:
            return batched_results(g, node)
        except NotPerImage:
            return None
    rows = _joined(node) if node.op_type == "ConcatFromSequence" else _joined_if_several(node)
    return None if rows is None else [rows]


def _joined(concat: ir.Node) -> Value | None:
    split = made_by(operand(concat, 0), "SplitToSequence")
    if split is None or attribute(concat, "axis") or attribute(concat, "new_axis") or split.attributes:
        return None
    return operand(split, 0)


def _joined_if_several(choice: ir.Node) -> Value | None:
    """`concat(list) if len(list) > 1 else list[0]`."""
    test = made_by(behind(operand(choice, 0), "Reshape"), "Greater")
    length = test and made_by(behind(operand(test, 0), "Reshape", "Unsqueeze", "Cast"), "SequenceLength")
    if not test or not length or scalar(operand(test, 1)) != 1 or len(choice.outputs) != 1:
        return None
    several, one = (attribute(choice, name).outputs[0] for name in ("then_branch", "else_branch"))
    concat, first = made_by(several, "ConcatFromSequence"), made_by(one, "SequenceAt")
    if not concat or not first or scalar(operand(first, 1)) != 0:
        return None
    return _joined(concat) if operand(concat, 0) is operand(first, 0) is operand(length, 0) else None
