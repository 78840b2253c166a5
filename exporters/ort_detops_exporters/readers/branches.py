"""Put back together the if/else that Paddle 1.x and 2.x save in pieces.

The pieces are a block under a condition, a block under its negation, and a `select_input` for each result.
A piece that fits no pattern becomes an `if` of its own, which is slower but means the same.
"""

from ..program import IF, Op, copy_op, walk

_GLUE = ("logical_not", "cast", "fill_constant", "assign_value", "assign")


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
        if op.type == "select_input":
            choices, mask = op.inputs.get("X", []), op.inputs.get("Mask", [])
            if (len(choices), len(mask), len(op.writes)) == (2, 1, 1):
                copies = [[copy_op([choice], op.writes)] for choice in reversed(choices)]
                if (
                    branch
                    and derives(mask, "cast")
                    and changed.isdisjoint(choices)
                    and touched.isdisjoint(op.writes)
                ):
                    for block, copy in zip(branch.blocks, copies, strict=True):
                        block += copy
                    continue
                op = Op(IF, {"Cond": mask}, attrs={"tests_size": False}, blocks=copies)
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
