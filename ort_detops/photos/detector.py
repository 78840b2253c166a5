"""Joins loading, pre-processing, the model and decoding."""

import os
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx

from ort_detops.errors import DetopsError
from ort_detops.graph import Graph
from ort_detops.photos.decoding import Array, Detection, Frame, decode
from ort_detops.photos.loading import Photo, PhotoError, load_photo
from ort_detops.photos.preprocessing import Feed, add_preprocessing
from ort_detops.recipe import Recipe, RecipeError
from ort_detops.session import open_session

_FRAME = "ai.detops.frame"
_FATAL_ONLY = 4


class Detector:
    """An exported model, ready for photos. Threads may share one.

    `recipe` takes the place of the one stored in the model.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | onnx.ModelProto,
        *,
        device: Literal["cpu", "cuda"] = "cpu",
        threads: int | None = None,
        recipe: Recipe | None = None,
    ) -> None:
        self._model = _open(model, device, threads)
        self.recipe = recipe or Recipe.load(self._model.get_modelmeta().custom_metadata_map) or Recipe()
        if self.recipe.steps is None:
            raise RecipeError(
                f"the pre-processing is not known: {self.recipe.unsupported or 'the model holds none'}. "
                "Export it again with --config, or with --mean, --std and --size or --short-side"
            )
        feeds = [Feed(item.name, _element_type(item.type), item.shape) for item in self._model.get_inputs()]
        g = Graph("preprocessing")
        pixels = g.input("ai.detops.pixels", np.uint8, ["height", "width", 3])
        prepared = add_preprocessing(g, pixels, self.recipe.steps, feeds)
        for name, value in {**prepared.feeds, _FRAME: prepared.frame}.items():
            if value is not None:
                g.output(name, value)
        # One thread, since a second pool would spin against the model's.
        self._preprocessing = open_session(g.model(), threads=1)

    def __call__(self, photo: Photo, *, threshold: float | None = None) -> list[Detection]:
        """The objects in a file, Pillow image or RGB array, best first. `threshold` beats the recipe's."""
        pixels = load_photo(photo)
        height, width, _ = pixels.shape
        try:
            feeds = _run(self._preprocessing, {"ai.detops.pixels": pixels})
            frame = Frame(*feeds.pop(_FRAME).tolist()) if _FRAME in feeds else None
            outputs = _run(self._model, feeds)
        except Exception as error:  # The runtime's errors have no closer base class.
            raise PhotoError(f"the model failed on a photo of {width} x {height}: {error}") from None
        lowest = self.recipe.threshold if threshold is None else threshold
        return decode(outputs, self.recipe, lowest, (height, width), frame)


def _open(
    model: str | os.PathLike[str] | onnx.ModelProto, device: Literal["cpu", "cuda"], threads: int | None
) -> Any:
    name = "the model" if isinstance(model, onnx.ModelProto) else os.fspath(model)
    if not isinstance(model, onnx.ModelProto):
        path = Path(model)
        if path.is_dir() or path.suffix in (".pdmodel", ".json") or path.name == "__model__":
            raise DetopsError(
                f"{name} is not an ONNX file; `ort-detops export` makes one from a Paddle model"
            )
        if not path.is_file():
            raise DetopsError(f"{name}: no such file")
    try:
        return open_session(model, device=device, threads=threads)
    except DetopsError:
        raise
    except Exception as error:
        raise DetopsError(f"ONNX Runtime can't load {name}: {error}") from None


def _element_type(runtime_type: str) -> int:
    if not runtime_type.startswith("tensor("):
        raise RecipeError(f"the model takes a {runtime_type}, which a photo can't supply")
    return int(
        onnx.TensorProto.DataType.Value(runtime_type.removeprefix("tensor(").removesuffix(")").upper())
    )


def _run(session: Any, feeds: dict[str, Array]) -> dict[str, Array]:
    import onnxruntime

    quiet = onnxruntime.RunOptions()
    quiet.log_severity_level = _FATAL_ONLY  # A failure is raised, and needn't be logged as well.
    return dict(
        zip((item.name for item in session.get_outputs()), session.run(None, feeds, quiet), strict=True)
    )
