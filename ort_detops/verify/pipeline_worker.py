"""Runs a framework's own deployment code on photos, for `ort-detops verify`. A script for Python 3.7 and up.

usage: pipeline_worker.py MODEL_FOLDER (paddlex | DEPLOY_PYTHON_FOLDER)

It greets with {"name", "labels"}, and answers each line of JSON, {"photo"}, with {}, or ends. In
$ORT_DETOPS_FOLDER it leaves feeds.npz, with what the framework fed to Paddle, and found.npz, with `rows` of
class, score and any coordinates, and with `masks` if the framework gives them at the photo's size.
"""

from __future__ import annotations

import importlib
import inspect
import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np


class Watched:
    """Paddle's predictor, or one of its inputs, noting in `feeds` what it is given."""

    def __init__(self, inner: Any, feeds: dict[str, Any], name: str = "") -> None:
        self._inner, self._feeds, self._name = inner, feeds, name

    def __getattr__(self, attribute: str) -> Any:
        found = getattr(self._inner, attribute)
        if attribute in ("get_input_handle", "get_input_tensor"):
            return lambda name: Watched(found(name), self._feeds, name)
        return found

    def copy_from_cpu(self, array: Any) -> None:
        self._feeds[self._name] = np.array(array)
        self._inner.copy_from_cpu(array)


def watch_predictors(feeds: dict[str, Any]) -> None:
    """Make Paddle's predictors watched ones, in the plain mode that `verify` compares networks in."""
    import paddle

    def watch(module: Any, name: str) -> None:
        create = getattr(module, name)

        def create_watched(config: Any) -> Watched:
            config.switch_ir_optim(False)
            if hasattr(config, "disable_mkldnn"):
                config.disable_mkldnn()
            return Watched(create(config), feeds)

        setattr(module, name, create_watched)

    if not paddle.__version__.startswith("1."):
        watch(importlib.import_module("paddle.inference"), "create_predictor")
    if hasattr(paddle, "fluid"):  # PaddleDetection 0.x goes this way.
        watch(paddle.fluid.core, "create_paddle_predictor")


def read_config(model: Path, names: list[str]) -> tuple[str, dict[str, Any]]:
    """The name and the content of the first of these files that the model has."""
    import yaml

    for name in names:
        if (model / name).is_file():
            return name, yaml.safe_load((model / name).read_bytes())
    raise FileNotFoundError(f"it needs {' or '.join(names)} beside the model")


class PaddleDetection:
    """deploy/python/infer.py, which makes and calls its detectors in another way every few releases."""

    name = "PaddleDetection's deploy/python"

    def __init__(self, model: Path, code: str, feeds: dict[str, Any]) -> None:
        watch_predictors(feeds)
        sys.path.insert(0, code)
        infer = importlib.import_module("infer")
        config_name, config = read_config(model, ["infer_cfg.yml", "inference.yml"])
        for step in config["Preprocess"]:  # It would give the name to `eval`.
            if not getattr(getattr(infer, step["type"], None), "__module__", "").endswith("preprocess"):
                raise ValueError(f"it has no pre-processing step {step['type']!r}")
        self.labels = config["label_list"]
        detector = getattr(infer, f"Detector{config['arch']}", infer.Detector)
        self.parameters = list(inspect.signature(detector).parameters)
        if self.parameters[0] == "model_dir":  # From 2.4.
            options = {"use_fd_format": True} if config_name == "inference.yml" else {}
            self.detector = detector(str(model), **options)
        else:
            read = getattr(infer, "PredictConfig", None) or infer.Config
            self.detector = detector(read(str(model)), str(model))

    def __call__(self, photo: str) -> dict[str, Any]:
        if hasattr(self.detector, "predict_image"):
            result = self.detector.predict_image([photo], visual=False)
        else:
            takes_batches = "batch_size" in self.parameters  # From 2.1.
            result = self.detector.predict([photo] if takes_batches else photo, threshold=0)
        if "segm" in result:
            return {"rows": np.column_stack([result["label"], result["score"]]), "masks": result["segm"]}
        rows, masks = np.asarray(result["boxes"]), result.get("masks")
        found = {"rows": rows if rows.size >= 6 else np.zeros((0, 6))}
        return {**found, "masks": masks} if np.ndim(masks) == 3 else found


class PaddleX:
    """PaddleX 3's predictor for one model."""

    def __init__(self, model: Path, scratch: Path, feeds: dict[str, Any]) -> None:
        _, config = read_config(model, ["inference.yml"])
        self.labels = config.get("label_list", [])
        # Left alone, it probes the hosts of its models and fetches fonts. Any file will do for a font
        # while nothing is drawn.
        os.environ.update(
            PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK="True",
            DISABLE_MODEL_SOURCE_CHECK="True",
            HF_HUB_OFFLINE="1",
            PADDLE_PDX_LOCAL_FONT_FILE_PATH=__file__,
            PADDLE_PDX_EAGER_INIT="False",
            PADDLE_PDX_CACHE_HOME=str(scratch / "paddlex"),
        )
        paddlex = importlib.import_module("paddlex")  # Before Paddle, as it insists.
        watch_predictors(feeds)
        self.name = f"PaddleX {paddlex.__version__}"
        self.predictor = paddlex.create_predictor(
            config["Global"]["model_name"], model_dir=str(model), device="cpu"
        )

    def __call__(self, photo: str) -> dict[str, Any]:
        options = {"threshold": 0.0} if self.labels else {}
        (result,) = self.predictor(photo, **options)
        if "boxes" not in result:  # It is no detector.
            return {}
        rows = [
            [box.get("cls_id", box.get("class_id")), box["score"], *box.get("coordinate", ())]
            for box in result["boxes"]
        ]
        found = {"rows": np.array(rows, np.float64) if rows else np.zeros((0, 6))}
        has_whole_masks = found["rows"].shape[1] == 2  # Those of boxes are cropped.
        return {**found, "masks": np.array(result["masks"])} if has_whole_masks else found


def main(model: str, code: str) -> None:
    del sys.path[0]  # This script's neighbours would hide modules of the same name.
    folder = Path(os.environ["ORT_DETOPS_FOLDER"])
    with os.fdopen(os.dup(1), "w", buffering=1) as replies:
        os.dup2(2, 1)  # The frameworks print.
        feeds: dict[str, Any] = {}
        pipeline = (
            PaddleX(Path(model), folder, feeds)
            if code == "paddlex"
            else PaddleDetection(Path(model), code, feeds)
        )
        print(json.dumps({"name": pipeline.name, "labels": list(map(str, pipeline.labels))}), file=replies)
        for request in map(json.loads, sys.stdin):
            feeds.clear()
            np.savez(folder / "found.npz", **pipeline(request["photo"]))
            np.savez(folder / "feeds.npz", **feeds)
            print("{}", file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
