"""Writes pytorch_results.npz: `python tests/ops/make_pytorch_results.py`, with PyTorch installed."""

import itertools
import json
from pathlib import Path

import numpy as np
import torch

# No axis shrinks to one cell or keeps its size under a scale: there, Paddle and PyTorch differ.
SHAPES_AND_TARGETS = {
    (1, 2, 19): [{"size": [7]}, {"size": [41]}, {"scale": [2.0]}, {"scale": [0.6]}],
    (1, 2, 6, 9): [
        {"size": [13, 20]},
        {"size": [4, 5]},
        {"size": [6, 17]},
        {"scale": [2.0, 2.0]},
        {"scale": [1.75, 0.5]},
    ],
    (1, 2, 3, 4, 5): [{"size": [5, 3, 9]}, {"scale": [2.0, 1.5, 0.5]}],
}


def cases():
    for shape, targets in SHAPES_AND_TARGETS.items():
        linear = {3: "linear", 4: "bilinear", 5: "trilinear"}[len(shape)]
        modes = {"nearest": "nearest", "linear": linear} | ({"cubic": "bicubic"} if len(shape) == 4 else {})
        for mode, target, align_corners in itertools.product(modes, targets, (False, True)):
            if mode == "nearest" and align_corners:
                continue
            yield shape, modes[mode], {"mode": mode, "align_corners": align_corners, **target}
            if "scale" in target and not align_corners:
                yield shape, modes[mode], {"mode": mode, "step_from_scale": False, **target}


def main():
    rng = np.random.default_rng(0)
    arrays = {f"x{len(shape)}": rng.random(shape, np.float32) for shape in SHAPES_AND_TARGETS}
    for shape, mode, attributes in cases():
        arrays[json.dumps(attributes)] = torch.nn.functional.interpolate(
            torch.from_numpy(arrays[f"x{len(shape)}"]),
            attributes.get("size"),
            attributes.get("scale"),
            mode,
            align_corners=attributes.get("align_corners") or None,
            recompute_scale_factor=True if "step_from_scale" in attributes else None,
        ).numpy()
    np.savez_compressed(Path(__file__).with_name("pytorch_results.npz"), version=torch.__version__, **arrays)


if __name__ == "__main__":
    main()
