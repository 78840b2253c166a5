"""Compares two runs of a model: detections in any order, and other outputs value by value."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ort_detops import outputs as roles
from ort_detops.verify.borderline import Borderline, borderline_rows
from ort_detops.verify.pairing import pair_rows
from ort_detops.verify.tables import COORDINATES, SCORE, Array, Layout, MalformedError, Table, find_layout
from ort_detops.verify.ties import tied_pairs
from ort_detops.verify.tolerance import Tolerance
from ort_detops.verify.values import differences, finite, kind_of, mask_differences, same_type

__all__ = [
    "Comparison",
    "Outputs",
    "Row",
    "Spread",
    "Tolerance",
    "assert_matches",
    "compare",
    "compare_tables",
    "differences",
    "without_markers",
]

Outputs = Mapping[str, Array] | Sequence[Array] | Array

_ROWS_SHOWN = 3


@dataclass(frozen=True)
class Row:
    """A detection without a partner. `image` is its place in the batch."""

    image: int
    label: float
    score: float
    box: tuple[float, ...]
    name: str = ""
    """The label's, for a decoded detection."""

    def __str__(self) -> str:
        label = repr(self.name) if self.name else f"{self.label:g}"
        text = f"image {self.image}, label {label}, score {self.score:.4f}"
        return f"{text}, box {' '.join(f'{value:.5g}' for value in self.box)}" if self.box else text


@dataclass(frozen=True)
class Spread:
    """Disagreements over a quantised model's answers, from 0 for the same to 1 for nothing in common."""

    ours: float
    """Between the model and the nearest of Paddle's runs."""
    paddles: float
    """The largest between two of Paddle's runs."""
    nearest: str

    def __str__(self) -> str:
        return (
            f"quantised: the model is {self.ours:.3f} from Paddle {self.nearest}, "
            f"and Paddle's own runs are up to {self.paddles:.3f} from each other"
        )


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """True if the outputs match, conclusively. `str` of it says how closely, or what is wrong."""

    problems: tuple[str, ...] = ()
    doubt: str = ""
    """Why the comparison is inconclusive, if it is."""
    matched: int = 0
    tied: int = 0
    """Detections that gave way to another of the same score, among expected scores that are tied."""
    borderline: int = 0
    """Detections that float16's rounding tipped over a threshold."""
    missing: tuple[Row, ...] = ()
    extra: tuple[Row, ...] = ()
    evidence: int = 0
    """How much there was to get right: a detector's expected detections, or another model's values.

    An output of nothing but zeros and NaN has none.
    """
    values: int = 0
    """How many values were compared, for a model that is no detector."""
    score_error: float = 0.0
    box_error: float = 0.0
    """The largest among matched detections, like `score_error`."""
    value_error: float = 0.0
    """The largest in the other float outputs."""
    spread: Spread | None = None

    def __bool__(self) -> bool:
        return not self.problems and not self.doubt

    def __str__(self) -> str:
        lines = list(self.problems) or list(filter(None, [self.doubt]))
        for word, rows in (("missing", self.missing), ("extra", self.extra)):
            lines += [f"{word}: {row}" for row in rows[:_ROWS_SHOWN]]
            if len(rows) > _ROWS_SHOWN:
                lines.append(f"{word}: {len(rows) - _ROWS_SHOWN} more")
        if self.spread:
            lines.append(str(self.spread))
        if self.matched or not self.spread:
            lines.append(self._summary())
        return "\n".join(lines)

    def with_problems(self, *problems: str) -> "Comparison":
        """A copy that names these first."""
        return replace(self, problems=(*problems, *self.problems))

    def _summary(self) -> str:
        if self.values:
            return f"{self.values:,} values compared; largest error: {self.value_error:.2g}"
        counts = ["1 detection matches" if self.matched == 1 else f"{self.matched} detections match"]
        if self.tied:
            counts.append(f"{self.tied} gave way to another of the same score")
        if self.borderline:
            counts.append(f"{self.borderline} fell on the other side of a threshold")
        errors = f"score {self.score_error:.2g}, box {self.box_error:.2g}, other {self.value_error:.2g}"
        return f"{', and '.join(counts)}; largest errors: {errors}"


def compare(
    got: Outputs,
    expected: Outputs,
    tolerance: Tolerance | None = None,
    *,
    description: roles.Outputs | None = None,
) -> Comparison:
    """Compare a model's outputs, by name if both are mappings and otherwise by position.

    Detections pair up one to one within each image, in any order, and outputs with a row for each detection,
    such as masks, follow them. Outputs that `expected` lacks are passed over. `description` is the recipe's
    `outputs`; without it, what they hold is inferred from `expected`.

    >>> rows = np.array([[1, 0.9, 10, 10, 50, 50], [2, 0.8, 20, 20, 60, 60]])
    >>> bool(compare(rows[::-1], rows)), len(compare(rows[:1], rows).missing)
    (True, 1)
    """
    tolerance = tolerance or Tolerance()
    by_name = isinstance(got, Mapping) and isinstance(expected, Mapping)
    got, expected = _named(got, by_name), _named(expected, by_name)
    if not expected:
        raise ValueError("there are no expected outputs to compare with")
    if absent := [name for name in expected if name not in got]:
        return Comparison(problems=(f"the outputs lack {', '.join(absent)}",))
    expected = without_markers(expected, got)
    layout = find_layout(expected, description)
    if layout is None:
        return _compare_values(got, expected, tolerance)
    try:
        return _compare_detectors(got, expected, layout, tolerance)
    except MalformedError as reason:
        return Comparison(problems=(str(reason),))


def assert_matches(got: Outputs, expected: Outputs, tolerance: Tolerance | None = None) -> None:
    """Raise AssertionError, with the missing and extra detections, unless `compare` finds a match."""
    __tracebackhide__ = True  # For pytest.
    if not (result := compare(got, expected, tolerance)):
        raise AssertionError(str(result))


def compare_tables(
    found: Table, wanted: Table, tolerance: Tolerance, *, pixel: float = 1, masks_name: str = "masks"
) -> tuple[Comparison, Array]:
    """Compare detections, with their masks and extras. Also gives the pairs, as `pair_rows` does."""
    pairs = pair_rows(found, wanted, tolerance, pixel)
    errors = np.abs(finite(found.rows[pairs[0]]) - finite(wanted.rows[pairs[1]]))
    score_error = float(errors[:, SCORE].max(initial=0))
    rows = wanted.rows[wanted.images >= 0]
    is_finite = np.isfinite(rows).all(axis=1)
    result = replace(
        _account_for_unpaired(found, wanted, pairs, tolerance, score_error),
        evidence=int(np.count_nonzero(is_finite & (rows[:, SCORE] > 0))),
        score_error=score_error,
        box_error=float(errors[:, COORDINATES].max(initial=0)),
    )
    if len(rows) and not is_finite.any():
        result = replace(result, doubt="inconclusive: none of the expected detections is finite")
    companions = [(key, found.extras.get(key), array, differences) for key, array in wanted.extras.items()]
    if wanted.masks is not None:
        companions.append((masks_name, found.masks, wanted.masks, mask_differences))
    for name, mine, theirs, differ in companions:
        if not pairs.size:  # Where nothing is found, they may be any placeholder.
            break
        if mine is None or (mine.shape[:1], theirs.shape[:1]) != (found.images.shape, wanted.images.shape):
            problem = ("is absent", 0.0) if mine is None else differences(mine, theirs, tolerance)
        else:
            problem = differ(mine[pairs[0]], theirs[pairs[1]], tolerance)
        result = _noting(result, name, *problem)
    return result, pairs


def without_markers(outputs: Mapping[str, Array], like: Mapping[str, Array]) -> dict[str, Array]:
    """Turn old Paddle's `[[-1]]` for "nothing found" into zero rows, shaped as in `like`."""
    result = dict(outputs)
    for name, array in outputs.items():
        if array.shape in ((1,), (1, 1)) and array.item() == -1 and like[name].shape != array.shape:
            result[name] = np.zeros((0, *like[name].shape[1:]), like[name].dtype)
            if (counts := f"{name}.counts") in result and counts in like:
                result[counts] = np.zeros_like(like[counts])
    return result


def _named(outputs: Outputs, by_name: bool) -> dict[str, Array]:
    if isinstance(outputs, Mapping):
        if by_name:
            return {name: np.asarray(array) for name, array in outputs.items()}
        outputs = list(outputs.values())
    arrays = [outputs] if isinstance(outputs, np.ndarray) else outputs
    return {f"output {index}": np.asarray(array) for index, array in enumerate(arrays)}


def _noting(result: Comparison, name: str, problem: str | None, error: float) -> Comparison:
    problems = (*result.problems, f"{name} {problem}") if problem else result.problems
    return replace(result, problems=problems, value_error=max(result.value_error, error))


def _compare_values(
    got: Mapping[str, Array], expected: Mapping[str, Array], tolerance: Tolerance
) -> Comparison:
    result = Comparison(values=sum(array.size for array in expected.values()))
    for name, array in expected.items():
        result = _noting(result, name, *differences(got[name], array, tolerance))
        numbers = array[np.isfinite(array)] if array.dtype.kind == "f" else array
        if array.size and not numbers.size:
            result = replace(result, doubt=f"inconclusive: the expected {name} holds no finite value")
        elif np.count_nonzero(numbers):
            result = replace(result, evidence=result.evidence + numbers.size)
    return result


def _compare_detectors(
    got: Mapping[str, Array], expected: Mapping[str, Array], layout: Layout, tolerance: Tolerance
) -> Comparison:
    for name in filter(None, (*layout.columns, layout.counts)):
        mine, theirs = got[name], expected[name]
        if (mine.ndim, mine.shape[1:]) != (theirs.ndim, theirs.shape[1:]) or not same_type(
            mine, theirs, tolerance
        ):
            raise MalformedError(f"{name} is {kind_of(mine)}; expected {kind_of(theirs)}")
    found, wanted = layout.read(got), layout.read(expected)
    if found.image_count != wanted.image_count:
        raise MalformedError(f"{layout.counts} has {found.image_count} images; expected {wanted.image_count}")
    described = [role for role in layout.description or () if not isinstance(role, roles.Unread)]
    masks_name = next((role.name for role in described if isinstance(role, roles.Masks)), "")
    result, pairs = compare_tables(found, wanted, tolerance, pixel=layout.pixel, masks_name=masks_name)
    if result.problems and layout.counts and not np.array_equal(got[layout.counts], expected[layout.counts]):
        counts = f"is {got[layout.counts]}; expected {expected[layout.counts]}"
        result = _noting(result, layout.counts, counts, 0)

    done = {*(role.name for role in described), *_copies_of_counts(layout, got, expected)}
    for name in (name for name in expected if name not in done):
        mine, theirs = got[name], expected[name]
        if (mine.shape[:1], theirs.shape[:1]) == (found.images.shape, wanted.images.shape):
            if not pairs.size:
                continue
            mine, theirs = mine[pairs[0]], theirs[pairs[1]]
        result = _noting(result, name, *differences(mine, theirs, tolerance))
    return result


def _copies_of_counts(
    layout: Layout, got: Mapping[str, Array], expected: Mapping[str, Array]
) -> Iterator[str]:
    """The outputs that repeat the detections' counts in both runs."""
    if layout.counts:
        for name in expected:
            if all(np.array_equal(run[name], run[layout.counts]) for run in (got, expected)):
                yield name


def _account_for_unpaired(
    found: Table, wanted: Table, pairs: Array, tolerance: Tolerance, score_error: float
) -> Comparison:
    """Set aside what rounding explains, image by image, and judge the rest."""
    extra, missing = _unpaired(found, pairs[0]), _unpaired(wanted, pairs[1])
    matched = np.bincount(wanted.images[pairs[1]], minlength=wanted.image_count)
    tied, borderline, doubt = 0, 0, ""
    for image in sorted({*extra, *missing}):
        swaps = tied_pairs(found, wanted, extra[image], missing[image], tolerance.top_k) if pairs.size else {}
        extra[image], missing[image] = _except(extra[image], swaps.values()), _except(missing[image], swaps)
        flips = Borderline()
        if tolerance.float16 and (extra[image] or missing[image]):
            flips = borderline_rows(found, wanted, extra[image], missing[image], tolerance, score_error)
            extra[image] = _except(extra[image], flips.gained)
            missing[image] = _except(missing[image], flips.lost)
        flipped = max(len(flips.gained), len(flips.lost))
        tied, borderline, excused = tied + len(swaps), borderline + flipped, len(swaps) + flipped
        # A faint box may well cross a threshold that we know. One that we guess needs a match beside it.
        is_guessed = flipped and tolerance.score_threshold is None and not matched[image]
        if is_guessed or len(swaps) + flips.by_nms >= max(matched[image], 1):
            doubt = (
                f"inconclusive: only {matched[image]} of image {image}'s {matched[image] + excused} "
                "detections can be compared, since rounding decides the others"
            )
    extra_rows, missing_rows = _rows(found, extra), _rows(wanted, missing)
    unmatched = max(len(missing_rows), len(extra_rows))
    allowed = tolerance.unmatched * (pairs.shape[1] + tied + borderline + unmatched)
    problem = f"detections: {len(missing_rows)} missing and {len(extra_rows)} extra"
    return Comparison(
        problems=(problem,) if unmatched > allowed else (),
        doubt=doubt,
        matched=pairs.shape[1],
        tied=tied,
        borderline=borderline,
        missing=missing_rows,
        extra=extra_rows,
    )


def _unpaired(table: Table, paired: Array) -> defaultdict[int, list[int]]:
    by_image = defaultdict(list)
    for row in np.setdiff1d(np.flatnonzero(table.images >= 0), paired).tolist():
        by_image[int(table.images[row])].append(row)
    return by_image


def _except(rows: Sequence[int], dropped: Iterable[int]) -> list[int]:
    return sorted(set(rows).difference(dropped))


def _rows(table: Table, by_image: Mapping[int, Sequence[int]]) -> tuple[Row, ...]:
    """The rows of all images, best first."""
    rows = [
        Row(image, label, score, tuple(box))
        for image, numbers in by_image.items()
        for label, score, *box in table.rows[list(numbers)].tolist()
    ]
    return tuple(sorted(rows, key=lambda row: -row.score))
