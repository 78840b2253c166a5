"""A model's three stages from photo to boxes, and how each is compared: pre-processing, network, decoding."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import onnx

from ort_detops.photos.decoding import Detection, Frame, decode
from ort_detops.photos.feeding import Feeder, feeds_of, takes_photos
from ort_detops.recipe import Recipe, stored_version
from ort_detops.running import run_by_name
from ort_detops.verify.comparing import Comparison, Row, compare, compare_tables
from ort_detops.verify.spread import Run, held_to_spread
from ort_detops.verify.tables import Array, Table
from ort_detops.verify.tolerance import Tolerance
from ort_detops.verify.values import kind_of

_LABELS_SHOWN = 3
_PROBE_SIDE = 64
_SIZE_ROUNDING = 1e-5  # Relative, for the inputs that hold sizes and scales.


class Rounding(NamedTuple):
    """How many grey levels two sound preparations of a photo may be apart."""

    largest: float
    mean: float
    """Of the errors' sizes."""


# Our own resizing can round a rare pixel the other way on another processor.
OWN_ROUNDING = Rounding(largest=1.01, mean=0.002)
# OpenCV resizes 8-bit pictures in fixed point, so that many pixels are a level off.
OPENCV_ROUNDING = Rounding(largest=2.01, mean=0.3)


class Stages:
    """The model under test, with the recipe that it stores."""

    def __init__(self, session: Any) -> None:
        metadata = session.get_modelmeta().custom_metadata_map
        self.session, self.feeds = session, feeds_of(session)
        self.recipe = Recipe.load(metadata) or Recipe()
        self.takes_photos = takes_photos(self.feeds)
        sizes = [feed.shape[0] for feed in self.feeds if len(feed.shape) == 4]
        self.takes_one_image = self.takes_photos or 1 in sizes
        self.output_names = [item.name for item in session.get_outputs()]
        self._prefer_paddle = stored_version(metadata) == 1

    @cached_property
    def feeder(self) -> Feeder:
        """Raises RecipeError if the pre-processing is not known."""
        return Feeder(self.feeds, self.recipe)

    def run(self, inputs: Run) -> dict[str, Array]:
        """Run the network. Floats take the width that it asks for, which in a copy may be 16 bits."""
        types = {feed.name: onnx.helper.tensor_dtype_to_np_dtype(feed.element_type) for feed in self.feeds}
        floats = [
            name for name in inputs.keys() & types if inputs[name].dtype.kind == types[name].kind == "f"
        ]
        return run_by_name(
            self.session,
            {**inputs, **{name: inputs[name].astype(types[name], copy=False) for name in floats}},
        )

    def decode(self, outputs: Run, photo: Array, frame: Frame | None) -> list[Detection]:
        """All the detections, however faint. Raises OutputsError if the outputs hold none."""
        height, width, _ = photo.shape
        return decode(outputs, self.recipe, 0, (height, width), frame, prefer_paddle=self._prefer_paddle)

    def compare_outputs(
        self, got: Run, expected: Run, other_runs: Mapping[str, Run], tolerance: Tolerance
    ) -> Comparison:
        """Compare the network's outputs. `other_runs` are Paddle's, if the model is quantised."""
        result = compare(got, expected, tolerance, description=self.recipe.outputs)
        if other_runs:
            result = held_to_spread(result, got, expected, other_runs, self.recipe.outputs)
        order = [name for name in got if name in expected]
        if len(order) == len(expected) and order != list(expected):  # Many clients go by position.
            return result.with_problems(
                f"the outputs come as {', '.join(order)}; expected {', '.join(expected)}"
            )
        for name in order if result else ():  # And by type, which `compare` leaves to typed numbers.
            mine, theirs = got[name], expected[name]
            if mine.dtype.kind == theirs.dtype.kind == "i" and mine.dtype != theirs.dtype and theirs.size:
                result = result.with_problems(f"{name} is {kind_of(mine)}; expected {kind_of(theirs)}")
        return result


def grey_level(feeder: Feeder) -> float:
    """By how much the image input changes for one grey level of the photo."""
    black, white = (feeder(np.full((_PROBE_SIDE, _PROBE_SIDE, 3), level, np.uint8))[0] for level in (0, 255))
    return max(float(np.abs(white[name].astype(np.float64) - black[name]).max()) for name in white) / 255


def preparation_problems(ours: Run, theirs: Run, level: float, rounding: Rounding) -> list[str]:
    """How the inputs that we made of a photo differ from the reference's. `level` is from `grey_level`."""
    problems = []
    for name in (name for name in ours if name in theirs):
        mine, other = ours[name], theirs[name]
        if mine.shape != other.shape:
            problems.append(f"{name} is {kind_of(mine)}; expected {kind_of(other)}")
            continue
        precision = np.finfo(np.float16 if np.float16 in (mine.dtype, other.dtype) else np.float32).eps
        errors = np.abs(mine.astype(np.float64) - other) - precision * np.abs(other)
        if mine.ndim != 4:
            if not (errors <= _SIZE_ROUNDING * np.abs(other)).all():
                problems.append(f"{name} is {mine.ravel()}; expected {other.ravel()}")
            continue
        largest, mean = errors.max() / level, errors.clip(min=0).mean() / level
        if not (largest <= rounding.largest and mean <= rounding.mean):
            hint = ", as if red and blue were swapped" if _seem_swapped(mine, other) else ""
            problems.append(
                f"{name} is off by {mean:.3g} grey levels on average and {largest:.3g} at most{hint}"
            )
    return [f"pre-processing: {problem}" for problem in problems]


def _seem_swapped(ours: Array, theirs: Array) -> bool:
    """Whether our first channel is more like their last than like their first, and the other way round."""
    axis = 1 if ours.shape[1] == 3 else 3
    channels = [image.take(index, axis).ravel() for image in (ours, theirs) for index in (0, -1)]
    with np.errstate(all="ignore"):  # A blank picture has no correlation.
        correlation = np.corrcoef(channels)
    return bool(correlation[0, 3] > correlation[0, 2] and correlation[1, 2] > correlation[1, 3])


def label_problems(ours: Sequence[str], theirs: Sequence[str]) -> list[str]:
    """How the lists of labels differ. A class that no photo shows would otherwise go unchecked."""
    if len(ours) != len(theirs):
        return [f"labels: the model has {len(ours)}; expected {len(theirs)}"]
    wrong = [
        f"class {index} is {mine!r}, not {other!r}"
        for index, (mine, other) in enumerate(zip(ours, theirs, strict=True))
        if mine != other
    ]
    if len(wrong) > _LABELS_SHOWN:
        wrong[_LABELS_SHOWN:] = [f"and {len(wrong) - _LABELS_SHOWN} more differ"]
    return [f"labels: {'; '.join(wrong)}"] if wrong else []


def compare_detections(
    got: Sequence[Detection], expected: Sequence[Detection], tolerance: Tolerance
) -> Comparison:
    """Compare one photo's decoded detections, by the names of their labels."""
    class_ids = {each.label: each.class_id for each in (*got, *expected)}
    names = list(class_ids)
    rotated = any(each.corners for each in (*got, *expected))
    with_masks = any(each.mask is not None for each in expected)
    found, wanted = (_as_table(side, names, rotated, with_masks) for side in (got, expected))
    result, _ = compare_tables(found, wanted, tolerance)

    def named(row: Row) -> Row:
        name = names[int(row.label)]
        return replace(row, label=class_ids[name], name=name)

    return replace(result, missing=tuple(map(named, result.missing)), extra=tuple(map(named, result.extra)))


def _as_table(
    detections: Sequence[Detection], names: Sequence[str], rotated: bool, with_masks: bool
) -> Table:
    numbers = {name: number for number, name in enumerate(names)}
    rows = np.zeros((len(detections), 10 if rotated else 6))
    for row, each in zip(rows, detections, strict=True):
        points = np.ravel(each.corners or each.box)
        row[: 2 + len(points)] = numbers[each.label], each.score, *points
    masks = [each.mask for each in detections if with_masks and each.mask is not None]
    keys = set.intersection(*(set(each.extras) for each in detections)) if detections else set()
    extras = {key: np.array([each.extras[key] for each in detections], np.float64) for key in sorted(keys)}
    return Table(rows, np.zeros(len(rows), np.int64), 1, np.stack(masks) if masks else None, extras)


def with_decoding(network: Comparison, decoded: Comparison) -> Comparison:
    """One comparison for a case: the network's, unless it is the decoding that goes wrong."""
    if decoded or not network:
        return network
    return replace(decoded, problems=tuple(f"decoding: {problem}" for problem in decoded.problems))
