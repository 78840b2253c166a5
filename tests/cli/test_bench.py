import json
from pathlib import Path

import pytest

from ort_detops.timing import latency


def test_every_setting_gets_a_row_and_every_stage_a_time(cli):
    out = cli("bench model.onnx photo.jpg --threads 1,2 --batch 1 --batch 3 --runs 2 --json out.json").out
    figures = json.loads(Path("out.json").read_text())
    rows = figures["latency"]
    assert [(r["threads"], r["batch"], r["runs"]) for r in rows] == [
        (1, 1, 2),
        (1, 3, 2),
        (2, 1, 2),
        (2, 3, 2),
    ]
    assert rows[1]["photos_per_second"] == pytest.approx(3000 / rows[1]["mean_ms"])
    assert [row["stage"] for row in figures["stages"]] == [
        "decoding",
        "pre-processing",
        "model",
        "post-processing",
    ]
    assert "Conv" in [row["op"] for row in figures["ops"]]
    assert all(word in out for word in ("p99", "photos/s", "pre-processing", "Conv"))


def test_percentiles_are_of_the_runs_after_the_warm_up(monkeypatch):
    durations, clock = iter([500, 500, *range(100, 0, -1)]), [0.0]
    monkeypatch.setattr(latency.time, "perf_counter", lambda: clock[-1])
    found = latency.measure(lambda: clock.append(clock[-1] + next(durations) / 1000), latency.Budget(0, 100))
    assert (found.p50_ms, found.p90_ms, found.p99_ms, found.mean_ms) == pytest.approx((50, 90, 99, 50.5))


def test_a_model_that_takes_one_photo_is_timed_without_batches(cli):
    cli("export paddle --preprocess -o pixels.onnx")
    result = cli("bench pixels.onnx --threads 1 --runs 1 --json -")
    assert [row["batch"] for row in json.loads(result.out)["latency"]] == [1]
    assert "batch of 4: the model takes one photo at a time" in result.err


def test_a_model_that_decodes_is_timed_on_the_file_itself(cli):
    cli("export paddle --decode -o bytes.onnx")
    figures = json.loads(cli("bench bytes.onnx photo.jpg --threads 1 --batch 1 --runs 1 --json -").out)
    assert figures["inputs"] == {"encoded": [Path("photo.jpg").stat().st_size]}
    assert figures["stages"][0]["stage"] == "model, with its decoding and pre-processing"


def test_a_fixed_batch_counts_all_its_photos(cli):
    cli("export paddle --batch 3 -o three.onnx")
    (row,) = json.loads(cli("bench three.onnx --threads 1 --runs 1 --json -").out)["latency"]
    assert (row["batch"], row["photos_per_second"]) == pytest.approx((3, 3000 / row["mean_ms"]))
    assert "fixed at 3" in cli("bench three.onnx --batch 1", status=1).err


def test_a_model_without_pre_processing_gets_made_up_inputs(cli):
    cli("export paddle --no-config -o bare.onnx")
    result = cli("bench bare.onnx --threads 1 --batch 1 --runs 1 --json -")
    assert "made-up inputs" in result.err and json.loads(result.out)["stages"] == []
    assert "--mean" in cli("bench bare.onnx photo.jpg", status=1).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.onnx --threads 0", "--threads takes numbers"),
        ("model.onnx --batch 1,many", "--batch takes numbers"),
        ("model.onnx absent.jpg", "absent.jpg: No such file"),
        ("paddle", "`ort-detops export` makes one"),
    ],
)
def test_mistakes_are_named(cli, arguments, message):
    assert message in cli(f"bench {arguments}", status=1).err
