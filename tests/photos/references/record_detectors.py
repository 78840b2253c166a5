"""Saves detectors of detectors.yml as PaddleDetection does, and stores what its deployment code finds.

usage: record_detectors.py PADDLEDETECTION NAME...

The first argument is a source tree of PaddleDetection: its develop branch of October 2024, or 2.5 for YOLOv3,
which later ones can't save without NMS. The environment needs what that does, and paddlepaddle==2.6.2.
The weights come from seeds, so nothing is downloaded.
"""

import json
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import cases
import numpy as np
import paddle
import yaml

os.environ["ENABLE_FALL_BACK"] = "False"  # Convert whole graphs, as the Paddle of PaddleDetection 2.5 did.
HERE, SOURCE = Path(__file__).resolve().parent, Path(sys.argv[1])
sys.path[:0] = map(str, [SOURCE, HERE.parents[2], HERE.parents[1] / "exporters/references"])

from ppdet.core.workspace import create, load_config, merge_config  # noqa: E402
from ppdet.engine import Trainer  # noqa: E402
from record_models import seed_weights  # noqa: E402
from recording import save_detector  # noqa: E402

sys.path.insert(0, str(SOURCE / "deploy/python"))

import infer  # noqa: E402
import preprocess  # noqa: E402
import seeded  # noqa: E402


def configured(case, scratch):
    """PaddleDetection's config for the case, with a list of labels in place of a data set."""
    config = load_config(str(SOURCE / f"configs/{case['config']}.yml"))
    merge_config(case)
    reader = config["TestMOTReader" if case["config"].startswith("mot/") else "TestReader"]
    if size := case.get("input"):
        reader["inputs_def"]["image_shape"][-2:] = config["eval_size"] = size
        next(iter(reader["sample_transforms"][1].values()))["target_size"] = size
    labels = scratch / "labels.txt"
    labels.write_text("\n".join("abc"[: config["num_classes"]]))
    config["TestDataset"] = config["TestMOTDataset"] = SimpleNamespace(get_anno=lambda: str(labels))
    config["metric"] = "VOC" if config["metric"] == "COCO" else config["metric"]  # It reads a plain list.
    return config, reader


def sample_feeds(reader):
    steps = [
        getattr(preprocess, name)(**settings)
        for step in reader["sample_transforms"][1:]
        for name, settings in step.items()
    ]
    image, info = preprocess.preprocess(cases.photo(*cases.DETECTOR_PHOTOS[0]), steps)
    return infer.create_inputs([image], [info])


def seed_biases(model, seeds, means):
    for name, parameter in model.named_parameters():
        for part, mean in means.items():
            if part in name and name.endswith("bias"):
                seeds.append([len(seeds), list(parameter.shape), mean, 0.05])
                parameter.set_value(seeded.weights(*seeds[-1]))


def save(case, changes, scratch):
    """Write `scratch/saved` as `tools/export_model.py` would, and beside it the seeds of the weights."""
    scratch.mkdir()
    paddle.seed(0)
    config, reader = configured(case, scratch)
    merge_config(changes)
    model = create(config.architecture)
    model.eval()
    for layer in model.sublayers():
        if hasattr(layer, "convert_to_deploy"):
            layer.convert_to_deploy()  # Before the seeding, so that the saved weights are the seeded ones.
            layer.convert_to_deploy = lambda: None
    model.eval()
    # PP-YOLOE turns its logits into distances with a fixed convolution.
    fixed = [(each, each.numpy()) for name, each in model.named_parameters() if "proj_conv" in name]
    seeds = seed_weights(model, sample_feeds(reader), case.get("gains", {}))
    for parameter, values in fixed:
        parameter.set_value(values)
    seed_biases(model, seeds, case.get("biases", {}))
    trainer = Trainer.__new__(Trainer)  # Its constructor opens the data set.
    trainer.cfg, trainer.model = config, model
    trainer.export(str(scratch))
    (scratch / config.filename).rename(scratch / "saved")
    (scratch / "seeds.json").write_text(json.dumps(seeds))


class WithoutOnednn(paddle.inference.Config):
    """Paddle 2.6 turns oneDNN on by itself, and that fails on the masks."""

    def __init__(self, *files):
        super().__init__(*files)
        self.disable_mkldnn()


def deployed(folder):
    """The rows, and any masks or embeddings, for each photo."""
    infer.Config = WithoutOnednn
    arch = yaml.safe_load((folder / "infer_cfg.yml").read_text())["arch"]
    detector = (infer.DetectorPicoDet if arch == "PicoDet" else infer.Detector)(str(folder))
    for size in cases.DETECTOR_PHOTOS:
        feeds = detector.preprocess([cases.photo(*size)])
        found = detector.postprocess(feeds, detector.predict())
        yield f"{size}/rows", found["boxes"]
        if "masks" in found:
            yield f"{size}/masks", found["masks"] > 0
        if arch in ("FairMOT", "JDE"):  # Their second output.
            yield f"{size}/embeddings", found["boxes_num"]


def in_own_process(function, *arguments):
    """PaddleDetection has one global config, which building a model changes."""
    process = multiprocessing.get_context("fork").Process(target=function, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        raise SystemExit(f"{function.__name__} failed")


def record(name, scratch):
    case = yaml.safe_load((HERE / "detectors.yml").read_text())[name]
    in_own_process(save, case, {}, scratch / "model")
    folder = reference = scratch / "model/saved"
    if "reference" in case:
        in_own_process(save, case, case["reference"], scratch / "reference")
        reference = scratch / "reference/saved"
    stored, seeds = HERE / "detectors" / name, json.loads((scratch / "model/seeds.json").read_text())
    family = {"size": [], "cases": []}
    save_detector(stored.with_suffix(".npz.xz"), folder / "model.pdmodel", seeds, family, run=None)
    settings = json.dumps(yaml.safe_load((folder / "infer_cfg.yml").read_text()))
    np.savez_compressed(stored, config=settings, **dict(deployed(reference)))


if __name__ == "__main__":
    for name in sys.argv[2:]:
        with tempfile.TemporaryDirectory() as temporary:
            in_own_process(record, name, Path(temporary))
