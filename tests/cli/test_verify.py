import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from onnxruntime.transformers.float16 import convert_float_to_float16

from ort_detops import Graph
from ort_detops.verify import replay
from ort_detops.verify.precision import precision_of
from ort_detops.verify.recording import Case, write_case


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


def test_a_replay_says_that_no_pipeline_checked_the_recording(cli):
    cli("verify model.onnx photo.jpg --record answers")
    assert "no pipeline checked" in cli("verify model.onnx --recording answers").err
    manifest = Path("answers/recording.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"pipeline": "PaddleX"}))
    assert not replay("model.onnx", "answers").notes


def test_the_limits_that_rounding_can_cross_are_read_from_the_model(cli):
    cli("export paddle -o limited.onnx --max-detections 7 --score-threshold 0.25")
    precision = precision_of(Path("limited.onnx"))
    assert (precision.top_k, precision.score_threshold) == (7, 0.25)


def test_a_recording_holds_the_counts_to_their_type(cli):
    cli("verify model.onnx photo.jpg --record answers")
    with_fault(lambda g, rows, counts: (rows, g.op("Cast", counts, to=onnx.TensorProto.INT64)))
    assert "is int64 [1]; expected int32 [1]" in cli("verify faulty.onnx --recording answers", status=1).out


def test_a_tolerance_can_be_widened(cli):
    cli("verify model.onnx photo.jpg --record answers")
    with_fault(in_first_row([0, 0, 1.0, 0, 1.0, 0]))
    report = report_of(cli, "faulty.onnx --recording answers --pixel-tolerance 1.5")
    assert report["cases"][0]["box_error"] == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ("--bgr", "as if red and blue were swapped"),
        ("--mean 0.5,0.5,0.51 --std 0.5,0.5,0.5", "pre-processing: image is off by 0.85 grey levels"),
        ("--labels reversed.txt", "labels: class 0 is 'sailboat', not 'balloon'"),
        ("--threshold 0.6", "the threshold is 0.6; expected 0.5"),
        ("--no-config", "labels: the model has 0; expected 3"),
        ("--preprocess --bgr", "missing and"),
    ],
)
def test_a_recording_covers_photo_to_boxes(cli, flags, problem):
    cli("verify model.onnx photo.jpg --record answers")
    Path("photo.jpg").unlink()
    Path("reversed.txt").write_text("sailboat\nkite\nballoon\n")
    cli(f"export paddle -o faulty.onnx {flags}")
    assert problem in report_of(cli, "faulty.onnx --recording answers", status=1)["cases"][0]["problems"][0]


@pytest.mark.parametrize("flag", ["--preprocess", "--padded", "--no-fuse", "--batch 1"])
def test_other_forms_of_a_model_share_a_recording(cli, flag):
    cli(f"export paddle -o other.onnx {flag}")
    for recorded, replayed in (("model", "other"), ("other", "model")):
        cli(f"verify {recorded}.onnx photo.jpg --record {recorded}")
        assert report_of(cli, f"{replayed}.onnx --recording {recorded}")["cases"][0]["matched"] > 5


@pytest.mark.parametrize("keep_io_types", [True, False])
def test_a_sound_float16_copy_passes_and_a_faulty_one_does_not(cli, keep_io_types):
    cli("verify model.onnx photo.jpg --record answers")
    with_fault(in_first_row([0, 0, 10.0, 0, 10.0, 0]))
    for name in ("model", "faulty"):
        onnx.save(
            convert_float_to_float16(onnx.load(f"{name}.onnx"), keep_io_types=keep_io_types), f"{name}16.onnx"
        )
    assert "allow for float16" in cli("verify model16.onnx --recording answers").err
    cli("verify model16.onnx --recording answers --no-float16 --score-tolerance 1e-5", status=1)
    assert len(report_of(cli, "faulty16.onnx --recording answers", status=1)["cases"][0]["missing"]) == 1


@pytest.mark.parametrize(
    "part",
    [
        "test_data_set_0",
        "test_data_set_3",
        "test_data_set_0/photo.jpg",
        "test_data_set_0/detections.json",
        "test_data_set_1/output_1.pb",
        "recording.json",
    ],
)
def test_a_recording_that_has_lost_a_part_is_refused(cli, part):
    cli("verify model.onnx photo.jpg --record answers")
    Path("answers", part).rename("elsewhere")
    assert f"is incomplete: it has no {part}" in cli("verify model.onnx --recording answers", status=1).err


def test_an_old_recording_replays_with_a_note_on_what_it_does_not_cover(cli):
    old = Path(__file__).parents[1] / "compatibility/models/fpn-2.6"
    shutil.copytree(old, "old")
    assert "doesn't cover the pre-processing, the labels" in cli("verify old/model.onnx --recording old").err
    assert "note: this recording is of version 1" in str(replay("old/model.onnx", "old"))
    shutil.rmtree("old/test_data_set_0")
    assert "no test_data_set_0" in cli("verify old/model.onnx --recording old", status=1).err


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("recording.json", ('"version": 2', '"version": 3'), "upgrade ort-detops"),
        (
            "recording.json",
            ('"input_0.pb"', '"../../model.onnx"'),
            "recording.json is damaged: cases.0.files",
        ),
        ("test_data_set_0/detections.json", ('"score"', '"sore"'), "detections.json is damaged: 0.score"),
    ],
)
def test_a_recordings_text_files_are_checked(cli, file, change, message):
    cli("verify model.onnx photo.jpg --record answers")
    path = Path("answers", file)
    path.write_text(path.read_text().replace(*change))
    assert message in cli("verify model.onnx --recording answers", status=1).err


def test_a_case_that_is_mostly_ties_is_inconclusive_and_fails_the_run(cli):
    rows = np.float32([[1, 0.9, 0, 0, 10, 10], *([1, 0.25, x, 0, x + 10, 10] for x in range(20, 420, 20))])
    g = Graph("echo")
    g.output("found", g.op("Identity", g.input("rows", np.float32, ["count", 6])))
    onnx.save(g.model(), "echo.onnx")
    moved = rows.copy()
    moved[1:, [3, 5]] += 40
    for inputs in (rows, moved):
        write_case(Path("answers"), Case("rows", {"rows": inputs}, {"found": rows}))
    result = cli("verify echo.onnx --recording answers --json report.json --junit report.xml", status=1)
    assert "1 passed, 0 failed, 0 skipped, 1 inconclusive" in result.out
    assert json.loads(Path("report.json").read_text())["cases"][1]["status"] == "inconclusive"
    assert ElementTree.parse("report.xml").find("testsuite").get("failures") == "1"


@pytest.mark.parametrize(("columns", "proves_little"), [(6, True), (40, False)])
def test_only_empty_answers_prove_little(cli, columns, proves_little):
    g = Graph("network")
    flat = g.op("Reshape", g.input("image", np.float32, ["batch", 3, 8, 10]), [-1, columns])
    g.output("out", g.op("Slice", flat, [0], [0]) if proves_little else g.op("Softmax", flat))
    onnx.save(g.model(), "other.onnx")
    assert ("proves little" in cli("verify other.onnx --record answers").err) == proves_little
    assert ("proves little" in cli("verify other.onnx --recording answers").err) == proves_little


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


@pytest.mark.posix
def test_names_stay_text_in_reports(cli):
    shutil.copy("photo.jpg", "<a>&\x01\udcff.jpg")
    cli("verify model.onnx <a>&\x01\udcff.jpg --record answers --junit report.xml")
    assert ElementTree.parse("report.xml").find("*/testcase").get("name") == r"<a>&\x01\udcff.jpg"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--paddle paddle --paddle-python ./absent", "--paddle-python"),
        ("--paddle paddle --json paddle/model.pdmodel", "overwrite the input"),
        ("--paddle paddle --pipeline paddle", "holds no infer.py"),
        ("--recording answers --json answers/recording.json", "overwrite the input"),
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


@pytest.mark.parametrize("form", ["split", "before-nms"])
def test_a_recording_gates_each_form_of_the_outputs(cli, form):
    cli(f"export paddle -o good.onnx --outputs {form}")
    cli(f"export paddle -o bad.onnx --outputs {form} --max-detections 2")
    cli("verify good.onnx photo.jpg --record answers")
    cli("verify good.onnx --recording answers")
    assert "missing" in cli("verify bad.onnx --recording answers", status=1).out
