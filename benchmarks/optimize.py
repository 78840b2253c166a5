"""Time torchvision's Faster R-CNN and Mask R-CNN at 800x1333, before and after `ort-detops optimize`.

Prints a Markdown table. Fails unless PyTorch, the old model and the new one find the same detections.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from ort_detops.timing.profiles import Profile, profile
from ort_detops.verify import assert_matches, compare
from ort_detops_exporters import optimize_onnx

MODELS = {"faster_rcnn": "Faster R-CNN", "mask_rcnn": "Mask R-CNN"}
POOLING = ("RoiAlign", "ScatterElements", "MultiLevelRoiAlign")
NMS = ("NonMaxSuppression",)


def change(old: Profile, new: Profile, ops: tuple[str, ...]) -> str:
    before, after = (sum(each.op_ms[op] for op in ops) for each in (old, new))
    return f"{before:.1f} → {after:.1f} ({before / after:.1f}x)"


def row(folder: Path, name: str, threads: int, runs: int) -> list[str]:
    paths = folder / f"{name}.onnx", folder / f"{name}.detops.onnx"
    from_pytorch = dict(np.load(folder / f"{name}.npz"))
    feeds = {"image": from_pytorch.pop("image")}
    old, new = (profile(path, feeds, threads, runs) for path in paths)
    assert_matches(new.outputs, old.outputs)
    assert_matches(new.outputs, from_pytorch)
    return [
        MODELS[name],
        str(threads),
        str(compare(new.outputs, old.outputs).matched),
        *(change(old, new, ops) for ops in (POOLING, NMS, POOLING + NMS)),
        f"{old.total_ms:.0f} → {new.total_ms:.0f} ({old.total_ms / new.total_ms:.2f}x)",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", default=sys.executable, help="a Python with torch, torchvision and onnx")
    parser.add_argument("--models", type=Path, help="a folder to keep the exported models in")
    parser.add_argument("--threads", type=int, nargs="+", default=[1])
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.models or Path(scratch)
        if missing := [name for name in MODELS if not (folder / f"{name}.npz").exists()]:
            script = Path(__file__).with_name("torchvision_models.py")
            command = [options.torch, "-W", "ignore", script, folder, *missing, "--opset", "17"]
            subprocess.run(command, check=True, stdout=sys.stderr)
        print("| Model | Threads | Detections | RoIAlign, ms | NMS, ms | Both, ms | Whole model, ms |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        for name in MODELS:
            optimize_onnx(folder / f"{name}.onnx", folder / f"{name}.detops.onnx", check=False)
            for threads in options.threads:
                print("|", " | ".join(row(folder, name, threads, options.runs)), "|", flush=True)


if __name__ == "__main__":
    main()
