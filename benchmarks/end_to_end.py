"""Time whole detectors, for each target, beside Paddle Inference, OpenVINO and paddle2onnx. Prints a table.

Each model is a Paddle inference folder with an input in cases/one.npz, as in the unpacked model zoo. Each
engine runs in a process of its own, in float32, with its optimisations on. Times are medians in milliseconds,
from NumPy input to NumPy output. The engines take short turns, because a shared machine's speed drifts by
more than they differ. Between its turns each is stopped, so that its waiting threads take no time.
"""

import argparse
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE
from typing import NamedTuple

import numpy as np
from chart import bar_chart
from detector_engines import saved_files

from ort_detops.cli.terminal import counted
from ort_detops.timing.profiles import profile
from ort_detops.verify import Tolerance, compare
from ort_detops_exporters import export_paddle, save_model

MODELS = {
    "faster_rcnn-2.6": "Faster R-CNN FPN",
    "mask_rcnn-2.6": "Mask R-CNN",
    "fcos-2.6": "FCOS",
    "user_yolov3-1.8": "YOLOv3",
    "ppyolo-2.6": "PP-YOLO",
    "ppyoloe-2.6": "PP-YOLOE",
    "picodet-2.6": "PicoDet",
    "ssd-2.6": "SSD",
}
PHOTO, PADDED_PHOTO = (800, 1333), (800, 1344)
FEWEST_TURNS = 3
PEERS = ("Default export", "Paddle Inference", "OpenVINO", "paddle2onnx")
DENSE_OPS = (
    "ChannelsLastConv",
    "ChannelsLastSeparableConv",
    "Conv",
    "ConvTranspose",
    "FusedConv",
    "FusedGemm",
    "FusedMatMul",
    "Gemm",
    "MatMul",
)
ROUNDING = Tolerance(unmatched=0.03)  # In the convolutions, it may flip a box that sits on a threshold.


class ModelTiming(NamedTuple):
    ms: float
    detections: np.ndarray


def write_feeds(model: Path, takes_any_size: bool, path: Path) -> dict[str, np.ndarray]:
    case = np.load(model / "cases/one.npz")
    feeds = {key.removeprefix("in/"): case[key] for key in case if key.startswith("in/")}
    if takes_any_size:
        more = [(0, full - size) for full, size in zip(PADDED_PHOTO, feeds["image"].shape[2:], strict=True)]
        feeds["image"] = np.pad(feeds["image"], [(0, 0), (0, 0), *more], "symmetric")
        feeds["im_shape"] = np.array([PHOTO], np.float32)
    np.savez(path, **feeds)
    return feeds


def last_words(output: str) -> str:
    return " ".join(output.split())[-200:]


class Engine(NamedTuple):
    python: str
    kind: str
    model: Path


def answer(worker: subprocess.Popen[str]) -> str:
    """Wait for a worker's next line, and stop the worker. The line is empty if it has failed."""
    assert worker.stdout
    line = worker.stdout.readline()
    worker.send_signal(signal.SIGSTOP)
    return line


def take_turn(worker: subprocess.Popen[str]) -> float:
    worker.send_signal(signal.SIGCONT)
    print(file=worker.stdin, flush=True)
    return float(answer(worker))


def in_turns(
    engines: dict[str, Engine], scratch: Path, threads: int, seconds: float
) -> dict[str, ModelTiming]:
    """Engines that can't run the model are left out, and their last words go to standard error."""
    script, log = Path(__file__).with_name("detector_engines.py"), scratch / "log.txt"
    workers = {}
    with ExitStack() as stack:
        for name, (python, kind, model) in engines.items():
            command = (
                python,
                script,
                kind,
                model,
                scratch / "feeds.npz",
                scratch / f"{name}.npy",
                str(threads),
            )
            with log.open("w") as errors:
                worker = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=errors, text=True)
            stack.enter_context(worker)
            stack.callback(worker.kill)
            if answer(worker):
                workers[name] = worker
            else:
                print(f"{name} failed: {last_words(log.read_text(errors='replace'))}", file=sys.stderr)
        rounds: list[list[float]] = []
        end = time.monotonic() + seconds
        while len(rounds) < FEWEST_TURNS or time.monotonic() < end:
            rounds.append([take_turn(worker) for worker in workers.values()])
    return {
        name: ModelTiming(statistics.median(turns), np.load(scratch / f"{name}.npy"))
        for name, turns in zip(workers, zip(*rounds, strict=True), strict=True)
    }


def cell(timing: ModelTiming | None, default: ModelTiming) -> str:
    if timing is None:
        return "fails"
    doubt = "" if compare(default.detections, timing.detections, ROUNDING) else "†"
    return f"{timing.ms:.{0 if timing.ms >= 100 else 1}f}{doubt}"


def print_rows(model: Path, scratch: Path, options: argparse.Namespace) -> list[float]:
    """Returns, for each thread count, how many times as fast the target `cpu` is as its fastest peer."""
    files = {name: scratch / f"{name}.onnx" for name in ("cpu", "standard", "default", "converted")}
    for target in ("cpu", "standard", "default"):
        proto = export_paddle(model, target=target)
        save_model(proto, files[target])
    image = next(value for value in proto.graph.input if value.name == "image")
    takes_any_size = not image.type.tensor_type.shape.dim[2].dim_value
    feeds = write_feeds(model, takes_any_size, scratch / "feeds.npz")
    size = "x".join(map(str, PHOTO if takes_any_size else feeds["image"].shape[2:]))
    graph, weights = saved_files(model)
    source = "--model_dir", model, "--model_filename", graph.name, "--params_filename", weights.name
    converter = Path(options.paddle).with_name("paddle2onnx")
    command = converter, *source, "--save_file", files["converted"], "--opset_version", "16"
    converted = subprocess.run(command, stdout=PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
    engines = {
        "cpu": Engine(sys.executable, "onnxruntime", files["cpu"]),
        "Default export": Engine(sys.executable, "onnxruntime", files["default"]),
        "Paddle Inference": Engine(options.paddle, "paddle", model),
        "OpenVINO": Engine(options.openvino, "openvino", model),
        "standard": Engine(sys.executable, "onnxruntime", files["standard"]),
    }
    if converted.returncode == 0 and files["converted"].exists():
        engines["paddle2onnx"] = Engine(sys.executable, "onnxruntime", files["converted"])
    else:
        print(f"paddle2onnx failed: {last_words(converted.stdout)}", file=sys.stderr)
    gains = []
    for threads in options.threads:
        timings = in_turns(engines, scratch, threads, options.seconds)
        ours, default = timings.get("cpu"), timings.get("Default export")
        if ours is None or default is None:
            sys.exit(f"our export of {model} does not run")
        gains.append(min(timings[peer].ms for peer in PEERS if peer in timings) / ours.ms)
        op_ms = profile(files["cpu"], feeds, threads, runs=1 if ours.ms > 200 else 20).op_ms
        dense = sum(op_ms[op] for op in DENSE_OPS) / sum(op_ms.values())
        cells = [
            MODELS[model.name],
            size,
            str(threads),
            *(cell(timings.get(name), default) for name in ("cpu", *PEERS)),
        ]
        cells += [f"**{gains[-1]:.2f}**", f"{dense:.0%}", cell(timings.get("standard"), default)]
        print("|", " | ".join(cells), "|", flush=True)
    return gains


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zoo", type=Path)
    parser.add_argument("names", nargs="*", default=list(MODELS))
    parser.add_argument("--paddle", required=True, help="a Python with paddlepaddle 2.6 and paddle2onnx")
    parser.add_argument("--openvino", required=True, help="a Python with openvino")
    parser.add_argument("--threads", type=int, nargs="+", default=[1])
    parser.add_argument("--seconds", type=float, default=15, help="of turns, for each row")
    parser.add_argument("--chart", type=Path, help="an SVG file for the gains at the first thread count")
    options = parser.parse_intermixed_args()
    columns = "`--target cpu`", *PEERS, "Times as fast", "Conv and MatMul", "`--target standard`"
    print(f"| Model | Input | Threads | {' | '.join(columns)} |")
    print("|---|---|" + "--:|" * (1 + len(columns)))
    gains = {}
    for name in options.names:
        with tempfile.TemporaryDirectory() as scratch:
            gains[MODELS[name]] = print_rows(options.zoo / name, Path(scratch), options)[0]
    if options.chart:
        title = f"Times as fast as the fastest peer, on {counted(options.threads[0], 'thread')}"
        options.chart.write_text(bar_chart(title, gains), encoding="utf-8")


if __name__ == "__main__":
    main()
