"""The one way to write a rewrite, and the loop that applies it.

A rule is a function of a graph to build in and the last node of a pattern:

    @rule("Relu", does="Relu of Relu -> Relu")
    def double_relu(g: Draft, node: ir.Node) -> list[Value] | None:
        inner = made_by(operand(node, 0), "Relu")
        return inner and [g.op("Relu", operand(inner, 0))]

It returns a value for each output of the node, or None if the node is not its pattern. If it is the pattern
but has to stay, the rule raises `CannotReplace`. It edits nothing itself, so it may give up at any point.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import onnx_ir as ir

from ort_detops.dead_code import discard, remove_unread
from ort_detops.errors import BuildError
from ort_detops.graph import Graph, Value

from ..errors import UnsupportedError
from .draft import Draft
from .matching import kind

_Build: TypeAlias = Callable[[Draft, ir.Node], Sequence[Value] | None]


class CannotReplace(Exception):
    """The pattern is there, but can't be replaced. The message says why."""


@dataclass(frozen=True)
class RuleOutcome:
    """What a rule did with one place in a model."""

    rewrite: str
    node: str
    """The name of the pattern's last node, or else of its output."""
    reason: str | None = None
    """Why it was left. None if it was replaced."""


@dataclass(frozen=True)
class Rule:
    kinds: tuple[str, ...]
    does: str
    build: _Build


def rule(*kinds: str, does: str) -> Callable[[_Build], Rule]:
    """Try the function on nodes of these kinds, such as "Gather" or "ai.detops.RoiAlign"."""
    return lambda build: Rule(kinds, does, build)


def apply(g: Graph, rules: Iterable[Rule]) -> list[RuleOutcome]:
    """Apply each rule in turn to the whole model, If and Loop bodies included."""
    outcomes = []
    for each in rules:
        for node in [node for node in g.body.all_nodes() if kind(node) in each.kinds]:
            if node.graph is not None and (outcome := _attempt(g, each, node)):
                outcomes.append(outcome)
    return outcomes


def _attempt(g: Graph, each: Rule, node: ir.Node) -> RuleOutcome | None:
    draft, name = Draft.within(g), str(node.name or node.outputs[0].name)
    try:
        values, reason = each.build(draft, node), None
    except (CannotReplace, BuildError, UnsupportedError) as error:
        values, reason = None, str(error)
    if values is None:
        discard(draft.body)
        return None if reason is None else RuleOutcome(each.does, name, reason)
    _replace(node, values, draft)
    return RuleOutcome(each.does, name)


def _replace(node: ir.Node, values: Sequence[Value], draft: Draft) -> None:
    """Move the draft's nodes into the graph of `node`, with `values` in place of its outputs."""
    home = node.graph
    assert home is not None
    for old, new in zip(node.outputs, values, strict=False):
        if old.is_graph_output() and not _is_spare(new, draft):
            new = draft.op("Identity", new)
        if _is_spare(new, draft):
            _inherit(new, old)
        old.replace_all_uses_with(new, replace_graph_outputs=True)
    operands = [value for each in draft.body.all_nodes() for value in each.inputs]
    added = list(draft.body)
    for each in added:
        draft.body.remove(each)
        for value in each.outputs:
            if value.type is None:  # As after an op of an unknown domain. ONNX can't store a shape alone.
                value.shape = None
    if (main := values[0].producer()) in added:
        main.name = node.name or main.name
    home.insert_before(node, added)
    for value in filter(None, [*operands, *values]):
        is_new_constant = value.const_value is not None and value.graph is None
        if is_new_constant and value.uses():
            home.register_initializer(value)
    remove_unread([*added, node])


def _is_spare(value: Value, draft: Draft) -> bool:
    """Whether the value is new, and so free to take another's name."""
    node = value.producer()
    return node is not None and node.graph is draft.body and not value.is_graph_output()


def _inherit(new: Value, old: Value) -> None:
    """Give `new` the name of the value that it replaces, and all that is known of it."""
    new.name = old.name or new.name
    new.doc_string = old.doc_string
    new.metadata_props.update(old.metadata_props)
    new.type = new.type or old.type
    new.shape = _merged(new.shape, old.shape)


def _merged(new: ir.Shape | None, old: ir.Shape | None) -> ir.Shape | None:
    """The old shape, with the new one's dimension wherever that says more."""
    if new is None or old is None or len(new) != len(old):
        return new if old is None else old
    merged: ir.Shape = old.copy()
    for axis, dim in enumerate(old):
        if not isinstance(dim, int) and (dim.value is None or isinstance(new[axis], int)):
            merged[axis] = new[axis]
    return merged


# The names in version 0.1.
Leave = CannotReplace
Outcome = RuleOutcome
