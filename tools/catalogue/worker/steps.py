"""Saves one model with PaddleDetection's own export, and runs it in Paddle's predictor."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
import paddle
import paddle.inference
from ppdet import engine
from ppdet.core.workspace import load_config, merge_config
from ppdet.utils.check import check_config

from . import pictures, seeding
from .isolation import run_isolated

PICTURES = {1: [1], 2: [2, 3]}  # The seeds of each batch size.
OTHER_PICTURE = 5


def build_trainer(job: dict[str, Any]) -> Any:
    """Do what PaddleDetection's tools/export_model.py does before it loads weights."""
    paddle.set_device("cpu")
    paddle.seed(0)
    np.random.seed(0)
    config = load_config(job["config"])
    merge_config(job["overrides"])
    # Or 2.8 and later convert the network a second time, to save it in the format of Paddle 2.
    merge_config({"export_with_pir": paddle.__version__.startswith("3") and paddle.framework.use_pir_api()})
    check_config(config)
    if config.get("ssod_method") == "ARSL":
        return engine.trainer_ssod.Trainer_ARSL(config, mode="test")
    return engine.Trainer(config, mode="test")


def save_seeded_weights(model: Any, job: dict[str, Any], path: Path) -> None:
    model.eval()
    seeding.vary_constants(model)
    seeding.widen_activations(model)
    try:
        exported = getattr(model, "modelTeacher", model)  # Of a semi-supervised pair.
        seeding.scale_layers(exported, pictures.make_feeds(PICTURES[1], job["size"], raw_pixels=False))
    finally:  # Post-processing that fails eagerly may still export, and by then the layers are scaled.
        paddle.save(dict(model.named_parameters()), str(path))  # Not buffers, which a run may retype.


def save(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_text())
    trainer = build_trainer(job)
    weights = folder / "seeded.pdparams"
    # In a fork, since a run leaves tensors in the layers that the export would take for constants.
    run_isolated(lambda: save_seeded_weights(trainer.model, job, weights), job["seconds"])
    trainer.model.set_state_dict(paddle.load(str(weights)))
    weights.unlink()
    trainer.export(str(folder / "saved"))


def open_predictor(graph: Path) -> Any:
    config = paddle.inference.Config(str(graph), str(graph.with_suffix(".pdiparams")))
    if hasattr(config, "disable_mkldnn"):  # Before 2.6, oneDNN is off unless asked for.
        config.disable_mkldnn()
    config.disable_glog_info()
    config.switch_ir_optim(False)
    return paddle.inference.create_predictor(config)


def predict(predictor: Any, feeds: dict[str, Any], prefix: str) -> dict[str, Any]:
    for name in predictor.get_input_names():
        predictor.get_input_handle(name).copy_from_cpu(feeds[name])
    predictor.run()
    outputs = [predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()]
    return {f"{prefix}/{index}": output for index, output in enumerate(outputs)}


def run_batch(folder: Path, predictor: Any, batch: int) -> None:
    """Store the feeds (`in/`) and Paddle's results (`out/`), with two controls.

    `nudged/` are the results for the same pictures after a change as small as rounding, and `other/` those
    for another picture. A comparison means something only if it accepts the first and refuses the second.
    """
    job = json.loads((folder / "job.json").read_text())
    feeds = pictures.make_feeds(PICTURES[batch], job["size"], raw_pixels=job["raw_pixels"])
    case: dict[str, Any] = {f"in/{name}": feeds[name] for name in predictor.get_input_names()}
    case.update(predict(predictor, feeds, "out"))
    nudged = {name: pictures.nudge(feeds[name]) for name in ("image", "crops")}
    case.update(predict(predictor, {**feeds, **nudged}, "nudged"))
    if batch == 1:
        other = pictures.make_feeds([OTHER_PICTURE], job["size"], raw_pixels=job["raw_pixels"])
        case.update(predict(predictor, other, "other"))
    (folder / "cases").mkdir(exist_ok=True)
    np.savez(folder / "cases" / f"batch{batch}.npz", **case)


def run(folder: Path, graph: Path) -> None:
    predictor = open_predictor(graph)
    for batch in PICTURES:
        run_batch(folder, predictor, batch)
