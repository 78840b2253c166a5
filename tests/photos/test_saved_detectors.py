"""Models as PaddleDetection saves them, against its deployment code: see `references/record_detectors.py`."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import yaml

from exporters.paddle_files import unpack_detector
from ort_detops.outputs.description import classes_of
from ort_detops.photos import Detector
from ort_detops.recipe import Recipe
from ort_detops.serving import with_preprocessing
from ort_detops_exporters import export_paddle
from photos.references import cases
from support.canned import as_rows, best_first

STORED = Path(cases.__file__).with_name("detectors")
NAMES = list(yaml.safe_load(STORED.with_suffix(".yml").read_text()))[1:]
BEST = 10


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Gives the exported model of a name."""

    @cache
    def exported(name):
        folder, config = tmp_path_factory.mktemp(name), np.load(STORED / f"{name}.npz")["config"].item()
        unpack_detector(str(STORED / name), folder)
        (folder / "infer_cfg.yml").write_text(yaml.safe_dump(json.loads(config)))
        return export_paddle(folder)

    return exported


@pytest.mark.parametrize("inside", [False, True], ids=["plain", "preprocess"])
@pytest.mark.parametrize("name", NAMES)
def test_finds_what_the_deployment_code_finds(exported, name, inside):
    model, results = exported(name), np.load(STORED / f"{name}.npz")
    detector = Detector(with_preprocessing(model) if inside else model, threads=1)
    assert detector.notes == []
    assert classes_of(detector.recipe.outputs).classes == len(detector.recipe.labels)
    for size in cases.DETECTOR_PHOTOS:
        found, wanted = detector(cases.photo(*size), threshold=0), results[f"{size}/rows"]
        wanted[:, 2:] = wanted[:, 2:].clip(0, size[::-1] * 2)
        rows, best = as_rows(found), np.argsort(-wanted[:, 1], kind="stable")[:BEST]
        # OpenCV resizes in fixed point, so a few pixels differ by one level.
        np.testing.assert_allclose(rows[:BEST, 1], best_first(wanted)[:BEST, 1], atol=0.01)
        assert len(best) == BEST
        for index in best:
            errors = np.abs(rows - wanted[index]) / [0.5, 0.01, 1, 1, 1, 1]
            nearest = errors.max(axis=1).argmin()
            assert errors[nearest].max() <= 1, (size, wanted[index], rows[nearest])
            if f"{size}/masks" in results:
                mask, wanted_mask = found[nearest].mask, results[f"{size}/masks"][index]
                mask = mask[: wanted_mask.shape[0], : wanted_mask.shape[1]]
                assert (mask & wanted_mask).sum() > 0.97 * (mask | wanted_mask).sum()
            if f"{size}/embeddings" in results:
                embedding = found[nearest].extras["embedding"]
                np.testing.assert_allclose(embedding, results[f"{size}/embeddings"][index], atol=0.02)


@pytest.mark.parametrize("name", ["ppyoloe_without_nms", "picodet_without_post_processing"])
def test_added_nms_does_not_bring_in_the_library(exported, name):
    session = onnxruntime.InferenceSession(exported(name).SerializeToString())
    assert [output.name for output in session.get_outputs()][-2:] == ["detections", "detections.counts"]


# Without its post-processing, PicoDet's own graph takes only one image.
@pytest.mark.parametrize(
    "name",
    ["ppyoloe_without_nms", "ppyoloe_without_post_processing", "picodet_without_nms", "yolov3_without_nms"],
)
def test_added_nms_keeps_the_images_of_a_batch_apart(exported, name):
    detector = Detector(exported(name), threads=1)
    singles = [detector.feeder(cases.photo(*size))[0] for size in cases.DETECTOR_PHOTOS]
    batch = {key: np.concatenate([feeds[key] for feeds in singles]) for key in singles[0]}
    apart = [detector.session.run(["detections"], feeds)[0] for feeds in singles]
    rows, counts = detector.session.run(["detections", "detections.counts"], batch)
    assert counts.tolist() == [len(each) for each in apart]
    np.testing.assert_allclose(rows, np.concatenate(apart), atol=0.01)


@pytest.mark.parametrize(("name", "classes"), [("rt_detr-2.6", 5), ("solov2-2.1", 80), ("ttfnet-1.8", 5)])
def test_the_classes_of_a_model_without_nms_are_counted(tmp_path, name, classes):
    unpack_detector(name, tmp_path)
    recipe = Recipe.load(export_paddle(tmp_path, recipe=Recipe(labels=("a", "b"))))
    assert recipe.notes == [
        f"the model has {classes} classes, but there are 2 labels, so the names may be wrong"
    ]
