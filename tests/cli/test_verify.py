import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

from ort_detops import Graph
from ort_detops.verify import replay


@pytest.fixture
def paddle(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("stand_in")), prepend=":")


def report_of(cli, line, status=0):
    return json.loads(cli(f"verify {line} --json -", status).out)


def as_version_1(recording):
    for file in Path(recording).rglob("*.*"):
        if file.suffix != ".pb":
            file.unlink()


def with_fault(fault):
    """Saves the demo as faulty.onnx, with `fault` applied to its rows and counts."""
    model = onnx.load("model.onnx")
    g = Graph.from_model(model)
    outputs = list(g.body.outputs)
    g.body.outputs.clear()
    for old, new in zip(outputs, fault(g, *outputs), strict=True):
        new = g.op("Identity", new)
        old.name, new.name = new.name, old.name
        g.body.outputs.append(new)
    onnx.save(g.model(), "faulty.onnx")


def in_first_row(change):
    def fault(g, rows, counts):
        first, rest = g.op("Slice", rows, [0], [1]), g.op("Slice", rows, [1], [2**30])
        return g.op("Concat", g.op("Add", first, change), rest, axis=0), counts

    return fault


def dropped_row(g, rows, counts):
    is_first = g.op("Equal", g.op("CumSum", g.op("Expand", np.int32([1]), g.op("Shape", counts)), 0), 1)
    return g.op("Slice", rows, [1], [2**30]), g.op("Where", is_first, g.op("Sub", counts, 1), counts)


def swapped_counts(g, rows, counts):
    return rows, g.op("Slice", counts, [-1], [-9], [0], [-1])


@pytest.mark.parametrize(
    ("fault", "case", "missing", "extra"),
    [
        pytest.param(in_first_row([0, 0, 1.0, 0, 1.0, 0]), 0, 1, 1, id="shifted box"),
        pytest.param(in_first_row([1.0, 0, 0, 0, 0, 0]), 0, 1, 1, id="swapped label"),
        pytest.param(dropped_row, 0, 1, 0, id="dropped row"),
        pytest.param(swapped_counts, 3, None, None, id="wrong image count"),
    ],
)
def test_a_recording_catches(cli, fault, case, missing, extra):
    cli("verify model.onnx photo.jpg --record answers")
    assert report_of(cli, "model.onnx --recording answers")["passed"]
    with_fault(fault)
    report = report_of(cli, "faulty.onnx --recording answers --junit report.xml", status=1)
    failed = report["cases"][case]
    assert not report["passed"] and failed["status"] == "failed"
    if missing is None:
        assert "]; expected [" in failed["problems"][1] and report["cases"][0]["status"] == "passed"
    else:
        assert (len(failed["missing"]), len(failed["extra"])) == (missing, extra)
    suite = ElementTree.parse("report.xml").find("testsuite")
    assert "missing: image" in suite[case].find("failure").text
    assert int(suite.get("failures")) == sum(each["status"] == "failed" for each in report["cases"])
    assert replay("model.onnx", "answers") and not replay("faulty.onnx", "answers")


def test_a_tolerance_can_be_widened(cli):
    cli("verify model.onnx photo.jpg --record answers")
    with_fault(in_first_row([0, 0, 1.0, 0, 1.0, 0]))
    report = report_of(cli, "faulty.onnx --recording answers --pixel-tolerance 1.5")
    assert report["cases"][0]["box_error"] == pytest.approx(1, abs=1e-3)


def test_paddles_answers_are_compared_and_recorded_in_onnxs_layout(cli, paddle):
    cases = report_of(cli, "model.onnx photo.jpg --paddle paddle --record answers")["cases"]
    assert [case["name"] for case in cases] == [
        "photo.jpg",
        "blank",
        "grainy blank",
        "batch of photo.jpg and its mirror image",
        "batch of grainy blank and photo.jpg",
    ]
    assert cases[0]["matched"] == cases[4]["matched"] - cases[2]["matched"] > 5
    graph = onnx.load("model.onnx").graph
    for role, items in (("input", graph.input), ("output", graph.output)):
        stored = [onnx.load_tensor(f"answers/test_data_set_2/{role}_{i}.pb") for i in range(len(items))]
        assert [tensor.name for tensor in stored] == [item.name for item in items]
    assert stored[1].dims == [2]
    assert "4 passed" in cli("verify model.onnx --recording answers").out


def test_a_mismatch_is_traced_to_its_first_tensor(cli, paddle):
    model = onnx.load("model.onnx")
    sigmoid = next(node for node in model.graph.node if node.op_type == "Sigmoid")
    sigmoid.op_type = "HardSigmoid"
    onnx.save(model, "faulty.onnx")
    found = report_of(cli, "faulty.onnx photo.jpg --paddle paddle", status=1)["cases"][0]["first_difference"]
    assert (found["tensor"], found["op"]) == (sigmoid.output[0], "sigmoid")


def test_a_case_that_crashes_paddle_is_skipped_but_not_all_may_be(cli, paddle, monkeypatch):
    cli("export paddle -o bare.onnx --no-config")
    monkeypatch.setenv("LARGEST_BATCH", "1")
    cases = report_of(cli, "bare.onnx --paddle paddle")["cases"]
    assert [case["status"] for case in cases] == ["passed"] * 4 + ["skipped"] * 2
    assert cases[5]["note"].endswith("`Segmentation fault` is detected")
    monkeypatch.setenv("LARGEST_BATCH", "0")
    cli("export paddle -o photos.onnx --preprocess")
    assert "0 passed" in cli("verify photos.onnx photo.jpg --paddle paddle", status=1).out


def test_a_model_that_takes_files_is_compared_too(cli, paddle):
    cli("export paddle -o files.onnx --decode")
    assert report_of(cli, "files.onnx photo.jpg --paddle paddle")["cases"][0]["matched"] > 5


def test_paddles_last_words_are_waited_for(cli, monkeypatch):
    Path("slow").mkdir()
    Path("slow/paddle.py").write_text(
        "import sys, time\n"
        "sys.excepthook = lambda *error: (time.sleep(0.2), sys.__excepthook__(*error))\n"
        "raise ImportError('libgomp is missing')\n"
    )
    monkeypatch.setenv("PYTHONPATH", "slow", prepend=":")
    assert "ImportError: libgomp is missing" in cli("verify model.onnx --paddle paddle", status=1).err


def test_another_models_folder_is_refused(cli):
    shutil.copytree(Path(__file__).parents[1] / "compatibility/models/fpn-1.8/paddle", "other")
    assert "not exported from other" in cli("verify model.onnx --paddle other", status=1).err


def test_an_output_that_a_recording_lacks_is_named(cli):
    cli("verify model.onnx photo.jpg --record answers")
    as_version_1("answers")
    Path("answers/test_data_set_0/output_1.pb").unlink()
    notes = [case["note"] for case in report_of(cli, "model.onnx --recording answers")["cases"]]
    assert notes[0].endswith(onnx.load("model.onnx").graph.output[1].name) and not any(notes[1:])


def test_names_stay_text_in_reports(cli):
    shutil.copy("photo.jpg", "<a>&\x01\udcff.jpg")
    cli("verify model.onnx <a>&\x01\udcff.jpg --record answers --junit report.xml")
    assert ElementTree.parse("report.xml").find("*/testcase").get("name") == r"<a>&\x01\udcff.jpg"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--paddle paddle --paddle-python ./absent", "--paddle-python"),
        ("--paddle paddle --json paddle/model.pdmodel", "overwrite the input"),
        ("--record more --json photo.jpg", "photo.jpg holds something else"),
        ("--record more --junit photo.jpg", "photo.jpg holds something else"),
        ("--recording paddle", "not a recording"),
        ("--recording answers --junit answers/test_data_set_0/input_0.pb", "overwrite the input"),
        ("--record answers", "already holds a recording"),
        ("photo.jpg absent.jpg --record more", "absent.jpg"),
    ],
)
def test_mistakes_get_one_message_and_write_nothing(cli, arguments, message):
    cli("verify model.onnx photo.jpg --record answers")
    before = {path for path in Path().rglob("*") if path.is_file()}
    assert message in cli(f"verify model.onnx {arguments}", status=1).err
    assert before == {path for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "flag", ["--unmatched", "--score-tolerance", "--pixel-tolerance", "--value-tolerance"]
)
@pytest.mark.parametrize("value", ["nan", "-1"])
def test_a_tolerance_that_means_nothing_is_a_malformed_command(cli, flag, value):
    assert flag in cli(f"verify model.onnx --record answers {flag}={value}", status=2).err


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.write_bytes(file.read_bytes()[:-9]), "not a whole ONNX tensor"),
        (lambda file: file.write_bytes(b""), "not a whole ONNX tensor"),
        (Path.unlink, "is incomplete"),
    ],
)
def test_a_damaged_recording_is_named(cli, damage, message):
    cli("verify model.onnx photo.jpg --record answers")
    damage(Path("answers/test_data_set_2/output_0.pb"))
    error = cli("verify model.onnx --recording answers", status=1).err
    assert message in error and "test_data_set_2" in error
