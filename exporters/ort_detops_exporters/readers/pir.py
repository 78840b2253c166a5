"""The JSON graphs of Paddle 3 (PIR).

PIR numbers its values; value 7 becomes the variable "%7". A vector of tensors becomes the list of its
variables, and the result of an in-place op is its operand's variable.
"""

import json
from typing import Any

import numpy as np

from ..errors import ModelFileError
from ..limits import MAX_NESTING, MAX_OPS, MAX_SIZE
from ..program import DTYPES, IF, WHILE, Op, Program, Variable, copy_op

_DIALECTS = {"0": "builtin", "1": "pd_op", "2": "cf"}
_TYPE_NAMES = {"bool": 0, "i16": 1, "i32": 2, "i64": 3, "f16": 4, "f32": 5, "f64": 6, "ui8": 20, "i8": 21}
_DTYPE_CODES = {dtype.name: code for code, dtype in DTYPES.items()} | {"Undefined(ALL_DTYPE)": -1}
# An op ending in "_" overwrites its first operand with its first result. These differ.
_OVERWRITES = {
    "pd_op.assign_out_": 1,
    "pd_op.batch_norm_": None,
    "pd_op.sync_batch_norm_": None,
    "pd_op.array_pop": 0,
}


def parse_pir(data: bytes) -> Program:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ModelFileError(f"it is truncated or corrupt, or is not JSON ({error})") from None
    try:
        if document["base_code"]["magic"] != "pir":
            raise ModelFileError("it is JSON, but not Paddle's")
        reader = _RegionReader()
        ops, _ = reader.block(_only_block(document["program"]["regions"][0]), depth=0)
        saved_by = f"3.x (PIR version {int(document['base_code']['version'])})"
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise ModelFileError(f"it lacks PIR's structure ({type(error).__name__}: {error})") from None
    if not reader.fetches:
        raise ModelFileError("it fetches nothing, so it was saved for training. Export it for inference")
    fetches = [(name, variable) for _, name, variable in sorted(reader.fetches)]
    return Program(saved_by, ops, reader.variables, reader.feeds, fetches, sorted(reader.parameters))


class _RegionReader:
    def __init__(self) -> None:
        self.variables: dict[str, Variable] = {}
        self.feeds: list[str] = []
        self.fetches: list[tuple[int, str, str]] = []
        self.parameters: set[str] = set()
        self._values: dict[int, list[str]] = {0: []}  # Value 0 stands for an absent operand.
        self._count = 0

    def block(self, block: Any, depth: int) -> tuple[list[Op], list[str]]:
        """Return the ops and the variables that the block yields."""
        self._count += len(block["ops"])
        if self._count > MAX_OPS:
            raise ModelFileError(f"it is past the limit of {MAX_OPS:,} ops")
        if depth > MAX_NESTING:
            raise ModelFileError(f"its blocks nest deeper than the limit of {MAX_NESTING}")
        ops: list[Op] = []
        for record in block["ops"]:
            if record["#"] == "p":
                self.parameters.add(self._define_named(record["O"], record["A"][3]))
                continue
            dialect, _, name = record["#"].partition(".")
            kind = f"{_DIALECTS.get(dialect, dialect)}.{name}"
            operands = [self._values[operand["%"]] for operand in record.get("I", [])]
            self._count += sum(map(len, operands)) // 16
            if self._count > MAX_OPS:
                raise ModelFileError(f"it is past the limit of {MAX_OPS:,} ops")
            if kind == "cf.yield":
                return ops, _flat(operands)
            if kind in ("pd_op.if", "pd_op.while"):
                ops += (self._if if kind == "pd_op.if" else self._while)(record, operands, depth + 1)
            else:
                ops += self._op(kind, record, operands)
        return ops, []

    def _op(self, kind: str, record: Any, operands: list[list[str]]) -> list[Op]:
        attrs, results = _attributes(record.get("A", [])), record.get("O", [])
        match kind:
            case "builtin.parameter":
                self.parameters.add(self._define_named(results[0], attrs["parameter_name"]))
            case "pd_op.data" | "pd_op.feed":
                name = self._define_named(results[0], attrs["name"])
                if any(_attributes(record.get("OA", [])).get("persistable", [])):
                    self.parameters.add(name)
                else:
                    self.feeds.append(name)
            case "pd_op.fetch":
                self.fetches.append((int(attrs["col"]), _name(attrs["name"]), operands[0][0]))
            case "builtin.combine":
                self._values[results[0]["%"]] = _flat(operands)
            case "builtin.split":
                for result, name in zip(results, operands[0], strict=True):
                    self._values[result["%"]] = [name]
            case "builtin.slice":
                self._values[results[0]["%"]] = [operands[0][attrs["index"]]]
            case _:
                outputs = [self._define(result["%"], result.get("TT")) for result in results]
                if (overwritten := _OVERWRITES.get(kind, 0 if kind.endswith("_") else None)) is not None:
                    outputs[0] = self._values[results[0]["%"]] = operands[overwritten]
                return [Op(kind, _numbered(operands), _numbered(outputs), attrs)]
        return []

    def _if(self, record: Any, operands: list[list[str]], depth: int) -> list[Op]:
        then_region, else_region = record["regions"]
        branches = [self.block(_only_block(region), depth) for region in (then_region, else_region)]
        results = self._results(record)
        ((condition,),) = operands
        blocks = [[*ops, _copy(yielded, results)] for ops, yielded in branches]
        return [Op(IF, {"Cond": [condition]}, blocks=blocks)]

    def _while(self, record: Any, operands: list[list[str]], depth: int) -> list[Op]:
        block = _only_block(record["regions"][0])
        arguments = _flat([self._define(argument["#"], argument["TT"]) for argument in block["args"]])
        state = [f"%while{self._count}", *arguments]
        body, yielded = self.block(block, depth)
        return [
            _copy(_flat(operands), state),
            Op(WHILE, {"Cond": state[:1]}, blocks=[[*body, _copy(yielded, state)]]),
            _copy(arguments, self._results(record)),
        ]

    def _results(self, record: Any) -> list[str]:
        return _flat([self._define(result["%"], result["TT"]) for result in record.get("O", [])])

    def _define(self, number: int, declared: Any) -> list[str]:
        if declared and declared["#"] == "0.t_vec":
            variables = {f"%{number}.{i}": _variable(each) for i, each in enumerate(declared["D"])}
        else:
            variables = {f"%{number}": _variable(declared)}
        self.variables.update(variables)
        if number:
            self._values[number] = list(variables)
        return list(variables)

    def _define_named(self, result: Any, name: Any) -> str:
        self.variables[_name(name)] = _variable(result["TT"])
        self._values[result["%"]] = [name]
        return _name(name)


def _only_block(region: Any) -> Any:
    (block,) = region["blocks"] or [{"ops": []}]
    return block


def _name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"{name!r} is not a name")
    name.encode()  # JSON can spell a lone surrogate, which no ONNX file can hold.
    return name


def _flat(lists: list[list[str]]) -> list[str]:
    return [name for names in lists for name in names]


def _numbered(lists: list[list[str]]) -> dict[str, list[str]]:
    return {str(position): names for position, names in enumerate(lists) if names}


def _copy(sources: list[str], targets: list[str]) -> Op:
    if len(sources) != len(targets):
        raise ValueError(f"{len(sources)} values are passed where {len(targets)} are expected")
    return copy_op(sources, targets)


def _variable(declared: Any) -> Variable:
    if not declared or declared["#"] not in ("0.t_dtensor", "1.t_dense_tensor_array"):
        return Variable()
    element, sizes, *rest = declared["D"]
    dtype: np.dtype[Any] | None = DTYPES.get(_TYPE_NAMES.get(element["#"].removeprefix("0.t_"), -1))
    if declared["#"] != "0.t_dtensor":
        return Variable(dtype, is_array=True)
    if any(size > MAX_SIZE for size in sizes):
        raise ModelFileError("it declares a size that needs more than 64 bits")
    return Variable(dtype, tuple(None if size < 0 else int(size) for size in sizes), has_lod=bool(rest[1]))


def _attributes(records: Any) -> dict[str, Any]:
    return {_name(record["N"]): _attribute(record["AT"]) for record in records}


def _attribute(record: Any) -> Any:
    if "VD" in record:  # JSON has no infinity or NaN.
        return float(record["VD"])
    value = record.get("D")
    match record["#"]:
        case "0.a_array":
            return [_attribute(each) for each in value]
        case "1.a_dtype":
            return _DTYPE_CODES.get(value, value)
        case "1.a_scalar":
            return value[1]
    return value
