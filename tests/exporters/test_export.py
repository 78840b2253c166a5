"""What an exported model looks like, and what is refused."""

import re

import numpy as np
import onnx
import pytest

from exporters.paddle_files import op, runner, unpack_detector, write_model
from ort_detops_exporters import UnsupportedError, export_paddle, inspect_paddle

IMAGE = {"image": [-1, 3, -1, -1]}
RANDOM = np.random.default_rng(0)
WEIGHTS = {"filter": RANDOM.random((3, 3, 1, 1), np.float32)} | {
    n: RANDOM.random(3, np.float32) for n in "abcd"
}
CONVOLUTION = op("conv2d", {"Input": "image", "Filter": "filter"}, {"Output": "features"})


def op_types(model):
    return [node.op_type for node in model.graph.node]


def shapes(values):
    return {v.name: [d.dim_param or d.dim_value for d in v.type.tensor_type.shape.dim] for v in values}


def test_one_message_lists_all_that_is_unsupported(tmp_path):
    ops = [
        op("top_pool", {"X": "image"}, {"Out": "a"}),
        op("py_func", {"X": "a"}, {"Out": "b"}),
        op("relu", {"X": "b"}, {"Out": "c"}, leak=0.5),
        op("conv2d", {"Input": "c", "Filter": "c", "ResidualData": "c"}, {"Output": "d"}),
        op("accuracy", {"X": "d"}, {"Out": "never fetched"}),
    ]
    write_model(tmp_path, ops, IMAGE, ["d"])
    found = ("conv2d with input ResidualData", "py_func", "relu with leak=0.5", "top_pool")
    assert inspect_paddle(tmp_path).unsupported == found
    with pytest.raises(UnsupportedError, match=re.escape("; ".join(found))):
        export_paddle(tmp_path)


@pytest.mark.parametrize(
    ("kind", "attrs", "message"),
    [
        ("dropout", {"is_test": False}, "saved in training mode"),
        ("pool2d", {"pooling_type": "lp", "ksize": [2, 2]}, "pooling_type is 'lp'"),
        ("cast", {"out_dtype": 22}, "unsupported element type 22"),
        ("pad2d", {"paddings": [1, 1, 1, 1], "mode": "mirror"}, "mirror padding"),
    ],
)
def test_values_that_cannot_be_honoured(tmp_path, kind, attrs, message):
    write_model(tmp_path, [op(kind, {"X": "image"}, {"Out": "y"}, **attrs)], IMAGE, ["y"])
    with pytest.raises(UnsupportedError, match=f"the {kind} op that writes 'y'.*{message}"):
        export_paddle(tmp_path)


def test_attributes_of_tools_and_devices_are_passed_over(tmp_path):
    notes = {"use_cudnn": True, "Scale_in": 1.0, "out_threshold": 2.5, "fuse_relu": False, "op_device": "gpu"}
    write_model(tmp_path, [op("relu", {"X": "image"}, {"Out": "y"}, **notes)], IMAGE, ["y"])
    assert op_types(export_paddle(tmp_path)) == ["Relu"]


def test_feeds_and_fetches_keep_names_and_order_and_the_batch_is_open(tmp_path):
    ops = [op("relu", {"X": name}, {"Out": f"save/{name}.tmp"}) for name in ("image", "scale_factor")]
    fetches = ["save/scale_factor.tmp", "save/image.tmp"]
    model = export_paddle(
        write_model(tmp_path, ops, {"scale_factor": [1, 2], "image": [1, 3, 8, 8]}, fetches)
    )
    assert [*shapes(model.graph.input).items()] == [
        ("scale_factor", ["batch", 2]),
        ("image", ["batch", 3, 8, 8]),
    ]
    assert [*shapes(model.graph.output)] == fetches
    assert model.ir_version <= 9 and model.opset_import[0].version <= 20  # ONNX Runtime 1.17's limits.


def test_an_r_cnn_takes_other_sizes_than_it_declares(tmp_path):
    outputs = {"Anchors": "anchors", "Variances": "variances"}
    anchors = op("anchor_generator", {"Input": "image"}, outputs, anchor_sizes=[8.0], aspect_ratios=[1.0])
    run = runner(export_paddle(write_model(tmp_path, [anchors], {"image": [-1, 3, 800, 1333]}, ["anchors"])))
    assert run({"image": np.zeros((1, 3, 5, 7), np.float32)})["anchors"].shape == (5, 7, 1, 4)


@pytest.mark.parametrize("control", ["conditional_block", "while"])
def test_a_placeholder_does_not_change_a_results_type(tmp_path, control):
    """As Paddle 2.0 to 2.4 save a variable that is first set in a branch or a loop."""
    ops = [
        op("fill_constant", {}, {"Out": "y"}, shape=[1], dtype=6, str_value="1.77113e+279"),
        op("cast", {"X": "flag"}, {"Out": "go"}, out_dtype=0),
        op(control, {"Cond": "go", "Condition": "go"}, {"Out": "y"}, sub_block=1, is_scalar_condition=True),
    ]
    block = [op("relu", {"X": "boxes"}, {"Out": "y"}), op("logical_not", {"X": "go"}, {"Out": "go"})]
    model = export_paddle(write_model(tmp_path, ops, {"flag": [1], "boxes": [-1, 4]}, ["y"], blocks=[block]))
    y = runner(model)({"flag": np.float32([1]), "boxes": np.float32([[1, -2, 3, 4]] * 2)})["y"]
    assert (y.dtype, y.tolist()) == (np.float32, [[1, 0, 3, 4]] * 2)
    assert shapes(model.graph.output)["y"][1] == 4


@pytest.mark.parametrize(("version", "wanted"), [(2_006_002, [2, 1, 0]), (3_000_000, [])])
def test_going_backwards_to_minus_one_follows_the_release(tmp_path, version, wanted):
    """Paddle 3 can still save protobuf graphs."""
    ops = [op("strided_slice", {"Input": "x"}, {"Out": "y"}, axes=[0], starts=[2], ends=[-1], strides=[-1])]
    run = runner(export_paddle(write_model(tmp_path, ops, {"x": [-1]}, ["y"], version=version)))
    assert run({"x": np.arange(5, dtype=np.float32)})["y"].tolist() == wanted


def test_channels_last_layers_are_not_transposed_in_between(tmp_path):
    ops = [
        op("conv2d", {"Input": "image", "Filter": "filter"}, {"Output": "y"}, data_format="NHWC"),
        op("pool2d", {"X": "y"}, {"Out": "y"}, pooling_type="max", ksize=[2, 2], data_format="NHWC"),
    ]
    model = export_paddle(write_model(tmp_path, ops, {"image": [-1, 8, 8, 3]}, ["y"], WEIGHTS))
    assert op_types(model) == ["Transpose", "Conv", "MaxPool", "Transpose"]


def test_bias_and_norm_go_into_the_convolution(tmp_path):
    statistics = {"Scale": "a", "Bias": "b", "Mean": "c", "Variance": "d"}
    ops = [
        CONVOLUTION,
        op("elementwise_add", {"X": "features", "Y": "a"}, {"Out": "biased"}, axis=1),
        op("batch_norm", {"X": "biased", **statistics}, {"Y": "normed"}, is_test=True),
        op("relu", {"X": "normed"}, {"Out": "y"}),
    ]
    model = export_paddle(write_model(tmp_path, ops, IMAGE, ["y"], WEIGHTS))
    # `verify` finds the first tensor that differs from Paddle's by these names.
    assert [(node.op_type, *node.output) for node in model.graph.node] == [("Conv", "normed"), ("Relu", "y")]


def test_a_fetched_convolution_keeps_its_own_result(tmp_path):
    ops = [CONVOLUTION, op("scale", {"X": "features"}, {"Out": "y"}, scale=2.0)]
    run = runner(export_paddle(write_model(tmp_path, ops, IMAGE, ["features", "y"], WEIGHTS)))
    outputs = run({"image": np.ones((1, 3, 1, 1), np.float32)})
    np.testing.assert_allclose(outputs["features"].ravel(), WEIGHTS["filter"].sum(1).ravel(), 1e-6)
    np.testing.assert_array_equal(outputs["y"], 2 * outputs["features"])


def test_known_sizes_are_folded(tmp_path):
    ops = [
        op("shape", {"Input": "image"}, {"Out": "sizes"}),
        op("slice", {"Input": "sizes"}, {"Out": "channels"}, axes=[0], starts=[1], ends=[2]),
        op("cast", {"X": "channels"}, {"Out": "count"}, out_dtype=5),
        op("elementwise_div", {"X": "image", "Y": "count"}, {"Out": "y"}),
    ]
    assert op_types(export_paddle(write_model(tmp_path, ops, IMAGE, ["y"]))) == ["Div"]


def test_a_huge_constant_is_not_spelt_out(tmp_path):
    ops = [op("fill_constant", {}, {"Out": "y"}, shape=[10**6, 10**6], value=1.0)]
    assert export_paddle(write_model(tmp_path, ops, {}, ["y"])).ByteSize() < 1000


@pytest.mark.parametrize("name", ["cascade_rcnn-1.8", "cascade_rcnn-3.3"])
def test_exports_are_repeatable_and_pass_the_full_check(tmp_path, name):
    unpack_detector(name, tmp_path)
    model = export_paddle(tmp_path)
    assert model.SerializeToString() == export_paddle(tmp_path).SerializeToString()
    onnx.checker.check_model(model, full_check=True)


def test_inspect_finds_what_only_lowering_finds(tmp_path):
    ops = [op("elementwise_add", {"X": "image", "Y": "bias"}, {"Out": "a"})]
    ops += [op("dropout", {"X": "a"}, {"Out": "y"}, is_test=False)]
    write_model(tmp_path, ops, IMAGE, ["y"], {"bias": np.ones(1, np.float32)})
    with pytest.raises(UnsupportedError) as refused:
        export_paddle(tmp_path)
    assert inspect_paddle(tmp_path).unsupported == (str(refused.value),)
    (tmp_path / "model.pdiparams").write_bytes(b"cut off")
    assert "truncated" in inspect_paddle(tmp_path).weights_problem
    (tmp_path / "model.pdiparams").unlink()
    summary = inspect_paddle(tmp_path)
    assert (summary.unsupported, summary.weights_problem) == ((str(refused.value),), None)
