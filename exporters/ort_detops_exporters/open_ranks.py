"""Fetches whose rank depends on the size of the input.

Paddle's `squeeze` drops an axis only if its size is 1 at run time. MTCNN's PNet, for one, gives [N, 2] for a
crop and [N, 2, H, W] for a photo. Lowerings need ranks, so they go on with the rank that the graph declares.
Where only a few ops lie between such a squeeze and a fetch, those are lowered again under an `If` for each
axis. Otherwise the declared rank stands, and an axis that was to be 1 and is not stops the run.
"""

from __future__ import annotations

from collections import ChainMap
from typing import NamedTuple

import onnx_ir as ir

from ort_detops.graph import Value

from .builder import Builder, OpenSizeError, rank
from .errors import ModelFileError, UnsupportedError
from .lowerings import detection
from .program import Op, Variable, walk
from .registry import find_lowering
from .translate import Content, Scope

_MAX_STEPS = 64  # Ops between a squeeze and a fetch.
_MAX_BRANCHINGS = 64  # In one model.


class _Step(NamedTuple):
    op: Op
    operands: dict[str, Content]  # Those that do not depend on a squeeze.


class _TooManyBranchesError(Exception):
    pass


class MainScope(Scope):
    """The main graph. For each variable, it keeps the ops that have led to it from a guessing squeeze."""

    def __init__(self, g: Builder, variables: dict[str, Variable], contents: ChainMap[str, Content]) -> None:
        super().__init__(g, variables, contents)
        self._trails: dict[str, dict[int, _Step]] = {}  # The steps, by their position in the program.
        self._branchings = 0
        self._has_branched = False  # For the current fetch.

    def run_program(self, ops: list[Op]) -> None:
        for position, op in enumerate(ops):
            touched = {name for each in walk([op]) for name in each.reads}
            touched.update(op.writes if op.blocks else ())
            trail = {key: step for name in touched for key, step in self._trails.get(name, {}).items()}
            found = ((name, self.find(name)) for name in touched if name not in self._trails)
            step = _Step(op, {name: content for name, content in found if content is not None})
            self.g.has_guessed = False
            try:
                self.run([op])
            except ModelFileError as error:
                if not trail:
                    raise
                raise UnsupportedError(
                    f"{error} It follows a squeeze whose rank depends on the input."
                ) from None
            is_on_trail = (trail or self.g.has_guessed) and len(trail) < _MAX_STEPS and _can_be_repeated(op)
            for name in op.writes:
                if is_on_trail:
                    self._trails[name] = trail | {position: step}
                else:
                    self._trails.pop(name, None)

    def fetch(self, name: str) -> Content:
        """What the variable holds, whichever axes the squeezes before it drop."""
        guessed = self.read(name)
        if name not in self._trails or not isinstance(guessed, Value):
            return guessed
        steps = [step for _, step in sorted(self._trails[name].items())]
        self.g.forget_nodes()
        self._has_branched = False
        try:
            exact = self._repeat(self.g, ChainMap(), {}, steps, name)
        except (_TooManyBranchesError, ModelFileError, UnsupportedError):
            return guessed
        if not self._has_branched:  # Only the guess fits, and its nodes are shared with other fetches.
            return guessed
        if exact.shape is None:  # An output of a model must declare some rank.
            exact.shape = ir.Shape([None] * rank(guessed))
        counts = self.g.counts(guessed)
        return exact if counts is None or not rank(exact) else self.g.mark_ragged(exact, counts)

    def _repeat(
        self,
        g: Builder,
        contents: ChainMap[str, Content],
        ones: dict[tuple[Value, int], bool],
        steps: list[_Step],
        name: str,
    ) -> Value:
        """Lower the steps into `g`, where `ones` says which open sizes are 1."""
        for index, step in enumerate(steps):
            trial = contents.new_child(dict(step.operands))
            try:
                with g.deciding(ones):
                    Scope(g, self._variables, trial).run([step.op])
            except OpenSizeError as question:
                return self._branch(g, contents, ones, steps[index:], name, question)
            contents = trial
        result = contents[name]
        assert isinstance(result, Value)
        return result

    def _branch(
        self,
        g: Builder,
        contents: ChainMap[str, Content],
        ones: dict[tuple[Value, int], bool],
        steps: list[_Step],
        name: str,
        question: OpenSizeError,
    ) -> Value:
        self._branchings += 1
        if self._branchings > _MAX_BRANCHINGS:
            raise _TooManyBranchesError
        branches = {}
        for is_one in (True, False):
            branch, answers = g.subgraph("squeeze"), ones | {(question.value, question.axis): is_one}
            try:
                branch.output(g.unique_name("result"), self._repeat(branch, contents, answers, steps, name))
            except (ModelFileError, UnsupportedError):  # The ops that follow do not take this rank.
                return self._repeat(
                    g, contents, answers | {(question.value, question.axis): not is_one}, steps, name
                )
            branches["then_branch" if is_one else "else_branch"] = branch
        self._has_branched = True
        return g.op("If", g.op("Equal", g.size(question.value, question.axis), 1), **branches)


def _can_be_repeated(op: Op) -> bool:
    """Detection ops take one rank only, and inside a branch they would escape the fusions."""
    lowerings = (find_lowering(each.type) for each in walk([op]))
    return not any(each and each.function.__module__ == detection.__name__ for each in lowerings)
