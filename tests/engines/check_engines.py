"""The standard target in other engines, against what Paddle returned. `.ci/run engines` runs this."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from engines.runners import in_onnxruntime, in_opencv, in_openvino, onnxruntime_web
from exporters.paddle_files import unpack_detector
from ort_detops.photos import Detector
from ort_detops.serving import with_preprocessing
from ort_detops.verify import assert_matches
from ort_detops_exporters import ExportControls, export_paddle
from support.described import described_detections

DEMO = Path(__file__).parents[2] / "models/demo"
GOLDEN = Path(__file__).parents[1] / "golden/cases"


@pytest.fixture(scope="module")
def in_web():
    with onnxruntime_web() as engine:
        yield engine


@pytest.fixture(params=["onnxruntime", "openvino", "web"])
def engine(request):
    engines = {"onnxruntime": in_onnxruntime, "openvino": in_openvino}
    return engines.get(request.param) or request.getfixturevalue("in_web")


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A stored detector's model, and its cases. With `fixed`, they are those of its largest batch."""

    @cache
    def exported(name, fixed=False, padded=False, **controls):
        folder = tmp_path_factory.mktemp("detector")
        cases = list(unpack_detector(name, folder).values())
        if fixed:
            shape = max(feeds["image"].shape for feeds, _ in cases)
            cases = [(feeds, expected) for feeds, expected in cases if feeds["image"].shape == shape]
            controls |= {"batch": shape[0], "input_size": shape[2:]}
        model = export_paddle(folder, target="standard", padded=padded, controls=ExportControls(**controls))
        return model, [(for_inputs(model, feeds), expected) for feeds, expected in cases]

    return exported


def for_inputs(model, feeds):
    return {item.name: feeds[item.name] for item in model.graph.input}


def assert_as_paddle(run, cases):
    assert cases
    for feeds, expected in cases:
        assert_matches(list(run(feeds).values()), expected)


@pytest.mark.parametrize(
    "name",
    [
        "cascade_rcnn-1.8",
        "faceboxes-1.8",
        "ppyoloe-2.5",
        "retinanet-1.8",
        "rt_detr-3.3",
        "yolov3_pruned-2.6",
    ],
)
def test_any_batch(engine, exported, name):
    model, cases = exported(name)
    assert_as_paddle(engine(model), cases)


@pytest.mark.parametrize("engine", ["onnxruntime", "web"], indirect=True)  # OpenVINO refuses its sequences.
def test_paddles_loops_over_any_batch(engine, exported):
    model, cases = exported("faster_rcnn-2.2")
    assert_as_paddle(engine(model), cases)


@pytest.mark.parametrize("name", ["mask_rcnn-3.0", "picodet_esnet-2.2"])
def test_paddles_loops_over_a_fixed_batch(engine, exported, name):
    model, cases = exported(name, fixed=True)
    assert_as_paddle(engine(model), cases)


def test_padded_and_split(engine, exported):
    model, cases = exported("yolox-2.3", fixed=True, padded=True, outputs="split")
    run = engine(model)
    for feeds, expected in cases:
        arrays = run(feeds)
        assert arrays["boxes"].shape == (2, 40, 4)
        assert_matches(described_detections(model, arrays), expected)


@pytest.mark.parametrize(
    "case",
    [
        "deformable_conv/batch3_strided",
        "matrix_nms/gaussian",
        "matrix_nms/linear_batch3",
        "matrix_nms/nothing_survives",
        "multiclass_nms3/3d_image_without_boxes",
        "multiclass_nms3/3d_nothing_survives",
    ],
)
def test_what_no_stored_detector_has(engine, tmp_path, case):
    arrays = {key.replace("/", "_"): array for key, array in np.load(GOLDEN / f"{case}.npz").items()}
    (tmp_path / "model.pdmodel").write_bytes(arrays["program"].tobytes())
    model = export_paddle(tmp_path, target="standard")
    found = engine(model)(for_inputs(model, arrays))
    for name in found.keys() & arrays.keys():
        np.testing.assert_allclose(found[name].ravel(), arrays[name].ravel(), 1e-4, 1e-5, err_msg=name)
    assert next(iter(found)) in arrays


@pytest.mark.parametrize(
    "name", ["faceboxes-1.8", "picodet_esnet-2.2", "ppyoloe-2.5", "yolov3_pruned-2.6", "yolox-2.3"]
)
def test_opencv_up_to_nms(exported, name):
    model, cases = exported(name, fixed=True, outputs="before-nms")
    run = in_opencv(model)
    for feeds, expected in cases:
        assert_matches(described_detections(model, run(feeds)), expected)


def test_the_demo_from_pixels(engine, demo_in_paddle):
    controls = ExportControls(score_threshold=0.5)
    run = engine(with_preprocessing(export_paddle(DEMO, target="standard", controls=controls)))
    pixels = np.array(Image.open(DEMO / "photo.jpg"))
    rows, _ = run({"pixels": pixels}).values()
    assert_matches(rows, demo_in_paddle)
    rows, counts = run({"pixels": pixels[:60, :90].copy()}).values()  # Only sky.
    assert (rows.shape, counts.tolist()) == ((0, 6), [0])


def test_the_demo_in_opencv(demo_in_paddle):
    controls = ExportControls(score_threshold=0.5, batch=1, outputs="before-nms")
    model = export_paddle(DEMO, target="standard", controls=controls)
    feeds, _ = Detector(model, threads=1).feeder(np.array(Image.open(DEMO / "photo.jpg")))
    rows, _ = described_detections(model, in_opencv(model)(feeds))
    assert_matches(rows, demo_in_paddle)
