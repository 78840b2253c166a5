"""Puts a model's pre-processing inside it: a photo goes in, and boxes in its pixels come out."""

import numpy as np
import onnx
import onnx_ir as ir

from ort_detops.graph import Graph, Value
from ort_detops.photos.decoding import LARGEST_FRACTION, TABLE_WIDTHS
from ort_detops.photos.feeding import declared_feeds, takes_photos
from ort_detops.photos.preprocessing import add_preprocessing
from ort_detops.photos.resampling import FLOAT
from ort_detops.recipe import Recipe, RecipeError
from ort_detops.serving.decoder import add_decoder


def with_preprocessing(model: onnx.ModelProto, *, decode: bool = False) -> onnx.ModelProto:
    """A copy of `model` that runs its stored recipe itself, on one photo of any size.

    Its only input is `pixels`: uint8, height x width x 3, RGB. With `decode` it is `encoded`, the bytes of a
    JPEG or PNG file as a uint8 vector, and the model needs `onnxruntime-extensions` to run.
    """
    g = Graph.from_model(model)
    replaced = [value for value in g.body.inputs if not value.is_initializer()]
    feeds = declared_feeds(model)
    if takes_photos(feeds):
        raise RecipeError("the model already has its pre-processing inside")
    if decode:
        pixels = add_decoder(g, g.input("encoded", np.uint8, ["bytes"]))
    else:
        pixels = g.input("pixels", np.uint8, ["height", "width", 3])
    prepared = add_preprocessing(g, pixels, Recipe.load(model) or Recipe(), feeds)
    for old, feed in zip(replaced, feeds, strict=True):
        new = prepared.feeds[feed.name]
        g.body.inputs.remove(old)
        old.replace_all_uses_with(new)
        new.shape = old.shape  # The runtime's optimisers go by declared sizes.
    table = next(filter(_is_table, g.body.outputs), None)
    if prepared.frame is not None and table is not None:
        moved = _in_photo_pixels(g, table, prepared.frame)
        g.body.outputs[g.body.outputs.index(table)] = moved
        moved.shape, moved.name, table.name = table.shape, table.name, moved.name
    g.body.sort()
    return g.model()


def _is_table(value: Value) -> bool:
    sizes = list(value.shape or ())
    return value.dtype == ir.DataType.FLOAT and len(sizes) == 2 and sizes[1] in TABLE_WIDTHS


def _in_photo_pixels(g: Graph, table: Value, frame: Value) -> Value:
    """`photos.decoding.in_photo_pixels`, as nodes."""
    width = table.shape[1] if table.shape else 0
    assert isinstance(width, int)
    head, points = g.ops("Split", table, split=[2, width - 2], axis=1, outputs=2)
    xy = g.op("Cast", g.op("Gather", frame, [1, 0] * (width // 2 - 1), axis=1), to=FLOAT)
    size, scale, offset = (g.op("Gather", xy, row) for row in range(3))
    rows = g.op("Pad", table, [0, 0, 1, 0])  # Old runtimes can't reduce zero rows.
    largest = g.op("ReduceMax", g.op("Slice", rows, [2], [width], [1]), axes=[1], keepdims=0)
    votes = g.op("Where", g.op("Greater", largest, LARGEST_FRACTION), 1.0, -1.0)
    counted = g.op("Where", g.op("Greater", g.op("Gather", rows, 1, axis=1), 0.0), votes, 0.0)
    unit = g.op("Where", g.op("Less", g.op("ReduceSum", counted), 0.0), size, 1.0)
    return g.op("Concat", head, g.op("Div", g.op("Sub", g.op("Mul", points, unit), offset), scale), axis=1)
