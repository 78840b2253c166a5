"""Ops that give back a value which the graph already has.

ONNX Runtime removes them too, but loses the value if a branch or a loop reads it.
"""

from typing import Any

import numpy as np
import onnx_ir as ir

from ort_detops.graph import Value

_NEUTRAL = {"Add": 0, "Sub": 0, "Mul": 1, "Div": 1}


def unchanged_operand(op_type: str, inputs: list[Value | None], attrs: dict[str, Any]) -> Value | None:
    """The value that this op would only repeat, if any."""
    given = [each for each in inputs if each is not None]
    if op_type == "Cast":
        return _before_widening(given[0], ir.DataType(attrs["to"]))
    if op_type in _NEUTRAL and _is_whole_number(given[1], _NEUTRAL[op_type]):
        return given[0]
    if op_type in ("Add", "Mul") and _is_whole_number(given[0], _NEUTRAL[op_type]):
        return given[1]
    return None


def _before_widening(x: Value, to: ir.DataType) -> Value | None:
    """What `x` was cast from, if that has the type `to` and lost nothing."""
    node = x.producer()
    if node is None or node.op_type != "Cast" or (source := node.inputs[0]) is None or x.dtype is None:
        return None
    is_wider = to == ir.DataType.BOOL or (
        to.itemsize < x.dtype.itemsize and np.can_cast(to.numpy(), x.dtype.numpy())
    )
    return source if source.dtype == to and is_wider else None


def _is_whole_number(value: Value, number: int) -> bool:
    """Floats are left alone, since -0 + 0 is +0."""
    tensor = value.const_value
    return tensor is not None and not tensor.shape and tensor.dtype.is_integer() and tensor.numpy() == number
