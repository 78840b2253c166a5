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
    result = compare(rows[1:], rows[:-1])
    assert result and (result.matched, result.tied) == (3, 1) and "1 gave way" in str(result)
    assert not compare(rows[1:], rows)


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
