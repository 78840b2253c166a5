"""Stops real runs part of the way, each in a process of its own."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image
from pyarrow import parquet

PHOTOS, BEFORE_STOP = 12, 5
OUTPUTS = "--json {0}/found.json --coco {0}/coco.json --parquet {0}/found.parquet --pictures {0}/pictures"
RUN = "run model.onnx in --threads 1 " + OUTPUTS


@pytest.fixture
def whole(cli):
    """The files of a run that nothing stopped."""
    Path("in").mkdir()
    photo = Image.open("photo.jpg").reduce(4)
    for number in range(PHOTOS):
        photo.rotate(number).save(f"in/{number:02}.jpg")
    Image.new("RGB", photo.size, "skyblue").save("in/00.jpg")  # No detections.
    cli(RUN.format("whole"))
    return contents("whole")


def contents(folder):
    paths = sorted(Path(folder).rglob("*"))
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in paths}


def read(name):
    return json.loads(Path(name).read_text())


def start(line, **options):
    command = [sys.executable, "-m", "ort_detops.cli", *line.split()]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def wait_until_idle(pid):
    """Until every thread of the process has been asleep for several looks in a row."""
    looks = 0
    while looks < 5:
        states = {
            path.read_text().rpartition(")")[2].split()[0]
            for path in Path(f"/proc/{pid}").glob("task/*/stat")
        }
        looks = looks + 1 if states == {"S"} else 0
        time.sleep(0.02)


def stopped(line, number, photo=BEFORE_STOP):
    """Run until a photo, which is a named pipe for the time, is all that is waited for. Send the signal."""
    trap = Path(f"in/{photo:02}.jpg")
    trap.rename("kept.jpg")
    os.mkfifo(trap)
    with start(line, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as run, trap.open("wb"):
        wait_until_idle(run.pid)  # Photos are opened ahead of their turn.
        run.send_signal(number)
        out, err = run.communicate()
    Path("kept.jpg").replace(trap)
    return run.returncode, out, err


def first_results(count=BEFORE_STOP):
    return [entry for entry in read("whole/found.json") if int(Path(entry["image"]).stem) < count]


@pytest.mark.posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_leaves_valid_files_and_resuming_completes_them(cli, whole, number):
    status, _, err = stopped(RUN.format("out"), number)
    assert status == 128 + number
    assert f"Stopped after {BEFORE_STOP} of {PHOTOS} photos" in err and "--resume" in err
    assert read("out/found.json") == first_results()
    assert read("out/coco.json") == [e for e in read("whole/coco.json") if e["image_id"] < BEFORE_STOP]
    assert parquet.read_table("out/found.parquet")["box"].to_pylist() == [e["box"] for e in first_results()]
    assert len(list(Path("out/pictures").iterdir())) == BEFORE_STOP
    assert not list(Path().rglob(".ort-detops*"))

    drawn = {path: path.stat().st_mtime_ns for path in Path("out/pictures").iterdir()}
    assert f"{BEFORE_STOP} of {PHOTOS} photos are done" in cli(RUN.format("out") + " --resume").err
    assert contents("out") == whole
    assert drawn == {path: path.stat().st_mtime_ns for path in drawn}


@pytest.mark.posix
def test_a_killed_run_resumes_from_a_torn_journal(cli, whole):
    stopped(RUN.format("out"), signal.SIGKILL)
    assert read("out/found.json") == first_results()
    journal = Path("out/found.json.unfinished")
    journal.write_bytes(journal.read_bytes()[:-20])
    stopped(RUN.format("out") + " --resume", signal.SIGKILL, photo=8)
    assert f"8 of {PHOTOS} photos are done" in cli(RUN.format("out") + " --resume").err
    assert contents("out") == whole


@pytest.mark.posix
def test_a_stop_while_resuming_keeps_what_the_first_run_did(whole):
    stopped(RUN.format("out"), signal.SIGTERM)
    stopped(RUN.format("out") + " --resume", signal.SIGTERM, photo=2)
    assert read("out/found.json") == [entry for entry in first_results() if entry["image"] != "in/02.jpg"]


@pytest.mark.posix
def test_standard_output_is_valid_after_a_stop(whole):
    _, out, _ = stopped("run model.onnx in --threads 1 --json -", signal.SIGTERM)
    assert json.loads(out) == first_results()


def run_with_files_up_to(size, line):
    import resource

    with start(line, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))) as run:
        err = run.communicate()[1]
    assert run.returncode == 1 and "Traceback" not in err
    return err


@pytest.mark.posix
def test_a_full_disk_stops_the_run_with_valid_results(cli, whole):
    line = "run model.onnx in --threads 1 --json out/found.json"
    assert "can't write out/found.json" in run_with_files_up_to(len(whole["found.json"]) // 2, line)
    found = read("out/found.json")
    assert found and found == read("whole/found.json")[: len(found)]
    assert "photos are done" in cli(f"{line} --resume").err
    assert contents("out") == {"found.json": whole["found.json"]}


@pytest.mark.posix
def test_a_picture_that_is_cut_short_is_not_kept(whole):
    size = len(whole["pictures/01.boxes.jpg"]) - 100
    err = run_with_files_up_to(size, "run model.onnx in/01.jpg --pictures out")
    assert "can't write out/01.boxes.jpg" in err and contents("out") == {}


def test_a_picture_that_cannot_be_written_costs_nothing_else(cli, whole):
    blocked = Path("out/pictures/03.boxes.jpg")
    blocked.mkdir(parents=True)
    err = cli(RUN.format("out"), status=1).err
    assert f"can't write {blocked}" in err and f"1 of {PHOTOS} pictures could not be written" in err
    assert read("out/found.json") == read("whole/found.json")
    blocked.rmdir()
    assert f"{PHOTOS - 1} of {PHOTOS} photos are done" in cli(RUN.format("out") + " --resume").err
    assert contents("out") == whole


def test_a_name_too_long_for_a_picture_costs_nothing_else(cli):
    name = "x" * 250 + ".jpg"
    shutil.copy("photo.jpg", name)
    cli(f"run model.onnx {name} photo.jpg --pictures out --json found.json", status=1)
    assert {entry["image"] for entry in read("found.json")} == {name, "photo.jpg"}


@pytest.mark.parametrize("outputs", ["--parquet {0}/found.parquet", "--pictures {0}/pictures"])
def test_resuming_does_what_failed_changed_or_went(cli, whole, outputs):
    line = "run model.onnx in --threads 1 " + outputs
    Path("in/07.jpg").write_text("junk")
    cli(line.format("out"), status=1)
    shutil.copy("in/01.jpg", "in/07.jpg")
    shutil.copy("photo.jpg", "in/02.jpg")
    Path("in/03.jpg").unlink()
    for number in (3, 4):
        Path(f"out/pictures/{number:02}.boxes.jpg").unlink(missing_ok=True)
    assert "photos are done" in cli(line.format("out") + " --resume").err
    cli(line.format("fresh"))
    assert contents("out") == contents("fresh")


def test_resuming_another_run_is_refused(cli):
    cli("run model.onnx photo.jpg absent.jpg --json found.json", status=1)
    cli("export paddle --bgr -o bgr.onnx")
    before = contents(".")
    assert "another model" in cli("run bgr.onnx photo.jpg --json found.json --resume", status=1).err
    line = "run model.onnx photo.jpg --json found.json --resume --threshold 0.1"
    assert "another --threshold" in cli(line, status=1).err
    assert "needs an output" in cli("run model.onnx photo.jpg --resume", status=1).err
    assert contents(".") == before
