"""Joins loading, pre-processing, the model and decoding."""

from ort_detops.errors import DetopsError
from ort_detops.photos.decoding import Detection, decode
from ort_detops.photos.feeding import Feeder, feeds_of
from ort_detops.photos.loading import Photo, PhotoError, load_photo
from ort_detops.recipe import Recipe
from ort_detops.running import RunError, open_model, run_by_name
from ort_detops.session import Device, Model


class Detector:
    """An exported model, ready for photos. Threads may share one.

    `recipe` takes the place of the one stored in the model.
    """

    def __init__(
        self,
        model: Model,
        *,
        device: Device = "cpu",
        threads: int | None = None,
        recipe: Recipe | None = None,
    ) -> None:
        self._model = open_model(model, device, threads)
        self.recipe = recipe or Recipe.load(self._model.get_modelmeta().custom_metadata_map) or Recipe()
        self._feeder = Feeder(feeds_of(self._model), self.recipe)

    def __call__(self, photo: Photo, *, threshold: float | None = None) -> list[Detection]:
        """The objects in a file, Pillow image or RGB array, best first. `threshold` beats the recipe's."""
        lowest = self.recipe.threshold if threshold is None else threshold
        if not 0 <= lowest <= 1:
            raise DetopsError(f"threshold must be from 0 to 1, got {threshold}")
        pixels = load_photo(photo)
        height, width, _ = pixels.shape
        try:
            feeds, frame = self._feeder(pixels)
            outputs = run_by_name(self._model, feeds)
        except RunError as error:
            raise PhotoError(f"the model failed on a photo of {width} x {height}: {error}") from None
        return decode(outputs, self.recipe, lowest, (height, width), frame)
