import json
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image
from pyarrow import parquet

from ort_detops.photos import Detector, draw, video
from ort_detops.photos.jobs import Job

TIMES = [0, 0.1, 0.2, 0.5, 0.6]


def film(name, *, size=(191, 127), turns=0):
    """Write a video that pans over the photo, and return its frames as they should be shown."""
    photo = np.asarray(Image.open("photo.jpg").resize(size))
    frames = [np.roll(photo, 9 * number, axis=1) for number in range(len(TIMES))]
    with av.open(name, "w") as container:
        stream = container.add_stream("libx264rgb", 10, options={"qp": "0"})  # Lossless.
        stream.width, stream.height = size[::-1] if turns % 2 else size
        stream.pix_fmt = "rgb24"
        if turns:
            stream.set_display_rotation(90 * turns)
        for time, pixels in zip(TIMES, frames, strict=True):
            frame = av.VideoFrame.from_ndarray(np.rot90(pixels, -turns).copy(), format="rgb24")
            frame.pts, frame.time_base = round(10 * time), Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return frames


def watch(name):
    with av.open(name) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def read(name):
    return json.loads(Path(name).read_text(encoding="utf-8"))


@pytest.mark.parametrize(("name", "turns"), [("clip.mkv", 0), ("clip.MOV", 1)])
def test_each_frame_gets_the_detections_of_its_pixels(cli, name, turns):
    frames = film(name, turns=turns)
    out = cli(f"run model.onnx {name} --json found.json --parquet found.parquet --threads 1").out
    wanted = [
        (number, TIMES[number], each.label, [round(value, 2) for value in each.box])
        for number, found in enumerate(Detector("model.onnx", threads=1)(frames, batch_size=1))
        for each in found
    ]
    assert len(wanted) > 15 and f"Found {len(wanted)} objects" in out and "in 5 frames" in out
    for rows in (read("found.json"), parquet.read_table("found.parquet").to_pylist()):
        assert [(row["frame"], row["time"], row["label"], row["box"]) for row in rows] == wanted
        assert {row["image"] for row in rows} == {name}


def test_the_drawn_video_has_the_boxes_at_the_same_times(cli):
    frames, detector = film("clip.mp4", size=(384, 256)), Detector("model.onnx", threads=1)
    film("odd.mp4")
    assert "Wrote out" in cli("run model.onnx clip.mp4 odd.mp4 --pictures out --threads 1").out
    shown = watch("out/clip.boxes.mp4")
    assert [time for time, _ in shown] == pytest.approx(TIMES)
    for (_, pixels), frame in zip(shown, frames, strict=True):
        wanted = np.asarray(draw(frame, detector(frame)), float)
        inked = (wanted != frame).any(axis=2)
        assert np.abs(pixels - wanted)[inked].mean() < np.abs(frame - wanted)[inked].mean() / 3
        assert np.abs(pixels - wanted)[~inked].mean() < 5
    assert [pixels.shape for _, pixels in watch("out/odd.boxes.mp4")] == [(128, 192, 3)] * 5


def test_a_stop_leaves_valid_files_for_the_frames_so_far(cli, monkeypatch):
    film("clip.mp4")
    examine, calls = Job.examine, []

    def stopping(*arguments, **options):
        if len(calls) == 3:
            raise KeyboardInterrupt
        calls.append(None)
        return examine(*arguments, **options)

    monkeypatch.setattr(Job, "examine", stopping)
    assert "after 3 frames" in cli("run model.onnx clip.mp4 -o out --json found.json", status=130).err
    assert {row["frame"] for row in read("found.json")} == {0, 1, 2}
    assert len(watch("out/clip.boxes.mp4")) == 3
    assert not list(Path().rglob(".ort-detops*"))


def test_a_bad_video_stops_no_other(cli):
    film("clip.mp4")
    Path("junk.mp4").write_bytes(bytes(range(256)) * 9)
    Path("empty.avi").touch()
    Path("list.mp4").write_text("ffconcat version 1.0\nfile clip.mp4\n", encoding="utf-8")
    err = cli(
        "run model.onnx junk.mp4 empty.avi list.mp4 absent.mkv clip.mp4 -o out --json a.json", status=1
    ).err
    assert err.count("not a readable video") == 4 and "4 of 5 videos failed" in err
    assert {row["image"] for row in read("a.json")} == {"clip.mp4"}
    assert [path.name for path in Path("out").iterdir()] == ["clip.boxes.mp4"]


def test_damage_is_reported_and_the_frames_before_it_are_kept(cli):
    film("clip.mp4")
    with av.open("clip.mp4") as container:
        last = max(packet.pos for packet in container.demux(video=0) if packet.size)
    data = bytearray(Path("clip.mp4").read_bytes())
    data[last : last + 8] = b"\xff" * 8
    Path("clip.mp4").write_bytes(data)
    assert "damaged at frame 4" in cli("run model.onnx clip.mp4 -o out --json a.json", status=1).err
    assert {row["frame"] for row in read("a.json")} == {0, 1, 2, 3}
    assert len(watch("out/clip.boxes.mp4")) == 4


@pytest.mark.parametrize(("name", "cause"), [("clip.mkv", "of its 6.0 seconds"), ("clip.avi", "incomplete")])
def test_a_video_that_is_cut_short_is_an_error(cli, name, cause):
    random = np.random.default_rng(0)
    with av.open(name, "w", metadata_encoding="gbk") as container:
        container.metadata["title"] = "街道"
        stream = container.add_stream("mpeg4", 2, width=64, height=48)
        for _ in range(12):
            pixels = random.integers(0, 256, (48, 64, 3), np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode(None))
    assert "in 12 frames" in cli(f"run model.onnx {name}").out
    with av.open(name, metadata_errors="ignore") as container:
        middle = list(container.demux())[6]
    Path(name).write_bytes(Path(name).read_bytes()[: middle.pos + middle.size // 2])
    assert cause in cli(f"run model.onnx {name}", status=1).err


def test_a_video_among_photos_fails_alone(cli):
    film("clip.mp4")
    assert "a run of their own" in cli("run model.onnx photo.jpg clip.mp4 --json a.json", status=1).err
    assert {row["image"] for row in read("a.json")} == {"photo.jpg"}


def test_a_drawn_video_that_cannot_be_written_stops_no_other(cli):
    film("first.mp4")
    film("second.mp4")
    Path("out/first.boxes.mp4").mkdir(parents=True)
    assert "first.boxes.mp4" in cli("run model.onnx first.mp4 second.mp4 -o out --json a.json", status=1).err
    assert len({(row["image"], row["frame"]) for row in read("a.json")}) == 10
    assert len(watch("out/second.boxes.mp4")) == 5


def test_a_video_that_cannot_be_written_is_removed(cli, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    film("clip.mp4")
    monkeypatch.setattr(video, "_encode", full)
    assert "clip.boxes.mp4: No space left" in cli("run model.onnx clip.mp4 -o out", status=1).err
    assert list(Path("out").iterdir()) == []


@pytest.mark.parametrize(
    ("more", "message"),
    [("--coco a.json", "--coco is for"), ("--resume", "--resume is for")],
)
def test_what_suits_only_photos_is_refused(cli, more, message):
    assert message in cli(f"run model.onnx clip.mp4 {more}", status=1).err


def test_the_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    assert "ort-detops[video]" in cli("run model.onnx clip.mp4", status=1).err
