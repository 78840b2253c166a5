"""Ops of Paddle 1.x that read or set a LoD."""

from __future__ import annotations

import numpy as np

from ort_detops.graph import Value

from ..builder import END, Builder, dims, dtype
from ..errors import UnsupportedError
from ..registry import Ints, lowers


def row_owners(g: Builder, counts: Value) -> Value:
    """[2, 0, 1] gives [0, 0, 2]."""
    counts = g.cast(counts, np.int64)
    rows = g.unsqueeze(g.arange(g.op("ReduceSum", counts)), 1)
    is_past = g.op("GreaterOrEqual", rows, g.op("CumSum", counts, 0))
    return g.op("ReduceSum", g.cast(is_past, np.int64), [1], keepdims=0)


@lowers("lod_reset", "X Y? -> Out")
def lod_reset(g: Builder, x: Value, y: Value | None, *, target_lod: Ints = ()) -> Value:
    if y is not None and g.counts(y) is not None:
        return g.with_rows(x, dims(y)[0])
    if y is not None and dtype(y).kind == "f":
        raise UnsupportedError("the LoD of Y cannot be traced")
    offsets = g.cast(target_lod if y is None else g.reshape(y, [-1]), np.int32)
    counts = g.op("Sub", g.slice(offsets, [0], [1], [END]), g.slice(offsets, [0], [0], [-1]))
    return g.mark_ragged(g.with_rows(x, g.unique_name("rows")), counts)


@lowers("sequence_expand sequence_expand_as", "X Y -> Out")
def sequence_expand(g: Builder, x: Value, y: Value, *, ref_level: int = -1) -> Value:
    counts = g.counts(y)
    if counts is None or ref_level > 0 or g.counts(x) is not None:
        raise UnsupportedError("only an X without LoD and a Y with one level of it are supported")
    return g.with_rows(g.op("Gather", x, row_owners(g, counts)), dims(y)[0])
