"""Runs a model on a recording's photos and inputs, and compares each stage with what was recorded."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ort_detops.outputs import OutputsError
from ort_detops.recipe import RecipeError
from ort_detops.running import RunError, open_model
from ort_detops.session import Device, Model
from ort_detops.verify.comparing import Comparison
from ort_detops.verify.precision import Precision, allowing_for, precision_of
from ort_detops.verify.recording import Case, read_cases, read_manifest
from ort_detops.verify.report import CaseResult, Report
from ort_detops.verify.stages import (
    OWN_ROUNDING,
    Stages,
    compare_detections,
    grey_level,
    label_problems,
    preparation_problems,
    with_decoding,
)
from ort_detops.verify.tolerance import Tolerance
from ort_detops.verify.trials import Picture

_VERSION_1 = (
    "this recording is of version 1 and holds only tensors: it doesn't cover the pre-processing, the labels "
    "or the decoding, and can't tell if its last cases are missing. Record again to cover them"
)
_NO_PIPELINE = (
    "no pipeline checked the pre-processing and labels of this recording, so it shows only that they are "
    "unchanged; record with --paddle and --pipeline to show that they are right"
)
_NO_PHOTOS = "this recording holds no photos, so it doesn't cover the pre-processing or the decoding"


def replay(
    model: Model,
    recording: str | os.PathLike[str],
    tolerance: Tolerance | None = None,
    *,
    device: Device = "cpu",
) -> Report:
    """Check a model against what `ort-detops verify --record` wrote, or any folder of `test_data_set_N`."""
    replayer = Replayer(open_model(model, device), Path(recording), tolerance, precision_of(model))
    return Report.of(replayer.results(), replayer.notes)


class Replayer:
    """A model and a recording. Raises DetopsError at once if a part of the recording is missing."""

    def __init__(
        self, session: Any, recording: Path, tolerance: Tolerance | None, precision: Precision
    ) -> None:
        self._model, self._recording, manifest = Stages(session), recording, read_manifest(recording)
        self._tolerance, self.notes = allowing_for(
            precision, bool(manifest and manifest.float16), tolerance or Tolerance()
        )
        self._recipe_problems: list[str] = []
        recipe = self._model.recipe
        if manifest is None:
            self.notes.append(_VERSION_1)
            return
        if not any(name.startswith("photo.") for case in manifest.cases for name in case.files):
            self.notes.append(_NO_PHOTOS)
        elif manifest.pipeline is None:
            self.notes.append(_NO_PIPELINE)
        if manifest.labels is not None:
            self._recipe_problems += label_problems(recipe.labels, manifest.labels)
        if manifest.threshold not in (None, recipe.threshold):
            self._recipe_problems.append(
                f"the threshold is {recipe.threshold}; expected {manifest.threshold}"
            )

    def results(self) -> Iterator[CaseResult]:
        inputs = [feed.name for feed in self._model.feeds]
        for case in read_cases(self._recording, inputs, self._model.output_names):
            yield self._check(case)

    def _check(self, case: Case) -> CaseResult:
        # One of the two was exported with --preprocess or --decode, so only photos and boxes are common.
        recorded_photo_input = [array.dtype.name for array in case.inputs.values()] == ["uint8"]
        other_inputs = case.inputs.keys() != {feed.name for feed in self._model.feeds}
        ends_only = (
            other_inputs
            and (self._model.takes_photos or recorded_photo_input)
            and _VERSION_1 not in self.notes
        )
        if ends_only and case.detections is None:
            return CaseResult(case.name, None, "the model takes other inputs, and this case has only tensors")
        is_batch = any(array.ndim == 4 and len(array) > 1 for array in case.inputs.values())
        if is_batch and self._model.takes_one_image:
            return CaseResult(case.name, None, "the model takes one image, and this case is a batch")
        try:
            if case.photo is None:
                result = _check_network(self._model, case, self._tolerance)
            elif ends_only:
                result = self._check_end_to_end(case, case.photo)
            else:
                result = self._check_stages(case, case.photo)
        except RecipeError as error:
            result = Comparison(problems=(str(error),))
        absent = ", ".join(name for name in self._model.output_names if name not in case.expected)
        note = f"not recorded, and so not compared: {absent}" if absent else ""
        return CaseResult(case.name, result.with_problems(*self._recipe_problems), note)

    def _check_stages(self, case: Case, photo: Picture) -> Comparison:
        """Give each stage the recorded result of the one before, so that a fault is named where it lies."""
        inputs, frame = self._model.feeder(photo.pixels)
        if not self._model.takes_photos and (
            problems := preparation_problems(inputs, case.inputs, self._grey_level, OWN_ROUNDING)
        ):
            effect = Comparison() if case.detections is None else self._check_end_to_end(case, photo)
            return effect.with_problems(*problems)
        network = _check_network(self._model, case, self._tolerance)
        if case.detections is None or network.problems:
            return network
        try:
            detections = self._model.decode(case.expected, photo.pixels, frame)
        except OutputsError as error:
            return network.with_problems(f"decoding: {error}")
        if {each.inclusive for each in detections} - {
            each.inclusive for each in case.detections
        } and case.detections:
            return network.with_problems(
                "decoding: the recipe differs on whether a box includes its last pixel"
            )
        exact = replace(self._tolerance, float16=False)  # These outputs are the recorded ones.
        return with_decoding(network, compare_detections(detections, case.detections, exact))

    def _check_end_to_end(self, case: Case, photo: Picture) -> Comparison:
        inputs, frame = self._model.feeder(photo.pixels)
        try:
            detections = self._model.decode(self._model.run(inputs), photo.pixels, frame)
        except (RunError, OutputsError) as error:
            return Comparison(problems=(f"the model failed: {error}",))
        return compare_detections(detections, case.detections or (), self._tolerance)

    @cached_property
    def _grey_level(self) -> float:
        return grey_level(self._model.feeder)


def _check_network(model: Stages, case: Case, tolerance: Tolerance) -> Comparison:
    try:
        return model.compare_outputs(model.run(case.inputs), case.expected, case.other_runs, tolerance)
    except RunError as error:
        return Comparison(problems=(f"the model failed: {error}",))
