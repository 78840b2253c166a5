"""What a model is exported for. A target is a list of rules, applied to the finished graph of our ops."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ort_detops.domain import DOMAIN
from ort_detops.errors import DetopsError
from ort_detops.graph import Graph

from ..errors import UnsupportedError
from .cpu import CPU_RULES, no_gain
from .expansions import EXPANSIONS
from .rule import Rule, RuleOutcome, apply


@dataclass(frozen=True)
class Target:
    name: str
    rules: Sequence[Rule]
    has_library: bool = True
    """Whether the model will be run with the op library. If not, none of our ops may remain."""
    objection: Callable[[Graph], RuleOutcome | None] | None = None
    """Says why a model is better left as it is."""

    def convert(self, g: Graph) -> list[RuleOutcome]:
        """Apply the rules. Raises UnsupportedError, with each op and the reason, if one may not remain."""
        if self.objection and (left := self.objection(g)):
            return [left]
        outcomes = apply(g, self.rules)
        if not self.has_library:
            self._check_none_left(g, {outcome.node: outcome.reason for outcome in outcomes})
            g.ir_model.opset_imports.pop(DOMAIN, None)
        return outcomes

    def _check_none_left(self, g: Graph, reasons: Mapping[str, str | None]) -> None:
        left = {
            f"{node.op_type} ({reasons.get(str(node.name or node.outputs[0].name)) or 'it is not known'})"
            for node in g.body.all_nodes()
            if node.domain == DOMAIN
        }
        if left:
            raise UnsupportedError(
                f"The target {self.name!r} has no exact form for {'; '.join(sorted(left))}. "
                "The default target runs this with the op library."
            )


TARGETS = {
    target.name: target
    for target in (
        Target("default", ()),
        Target("cpu", CPU_RULES, objection=no_gain),
        Target("standard", EXPANSIONS, has_library=False),
    )
}


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise DetopsError(f"target must be one of {', '.join(map(repr, TARGETS))}, got {name!r}")
    return TARGETS[name]
