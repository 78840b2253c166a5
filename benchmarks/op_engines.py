"""Time one engine on one workload, in that engine's own environment. `ops.py` calls this.

usage: op_engines.py ENGINE THREADS RESULTS WORKLOAD...

RESULTS/WORKLOAD.npz gets `ms`, the median time of a run, and `answer`, the first output.
"""

from __future__ import annotations

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

SECONDS = 1
# An engine gives the call to time, and a function from that call's result to the first output.
Engine = tuple


def paddle(folder: Path, feeds: dict[str, np.ndarray], threads: int) -> Engine:
    import paddle

    is_old = paddle.__version__.startswith("1.")
    if is_old:
        from paddle.fluid.core import AnalysisConfig as Config
        from paddle.fluid.core import create_paddle_predictor as create_predictor
    else:
        from paddle.inference import Config, create_predictor
    config = Config(str(folder)) if is_old else Config()
    if is_old:
        config.switch_use_feed_fetch_ops(False)
    else:
        config.set_prog_file(str(folder / "model.pdmodel"))
    config.disable_glog_info()
    config.switch_ir_optim(False)
    config.set_cpu_math_library_num_threads(threads)
    predictor = create_predictor(config)
    for name in predictor.get_input_names():
        handle = predictor.get_input_tensor(name) if is_old else predictor.get_input_handle(name)
        handle.copy_from_cpu(feeds[name])
        if f"{name}.counts" in feeds:
            handle.set_lod([[0, *np.cumsum(feeds[f"{name}.counts"]).tolist()]])
    output = predictor.get_output_tensor if is_old else predictor.get_output_handle
    run = predictor.zero_copy_run if is_old else predictor.run
    return run, lambda _: output(predictor.get_output_names()[0]).copy_to_cpu()


def openvino(folder: Path, feeds: dict[str, np.ndarray], threads: int) -> Engine:
    import openvino as ov

    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    model = ov.Core().compile_model(str(folder / "model.pdmodel"), "CPU", settings)
    request = model.create_infer_request()
    for port in model.inputs:
        request.set_tensor(port, ov.Tensor(feeds[port.any_name]))
    return lambda: request.infer(share_outputs=True), lambda outputs: outputs[0]


def torchvision(folder: Path, feeds: dict[str, np.ndarray], threads: int) -> Engine:
    import torch
    from torch.nn.functional import interpolate
    from torchvision import ops

    torch.set_num_threads(threads)
    t = {key: torch.from_numpy(value) for key, value in feeds.items()}

    def nms() -> torch.Tensor:
        label, box = torch.nonzero(t["scores"][0] > 0.01, as_tuple=True)
        boxes, scores = t["boxes"][0, box], t["scores"][0, label, box]
        kept = ops.batched_nms(boxes, scores, label, 0.7)[:300]
        return torch.column_stack([label[kept], scores[kept], boxes[kept]])

    return {
        "roi_align_box": lambda: ops.roi_align(t["x"], [t["rois"]], 7, 0.25, -1, True),
        "roi_align_few": lambda: ops.roi_align(t["x"], [t["rois"]], 7, 0.25, -1, True),
        "roi_align_mask": lambda: ops.roi_align(t["x"], [t["rois"]], 14, 0.25, -1, True),
        "roi_pool": lambda: ops.roi_pool(t["x"], [t["rois"]], 7, 0.25),
        "nms_yolo": nms,
        "nms_crowd": nms,
        "bilinear": lambda: interpolate(t["x"], scale_factor=2, mode="bilinear"),
        "nearest": lambda: interpolate(t["x"], scale_factor=2, mode="nearest"),
        "bicubic": lambda: interpolate(t["x"], size=(640, 640), mode="bicubic"),
        "deformable_conv": lambda: ops.deform_conv2d(
            t["x"], t["offset"], t["weight"], padding=1, mask=t["mask"]
        ),
        "iou_similarity": lambda: ops.box_iou(t["truths"], t["priors"]),
    }[folder.name], np.asarray


def onnxruntime(
    folder: Path, feeds: dict[str, np.ndarray], threads: int, file: str = "standard.onnx"
) -> Engine:
    from onnxruntime import SessionOptions

    from ort_detops import open_session

    options = SessionOptions()
    options.log_severity_level = 4
    session = open_session(folder / file, threads=threads, options=options)
    used = {item.name: feeds[item.name] for item in session.get_inputs()}
    return lambda: session.run(None, used), lambda outputs: outputs[0]


def detops(folder: Path, feeds: dict[str, np.ndarray], threads: int) -> Engine:
    return onnxruntime(folder, feeds, threads, "detops.onnx")


def floor(folder: Path, feeds: dict[str, np.ndarray], threads: int) -> Engine:
    """Reads every input and writes every output once, on one thread."""
    outputs = [array.copy() for array in detops(folder, feeds, 1)[0]()]

    def touch() -> None:
        for array in feeds.values():
            array.view(np.int32).max()
        for array in outputs:
            array.view(np.uint8).fill(1)

    return touch, lambda _: np.empty(0)


def median_ms(run: Callable[[], object]) -> float:
    times: list[float] = []
    stop = time.perf_counter() + SECONDS
    while len(times) < 3 or time.perf_counter() < stop:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def main(engine: str, threads: str, results: str, *workloads: str) -> None:
    for folder in map(Path, workloads):
        try:
            run, answer_of = globals()[engine](folder, dict(np.load(folder / "inputs.npz")), int(threads))
            answer = np.array(answer_of(run()))
        except Exception as error:  # A peer that lacks the op has no figure.
            print(engine, "can't run", folder.name, " ".join(repr(error).split())[:120], file=sys.stderr)
            continue
        np.savez(Path(results) / folder.name, ms=median_ms(run), answer=answer)


if __name__ == "__main__":
    main(*sys.argv[1:])
