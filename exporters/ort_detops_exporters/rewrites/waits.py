"""Spares CUDA kernels their waits for the device. On the CPU, these rules change nothing."""

import onnx_ir as ir

from ort_detops import ops
from ort_detops.domain import DOMAIN, OPS
from ort_detops.graph import Value

from .batching.counts import before_filling, rows_counted_by
from .draft import Draft
from .matching import behind, flattened, inputs_by_name, is_only_read_by, made_by, settings
from .rule import rule

_PROPOSALS, _COLLECT = f"{DOMAIN}.GenerateProposals", f"{DOMAIN}.CollectFpnProposals"
_MOST_ROWS = 10_000  # A larger limit may stand for none, and padding to it would cost memory.
_CAN_TRUST = [
    f"{DOMAIN}.{name}" for name, op in OPS.items() if any(a.name == "trust_counts" for a in op.attrs)
]


@rule(_COLLECT, does="proposals of each level -> padded ones")
def padded_levels(g: Draft, node: ir.Node) -> list[Value] | None:
    """Then only the collecting waits for a size, and not each level."""
    inputs, levels = inputs_by_name(node), []
    for parts in zip(inputs["boxes"], inputs["scores"], inputs["counts"], strict=True):
        maker = made_by(parts[0], _PROPOSALS)
        if maker is None or tuple(maker.outputs) != parts:
            return None
        attributes = settings(maker)
        if (
            attributes["padded"]
            or not 0 < attributes["post_nms_top_n"] <= _MOST_ROWS
            or attributes["nms_threshold"] <= 0
        ):
            return None
        if not all(is_only_read_by(part, node) for part in parts):
            return None
        levels.append(ops.generate_proposals(g, **inputs_by_name(maker), **attributes | {"padded": True}))
    boxes, scores, counts = map(list, zip(*levels, strict=True))
    return list(
        ops.collect_fpn_proposals(
            g, boxes, scores, counts, **settings(node) | {"padded_levels": True, "trust_counts": True}
        )
    )


@rule(*_CAN_TRUST, does="counts from our ops -> unchecked on CUDA")
def trusted_counts(g: Draft, node: ir.Node) -> list[Value] | None:
    inputs, attributes = inputs_by_name(node), settings(node)
    counts = inputs["counts"] if isinstance(inputs["counts"], list) else [inputs["counts"]]
    if attributes["trust_counts"] or not all(each and _are_ours(each) for each in counts):
        return None
    results = getattr(ops, OPS[node.op_type].builder_name)(g, **inputs, **attributes | {"trust_counts": True})
    return flattened(results)


def _are_ours(counts: Value) -> bool:
    of_levels = made_by(behind(counts, "Cast", "Gather"), f"{DOMAIN}.DistributeFpnProposals")
    return bool(rows_counted_by(counts) or before_filling(counts) or of_levels)
