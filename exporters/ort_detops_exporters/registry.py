"""How a lowering declares the ops that it serves, and how an op's arguments reach its parameters."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from ort_detops.graph import Value

from .arrays import TensorArray
from .builder import Builder, data, dtype
from .errors import InvalidOpError, UnsupportedError
from .limits import MAX_SIZE
from .program import DTYPES, Op

# What a keyword parameter can ask for. Each may come from an attribute or from a tensor. Those that are not
# values must be known at export time, as must `int`, `float`, `bool` and `str`.
Ints: TypeAlias = "list[int] | tuple[int, ...]"
Floats: TypeAlias = "list[float] | tuple[float, ...]"
DType: TypeAlias = "np.dtype[Any]"
Vector: TypeAlias = Value  # int64, of rank 1.
Scalar: TypeAlias = "Value | float"
Numbers: TypeAlias = "Value | list[float]"

_KEYWORD_KINDS = ("int", "float", "bool", "str", "Ints", "Floats", "DType", "Vector", "Scalar", "Numbers")
_OPERAND_TYPES = {
    "": ("Value", "TensorArray", "Value | TensorArray"),
    "?": ("Value | None",),
    "*": ("list[Value]",),
}
_NUMBER = re.compile(r"-?\d+\.?\d*(e[-+]?\d+)?")
_NOUNS = {Value: "tensor", TensorArray: "tensor array"}

# Attributes that choose a device or a library, or are notes left by a tool.
_HARMLESS = re.compile(
    r"use_(mkldnn|onednn|cudnn|gpudnn|quantizer|addto)|(mkldnn|onednn)_data_type|is_test|name|struct_name"
    r"|place|place_type|force_cpu|workspace_size_MB|exhaustive_search|[xy]_data_format|stop_gradient"
    r"|persistable|trainable|chunk_id|origin_id|is_inplace|op_\w+|@\w+@|fuse_brelu_threshold|force_fp32_output"
    r"|fuse_activation_scale"
    r"|Scale_\w+|scale_(x|y|out)|with_quant_attr|skip_quant|quantization_type|bit_length|enable_int8"
    r"|(activation|weight|quantize_weight)_bits|(out|\w*\d)_threshold|(Input|X|weight|.*_quant)_scale"
)

_F = TypeVar("_F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Lowering:
    """One spelling of an op."""

    function: Callable[..., Any]
    inputs: list[str]  # With their marks: "X", "Bias?", "X*".
    outputs: list[str]
    renames: dict[str, str]
    ignored: frozenset[str]
    operand_types: list[str]  # The annotation of each input's parameter.
    keywords: dict[str, inspect.Parameter]
    in_float32: bool

    def objections(self, op: Op) -> Iterator[str]:
        """What the op asks for that this lowering would not honour."""
        understood = {*self.keywords, *self.ignored}
        slots = {slot.rstrip("?*") for slot in self.inputs}
        for slot in op.inputs:
            if self.renames.get(slot, slot) not in understood | slots:
                yield f"input {slot}"
        for name, value in op.attrs.items():
            # Paddle adds an option switched off, so one that is off changes nothing.
            if value and self.renames.get(name, name) not in understood and not _HARMLESS.fullmatch(name):
                yield f"{name}={value!r:.40}"

    def apply(self, g: Builder, op: Op, read: Callable[[str], Any]) -> dict[str, Any]:
        """Emit the op, and return what its output variables now hold."""
        by_priority = sorted(op.inputs, key=lambda slot: [*self.renames, slot].index(slot), reverse=True)
        tensors = {self.renames.get(slot, slot): op.inputs[slot] for slot in by_priority}
        attrs = {self.renames.get(name, name): value for name, value in op.attrs.items()}
        operands = [
            _operand(slot, annotation, [*map(read, tensors.get(slot.rstrip("?*"), []))])
            for slot, annotation in zip(self.inputs, self.operand_types, strict=True)
        ]
        keywords = {}
        for name, parameter in self.keywords.items():
            kind = parameter.annotation.removesuffix(" | None")
            if name in tensors:
                keywords[name] = _from_tensors(g, name, kind, [*map(read, tensors[name])])
            elif name in attrs:
                keywords[name] = _from_attribute(g, name, kind, attrs[name])
            elif parameter.default is parameter.empty:
                raise InvalidOpError(f"it lacks the attribute {name}")

        is_narrowed = self.in_float32 and any(dtype(each) == np.float64 for each in _flat(operands))
        if is_narrowed:
            operands = _recast(g, operands, np.float64, np.float32)
        results = self.function(g, *operands, **keywords)
        results = results if isinstance(results, tuple) else (results,)
        if is_narrowed:
            results = _recast(g, results, np.float32, np.float64)
        written: dict[str, Any] = {}
        for position, (slot, result) in enumerate(zip(self.outputs, results, strict=False)):
            spellings = (*slot.rstrip("*").split("|"), str(position))
            names = next((op.outputs[each] for each in spellings if each in op.outputs), [])
            values = result if slot.endswith("*") else [result]
            if any(names) and len(names) != len(values):
                raise InvalidOpError(f"its output {spellings[0]} has {len(names)} tensors, not {len(values)}")
            written.update(zip(names, values, strict=False))
        for slot, names in op.outputs.items():
            # An op in test mode leaves its running statistics, which are inputs too, as they are.
            if any(name and name not in written and name not in op.reads for name in names):
                raise UnsupportedError(f"its output {slot} is not supported")
        return written


LOWERINGS: dict[str, Lowering] = {}


def lowers(
    names: str, slots: str, *, pir: str = "", renames: str = "", ignores: str = "", in_float32: bool = False
) -> Callable[[_F], _F]:
    """Register a function as the lowering of some ops.

    names:    The op types in protobuf graphs.
    slots:    "X Bias? -> Out*". The inputs fill the positional parameters, and the function returns the
              outputs, both in this order. "?" marks an optional slot, "*" a list and "|" two names.
    pir:      The op types in PIR. If their operands are not the slots, list them: "concat: X axis".
    renames:  "AxisTensor=axis": an input or attribute that fills a keyword of another name. An input
              wins over an attribute, and over the inputs listed after it.
    ignores:  Inputs and attributes that do not change the result. Any other that is left over is an error.
    in_float32: The function gets float32 for float64, which our kernels lack, and its results are cast back.
    """

    def register(function: _F) -> _F:
        inputs, outputs = (side.split() for side in slots.split("->"))
        signature = inspect.signature(function)
        parameters = signature.parameters.values()
        keywords = {each.name: each for each in parameters if each.kind is each.KEYWORD_ONLY}
        operand_types = [each.annotation for each in parameters if each.kind is not each.KEYWORD_ONLY][1:]
        renamed = dict(pair.split("=") for pair in renames.split())
        pir_names, _, operands = pir.partition(":")
        positions = {str(i): slot.rstrip("?*") for i, slot in enumerate(operands.split() or inputs)}
        spellings = dict.fromkeys(names.split(), renamed)
        spellings |= {f"pd_op.{name}": renamed | positions for name in pir_names.split()}
        ignored = frozenset(ignores.split())
        for name, table in spellings.items():
            lowering = Lowering(
                function, inputs, outputs, table, ignored, operand_types, keywords, in_float32
            )
            if mistakes := "; ".join(_mistakes(name, lowering, signature.return_annotation)):
                raise TypeError(f"the lowering {function.__name__} of {name}: {mistakes}")
            LOWERINGS[name] = lowering
        return function

    return register


def _mistakes(name: str, lowering: Lowering, returns: str) -> Iterator[str]:
    """Where a function's signature and its registration disagree."""
    if name in LOWERINGS:
        yield "the op already has a lowering"
    if len(lowering.operand_types) != len(lowering.inputs):
        yield f"it has {len(lowering.operand_types)} operands after `g`, for {len(lowering.inputs)} inputs"
    for slot, annotation in zip(lowering.inputs, lowering.operand_types, strict=False):
        allowed = _OPERAND_TYPES[slot[-1] if slot[-1] in "?*" else ""]
        if annotation not in allowed:
            yield f"the operand for {slot} must be annotated as {' or '.join(allowed)}"
    for keyword, parameter in lowering.keywords.items():
        if str(parameter.annotation).removesuffix(" | None") not in _KEYWORD_KINDS:
            yield f"the keyword {keyword} must be annotated as one of {', '.join(_KEYWORD_KINDS)}"
    takers = {*lowering.keywords, *lowering.ignored, *(slot.rstrip("?*") for slot in lowering.inputs)}
    for source, target in lowering.renames.items():
        if target not in takers:
            yield f"{source} is passed to {target}, which is no input or keyword"
    results = str(returns).removeprefix("tuple[").split(", ")
    if results[-1] != "...]" and len(results) != len(lowering.outputs):
        yield f"it returns {len(results)} results for {len(lowering.outputs)} outputs"


def find_lowering(op_type: str) -> Lowering | None:
    """PIR's in-place ops, whose names end in "_", share the lowering of their plain form."""
    return LOWERINGS.get(op_type) or LOWERINGS.get(op_type.removesuffix("_"))


def _flat(items: Sequence[Any]) -> list[Value]:
    """The tensors among operands, some of which are lists or absent."""
    return [
        each for item in items for each in (item if isinstance(item, list) else [item]) if each is not None
    ]


def _recast(g: Builder, item: Any, source: DTypeLike, target: DTypeLike) -> Any:
    if isinstance(item, list | tuple):
        return [_recast(g, each, source, target) for each in item]
    return g.cast(item, target) if item is not None and dtype(item) == source else item


def _operand(slot: str, annotation: str, values: list[Value | TensorArray]) -> Any:
    for value in values:
        if type(value).__name__ not in annotation:
            raise InvalidOpError(f"its input {slot.rstrip('?*')} cannot be a {_NOUNS[type(value)]}")
    if not values and "?" not in slot:
        raise InvalidOpError(f"it lacks the input {slot.rstrip('*')}")
    if "*" in slot:
        return values
    if len(values) > 1:
        raise InvalidOpError(f"its input {slot.rstrip('?')} has {len(values)} tensors")
    return values[0] if values else None


def _from_tensors(g: Builder, name: str, kind: str, values: list[Value | TensorArray]) -> Any:
    tensors = [value for value in values if isinstance(value, Value)]
    if len(tensors) < len(values):
        raise InvalidOpError(f"its {name} cannot be a tensor array")
    if kind == "Vector":  # In a list, each tensor holds one number, whatever its declared shape.
        return g.vector(*(tensors if len(tensors) == 1 else (g.reshape(each, [1]) for each in tensors)))
    arrays = [array for tensor in tensors if (array := data(tensor)) is not None and array.size <= 4096]
    if len(arrays) < len(values):
        if kind in ("Scalar", "Numbers"):
            return tensors[0]
        raise UnsupportedError(f"its {name} is computed at run time")
    numbers = [number for array in arrays for number in array.ravel().tolist()]
    return _from_attribute(g, name, kind, numbers)


def _from_attribute(g: Builder, name: str, kind: str, value: Any) -> Any:
    items = value if isinstance(value, list) else [value]
    wants_list = kind in ("Ints", "Floats", "Numbers", "Vector")
    if kind == "Scalar" and isinstance(value, str) and _NUMBER.fullmatch(value):  # As isclose saves them.
        items = [float(value)]
    allowed = str if kind == "str" else int | float
    if not all(isinstance(item, allowed) for item in items) or not (wants_list or len(items) == 1):
        raise InvalidOpError(f"its attribute {name} is {value!r:.60}")
    if kind in ("int", "Ints", "Vector") and not all(abs(item) <= MAX_SIZE + 1 for item in items):
        raise InvalidOpError(f"its attribute {name} is {value!r:.60}")
    match kind:
        case "Ints":
            return [int(item) for item in items]
        case "Vector":
            return g.constant([int(item) for item in items], np.int64)
        case "Floats" | "Numbers":
            return items
        case "DType":
            if items[0] not in DTYPES and items[0] not in (-1, 25):  # Both mean "not set".
                raise UnsupportedError(f"its {name} is the unsupported element type {items[0]}")
            return DTYPES.get(items[0])
        case "Scalar":
            return items[0]
    return {"int": int, "float": float, "bool": bool, "str": str}[kind](items[0])
