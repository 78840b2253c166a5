"""Runs a model, and perhaps a baseline, on photos and scores what they find."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from ort_detops.errors import DetopsError
from ort_detops.evaluation.annotations import AnnotationError, Format, read_annotations
from ort_detops.evaluation.annotations.labelled import some_of
from ort_detops.evaluation.classes import categories_of_labels, plain, renamed
from ort_detops.evaluation.differences import difference
from ort_detops.evaluation.placing import placed
from ort_detops.evaluation.result import Evaluation
from ort_detops.evaluation.scoring import MOST_DETECTIONS, Kind, Scores, Sizes, counted_objects, score
from ort_detops.evaluation.truth import (
    Truth,
    Unlabelled,
    detections_as_truth,
    photos_to_score,
    with_names,
    with_scored_names,
)
from ort_detops.photos import Detector, PhotoError
from ort_detops.photos.jobs import Job, Task
from ort_detops.photos.loading import PhotoShape, collect_photos, photo_shape
from ort_detops.photos.results import Record
from ort_detops.serving.cluster import Workers, spread
from ort_detops.session import Device

AnyPath = str | os.PathLike[str]
Detections = dict[Path, list[Record]]
ShowProgress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]
"""Takes a description and a count of steps, and yields what to call after each."""

_SCORED_FIELDS = ("label", "score", "box", "inclusive", "mask")


def evaluate(
    model: AnyPath,
    photos: AnyPath | Iterable[AnyPath],
    annotations: AnyPath | None = None,
    *,
    baseline: AnyPath | None = None,
    rename: Mapping[str, str] | None = None,
    annotation_format: Format | None = None,
    encoding: str | None = None,
    unlabelled: Unlabelled | None = None,
    device: Device = "cpu",
    threads: int | None = None,
    ray: bool = False,
    address: str | None = None,
    on_note: Callable[[str], None] = warnings.warn,
    show_progress: ShowProgress = lambda description, total: nullcontext(lambda: None),
) -> Evaluation:
    """Score a model on photos or folders of them, as `ort-detops eval` does with the flags of these names.

    `on_note` gets each remark on how photos and classes were paired, before the models run if it can.
    """
    if annotations is None and baseline is None:
        raise DetopsError("there is nothing to score against: give --annotations, --baseline or both")
    run = _EvaluationRun(device, threads, ray, address, on_note, show_progress)
    files = collect_photos(
        [Path(each) for each in ([photos] if isinstance(photos, str | os.PathLike) else photos)]
    )
    models = [Path(model), *([Path(baseline)] if baseline else [])]
    detectors = [run.open(each) for each in models]
    absent: Sequence[str] = ()
    if annotations is not None:
        found = read_annotations(Path(annotations), files, annotation_format, encoding)
        for text in found.notes:
            run.note(text)
        absent = found.absent
        labelled = photos_to_score(found, files, unlabelled, run.note)
        run.measure(labelled)
        truth: Truth = placed(labelled, run.shapes, run.note)
        truth = with_scored_names(truth, found, detectors[0].recipe.labels, rename or {}, run.note)
        pairings = run.pair_classes(truth, models, detectors)
        detections = [run.detect(*each) for each in zip(models, detectors, strict=True)]
    else:
        run.measure(files)
        detections = [run.detect(*each) for each in zip(models, detectors, strict=True)]
        truth = detections_as_truth(detections[1], detectors[1].recipe.threshold)
        labels = {each["label"] for records in detections[1].values() for each in records}
        names = renamed(labels.union(detectors[1].recipe.labels), rename or {})
        truth = with_names(truth, names)
        left_out = {name: "" for name, new_name in names.items() if not new_name}
        pairings = [left_out | run.pair_classes(truth, models[:1], detectors[:1])[0], names]

    truth = {photo: objects for photo, objects in truth.items() if photo not in run.failed}
    run.check_objects(truth)
    detections = [_relabelled(*each, truth) for each in zip(detections, pairings, strict=True)]
    sizes = {photo: shape.size for photo, shape in run.shapes.items()}
    kinds = run.kinds_to_score(truth, detections)
    scores = [run.score_all(truth, each, sizes, kinds) for each in detections]
    differences = []
    if baseline:
        with_masks = [path for path, each in zip(models, detections, strict=True) if _has_masks(each)]
        if len(with_masks) == 1:
            run.note(f"only {with_masks[0]} gives masks, so none of the detections agree")
        threshold = detectors[1].recipe.threshold
        differences = [
            difference(each, detections[1][each], detections[0][each], threshold) for each in truth
        ]
    return Evaluation(
        scores=scores[0],
        baseline=scores[1] if baseline else {},
        has_annotations=annotations is not None,
        photos=len(truth),
        differences=sorted(differences, key=lambda each: -each.distance),
        failed_photos=run.failed,
        notes=run.notes,
        absent_photos=absent,
    )


@dataclass
class _EvaluationRun:
    """The steps of `evaluate`, and the notes and failures that they gather."""

    device: Device
    threads: int | None
    ray: bool
    address: str | None
    on_note: Callable[[str], None]
    show_progress: ShowProgress
    notes: list[str] = field(default_factory=list)
    shapes: dict[Path, PhotoShape] = field(default_factory=dict)
    failed: dict[Path, str] = field(default_factory=dict)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            self.on_note(text)

    def open(self, model: Path) -> Detector:
        detector = Detector(model, device="cpu" if self.ray else self.device, threads=self.threads)
        for text in detector.notes:
            self.note(f"{model}: {text}")
        return detector

    def measure(self, photos: Iterable[Path]) -> None:
        for photo in photos:
            try:
                self.shapes[photo] = photo_shape(photo)
            except PhotoError as error:
                self.failed[photo] = str(error).removeprefix(f"{photo}: ")
        self._check_that_some_ran()

    def pair_classes(
        self, truth: Truth, models: Sequence[Path], detectors: Sequence[Detector]
    ) -> list[dict[str, str]]:
        """For each model, the category of each of its labels."""
        self.check_objects(truth)
        categories = counted_objects(truth).keys()
        return [
            categories_of_labels(categories, detector.recipe.labels, str(model), self.note)
            for model, detector in zip(models, detectors, strict=True)
        ]

    def detect(self, model: Path, detector: Detector) -> Detections:
        job = Job(kept_from=0, drawn_from=detector.recipe.threshold, font=None)
        tasks = [Task(photo, None) for photo in self.shapes]
        if self.ray:
            outcomes = spread(job, tasks, Workers(model, self.device, self.threads or 1), self.address)
        else:
            outcomes = job.do_all(detector, tasks)
        detections = {}
        with closing(outcomes), self.show_progress(model.name, len(tasks)) as advance:
            for outcome in outcomes:
                if outcome.error:
                    self.failed[outcome.photo] = outcome.error
                if any("corners" in each for each in outcome.records):
                    self.note(f"the rotated boxes of {model} are scored by the upright boxes around them")
                detections[outcome.photo] = [
                    {key: each[key] for key in _SCORED_FIELDS if key in each} for each in outcome.records
                ]
                advance()
        self._check_that_some_ran()
        return detections

    def check_objects(self, truth: Truth) -> None:
        if not counted_objects(truth):
            raise AnnotationError("the labels of these photos have no objects to find, so there is no AP")
        if any(each.is_difficult for objects in truth.values() for each in objects):
            self.note("objects marked difficult count neither when found nor when missed")
        crowded = [
            photo
            for photo, objects in truth.items()
            if max(Counter(each.category for each in objects).values(), default=0) > MOST_DETECTIONS
        ]
        if crowded:
            self.note(
                f"COCO's AP takes {MOST_DETECTIONS} detections of a class from a photo, "
                f"and there are more objects in {some_of(crowded)}"
            )

    def kinds_to_score(self, truth: Truth, detections: Sequence[Detections]) -> list[Kind]:
        if not any(map(_has_masks, detections)):
            return ["boxes"]
        objects = [each for labelled in truth.values() for each in labelled if not each.is_crowd]
        if bare := sum(each.mask is None for each in objects):
            self.note(
                f"masks are not scored, since {bare:,} of the {len(objects):,} labelled objects have none"
            )
            return ["boxes"]
        return ["boxes", "masks"]

    def score_all(
        self, truth: Truth, detections: Detections, sizes: Sizes, kinds: Sequence[Kind]
    ) -> dict[Kind, Scores]:
        scores = {}
        with self.show_progress("Scoring", len(kinds)) as advance:
            for kind in kinds:
                scores[kind] = score(truth, detections, sizes, kind)
                advance()
        return scores

    def _check_that_some_ran(self) -> None:
        if not self.shapes.keys() - self.failed.keys():
            causes = [f"{photo}: {cause}" for photo, cause in self.failed.items()]
            raise DetopsError(f"no photo could be run: {some_of(causes) or 'none was given'}")


def _has_masks(detections: Detections) -> bool:
    return any("mask" in each for records in detections.values() for each in records)


def _relabelled(detections: Detections, categories: Mapping[str, str], photos: Iterable[Path]) -> Detections:
    """The detections of these photos, under the names of their categories. An empty name drops them."""
    return {
        photo: [
            each | {"label": name}
            for each in detections[photo]
            if (name := categories.get(each["label"], plain(each["label"])))
        ]
        for photo in photos
    }
