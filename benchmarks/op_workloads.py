"""Write the op benchmark's workloads as one-op Paddle programs, with their inputs.

usage: op_workloads.py FOLDER

Paddle 2.6.2 writes all but `target_assign`, which only Paddle 1.8.5 still has. This file and `op_engines.py`
therefore keep to Python 3.7. An input `NAME.counts` is the LoD of `NAME`.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import paddle

IS_OLD = paddle.__version__.startswith("1.")
if IS_OLD:
    from paddle import fluid as static
else:
    from paddle import static
    from paddle.nn.functional import interpolate
    from paddle.vision import ops

    paddle.enable_static()

f32 = np.float32
rng = np.random.default_rng(2026)
PRIORS, TRUTHS = 8732, np.int32([12] * 32)  # SSD300, trained on a batch of 32.

Workload = tuple  # The feeds, and a function from their variables to the outputs.


def normal(*shape: int) -> np.ndarray:
    return rng.standard_normal(shape, dtype=f32)


def rois(count: int, low: float, high: float, width: int = 1344, height: int = 800) -> np.ndarray:
    size = rng.uniform(low, high, (count, 1)) * np.exp(rng.uniform(-0.35, 0.35, (count, 1)) * [1, -1])
    corner = rng.uniform(0, 1, (count, 2)) * ([width, height] - size)
    return np.hstack([corner, corner + size]).astype(f32)


def raw_op(kind: str, inputs: dict[str, Any], outputs: dict[str, str], **attrs: Any) -> list[Any]:
    """Append a Paddle op that has no Python function. `outputs` gives each slot's type."""
    block = static.default_main_program().global_block()
    out = {slot: block.create_var(name=slot, dtype=dtype) for slot, dtype in outputs.items()}
    block.append_op(type=kind, inputs=inputs, outputs=out, attrs=attrs)
    return list(out.values())


def detector_output(anchors: int, objects: int, side: int = 640) -> dict[str, np.ndarray]:
    """Boxes that cluster on objects, and 80 class scores that are high on the clusters."""
    logits = rng.normal(-8, 1.3, (80, anchors))
    truth, label = rois(objects, 20, 250, side, side), rng.integers(0, 12, objects)
    boxes = rois(anchors, 8, 200, side, side)
    near = rng.choice(anchors, min(anchors // 2, objects * 40), replace=False)
    owner = rng.integers(0, objects, near.size)
    extent = np.tile(truth[owner, 2:] - truth[owner, :2], 2)
    boxes[near] = truth[owner] + rng.normal(0, 0.06, (near.size, 4)) * extent
    logits[label[owner], near] = rng.normal(-1, 1.5, near.size)
    return {"boxes": boxes[None], "scores": (1 / (1 + np.exp(-logits[None]))).astype(f32)}


def nms(anchors: int, objects: int, score_threshold: float = 0.01, keep_top_k: int = 300) -> Workload:
    return detector_output(anchors, objects), lambda boxes, scores: raw_op(
        "multiclass_nms3",
        {"BBoxes": boxes, "Scores": scores},
        {"Out": "float32", "Index": "int32", "NmsRoisNum": "int32"},
        background_label=-1,
        score_threshold=score_threshold,
        nms_top_k=1000,
        nms_threshold=0.7,
        keep_top_k=keep_top_k,
        nms_eta=1.0,
        normalized=True,
    )[::2]


def proposals(height: int, width: int, stride: int, sizes: list[int], pre_nms: int) -> Workload:
    shapes = np.array([[s / r**0.5, s * r**0.5] for s in sizes for r in (0.5, 1, 2)])
    centre = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1)[:, :, None] * stride
    anchors = np.concatenate([centre - shapes / 2, centre + shapes / 2], -1).astype(f32)
    blobs = np.kron(normal(height // 5, width // 4), np.ones((5, 4), f32))
    logits = 2 * blobs + 0.5 * normal(1, len(shapes), height, width) - 5
    feeds = {
        "scores": 1 / (1 + np.exp(-logits)),
        "deltas": 0.2 * normal(1, 4 * len(shapes), height, width),
        "shape": f32([[800, 1344]]),
        "anchors": anchors,
        "variances": np.ones_like(anchors),
    }
    return feeds, lambda *v: ops.generate_proposals(*v, pre_nms, 1000, 0.7, 0.0, return_rois_num=True)


def pooling(count: int, function: Callable[..., Any]) -> Workload:
    return {"x": normal(1, 256, 200, 336), "rois": rois(count, 16, 112), "num": np.int32([count])}, function


def distribute() -> Workload:
    def route(boxes: Any, counts: Any) -> list[Any]:
        levels, restore, _ = ops.distribute_fpn_proposals(boxes, 2, 5, 4, 224, rois_num=counts)
        return [restore, *levels]

    return {"rois": rois(8000, 16, 600), "num": np.int32([1000] * 8)}, route


def collect() -> Workload:
    feeds = {f"rois{level}": rois(8000, 16, 600) for level in range(5)}
    feeds.update({f"scores{level}": normal(8000, 1) for level in range(5)})
    feeds.update({f"num{level}": np.int32([1000] * 8) for level in range(5)})
    return feeds, lambda *v: raw_op(
        "collect_fpn_proposals",
        {"MultiLevelRois": list(v[:5]), "MultiLevelScores": list(v[5:10]), "MultiLevelRoIsNum": list(v[10:])},
        {"FpnRois": "float32", "RoisNum": "int32"},
        post_nms_topN=8000,
    )


def deformable_conv() -> Workload:
    feeds = {
        "x": normal(1, 256, 40, 40),
        "offset": normal(1, 18, 40, 40),
        "weight": normal(256, 256, 3, 3) / 48,
    }
    feeds["mask"] = rng.random((1, 9, 40, 40), f32)
    return feeds, lambda x, offset, weight, mask: ops.deform_conv2d(x, offset, weight, padding=1, mask=mask)


def truths_and_priors() -> dict[str, np.ndarray]:
    return {
        "truths": rois(TRUTHS.sum(), 20, 200, 300, 300) / 300,
        "priors": rois(PRIORS, 20, 200, 300, 300) / 300,
    }


def bipartite_match() -> Workload:
    a, b = truths_and_priors().values()
    shared = (np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])).clip(0).prod(-1)
    areas = (a[:, None, 2:] - a[:, None, :2]).prod(-1) + (b[:, 2:] - b[:, :2]).prod(-1)
    return {"iou": shared / (areas - shared), "iou.counts": TRUTHS}, lambda iou: raw_op(
        "bipartite_match",
        {"DistMat": iou},
        {"ColToRowMatchIndices": "int32", "ColToRowMatchDist": "float32"},
        match_type="per_prediction",
        dist_threshold=0.5,
    )


def matches() -> np.ndarray:
    shape = len(TRUTHS), PRIORS
    return np.where(rng.random(shape) < 0.02, rng.integers(0, TRUTHS[0], shape), -1).astype(np.int32)


def mine_hard_examples() -> Workload:
    feeds = {
        "loss": normal(len(TRUTHS), PRIORS),
        "match": matches(),
        "iou": rng.random((len(TRUTHS), PRIORS), f32) / 2,
    }
    return feeds, lambda loss, match, iou: raw_op(
        "mine_hard_examples",
        {"ClsLoss": loss, "MatchIndices": match, "MatchDist": iou},
        {"NegIndices": "int32", "UpdatedMatchIndices": "int32"},
        neg_pos_ratio=3.0,
    )


def target_assign() -> Workload:
    feeds = {"encoded": normal(TRUTHS.sum(), PRIORS, 4), "encoded.counts": TRUTHS, "match": matches()}
    return feeds, lambda encoded, match: static.layers.target_assign(encoded, match, mismatch_value=0)


def resize(shape: tuple[int, ...], **how: Any) -> Workload:
    return {"x": normal(*shape)}, lambda x: interpolate(x, **how)


WORKLOADS = {
    "roi_align_box": lambda: pooling(1000, lambda *v: ops.roi_align(*v, 7, 0.25, 0, True)),
    "roi_align_mask": lambda: pooling(100, lambda *v: ops.roi_align(*v, 14, 0.25, 0, True)),
    "roi_pool": lambda: pooling(1000, lambda *v: ops.roi_pool(*v, 7, 0.25)),
    "nms_yolo": lambda: nms(8400, 30),
    "nms_crowd": lambda: nms(34000, 400),
    "matrix_nms": lambda: (
        detector_output(22743, 30),
        lambda *v: ops.matrix_nms(*v, 0.01, 0.01, -1, 100, background_label=-1)[:2],
    ),
    "proposals_fpn": lambda: proposals(200, 336, 4, [32], 1000),
    "proposals_c4": lambda: proposals(50, 84, 16, [32, 64, 128, 256, 512], 6000),
    "yolo_box": lambda: (
        {"x": 2 * normal(1, 255, 76, 76) - 4, "size": np.int32([[480, 640]])},
        lambda *v: ops.yolo_box(*v, [10, 13, 16, 30, 33, 23], 80, 0.005, 8),
    ),
    "box_decode": lambda: (
        {
            "prior": rois(PRIORS, 8, 200) / f32(1344),
            "var": np.tile(f32([0.1, 0.1, 0.2, 0.2]), (PRIORS, 1)),
            "deltas": normal(8, PRIORS, 4),
        },
        lambda *v: ops.box_coder(*v, "decode_center_size"),
    ),
    "bilinear": lambda: resize((1, 256, 50, 84), scale_factor=2, mode="bilinear"),
    "nearest": lambda: resize((1, 256, 50, 84), scale_factor=2, mode="nearest"),
    "bicubic": lambda: resize((1, 3, 1080, 1920), size=[640, 640], mode="bicubic"),
    "roi_align_few": lambda: pooling(5, lambda *v: ops.roi_align(*v, 7, 0.25, 0, True)),
    "nms_all_pass": lambda: nms(8400, 30, score_threshold=1e-6),
    "nms_keep_all": lambda: nms(34000, 400, keep_top_k=-1),
    "distribute_fpn": distribute,
    "collect_fpn": collect,
    "deformable_conv": deformable_conv,
    "iou_similarity": lambda: (
        truths_and_priors(),
        lambda a, b: raw_op("iou_similarity", {"X": a, "Y": b}, {"Out": "float32"}),
    ),
    "box_encode": lambda: (
        truths_and_priors(),
        lambda truths, priors: ops.box_coder(priors, [0.1, 0.1, 0.2, 0.2], truths, "encode_center_size"),
    ),
    "bipartite_match": bipartite_match,
    "mine_hard_examples": mine_hard_examples,
}


def write(folder: Path, feeds: dict[str, np.ndarray], function: Callable[..., Any]) -> None:
    with static.program_guard(static.Program()):
        inputs = [
            static.data(name, array.shape, str(array.dtype), int(f"{name}.counts" in feeds))
            for name, array in feeds.items()
            if not name.endswith(".counts")
        ]
        outputs = function(*inputs)
        outputs = list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]
        executor = static.Executor(static.CPUPlace() if IS_OLD else paddle.CPUPlace())
        if IS_OLD:
            names = [variable.name for variable in inputs]
            static.io.save_inference_model(str(folder), names, outputs, executor)
        else:
            static.save_inference_model(str(folder / "model"), inputs, outputs, executor)
    np.savez(folder / "inputs.npz", **feeds)


if __name__ == "__main__":
    workloads = {"target_assign": target_assign} if IS_OLD else WORKLOADS
    for name, make in workloads.items():
        write(Path(sys.argv[1]) / name, *make())
