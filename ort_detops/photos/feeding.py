"""Makes a model's inputs from a photo: tensors, or pixels or bytes for a model that prepares its own."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from ort_detops.graph import Graph
from ort_detops.photos.decoding import Array, Frame
from ort_detops.photos.preprocessing import Feed, add_preprocessing, fixed_size, image_feed
from ort_detops.photos.views import RGB, Channels, Pixels, as_image, as_stored, contiguous
from ort_detops.recipe import Recipe, RecipeError
from ort_detops.running import run_by_name
from ort_detops.session import import_runtime, open_session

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


def declared_size(model: onnx.ModelProto) -> tuple[int, int] | None:
    """The height and width of the model's image, if it takes only one size."""
    try:
        return fixed_size(image_feed(declared_feeds(model)))
    except RecipeError:
        return None


def check_fit(model: onnx.ModelProto, recipe: Recipe) -> None:
    """Raise RecipeError unless the recipe can make all of the model's inputs."""
    _preprocessing(declared_feeds(model), recipe)


def takes_photos(feeds: Sequence[Feed]) -> bool:
    """Whether the model has its pre-processing inside, and takes one photo's pixels or file."""
    return [(feed.element_type, len(feed.shape) in (1, 3)) for feed in feeds] == [
        (onnx.TensorProto.UINT8, True)
    ]


class Feeder:
    def __init__(self, feeds: Sequence[Feed], recipe: Recipe, *, threads: int | None = 1) -> None:
        self._feeds, self._recipe, self._threads = feeds, recipe, threads
        # A session for each order of channels that has come.
        self._sessions = {} if takes_photos(feeds) else {RGB: self._open(RGB)}

    def __call__(self, pixels: Pixels) -> tuple[dict[str, Array], Frame | None]:
        """A batch of one from RGB pixels, and the frame of the model's boxes if that is not the photo."""
        if not self._sessions:
            (feed,) = self._feeds
            return {feed.name: contiguous(pixels) if len(feed.shape) == 3 else _png(pixels)}, None
        stored, channels = as_stored(pixels)
        if channels not in self._sessions:
            self._sessions[channels] = self._open(channels)
        feeds = run_by_name(self._sessions[channels], {_PIXELS: stored})
        frame = Frame(*feeds.pop(_FRAME).tolist()) if _FRAME in feeds else None
        return feeds, frame

    def _open(self, channels: Channels) -> Any:
        options = import_runtime().SessionOptions()
        # Or this pool's idle threads would take cores from the model's.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        model = _preprocessing(self._feeds, self._recipe, channels).model()
        return open_session(model, threads=self._threads, options=options)


def _preprocessing(feeds: Sequence[Feed], recipe: Recipe, channels: Channels = RGB) -> Graph:
    g = Graph("preprocessing")
    pixels = g.input(_PIXELS, np.uint8, ["height", "width", "channels"])
    prepared = add_preprocessing(g, pixels, recipe, feeds, channels=channels)
    for name, value in {**prepared.feeds, _FRAME: prepared.frame}.items():
        if value is not None:
            g.output(name, value)
    return g


def _png(pixels: Pixels) -> Array:
    """Lossless, so a photo of any format gives the answers that it gives without `--decode`."""
    file = io.BytesIO()
    as_image(pixels).save(file, "PNG", compress_level=1)
    return np.frombuffer(file.getbuffer(), np.uint8)


def _element_type(runtime_type: str) -> int:
    if not runtime_type.startswith("tensor("):
        raise RecipeError(f"the model takes a {runtime_type}, which a photo can't supply")
    return int(
        onnx.TensorProto.DataType.Value(runtime_type.removeprefix("tensor(").removesuffix(")").upper())
    )
