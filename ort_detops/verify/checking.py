"""Runs a model's trials beside Paddle, or alone to record its own answers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ort_detops.photos.decoding import Frame, in_photo_pixels, is_table
from ort_detops.photos.feeding import Feeder, feeds_of, takes_photos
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
from ort_detops.verify.trials import Picture, batched, blank_like, mirrored, pictures

_ANY_SIZE = (320, 416)  # Multiples of every common stride.
_TIES = "the boxes differ, as they may where scores tie; the grainy blank decides"
_UNIT_SPREAD = Normalize(mean=(128, 128, 128), std=(64, 64, 64))


@dataclass(frozen=True)
class Original:
    """The Paddle model that a file was exported from."""

    process: PaddleProcess
    feeds: Sequence[Feed]
    ops: Sequence[PaddleOp]


class Trial(NamedTuple):
    result: CaseResult
    case: Case | None = None
    """What to record of it."""


class Checker:
    """With no `original`, the model is compared with a second run of itself."""

    def __init__(
        self,
        model: Path,
        session: Any,
        device: Device,
        tolerance: Tolerance,
        photos: Sequence[Path],
        original: Original | None,
    ) -> None:
        self._model, self._session, self._device, self._tolerance = model, session, device, tolerance
        self._photos, self._original, self._traced = photos, original, False
        feeds = feeds_of(session)
        recipe = Recipe.load(session.get_modelmeta().custom_metadata_map) or Recipe()
        if recipe.steps is None and not photos:  # Generated pictures mean nothing, so any scaling will do.
            fixed = any(len(f.shape) == 4 and all(isinstance(n, int) for n in f.shape[1:]) for f in feeds)
            recipe = Recipe(steps=(_UNIT_SPREAD,) if fixed else (Resize(size=_ANY_SIZE), _UNIT_SPREAD))
        self._feeder, self._takes_photos = Feeder(feeds, recipe), takes_photos(feeds)
        self._paddle_feeder = Feeder(original.feeds, recipe) if original and self._takes_photos else None

    def trials(self) -> Iterator[Trial]:
        """Each picture, a blank one, and two batches."""
        earliest: list[Picture] = []
        for picture in pictures(self._photos):
            earliest = [*earliest, picture][:2]
            yield self._try(picture)
        first, second = earliest if len(earliest) == 2 else (earliest[0], mirrored(earliest[0]))
        blank = blank_like(first, grain=False)
        result, case = self._try(blank, trace=False)
        found = result.comparison
        if found is not None and (found.matched or found.tied or (found.missing and found.extra)):
            # All places score alike, and neither Paddle nor a device promises which of them survive.
            yield Trial(result if found else CaseResult(result.name, None, _TIES))
            blank = blank_like(first, grain=True)
            result, case = self._try(blank)
        yield Trial(result, case)
        if not self._takes_photos:
            yield self._try(first, second)
            yield self._try(blank, first)

    def _try(self, *batch: Picture, trace: bool = True) -> Trial:
        name = "batch of " * (len(batch) > 1) + " and ".join(picture.name for picture in batch)
        inputs = batched([self._feeder(picture.pixels)[0] for picture in batch])
        try:
            if self._original:
                feeds, frame = self._paddle_feeder(batch[0].pixels) if self._paddle_feeder else (inputs, None)
                fetches = self._original.process.fetches(feeds)
            got = run_by_name(self._session, inputs)
        except PaddleError as error:
            return Trial(CaseResult(name, None, f"Paddle itself can't run it: {error}"))
        except RunError as error:
            if not self._original and len(batch) > 1:  # Some detectors take one image, in Paddle too.
                return Trial(CaseResult(name, None, f"the model can't run it: {error}"))
            return Trial(CaseResult(name, Comparison(problems=(f"the model failed: {error}",))))
        if not self._original:
            expected = run_by_name(self._session, inputs)
        elif len(got) >= len(fetches):
            expected = _as_outputs(fetches, got, frame)
        else:
            problem = f"the model has {len(got)} outputs, but Paddle's has {len(fetches)}"
            return Trial(CaseResult(name, Comparison(problems=(problem,))))
        result = CaseResult(name, compare(got, expected, self._tolerance))
        if self._original and trace and not result.comparison and not self._traced:
            self._traced = True  # It takes long, and later failures mostly have the same cause.
            result = self._with_cause(result, self._original, inputs, feeds)
        return Trial(result, Case(name, inputs, expected))

    def _with_cause(
        self, result: CaseResult, original: Original, inputs: dict[str, Array], feeds: dict[str, Array]
    ) -> CaseResult:
        try:
            found = first_difference(self._model, self._device, inputs, original.process, feeds, original.ops)
        except (PaddleError, RunError) as error:
            return replace(result, note=f"the tensors on the way can't be compared: {error}")
        note = "" if found else "no tensor on the way differs by more than rounding"
        return replace(result, first_difference=found, note=note)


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
