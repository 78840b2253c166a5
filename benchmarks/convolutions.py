"""Time single 3 x 3 convolutions for the target `cpu`, beside ONNX Runtime's. Prints a Markdown table.

Times are medians in milliseconds, from the runtime's profiler. Each side changes the layout on the way in and
out, which a model does once for a whole run of layers, so the table has the gain with and without that.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from ort_detops import Graph
from ort_detops.timing.profiles import profile
from ort_detops_exporters import save_model
from ort_detops_exporters.rewrites import find_target

# Channels, filters, height and width, from Faster R-CNN FPN and YOLOv3.
LAYERS = (
    (256, 256, 200, 336),
    (256, 256, 50, 84),
    (64, 64, 200, 336),
    (128, 256, 76, 76),
    (512, 1024, 19, 19),
)
RUNS = 5


def print_row(channels: int, filters: int, height: int, width: int, threads: int, path: Path) -> None:
    random = np.random.default_rng(0)
    x = random.standard_normal((1, channels, height, width), np.float32)
    weight = random.standard_normal((filters, channels, 3, 3), np.float32)
    profiles = []
    for target in ("default", "cpu"):
        g = Graph()
        g.output("y", g.op("Conv", g.input("x", np.float32, x.shape), weight, pads=[1] * 4))
        find_target(target).convert(g)
        save_model(g.model(), path)
        profiles.append(profile(path, {"x": x}, threads, RUNS))
    theirs, ours = profiles
    error = np.abs(ours.outputs["y"] - theirs.outputs["y"]).max() / np.abs(theirs.outputs["y"]).max()
    before, after = theirs.op_ms["Conv"], ours.op_ms["ChannelsLastConv"]
    with_layout = sum(theirs.op_ms.values()) / sum(ours.op_ms.values())
    cells = f"{channels}, {filters}", f"{height}x{width}", str(threads), f"{before:.1f}", f"{after:.1f}"
    print(
        "|", " | ".join(cells), f"| **{before / after:.1f}** | {with_layout:.1f} | {error:.0e} |", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    options = parser.parse_args()
    gains = "Times as fast | With layout changes"
    print(f"| Channels in, out | Map | Threads | ONNX Runtime | Ours | {gains} | Error |")
    print("|---|---|" + "--:|" * 6)
    with tempfile.TemporaryDirectory() as scratch:
        for layer in LAYERS:
            for threads in options.threads:
                print_row(*layer, threads, Path(scratch) / "layer.onnx")


if __name__ == "__main__":
    main()
