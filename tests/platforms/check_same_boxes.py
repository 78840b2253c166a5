"""Another platform's library must give this one's results to the last bit, in each op that uses no FMA.

Run as a script, this stores the results. `python -m tools.emulated` does so, and runs the test on each guest.

usage: check_same_boxes.py FILE
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pytest

from support.cases import CASES, case
from support.sessions import feeds_for, model_of, run_model

FUSED = {
    "channels_last_conv",
    "channels_last_group_norm",
    "channels_last_separable_conv",
    "deformable_conv",
    "interpolate",
    "multi_level_roi_align",
    "roi_align",
}
EXACT = sorted(set(CASES) - FUSED)
# Processors differ most on strange values: in the integer that NaN becomes, and in the larger of NaN and 1.
DRAWS = [(100, 0, False), (100, 1, False), (2500, 0, False), (7, 0, True), (100, 0, True), (100, 1, True)]


def trials_of(name):
    for size, seed, strange in DRAWS:
        arguments = case(name, size, seed, strange=strange)
        model, feeds = model_of(name, arguments).SerializeToString(), feeds_for(name, arguments)
        yield model, feeds, run_model(model, feeds)


@pytest.fixture(scope="module")
def stored():
    return pickle.loads(Path("host_results.pickle").read_bytes())


@pytest.mark.parametrize("name", EXACT)
def test_the_hosts_results_exactly(stored, name):
    for draw, (model, feeds, wanted) in zip(DRAWS, stored[name], strict=True):
        for key, got in run_model(model, feeds).items():
            np.testing.assert_array_equal(got, wanted[key], err_msg=f"{key}, {draw}", strict=True)


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(pickle.dumps({name: list(trials_of(name)) for name in EXACT}))
