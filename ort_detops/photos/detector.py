"""Joins loading, pre-processing, the model and decoding."""

from collections.abc import Mapping

from ort_detops.errors import DetopsError
from ort_detops.outputs import Masks
from ort_detops.photos.decoding import Array, Detection, Frame, decode
from ort_detops.photos.feeding import Feeder, feeds_of
from ort_detops.photos.loading import Photo, PhotoError, load_photo
from ort_detops.recipe import Recipe, RecipeError, stored_version
from ort_detops.running import RunError, open_model, run_by_name
from ort_detops.session import Device, Model


class Detector:
    """An exported model, ready for photos. Threads may share one.

    `recipe` takes the place of the one stored in the model, whose description of the outputs it keeps unless
    it has its own. A call is three stages, which can be used apart: `feeder`, `session` and `decode`.
    """

    def __init__(
        self,
        model: Model,
        *,
        device: Device = "cpu",
        threads: int | None = None,
        recipe: Recipe | None = None,
    ) -> None:
        self.session = open_model(model, device, threads)
        metadata = self.session.get_modelmeta().custom_metadata_map
        self.recipe = _in_place_of_stored(recipe, metadata) if recipe else Recipe.load(metadata) or Recipe()
        self.feeder = Feeder(feeds_of(self.session), self.recipe)
        # Version 1 had one reading, so such a file is never ambiguous.
        self._prefer_paddle = recipe is None and stored_version(metadata) == 1

    @property
    def notes(self) -> list[str]:
        """What a user should know before trusting the detections."""
        return self.recipe.notes

    @property
    def has_masks(self) -> bool | None:
        """Whether detections come with masks. None if the recipe doesn't describe the outputs."""
        if self.recipe.outputs is None:
            return None
        return any(isinstance(role, Masks) for role in self.recipe.outputs)

    def __call__(
        self, photo: Photo, *, threshold: float | None = None, down_to: float = 1.0
    ) -> list[Detection]:
        """The objects in a file, Pillow image or RGB array, best first. `threshold` beats the recipe's.

        `down_to` adds the weaker ones that AP counts. A lower `threshold` would let them take part in the
        recipe's layout rules, where a weak box can remove a strong one.
        """
        pixels = load_photo(photo)
        height, width, _ = pixels.shape
        try:
            feeds, frame = self.feeder(pixels)
            outputs = run_by_name(self.session, feeds)
        except RunError as error:
            raise PhotoError(f"the model failed on a photo of {width} x {height}: {error}") from None
        return self.decode(outputs, (height, width), frame, threshold=threshold, down_to=down_to)

    def decode(
        self,
        outputs: Mapping[str, Array],
        size: tuple[int, int],
        frame: Frame | None,
        *,
        threshold: float | None = None,
        down_to: float = 1.0,
    ) -> list[Detection]:
        """The objects in the outputs for one photo of this height and width. `frame` is from `feeder`."""
        lowest = self.recipe.threshold if threshold is None else threshold
        if not 0 <= lowest <= 1:
            raise DetopsError(f"threshold must be from 0 to 1, got {threshold}")
        return decode(
            outputs, self.recipe, lowest, size, frame, down_to=down_to, prefer_paddle=self._prefer_paddle
        )


def _in_place_of_stored(recipe: Recipe, metadata: Mapping[str, str]) -> Recipe:
    if recipe.outputs is not None:
        return recipe
    try:
        stored = Recipe.load(metadata)
    except RecipeError:  # Giving a recipe is the way round a damaged one.
        return recipe
    return recipe.describing(stored.outputs) if stored and stored.outputs else recipe
