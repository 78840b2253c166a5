"""Checks one use of an op against its declaration, and works out the shapes of its outputs."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from ort_detops.domain.declaration import (
    INT32_MAX,
    MAX_LIST_LENGTH,
    SAME,
    Attr,
    Dim,
    Input,
    OpDeclaration,
    Output,
)
from ort_detops.errors import BuildError

_FLOAT32_MAX = float(np.finfo(np.float32).max)


class TensorInfo(NamedTuple):
    """What is known of a tensor when the graph is built."""

    dtype: str | None
    shape: tuple[Dim, ...] | None


def checked_attrs(op: OpDeclaration, given: Mapping[str, Any]) -> dict[str, Any]:
    """The attributes as plain Python values, with lists as tuples."""
    checked = {}
    for attr in op.attrs:
        try:
            value = given[attr.name]
            checked[attr.name] = _checked_list(attr, value) if attr.is_list else _checked_item(attr, value)
        except BuildError as error:
            raise BuildError(f"{op.builder_name}: {attr.name} must {error}, got {value!r}") from None
    return checked


def _checked_list(attr: Attr, values: Any) -> tuple[Any, ...]:
    if isinstance(values, np.ndarray):
        values = values.tolist()
    if not isinstance(values, Sequence) or isinstance(values, str):
        raise BuildError("be a list")
    if attr.length is not None and len(values) != attr.length:
        raise BuildError(f"have {attr.length} values")
    if attr.default is None and not values:
        raise BuildError("not be empty")
    if len(values) > MAX_LIST_LENGTH:
        raise BuildError(f"have at most {MAX_LIST_LENGTH} values")
    return tuple(_checked_item(attr, value) for value in values)


def _checked_item(attr: Attr, value: Any) -> Any:
    if isinstance(attr.kind, tuple):
        if not isinstance(value, str) or value not in attr.kind:
            raise BuildError("be one of " + ", ".join(map(repr, attr.kind)))
        return value
    is_bool = isinstance(value, bool | np.bool_)
    if attr.kind is bool:
        if not is_bool:
            raise BuildError("be True or False")
        return bool(value)
    if is_bool or not isinstance(value, numbers.Integral if attr.kind is int else numbers.Real):
        raise BuildError("be a whole number" if attr.kind is int else "be a number")
    number: Any = int(value) if isinstance(value, numbers.Integral) else float(value)
    if isinstance(number, float) and not math.isfinite(number):
        raise BuildError("be finite")
    limit = INT32_MAX if attr.kind is int else _FLOAT32_MAX
    if number < (lowest := -limit if attr.min is None else attr.min):
        raise BuildError(f"be at least {lowest}")
    if number > (highest := limit if attr.max is None else attr.max):
        raise BuildError(f"be at most {highest}")
    if attr.positive and np.float32(number) <= 0:
        raise BuildError("be positive")
    return attr.kind(number)


class _Unknown(Exception):
    """An expression needs a size that is not known until the model runs."""


def _rank(tensor: TensorInfo) -> int:
    if tensor.shape is None:
        raise _Unknown
    return len(tensor.shape)


_FUNCTIONS = {"__builtins__": {}, "len": len, "rank": _rank, "given": lambda tensor: tensor is not None}


@cache
def _compiled(expression: str) -> CodeType:
    # Expressions come from the declarations in this package, never from a model or a user.
    return compile(expression, "<declaration>", "eval")


class CheckedCall:
    """An op's inputs and checked attributes. Raises BuildError if they don't suit the declaration."""

    def __init__(
        self,
        op: OpDeclaration,
        inputs: Mapping[str, TensorInfo | list[TensorInfo] | None],
        attrs: Mapping[str, Any],
    ) -> None:
        self._op = op
        self._known: dict[str, Any] = {**attrs, **inputs}
        self._symbols: dict[str, Dim] = {}
        self._sources: dict[str, str] = {}
        self._forms_known = True
        tensors = self._flatten(inputs)
        self._first = tensors[0][2]
        matched = [
            (label, tensor, self._form(spec, label, tensor, level)) for spec, label, tensor, level in tensors
        ]
        for label, tensor, form in matched:
            for token, dim in zip(form, tensor.shape or [None] * len(form), strict=False):
                if token.isidentifier():
                    self._bind(token, dim, label)
        for rule in op.rules:
            if self._evaluate(rule.condition) is False:
                raise self._error(f"{rule.message}; got {self._describe(rule.condition)}")
        for label, tensor, form in matched:
            self._check_sizes(label, tensor, form)

    def outputs(self, new_symbol: Callable[[str], str]) -> list[list[TensorInfo]]:
        """For each declared output, the type of its tensor or of each tensor in its list."""
        for size in self._op.sizes:
            if size.name not in self._symbols and not size.name.endswith("_l"):
                value = (
                    size.value(self._known) if callable(size.value) else self._evaluate(size.value or "None")
                )
                is_input_size = any(size.name in form for spec in self._op.inputs for form in spec.forms)
                if value is None or (is_input_size and not self._forms_known):
                    value = new_symbol(size.name)
                self._bind(size.name, value, "")
        return [
            [self._output(spec, new_symbol) for _ in range(self._evaluate(spec.list_length or "1"))]
            for spec in self._op.outputs
        ]

    def _output(self, spec: Output, new_symbol: Callable[[str], str]) -> TensorInfo:
        dtype = self._first.dtype if spec.types is SAME else spec.types.value[0]
        if self._op.output_shape is not None:
            shape = self._first.shape
            return TensorInfo(dtype, shape and tuple(self._op.output_shape(self._known, shape)))
        if self._op.output_form is not None:
            form = spec.forms[self._evaluate(self._op.output_form)]
        elif len(spec.forms) == 1:
            form = spec.forms[0]
        elif self._forms_known:
            form = next(f for f in spec.forms if all(t.isdigit() or t in self._symbols for t in f))
        else:
            return TensorInfo(dtype, None)
        dims = [new_symbol(t) if t.endswith("_l") else self._symbols.get(t, self._evaluate(t)) for t in form]
        return TensorInfo(dtype, tuple(dims))

    def _flatten(self, inputs: Mapping[str, Any]) -> list[tuple[Input, str, TensorInfo, int]]:
        lengths = {spec.name: len(inputs[spec.name]) for spec in self._op.inputs if spec.is_list}
        if len(set(lengths.values())) > 1 or 0 in lengths.values():
            found = ", ".join(f"{length} in {name}" for name, length in lengths.items())
            raise self._error(f"each list must have a tensor for every level, and at least one; got {found}")
        tensors = []
        for spec in self._op.inputs:
            given = inputs[spec.name]
            if spec.is_list:
                tensors += [(spec, f"{spec.name}[{i}]", tensor, i) for i, tensor in enumerate(given)]
            elif given is not None:
                tensors.append((spec, spec.name, given, 0))
            elif not spec.optional:
                raise self._error(f"{spec.name} is required")
        return tensors

    def _form(self, spec: Input, label: str, tensor: TensorInfo, level: int) -> list[str]:
        """The declared shape that applies to this tensor; empty if its rank is needed and unknown."""
        if tensor.dtype is not None and tensor.dtype not in spec.types.value:
            raise self._error(f"{label} must be {' or '.join(spec.types.value)}, got {tensor.dtype}")
        forms = spec.forms
        if spec.form_of is not None and (other := self._known[spec.form_of]).shape is not None:
            other_forms = next(item.forms for item in self._op.inputs if item.name == spec.form_of)
            forms = [
                f for f, o in zip(forms, other_forms, strict=True) if len(o) == len(other.shape)
            ] or forms
        if tensor.shape is not None:
            forms = [form for form in forms if len(form) == len(tensor.shape)]
            if not forms:
                wanted = " or ".join(f"[{', '.join(form)}]" for form in spec.forms)
                raise self._error(f"{label} must have shape {wanted}, got {list(tensor.shape)}")
        if len(forms) > 1:
            self._forms_known = False
            return []
        return [f"{token}{level}" if token.endswith("_l") else token for token in forms[0]]

    def _bind(self, symbol: str, dim: Dim, label: str) -> None:
        if symbol not in self._known:
            if dim is not None or symbol not in self._symbols:
                self._symbols[symbol] = dim
            if isinstance(dim, int):
                self._known[symbol], self._sources[symbol] = dim, label

    def _check_sizes(self, label: str, tensor: TensorInfo, form: list[str]) -> None:
        for token, dim in zip(form, tensor.shape or (), strict=False):
            wanted = self._evaluate(token)
            if isinstance(dim, int) and wanted is not None and dim != wanted:
                reason = f", where {self._describe(token)}" if not token.isdigit() else ""
                shape = list(tensor.shape or ())
                raise self._error(f"{label} must have shape [{', '.join(form)}]{reason}; got {shape}")

    def _evaluate(self, expression: str) -> Any:
        try:
            return eval(_compiled(expression), _FUNCTIONS, self._known)
        except (NameError, _Unknown):
            return None

    def _describe(self, expression: str) -> str:
        facts = []
        for name in _compiled(expression).co_names:
            value = self._known.get(name)
            if name in self._sources:
                facts.append(f"{name} = {value} (from {self._sources[name]})")
            elif isinstance(value, TensorInfo):
                facts.append(f"{name} of shape {list(value.shape) if value.shape is not None else 'unknown'}")
            elif isinstance(value, list):
                facts.append(f"{len(value)} {name}")
            elif name in self._known:
                facts.append(f"{name} = {value!r}")
        return ", ".join(facts)

    def _error(self, message: str) -> BuildError:
        return BuildError(f"{self._op.builder_name}: {message}")


# The names in version 0.1.
Call = CheckedCall
TensorType = TensorInfo
