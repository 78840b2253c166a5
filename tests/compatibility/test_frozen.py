"""Files from earlier releases must run unchanged. Add to them with freeze.py; never edit or replace one."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from ort_detops import open_session
from ort_detops.compatibility import all_nodes
from ort_detops.domain import DOMAIN, OPS
from ort_detops.recipe import Recipe, ToBgr
from ort_detops.running import run_by_name
from ort_detops.serving import with_preprocessing
from ort_detops.verify import assert_matches, replay
from ort_detops.verify.recording import read_cases
from ort_detops_exporters import export_paddle

HERE = Path(__file__).parent
OP_FILES = sorted(HERE.glob("ops/*.onnx"))
PADDLES = ["fpn-1.8", "fpn-2.6", "fpn-3.3"]


def test_every_op_is_frozen():
    nodes = [node for file in OP_FILES for node in all_nodes(onnx.load(file).graph) if node.domain == DOMAIN]
    assert {node.op_type for node in nodes} == set(OPS), "run `python tests/compatibility/freeze.py`"


@pytest.mark.parametrize("file", OP_FILES, ids=lambda file: file.stem)
def test_an_op_gives_its_frozen_answers(file):
    session, stored = open_session(file, threads=1), np.load(file.with_suffix(".npz"))
    for name, got in run_by_name(
        session, {item.name: stored[item.name] for item in session.get_inputs()}
    ).items():
        assert (got.dtype, got.shape) == (stored[name].dtype, stored[name].shape), name
        slack = {"rtol": 1e-5, "atol": 2e-4} if got.dtype.kind == "f" else {"rtol": 0}
        np.testing.assert_allclose(got, stored[name], **slack, err_msg=name)


@pytest.mark.parametrize("name", sorted(folder.name for folder in HERE.glob("models/*")))
def test_a_model_gives_its_frozen_answers(name):
    report = replay(HERE / "models" / name / "model.onnx", HERE / "models" / name)
    assert report and report.cases[0].comparison.matched > 5


@pytest.mark.parametrize("recording", sorted(HERE.glob("recordings/*")), ids=lambda folder: folder.name)
def test_a_frozen_recording_still_covers_photo_to_boxes(recording):
    model = onnx.load(HERE / "models/fpn-2.6/model.onnx")
    assert replay(model, recording).cases[0].comparison.matched > 5 and replay(model, recording)
    recipe = Recipe.load(model)
    recipe.model_copy(update={"steps": (ToBgr(), *recipe.steps)}).store(model)
    assert "red and blue were swapped" in str(replay(model, recording))


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize("name", PADDLES)
def test_todays_export_gives_the_answers_of_the_paddle_that_saved_it(name, fuse):
    assert replay(export_paddle(HERE / "models" / name / "paddle", fuse=fuse), HERE / "models" / name)


@pytest.mark.parametrize("kind", ["preprocess", "decode"])
def test_todays_export_takes_photos_as_the_frozen_one_did(kind):
    model = with_preprocessing(export_paddle(HERE / "models/fpn-2.6/paddle"), decode=kind == "decode")
    assert replay(model, HERE / f"models/fpn-{kind}")


@pytest.mark.parametrize("name", PADDLES[1:])
def test_the_three_paddles_agree(name):
    for old, new in zip(
        *(read_cases(HERE / "models" / each, [], []) for each in (PADDLES[0], name)), strict=True
    ):
        assert_matches(list(new.expected.values()), list(old.expected.values()))
