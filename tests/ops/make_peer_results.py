"""Writes peer_results.npz: `python -m tests.ops.make_peer_results`, with the peers installed."""

import itertools
import json
from pathlib import Path

import numpy as np

from benchmarks import peer_ops
from benchmarks.peer_workloads import rotated_objects, text_map, upright_objects

rng = np.random.default_rng(0)


def cases():
    """Each op, its arguments, and a peer's results."""
    boxes = rotated_objects(rng, 90, 4, 100)
    arguments = {"boxes": boxes[:30], "others": boxes[20:]}
    yield "rotated_iou", arguments, {"iou": peer_ops.shapely_iou(1, **arguments)()}
    for threshold in (0.1, 0.5, 0.7):
        scored = {
            "scores": rng.random((1, 1, 300), np.float32),
            "iou_threshold": threshold,
            "score_threshold": 0.05,
        }
        arguments = {"boxes": rotated_objects(rng, 300, 20, 300)[None], **scored}
        yield "rotated_nms", arguments, {"boxes": peer_ops.openvino_nms(1, **arguments)().copy()}
        for method in ("linear", "gaussian"):
            arguments = {
                "boxes": upright_objects(rng, 300, 20, 300)[None],
                "method": method,
                "sigma": threshold,
                **scored,
            }
            results = peer_ops.opencv_soft_nms(1, **arguments)()
            yield "soft_nms", arguments, dict(zip(("scores", "boxes"), results, strict=True))
    for ratio in (0, 2):
        arguments = {
            "x": rng.standard_normal((1, 2, 25, 30), np.float32),
            "boxes": rotated_objects(rng, 20, 20, 120),
        }
        arguments |= {"pooled_height": 3, "pooled_width": 5, "sampling_ratio": ratio, "spatial_scale": 0.25}
        yield "rotated_roi_align", arguments, {"out": peer_ops.openvino_roi_align(1, **arguments)().copy()}
    for tilt, dilate, mode in itertools.product((0, 3, 90), (False, True), ("rectangle", "outline")):
        page = text_map(rng, 150, 200, 14, tilt, 0.3)
        page[..., 20:50, 30:90], page[..., 30:35, 50:56] = 0.95, 0.28  # A hole that makes a box of its own.
        arguments = {
            "probabilities": np.float16(np.round(page * 16) / 16),
            "image_size": np.int32([[160, 190]]),
        }
        arguments |= {"dilate": dilate, "score_mode": mode, "unclip_ratio": 2.0 if dilate else 1.5}
        arguments["max_candidates"] = 9 if tilt == 3 and dilate else 1000
        widened = {"probabilities": np.float32(arguments["probabilities"])}
        results = peer_ops.paddleocr_text_boxes(1, **arguments | widened)()
        yield "text_boxes", arguments, dict(zip(("corners", "scores"), results, strict=True))


if __name__ == "__main__":
    stored = {}
    for number, (op, arguments, results) in enumerate(cases()):
        tensors = {name: x for name, x in arguments.items() if isinstance(x, np.ndarray)}
        attributes = {name: x for name, x in arguments.items() if name not in tensors}
        stored[f"{op}-{number}"] = json.dumps(attributes)
        for side, arrays in (("in", tensors), ("out", results)):
            stored |= {f"{op}-{number}/{side}/{name}": array for name, array in arrays.items()}
    np.savez_compressed(Path(__file__).with_name("peer_results.npz"), **stored)
