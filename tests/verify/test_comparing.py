import numpy as np
import pytest

from ort_detops.verify import Tolerance, assert_matches, compare, pairing


def run(counts=(60, 40)):
    rng, total = np.random.default_rng(0), sum(counts)
    rows = np.column_stack(
        [rng.integers(0, 5, total), rng.permutation(total) / total, rng.uniform(0, 600, (total, 4))]
    )
    masks = rng.integers(0, 2, (total, 20, 20), np.int32)
    return {"boxes": rows.astype(np.float32), "num": np.array(counts, np.int32), "masks": masks}


def taking(outputs, order, counts=None):
    counts = outputs["num"] if counts is None else np.array(counts, np.int32)
    return {"boxes": outputs["boxes"][order], "num": counts, "masks": outputs["masks"][order]}


def test_order_within_an_image_and_rounding_do_not_matter():
    got = taking(run(), [*range(59, -1, -1), *range(99, 59, -1)])
    got["boxes"] += np.float32([0, 5e-4, 0.05, 0, 0, 0])
    got["masks"][7, 0, 0] ^= 1
    result = compare(got, run())
    assert result and result.matched == 100
    assert (result.score_error, result.box_error) == pytest.approx((5e-4, 0.05), rel=1e-2)


@pytest.mark.parametrize("row", [0, 59, 99])
@pytest.mark.parametrize(("column", "change"), [(0, 1), (1, 0.002), (2, 0.2), (5, -0.2), (3, np.nan)])
def test_catches_one_swapped_label_changed_score_or_shifted_box(row, column, change):
    got = run()
    got["boxes"][row, column] += change
    result = compare(got, run())
    assert not result and result.matched == 99
    ((missing,), (extra,)) = result.missing, result.extra
    assert missing.box == tuple(run()["boxes"][row, 2:].tolist())
    assert missing.image == extra.image == (row >= 60)


def test_catches_a_dropped_row_and_a_repeated_one():
    dropped = compare(taking(run(), range(99), [60, 39]), run())
    assert (bool(dropped), len(dropped.missing), len(dropped.extra)) == (False, 1, 0)
    repeated = compare(taking(run(), [*range(100), 99], [60, 41]), run())
    assert (bool(repeated), len(repeated.missing), len(repeated.extra)) == (False, 0, 1)


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ([59, 41], r"num is \[59 41\]; expected \[60 40\]"),
        ([60, 40, 0], "3 images; expected 2"),
        ([100], "1 images; expected 2"),
        ([60, 41], "there are 100 detections"),
        ([101, -1], "there are 100 detections"),
    ],
)
def test_catches_wrong_image_counts(counts, message):
    with pytest.raises(AssertionError, match=message):
        assert_matches(taking(run(), range(100), counts), run())


def test_catches_one_wrong_mask():
    got = run()
    got["masks"][3] = got["masks"][4]
    assert compare(got, run()).problems == ("masks differs for 1 of 100 detections",)


def test_a_share_of_unmatched_detections_can_be_allowed():
    got = taking(run(), range(98), [60, 38])
    assert compare(got, run(), Tolerance(unmatched=0.02))
    assert not compare(got, run(), Tolerance(unmatched=0.01))


def test_fractions_of_the_image_get_a_finer_tolerance():
    rows = np.float32([[1, 0.9, 0.1, 0.1, 0.5, 0.5]])
    assert not compare(rows + np.float32([0, 0, 0.01, 0, 0, 0]), rows)


def test_another_choice_among_tied_scores_matches_but_a_loss_does_not():
    rows = np.float32([[1, 0.25, x, 0, x + 10, 10] for x in range(0, 100, 20)])
    result = compare(rows[1:], rows[:-1], Tolerance(top_k=4))
    assert result and (result.matched, result.tied) == (3, 1) and "1 gave way" in str(result)
    assert not compare(rows[1:], rows, Tolerance(top_k=5))


def test_labels_scores_and_boxes_in_outputs_of_their_own():
    rows = run([5])["boxes"]
    expected = [rows[:, 2:], rows[:, 0].astype(np.int64), rows[:, 1]]
    assert compare([array[::-1] for array in expected], expected).matched == 5
    assert not compare([expected[0][::-1], *expected[1:]], expected)


@pytest.mark.parametrize("count", [1, 4])
def test_masks_without_boxes(count):
    rows, counts, masks = run([count]).values()
    expected = [counts, rows[:, 0].astype(np.int64), rows[:, 1], masks.astype(np.uint8)]
    assert compare([array[::-1] for array in expected], expected).matched == count
    assert not compare([*expected[:3], 1 - expected[3]], expected)


def test_padded_outputs_match_plain_ones():
    rows, counts, _ = run([2, 1]).values()
    filler = np.float32([[-1, 0, 0, 0, 0, 0]])
    padded = np.concatenate([rows[:2], filler, rows[2:], filler, filler])
    assert compare([padded, counts], [rows, counts]).matched == 3
    assert compare([rows, counts], [padded, counts]).matched == 3


def test_old_paddles_marker_means_no_rows():
    marker = {"out": np.float32([[-1]]), "out.counts": np.int32([1])}
    assert compare({"out": np.zeros((0, 6), np.float32), "out.counts": np.int32([0, 0])}, marker)
    assert compare({"out": run([1])["boxes"], "out.counts": np.int32([0, 1])}, marker).extra[0].image == 1


@pytest.mark.parametrize(
    ("got", "message"),
    [
        ({"x": np.float32([[1, 2.01, np.nan]])}, "x differs in 1 of 3 values, by up to 0.01"),
        ({"x": np.float32([[1, 2, 3]])}, "x differs in 1 of 3"),
        ({"x": np.float32([1, 2, np.nan])}, r"x is float32 \[3\]; expected float32 \[1, 3\]"),
        ({"y": np.float32([[1, 2, np.nan]])}, "the outputs lack x"),
    ],
)
def test_other_outputs_are_compared_value_by_value(got, message):
    expected = {"x": np.float32([[1, 2, np.nan]])}
    assert_matches({"x": expected["x"] + np.float32(1e-3), "more": np.zeros(1)}, expected)
    with pytest.raises(AssertionError, match=message):
        assert_matches(got, expected)


def test_nothing_expected_is_an_error():
    with pytest.raises(ValueError, match="no expected outputs"):
        compare(run(), {})


@pytest.mark.parametrize(("score", "wrong"), [(1.0, 1), (0.999995, 3), (0.25, 3)])
def test_equal_scores_excuse_neither_sure_detections_nor_all_of_them(score, wrong):
    rows = np.float32([[1, score, x, 0, x + 10, 10] for x in (0, 20, 40)])
    got = rows.copy()
    got[:wrong, 2:] += 5
    assert len(compare(got, rows).missing) == wrong


def tied_scene(sure=1, tied=20):
    """`sure` rows with scores of their own, then `tied` rows at the cut."""
    scores = [*np.linspace(0.9, 0.5, sure), *[0.25] * tied]
    return np.float32([[1, score, 20 * x, 0, 20 * x + 10, 10] for x, score in enumerate(scores)])


@pytest.mark.parametrize("sure", [1, 30])
@pytest.mark.parametrize(
    ("columns", "value"),
    [
        pytest.param([0], 7, id="another label"),
        pytest.param([2, 3, 4, 5], np.nan, id="NaN"),
        pytest.param([4], np.inf, id="infinite"),
        pytest.param([5], -5, id="upside down"),
        pytest.param([2, 3, 4, 5], 0, id="empty"),
        pytest.param([2, 3, 4, 5], [5, 5, 50, 50], id="all the same"),
        pytest.param([3, 5], [1e6, 2e6], id="far outside"),
    ],
)
def test_a_tie_does_not_excuse_what_no_tie_can_cause(sure, columns, value):
    got = tied_scene(sure)
    got[sure:, [3, 5]] += 30
    assert compare(got, tied_scene(sure)).tied == 20
    got[sure:, columns] = value
    result = compare(got, tied_scene(sure))
    assert result.problems and result.tied == 0 and len(result.missing) == 20


def test_a_tie_does_not_excuse_a_box_under_another_of_the_tied_labels():
    expected = tied_scene(30)
    expected[-1, 0] = 2
    got = expected.copy()
    got[35, 0] = 2
    assert len(compare(got, expected).missing) == 1


@pytest.mark.parametrize(("sure", "conclusive"), [(1, False), (20, False), (21, True)])
def test_mostly_ties_is_inconclusive(sure, conclusive):
    got = tied_scene(sure)
    got[sure:, [3, 5]] += 30
    result = compare(got, tied_scene(sure))
    assert not result.problems and bool(result) == conclusive != ("inconclusive" in str(result))


@pytest.mark.parametrize(("shift", "is_tie"), [(3, True), (30, False)])
def test_above_the_cut_only_an_overlapping_box_can_take_a_tied_ones_place(shift, is_tie):
    expected = np.vstack([tied_scene(5, 3), np.float32([1, 0.1, 0, 50, 10, 60])])
    got = expected.copy()
    got[6, [3, 5]] += shift
    assert bool(compare(got, expected)) == is_tie


def test_equal_scores_are_not_each_compared_with_all(monkeypatch):
    nearest, candidates = pairing._nearest, []
    monkeypatch.setattr(
        pairing, "_nearest", lambda rows, *rest: candidates.append(len(rows)) or nearest(rows, *rest)
    )
    grid = np.float32([[1, 0.25, x, y, x + 8, y + 8] for x in range(0, 800, 8) for y in range(0, 800, 8)])
    for rows in (grid, np.repeat(grid[:1], 10_000, axis=0)):
        assert compare(np.random.default_rng(0).permutation(rows), rows).matched == 10_000
    assert sum(candidates) < 20_000 * 20


def test_small_probabilities_are_held_to_their_own_scale():
    expected = np.random.default_rng(0).dirichlet(np.full(1000, 20.0), 1).astype(np.float32)
    assert expected.max() < Tolerance().values
    assert compare(expected * np.float32(1.0001), expected) and not compare(expected[:, ::-1], expected)


@pytest.mark.parametrize(
    ("sure", "top_k", "is_cut"),
    [(5, None, False), (30, None, True), (5, 8, True), (30, 100, False), (30, -1, False)],
)
def test_a_tied_box_may_lie_elsewhere_only_at_the_cut_of_a_top_k(sure, top_k, is_cut):
    got = tied_scene(sure, 3)
    got[-1, [3, 5]] += 30
    assert bool(compare(got, tied_scene(sure, 3), Tolerance(top_k=top_k))) == is_cut


def scene(scores):
    return np.float32([[1, score, 50 * x, 0, 50 * x + 40, 40] for x, score in enumerate(scores)])


@pytest.mark.parametrize("limits", [{}, {"top_k": 100, "score_threshold": 0.3}])
@pytest.mark.parametrize(
    "scores", [np.linspace(0.905, 0.9, 6), np.linspace(0.905, 0.9, 30), np.linspace(0.309, 0.301, 6)]
)
@pytest.mark.parametrize("change", [[1, 0, 0, 0, 0, 0], [0, 0, 0, 100, 0, 100]], ids=["label", "place"])
def test_float16_excuses_no_changed_box_among_crowded_scores(limits, scores, change):
    got = scene(scores)
    got[1] += change
    has_crossed_twice = limits and scores[0] < 0.31 and not change[0]  # One box went, and another came.
    assert bool(compare(got, scene(scores), Tolerance(float16=True, **limits)).problems) != has_crossed_twice


@pytest.mark.parametrize("limits", [{}, {"top_k": 100, "score_threshold": 0.3}])
@pytest.mark.parametrize(
    "row",
    [
        pytest.param([1, 0.9, 0, 0, 40, 40], id="the best box again"),
        pytest.param([1, 0.85, 1, 0, 41, 40], id="nearly the best box"),
        pytest.param([1, 0.301, 0, 0, 40, 40], id="the best box, faint"),
        pytest.param([1, 0.301, 40, 90, 0, 50], id="upside down"),
        pytest.param([1, 0.301, 1e6, 1e6, 2e6, 2e6], id="far outside"),
        pytest.param([1, -3, 0, 50, 40, 90], id="a negative score"),
    ],
)
def test_float16_excuses_no_extra_row_that_rounding_cannot_cause(limits, row):
    expected, tolerance = scene(np.linspace(0.9, 0.4, 12)), Tolerance(float16=True, **limits)
    assert compare(np.vstack([expected, np.float32([1, 0.301, 0, 50, 40, 90])]), expected, tolerance)
    assert compare(np.vstack([expected, np.float32(row)]), expected, tolerance).problems


@pytest.mark.parametrize("threshold", [None, 0.3])
@pytest.mark.parametrize("faint", [[0.301], [0.301, 0.3015]])
def test_a_few_boxes_may_cross_the_threshold_in_float16(threshold, faint):
    rows, tolerance = scene([0.9, *faint]), Tolerance(float16=True, score_threshold=threshold)
    for result in (compare(rows[:1], rows, tolerance), compare(rows, rows[:1], tolerance)):
        assert result and result.borderline == len(faint)
    assert bool(compare(rows[:0], rows[1:], tolerance)) == (threshold is not None)
    assert compare(rows[:1], rows, Tolerance(float16=True, score_threshold=0.05)).problems


def test_nan_matching_nan_is_inconclusive_and_zeros_are_no_evidence():
    rows = scene([0.9, 0.8])
    rows[:, 2:] = np.nan
    for array in (np.full((1, 10), np.nan), np.full((3, 6), np.nan), np.full(4, np.inf), rows):
        result = compare(array, array)
        assert not result and not result.evidence and "inconclusive" in str(result)
    zeros, faint = np.zeros((1, 1, 8, 8)), np.full((1, 1, 8, 8), 1e-9)
    assert (compare(zeros, zeros).evidence, compare(faint, faint).evidence) == (0, 64)
    assert "64 values compared" in str(compare(zeros, zeros))


def test_typed_numbers_can_be_the_expected_values():
    rows = np.array([[1, 0.9, 10, 10, 50, 50]])
    assert compare([rows.astype(np.float32), np.int32([1])], [rows, np.array([1])]).matched == 1
    assert compare(np.float32([0.1, 0.7]), np.array([0.1, 0.7]))
    assert not compare(np.float16([0.5, 0.25]), np.array([0.5, 0.25]))
