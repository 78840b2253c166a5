"""Models from `torch.onnx.export`, made by torchvision/make.sh, with PyTorch's own results."""

import gzip
from pathlib import Path

import numpy as np
import onnx
import pytest

from ort_detops.verify import assert_matches
from support.rewriting import assert_same_answers, kinds, our_ops
from support.sessions import run_model

FOLDER = Path(__file__).parent / "torchvision"


def load(name):
    model = onnx.load_from_string(gzip.decompress((FOLDER / f"{name}.onnx.gz").read_bytes()))
    results = dict(np.load(FOLDER / f"{name}.npz"))
    return model, {item.name: results.pop(item.name) for item in model.graph.input}, results


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("opset11/faster_rcnn", {"MultiLevelRoiAlign": 1, "NonMaxSuppression": 2}),
        ("opset17/mask_rcnn", {"MultiLevelRoiAlign": 2, "NonMaxSuppression": 2}),
        ("opset17/pooling", {"MultiLevelRoiAlign": 1}),
        ("dynamo/pooling", {"MultiLevelRoiAlign": 1}),
    ],
)
def test_same_results_as_pytorch(optimized, name, wanted):
    old, feeds, results = load(name)
    new = optimized(old).model
    assert our_ops(new) == wanted
    assert not {"RoiAlign", "NonMaxSuppression"} & kinds(new).keys()
    assert all(len(array) >= 10 for array in results.values())
    assert_matches(run_model(new, feeds), results)
    assert_same_answers(new, old, feeds, atol=1e-3)
    again = optimized(new)
    assert not again.changed
    assert again.model == new


def test_inverted_boxes_and_those_on_the_borders_between_levels(optimized):
    old, feeds, _ = load("dynamo/pooling")
    sides = np.array([112, 224, 448])[:, None] * [0.999, 0.99999, 1, 1.00001, 1.001]
    feeds["boxes"][0, :, :2] = 0
    feeds["boxes"][0, :, 2:] = np.array([*sides.flat, 0, 1e-3, 1, 640, 5000])[:, None]
    feeds["boxes"][1, :3] = [[300, 10, 100, 200], [10, 300, 200, 100], [300, 300, 10, 10]]
    assert_same_answers(optimized(old).model, old, feeds, atol=1e-4)


def test_a_last_map_that_no_box_is_sent_to(optimized):
    """As in the MobileNet R-CNNs, where two maps have one scale."""
    old, feeds, _ = load("dynamo/pooling")
    (highest,) = [tensor for tensor in old.graph.initializer if tensor.name == nodes(old, "Clip")[0].input[2]]
    highest.CopyFrom(onnx.numpy_helper.from_array(np.float32(4), highest.name))
    feeds["boxes"][0, 0] = [0, 0, 600, 600]
    new = optimized(old).model
    assert our_ops(new) == {"MultiLevelRoiAlign": 1}
    assert_same_answers(new, old, feeds, atol=1e-4)


def nodes(model, op_type):
    return [node for node in model.graph.node if node.op_type == op_type]


def other_formula(model):
    nodes(model, "Floor")[0].op_type = "Round"


def other_area(model):
    height = nodes(model, "Sub")[1]
    height.input[0] = nodes(model, "Sub")[0].input[0]


def other_sampling(model):
    next(a for a in nodes(model, "RoiAlign")[2].attribute if a.name == "sampling_ratio").i = 3


def one_level_pooled_twice(model):
    nodes(model, "Equal")[1].input[1] = nodes(model, "Equal")[0].input[1]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (other_formula, "not chosen by torchvision's formula"),
        (other_area, "not chosen by torchvision's formula"),
        (one_level_pooled_twice, "not chosen by torchvision's formula"),
        (other_sampling, "pooled with different settings"),
    ],
)
def test_a_pyramid_that_differs_keeps_its_levels(optimized, change, reason):
    old, feeds, _ = load("dynamo/pooling")
    change(old)
    result = optimized(old)
    assert our_ops(result.model) == {"RoiAlign": 4}
    assert [reason in each for each in result.left] == [True]
    assert_same_answers(result.model, old, feeds, atol=1e-4)
