"""Time each op beside Paddle Inference, OpenVINO, torchvision and ONNX Runtime's standard ops.

Prints Markdown tables of median milliseconds. Fails if our answer differs from Paddle's.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from chart import bar_chart

from ort_detops.cli.terminal import counted
from ort_detops_exporters import export_paddle, save_model

HERE = Path(__file__).parent
# The workloads of the geometric mean. The others check that the speed holds for other shapes and ops.
HEADLINE = (
    *("roi_align_box", "roi_align_mask", "roi_pool", "nms_yolo", "nms_crowd", "matrix_nms", "proposals_fpn"),
    *("proposals_c4", "yolo_box", "box_decode", "bilinear", "nearest", "bicubic"),
)
PEERS = ("Paddle", "OpenVINO", "torchvision", "ONNX Runtime")


class Timing(NamedTuple):
    ms: float
    agrees: bool


Column = dict[str, Timing]


def prepare(options: argparse.Namespace) -> None:
    write = "-W", "ignore", HERE / "op_workloads.py", options.workloads
    if not (options.workloads / "bicubic").exists():
        subprocess.run([options.paddle, *write], check=True)
        converter = Path(options.paddle).with_name("paddle2onnx"), "--opset_version", "16"
        for folder in options.workloads.iterdir():
            files = "--model_filename", "model.pdmodel", "--save_file", folder / "standard.onnx"
            # It lacks many of the ops.
            subprocess.run([*converter, "--model_dir", folder, *files], capture_output=True, check=False)
    if options.paddle18 and not (options.workloads / "target_assign").exists():
        subprocess.run([options.paddle18, *write], check=True)


def agree(ours: np.ndarray, theirs: np.ndarray) -> bool:
    if ours.shape != theirs.shape:
        return False
    if ours.ndim == 2 and ours.shape[1] in (4, 6):  # Engines order boxes differently.
        ours, theirs = np.sort(ours, axis=0), np.sort(theirs, axis=0)
    return np.allclose(ours, theirs, rtol=1e-4, atol=1e-3)


def measure(
    python: str, engine: str, threads: int, folders: list[Path], answers: dict[str, np.ndarray], isa: str = ""
) -> Column:
    """Time one engine on the workloads.

    The first engine that runs a workload leaves its answer in `answers`.
    """
    with tempfile.TemporaryDirectory() as results:
        command = [python, "-W", "ignore", HERE / "op_engines.py", engine, str(threads), results, *folders]
        subprocess.run(command, check=True, stdout=sys.stderr, env=os.environ | {"ORT_DETOPS_ISA": isa})
        found = {path.stem: dict(np.load(path)) for path in Path(results).iterdir()}
    return {
        name: Timing(float(result["ms"]), agree(answers.setdefault(name, result["answer"]), result["answer"]))
        for name, result in found.items()
    }


def measure_all(options: argparse.Namespace, threads: int, folders: list[Path]) -> dict[str, Column]:
    answers: dict[str, np.ndarray] = {}
    old = [folder for folder in folders if folder.name == "target_assign"]
    paddle = measure(options.paddle, "paddle", threads, [f for f in folders if f not in old], answers)
    if old:
        paddle |= measure(options.paddle18, "paddle", threads, old, answers)
    if options.paddle3:
        newer = measure(
            options.paddle3, "paddle", threads, [f for f in folders if f.name in HEADLINE], answers
        )
        paddle = {name: min(timing, newer.get(name, timing)) for name, timing in paddle.items()}
    columns = {
        "Paddle": paddle,
        "OpenVINO": measure(options.openvino, "openvino", threads, folders, answers),
        "torchvision": measure(options.torch, "torchvision", threads, folders, answers),
        "ONNX Runtime": measure(sys.executable, "onnxruntime", threads, folders, answers),
    }
    for isa in ("", *options.isa):
        ours = measure(sys.executable, "detops", threads, folders, answers, isa)
        for name in (folder.name for folder in folders):
            if name not in paddle or not ours[name].agrees:
                sys.exit(f"{name}: our answer is not Paddle's")
        columns[f"ours {isa}".strip()] = ours
    if threads == 1:
        columns["floor"] = measure(sys.executable, "floor", 1, folders, {})
    return columns


def gains(columns: dict[str, Column], ours: str) -> dict[str, float]:
    return {
        name: min(columns[peer][name].ms for peer in PEERS if name in columns[peer]) / timing.ms
        for name, timing in columns[ours].items()
    }


def print_table(columns: dict[str, Column], names: list[str], threads: int) -> None:
    def cell(timing: Timing | None) -> str:
        return "" if timing is None else f"{float(f'{timing.ms:.3g}'):g}" + ("" if timing.agrees else "†")

    all_gains = {
        title.replace("ours", "times as fast"): gains(columns, title)
        for title in columns
        if title.startswith("ours")
    }
    print(f"\n| {counted(threads, 'thread')} | {' | '.join([*columns, *all_gains])} |")
    print("|---|" + "--:|" * (len(columns) + len(all_gains)))
    for name in names:
        times = [cell(column.get(name)) for column in columns.values()]
        print_row(f"`{name}`", times, [gain[name] for gain in all_gains.values()])
    if headline := [name for name in HEADLINE if name in names]:
        means = [statistics.geometric_mean(gain[name] for name in headline) for gain in all_gains.values()]
        print_row(f"Geometric mean of the first {len(headline)}", [""] * len(columns), means)


def print_row(label: str, times: list[str], ratios: list[float]) -> None:
    print("|", " | ".join([label, *times, *(f"**{ratio:.1f}**" for ratio in ratios)]), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads; all by default")
    parser.add_argument("--paddle", required=True, help="a Python with paddlepaddle 2.6.2 and paddle2onnx")
    parser.add_argument("--openvino", required=True, help="a Python with openvino")
    parser.add_argument("--torch", required=True, help="a Python with torchvision")
    parser.add_argument("--paddle3", help="a Python with Paddle 3; the faster Paddle then counts")
    parser.add_argument("--paddle18", help="a Python with Paddle 1.8.5, for target_assign")
    parser.add_argument("--workloads", type=Path, default=Path("build/workloads"))
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument(
        "--isa", nargs="+", default=[], help="narrower instruction sets to time ours with too"
    )
    parser.add_argument("--chart", type=Path, help="an SVG file for the first table's gains")
    options = parser.parse_args()
    prepare(options)
    present = {path.name for path in options.workloads.iterdir()}
    names = options.names or [*HEADLINE, *sorted(present - {*HEADLINE})]
    folders = [options.workloads / name for name in names]
    for folder in folders:
        save_model(export_paddle(folder), folder / "detops.onnx")
    for threads in options.threads:
        columns = measure_all(options, threads, folders)
        print_table(columns, names, threads)
        if options.chart and threads == options.threads[0]:
            gain = gains(columns, "ours")
            title = f"Times as fast as the fastest peer, on {counted(threads, 'thread')}"
            options.chart.write_text(
                bar_chart(title, {name: gain[name] for name in HEADLINE if name in gain})
            )


if __name__ == "__main__":
    main()
