"""Times each CUDA kernel beside torchvision and ONNX Runtime. tools/check_gpu.py runs this, with the bridge.

Every engine has its inputs on the device. A time is the mean of many calls, from a warm-up to a final wait.
"""

import argparse
import importlib.util
import time

import numpy as np
import onnxruntime

from ort_detops import Graph
from support.bridge import bridge_set, controls
from support.cases import OPS_ON_CUDA, case
from support.drawing import f32
from support.sessions import feeds_for, run

TARGETS = {"roi_align": 2, "multiclass_nms": 5}  # Times torchvision's speed.
# With more, torchvision's batched NMS is a loop in Python, which is too easy to beat.
MOST_CANDIDATES = 25_000
rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape, f32)


def scattered(count, low, high, extent):
    sides = rng.uniform(low, high, (count, 1)) * rng.uniform(0.7, 1.4, (count, 2))
    corners = rng.random((count, 2)) * (extent - sides)
    return f32(np.c_[corners, corners + sides])


def crowded(count, objects):
    """Half of the boxes gather around objects, and score high in the object's class."""
    boxes, logits = scattered(count, 8, 200, 640), rng.normal(-8, 1.3, (80, count))
    near = np.arange(min(count // 2, 40 * objects))
    boxes[near] = scattered(objects, 50, 250, 640)[near % objects] + 6 * normal(len(near), 4)
    logits[near % objects % 12, near] = rng.normal(-1, 1.5, len(near))
    return {"boxes": boxes[None], "scores": f32(1 / (1 + np.exp(-logits[None])))}


def workloads(shrink):
    """Each one's op, label and arguments. Ops without a peer take one of the tests' cases."""
    channels = 256 // shrink

    def pooling(count, bins):
        boxes = scattered(count // shrink, 16, 112, np.array([1344, 800]))
        grid = {"pooled_height": bins, "pooled_width": bins, "spatial_scale": 0.25}
        return {"x": normal(1, channels, 200, 336), "boxes": boxes, "counts": np.int32([len(boxes)]), **grid}

    greedy = {"score_threshold": 0.01, "nms_threshold": 0.7, "keep_top_k": 300, "nms_top_k": 1000}
    standard = {
        "max_output_boxes_per_class": np.int64([300]),
        "iou_threshold": f32([0.7]),
        "score_threshold": f32([0.01]),
    }
    deformed = {
        "offset": normal(1, 18, 40, 40),
        "weight": normal(channels, channels, 3, 3) / 48,
        "paddings": [1, 1],
    }
    frame = rng.integers(0, 256, (1080 // shrink, 1920 // shrink, 3), np.uint8)
    chosen = [
        ("roi_align", "1,000 boxes, 7x7", pooling(1000, 7)),
        ("roi_align", "100 boxes, 14x14", pooling(100, 14)),
        ("roi_pool", "1,000 boxes, 7x7", pooling(1000, 7)),
        ("multiclass_nms", "8,400 boxes, 80 classes", crowded(8400 // shrink, 30) | greedy),
        ("multiclass_nms", "24,000 boxes, 80 classes", crowded(24000 // shrink, 250) | greedy),
        (
            "multiclass_nms",
            "34,000 boxes, where torchvision loops over classes",
            crowded(34000 // shrink, 400) | greedy,
        ),
        ("non_max_suppression", "8,400 boxes, 80 classes", crowded(8400 // shrink, 30) | standard),
        ("nms", "10,000 boxes", {"boxes": scattered(10000 // shrink, 8, 200, 640), "iou_threshold": 0.5}),
        (
            "iou_similarity",
            "400 by 8,732",
            {"boxes": scattered(400 // shrink, 8, 200, 300), "others": scattered(8732, 8, 200, 300)},
        ),
        (
            "interpolate",
            "linear, 50x84 doubled",
            {"x": normal(1, channels, 50, 84), "mode": "linear", "scale": [2.0]},
        ),
        ("prepare_image", "1080p to 640x640", {"pixels": frame, "size": np.int32([640, 640]) // shrink}),
        ("deformable_conv", "3x3, 40x40", {"x": normal(1, channels, 40, 40), **deformed}),
    ]
    others = [name for name in OPS_ON_CUDA if name not in {item[0] for item in chosen}]
    return chosen + [(name, "test case", case(name, 10000 // shrink, images=2)) for name in others]


def timed(call, wait, repeats):
    for _ in range(min(repeats, 5)):
        call()
    wait()
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    wait()
    return (time.perf_counter() - start) / repeats


def torchvision(name, arguments, device, repeats):
    """The seconds that a call takes, and its result. None if there is no such op."""
    import torch
    from torchvision import ops

    t = {key: torch.from_numpy(x).to(device) for key, x in feeds_for(name, arguments).items()}
    bins = arguments.get("pooled_height")
    if bins:
        t["rois"] = torch.nn.functional.pad(t["boxes"], (1, 0))
    if name == "nms":
        t["scores"] = -torch.arange(len(t["boxes"]), dtype=torch.float32, device=device)

    def batched_nms(keep):
        label, box = torch.nonzero(t["scores"][0] > 0.01, as_tuple=True)
        return ops.batched_nms(t["boxes"][0, box], t["scores"][0, label, box], label, 0.7)[:keep]

    call = {
        "roi_align": lambda: ops.roi_align(t["x"], t["rois"], bins, 0.25, -1, True),
        "roi_pool": lambda: ops.roi_pool(t["x"], t["rois"], bins, 0.25),
        "multiclass_nms": lambda: batched_nms(300),
        "nms": lambda: ops.nms(t["boxes"], t["scores"], 0.5),
        "iou_similarity": lambda: ops.box_iou(t["boxes"], t["others"]),
        "interpolate": lambda: torch.nn.functional.interpolate(t["x"], scale_factor=2, mode="bilinear"),
        "deformable_conv": lambda: ops.deform_conv2d(t["x"], t["offset"], t["weight"], padding=1),
    }.get(name)
    return call and (timed(call, getattr(torch, device).synchronize, repeats), call().cpu().numpy())


def runtime(name, arguments, device, repeats):
    """As `torchvision`, for ONNX Runtime's standard ops."""
    g, feeds = Graph(), feeds_for(name, arguments)
    feeds = {key: feeds[key] for key in feeds.keys() & {"x", "boxes", "scores"}}
    t = {key: g.input(key, x.dtype, x.shape) for key, x in feeds.items()}
    if name == "roi_align":
        images, bins = np.zeros(len(feeds["boxes"]), np.int64), arguments["pooled_height"]
        out = g.op(
            "RoiAlign", t["x"], t["boxes"], images, output_height=bins, output_width=bins, spatial_scale=0.25
        )
    elif name == "non_max_suppression":
        out = g.op("NonMaxSuppression", t["boxes"], t["scores"], np.int64([300]), f32([0.7]), f32([0.01]))
    elif name == "interpolate":
        out = g.op("Resize", t["x"], scales=f32([1, 1, 2, 2]), mode="linear")
    else:
        return None
    g.output("out", out)
    provider = f"{device.upper()}ExecutionProvider"
    session = onnxruntime.InferenceSession(g.model().SerializeToString(), providers=[provider])
    if provider not in session.get_providers():
        raise SystemExit(f"ONNX Runtime could not start {provider}")
    binding = session.io_binding()
    values = {key: onnxruntime.OrtValue.ortvalue_from_numpy(x, device) for key, x in feeds.items()}
    for key, value in values.items():
        binding.bind_ortvalue_input(key, value)
    binding.bind_output("out", device)
    seconds = timed(lambda: session.run_with_iobinding(binding), binding.synchronize_outputs, repeats)
    return seconds, binding.copy_outputs_to_cpu()[0]


def does_the_same_work(ours, theirs):
    """Whether a peer's result matches ours.

    Peers of NMS return indices, so only the numbers of rows can be compared.
    """
    if theirs.dtype.kind != "f":
        return abs(len(ours) - len(theirs)) <= len(ours) / 100
    return ours.shape == theirs.shape and np.isclose(ours, theirs, atol=1e-2).mean() > 0.99


def available_peers(device):
    peers = {}
    if importlib.util.find_spec("torchvision"):
        peers["torchvision"] = torchvision
    if f"{device.upper()}ExecutionProvider" in onnxruntime.get_available_providers():
        peers["ONNX Runtime"] = runtime
    return peers


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--emulate", action="store_true", help="small sizes, and peers on the CPU")
    device, shrink, repeats = ("cpu", 50, 1) if parser.parse_args().emulate else ("cuda", 1, 100)
    peers = available_peers(device)
    if device == "cpu":
        print("Emulated and shrunk: these times say nothing about a GPU.")
    print("| " + " | ".join(["Op", "Workload", "ms", *(f"{peer}, ms" for peer in peers)]) + " |")
    print("|---" * (3 + len(peers)) + "|")
    for name, label, arguments in workloads(shrink):
        with bridge_set("repeats", repeats):
            ours = next(iter(run(name, only=["out"] if name == "roi_pool" else None, **arguments).values()))
        seconds = controls().seconds
        cells = [name, label, f"{seconds * 1e3:.3f}"]
        for peer, measure in peers.items():
            if not (result := measure(name, arguments, device, repeats)):
                cells.append("")
                continue
            if not does_the_same_work(ours, result[1]):
                raise SystemExit(f"{name}: {peer} gives another result")
            ratio, target = result[0] / seconds, TARGETS.get(name) if measure is torchvision else None
            if name == "multiclass_nms" and (arguments["scores"] > 0.01).sum() > MOST_CANDIDATES:
                target = None
            verdict = f"; target {target}x {'met' if ratio >= target else 'missed'}" if target else ""
            cells.append(f"{result[0] * 1e3:.3f} ({ratio:.1f}x{verdict})")
        print("| " + " | ".join(cells) + " |", flush=True)
    if "torchvision" not in peers:
        print("torchvision is not installed, so the targets were not checked.")


if __name__ == "__main__":
    main()
