from pathlib import Path

import numpy as np
import pytest

from ort_detops import Graph, ops
from ort_detops_exporters import UnsupportedError, export_paddle
from ort_detops_exporters.rewrites import pad_results
from support.rewriting import random_boxes
from support.sessions import run_model

GOLDEN = Path(__file__).parents[2] / "golden/cases"
NMS = {"score_threshold": 0.5, "keep_top_k": 20}


def suppressor(builder, afterwards=lambda g, rows: rows, **settings):
    g = Graph()
    boxes, scores = g.input("boxes", np.float32, [2, 9, 4]), g.input("scores", np.float32, [2, 2, 9])
    rows, _, counts = builder(g, boxes, scores, **NMS | settings)
    g.output("rows", afterwards(g, rows))
    g.output("counts", counts)
    return g


@pytest.mark.parametrize("builder", [ops.multiclass_nms, ops.matrix_nms])
def test_each_image_gets_its_rows_and_then_padding(builder):
    random, g = np.random.default_rng(0), suppressor(builder)
    feeds = {"boxes": random_boxes(random, 2, 9), "scores": random.random((2, 2, 9), np.float32)}
    plain = run_model(g.model(), feeds)
    pad_results(g)
    assert g.value("rows").shape == (40, 6)
    rows, counts = run_model(g.model(), feeds).values()
    np.testing.assert_array_equal(counts, plain["counts"])
    is_used = (np.arange(20) < counts[:, None]).ravel()
    np.testing.assert_array_equal(rows[is_used], plain["rows"])
    assert counts.all()
    assert (rows[~is_used] == [-1, 0, 0, 0, 0, 0]).all()


def test_exported_proposals(tmp_path):
    case = np.load(GOLDEN / "generate_proposals_v2/num_nothing_survives.npz")
    (tmp_path / "model.pdmodel").write_bytes(case["program"].tobytes())
    feeds = {key.replace("/", "_"): case[key] for key in case if key.startswith("in/")}
    results = run_model(export_paddle(tmp_path, padded=True), feeds)
    counts = results["out_RpnRoisNum"]
    boxes = results["out_RpnRois"].reshape(len(counts), -1, 4)
    is_used = np.arange(boxes.shape[1]) < counts[:, None]
    np.testing.assert_allclose(boxes[is_used], case["out/RpnRois"], rtol=1e-4, atol=1e-5)
    assert not is_used.all()
    assert not boxes[~is_used].any()


def test_rows_that_are_processed_further_are_refused():
    with pytest.raises(UnsupportedError, match="the rows of its MulticlassNms are processed further"):
        pad_results(suppressor(ops.multiclass_nms, lambda g, rows: g.op("Sigmoid", rows)))


def test_no_limit_is_refused():
    with pytest.raises(UnsupportedError, match="padded needs a keep_top_k of 0 or more"):
        pad_results(suppressor(ops.multiclass_nms, keep_top_k=-1))


def test_a_model_without_nms_is_refused():
    g = Graph()
    g.output("y", g.input("x", np.float32, [1]))
    with pytest.raises(UnsupportedError, match="it has no NMS or proposal op"):
        pad_results(g)
