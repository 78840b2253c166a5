"""Loops that a lowering needs for itself, as opposed to those of the Paddle graph."""

from collections.abc import Callable

import numpy as np

from ort_detops.graph import Value

from .builder import Builder, data, dims, dtype, with_dims

_MAX_UNROLLED = 16


def repeat(g: Builder, count: Value, state: Value, step: Callable[[Builder, Value, Value], Value]) -> Value:
    """Apply `step(g, turn, state)` `count` times. It must keep the state's shape."""
    if (known := data(count)) is not None and known <= _MAX_UNROLLED:
        for turn in range(int(known)):
            state = with_dims(step(g, g.constant(turn), state), dims(state))
        return state
    body = g.subgraph("repeat")
    turn_number = body.input(g.unique_name("iteration"), np.int64, [])
    body.output(g.unique_name("going"), body.input(g.unique_name("going"), np.bool_, []))
    carried = body.input(g.unique_name("state"), dtype(state), dims(state))
    body.output(g.unique_name("state"), with_dims(step(body, turn_number, carried), dims(state)))
    return with_dims(g.op("Loop", count, True, state, body=body), dims(state))
