"""Makes a model's inputs from a photo: tensors, or pixels or bytes for a model that prepares its own."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from PIL import Image

from ort_detops.graph import Graph
from ort_detops.photos.decoding import Array, Frame
from ort_detops.photos.loading import Pixels
from ort_detops.photos.preprocessing import Feed, add_preprocessing
from ort_detops.recipe import Recipe, RecipeError
from ort_detops.running import run_by_name
from ort_detops.session import open_session

_PIXELS, _FRAME = "ai.detops.pixels", "ai.detops.frame"


def feeds_of(session: Any) -> list[Feed]:
    return [Feed(item.name, _element_type(item.type), item.shape) for item in session.get_inputs()]


def declared_feeds(model: onnx.ModelProto) -> list[Feed]:
    weights = {tensor.name for tensor in model.graph.initializer}
    types = {item.name: item.type.tensor_type for item in model.graph.input if item.name not in weights}
    return [
        Feed(name, tensor.elem_type, [dim.dim_value or None for dim in tensor.shape.dim])
        for name, tensor in types.items()
    ]


def check_fit(model: onnx.ModelProto, recipe: Recipe) -> None:
    """Raise RecipeError unless the recipe can make all of the model's inputs."""
    _preprocessing(declared_feeds(model), recipe)


def takes_photos(feeds: Sequence[Feed]) -> bool:
    """Whether the model has its pre-processing inside, and takes one photo's pixels or file."""
    return [(feed.element_type, len(feed.shape) in (1, 3)) for feed in feeds] == [
        (onnx.TensorProto.UINT8, True)
    ]


class Feeder:
    def __init__(self, feeds: Sequence[Feed], recipe: Recipe) -> None:
        self._feeds, self._preprocessing = feeds, None
        if not takes_photos(feeds):
            # One thread, since a second pool would spin against the model's.
            self._preprocessing = open_session(_preprocessing(feeds, recipe).model(), threads=1)

    def __call__(self, pixels: Pixels) -> tuple[dict[str, Array], Frame | None]:
        """A batch of one, and the frame of the model's boxes if that is not the photo."""
        if self._preprocessing is None:
            (feed,) = self._feeds
            return {feed.name: pixels if len(feed.shape) == 3 else _png(pixels)}, None
        feeds = run_by_name(self._preprocessing, {_PIXELS: pixels})
        frame = Frame(*feeds.pop(_FRAME).tolist()) if _FRAME in feeds else None
        return feeds, frame


def _preprocessing(feeds: Sequence[Feed], recipe: Recipe) -> Graph:
    g = Graph("preprocessing")
    prepared = add_preprocessing(g, g.input(_PIXELS, np.uint8, ["height", "width", 3]), recipe, feeds)
    for name, value in {**prepared.feeds, _FRAME: prepared.frame}.items():
        if value is not None:
            g.output(name, value)
    return g


def _png(pixels: Pixels) -> Array:
    """Lossless, so a photo of any format gives the answers that it gives without `--decode`."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", compress_level=1)
    return np.frombuffer(file.getbuffer(), np.uint8)


def _element_type(runtime_type: str) -> int:
    if not runtime_type.startswith("tensor("):
        raise RecipeError(f"the model takes a {runtime_type}, which a photo can't supply")
    return int(
        onnx.TensorProto.DataType.Value(runtime_type.removeprefix("tensor(").removesuffix(")").upper())
    )
