"""Decodes boxes that are measured from the cells of a feature map. Sizes are int64 pairs, height first."""

import math
from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from ort_detops.graph import Graph, Value


def cell_count(size: Sequence[int], stride: int) -> int:
    return math.prod(math.ceil(side / stride) for side in size)


def cell_places(g: Graph, input_size: Value, strides: Sequence[int]) -> tuple[Value, Value]:
    """For each cell of the levels, row by row: its column and row [M, 2], and its stride [M, 1]."""
    levels = []
    for stride in strides:
        grid = g.op("Div", g.op("Add", input_size, stride - 1), stride)
        numbers = g.op("Unsqueeze", g.op("Range", 0, g.op("ReduceProd", grid, keepdims=0), 1), axes=[1])
        x, y = (g.op(part, numbers, g.op("Gather", grid, 1)) for part in ("Mod", "Div"))
        levels.append(g.op("Concat", x, y, g.op("Expand", g.constant(stride), g.op("Shape", x)), axis=1))
    table = g.op("Cast", g.op("Concat", *levels, axis=0), to=ir.DataType.FLOAT)
    return g.op("Gather", table, [0, 1], axis=1), g.op("Gather", table, [2], axis=1)


def distance_boxes(g: Graph, logits: Value, bins: int, places: Value, strides: Value, offset: float) -> Value:
    """Each side lies at the mean of a distribution over whole cells, from `offset` into the box's cell."""
    chances = g.op("Softmax", g.op("Reshape", logits, [0, 0, 4, bins]), axis=3)
    distances = g.op("Squeeze", g.op("MatMul", chances, np.arange(bins, dtype=np.float32)[:, None]), axes=[3])
    origins = g.op("Add", g.op("Concat", places, places, axis=1), offset)
    return g.op("Mul", g.op("Add", origins, g.op("Mul", distances, [-1.0, -1.0, 1.0, 1.0])), strides)
