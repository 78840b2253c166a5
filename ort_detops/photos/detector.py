"""Joins loading, pre-processing, the model and decoding."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import groupby, islice
from typing import Any, NamedTuple, overload

from ort_detops.errors import DetopsError
from ort_detops.outputs import Masks, RawHead
from ort_detops.photos import masks
from ort_detops.photos.batching import allows_batches, run_together
from ort_detops.photos.decoding import Array, Detection, Frame, decode, decode_lazily
from ort_detops.photos.feeding import Feeder, feeds_of
from ort_detops.photos.loading import Photo, PhotoError, view_photo
from ort_detops.photos.pasting import without_pasting
from ort_detops.providers import Provider, ProviderOptions
from ort_detops.recipe import Recipe, RecipeError, stored_version
from ort_detops.running import RunError, open_model, run_by_name
from ort_detops.session import Device, Model


class _Fed(NamedTuple):
    """A photo after its pre-processing."""

    feeds: dict[str, Array]
    size: tuple[int, int]
    frame: Frame | None

    def shapes(self) -> list[tuple[int, ...]]:
        return [array.shape for array in self.feeds.values()]


class Detector:
    """An exported model, ready for photos. Threads may share one.

    `device`, `threads` and `provider_options` are as for `open_session`.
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
        provider_options: ProviderOptions | None = None,
    ) -> None:
        device = Provider.of(device, provider_options)
        self._open_whole = partial(open_model, model, device, threads)
        metadata = self.session.get_modelmeta().custom_metadata_map
        self.recipe = _in_place_of_stored(recipe, metadata) if recipe else Recipe.load(metadata) or Recipe()
        self.feeder = Feeder(feeds_of(self.session), self.recipe, threads=threads)
        # Version 1 had one reading, so such a file is never ambiguous.
        self._prefer_paddle = recipe is None and stored_version(metadata) == 1
        self._takes_batches = allows_batches(self.session, self.recipe.outputs)
        self._outputs = self.recipe.outputs
        self._paste: masks.Paste = masks.pasted
        pastes = any(isinstance(role, Masks) and role.over == "photo" for role in self._outputs or ())
        if pastes:
            del self.session  # Its memory serves the shorter model.
        if (pastes or self.has_masks is None) and (unpasted := without_pasting(model, self.recipe.outputs)):
            vars(self).pop("session", None)
            gc.collect()  # The graph that was cut holds all weights, in cycles.
            self._network = open_model(unpasted.model, device, threads)
            self._outputs = unpasted.outputs
            self._paste = partial(masks.resampled, threshold=unpasted.threshold)
        else:
            self._network = self.session

    @cached_property
    def session(self) -> Any:
        """The model as it is. A call on a Mask R-CNN runs a shorter one, and pastes the masks itself."""
        return self._open_whole()

    @property
    def notes(self) -> list[str]:
        """What a user should know before trusting the detections."""
        return self.recipe.notes

    @property
    def has_masks(self) -> bool | None:
        """Whether detections come with masks. None if the recipe doesn't describe the outputs."""
        if self.recipe.outputs is None:
            raw = self.recipe.raw
            return None if raw is None else isinstance(raw, RawHead) and raw.mask_parts > 0
        return any(isinstance(role, Masks) for role in self.recipe.outputs)

    @overload
    def __call__(
        self, photo: Photo, *, threshold: float | None = ..., down_to: float = ..., bgr: bool = ...
    ) -> list[Detection]: ...

    @overload
    def __call__(
        self,
        photo: list[Photo] | tuple[Photo, ...],
        *,
        threshold: float | None = ...,
        down_to: float = ...,
        bgr: bool = ...,
        batch_size: int = ...,
    ) -> list[list[Detection]]: ...

    def __call__(
        self,
        photo: Photo | list[Photo] | tuple[Photo, ...],
        *,
        threshold: float | None = None,
        down_to: float = 1.0,
        bgr: bool = False,
        batch_size: int = 4,
    ) -> list[Detection] | list[list[Detection]]:
        """The objects in a file, its bytes, a Pillow image or an array, best first.

        An array is RGB, or with `bgr` as OpenCV gives it. A list of photos gives a list of such answers.
        Where the model allows, up to `batch_size` neighbours whose inputs have one size run together.

        `threshold` beats the recipe's. `down_to` adds the weaker objects that AP counts. A lower `threshold`
        would let them take part in the recipe's layout rules, where a weak box can remove a strong one.
        """
        if not isinstance(photo, list | tuple):
            return list(self.one_by_one(photo, threshold=threshold, down_to=down_to, bgr=bgr))
        if batch_size < 1:
            raise DetopsError(f"batch_size must be at least 1, got {batch_size}")
        lowest, found = self._lowest(threshold), []
        for _, alike in groupby((self._feed(each, bgr) for each in photo), _Fed.shapes):
            while batch := list(islice(alike, batch_size)):
                found += self._detect_batch(batch, lowest, down_to)
        return found

    def one_by_one(
        self, photo: Photo, *, threshold: float | None = None, down_to: float = 1.0, bgr: bool = False
    ) -> Iterator[Detection]:
        """As a call on one photo, but each mask is made in its turn, so memory need not hold them all."""
        lowest = self._lowest(threshold)
        return self._detect(self._feed(photo, bgr), lowest, down_to)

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
        lowest = self._lowest(threshold)
        return decode(
            outputs, self.recipe, lowest, size, frame, down_to=down_to, prefer_paddle=self._prefer_paddle
        )

    def _lowest(self, threshold: float | None) -> float:
        lowest = self.recipe.threshold if threshold is None else threshold
        if not 0 <= lowest <= 1:
            raise DetopsError(f"threshold must be from 0 to 1, got {threshold}")
        return lowest

    def _feed(self, photo: Photo, bgr: bool) -> _Fed:
        pixels = view_photo(photo, bgr=bgr)
        size = pixels.shape[0], pixels.shape[1]
        with _blaming_photo(size):
            feeds, frame = self.feeder(pixels)
        return _Fed(feeds, size, frame)

    def _detect(self, fed: _Fed, lowest: float, down_to: float) -> Iterator[Detection]:
        with _blaming_photo(fed.size):
            arrays = run_by_name(self._network, fed.feeds)
        return decode_lazily(
            arrays,
            self._outputs,
            self.recipe,
            lowest,
            fed.size,
            fed.frame,
            down_to=down_to,
            prefer_paddle=self._prefer_paddle,
            paste=self._paste,
        )

    def _detect_batch(self, batch: Sequence[_Fed], lowest: float, down_to: float) -> list[list[Detection]]:
        if len(batch) > 1 and self._takes_batches and self._outputs:
            if together := run_together(self._network, self._outputs, [fed.feeds for fed in batch]):
                arrays, outputs, images = together
                read = partial(decode_lazily, arrays, outputs, self.recipe, lowest, down_to=down_to)
                return [list(read(fed.size, fed.frame, rows=images == i)) for i, fed in enumerate(batch)]
            self._takes_batches = False
        return [list(self._detect(fed, lowest, down_to)) for fed in batch]


@contextmanager
def _blaming_photo(size: tuple[int, int]) -> Iterator[None]:
    try:
        yield
    except RunError as error:
        raise PhotoError(f"the model failed on a photo of {size[1]} x {size[0]}: {error}") from None


def _in_place_of_stored(recipe: Recipe, metadata: Mapping[str, str]) -> Recipe:
    if recipe.outputs is not None or recipe.raw is not None:
        return recipe
    try:
        stored = Recipe.load(metadata)
    except RecipeError:  # Giving a recipe is the way round a damaged one.
        return recipe
    if stored and stored.outputs:
        return recipe.describing(stored.outputs)
    return recipe.model_copy(update={"raw": stored and stored.raw})
