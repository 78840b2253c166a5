"""Whole detectors against what Paddle returned. `references/families.yml` has their recipes."""

import pytest

from exporters.paddle_files import STORED, runner, unpack_detector
from ort_detops.verify import assert_matches
from ort_detops_exporters import export_paddle

DETECTORS = sorted(
    file.name.removesuffix(".npz.xz") for file in STORED.iterdir() if not file.name.startswith("ops-")
)


@pytest.mark.parametrize("name", DETECTORS)
def test_finds_what_paddle_finds(tmp_path, name):
    cases = unpack_detector(name, tmp_path)
    run = runner(export_paddle(tmp_path))
    assert cases
    for feeds, expected in cases.values():
        assert_matches(list(run(feeds).values()), expected)
