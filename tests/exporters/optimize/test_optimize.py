import numpy as np
import onnx
import pytest

from ort_detops import DetopsError
from ort_detops_exporters import ModelFileError, optimize_onnx
from ort_detops_exporters.optimize import optimizing
from ort_detops_exporters.rewrites.matching import operand
from ort_detops_exporters.rewrites.rule import rule
from support.rewriting import assert_same_answers, our_ops, parse, random_boxes

RANDOM = np.random.default_rng(0)
FEEDS = {"image": RANDOM.random((1, 3, 40, 50), np.float32), "rois": random_boxes(RANDOM, 5, side=40)}
FEEDS["images"] = np.zeros(5, np.int64)


def pooler():
    model = parse("""m (float[batch,3,height,width] image, float[n,4] rois, int64[n] images)
        => (float[n,channels,?,2] grids) {
        features = Conv <strides=[4,4]> (image, weights)
        [pool] grids = RoiAlign <output_height=2, output_width=2, spatial_scale=0.25> (features, rois, images)
    }""")
    weights = np.random.default_rng(0).random((8, 3, 4, 4), np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    return model


def save_with_external_data(folder, location):
    folder.mkdir(exist_ok=True)
    model = pooler()
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], location)
    onnx.save(model, folder / "old.onnx")
    return folder / "old.onnx"


def test_names_metadata_and_dynamic_axes_are_kept(optimized):
    old = pooler()
    old.producer_name, old.model_version, old.doc_string, old.graph.doc_string = "them", 7, "Model", "Graph"
    onnx.helper.set_model_props(old, {"labels": "猫, dog", "empty": ""})
    new = optimized(old).model
    for field in ("producer_name", "model_version", "doc_string", "ir_version"):
        assert getattr(new, field) == getattr(old, field)
    for field in ("name", "doc_string", "input", "output", "initializer"):
        assert getattr(new.graph, field) == getattr(old.graph, field)
    assert {p.key: p.value for p in new.metadata_props} == {"labels": "猫, dog", "empty": ""}
    assert [(node.name, *node.output) for node in new.graph.node] == [("", "features"), ("pool", "grids")]


def test_weights_that_old_files_list_as_inputs_stay_constant(optimized):
    old = parse(
        """m (float[1,1,2,2] w, float[1,1,4,4] x, float[1,5] rois) => (float[1,1,1,1] y)
        <float[1,1,2,2] w = {1, 2, 3, 4}> { a = Conv(x, w) y = MaxRoiPool <pooled_shape=[1,1]> (a, rois) }""",
        opset=8,
        ir_version=3,
    )
    assert [value.name for value in optimized(old, check=True).model.graph.input] == ["x", "rois"]


def test_external_data_stays_external_and_beside_the_model(tmp_path):
    old, new = save_with_external_data(tmp_path / "in", "weights.bin"), tmp_path / "out/new.onnx"
    for _ in range(2):
        optimize_onnx(old, new, inputs=FEEDS, threads=1)
    assert sorted(path.name for path in new.parent.iterdir()) == ["new.onnx", "new.onnx.data"]
    assert (new.parent / "new.onnx.data").read_bytes() == (old.parent / "weights.bin").read_bytes()
    assert (new.parent / "new.onnx.data").stat().st_mode == new.stat().st_mode
    assert new.stat().st_size < 1500
    assert_same_answers(new, old, FEEDS)
    assert not optimize_onnx(new, tmp_path / "again.onnx").changed
    assert_same_answers(tmp_path / "again.onnx", old, FEEDS)


def test_no_part_of_the_input_is_overwritten(tmp_path):
    old = save_with_external_data(tmp_path, "new.onnx.data")
    for destination in (old, tmp_path / "new.onnx"):
        with pytest.raises(DetopsError, match="which is part of the input"):
            optimize_onnx(old, destination)


@pytest.mark.parametrize("location", ["../weights.bin", "missing.bin"])
def test_external_data_must_lie_in_the_folder(tmp_path, location):
    old = save_with_external_data(tmp_path / "in", "weights.bin")
    (old.parent / "weights.bin").rename(tmp_path / "weights.bin")
    model = onnx.load(old, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location
    old.write_bytes(model.SerializeToString())
    with pytest.raises(ModelFileError, match="not a usable ONNX model"):
        optimize_onnx(old, tmp_path / "new.onnx")


def without_an_input():
    model = pooler()
    del model.graph.node[1].input[1:]
    return model.SerializeToString()


@pytest.mark.parametrize(
    "content",
    [b"", b"version 1\noid sha256:0\n", pooler().SerializeToString()[:-50], without_an_input()],
    ids=["empty", "text", "cut short", "node without an input"],
)
def test_a_damaged_file_is_named(tmp_path, content):
    (tmp_path / "old.onnx").write_bytes(content)
    with pytest.raises(ModelFileError, match=r"old\.onnx is not a usable ONNX model"):
        optimize_onnx(tmp_path / "old.onnx", tmp_path / "new.onnx")


def test_other_answers_are_refused_and_nothing_is_lost(optimized, tmp_path, monkeypatch):
    @rule("Conv", does="a mistake")
    def mistake(g, node):
        return [g.op("Conv", operand(node, 0), operand(node, 1), strides=[2, 2])]

    monkeypatch.setattr(optimizing, "FUSIONS", [mistake])
    (tmp_path / "new.onnx").write_text("earlier")
    with pytest.raises(DetopsError, match="answers differ, so it was not written: grids differs in"):
        optimized(pooler(), check=True, inputs=FEEDS)
    assert {path.name for path in tmp_path.iterdir()} == {"old.onnx", "new.onnx"}
    assert (tmp_path / "new.onnx").read_text() == "earlier"


def test_generated_inputs_follow_the_named_sizes(optimized):
    result = optimized(pooler(), check=True, inputs={"rois": FEEDS["rois"].astype(np.float64)})
    assert result.check.shapes == {"image": (1, 3, 640, 640), "rois": (5, 4), "images": (5,)}
    result = optimized(pooler(), check=True, shapes={"image": [2, 3, 32, 48]})
    assert result.check.shapes == {"image": (2, 3, 32, 48), "rois": (16, 4), "images": (16,)}
    assert our_ops(result.model) == {"RoiAlign": 1}


def test_generated_inputs_make_nms_select_boxes(optimized):
    model = parse("""m (float[N,M,4] boxes, float[N,C,M] scores, int64[1] most, float[1] iou, float[1] least)
        => (int64[K,3] kept) { kept = NonMaxSuppression(boxes, scores, most, iou, least) }""")
    assert not optimized(model, check=True).check.has_empty_output
    assert optimized(model, check=True, inputs={"least": np.float32([2])}).check.has_empty_output


def test_sequence_outputs_are_compared(optimized):
    model = parse("""m (float[1,1,8,8] x, float[2,4] rois, int64[2] images) => (seq(float) each)
        { grids = RoiAlign(x, rois, images) each = SplitToSequence(grids) }""")
    assert optimized(model, check=True).check.comparison


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": {"photo": [1]}}, "no input 'photo'; it has 'image', 'rois', 'images'"),
        ({"shapes": {"image": [1, 4, 8, 8]}}, r"does not run on image \[1, 4, 8, 8\].*--no-check"),
        ({"shapes": {"image": [1000, 3, 9000, 9000]}}, "Cannot generate 'image'"),
    ],
)
def test_unsuitable_inputs_are_named(optimized, options, message):
    with pytest.raises(DetopsError, match=message):
        optimized(pooler(), check=True, **options)
