"""Show how time and memory grow with ten times the boxes, RoIs or images. Prints a Markdown table.

Each size runs in a fresh process on one thread. Memory is the peak that a run adds to the process, outputs
included; reading it needs Linux.
"""

import multiprocessing
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from op_engines import median_ms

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


def main() -> None:
    print("| Case | ms | ms at 10 times | Growth | MiB | MiB at 10 times |\n|---|--:|--:|--:|--:|--:|")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name in CASES:
            (small_ms, small_mb), (large_ms, large_mb) = (pool.apply(measure, (name, n)) for n in (1, 10))
            times = f"{small_ms:.2f} | {large_ms:.2f} | {large_ms / small_ms:.1f}"
            print(f"| {name} | {times} | {small_mb:.1f} | {large_mb:.1f} |")


if __name__ == "__main__":
    main()
