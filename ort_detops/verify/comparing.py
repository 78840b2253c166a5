"""Compares two runs of a detector: detections in any order, and other outputs value by value."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np

from ort_detops.errors import DetopsError
from ort_detops.verify.tables import Array, Layout, MalformedError, Table, find_layout

Outputs = Mapping[str, Array] | Sequence[Array] | Array

_PIXELS_PER_FRACTION = 300  # SSD's input, the smallest among models that give fractions of the image.
_TIE = 1e-5  # Scores this close, relatively, may change places from rounding alone.
_SURE = 0.999  # Above this, the scores of separate objects are equal too.
_MASK_SHARE = 0.02  # Of a mask's area. Rounding moves its rim.
_ROWS_SHOWN = 3


@dataclass(frozen=True, kw_only=True)
class Tolerance:
    """How far answers may be from the expected ones."""

    score: float = 1e-3
    pixels: float = 0.1
    """For each coordinate. Where boxes are fractions of the image, a pixel is 1/300."""
    values: float = 2e-3
    """For outputs that are not detections: this much, plus this share of the expected value."""
    unmatched: float = 0.0
    """The share of detections that may be missing or extra."""

    def __post_init__(self) -> None:
        if not all(limit >= 0 for limit in astuple(self)):  # NaN would let everything pass.
            raise DetopsError(f"a tolerance must be 0 or more; got {self}")


@dataclass(frozen=True)
class Row:
    """A detection without a partner. `image` is its place in the batch."""

    image: int
    label: float
    score: float
    box: tuple[float, ...]

    def __str__(self) -> str:
        box = f", box {' '.join(f'{value:.5g}' for value in self.box)}" * bool(self.box)
        return f"image {self.image}, label {self.label:g}, score {self.score:.4f}{box}"


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """True if the outputs match. `str` of it says how closely, or what is wrong."""

    problems: tuple[str, ...] = ()
    matched: int = 0
    tied: int = 0
    """Detections that gave way to another of the same score, among expected scores that are tied."""
    missing: tuple[Row, ...] = ()
    extra: tuple[Row, ...] = ()
    score_error: float = 0.0
    box_error: float = 0.0
    """The largest among matched detections, like `score_error`."""
    value_error: float = 0.0
    """The largest in the other float outputs."""

    def __bool__(self) -> bool:
        return not self.problems

    def __str__(self) -> str:
        lines = list(self.problems)
        for word, rows in (("missing", self.missing), ("extra", self.extra)):
            lines += [f"{word}: {row}" for row in rows[:_ROWS_SHOWN]]
            if len(rows) > _ROWS_SHOWN:
                lines.append(f"{word}: {len(rows) - _ROWS_SHOWN} more")
        errors = f"score {self.score_error:.2g}, box {self.box_error:.2g}, other {self.value_error:.2g}"
        matched = "1 detection matches" if self.matched == 1 else f"{self.matched} detections match"
        tied = f", and {self.tied} gave way to another of the same score" * bool(self.tied)
        return "\n".join([*lines, f"{matched}{tied}; largest errors: {errors}"])


def compare(got: Outputs, expected: Outputs, tolerance: Tolerance | None = None) -> Comparison:
    """Compare a model's outputs, by name if both are mappings and otherwise by position.

    Detections pair up one to one within each image, in any order, and outputs with a row for each detection,
    such as masks, follow them. Outputs that `expected` lacks are passed over.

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
    layout = find_layout(expected)
    result, pairs, settled = Comparison(), np.empty((2, 0), np.int64), []
    if layout:
        settled = [*layout.columns, *_counts_like(layout, got, expected)]
        try:
            result, pairs = _compare_tables(got, expected, layout, tolerance)
        except MalformedError as reason:
            return Comparison(problems=(str(reason),))
    for name in (name for name in expected if name not in settled):
        if layout and _has_row_each(name, layout, got, expected):
            problem, error = _row_differences(got[name][pairs[0]], expected[name][pairs[1]], tolerance)
        else:
            problem, error = differences(got[name], expected[name], tolerance)
        problems = (*result.problems, f"{name} {problem}") if problem else result.problems
        result = replace(result, problems=problems, value_error=max(result.value_error, error))
    return result


def assert_matches(got: Outputs, expected: Outputs, tolerance: Tolerance | None = None) -> None:
    """Raise AssertionError, with the missing and extra detections, unless `compare` finds a match."""
    __tracebackhide__ = True  # For pytest.
    if not (result := compare(got, expected, tolerance)):
        raise AssertionError(str(result))


def without_markers(outputs: Mapping[str, Array], like: Mapping[str, Array]) -> dict[str, Array]:
    """Turn old Paddle's `[[-1]]` for "nothing found" into zero rows, shaped as in `like`."""
    result = dict(outputs)
    for name, array in outputs.items():
        if array.shape in ((1,), (1, 1)) and array.item() == -1 and like[name].shape != array.shape:
            result[name] = np.zeros((0, *like[name].shape[1:]), like[name].dtype)
            if (counts := f"{name}.counts") in result and counts in like:
                result[counts] = np.zeros_like(like[counts])
    return result


def differences(got: Array, expected: Array, tolerance: Tolerance) -> tuple[str | None, float]:
    """What is wrong with `got` value by value, if anything, and its largest error if it is float."""
    if got.shape != expected.shape or got.dtype != expected.dtype:
        return f"is {_kind(got)}; expected {_kind(expected)}", 0.0
    wrong, error = _wrong_values(got, expected, tolerance)
    if not wrong.any():
        return None, error
    return f"differs in {wrong.sum():,} of {wrong.size:,} values" + f", by up to {error:.3g}" * (
        error > 0
    ), error


def _kind(array: Array) -> str:
    return f"{array.dtype} {list(array.shape)}"


def _named(outputs: Outputs, by_name: bool) -> dict[str, Array]:
    if isinstance(outputs, Mapping):
        if by_name:
            return {name: np.asarray(array) for name, array in outputs.items()}
        outputs = list(outputs.values())
    arrays = [outputs] if isinstance(outputs, np.ndarray) else outputs
    return {f"output {index}": np.asarray(array) for index, array in enumerate(arrays)}


def _finite(array: Array) -> Array:
    """NaN and the infinities become numbers that are close only to themselves."""
    wide: Array = array.astype(np.promote_types(array.dtype, np.float32))
    return np.nan_to_num(wide, copy=False, nan=1e37, posinf=1e38, neginf=-1e38)


def _wrong_values(got: Array, expected: Array, tolerance: Tolerance) -> tuple[Array, float]:
    if expected.dtype.kind != "f":
        return np.asarray(got != expected), 0.0
    expected = _finite(expected)
    errors = np.abs(_finite(got) - expected)
    return errors > tolerance.values * (1 + np.abs(expected)), float(errors.max(initial=0))


def _counts_like(layout: Layout, got: Mapping[str, Array], expected: Mapping[str, Array]) -> Iterator[str]:
    """The detections' counts, and the outputs that repeat them in both runs."""
    if layout.counts:
        for name in expected:
            if all(np.array_equal(run[name], run[layout.counts]) for run in (got, expected)):
                yield name


def _has_row_each(name: str, layout: Layout, *runs: Mapping[str, Array]) -> bool:
    return all(run[name].shape[:1] == run[layout.columns[0]].shape[:1] for run in runs)


def _row_differences(got: Array, expected: Array, tolerance: Tolerance) -> tuple[str | None, float]:
    if not len(expected):
        return None, 0.0
    if got.ndim < 3 or (got.shape, got.dtype) != (expected.shape, expected.dtype):
        return differences(got, expected, tolerance)
    (wrong, error), inside = _wrong_values(got, expected, tolerance), tuple(range(1, got.ndim))
    bad = wrong.sum(inside) > np.ceil(_MASK_SHARE * np.count_nonzero(expected, inside))
    return (f"differs for {bad.sum()} of {len(bad)} detections" if bad.any() else None), error


def _compare_tables(
    got: Mapping[str, Array], expected: Mapping[str, Array], layout: Layout, tolerance: Tolerance
) -> tuple[Comparison, Array]:
    """Also gives the pairs: the numbers of got's rows, above those of the expected rows."""
    for name in filter(None, (*layout.columns, layout.counts)):
        mine, theirs = got[name], expected[name]
        if (mine.dtype, mine.ndim, mine.shape[1:]) != (theirs.dtype, theirs.ndim, theirs.shape[1:]):
            raise MalformedError(f"{name} is {_kind(mine)}; expected {_kind(theirs)}")
    found, wanted = layout.read(got), layout.read(expected)
    if found.image_count != wanted.image_count:
        raise MalformedError(f"{layout.counts} has {found.image_count} images; expected {wanted.image_count}")
    pairs = _pair(found, wanted, tolerance)
    extra, missing = (
        sorted(np.setdiff1d(np.flatnonzero(table.images >= 0), paired), key=lambda row: -table.rows[row, 1])
        for table, paired in zip((found, wanted), pairs, strict=True)
    )
    tied = _drop_ties(found, wanted, extra, missing) if pairs.size else 0
    errors = np.abs(_finite(found.rows[pairs[0]]) - _finite(wanted.rows[pairs[1]]))
    unmatched, problems = max(len(missing), len(extra)), []
    if unmatched > tolerance.unmatched * (len(errors) + tied + unmatched):
        problems.append(f"detections: {len(missing)} missing and {len(extra)} extra")
        if layout.counts and not np.array_equal(got[layout.counts], expected[layout.counts]):
            problems.append(f"{layout.counts} is {got[layout.counts]}; expected {expected[layout.counts]}")
    result = Comparison(
        problems=tuple(problems),
        matched=len(errors),
        tied=tied,
        missing=tuple(_row(wanted, row) for row in missing),
        extra=tuple(_row(found, row) for row in extra),
        score_error=float(errors[:, 1].max(initial=0)),
        box_error=float(errors[:, 2:].max(initial=0)),
    )
    return result, pairs


def _pair(found: Table, wanted: Table, tolerance: Tolerance) -> Array:
    """Give each wanted row the nearest free row that is within the tolerance."""
    mine, theirs = _finite(found.rows), _finite(wanted.rows)
    sizes = np.abs(theirs[wanted.images >= 0, 2:]).max(axis=1, initial=0)
    in_fractions = len(sizes) and np.median(sizes) <= 2
    pixels = tolerance.pixels / (_PIXELS_PER_FRACTION if in_fractions else 1)
    limits = np.array([0, tolerance.score, *[pixels] * (theirs.shape[1] - 2)])
    order = np.argsort(mine[:, 1], kind="stable")
    scores, free, pairs = mine[order, 1], np.ones(len(mine), bool), []
    for index in np.flatnonzero(wanted.images >= 0):
        row = theirs[index]
        start = np.searchsorted(scores, row[1] - tolerance.score)
        near = order[start : np.searchsorted(scores, row[1] + tolerance.score, "right")]
        near = near[free[near] & (found.images[near] == wanted.images[index])]
        errors = np.abs(mine[near] - row)
        if (within := np.flatnonzero((errors <= limits).all(axis=1))).size:
            best = near[within[np.argmin((errors[within] / (limits + 1e-12)).sum(axis=1))]]
            free[best] = False
            pairs.append((best, index))
    return np.array(pairs, np.int64).reshape(-1, 2).T


def _drop_ties(found: Table, wanted: Table, extra: list[int], missing: list[int]) -> int:
    """Which of many equal scores survives NMS or a top-k is up to rounding, as on a blank image."""
    before = len(missing)

    def tied(table: Table, row: int) -> Array:
        equal = np.abs(table.rows[:, 1] - wanted.rows[row, 1]) <= _TIE * wanted.rows[row, 1]
        return np.asarray(equal & (table.images == wanted.images[row]))

    for row in [row for row in missing if wanted.rows[row, 1] < _SURE]:
        if tied(wanted, row).sum() > 2 and (others := np.flatnonzero(tied(found, row)[extra])).size:
            missing.remove(row)
            del extra[others[0]]
    return before - len(missing)


def _row(table: Table, index: int) -> Row:
    label, score, *box = table.rows[index].tolist()
    return Row(int(table.images[index]), label, score, tuple(box))
