"""Show how time and memory grow with ten times the boxes, RoIs or images. Prints a Markdown table.

Each size runs in a fresh process on one thread. Memory is the peak that a run adds to the process, outputs
included; reading it needs Linux.
"""

import argparse
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from op_engines import median_ms
from PIL import Image

from ort_detops import numpy_ops

rng = np.random.default_rng(2026)
Run = Callable[[], object]


def boxes(count: int, side: float) -> np.ndarray:
    corner, size = rng.uniform(0, side - 112, (count, 2)), rng.uniform(16, 112, (count, 2))
    return np.hstack([corner, corner + size]).astype(np.float32)


def uniform(*shape: int) -> np.ndarray:
    return rng.random(shape, np.float32)


def nms(count: int, side: float) -> Run:
    return partial(numpy_ops.nms, boxes(count, side), iou_threshold=0.5)


def padded_nms(name: str, count: int) -> Run:
    """All-zero boxes, which no threshold removes."""
    zeros = np.zeros((count, 4), np.float32)
    if name == "nms":
        return partial(numpy_ops.nms, zeros, iou_threshold=0.5)
    return partial(getattr(numpy_ops, name), zeros[None], uniform(1, 1, count), score_threshold=0.0)


def multiclass_nms(images: int, count: int) -> Run:
    inputs = np.tile(boxes(count, 640), (images, 1, 1)), uniform(images, 80, count)
    return partial(numpy_ops.multiclass_nms, *inputs, score_threshold=0.01, nms_top_k=1000, keep_top_k=100)


def matrix_nms(count: int) -> Run:
    inputs = boxes(count, 640)[None], uniform(1, 80, count)
    return partial(numpy_ops.matrix_nms, *inputs, score_threshold=0.01, keep_top_k=100)


def proposals(images: int) -> Run:
    inputs = uniform(images, 3, 200, 200), uniform(images, 12, 200, 200) - 0.5, np.full((images, 2), 800.0)
    return partial(numpy_ops.generate_proposals, *inputs, boxes(120_000, 800))


def roi_align(images: int, count: int) -> Run:
    inputs = uniform(images, 256, 200, 200), boxes(images * count, 800), np.full(images, count)
    return partial(numpy_ops.roi_align, *inputs, pooled_height=7, pooled_width=7, spatial_scale=0.25)


# Each is called with 1 and with 10.
CASES: dict[str, Callable[[int], Run]] = {
    "Nms, 10,000 boxes, the image growing with them": lambda n: nms(10_000 * n, 2000 * n**0.5),
    "Nms, 10,000 boxes, in the same image": lambda n: nms(10_000 * n, 2000),
    "Nms, 8,400 all-zero boxes": lambda n: padded_nms("nms", 8400 * n),
    "MulticlassNms, 8,400 all-zero boxes": lambda n: padded_nms("multiclass_nms", 8400 * n),
    "MatrixNms, 8,400 all-zero boxes": lambda n: padded_nms("matrix_nms", 8400 * n),
    "MulticlassNms, 10,000 boxes, 80 classes, 99% passing": lambda n: multiclass_nms(1, 10_000 * n),
    "MulticlassNms, 1 image of those": lambda n: multiclass_nms(n, 10_000),
    "MatrixNms, 10,000 boxes, 80 classes, 99% passing": lambda n: matrix_nms(10_000 * n),
    "GenerateProposals, 1 image": proposals,
    "RoiAlign, 1,000 RoIs": lambda n: roi_align(1, 1000 * n),
    "RoiAlign, 1 image with 1,000 RoIs": lambda n: roi_align(n, 1000),
}


def memory_mb(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(name: str, factor: int) -> tuple[float, float]:
    run = CASES[name](factor)
    numpy_ops.nms([[0, 0, 1, 1]], iou_threshold=0.5)  # Loads the runtime.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = memory_mb("VmRSS")
    run()
    added = memory_mb("VmHWM") - before
    return median_ms(run), added


def peak_of_run(model: str, photo: Path, flags: str) -> float:
    """The most memory that `ort-detops run` held, in MiB."""
    command = [sys.executable, "-m", "ort_detops.cli", "run", model, photo.name, *flags.split()]
    run = subprocess.Popen([*command, "--threads", "1"], cwd=photo.parent, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(run.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    return usage.ru_maxrss / 1024


def show_masks(model: Path) -> None:
    print("| `run` on 4000 x 3000 pixels, with | Peak MiB |\n|---|--:|")
    with tempfile.TemporaryDirectory() as folder:
        photo = Path(folder, "photo.jpg")
        Image.open(Path(__file__).parents[1] / "models/demo/photo.jpg").resize((4000, 3000)).save(photo)
        for flags in ("--threshold 1", "--threshold 0 --json found.json --pictures out"):
            print(f"| `{flags}` | {peak_of_run(str(model.resolve()), photo, flags):.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--masks", type=Path, metavar="MODEL", help="measure `run` on this Mask R-CNN instead"
    )
    parser.add_argument("--only", default="", help="the cases with this in their name")
    arguments = parser.parse_args()
    if arguments.masks:
        show_masks(arguments.masks)
        return
    print("| Case | ms | ms at 10 times | Growth | MiB | MiB at 10 times |\n|---|--:|--:|--:|--:|--:|")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name in (name for name in CASES if arguments.only in name):
            (small_ms, small_mb), (large_ms, large_mb) = (pool.apply(measure, (name, n)) for n in (1, 10))
            times = f"{small_ms:.2f} | {large_ms:.2f} | {large_ms / small_ms:.1f}"
            print(f"| {name} | {times} | {small_mb:.1f} | {large_mb:.1f} |")


if __name__ == "__main__":
    main()
