"""The protobuf graphs of Paddle 1.x and 2.x."""

from dataclasses import replace
from typing import Any

from google.protobuf.message import DecodeError

from ..errors import ModelFileError
from ..limits import MAX_NESTING, MAX_OPS
from ..program import DTYPES, IF, PER_IMAGE_FEEDS, WHILE, Op, Program, Variable, copy_op, walk
from .branches import join_branches
from .messages import ProgramMessage

_TENSOR, _TENSOR_ARRAY = 7, 13
# The field that holds each kind of attribute, in the order of Paddle's AttrType.
_ATTR_FIELDS = (
    *("int", "float", "string", "ints", "floats", "strings", "bool", "bools", "block", "long", "blocks"),
    *("longs", "doubles", "variable", "variables", "double", "scalar", "scalars"),
)
_SCALAR_FIELDS = {1: "bool", 2: "int", 3: "float"}
_NO_ITEMS = "@no items"
_CONDITIONALS = ("conditional_block", "conditional_block_infer")


def parse_legacy(data: bytes) -> Program:
    try:
        message = ProgramMessage.FromString(data)
    except DecodeError:
        raise ModelFileError("it is truncated or corrupt, or is not a protobuf file") from None
    if not message.blocks:
        raise ModelFileError("it holds no program")
    if sum(len(block.ops) + len(block.vars) // 8 for block in message.blocks) > MAX_OPS:
        raise ModelFileError(f"it is past the limit of {MAX_OPS:,} ops")

    reader = _BlockReader(message.blocks)
    ops = reader.block(0, {}, depth=0)
    feeds, fetches = _by_column(ops, "feed"), _by_column(ops, "fetch")
    if not fetches:
        raise ModelFileError("it fetches nothing, so it was saved for training. Export it for inference")
    # Paddle overwrites the declared sizes of a feed that a loop assigns to. PaddleDetection's loops over
    # the images leave those of its own feeds alone, and their width says what they hold.
    written = {name for op in walk(ops) if op.type != "feed" for name in op.writes}
    for name in written.intersection(feeds).difference(PER_IMAGE_FEEDS):
        declared = reader.variables.get(name, Variable())
        reader.variables[name] = replace(declared, shape=declared.shape and (None,) * len(declared.shape))
    stored = [var for var in message.blocks[0].vars if var.persistable and var.type.kind == _TENSOR]
    return Program(
        saved_by=_release(message.version.version),
        ops=[op for op in ops if op.type not in ("feed", "fetch")],
        variables=reader.variables,
        feeds=feeds,
        fetches=[(name, name) for name in fetches],
        parameters=sorted({_text(var.name) for var in stored}),
    )


class _BlockReader:
    def __init__(self, blocks: Any) -> None:
        self._blocks = blocks
        self._unread = set(range(len(blocks)))
        self.variables = {_NO_ITEMS: Variable(is_array=True)}

    def block(self, index: object, outer: dict[str, str], depth: int) -> list[Op]:
        """`outer` renames the variables of enclosing blocks that hide others of the same name."""
        if not isinstance(index, int) or index not in self._unread:
            raise ModelFileError(f"block {index} is missing, or is used twice")
        if depth > MAX_NESTING:
            raise ModelFileError(f"its blocks nest deeper than the limit of {MAX_NESTING}")
        self._unread.remove(index)
        renamed, arrays = dict(outer), []
        for var in self._blocks[index].vars:
            name = _text(var.name)
            if depth and name in self.variables:
                if var.persistable:
                    continue
                renamed[name] = f"{name}@{index}"
            name = renamed.get(name, name)
            self.variables[name] = _variable(var.type)
            if depth and self.variables[name].is_array:
                arrays.append(name)
        ops = join_branches([self._op(op, renamed, depth) for op in self._blocks[index].ops])
        # No op makes a tensor array. Those that a block declares are empty each time that it is entered.
        return [copy_op([_NO_ITEMS] * len(arrays), arrays), *ops] if arrays else ops

    def _op(self, message: Any, renamed: dict[str, str], depth: int) -> Op:
        def variables(raw: Any) -> list[str]:
            return [renamed.get(name, name) for name in map(_text, raw)]

        op = Op(_text(message.type))
        op.inputs = {_text(s.name): variables(s.variables) for s in message.inputs if s.variables}
        op.outputs = {_text(s.name): variables(s.variables) for s in message.outputs if s.variables}
        for attr in message.attrs:
            if attr.name.startswith(b"op_"):  # Call stacks, roles and name scopes.
                continue
            if not 0 <= attr.kind < len(_ATTR_FIELDS):
                raise ModelFileError(f"attribute {_text(attr.name)!r} has the unknown type {attr.kind}")
            field = _ATTR_FIELDS[attr.kind]
            value = getattr(attr, field)
            if field.startswith("variable"):
                op.inputs[_text(attr.name)] = variables([value] if field == "variable" else value)
            else:
                op.attrs[_text(attr.name)] = [*map(_plain, value)] if field.endswith("s") else _plain(value)

        if op.type == "write_to_array":  # It changes the array, so it reads it too.
            op.inputs["Array"] = op.writes
        elif op.type in (*_CONDITIONALS, WHILE):
            condition = op.inputs.get("Condition" if op.type == WHILE else "Cond", [])
            if len(condition) != 1:
                raise ModelFileError(f"a {op.type} op has {len(condition)} conditions")
            body = self.block(op.attrs.get("sub_block"), renamed, depth + 1)
            if op.type == WHILE:
                return Op(WHILE, {"Cond": condition}, blocks=[body])
            is_scalar = bool(op.attrs.get("is_scalar_condition"))
            return Op(IF, {"Cond": condition}, attrs={"tests_size": not is_scalar}, blocks=[body, []])
        elif op.type in (IF, "copy"):
            raise ModelFileError(f"Paddle has no op {op.type!r}")
        return op


def _text(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")


def _plain(value: Any) -> Any:
    if isinstance(value, bytes):
        return _text(value)
    if isinstance(value, int | float):
        return value
    return getattr(value, _SCALAR_FIELDS[value.kind]) if value.kind in _SCALAR_FIELDS else "complex"


def _variable(message: Any) -> Variable:
    if message.kind == _TENSOR_ARRAY:
        return Variable(DTYPES.get(message.array.desc.dtype), is_array=True)
    if message.kind != _TENSOR:
        return Variable()
    desc = message.tensor.desc
    shape = tuple(None if size < 0 else size for size in desc.dims)
    return Variable(DTYPES.get(desc.dtype), shape, has_lod=message.tensor.lod_level > 0)


def _by_column(ops: list[Op], kind: str) -> list[str]:
    columns = []
    for op in ops:
        if op.type == kind:
            column, names = op.attrs.get("col"), op.writes if kind == "feed" else op.reads
            if not isinstance(column, int) or len(names) != 1:
                raise ModelFileError(f"a {kind} op lacks its column or its variable")
            columns.append((column, names[0]))
    return [name for _, name in sorted(columns)]


def _release(code: int) -> str:
    """Releases before 1.6, and builds from source, write 0."""
    return f"{code // 10**6}.{code // 1000 % 1000}.{code % 1000}" if code >= 10**6 else "1.x or 2.x"
