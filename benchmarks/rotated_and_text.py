"""Time the ops on rotated boxes, Soft-NMS and TextBoxes beside their peers. Prints a Markdown table.

Times are medians in milliseconds, and ours include `session.run`. A peer with another answer is marked.
"""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
import peer_ops
from op_engines import median_ms
from peer_workloads import rotated_objects, text_map, upright_objects

from ort_detops import Graph, open_session, ops

Workload = tuple[str, str, dict[str, Any], dict[str, Any]]  # A title, our op, its arguments, and its peers.


def workloads() -> Iterator[Workload]:
    rng = np.random.default_rng(2026)
    for title, objects in (("scattered", 200), ("on one object", 1)):
        boxes = rotated_objects(rng, 2200, objects)
        peers = {"Shapely": peer_ops.shapely_iou, "torchvision": peer_ops.torchvision_iou}
        rows = 200 if objects > 1 else 20
        yield (
            f"{rows} x 2,000 boxes, {title}",
            "rotated_iou",
            {"boxes": boxes[:rows], "others": boxes[200:]},
            peers,
        )
    for count, objects in ((300, 10), (5000, 200)):
        scored = {
            "scores": rng.random((1, 1, count), np.float32),
            "iou_threshold": 0.3,
            "score_threshold": 0.05,
        }
        peers = {"OpenVINO": peer_ops.openvino_nms, "OpenCV": peer_ops.opencv_nms}
        title = f"{count:,} boxes on {objects} objects"
        yield title, "rotated_nms", {"boxes": rotated_objects(rng, count, objects)[None], **scored}, peers
        for method in ("linear", "gaussian"):
            arguments = {"boxes": upright_objects(rng, count, objects)[None], "method": method, "sigma": 0.5}
            yield f"{title}, {method}", "soft_nms", arguments | scored, {"OpenCV": peer_ops.opencv_soft_nms}
    arguments = {
        "x": rng.standard_normal((1, 256, 256, 256), np.float32),
        "boxes": rotated_objects(rng, 100, 200),
    }
    arguments |= {"pooled_height": 7, "pooled_width": 7, "sampling_ratio": 2, "spatial_scale": 0.25}
    yield "100 boxes, 256 channels", "rotated_roi_align", arguments, {"OpenVINO": peer_ops.openvino_roi_align}
    for lines in (5, 100):
        arguments = {
            "probabilities": text_map(rng, 960, 736, lines, 2, 0.1),
            "image_size": np.int32([[960, 736]]),
        }
        yield (
            f"{lines} lines, 960 x 736",
            "text_boxes",
            arguments,
            {"PaddleOCR": peer_ops.paddleocr_text_boxes},
        )


def ours(op: str, threads: int, arguments: dict[str, Any]) -> peer_ops.Call:
    g = Graph()
    feeds = {name: value for name, value in arguments.items() if isinstance(value, np.ndarray)}
    result = getattr(ops, op)(
        g, **arguments | {name: g.input(name, x.dtype, x.shape) for name, x in feeds.items()}
    )
    g.output("out", result[0] if isinstance(result, tuple) else result)
    session = open_session(g.model(), threads=threads)
    return lambda: session.run(None, feeds)[0]


def agrees(op: str, answer: np.ndarray, theirs: Any) -> bool:
    if op.endswith("nms"):
        return set(answer[:, 2]) == set(theirs[1] if op == "soft_nms" else theirs)
    theirs, tolerance = (theirs[0], 2) if op == "text_boxes" else (np.asarray(theirs), 1e-3)
    return answer.shape == theirs.shape and np.allclose(answer, theirs, 0, tolerance)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", help="all by default")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    print("| Op | Workload | Peers | Ours | Times as fast |\n|---|---|---|--:|--:|")
    for title, op, arguments, peers in workloads():
        if options.ops and op not in options.ops:
            continue
        call, times = ours(op, options.threads, arguments), {}
        for name, peer in peers.items():
            theirs = peer(options.threads, **arguments)
            times[name + ("" if agrees(op, call(), theirs()) else "†")] = median_ms(theirs)
        listed, ms = ", ".join(f"{name} {time:.3g}" for name, time in times.items()), median_ms(call)
        print(f"| `{op}` | {title} | {listed} | {ms:.3g} | **{min(times.values()) / ms:.1f}** |", flush=True)


if __name__ == "__main__":
    main()
