"""Many runs from many threads on one session, with bad requests among them: `python -m tools.soak`.

Fails if an answer changes by a bit, a bad request is accepted, or memory grows. Needs Linux, for its /proc.
"""

import argparse
import io
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from ort_detops import open_session
from ort_detops.running import RunError, run_by_name
from ort_detops.serving import with_preprocessing
from ort_detops_exporters import export_paddle

ROOT = Path(__file__).parents[1]
ROUNDS = 10
GROWTH_LIMIT_MB = 4  # From the second round on. At the default count, a leak of 50 bytes a run passes it.

Feeds = dict[str, NDArray[Any]]


def encoded(picture: Image.Image, kind: str, **settings: Any) -> bytes:
    file = io.BytesIO()
    picture.save(file, kind, **settings)
    return file.getvalue()


def file_requests() -> tuple[list[Feeds], list[Feeds]]:
    """Good and bad requests for a model that decodes files."""
    photo, turned = Image.open(ROOT / "models/demo/photo.jpg"), Image.Exif()
    turned[ExifTags.Base.Orientation] = 6  # A quarter turn.
    pictures = [photo.resize(size) for size in ((96, 64), (80, 120), (150, 50))]
    good = [encoded(each, kind) for each in pictures for kind in ("JPEG", "PNG")]
    good += [
        encoded(pictures[0].convert(mode), "JPEG", exif=turned, progressive=True) for mode in ("L", "CMYK")
    ]
    good.append(encoded(Image.new("RGB", (64, 48)), "PNG"))
    bad = [b"", b"not a picture", good[0][:-200], good[1][:-200], good[0].replace(b"\xff\xc4", b"\xff\xfe")]
    requests = [{"encoded": np.frombuffer(file, np.uint8)} for file in [*good, *bad]]
    return requests[: len(good)], [*requests[len(good) :], {"encoded": np.zeros(8, np.float32)}]


def tensor_requests() -> tuple[list[Feeds], list[Feeds]]:
    """Good and bad requests for the plain model. The bad ones fail part-way through the graph."""
    random = np.random.default_rng(0)

    def request(images: int, height: int, width: int) -> Feeds:
        return {
            "image": random.standard_normal((images, 3, height, width), np.float32),
            "im_shape": np.tile(np.array([height, width], np.float32), (images, 1)),
            "scale_factor": np.ones((images, 2), np.float32),
        }

    good = [request(1, 48, 64), request(2, 64, 48), request(3, 32, 32), request(1, 16, 96)]
    good.append(good[1] | {"image": np.zeros_like(good[1]["image"])})
    short = [good[1] | {name: good[0][name]} for name in ("im_shape", "scale_factor")]
    return good, [*short, request(1, 50, 70), {"image": good[0]["image"]}]


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def soak(session: Any, good: list[Feeds], bad: list[Feeds], runs: int, threads: int) -> bool:
    def answer(feeds: Feeds) -> list[bytes] | None:
        try:
            return [array.tobytes() for array in run_by_name(session, feeds).values()]
        except RunError:
            return None

    answers = [answer(feeds) for feeds in good]
    if None in answers:
        raise RuntimeError("a good request was refused")

    def wrong_answers(seed: int) -> int:
        random, wrong = np.random.default_rng(seed), 0
        for _ in range(runs // (ROUNDS * threads)):
            if random.random() < 0.1:
                wrong += answer(bad[random.integers(len(bad))]) is not None
            else:
                index = random.integers(len(good))
                wrong += answer(good[index]) != answers[index]
        return wrong

    wrong, memory, start = 0, [], time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        for first_seed in range(0, ROUNDS * threads, threads):
            wrong += sum(pool.map(wrong_answers, range(first_seed, first_seed + threads)))
            memory.append(resident_megabytes())
    print(f"  {runs:,} runs from {threads} threads in {time.perf_counter() - start:.0f} s: {wrong} wrong")
    print(f"  resident MB after each tenth: {' '.join(f'{each:.1f}' for each in memory)}", flush=True)
    return not wrong and memory[-1] - memory[1] < GROWTH_LIMIT_MB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--threads", type=int, default=8)
    options = parser.parse_args()
    model, passed = export_paddle(ROOT / "tests/compatibility/models/fpn-2.6/paddle"), True
    for name, served, requests in (
        ("Faster R-CNN FPN on tensors", model, tensor_requests),
        ("Faster R-CNN FPN on JPEG and PNG files", with_preprocessing(model, decode=True), file_requests),
    ):
        print(name)
        passed &= soak(open_session(served, threads=2), *requests(), options.runs, options.threads)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
