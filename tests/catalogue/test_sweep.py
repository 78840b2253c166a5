"""The catalogue sweep's choice of configs, its verdicts and its table. None of this needs Paddle."""

import json

import numpy as np
import pytest

from tools.catalogue import comparing, configs, recording, table
from tools.catalogue.comparing import Case, Verdict
from tools.catalogue.worker.isolation import describe

YOLO = """
architecture: YOLOv3
YOLOv3: {backbone: ResNet, yolo_head: YOLOv3Head}
YOLOv3Head: {loss: YOLOv3Loss, nms: {keep_top_k: 100}}
ResNet: {depth: 50}
TestReader:
  inputs_def: {image_shape: [3, 608, 608]}
  sample_transforms: [{Decode: {}}, {Resize: {target_size: [608, 608], interp: 2}}]
TestDataset: !ImageFolder {anno_path: labels.json}
"""


@pytest.fixture
def catalogue(tmp_path):
    files = {
        "_base_/yolo.yml": YOLO,
        "plain.yml": "_BASE_: [_base_/yolo.yml]",
        "other_loss.yml": "_BASE_: [plain.yml]\nYOLOv3Head: {loss: IouLoss}",
        "other_head.yml": "_BASE_: [plain.yml]\nYOLOv3: {yolo_head: YOLOXHead}",
        "deformable.yml": "_BASE_: [plain.yml]\nResNet: {dcn_v2_stages: [3]}",
        "swin.yml": "_BASE_: [plain.yml]\nYOLOv3: {backbone: SwinTransformer}",
        "schedule.yml": "epoch: 12",
    }
    (tmp_path / "_base_").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return {config.path.stem: config for config in configs.read_configs(tmp_path)}


def test_only_configs_that_change_the_graph_are_chosen(catalogue):
    chosen = configs.one_per_architecture(list(catalogue.values()))
    assert [config.path.stem for config in chosen] == ["plain", "other_head", "deformable", "swin"]


def test_a_job_shrinks_the_network_unless_told_not_to(catalogue):
    small = recording.describe_job(catalogue["plain"], full_size=False, seconds=1)
    assert small["size"] == [128, 192]
    assert small["overrides"]["ResNet"]["depth"] == 18
    assert small["overrides"]["YOLOv3Head"] == {"nms": {"keep_top_k": 40}}
    steps = small["overrides"]["TestReader"]["sample_transforms"]
    assert steps == [{"Decode": {}}, {"Resize": {"target_size": [128, 192], "interp": 2}}]
    full = recording.describe_job(catalogue["plain"], full_size=True, seconds=1)
    assert (full["size"], full["overrides"]) == ([608, 608], {"use_gpu": False})


@pytest.mark.parametrize("full_size", [False, True])
def test_a_job_downloads_no_weights(catalogue, full_size):
    job = recording.describe_job(catalogue["swin"], full_size, seconds=1)
    assert job["overrides"]["SwinTransformer"] == {"pretrained": False}


def results(seed):
    """Returns five detections for each of two images: their rows, the counts, and their masks."""
    random = np.random.default_rng(seed)
    rows = np.column_stack([random.integers(0, 3, 10), random.random(10), 100 * random.random((10, 4))])
    return [rows.astype(np.float32), np.int32([5, 5]), random.integers(0, 2, (10, 8, 8))]


def status(got, wanted, nudged=None, other=None):
    return comparing.judge(got, Case({}, wanted, nudged or wanted, other or results(1)))[0]


def test_an_images_detections_match_in_any_order():
    rows, counts, masks = results(0)
    order = [4, 3, 2, 1, 0, 6, 5, 7, 8, 9]
    assert status([rows[order], counts, masks[order]], results(0)) == "match"
    assert status([rows[order], counts, masks], results(0)) == "differs"
    assert status([rows[::-1], counts, masks[::-1]], results(0)) == "differs"


@pytest.mark.parametrize(("column", "change"), [(0, 1), (1, 0.002), (4, 0.2)])
def test_another_class_score_or_corner_differs(column, change):
    got = results(0)
    got[0][3, column] += change
    assert status(got, results(0)) == "differs"


def test_agreement_that_shows_nothing_is_no_match():
    empty = [np.zeros((0, 6), np.float32), np.int32([0, 0])]
    assert status(empty, empty) == "vacuous"
    tied = results(0)
    tied[0][:, 1] = 0.5
    assert status(tied, tied) == "vacuous"
    assert status(results(0), results(0), other=results(0)) == "vacuous"


def test_a_difference_is_not_ours_if_rounding_moves_paddle_too():
    assert status(results(2), results(0), nudged=results(3)) == "vacuous"


def test_an_error_of_paddles_is_described_by_its_cause():
    error = RuntimeError("In user code:\n  File 'head.py'\n  InvalidArgumentError: Two sizes differ.")
    assert describe(error) == "InvalidArgumentError: Two sizes differ."


def test_the_table_replaces_only_its_own_part_of_a_page(tmp_path):
    verdicts = {
        "a": Verdict("match", "", (1,)),
        "b": Verdict("not saved", "No file /home/someone/labels.txt. Then more."),
        "c": Verdict("fails", "An op is unknown", (1, 2)),
    }
    for name, verdict in verdicts.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "job.json").write_text('{"family": "yolo"}')
        (tmp_path / name / "paddle.json").write_text('{"paddle": "2.6.2"}')
        comparing.verdict_path(tmp_path / name, "current").write_text(json.dumps(vars(verdict)))
    sweeps = [table.read_sweep("PaddleDetection 2.7", tmp_path, "current")]

    page = table.replace_tables(f"Above\n{table.START}\nStale\n{table.END}\nBelow\n", sweeps)
    lines = page.splitlines()
    assert (lines[0], lines[-1]) == ("Above", "Below")
    assert "Stale" not in lines
    assert "| PaddleDetection 2.7 | 2.6.2 | 3 | 1 | 0 | 0 | 1 | 1 |" in lines
    assert {"| yolo/a | ✓† |", "| yolo/c | **fails** (2) |", "1. `No file labels.txt.`"} <= set(lines)
    assert table.replace_tables(page, sweeps) == page
