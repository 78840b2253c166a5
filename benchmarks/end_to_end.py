"""Time whole detectors beside Paddle Inference, OpenVINO and paddle2onnx. Prints a Markdown table.

Each model is a Paddle 2.x inference folder with an input in cases/one.npz, as in the unpacked model zoo. Each
engine runs in a process of its own, in float32, with its optimisations on. Times are medians in milliseconds,
from NumPy input to NumPy output. The engines take turns, and each one's best round counts, because a shared
machine's speed drifts by more than they differ.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ort_detops.domain import OPS
from ort_detops.timing.profiles import profile
from ort_detops.verify import Tolerance, compare
from ort_detops_exporters import export_paddle, save_model

MODELS = {
    "faster_rcnn-2.6": "Faster R-CNN FPN",
    "mask_rcnn-2.6": "Mask R-CNN",
    "ppyoloe-2.6": "PP-YOLOE",
    "picodet-2.6": "PicoDet",
    "ssd-2.6": "SSD",
}
PHOTO, PADDED_PHOTO = (800, 1333), (800, 1344)
SECONDS = 2
DENSE_OPS = ("Conv", "ConvTranspose", "FusedConv", "FusedGemm", "FusedMatMul", "Gemm", "MatMul")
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


def succeeds(*command: object) -> bool:
    """Run a command, and say whether it worked. If not, the end of its output goes to standard error."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, errors="replace")
    if done.returncode:
        last_words = " ".join((done.stdout + done.stderr).split())[-200:]
        print(f"{' '.join(map(str, command[:4]))} failed: {last_words}", file=sys.stderr)
    return done.returncode == 0


def timed(python: str, engine: str, model: Path, scratch: Path, threads: int) -> ModelTiming | None:
    script, result = Path(__file__).with_name("detector_engines.py"), scratch / "result.npz"
    arguments = engine, model, scratch / "feeds.npz", result, threads, SECONDS
    if not model.exists() or not succeeds(python, script, *arguments):
        return None
    with np.load(result) as stored:
        return ModelTiming(1000 * float(np.median(stored["seconds"])), stored["detections"])


def best(timings: tuple[ModelTiming | None, ...]) -> ModelTiming | None:
    return min(filter(None, timings), key=lambda timing: timing.ms, default=None)


def cell(peer: ModelTiming | None, ours: ModelTiming) -> str:
    if peer is None:
        return "fails"
    doubt = "" if compare(ours.detections, peer.detections, ROUNDING) else ", other answers"
    return f"{peer.ms:.1f} ({peer.ms / ours.ms:.2f}x{doubt})"


def print_rows(model: Path, scratch: Path, options: argparse.Namespace) -> None:
    exported, standard, converted = (scratch / f"{name}.onnx" for name in ("detops", "standard", "converted"))
    save_model(export_paddle(model, target="standard"), standard)
    proto = export_paddle(model)
    save_model(proto, exported)
    image = next(value for value in proto.graph.input if value.name == "image")
    takes_any_size = not image.type.tensor_type.shape.dim[2].dim_value
    feeds = write_feeds(model, takes_any_size, scratch / "feeds.npz")
    files = "--model_filename", "model.pdmodel", "--params_filename", "model.pdiparams"
    converter = Path(options.paddle).with_name("paddle2onnx")
    succeeds(converter, "--model_dir", model, *files, "--save_file", converted, "--opset_version", 16)
    engines = [
        (sys.executable, "onnxruntime", exported),
        (options.paddle, "paddle", model),
        (options.openvino, "openvino", model),
        (sys.executable, "onnxruntime", converted),
        (sys.executable, "onnxruntime", standard),
    ]
    for threads in options.threads:
        rounds = [[timed(*engine, scratch, threads) for engine in engines] for _ in range(options.rounds)]
        ours, *peers = map(best, zip(*rounds, strict=True))
        if ours is None:
            sys.exit(f"our export of {model} does not run")
        op_ms = profile(exported, feeds, threads, runs=1 if ours.ms > 500 else 20).op_ms
        shares = [sum(op_ms[op] for op in ops) / sum(op_ms.values()) for ops in (OPS, DENSE_OPS)]
        size = "x".join(map(str, PHOTO if takes_any_size else feeds["image"].shape[2:]))
        cells = [MODELS[model.name], size, threads, f"{ours.ms:.1f}"]
        cells += [cell(peer, ours) for peer in peers]
        print("|", " | ".join([*map(str, cells), *(f"{share:.1%}" for share in shares)]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zoo", type=Path)
    parser.add_argument("names", nargs="*", default=list(MODELS))
    parser.add_argument("--paddle", required=True, help="a Python with paddlepaddle 2.6 and paddle2onnx")
    parser.add_argument("--openvino", required=True, help="a Python with openvino")
    parser.add_argument("--threads", type=int, nargs="+", default=[1])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_intermixed_args()
    engines = "ort-detops | Paddle Inference | OpenVINO | paddle2onnx | Our standard export"
    print(f"| Model | Input | Threads | {engines} | Detection ops | Conv and MatMul |")
    print("|---|---|" + "--:|" * 8)
    for name in options.names:
        with tempfile.TemporaryDirectory() as scratch:
            print_rows(options.zoo / name, Path(scratch), options)


if __name__ == "__main__":
    main()
