"""Starts a real local Ray, in a process of its own."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from PIL import Image
from pyarrow import parquet

PHOTOS = 40


def make_photos():
    Path("in").mkdir()
    photo = Image.open("photo.jpg").reduce(2)
    for number in range(PHOTOS):
        photo.rotate(number - PHOTOS / 2).save(f"in/{number:02}.jpg")


def start(line):
    command = [sys.executable, "-m", "ort_detops.cli", *line.split()]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def holders_of(pipe):
    """The processes that have this named pipe open."""
    for descriptors in Path("/proc").glob("[0-9]*/fd"):
        with suppress(OSError):
            if any(link.readlink() == pipe for link in descriptors.iterdir()):
                yield int(descriptors.parent.name)


def test_rows_equal_a_plain_runs_although_a_photo_is_bad_and_a_worker_dies(cli):
    make_photos()
    Path("in/07.jpg").write_text("junk")
    cli("run model.onnx in --parquet plain.parquet --json plain.json --threads 1", status=1)
    expected = parquet.read_table("plain.parquet").to_pylist()
    assert [row["image"] for row in expected if row["error"]] == ["in/07.jpg"]
    found = json.loads(Path("plain.json").read_text())
    assert [{key: row[key] for key in found[0]} for row in expected if not row["error"]] == found

    # A worker stalls on this photo, in the middle of its block, until it is killed.
    trap = Path("in/20.jpg").resolve()
    trap.rename("kept.jpg")
    os.mkfifo(trap)
    with start("run model.onnx in --ray --pictures out") as run:
        with trap.open("r+b", buffering=0):
            while not (readers := set(holders_of(trap)) - {os.getpid()}):
                assert run.poll() is None, run.stderr.read()
                time.sleep(0.2)
            (worker,) = readers
            assert worker != run.pid
            Path("kept.jpg").replace(trap)
            os.kill(worker, signal.SIGKILL)
        errors = run.communicate()[1]
    assert run.returncode == 1 and f"1 of {PHOTOS} photos failed" in errors, errors
    assert parquet.read_table("detections.parquet").to_pylist() == expected
    assert len(list(Path("out").glob("*.jpg"))) == PHOTOS - 1
