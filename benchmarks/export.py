"""Time and peak memory of exporting Paddle models, and how the time grows with the number of ops.

usage: export.py [MODEL_DIR...]      such as the zoo's faster_rcnn-2.6, a ResNet-50 R-CNN

Each model is exported and saved by `ort-detops export` in a process of its own, so the figures include
starting Python. "Over idle" leaves out the memory that the same command needs for a model of three ops.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from exporters.paddle_files import op, write_model
from ort_detops_exporters import export_paddle

ROUNDS = 3
MEGABYTE = 1e6


def run_command(model: Path, output: Path) -> tuple[float, float, float]:
    """The least seconds on the clock, seconds on the processor and peak bytes of some rounds."""
    rounds = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        command = [sys.executable, "-m", "ort_detops.cli", "export", str(model), "-o", str(output)]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"failed: {' '.join(command)}")
        rounds.append((time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024))
    clock, processor, peak = map(min, zip(*rounds, strict=True))
    return clock, processor, peak


def write_chain(folder: Path, layers: int) -> Path:
    """Convolution, norm and ReLU, over and over."""
    ops, weights = [], {}
    for n in range(layers):
        norm = {slot: f"{slot}{n}" for slot in ("Scale", "Bias", "Mean", "Variance")}
        weights |= dict.fromkeys(norm.values(), np.ones(8, np.float32))
        weights[f"filter{n}"] = np.ones((8, 8, 3, 3), np.float32)
        ops += [
            op("conv2d", {"Input": f"x{n}", "Filter": f"filter{n}"}, {"Output": f"y{n}"}, paddings=[1, 1]),
            op("batch_norm", {"X": f"y{n}", **norm}, {"Y": f"z{n}"}),
            op("relu", {"X": f"z{n}"}, {"Out": f"x{n + 1}"}),
        ]
    return write_model(folder, ops, {"x0": [-1, 8, -1, -1]}, [f"x{layers}"], weights)


def main(models: list[Path], scratch: Path) -> None:
    output = scratch / "out/model.onnx"
    *_, idle = run_command(write_chain(scratch / "idle", 1), output)
    print("| Model | Weights, MB | Seconds | Processor seconds | Peak, MB | Peak / weights | Over idle |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for model in models:
        weights = max(file.stat().st_size for file in model.iterdir())
        clock, processor, peak = run_command(model, output)
        sizes = f"{peak / MEGABYTE:.0f} | {peak / weights:.2f} | {(peak - idle) / weights:.2f}"
        print(f"| {model.name} | {weights / MEGABYTE:.0f} | {clock:.1f} | {processor:.1f} | {sizes} |")

    print("\n| Ops | Processor seconds | Microseconds an op |\n|--:|--:|--:|")
    for layers in (100, 1000, 10_000):
        folder = write_chain(scratch / str(layers), layers)
        start = time.process_time()
        export_paddle(folder)
        seconds = time.process_time() - start
        print(f"| {3 * layers:,} | {seconds:.2f} | {seconds / (3 * layers) * 1e6:.0f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main([Path(argument) for argument in sys.argv[1:]], Path(directory))
