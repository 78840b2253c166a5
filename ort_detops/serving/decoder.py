"""Nodes that turn a JPEG or PNG file into upright RGB pixels, around onnxruntime-extensions' decoder."""

from collections.abc import Callable

import numpy as np
import onnx_ir as ir

from ort_detops import ops
from ort_detops.graph import Graph, Value
from ort_detops.photos.resampling import FLOAT
from ort_detops.session import EXTENSIONS_DOMAIN

# For each EXIF orientation from 1: the step along the rows and the columns, after any transposing.
_STEPS = np.array([[1, 1], [1, -1], [-1, -1], [-1, 1], [1, 1], [1, -1], [-1, -1], [-1, 1]])
_FIRST_TRANSPOSED = 5
_FAR = 2**30


def add_decoder(g: Graph, encoded: Value) -> Value:
    checked, orientation = ops.check_image(g, encoded)
    # The default, BGR, swaps channels past the end of a grey picture.
    attributes = {"color_space": ir.AttrString("color_space", "rgb")}
    node = g.new_node(EXTENSIONS_DOMAIN, "DecodeImage", [checked], attributes, outputs=1)
    g.ir_model.opset_imports[EXTENSIONS_DOMAIN] = 1
    g.body.append(node)
    (pixels,) = node.outputs
    pixels.type, pixels.shape = ir.TensorType(ir.DataType.UINT8), ir.Shape([None] * 3)

    channels = g.op("Shape", pixels, start=2)
    pixels = _when(g, g.op("Equal", channels, 1), pixels, lambda b, x: b.op("Concat", x, x, x, axis=2))
    pixels = _when(g, g.op("Equal", channels, 4), pixels, _from_inks)
    turned = g.op("GreaterOrEqual", orientation, _FIRST_TRANSPOSED)
    pixels = _when(g, turned, pixels, lambda b, x: b.op("Transpose", x, perm=[1, 0, 2]))
    steps = g.op("Reshape", g.op("Gather", _STEPS, g.op("Sub", orientation, 1)), [2])
    pixels = g.op("Slice", pixels, g.op("Min", steps, 0), g.op("Mul", steps, _FAR), [0, 1], steps)
    pixels.shape = ir.Shape([g.unique_name("height"), g.unique_name("width"), 3])
    return pixels


def _when(g: Graph, condition: Value, pixels: Value, change: Callable[[Graph, Value], Value]) -> Value:
    then, otherwise = g.subgraph("then"), g.subgraph("else")
    for branch, result in ((then, change(then, pixels)), (otherwise, pixels)):
        branch.output(g.unique_name("pixels"), result).shape = ir.Shape([None] * 3)
    return g.op("If", condition, then_branch=then, else_branch=otherwise)


def _from_inks(g: Graph, pixels: Value) -> Value:
    """Convert CMYK to RGB. JPEG stores CMYK inverted, so that 255 is no ink."""
    colours, black = g.ops("Split", g.op("Cast", pixels, to=FLOAT), split=[3, 1], axis=2, outputs=2)
    return g.op("Cast", g.op("Round", g.op("Div", g.op("Mul", colours, black), 255.0)), to=ir.DataType.UINT8)
