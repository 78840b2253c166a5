"""Walk a program in order, keeping track of the ONNX value that each variable holds."""

from __future__ import annotations

from collections import ChainMap
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import onnx_ir as ir

from ort_detops.errors import BuildError
from ort_detops.graph import Value

from . import lowerings  # noqa: F401 (fills the registry)
from .arrays import TensorArray, TensorType, conform, untyped_elements
from .builder import Builder, OpenSizeError, data, dims
from .errors import InvalidOpError, ModelFileError, UnsupportedError, reporting_bugs
from .finishing import discard
from .program import COPY, IF, WHILE, Op, Program, Variable, walk
from .registry import find_lowering

Content: TypeAlias = Value | TensorArray

_MAX_UNROLLED = 16  # Iterations of a loop whose condition is known at export time.
_MAX_TRIALS = 8  # Passes over a loop's body, until the types of its variables settle.


@dataclass(frozen=True)
class _Passed:
    """The type of a variable that crosses the boundary of a branch or a loop."""

    tensor: TensorType
    is_array: bool

    @staticmethod
    def covering(*contents: Content | None, besides: _Passed | None = None) -> _Passed | None:
        """None if there is nothing to pass: no value yet, or arrays that stay empty."""
        arrays = [each for each in contents if isinstance(each, TensorArray)]
        types = [each.element for each in arrays if each.element]
        if not arrays:
            types = [TensorType.of(each) for each in contents if isinstance(each, Value)]
        if besides:
            types.append(besides.tensor)
        if not types:
            return None
        common = types[0]
        for other in types[1:]:
            common = common.common(other)
        return _Passed(common, bool(arrays))

    def send(self, g: Builder, content: Content | None) -> Value:
        if self.is_array:
            array = content if isinstance(content, TensorArray) else TensorArray()
            return array.as_sequence(g, self.tensor)
        if isinstance(content, Value):
            return conform(g, content, self.tensor)
        # It has no value on this path, so Paddle could not read it either.
        return self.tensor.zeros(g)

    def receive(self, value: Value) -> Content:
        value.type = ir.TensorType(ir.DataType.from_numpy(self.tensor.dtype))
        if self.is_array:
            value.type = ir.SequenceType(value.type)
            return TensorArray(untyped_elements(value), self.tensor)
        value.shape = ir.Shape(self.tensor.dims)
        return value


class Scope:
    """One ONNX graph, and the variables as they stand in it."""

    def __init__(self, g: Builder, variables: dict[str, Variable], contents: ChainMap[str, Content]) -> None:
        self.g, self._variables, self._contents = g, variables, contents

    def run(self, ops: list[Op]) -> None:
        for op in ops:
            self.g.work_limit.spend()
            try:
                with reporting_bugs(f"the {_describe(op)}"):
                    {COPY: self._copy, IF: self._if, WHILE: self._while}.get(op.type, self._lower)(op)
            except InvalidOpError as error:
                raise ModelFileError(f"The graph's {_describe(op)} is not valid: {error}.") from None

    def read(self, name: str) -> Content:
        if (content := self.find(name)) is None:
            raise InvalidOpError(f"it reads {name!r}, which has no value")
        return content

    def find(self, name: str) -> Content | None:
        if name in self._contents:
            return self._contents[name]
        return TensorArray() if self._variables.get(name, Variable()).is_array else None

    def _copy(self, op: Op) -> None:
        moved = zip(op.writes, map(self.find, op.reads), strict=True)
        self._contents.update({name: each for name, each in moved if each is not None})

    def _lower(self, op: Op) -> None:
        lowering = find_lowering(op.type)
        assert lowering is not None
        if op.type == "assign" and op.reads and self.find(op.reads[0]) is None:
            return  # Paddle copies variables that have no value yet.
        self.g.declared = [self._variables.get(name, Variable()) for name in op.writes]
        self.g.declared_operand = self._variables.get(
            next(iter(op.inputs.get("X", op.reads)), ""), Variable()
        )
        try:
            written = lowering.apply(self.g, op, self.read)
        except OpenSizeError:
            raise
        except UnsupportedError as error:
            raise UnsupportedError(f"Cannot export the {_describe(op)}: {error}.") from None
        except BuildError as error:  # The op's operands failed ONNX's checks, or those of our own ops.
            raise ModelFileError(
                f"Cannot export the {_describe(op)}, whose operands do not fit together: {error}. If Paddle "
                "runs this model, that is a bug in ort-detops: please report it."
            ) from None
        # Before Paddle 2.5 there were no scalars: the same ops gave the shape [1]. Later, what is declared
        # holds unless a squeeze has dropped more axes than the graph expects.
        is_old = self.g.saved_by < "2.5"
        is_as_declared = is_old or not any(map(self._has_lost_axes, op.reads))
        for name, content in written.items():
            if isinstance(content, Value) and not dims(content):
                declared = self._variables.get(name, Variable()).shape
                if (declared == (1,) and is_as_declared) or (declared == (None,) and is_old):
                    content = self.g.unsqueeze(content, 0)
            if name:
                self._contents[name] = content

    def _has_lost_axes(self, name: str) -> bool:
        content, declared = self.find(name), self._variables.get(name, Variable()).shape
        return (
            isinstance(content, Value)
            and content.shape is not None
            and len(content.shape) < len(declared or ())
        )

    def _nested(self, name: str) -> Scope:
        return Scope(self.g.subgraph(name), self._variables, self._contents.new_child())

    def _condition(self, op: Op) -> Value:
        value = self.read(op.reads[0])
        if not isinstance(value, Value):
            raise InvalidOpError("its condition is not a tensor")
        if op.attrs.get("tests_size"):
            return self.g.op("Greater", self.g.op("Size", value), 0)
        return self.g.scalar(value, np.bool_)

    def _output(self, value: Value) -> None:
        result = self.g.output(self.g.unique_name("result"), value)
        if isinstance(result.type, ir.SequenceType):
            untyped_elements(result)

    def _if(self, op: Op) -> None:
        condition = self._condition(op)
        if (known := data(condition)) is not None:
            return self.run(op.blocks[0 if known else 1])
        branches = [self._nested("then"), self._nested("else")]
        for branch, ops in zip(branches, op.blocks, strict=True):
            branch.run(ops)

        passed: dict[str, _Passed] = {}
        counts: dict[str, list[Value | None]] = {}
        for name in op.writes:
            contents = [branch.find(name) for branch in branches]
            if not (kind := _Passed.covering(*contents)):
                continue
            if not kind.is_array and None in contents:  # The other path's sizes mean nothing outside it.
                sizes = tuple(dim if isinstance(dim, int) else None for dim in kind.tensor.dims)
                kind = _Passed(TensorType(kind.tensor.dtype, sizes), False)
            passed[name] = kind
            sent = [kind.send(branch.g, each) for branch, each in zip(branches, contents, strict=True)]
            lods = [branch.g.counts(value) for branch, value in zip(branches, sent, strict=True)]
            if None not in lods and lods[0] is not lods[1]:
                counts[name] = lods
            for branch, value in zip(branches, sent, strict=True):
                branch._output(value)
        if not passed:
            return None
        for lods in counts.values():
            for branch, lod in zip(branches, lods, strict=True):
                assert lod is not None
                branch._output(branch.g.cast(lod, np.int32))

        then, otherwise = (branch.g for branch in branches)
        count = len(passed) + len(counts)
        results = self.g.ops("If", condition, outputs=count, then_branch=then, else_branch=otherwise)
        values = dict(zip(passed, results, strict=False))
        self._contents.update({name: kind.receive(values[name]) for name, kind in passed.items()})
        for name, lod in zip(counts, results[len(passed) :], strict=True):
            self.g.mark_ragged(values[name], lod)
        return None

    def _while(self, op: Op) -> None:
        for _ in range(_MAX_UNROLLED):
            if (known := data(self._condition(op))) is None:
                break
            if not known:
                return
            self.run(op.blocks[0])

        # Lower the body with the types that the variables enter with, and again if it widens them.
        passed = {name: kind for name in op.writes if (kind := _Passed.covering(self.find(name)))}
        for _ in range(_MAX_TRIALS):
            body = self._loop_body(op, passed)
            found = {n: _Passed.covering(body.find(n), besides=passed.get(n)) for n in op.writes}
            widened = {name: kind for name, kind in found.items() if kind}
            if widened == passed:
                break
            discard(body.g.body)
            passed = {name: self._forget_inner_sizes(name, kind) for name, kind in widened.items()}
        else:
            raise UnsupportedError("Cannot export a loop whose variables keep changing their rank or type.")

        body._output(body._condition(op))
        for name, kind in passed.items():
            body._output(kind.send(body.g, body.find(name)))
        initial = [kind.send(self.g, self.find(name)) for name, kind in passed.items()]
        results = self.g.ops("Loop", None, self._condition(op), *initial, outputs=len(passed), body=body.g)
        for (name, kind), result in zip(passed.items(), results, strict=True):
            self._contents[name] = kind.receive(result)

    def _loop_body(self, op: Op, passed: dict[str, _Passed]) -> Scope:
        body = self._nested("loop")
        body.g.input(body.g.unique_name("iteration"), np.int64, [])
        body.g.input(body.g.unique_name("going"), np.bool_, [])
        for name, kind in passed.items():
            body._contents[name] = kind.receive(body.g.input(body.g.unique_name("state"), np.float32, None))
        body.run(op.blocks[0])
        return body

    def _forget_inner_sizes(self, name: str, kind: _Passed) -> _Passed:
        """A symbol made inside a loop's body names another size in each iteration."""
        entering = _Passed.covering(self.find(name))
        outer = entering.tensor.dims if entering else ()
        sizes = tuple(dim if isinstance(dim, int) or dim in outer else None for dim in kind.tensor.dims)
        return _Passed(TensorType(kind.tensor.dtype, sizes), kind.is_array)


def unsupported_ops(program: Program) -> tuple[str, ...]:
    """Each op that has no lowering, or has an input or attribute that its lowering would not honour."""
    found: set[str] = set()
    for op in walk(program.ops):
        if lowering := find_lowering(op.type):
            found.update(f"{op.type} with {objection}" for objection in lowering.objections(op))
        elif op.type not in (COPY, IF, WHILE):
            found.add(op.type)
    return tuple(sorted(found))


def _describe(op: Op) -> str:
    output = next(filter(None, op.writes), None)
    return f"{op.type} op" + (f" that writes {output!r:.80}" if output else "")
