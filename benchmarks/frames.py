"""Time `Detector` beside OpenCV and a plain session, from a frame to its boxes. Prints a Markdown table.

    python benchmarks/frames.py MODEL.onnx PHOTO [--threads N]

The model's recipe must stretch to one size and normalise. The photo is scaled to each frame size. The two
sides take turns on one session, so that a busy machine slows both alike, and each time is a median.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from ort_detops.photos import Detector
from ort_detops.recipe import Normalize, Resize

SIZES = {"640 x 480": (640, 480), "1080p": (1920, 1080), "4K": (3840, 2160)}
FILTERS = {"nearest": cv2.INTER_NEAREST, "linear": cv2.INTER_LINEAR, "cubic": cv2.INTER_CUBIC}


class Plain:
    """What a careful user writes: every step in OpenCV, and none but the resize on the large frame."""

    def __init__(self, detector: Detector) -> None:
        match detector.recipe.steps:
            case (Resize(keep_ratio=False) as resize, Normalize() as normalize):
                self.size, self.filter = resize.size, FILTERS[resize.interpolation]
                self.mean = np.float32(normalize.mean)[:, None, None]
                self.factor = 1 / np.float32(normalize.std)[:, None, None]
            case steps:
                raise SystemExit(f"the recipe must stretch and then normalise; it has {steps}")
        self.session, self.threshold = detector.session, detector.recipe.threshold
        self.inputs = [each.name for each in self.session.get_inputs()]

    def __call__(self, frame: np.ndarray, *, bgr: bool) -> np.ndarray:
        planes = cv2.split(cv2.resize(frame, self.size[::-1], interpolation=self.filter))
        image = np.array(planes[::-1] if bgr else planes, np.float32)
        image -= self.mean
        image *= self.factor
        size = np.float32([self.size])
        feeds = {"image": image[None], "im_shape": size, "scale_factor": size / np.float32(frame.shape[:2])}
        rows = self.session.run(None, {name: feeds[name] for name in self.inputs})[0]
        return rows[rows[:, 1] >= self.threshold]


def in_turns(runs: tuple[Callable[[], object], ...], seconds: float) -> list[float]:
    """Each run's median in milliseconds."""
    times: list[list[float]] = [[] for _ in runs]
    end = time.perf_counter() + seconds
    while len(times[0]) < 10 or time.perf_counter() < end:
        for run, taken in zip(runs, times, strict=True):
            start = time.perf_counter()
            run()
            taken.append(1000 * (time.perf_counter() - start))
    return [statistics.median(taken[1:]) for taken in times]


def sources(detector: Detector, plain: Plain, bgr: np.ndarray, file: str) -> dict[str, tuple[Callable, ...]]:
    rgb = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)
    cv2.imwrite(file, bgr)
    return {
        "RGB array": (lambda: detector(rgb), lambda: plain(rgb, bgr=False)),
        "BGR frame, as a reversed view": (lambda: detector(bgr[..., ::-1]), lambda: plain(bgr, bgr=True)),
        "JPEG file": (lambda: detector(file), lambda: plain(cv2.imread(file), bgr=True)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("photo")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=2, help="for each row")
    arguments = parser.parse_args()
    cv2.setNumThreads(arguments.threads)
    detector = Detector(arguments.model, threads=arguments.threads)
    plain, photo = Plain(detector), cv2.imread(arguments.photo)
    print(
        "| Frame | From | `Detector`, ms | OpenCV, ms | Times as fast | Objects |\n|---|---|--:|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as folder:
        for name, size in SIZES.items():
            frame = cv2.resize(photo, size, interpolation=cv2.INTER_CUBIC)
            for source, runs in sources(detector, plain, frame, f"{folder}/frame.jpg").items():
                objects = " and ".join(str(len(run())) for run in runs)
                ours, theirs = in_turns(runs, arguments.seconds)
                print(f"| {name} | {source} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.2f} | {objects} |")


if __name__ == "__main__":
    main()
