"""Makes a rule of a function that spells one `ai.detops` op out in standard ops."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx_ir as ir

from ort_detops import ops
from ort_detops.domain import DOMAIN, OPS
from ort_detops.domain.declaration import FLOAT, FLOAT64, UINT8, Input
from ort_detops.graph import Value

from ...builder import dtype, with_dims
from ..draft import Draft
from ..matching import flattened, inputs_by_name, settings
from ..rule import CannotReplace, Rule
from .tensor import Tensor

_Formula: TypeAlias = Callable[..., Tensor | Sequence[Tensor]]


def expands(op_type: str) -> Callable[[_Formula], Rule]:
    """Make a rule of a function that takes the op's inputs and attributes by name, and returns its outputs.

    Like a kernel, it works in float32: it gets float32 and int64 tensors, and its results are converted.
    """
    declared = OPS[op_type]

    def make_rule(formula: _Formula) -> Rule:
        def build(g: Draft, node: ir.Node) -> list[Value]:
            inputs, attributes = inputs_by_name(node), settings(node)
            # The op's builder checks the node, which may come from any file, and tells its outputs' types.
            foretold = flattened(getattr(ops, declared.builder_name)(g, **inputs, **attributes))
            tensors = {spec.name: _as_tensors(g, spec, inputs[spec.name]) for spec in declared.inputs}
            attributes.pop("trust_counts", None)  # It speaks to CUDA alone.
            results = flattened(formula(**tensors, **attributes))
            return [result.cast(dtype(like)).value for result, like in zip(results, foretold, strict=True)]

        return _rule(op_type, build)

    return make_rule


def refuses(op_type: str, reason: str) -> Rule:
    """The rule for an op that has no expansion."""

    def build(g: Draft, node: ir.Node) -> list[Value]:
        raise CannotReplace(reason)

    return _rule(op_type, build)


def _rule(op_type: str, build: Callable[[Draft, ir.Node], list[Value]]) -> Rule:
    kind = f"{DOMAIN}.{op_type}"
    return Rule((kind,), f"{kind} -> standard ops", build)


def _as_tensors(g: Draft, spec: Input, given: Value | list[Value] | None) -> Any:
    if not isinstance(given, Value):
        return given and [_as_tensors(g, spec, value) for value in given]
    if given.shape is None and len(spec.forms) == 1:
        with_dims(given, [None] * len(spec.forms[0]))
    if spec.shape_only or spec.types in (UINT8, FLOAT64):
        return Tensor(g, given)
    return Tensor(g, given).cast(np.float32 if spec.types is FLOAT else np.int64)
