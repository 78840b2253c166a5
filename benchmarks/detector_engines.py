"""Time one engine on one detector, in that engine's own environment. `end_to_end.py` starts this.

usage: detector_engines.py paddle|openvino|onnxruntime MODEL FEEDS.npz DETECTIONS.npy THREADS

It warms up, saves the first output, and prints an empty line. Each line that it then reads gives it a turn,
for which it prints the median milliseconds of a run.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

TURN_SECONDS = 0.2  # Or one run, if that takes longer.

Feeds = dict[str, np.ndarray]
Run = Callable[[], list[np.ndarray]]


def saved_files(folder: Path) -> tuple[Path, Path]:
    """The graph and the weights, as Paddle 1.x, 2.x or 3.x names them."""
    if (folder / "__model__").exists():
        return folder / "__model__", folder / "__params__"
    graph = next(path for path in (folder / "model.json", folder / "model.pdmodel") if path.exists())
    return graph, folder / "model.pdiparams"


def paddle(folder: Path, feeds: Feeds, threads: int) -> Run:
    from paddle import inference

    config = inference.Config(*map(str, saved_files(folder)))
    config.disable_glog_info()
    config.switch_ir_optim(True)
    config.enable_mkldnn()
    config.set_cpu_math_library_num_threads(threads)
    predictor = inference.create_predictor(config)

    def run() -> list[np.ndarray]:
        for name in predictor.get_input_names():
            predictor.get_input_handle(name).copy_from_cpu(feeds[name])
        predictor.run()
        return [predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()]

    return run


def openvino(folder: Path, feeds: Feeds, threads: int) -> Run:
    import openvino as ov

    core = ov.Core()
    model = core.read_model(saved_files(folder)[0])
    used = {port.any_name: feeds[port.any_name] for port in model.inputs}
    model.reshape({name: list(array.shape) for name, array in used.items()})
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda: list(request.infer(used).values())


def onnxruntime(path: Path, feeds: Feeds, threads: int) -> Run:
    from ort_detops import open_session

    session = open_session(path, threads=threads)
    used = {item.name: feeds[item.name] for item in session.get_inputs()}
    return lambda: session.run(None, used)


def main(engine: str, model: str, feeds: str, detections: str, threads: str) -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # The engines print too.
    run = globals()[engine](Path(model), dict(np.load(feeds)), int(threads))
    run()
    np.save(detections, run()[0])
    print(file=answers)
    for _ in sys.stdin:
        times: list[float] = []
        while sum(times) < TURN_SECONDS:
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
        print(1000 * statistics.median(times), file=answers)


if __name__ == "__main__":
    main(*sys.argv[1:])
