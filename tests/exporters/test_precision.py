"""Float16 and int8 copies of whole detectors, against their float32 originals."""

from collections import Counter
from itertools import takewhile
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
import pytest
from PIL import Image

from exporters.paddle_files import runner, unpack_detector
from ort_detops.errors import DetopsError
from ort_detops.graph import Graph
from ort_detops.recipe import Recipe
from ort_detops_exporters import UnsupportedError, export_paddle
from ort_detops_exporters.config import read_recipe
from ort_detops_exporters.precision import measure_tradeoff, to_float16, to_int8
from ort_detops_exporters.precision.int8 import MAX_PHOTOS, calibration_photos

DEMO = Path(__file__).parents[2] / "models/demo"
PHOTO = DEMO / "photo.jpg"
KINDS = ["cascade_rcnn-2.6", "mask_rcnn-3.0", "ppyoloe-2.5", "retinanet-1.8", "rt_detr-3.3", "solov2-2.1"]
PICKERS = {"GenerateProposals", "Loop", "MulticlassNms", "NonZero", "TopK"}
SLIM = ["yolov3_quantized-2.6", "yolov3_quantized_linear-2.6"]


@pytest.fixture(scope="module")
def demo():
    return export_paddle(DEMO)


def nodes_of(model):
    return list(ir.from_proto(model).graph.all_nodes())


def op_counts(model):
    return Counter(node.op_type for node in nodes_of(model))


def interface(model):
    types = {each.name: each.type.tensor_type for each in (*model.graph.input, *model.graph.output)}
    return {name: (each.elem_type, [dim.dim_value for dim in each.shape.dim]) for name, each in types.items()}


def weight_bytes(model):
    graphs = ir.from_proto(model).graphs()
    return sum(value.const_value.nbytes for graph in graphs for value in graph.initializers.values())


def head_features(model, feeds, op_type="YoloBox"):
    g = Graph.from_model(model, keep_outputs=False)
    for index, node in enumerate([node for node in g.body if node.op_type == op_type]):
        g.output(f"head_{index}", g.op("Identity", node.inputs[0]))
    return np.concatenate([each.ravel() for each in runner(g.model())(feeds).values()])


def last_dense_map(model, feeds):
    """The last convolution's result before rows are picked. Further on, rounding can pick other rows."""
    g = Graph.from_model(model, keep_outputs=False)
    dense = takewhile(lambda node: node.op_type not in PICKERS, g.body)
    last = [node for node in dense if node.op_type == "Conv"][-1]
    g.output("map", g.op("Cast", last.outputs[0], to=onnx.TensorProto.FLOAT))
    return runner(g.model())(feeds)["map"]


def distance(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected - expected.mean())


@pytest.mark.parametrize("target", ["default", "standard"])
def test_float16_halves_the_weights_and_keeps_the_detections(target):
    model = export_paddle(DEMO, target=target)
    before = model.SerializeToString()
    half = to_float16(model)
    assert model.SerializeToString() == before
    assert weight_bytes(half) < 0.53 * weight_bytes(model)
    assert Recipe.load(half) == Recipe.load(model)
    assert measure_tradeoff(model, half, [PHOTO]).agreement > 0.995


@pytest.mark.parametrize("name", KINDS)
def test_float16_leaves_boxes_and_scores_in_float32(tmp_path, name):
    feeds, _ = next(iter(unpack_detector(name, tmp_path).values()))
    model = export_paddle(tmp_path)
    half = to_float16(model)
    onnx.checker.check_model(half, full_check=True)
    assert interface(half) == interface(model)
    in_half = {node.op_type for node in nodes_of(half) if node.outputs[0].dtype == ir.DataType.FLOAT16}
    assert "Conv" in in_half
    assert not in_half & {"Exp", "Log", "Softmax", "TopK", "BoxCoder", "GenerateProposals", "MulticlassNms"}
    for got, expected in zip(runner(half)(feeds).values(), runner(model)(feeds).values(), strict=True):
        assert (got.dtype, got.shape[1:]) == (expected.dtype, expected.shape[1:])
        assert np.isfinite(got).all()
    assert 0 < distance(last_dense_map(half, feeds), last_dense_map(model, feeds)) < 0.02


def test_a_layer_with_a_weight_past_float16_stays_in_float32():
    g = Graph()
    weights = np.eye(8, dtype=np.float32)
    x = g.input("x", np.float32, [1, 8])
    g.output("y", g.op("MatMul", g.op("MatMul", x, weights), weights * 1e6))
    (y,) = runner(to_float16(g.model()))({"x": np.ones((1, 8), np.float32)}).values()
    np.testing.assert_array_equal(y, np.full((1, 8), 1e6))


def test_a_model_without_layers_is_refused():
    g = Graph()
    g.output("y", g.op("Relu", g.input("x", np.float32, [4])))
    with pytest.raises(UnsupportedError, match="no float32 convolution"):
        to_float16(g.model())


@pytest.mark.parametrize("target", ["default", "standard"])
def test_int8_keeps_the_detections(target):
    model = export_paddle(DEMO, target=target)
    before = model.SerializeToString()
    result = to_int8(model, PHOTO)
    assert model.SerializeToString() == before
    assert result.integer_layers > result.float_layers > 0
    assert weight_bytes(result.model) < 0.5 * weight_bytes(model)
    assert 0.95 < measure_tradeoff(model, result.model, [PHOTO]).agreement < 1


def test_a_layer_whose_channels_are_far_apart_stays_in_float(demo):
    """The same function, with one channel 1,000 times as large between two layers."""
    skewed = onnx.ModelProto.FromString(demo.SerializeToString())
    g = Graph.from_model(skewed)
    first, second = [node for node in g.body if node.op_type == "Conv"][:2]
    gain = np.ones(first.inputs[1].shape[0], np.float32)
    gain[0] = 1000
    gains = [(first, 1, gain.reshape(-1, 1, 1, 1)), (first, 2, gain), (second, 1, 1 / gain.reshape(-1, 1, 1))]
    for node, place, factor in gains:
        node.replace_input_with(place, g.constant(node.inputs[place].const_value.numpy() * factor))
    skewed = g.model()
    careful, careless = to_int8(skewed, PHOTO), to_int8(skewed, PHOTO, max_noise=1)
    assert careful.integer_layers == to_int8(demo, PHOTO).integer_layers - 2
    assert measure_tradeoff(demo, careful.model, [PHOTO]).agreement > 0.95
    assert measure_tradeoff(demo, careless.model, [PHOTO]).agreement < 0.5


@pytest.mark.parametrize("name", ["mask_rcnn-3.0", "ppyoloe-2.5", "rt_detr-3.3"])
def test_int8_runs_on_each_kind_of_detector(tmp_path, name):
    feeds, _ = next(iter(unpack_detector(name, tmp_path).values()))
    resize, *rest = read_recipe(DEMO).steps
    steps = (resize.model_copy(update={"size": feeds["image"].shape[2:]}), *rest)
    model = export_paddle(tmp_path, recipe=Recipe(steps=steps))
    small = to_int8(model, PHOTO, max_noise=1).model
    assert op_counts(small)["QuantizeLinear"] > op_counts(small)["Conv"] / 2
    assert interface(small) == interface(model)
    assert runner(small)(feeds).keys() == runner(model)(feeds).keys()


@pytest.mark.parametrize("name", SLIM)
def test_a_paddleslim_model_loses_its_simulation_and_keeps_its_function(tmp_path, name):
    feeds, _ = next(iter(unpack_detector(name, tmp_path).values()))
    simulated, plain = export_paddle(tmp_path), export_paddle(tmp_path, round_features=False)
    assert op_counts(plain)["Mul"] < op_counts(plain)["Conv"] / 4 < op_counts(simulated)["Mul"]
    assert 0 < distance(head_features(plain, feeds), head_features(simulated, feeds)) < 0.1


def test_calibration_takes_photos_from_the_whole_folder(tmp_path):
    for number in range(3 * MAX_PHOTOS):
        Image.new("RGB", (1, 1)).save(tmp_path / f"{number:03}.png")
    assert [int(each.stem) for each in calibration_photos(tmp_path)] == list(range(0, 3 * MAX_PHOTOS, 3))


def test_photos_that_show_nothing_are_refused(demo):
    with pytest.raises(UnsupportedError, match="more noise than 0 to every layer"):
        to_int8(demo, PHOTO, max_noise=0)
    with pytest.raises(DetopsError, match="at least one photo"):
        to_int8(demo, [])
