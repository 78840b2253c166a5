"""Rules for the ops of TensorRT, mmdeploy and mmcv, which ONNX Runtime can't load."""

from collections.abc import Collection
from dataclasses import replace

from ort_detops.graph import Graph

from ..matching import kind
from ..rule import Rule, RuleOutcome, apply
from . import layers, suppression

LAYERS = (
    layers.roi_align,
    layers.multi_level_roi_align,
    layers.rotated_roi_align,
    layers.deformable_conv,
    layers.grid_sampler,
    layers.gather_top_k,
)
SUPPRESSORS = (
    suppression.efficient_nms,
    suppression.batched_nms,
    suppression.mmdeploy_batched_nms,
    suppression.rotated_nms,
    suppression.soft_nms,
    suppression.mmcv_nms,
)
IMPORTED_TYPES = {name.rpartition(".")[2] for each in (*LAYERS, *SUPPRESSORS) for name in each.kinds}


def import_ops(g: Graph, rules: Collection[Rule]) -> list[RuleOutcome]:
    """A kind without a domain matches in any: exporters disagree on that, and TensorRT ignores it."""
    defined = {(domain, name) for domain, name, _ in g.ir_model.functions}
    found = {
        kind(node): node.op_type for node in g.body.all_nodes() if (node.domain, node.op_type) not in defined
    }
    return apply(
        g,
        [
            replace(
                each, kinds=tuple(name for name, op_type in found.items() if {name, op_type} & {*each.kinds})
            )
            for each in rules
        ],
    )
