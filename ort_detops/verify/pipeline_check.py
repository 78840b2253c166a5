"""Compares a model's pre-processing, labels and detections with those of the framework's own pipeline."""

from dataclasses import replace

from ort_detops.outputs import OutputsError, geometry_of
from ort_detops.photos.decoding import Detection
from ort_detops.photos.feeding import Feeder
from ort_detops.running import RunError
from ort_detops.verify.comparing import Comparison
from ort_detops.verify.original import Original
from ort_detops.verify.paddle_process import PaddleError
from ort_detops.verify.pipeline import Pipeline, PipelineRun, on_photo
from ort_detops.verify.report import CaseResult
from ort_detops.verify.spread import Run
from ort_detops.verify.stages import (
    OPENCV_ROUNDING,
    Stages,
    compare_detections,
    grey_level,
    label_problems,
    preparation_problems,
    with_decoding,
)
from ort_detops.verify.tolerance import Tolerance
from ort_detops.verify.trials import Picture


class PipelineCheck:
    """Adds to the comparison of a picture's network outputs those of the stages before and after.

    The detections are compared on the pipeline's own inputs, once ours are seen to be those but for rounding.
    A grey level here and there would move the boxes by more than some faults do.
    """

    def __init__(self, model: Stages, original: Original, pipeline: Pipeline, tolerance: Tolerance) -> None:
        self._model, self._original, self._pipeline, self._tolerance = model, original, pipeline, tolerance
        self._feeder = Feeder(original.feeds, model.recipe)
        self._grey_level = grey_level(self._feeder)

    def __call__(self, result: CaseResult, picture: Picture) -> CaseResult:
        network, name = result.comparison, self._pipeline.name
        if network is None:
            return result
        try:
            theirs = self._pipeline.run(picture)
        except PaddleError as error:
            return replace(result, comparison=network.with_problems(f"{name} failed: {error}"))
        try:
            comparison, agreement = self._compare(network, picture, theirs)
        except (PaddleError, RunError, OutputsError) as error:
            return replace(result, comparison=network.with_problems(f"on the inputs from {name}: {error}"))
        return replace(
            result, comparison=comparison, note=f"{name} {agreement}" if comparison else result.note
        )

    def _compare(self, network: Comparison, picture: Picture, theirs: PipelineRun) -> tuple[Comparison, str]:
        """The comparison of all stages, and what to say of the pipeline if that holds."""
        feeds, _ = self._feeder(picture.pixels)
        if not feeds.keys() <= theirs.feeds.keys():
            return network.with_problems(f"{self._pipeline.name} did not feed Paddle's predictor"), ""
        problems = preparation_problems(feeds, theirs.feeds, self._grey_level, OPENCV_ROUNDING)
        if theirs.detections is None:
            return network.with_problems(*problems), "makes the same inputs"
        labels = label_problems(self._model.recipe.labels, self._pipeline.labels)
        # Where the inputs differ, show what comes of ours.
        ours = self._detections(picture, None if problems else theirs.feeds)
        if ours is None:
            agreement = "has the same inputs and labels; this export's own NMS can't be compared with it"
            return network.with_problems(*labels), agreement
        height, width, _ = picture.pixels.shape
        got, expected = (on_photo(side, (height, width)) for side in (ours, theirs.detections))
        decoded = compare_detections(got, expected, self._tolerance)
        comparison = decoded.with_problems(*problems) if problems else with_decoding(network, decoded)
        return comparison.with_problems(
            *labels
        ), f"has the same inputs, labels and {decoded.matched} detections"

    def _detections(self, picture: Picture, their_feeds: Run | None) -> list[Detection] | None:
        """What the model makes of the picture, or of the pipeline's inputs. None if that can't be had."""
        inputs, frame = self._model.feeder(picture.pixels)
        if their_feeds is None:
            outputs = self._model.run(inputs)
        elif self._model.takes_photos or self._original.is_quantised:
            # The one can't be given tensors, and the other rounds in its own way: decode Paddle's answer.
            paddles_frame = self._feeder(picture.pixels)[1] if self._model.takes_photos else None
            outputs = self._original.outputs(their_feeds, self._model.run(inputs), paddles_frame)
            described = self._model.recipe.outputs
            if described and geometry_of(described).name not in outputs:
                return None
        else:
            outputs = self._model.run({name: their_feeds[name] for name in inputs})
        return self._model.decode(outputs, picture.pixels, frame)
