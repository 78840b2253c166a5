"""Counts of rows, and what follows from them without a number going from the device to the host."""

from ort_detops.domain import DOMAIN, OPS
from ort_detops.graph import Value

from ..draft import Draft
from ..expansions.tensor import Tensor, arange, concat, op
from ..matching import attribute, behind, constant, made_by, operand, scalar


def rows_counted_by(counts: Value) -> Value | None:
    """The rows that one of our ops made together with these counts."""
    counts = behind(counts, "Cast")
    node = counts.producer()
    if node is None or node.domain != DOMAIN or node.op_type not in OPS or attribute(node, "padded"):
        return None
    names = [output.name for output in OPS[node.op_type].outputs]
    return node.outputs[0] if "counts" in names and names.index("counts") == counts.index() else None


def before_filling(counts: Value) -> Value | None:
    """The counts of one of our ops, if these are the same with a row for each empty image."""
    node = made_by(behind(counts, "Cast"), "Max")
    is_filling = node and len(node.inputs) == 2 and scalar(operand(node, 1)) == 1
    return operand(node, 0) if node and is_filling and rows_counted_by(operand(node, 0)) else None


def are_counts(vector: Value) -> bool:
    """Whether they are sure to be 0 or more."""
    if rows_counted_by(vector) or before_filling(vector):
        return True
    vector = behind(vector, "Cast")
    if choice := made_by(vector, "If"):
        branches = (attribute(choice, name) for name in ("then_branch", "else_branch"))
        return all(are_counts(branch.outputs[vector.index()]) for branch in branches)
    return (array := constant(vector)) is not None and bool((array >= 0).all())


def image_of_rows(g: Draft, counts: Value) -> Tensor:
    ends = op("CumSum", Tensor(g, counts).long(), 0)
    if rows := rows_counted_by(counts):
        places = arange(Tensor(g, rows).size())
    elif (unfilled := before_filling(counts)) and (rows := rows_counted_by(unfilled)):
        places = arange(Tensor(g, rows).size() + ends.size())
        places = op("Compress", places, places < ends[-1:], axis=0)
    else:
        places = arange(ends[-1])
    return (places[:, None] >= ends).float().sum(1).long()  # CUDA sums in floats.


def filled(g: Draft, rows: Value, counts: Value, filler: Tensor) -> Value:
    """The rows, with the row `filler` for each image that has none."""
    is_empty = Tensor(g, counts).equals(0).long()
    image = image_of_rows(g, g.op("Max", counts, 1))
    sources = (arange(image.size()) + 1 - op("CumSum", is_empty, 0).take(image)) * (1 - is_empty).take(image)
    return concat([filler, Tensor(g, rows)]).take(sources).value
