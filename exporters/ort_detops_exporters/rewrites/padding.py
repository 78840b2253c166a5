"""Give a detector's results a fixed number of rows, so that no op waits for a count from the device."""

import onnx_ir as ir

from ort_detops import ops
from ort_detops.domain import OPS
from ort_detops.graph import Graph, Value

from ..errors import UnsupportedError
from .draft import Draft
from .matching import attribute, inputs_by_name, kind, origin, settings
from .rule import CannotReplace, apply, rule

_PADDABLE = {f"ai.detops.{name}" for name, op in OPS.items() if any(a.name == "padded" for a in op.attrs)}


def pad_results(g: Graph) -> None:
    outcomes = apply(g, [_padded])
    if all(outcome.reason for outcome in outcomes):
        reason = outcomes[-1].reason if outcomes else "it has no NMS or proposal op"
        raise UnsupportedError(f"The model's results cannot be padded: {reason}.")
    for value in g.body.outputs:
        _declare_rows(value)


def _declare_rows(output: Value) -> None:
    """Declare a padded output's rows: a number, or such as `100*batch` if the batch is open."""
    table = origin(output)
    node = table.producer()
    if node is None or kind(node) not in _PADDABLE or not attribute(node, "padded"):
        return
    counts = node.outputs[-1]
    if table.shape is None or counts.shape is None:
        return
    images = counts.shape[0]
    if not isinstance(images, int) and images.value is None:  # A loop over the batch loses its name.
        images = ir.SymbolicDim("images")
        counts.shape = ir.Shape([images])
    if table is counts:
        output.shape = counts.shape
        return
    each = settings(node)["post_nms_top_n" if node.op_type == "GenerateProposals" else "keep_top_k"]
    rows = table.shape[0] if isinstance(images, int) else f"{each}*{images}"
    output.shape = ir.Shape([rows, *table.shape[1:]])


@rule(*_PADDABLE, does="rows -> padded rows")
def _padded(g: Draft, node: ir.Node) -> list[Value]:
    *tables, _counts = node.outputs
    if node.graph is not g.ir_model.graph or not all(map(_is_only_returned, tables)):
        raise CannotReplace(
            f"the rows of its {node.op_type} are processed further, and padding would be taken for boxes"
        )
    build = getattr(ops, OPS[node.op_type].builder_name)
    return list(build(g, **inputs_by_name(node), **settings(node) | {"padded": True}))


def _is_only_returned(value: Value) -> bool:
    return all(
        kind(use.node) == "Identity" and _is_only_returned(use.node.outputs[0]) for use in value.uses()
    )
