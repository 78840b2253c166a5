"""Runs a model's trials beside Paddle, or alone to record its own answers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ort_detops.photos.decoding import Frame, in_photo_pixels, is_table
from ort_detops.photos.feeding import Feeder, feeds_of, takes_photos
from ort_detops.photos.loading import Pixels
from ort_detops.photos.preprocessing import Feed
from ort_detops.recipe import Normalize, Recipe, Resize
from ort_detops.running import RunError, run_by_name
from ort_detops.session import Device
from ort_detops.verify.comparing import Comparison, Tolerance, compare, without_markers
from ort_detops.verify.paddle_process import PaddleError, PaddleProcess
from ort_detops.verify.recording import Case
from ort_detops.verify.report import CaseResult
from ort_detops.verify.tables import Array
from ort_detops.verify.tracing import PaddleOp, first_difference
from ort_detops.verify.trials import batched, trials

_ANY_SIZE = (320, 416)  # Multiples of every common stride.
_UNIT_SPREAD = Normalize(mean=(128, 128, 128), std=(64, 64, 64))


@dataclass(frozen=True)
class Original:
    """The Paddle model that a file was exported from."""

    process: PaddleProcess
    feeds: Sequence[Feed]
    ops: Sequence[PaddleOp]


class Checker:
    def __init__(self, model: Path, session: Any, device: Device, tolerance: Tolerance) -> None:
        self._model, self._session, self._device, self._tolerance = model, session, device, tolerance
        self._feeds = feeds_of(session)
        self._recipe = Recipe.load(session.get_modelmeta().custom_metadata_map) or Recipe()
        self._traced = False

    def check(
        self, photos: Sequence[Path], original: Original | None
    ) -> Iterator[tuple[CaseResult, Case | None]]:
        """Each trial's result, and what to record of it. With no `original`, the model is run twice."""
        recipe = self._recipe
        if recipe.steps is None and not photos:  # Generated pictures mean nothing, so any scaling will do.
            fixed = any(
                len(f.shape) == 4 and all(isinstance(n, int) for n in f.shape[1:]) for f in self._feeds
            )
            recipe = Recipe(steps=(_UNIT_SPREAD,) if fixed else (Resize(size=_ANY_SIZE), _UNIT_SPREAD))
        feeder, inside = Feeder(self._feeds, recipe), takes_photos(self._feeds)
        paddle_feeder = Feeder(original.feeds, recipe) if original and inside else None
        for name, pictures in trials(photos, batches=not inside):
            inputs = batched([feeder(pixels)[0] for pixels in pictures])
            if original is None:
                yield self._alone(name, inputs, pictures)
            else:
                paddle_feeds, frame = paddle_feeder(pictures[0]) if paddle_feeder else (inputs, None)
                yield self._beside(original, name, inputs, paddle_feeds, frame)

    def _alone(
        self, name: str, inputs: dict[str, Array], pictures: list[Pixels]
    ) -> tuple[CaseResult, Case | None]:
        try:
            first, second = (run_by_name(self._session, inputs) for _ in range(2))
        except RunError as error:
            if len(pictures) > 1:  # Some detectors take one image, in Paddle too.
                return CaseResult(name, None, f"the model can't run it: {error}"), None
            return CaseResult(name, Comparison(problems=(f"the model failed: {error}",))), None
        return CaseResult(name, compare(second, first, self._tolerance)), Case(name, inputs, first)

    def _beside(
        self,
        original: Original,
        name: str,
        inputs: dict[str, Array],
        paddle_feeds: dict[str, Array],
        frame: Frame | None,
    ) -> tuple[CaseResult, Case | None]:
        try:
            fetches = original.process.fetches(paddle_feeds)
        except PaddleError as error:
            return CaseResult(name, None, f"Paddle itself can't run it: {error}"), None
        try:
            got = run_by_name(self._session, inputs)
        except RunError as error:
            return CaseResult(name, Comparison(problems=(f"the model failed: {error}",))), None
        if len(got) < len(fetches):
            problem = f"the model has {len(got)} outputs, but Paddle's has {len(fetches)}"
            return CaseResult(name, Comparison(problems=(problem,))), None
        expected = _as_outputs(fetches, got, frame)
        result = CaseResult(name, compare(got, expected, self._tolerance))
        if not result.comparison and not self._traced:
            self._traced = True  # It takes long, and later failures mostly have the same cause.
            try:
                found = first_difference(
                    self._model, self._device, inputs, original.process, paddle_feeds, original.ops
                )
                note = "" if found else "no tensor on the way differs by more than rounding"
                result = replace(result, first_difference=found, note=note)
            except (PaddleError, RunError) as error:
                result = replace(result, note=f"the tensors on the way can't be compared: {error}")
        return result, Case(name, inputs, expected)


def _as_outputs(
    fetches: Sequence[tuple[Array, list[int] | None]], like: Mapping[str, Array], frame: Frame | None
) -> dict[str, Array]:
    """Paddle's fetches in the export's conventions, in the order of its outputs."""
    outputs = {}
    for name, (array, lod) in zip(like, fetches, strict=False):
        # Paddle gives an empty result any rank and type, and a LoD that counts one row.
        outputs[name] = array if array.size else np.zeros((0, *like[name].shape[1:]), like[name].dtype)
        if (counts := f"{name}.counts") in like and lod is not None:
            outputs[counts] = np.array(lod, np.int32) if array.size else np.zeros_like(like[counts])
    outputs = without_markers(outputs, like)
    table = next(filter(is_table, outputs.values()), None)
    if frame and table is not None:
        table[:, 2:] = in_photo_pixels(table, frame).reshape(table[:, 2:].shape)
    return {name: outputs[name] for name in like if name in outputs}
