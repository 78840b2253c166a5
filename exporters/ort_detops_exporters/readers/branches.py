"""Put back together the if/else that Paddle 1.x and 2.x save in pieces.

The pieces are a block under a condition, a block under its negation, and a `select_input` for each result.
A piece that fits no pattern is left as it is, which is slower but means the same.
"""

from ..program import IF, Op, copy_op, walk

_GLUE = ("logical_not", "cast", "fill_constant", "assign_value", "assign", "select_input")


def join_branches(ops: list[Op]) -> list[Op]:
    joined: list[Op] = []
    made_by: dict[str, Op] = {}
    branch: Op | None = None  # The latest `if`, while only glue has followed it.
    touched: set[str] = set()  # What that glue reads and writes.
    changed: set[str] = set()  # What it writes.

    def derives(names: list[str], op_type: str) -> bool:
        """Whether `names` is the result of one `op_type` on the open branch's condition."""
        source = made_by.get(names[0]) if len(names) == 1 else None
        if branch is None or source is None or not changed.isdisjoint(branch.reads):
            return False
        return source.type == op_type and source.reads == branch.reads

    for op in ops:
        if branch and op.type == IF and op.attrs == branch.attrs and not op.attrs["tests_size"]:
            inner = {name for each in walk(op.blocks[0]) for name in each.reads + each.writes}
            if not branch.blocks[1] and derives(op.reads, "logical_not") and inner.isdisjoint(changed):
                branch.blocks[1] = op.blocks[0]
                continue
        if branch and op.type == "select_input" and derives(op.inputs.get("Mask", []), "cast"):
            choices = op.inputs.get("X", [])
            movable = changed.isdisjoint(choices) and touched.isdisjoint(op.writes)
            if len(choices) == 2 and len(op.writes) == 1 and movable:
                branch.blocks[0].append(copy_op(choices[1:], op.writes))
                branch.blocks[1].append(copy_op(choices[:1], op.writes))
                continue
        if op.type == IF:
            branch, touched, changed = op, set(), set()
        elif op.type in _GLUE:
            touched.update(op.reads, op.writes)
            changed.update(op.writes)
        else:
            branch = None
        for each in walk([op]):
            made_by.update(dict.fromkeys(each.writes, op))
        joined.append(op)
    return joined
