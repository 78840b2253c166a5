import numpy as np
import pytest

from ort_detops.verify import compare
from ort_detops.verify.spread import held_to_spread


def run(seed):
    """A quantised detector's answer: five sure boxes that waver, and faint ones that come and go."""
    random = np.random.default_rng(seed)
    scores = [0.9, 0.8, 0.7, 0.6, 0.5, *[0.05] * 25]
    rows = np.array([[1, score, 100 * x, 0, 100 * x + 80, 80] for x, score in enumerate(scores)])
    rows += random.normal(0, [0, 0.01, 1, 1, 1, 1], rows.shape)
    return {"boxes": rows[(rows[:, 1] > 0.045)].astype(np.float32)}


PLAIN, OTHERS = run(0), {f"in mode {seed}": run(seed) for seed in range(1, 8)}


def judged(got, others=OTHERS):
    return held_to_spread(compare(got, PLAIN), got, PLAIN, others, None)


@pytest.mark.parametrize("seed", range(10, 15))
def test_one_more_run_of_the_same_kind_passes_with_both_figures(seed):
    result = judged(run(seed))
    assert not compare(run(seed), PLAIN) and result
    assert 0 < result.spread.ours <= result.spread.paddles
    assert f"{result.spread.ours:.3f}" in str(result) and f"{result.spread.paddles:.3f}" in str(result)


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda rows: rows[1:], id="the best box lost"),
        pytest.param(lambda rows: rows[:0], id="nothing found"),
        pytest.param(lambda rows: rows + np.float32([1, 0, 0, 0, 0, 0]), id="labels"),
        pytest.param(lambda rows: rows + np.float32([0, 0, 6, 0, 6, 0]), id="shifted"),
        pytest.param(lambda rows: rows * np.float32([1, 0.85, 1, 1, 1, 1]), id="scores"),
        pytest.param(lambda rows: np.vstack([rows, rows[-1] * np.nan]), id="NaN"),
    ],
)
def test_a_fault_beyond_the_spread_fails(spoil):
    assert judged({"boxes": spoil(run(10)["boxes"])}).problems


def test_where_paddles_runs_agree_nothing_is_excused():
    assert judged(run(10), {"in another mode": PLAIN}).problems


def test_a_mode_that_goes_wrong_in_paddle_excuses_nothing():
    garbage = {"boxes": PLAIN["boxes"] + np.float32([3, 0, 0, 0, 0, 0])}
    assert judged(garbage, OTHERS | {"with a bug": garbage}).problems
    assert "inconclusive" in judged(run(10), {"with a bug": garbage}).doubt
