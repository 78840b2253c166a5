"""Runs a model's trials beside Paddle and its pipeline, or alone to record its own answers."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ort_detops.errors import DetopsError
from ort_detops.files import scratch_folder
from ort_detops.outputs import ClassScores, MalformedOutputsError, OutputsError
from ort_detops.photos.decoding import Frame
from ort_detops.photos.feeding import Feeder
from ort_detops.photos.preprocessing import Feed
from ort_detops.recipe import Normalize, Recipe, Resize, ToBgr
from ort_detops.running import RunError
from ort_detops.session import Device
from ort_detops.stopping import uninterrupted
from ort_detops.verify.comparing import Comparison
from ort_detops.verify.original import Original
from ort_detops.verify.paddle_process import PaddleError
from ort_detops.verify.pipeline_check import PipelineCheck
from ort_detops.verify.precision import allowing_for, precision_of
from ort_detops.verify.recording import Case, Provenance, case_folders, write_case, write_manifest
from ort_detops.verify.report import CaseResult
from ort_detops.verify.spread import Run
from ort_detops.verify.stages import Stages
from ort_detops.verify.tolerance import Tolerance
from ort_detops.verify.tracing import first_difference
from ort_detops.verify.trials import Picture, batched, blank_like, mirrored, pictures

__all__ = ["Checker", "Original", "Trial"]

_ANY_SIZE = (320, 416)  # Multiples of every common stride.
_TIES = "the boxes differ, as they may where scores tie; the grainy blank decides"
_UNIT_SPREAD = Normalize(mean=(128, 128, 128), std=(64, 64, 64))


class Trial(NamedTuple):
    result: CaseResult
    case: Case | None = None
    """What to record of it."""


class Checker:
    """Tries a model on pictures. With no `original`, it is compared with a second run of itself."""

    def __init__(
        self,
        model: Path,
        session: Any,
        device: Device,
        tolerance: Tolerance,
        photos: Sequence[Path],
        original: Original | None,
    ) -> None:
        self._path, self._model, self._device = model, Stages(session), device
        self._photos, self._original, self._traced = photos, original, False
        if original and any(isinstance(role, ClassScores) for role in self._model.recipe.outputs or ()):
            raise DetopsError(
                "the model was exported with --outputs before-nms, and Paddle's has no such outputs. "
                "Verify an export without that flag, and compare the two with `ort-detops eval --baseline`"
            )
        self._pipeline = original.pipeline if original else None
        precision = precision_of(model)
        self._reference_float16 = precision.float16 and original is None
        self._tolerance, self.notes = allowing_for(precision, self._reference_float16, tolerance)

        recipe = self._model.recipe
        self._knows_photos = recipe.steps is not None or self._model.takes_photos
        if recipe.steps is None and not photos and not self._pipeline:
            recipe = _any_scaling(self._model.feeds)
        self._feeder = Feeder(self._model.feeds, recipe)
        self._paddle_feeder = (
            Feeder(original.feeds, recipe) if original and self._model.takes_photos else None
        )
        self._beside_pipeline = None
        if original and self._pipeline:
            self._beside_pipeline = PipelineCheck(self._model, original, self._pipeline, self._tolerance)
        elif original and self._knows_photos:
            self.notes.append(_unchecked_recipe_note(recipe, original.recipe))

    def results(self, record: Path | None = None) -> Generator[CaseResult, None, None]:
        """The result of each trial. After the last, their cases become a recording in `record`."""
        if record is None:
            yield from (trial.result for trial in self.trials())
            return
        if self._original and self._knows_photos and not self._pipeline:
            _check_fit_to_record(self._model.recipe, self._original.recipe)
        record.mkdir(parents=True, exist_ok=True)
        with scratch_folder(record) as scratch:
            has_failure = False
            for result, case in self.trials():
                has_failure |= result.status == "failed"
                if case:
                    write_case(scratch, case)
                yield result
            if has_failure and self._pipeline:  # Paddle's answers may be to inputs that we made wrongly.
                self.notes.append(f"nothing was recorded, since the model departs from {self._pipeline.name}")
            elif case_folders(scratch):
                write_manifest(scratch, self._provenance())
                with uninterrupted():
                    for part in list(scratch.iterdir()):
                        part.replace(record / part.name)

    def _provenance(self) -> Provenance:
        """What a recording of these trials says of itself."""
        recipe = self._model.recipe
        return Provenance(
            answers=f"Paddle {self._original.process.version}" if self._original else "the model's own",
            pipeline=self._pipeline.name if self._pipeline else None,
            float16=self._reference_float16,
            labels=recipe.labels if self._knows_photos or recipe.labels else None,
            threshold=recipe.threshold if self._knows_photos else None,
        )

    def trials(self) -> Iterator[Trial]:
        """Each picture, a blank one, and two batches."""
        earliest: list[Picture] = []
        for picture in pictures(self._photos):
            earliest = [*earliest, picture][:2]
            result, case = self._try(picture)
            yield Trial(self._beside_pipeline(result, picture) if self._beside_pipeline else result, case)
        first, second = earliest if len(earliest) == 2 else (earliest[0], mirrored(earliest[0]))
        blank = blank_like(first, grain=False)
        result, case = self._try(blank, trace=False)
        found = result.comparison
        has_boxes = (
            found is not None and found.evidence and (found.matched or found.spread or _may_be_ties(found))
        )
        if found is not None and (has_boxes or result.status == "inconclusive"):
            # All places score alike, and neither Paddle nor a device promises which of them survive.
            is_excused = not found and (found.doubt or _may_be_ties(found))
            yield Trial(CaseResult(result.name, None, _TIES) if is_excused else result)
            blank = blank_like(first, grain=True)
            result, case = self._try(blank)
        yield Trial(result, case)
        if not self._model.takes_one_image:
            yield self._try(first, second)
            yield self._try(blank, first)

    def _try(self, *batch: Picture, trace: bool = True) -> Trial:
        names = " and ".join(picture.name for picture in batch)
        name = f"batch of {names}" if len(batch) > 1 else names
        prepared = [self._feeder(picture.pixels) for picture in batch]
        inputs = batched([single for single, _ in prepared])
        feeds, frame = self._paddle_feeder(batch[0].pixels) if self._paddle_feeder else (inputs, None)
        original, other_runs = self._original, {}
        try:
            got = self._model.run(inputs)
            expected = original.outputs(feeds, got, frame) if original else self._model.run(inputs)
            if original and original.is_quantised:
                other_runs = original.other_runs(feeds, got, frame)
        except PaddleError as error:
            return Trial(CaseResult(name, None, f"Paddle itself can't run it: {error}"))
        except RunError as error:
            return Trial(self._after_failure(name, error, feeds, is_batch=len(batch) > 1))
        except MalformedOutputsError as error:
            return Trial(CaseResult(name, Comparison(problems=(str(error),))))
        result = CaseResult(name, self._model.compare_outputs(got, expected, other_runs, self._tolerance))
        if original and trace and result.status == "failed" and not self._traced:
            self._traced = True  # It takes long, and later failures mostly have the same cause.
            result = self._with_cause(result, original, inputs, feeds)
        # Outputs that the export added, such as its own NMS, have no answer of Paddle's.
        case = Case(name, inputs, got | expected, other_runs=other_runs)
        if len(batch) == 1 and self._knows_photos:
            case = self._with_photo(case, batch[0], prepared[0][1])
        return Trial(result, case)

    def _after_failure(self, name: str, error: RunError, feeds: Run, *, is_batch: bool) -> CaseResult:
        """A case that the model can't run is a failure, unless Paddle can't run it either."""
        if self._original:
            try:
                self._original.process.fetches(feeds)
            except PaddleError as paddles_error:
                return CaseResult(name, None, f"Paddle itself can't run it: {paddles_error}")
        elif is_batch:  # Some detectors take one image, in Paddle too.
            return CaseResult(name, None, f"the model can't run it: {error}")
        return CaseResult(name, Comparison(problems=(f"the model failed: {error}",)))

    def _with_photo(self, case: Case, picture: Picture, frame: Frame | None) -> Case:
        detections = None
        with suppress(OutputsError):  # It is no detector.
            detections = self._model.decode(case.expected, picture.pixels, frame)
        return replace(case, photo=picture, detections=detections)

    def _with_cause(self, result: CaseResult, original: Original, inputs: Run, feeds: Run) -> CaseResult:
        if original.is_quantised or self._tolerance.float16:  # Rounding alone makes the first tensors differ.
            return result
        try:
            found = first_difference(self._path, self._device, inputs, original.process, feeds, original.ops)
        except (PaddleError, RunError) as error:
            return replace(result, note=f"the tensors on the way can't be compared: {error}")
        note = "" if found else "no tensor on the way differs by more than rounding"
        return replace(result, first_difference=found, note=note)


def _any_scaling(feeds: Sequence[Feed]) -> Recipe:
    """A recipe for generated pictures. They mean nothing, so any scaling will do."""
    is_fixed = any(len(feed.shape) == 4 and all(isinstance(n, int) for n in feed.shape[1:]) for feed in feeds)
    return Recipe(steps=(_UNIT_SPREAD,) if is_fixed else (Resize(size=_ANY_SIZE), _UNIT_SPREAD))


def _may_be_ties(comparison: Comparison) -> bool:
    """Whether other boxes survived, but sound ones and of the same best score, and nothing else is wrong."""
    if comparison.tied and not comparison.problems:
        return True
    if not (comparison.missing and comparison.extra):
        return False
    is_sound = all(np.isfinite([row.score, *row.box]).all() for row in comparison.extra)
    return is_sound and abs(comparison.missing[0].score - comparison.extra[0].score) <= Tolerance().score


def _check_fit_to_record(stored: Recipe, configured: Recipe | None) -> None:
    """Paddle answers whatever it is fed, so a wrong recipe would go on record as the right one.

    Another size, or other names for the labels, are common choices and no sign of a mistake.
    """
    if configured is None:
        return
    ours, theirs = (
        [step for step in recipe.steps or () if isinstance(step, Normalize | ToBgr)]
        for recipe in (stored, configured)
    )
    if configured.steps is not None and ours != theirs:
        part = "channel order or normalisation"
    elif stored.labels != configured.labels and sorted(stored.labels) == sorted(configured.labels):
        part = "order of labels"
    else:
        return
    raise DetopsError(
        f"nothing was recorded: the model's {part} is not that of Paddle's config file. Export it again "
        "without the flag that changes this. If the config is wrong, correct it or record without --paddle"
    )


def _unchecked_recipe_note(stored: Recipe, configured: Recipe | None) -> str:
    note = "both sides got the model's own tensors; --pipeline checks its pre-processing and labels too"
    if configured and configured.steps is not None and stored.steps != configured.steps:
        return f"the model's pre-processing is not that of Paddle's config file, but {note}"
    if configured and configured.labels and stored.labels != configured.labels:
        return f"the model's labels are not those of Paddle's config file, but {note}"
    return note
