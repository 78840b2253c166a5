"""The graph that lowerings write to: it folds constants, shares repeated nodes and tracks LoD."""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import onnx
import onnx_ir as ir
from numpy.typing import ArrayLike, DTypeLike

from ort_detops.graph import Graph, Operand, Value

from .errors import InvalidOpError, UnsupportedError
from .folding import FOLDS, PARTIAL_FOLDS, Array, evaluate
from .kernel_types import KERNEL_TYPES, working_type
from .limits import MAX_RANK, MAX_SIZE, WorkLimit
from .no_ops import unchanged_operand
from .program import Variable

Dim: TypeAlias = int | str | None
END = MAX_SIZE

SMALL = 64  # Elements. Equal constants up to this size are one value.
_FOLD_GROWTH = 1 << 18  # Elements. A fold may make a constant this large from smaller ones.
_FOLD_BUDGET = 1 << 26  # Elements that all folds may go through, beyond some passes over the weights.
_PASSES_OVER_WEIGHTS = 32


def data(value: Value | None) -> Array | None:
    """The contents of a constant. An initializer that is also an input is none: a caller may feed it."""
    if value is None or value.is_graph_input():
        return None
    tensor = ir.convenience.get_const_tensor(value)
    return None if tensor is None else tensor.numpy()


def dtype(value: Value) -> np.dtype[Any]:
    if value.dtype is None:
        raise UnsupportedError("an operand's type is not known at export time")
    return value.dtype.numpy()


def dims(value: Value) -> list[Dim]:
    if value.shape is None:
        raise UnsupportedError("an operand's rank is not known at export time")
    return [dim if isinstance(dim, int) else dim.value for dim in value.shape]


def sizes(value: Value) -> list[int | None]:
    return [dim if isinstance(dim, int) else None for dim in dims(value)]


def rank(value: Value) -> int:
    return len(dims(value))


def product(some: Sequence[Dim]) -> int | None:
    """None unless every size is known."""
    known = [size for size in some if isinstance(size, int)]
    return math.prod(known) if len(known) == len(some) else None


def axis_of(axis: int, count: int) -> int:
    if not -max(count, 1) <= axis < max(count, 1):
        raise InvalidOpError(f"axis {axis} is out of range for rank {count}")
    return axis % max(count, 1)


def with_dims(value: Value, found: Sequence[Dim]) -> Value:
    """Fill in what ONNX's shape inference left open."""
    if len(found) > MAX_RANK:
        raise InvalidOpError(f"the rank {len(found)} is past the limit of {MAX_RANK}")
    if any(isinstance(size, int) and size > MAX_SIZE for size in found):
        raise InvalidOpError("it makes a size that needs more than 64 bits")
    known = [None] * len(found) if value.shape is None else dims(value)
    value.shape = ir.Shape([new if old is None else old for old, new in zip(known, found, strict=True)])
    return value


class OpenSizeError(UnsupportedError):
    """A lowering asked whether a size is 1, and only a branch at run time can tell."""

    def __init__(self, value: Value, axis: int) -> None:
        super().__init__(f"it depends on whether axis {axis} has the size 1")
        self.value, self.axis = value, axis


@dataclass
class _Shared:
    """What a graph and its subgraphs have in common."""

    constants: dict[Hashable, Value] = field(default_factory=dict)
    partial: dict[Value, Array] = field(default_factory=dict)
    fold_budget: int = _FOLD_BUDGET


class Builder(Graph):
    """Constants belong to no graph until `finishing` places those that are still in use.

    A LoD is tied to the symbol of a tensor's first dimension, so shape inference carries it through every op
    that keeps the rows.
    """

    def __init__(self, work_limit: WorkLimit, saved_by: str, name: str = "main") -> None:
        super().__init__(name)
        self.work_limit = work_limit
        self.saved_by = saved_by  # Such as "2.1.3". Paddle's releases sort as text.
        self.declared: Sequence[Variable] = ()  # What the file says of the current op's outputs.
        self.declared_operand = Variable()  # And of its first input.
        self.rounds_features = (
            True  # Whether PaddleSlim's simulated quantisation applies to more than weights.
        )
        self.has_guessed = False  # Whether `is_one` had to.
        self._ones: Mapping[tuple[Value, int], bool] | None = None
        self._shared = _Shared()
        self._made: ChainMap[Hashable, list[Value]] = ChainMap()
        self._counts: ChainMap[Dim, Value] = ChainMap()

    def subgraph(self, name: str) -> Builder:
        child = type(self)(self.work_limit, self.saved_by, self.unique_name(name))
        child.join(self)
        child._shared, child._made = self._shared, self._made.new_child()
        child._counts, child.rounds_features = self._counts.new_child(), self.rounds_features
        return child

    def plain(self) -> Graph:
        """The same model, without the caches that keep every folded constant alive."""
        graph = Graph()
        graph.join(self)
        graph.body = self.body
        return graph

    def reserve(self, names: Sequence[str]) -> None:
        """Keep generated names clear of these."""
        self._taken.update(names)

    def _claim(self, name: str) -> str:
        self._taken.add(name)
        return name

    # Constants

    def constant(self, data: ArrayLike, dtype: DTypeLike | None = None) -> Value:
        with np.errstate(all="ignore"):
            array = np.asarray(data) if dtype is None else np.asarray(data).astype(dtype, copy=False)
            if dtype is None and array.dtype == np.float64 and not hasattr(data, "dtype"):
                array = array.astype(np.float32)
        if array.size > SMALL:
            return _floating(self.unique_name("constant"), array)
        key = (array.dtype, array.shape, array.tobytes())
        if key not in self._shared.constants:
            self._shared.constants[key] = _floating(self.unique_name("constant"), array)
        return self._shared.constants[key]

    def parameter(self, name: str, array: Array) -> Value:
        self._shared.fold_budget += _PASSES_OVER_WEIGHTS * array.size
        return _floating(name, array)

    def known(self, vector: Value) -> list[int | None]:
        """The elements of a vector of sizes, as far as they are known."""
        if (partial := self._partial(vector)) is None:
            raise UnsupportedError("the length of a list of sizes is not known at export time")
        if (whole := data(vector)) is not None:
            return [int(size) for size in whole.flat]
        return [None if np.isnan(size) else int(size) for size in partial.flat]

    def _partial(self, value: Value) -> Array | None:
        if value in self._shared.partial:
            return self._shared.partial[value]
        count = None if value.shape is None else product(dims(value))
        if count is None or count > SMALL or dtype(value).kind != "i":
            return None
        whole = data(value)
        return np.full([size or 0 for size in sizes(value)], np.nan) if whole is None else whole.astype(float)

    def _remember(self, value: Value, partial: Array) -> Value:
        if not np.isnan(partial).any():
            return self.constant(partial, dtype(value))
        self._shared.partial[value] = partial
        return value

    # Nodes

    def ops(self, op_type: str, /, *inputs: Operand | None, outputs: int, **attrs: Any) -> list[Value]:
        """As in `Graph`, except that keywords must be attributes."""
        self.work_limit.spend(outputs + len(inputs) // 8)
        if op_type in ("Identity", "If", "Loop"):
            return super().ops(op_type, *inputs, outputs=outputs, **attrs)
        schema = onnx.defs.get_schema(op_type, self.opset)
        attrs = {name: value for name, value in attrs.items() if value is not None}
        if unknown := attrs.keys() - schema.attributes.keys():
            raise TypeError(f"{op_type} has no attribute {unknown.pop()}")
        values = self._as_values(schema, list(inputs))
        if op_type in KERNEL_TYPES and (results := self._in_working_type(schema, values, outputs, attrs)):
            return results
        if (same := unchanged_operand(op_type, values, attrs)) is not None:
            return [same]
        key = (op_type, outputs, repr(attrs), *values)
        if key not in self._made:
            results = super().ops(op_type, *values, outputs=outputs, **attrs)
            if op_type in FOLDS or op_type == "Shape":
                results = [self._fold(op_type, values, attrs, results[0])]
            self._made[key] = results
        return list(self._made[key])

    def _in_working_type(
        self, schema: onnx.defs.OpSchema, inputs: list[Value | None], outputs: int, attrs: dict[str, Any]
    ) -> list[Value] | None:
        """Emit the op between casts, if ONNX Runtime has no kernel for its operands' type."""
        position = 1 if schema.name == "Where" else 0  # That of the operand which decides the type.
        if (operand := inputs[position]) is None or operand.dtype is None:
            return None
        own = dtype(operand)
        if (working := working_type(schema.name, own)) == own:
            return None
        widened = [
            self.cast(each, working)
            if each is not None and index >= position and dtype(each) == own
            else each
            for index, each in enumerate(inputs)
        ]
        results = self.ops(schema.name, *widened, outputs=outputs, **attrs)
        keeps_type = [slot.type_str == schema.inputs[position].type_str for slot in schema.outputs]
        return [
            self.cast(each, own) if keeps else each for each, keeps in zip(results, keeps_type, strict=False)
        ]

    def _fold(self, op_type: str, inputs: list[Value | None], attrs: dict[str, Any], result: Value) -> Value:
        given = [value for value in inputs if value is not None]
        if op_type == "Shape":
            axes = slice(attrs.get("start"), attrs.get("end"))
            return self._remember(result, np.array(sizes(given[0])[axes], float))
        arrays = [array for value in given if (array := data(value)) is not None]
        count = None if result.shape is None else product(dims(result))
        if count is None:
            return result
        if len(arrays) == len(given):
            largest = max(array.size for array in arrays)
            if count > max(largest, _FOLD_GROWTH) or max(count, largest) > self._shared.fold_budget:
                return result
            self._shared.fold_budget -= max(count, largest)
            folded = evaluate(FOLDS[op_type], *map(data, inputs), **attrs)
            return self.constant(folded, dtype(result))
        if count > SMALL or dtype(result).kind != "i" or op_type not in (*PARTIAL_FOLDS, "Cast"):
            return result
        moved = len(given) if op_type in ("Add", "Concat", "Mul", "Sub") else 1
        operands = [*map(self._partial, given[:moved]), *map(data, given[moved:])]
        if any(operand is None for operand in operands):
            return result
        partial = operands[0] if op_type == "Cast" else evaluate(PARTIAL_FOLDS[op_type], *operands, **attrs)
        return self._remember(result, np.asarray(partial))

    # Sizes that decide a rank

    def declares_same_rank(self) -> bool:
        """Whether the result is declared with the first input's rank. After a squeeze both may be off."""
        return len(self.declared[0].shape or ()) == len(self.declared_operand.shape or ())

    def is_one(self, x: Value, axis: int, *, guess: bool) -> bool:
        """Whether an axis has the size 1. If that is open, `open_ranks` may come back for both answers."""
        if (size := sizes(x)[axis]) is not None:
            return size == 1
        if self._ones is None:
            self.has_guessed = True
            return guess
        if (x, axis) not in self._ones:
            raise OpenSizeError(x, axis)
        return self._ones[x, axis]

    def forget_nodes(self) -> None:
        """Stop sharing the nodes made so far. A branch must not use one that only suits a guess."""
        self._made.clear()

    @contextmanager
    def deciding(self, ones: Mapping[tuple[Value, int], bool]) -> Iterator[None]:
        """In this block, `is_one` gives these answers, and raises OpenSizeError in place of a guess."""
        before, self._ones = self._ones, ones
        try:
            yield
        finally:
            self._ones = before

    # LoD

    def counts(self, value: Value) -> Value | None:
        """The rows in each image, if `value` carries a LoD."""
        return self._counts.get(dims(value)[0]) if value.shape else None

    def mark_ragged(self, value: Value, counts: Value) -> Value:
        """Give a LoD to a value that was just made, and to all that have the same rows."""
        if not isinstance(dims(value)[0], str):
            value.shape = ir.Shape([self.unique_name("rows"), *dims(value)[1:]])
        self._counts[dims(value)[0]] = counts
        return value

    def with_rows(self, value: Value, rows: Dim) -> Value:
        """The same tensor, known to have these rows."""
        if dims(value)[0] == rows:
            return value
        same = self.op("Identity", value)
        same.shape = ir.Shape([rows, *dims(value)[1:]])
        return same

    # Shorthands that keep ranks and sizes known

    def cast(self, x: Operand, to: DTypeLike) -> Value:
        if not isinstance(x, Value):
            return self.constant(x, to)
        return x if dtype(x) == to else self.op("Cast", x, to=int(ir.DataType.from_numpy(np.dtype(to))))

    def scalar(self, x: Operand, to: DTypeLike) -> Value:
        return self.reshape(self.cast(x, to), [])

    def vector(self, *parts: Operand) -> Value:
        """Join numbers, lists and integer tensors into one int64 vector."""
        pieces = [self.cast(part, np.int64) for part in parts] or [self.constant([], np.int64)]
        pieces = [piece if rank(piece) == 1 else self.reshape(piece, [-1]) for piece in pieces]
        return self.concat(pieces, 0)

    def with_length(self, vector: Value, length: int) -> Value:
        """The same vector, known to have this length. A loop may have made its length unknown."""
        if sizes(vector) == [None]:
            return self.reshape(vector, [length])
        if sizes(vector) != [length]:
            raise InvalidOpError(f"it has a list of {sizes(vector)[0]} numbers where {length} are needed")
        return vector

    def result_shape(self, shape: Value) -> Value:
        """A vector of sizes, known to be as long as the declared rank of the current op's result."""
        declared = self.declared[0].shape
        return shape if sizes(shape) != [None] or declared is None else self.with_length(shape, len(declared))

    def concat(self, xs: Sequence[Value], axis: int) -> Value:
        return xs[0] if len(xs) == 1 else self.op("Concat", *xs, axis=axis)

    def shape(self, x: Value, start: int = 0, end: int = END) -> Value:
        return self.slice(self.op("Shape", x), [0], [start], [end])

    def size(self, x: Value, axis: int) -> Value:
        """One dimension, as a scalar."""
        return self.op("Gather", self.op("Shape", x), axis)

    def slice(
        self, x: Value, axes: Sequence[int], starts: Operand, ends: Operand, steps: Operand | None = None
    ) -> Value:
        if axes and not rank(x):
            raise InvalidOpError("a scalar cannot be sliced")
        axes = [axis_of(axis, rank(x)) for axis in axes]
        if len(set(axes)) < len(axes):
            raise InvalidOpError(f"it slices the axes {axes}, one of them twice")
        steps = [1] * len(axes) if steps is None else steps
        starts, ends, steps = (
            self.with_length(self.vector(each), len(axes)) for each in (starts, ends, steps)
        )
        spans = list(zip(axes, self.known(starts), self.known(ends), self.known(steps), strict=True))
        cut = [
            axis
            for axis, start, end, step in spans
            if (start, step) != (0, 1) or end is None or end < (sizes(x)[axis] or 2**31 - 1)
        ]
        if not cut:
            return x
        found = dims(x)
        for axis, start, end, step in spans:
            if axis in cut:
                size = sizes(x)[axis]
                is_known = size is not None and None not in (start, end) and (step or 0) > 0
                found[axis] = len(range(size or 0)[start:end:step]) if is_known else None
        return with_dims(self.op("Slice", x, starts, ends, self.vector(axes), steps), found)

    def reshape(self, x: Value, shape: Operand) -> Value:
        """0 copies a dimension and -1 takes what is left, as in Paddle."""
        shape, old = self.vector(shape), dims(x)
        wanted = self.known(shape)
        if 0 in wanted[len(old) :]:
            raise InvalidOpError(f"its shape {wanted} copies a size that an input of rank {len(old)} lacks")
        if wanted.count(None) == 1 and -1 not in wanted and 0 not in wanted:
            wanted[wanted.index(None)] = -1
        found: list[Dim] = [old[i] if size == 0 else size for i, size in enumerate(wanted)]
        if -1 in wanted:
            rest = wanted.index(-1)
            have = [dim for i, dim in enumerate(old) if i >= len(wanted) or wanted[i] != 0]
            others = product([size for size in wanted if size not in (0, -1)])
            fixed = math.prod(dim for dim in have if isinstance(dim, int))
            free = [dim for dim in have if not isinstance(dim, int)]
            found[rest] = free[0] if len(free) == 1 and fixed == others else None
            if others and not free and fixed:  # Spelt out, it also works when a copied dimension is 0.
                found[rest] = wanted[rest] = fixed // others
        if found == old and None not in found:
            return x
        return with_dims(
            self.op("Reshape", x, shape if None in wanted else np.array(wanted, np.int64)), found
        )

    def merge_axes(self, x: Value, start: int, end: int) -> Value:
        """Flatten the axes from `start` up to but excluding `end` into one."""
        if not 0 <= start <= end <= rank(x):
            raise InvalidOpError(f"axes {start} to {end} are out of range for rank {rank(x)}")
        if end - start == 1:
            return x
        old = dims(x)
        merged = product(old[start:end])
        if end == len(old) and merged:
            return self.reshape(x, [0] * start + [merged])
        if start == 0 and product(old[end:]):
            return self.reshape(x, self.vector(-1, self.shape(x, end)))
        size = merged or self.op("ReduceProd", self.shape(x, start, end), keepdims=1)
        shape = self.vector(self.shape(x, 0, start), size, self.shape(x, end))
        return with_dims(self.op("Reshape", x, shape, allowzero=1), [*old[:start], merged, *old[end:]])

    def unsqueeze(self, x: Value, *axes: int) -> Value:
        return self._undoing("Unsqueeze", "Squeeze", x, axes)

    def squeeze(self, x: Value, *axes: int) -> Value:
        # ONNX Runtime may learn a size as it loads, and then refuses a Squeeze even in a branch not taken.
        if any((x, axis) in (self._ones or ()) for axis in axes):
            for axis in sorted(axes, reverse=True):
                x = self.op("Gather", x, 0, axis=axis)
            return x
        return self._undoing("Squeeze", "Unsqueeze", x, axes)

    def _undoing(self, op_type: str, inverse: str, x: Value, axes: Sequence[int]) -> Value:
        if not axes:
            return x
        listed, node = self.constant(axes, np.int64), x.producer()
        if node is not None and node.op_type == inverse and listed in node.inputs[1:] and node.inputs[0]:
            return node.inputs[0]
        return self.op(op_type, x, listed)

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        if (
            (node := x.producer())
            and node.op_type == "Transpose"
            and "perm" in node.attributes
            and node.inputs[0]
        ):
            x, order = node.inputs[0], [node.attributes["perm"].as_ints()[axis] for axis in order]
        return x if list(order) == list(range(rank(x))) else self.op("Transpose", x, perm=list(order))

    def along(self, x: Value, axis: int, count: int) -> Value:
        """Shape a vector so that it broadcasts along `axis` of a tensor with `count` axes."""
        return self.reshape(x, [-1] + [1] * (count - 1 - axis_of(axis, count)))

    def expand(self, x: Value, shape: Operand) -> Value:
        shape = self.vector(shape)
        wanted = self.known(shape)
        count = max(len(wanted), rank(x))
        pairs = zip([1] * (count - rank(x)) + dims(x), [1] * (count - len(wanted)) + wanted, strict=True)
        found = [old if new == 1 or (isinstance(old, int) and old != 1) else new for old, new in pairs]
        if None not in wanted and found == dims(x) and None not in found:
            return x
        if 0 in wanted and len(wanted) <= rank(x):  # ONNX Runtime drops an Expand that grows no axis.
            emptied = [axis - len(wanted) for axis, size in enumerate(wanted) if size == 0]
            x = self.slice(x, emptied, [0] * len(emptied), [0] * len(emptied))
        return with_dims(self.op("Expand", x, shape), found)

    def expand_like(self, x: Value, other: Value) -> Value:
        if rank(other) < rank(x):
            raise InvalidOpError(f"its target has rank {rank(other)}, for an input of rank {rank(x)}")
        return with_dims(self.expand(x, self.shape(other)), dims(other))

    def arange(self, count: Operand) -> Value:
        return with_dims(self.op("Range", 0, self.scalar(count, np.int64), 1), [None])

    def where(self, condition: Value, x: Operand, y: Operand) -> Value:
        return self.op("Where", condition, x, y)


def _floating(name: str, array: Array) -> Value:
    tensor = ir.Tensor(array, name=name)
    return ir.val(name, tensor.dtype, ir.Shape(array.shape), const_value=tensor)
