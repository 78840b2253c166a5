"""Rules that replace patterns in a graph, ours or others'. `rule.py` shows how to write one."""

from .batching import batched_loop
from .decoding import decode_nms
from .padding import pad_results
from .pyramid import distributed_roi_align
from .rule import Outcome, RuleOutcome, apply
from .scattered_pyramid import scattered_roi_align
from .slow_forms import inner_softmax, separable_sampling, single_filter
from .standard_ops import max_roi_pool, non_max_suppression, roi_align
from .targets import find_target
from .waits import padded_levels, trusted_counts

STANDARD_OPS = (roi_align, max_roi_pool, non_max_suppression)
FUSIONS = (distributed_roi_align, scattered_roi_align, decode_nms)
"""These look for our own ops, so they come after `STANDARD_OPS`."""
SPEEDUPS = (inner_softmax, single_filter, separable_sampling)
"""For our own exports, whose opset and shapes are known."""

BATCHING = (batched_loop,)
"""For our own exports. It comes before `SPEEDUPS`, and makes ops that are slow once expanded."""
FEWER_WAITS = (padded_levels, trusted_counts)

__all__ = [
    "BATCHING",
    "FEWER_WAITS",
    "FUSIONS",
    "SPEEDUPS",
    "STANDARD_OPS",
    "Outcome",
    "RuleOutcome",
    "apply",
    "find_target",
    "pad_results",
]
