"""Standard ops that ONNX Runtime's CPU provider runs slowly, and equal ones that it runs fast."""

import numpy as np
import onnx_ir as ir

from ort_detops.graph import Value

from .draft import Draft
from .matching import attribute, constant, integers, made_by, operand, optional, origin
from .rule import rule

_CHANNEL_BLOCK = 16  # The provider computes output channels in blocks of up to this many.
_FEWEST_TAPS = 9  # A filter smaller than 3 x 3 is left as it is.


@rule("Softmax", does="Softmax along an inner axis -> its formula")
def inner_softmax(g: Draft, node: ir.Node) -> list[Value] | None:
    """Spell Softmax out. The op transposes there and back, and then takes short rows one at a time."""
    x, axis = operand(node, 0), attribute(node, "axis", -1)
    if x.shape is None or x.dtype != ir.DataType.FLOAT or axis in (-1, len(x.shape) - 1):
        return None
    if not all(isinstance(size, int) and size > 0 for size in x.shape[axis:]):
        return None
    powers = g.op("Exp", g.op("Sub", x, g.op("ReduceMax", x, axes=[axis])))
    return [g.op("Div", powers, g.op("ReduceSum", powers, axes=[axis]))]


@rule("Conv", does="Conv with one filter -> depthwise Conv, sum")
def single_filter(g: Draft, node: ir.Node) -> list[Value] | None:
    """Convolve each channel by itself and add them up. One filter costs as much as a whole block of them."""
    weights = constant(operand(node, 1))
    if weights is None or weights.dtype != np.float32 or weights.ndim != 4 or len(weights) != 1:
        return None
    _, channels, height, width = weights.shape
    if channels % _CHANNEL_BLOCK or height * width < _FEWEST_TAPS:
        return None
    geometry = {name: each.value for name, each in node.attributes.items()} | {"group": channels}
    terms = g.op("Conv", operand(node, 0), weights.reshape(channels, 1, height, width), **geometry)
    return [g.op("Conv", terms, np.ones((1, channels, 1, 1), np.float32), optional(node, 2))]


@rule("GridSample", does="GridSample on a grid of rows and columns -> two MatMuls")
def separable_sampling(g: Draft, node: ir.Node) -> list[Value] | None:
    """Blend the columns and then the rows, so that the grid is never made.

    Mask R-CNN pastes each mask with a grid that holds two floats for every pixel of the photo.
    """
    x, grid = operand(node, 0), made_by(operand(node, 1), "Concat")
    method = attribute(node, "mode", "bilinear"), attribute(node, "padding_mode", "zeros")
    if method != ("bilinear", "zeros") or x.dtype != ir.DataType.FLOAT or not grid or len(grid.inputs) != 2:
        return None
    across, down = _repeated(operand(grid, 0), along=1), _repeated(operand(grid, 1), along=2)
    if not across or not down or origin(operand(across, 1)) is not origin(operand(down, 1)):
        return None
    if attribute(grid, "axis") not in (3, -1) or operand(across, 1).shape != ir.Shape([3]):
        return None
    aligned, sizes = bool(attribute(node, "align_corners", 0)), operand(across, 1)
    columns = g.op("Expand", operand(across, 0), g.op("Where", np.array([False, True, False]), 1, sizes))
    rows = g.op("Expand", operand(down, 0), g.op("Where", np.array([False, False, True]), 1, sizes))
    stretched = g.op("MatMul", x, _blend_weights(g, columns, x, 3, aligned))
    return [g.op("MatMul", _blend_weights(g, rows, x, 2, aligned), stretched)]


def _repeated(coordinates: Value, along: int) -> ir.Node | None:
    """The Expand that repeats one row or column of coordinates."""
    last = made_by(coordinates, "Unsqueeze")
    expand = (
        made_by(operand(last, 0), "Expand") if last and integers(last, "axes", 1) in ([3], [-1]) else None
    )
    shape = None if expand is None else operand(expand, 0).shape
    return expand if shape is not None and len(shape) == 3 and shape[along] == 1 else None


def _blend_weights(g: Draft, places: Value, x: Value, axis: int, aligned: bool) -> Value:
    """How much each cell along `axis` of `x` gives to each of `places`, which run from -1 to 1."""
    size = g.cast(g.size(x, axis), np.float32)
    shares = g.op("Mul", g.op("Add", g.unsqueeze(places, 1), 1.0), 0.5)
    in_cells = (
        g.op("Mul", shares, g.op("Sub", size, 1.0))
        if aligned
        else g.op("Sub", g.op("Mul", shares, size), 0.5)
    )
    cells = g.unsqueeze(g.op("Range", 0.0, size, 1.0), 1 if axis == 3 else 0)
    return g.op("Relu", g.op("Sub", 1.0, g.op("Abs", g.op("Sub", in_cells, cells))))
