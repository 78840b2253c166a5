import numpy as np
import pytest

from ort_detops.verify import Tolerance, assert_matches, compare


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
