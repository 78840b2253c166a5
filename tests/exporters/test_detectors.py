"""Whole detectors against what Paddle returned. `references/families.yml` has their recipes."""

from dataclasses import replace

import numpy as np
import pytest

from exporters.paddle_files import STORED, read_archive, runner, unpack_detector
from exporters.references import seeded
from ort_detops.dimensions import name_dimensions
from ort_detops.verify import compare
from ort_detops.verify.tables import COORDINATES, find_layout
from ort_detops.verify.ties import tied_pairs
from ort_detops_exporters import export_paddle

DETECTORS = sorted(
    file.name.removesuffix(".npz.xz") for file in STORED.iterdir() if not file.name.startswith("ops-")
)


@pytest.mark.parametrize("name", DETECTORS)
def test_finds_what_paddle_finds(tmp_path, name):
    cases = unpack_detector(name, tmp_path)
    model = export_paddle(tmp_path)
    run = runner(model)
    assert cases
    assert not name_dimensions(model), "TensorRT needs a name for each open size"
    for feeds, expected in cases.values():
        result = compare(list(run(feeds).values()), expected)
        assert result and result.tied == 0, str(result)


@pytest.mark.parametrize("name", DETECTORS)
def test_no_stored_picture_has_ties_that_could_excuse_a_wrong_box(name):
    archive = read_archive(name)
    for case, pictures in seeded.CASES.items():
        outputs = {key: array for key, array in archive.items() if key.startswith(f"{case}/")}
        if not outputs:
            continue
        table = find_layout(outputs).read(outputs)
        moved = replace(table, rows=table.rows.copy())
        moved.rows[:, COORDINATES] *= 1.02
        for image in np.flatnonzero(pictures):  # On the blank one, all places score alike.
            rows = np.flatnonzero(table.images == image).tolist()
            assert not tied_pairs(moved, table, rows, rows, top_k=len(rows))
