"""Drop the ops that no fetch depends on, and work out what each branch and loop must hand on.

Paddle threads every Python local through its loops, with placeholders of the wrong type for those that have
no value yet. Few of them are ever read.
"""

from dataclasses import replace

from .limits import WorkLimit
from .program import COPY, IF, WHILE, Op, Program, copy_op, walk


def prune(program: Program) -> Program:
    """In the result, a branch or loop lists in `Out` the variables that it changes and others read."""
    live = {variable for _, variable in program.fetches}
    return replace(program, ops=_Pruner(WorkLimit(program.op_count)).block(program.ops, live))


class _Pruner:
    """Each method walks backwards, turning `live` from what is needed after into what is needed before."""

    def __init__(self, work_limit: WorkLimit) -> None:
        self._work_limit = work_limit

    def block(self, ops: list[Op], live: set[str]) -> list[Op]:
        kept = []
        for op in reversed(ops):
            self._work_limit.spend(1 + (len(live) // 256 if op.blocks else 0))
            needed = self._control(op, live) if op.type in (IF, WHILE) else self._plain(op, live)
            if needed:
                kept.append(needed)
        return kept[::-1]

    def _plain(self, op: Op, live: set[str]) -> Op | None:
        if live.isdisjoint(op.writes):
            return None
        if op.type == COPY:
            pairs = [pair for pair in zip(op.reads, op.writes, strict=True) if pair[1] in live]
            op = copy_op([source for source, _ in pairs], [target for _, target in pairs])
        else:  # An unread output keeps its place, without a name.
            outputs = {slot: [n if n in live else "" for n in names] for slot, names in op.outputs.items()}
            op = replace(op, outputs=outputs)
        live.difference_update(op.writes)
        live.update(op.reads)
        return op

    def _control(self, op: Op, live: set[str]) -> Op | None:
        written = {name for block in op.blocks for inner in walk(block) for name in inner.writes}
        if live.isdisjoint(written):
            return None
        if op.type == IF:
            results = written & live
            before = [set(live) for _ in op.blocks]
            blocks = [self.block(block, needs) for block, needs in zip(op.blocks, before, strict=True)]
            live.clear()
            live.update(op.reads, *before)
        else:
            live.update(op.reads)
            while True:
                needs = set(live)
                blocks = [self.block(op.blocks[0], needs)]
                if needs <= live:
                    break
                live |= needs
            results = written & live
        return replace(op, outputs={"Out": sorted(results)}, blocks=blocks)
