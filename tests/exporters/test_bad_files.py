"""Damaged, mismatched and oversized files get a message that names the file and the cause."""

import json

import numpy as np
import pytest

from exporters.fuzz_readers import READERS, try_case
from exporters.paddle_files import op, op_cases, tensor_record, write_model
from ort_detops_exporters import ModelFileError, export_paddle
from ort_detops_exporters.limits import MAX_GRAPH_BYTES, MAX_NESTING, MAX_OPS

BIAS = np.arange(6, dtype=np.float32)
ADD = op("elementwise_add", {"X": "x", "Y": "bias"}, {"Out": "y"})
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"


@pytest.fixture
def folder(tmp_path):
    return write_model(tmp_path / "model", [ADD], {"x": [-1, 6]}, ["y"], {"bias": BIAS})


def refusal(path):
    with pytest.raises(ModelFileError) as caught:
        export_paddle(path)
    return str(caught.value)


@pytest.mark.parametrize("name", ["model.pdmodel", "model.pdiparams"])
def test_cut_off_anywhere(folder, name):
    whole = (folder / name).read_bytes()
    for length in range(len(whole)):
        (folder / name).write_bytes(whole[:length])
        assert name in refusal(folder)


def test_json_cut_off(tmp_path):
    _, graph, _, _ = op_cases("3.3")["early_return"]
    (tmp_path / "model.json").write_bytes(graph[:-9])
    assert "model.json is not a usable Paddle inference graph: it is truncated" in refusal(tmp_path)


@pytest.mark.parametrize("name", ["model.pdmodel", "model.pdiparams", "model.json"])
def test_git_lfs_pointer(folder, name):
    (folder / name).write_bytes(LFS_POINTER)
    assert f"{name} is a Git LFS pointer" in refusal(folder)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (tensor_record(BIAS, [2**40]), "needs 4,398,046,511,104 bytes, but 24 are left"),
        (tensor_record(BIAS, [2**62, 2**62]), "no valid header"),
        (tensor_record(BIAS, [-6]), "no valid header"),
        (tensor_record(BIAS[:5]), "has the shape [5], but the graph expects [6]"),
        (tensor_record(BIAS) * 2, "bytes left after the 1 parameters"),
        (b"<!DOCTYPE html><html>Not found</html>", "no valid header"),
        (b"\x80\x04" + bytes(99), "training checkpoint"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_weights(folder, content, message):
    (folder / "model.pdiparams").write_bytes(content)
    assert message in refusal(folder)


@pytest.mark.parametrize("name", ["../outside", "{root}/outside", "link"])
def test_a_parameter_outside_the_folder(tmp_path, name):
    name = name.format(root=tmp_path)
    (tmp_path / "outside").write_bytes(tensor_record(BIAS))
    add = op("elementwise_add", {"X": "x", "Y": name}, {"Out": "y"})
    folder = write_model(tmp_path / "model", [add], {"x": [6]}, ["y"], {name: BIAS})
    (folder / "model.pdiparams").unlink()
    (folder / "link").symlink_to(tmp_path / "outside")
    assert "points outside the model's folder" in refusal(folder)


def test_too_many_bytes(folder):
    with (folder / "model.pdmodel").open("ab") as file:
        file.truncate(MAX_GRAPH_BYTES + 1)
    assert f"the limit for a graph is {MAX_GRAPH_BYTES:,}" in refusal(folder)


def test_too_many_ops(tmp_path):
    write_model(tmp_path, [{}] * MAX_OPS, {"x": [1]}, ["x"])
    assert f"limit of {MAX_OPS:,} ops" in refusal(tmp_path)


def branch(block):
    return op("conditional_block", {"Cond": "x"}, {"Out": "x"}, sub_block=block)


def test_nested_too_deeply(tmp_path):
    blocks = [[branch(index + 2)] for index in range(MAX_NESTING)]
    write_model(tmp_path, [branch(1)], {"x": [1]}, ["x"], blocks=[*blocks, []])
    assert f"deeper than the limit of {MAX_NESTING}" in refusal(tmp_path)


def test_loops_that_would_unroll_for_ever(tmp_path):
    def loop(block):
        return op("while", {"Condition": "true"}, {"Out": "x"}, sub_block=block)

    ops = [op("fill_constant", {}, {"Out": "true"}, shape=[1], dtype=0, value=1.0), loop(1)]
    blocks = [*([loop(index + 2)] for index in range(8)), [op("assign", {"X": "x"}, {"Out": "x"})]]
    assert "the limit for its size" in refusal(write_model(tmp_path, ops, {"x": [1]}, ["x"], blocks=blocks))


@pytest.mark.parametrize("block", [0, 1, 7])
def test_a_block_that_holds_itself_or_is_missing(tmp_path, block):
    write_model(tmp_path, [branch(1)], {"x": [1]}, ["x"], blocks=[[branch(block)]])
    assert f"block {block} is missing, or is used twice" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[" * 100_000, "truncated or corrupt"),
        ("[]", "lacks PIR's structure"),
        (json.dumps({"base_code": {"magic": "other"}}), "JSON, but not Paddle's"),
    ],
    ids=["deep", "list", "foreign"],
)
def test_other_json(tmp_path, text, message):
    (tmp_path / "model.json").write_text(text)
    assert message in refusal(tmp_path)


@pytest.mark.parametrize(
    ("ops", "fetches", "message"),
    [
        ([], [], "saved for training"),
        ([], ["y"], "fetches 'y', which nothing computes"),
        ([ADD], ["y"], "reads 'bias', which has no value"),
        ([op("relu", {}, {"Out": "y"})], ["y"], "lacks the input X"),
        ([op("transpose2", {"X": "x"}, {"Out": "y"})], ["y"], "lacks the attribute perm"),
        ([op("softmax", {"X": "x"}, {"Out": "y"}, axis=5)], ["y"], "axis 5 is out of range"),
        ([op("softmax", {"X": "x"}, {"Out": "y"}, axis="last")], ["y"], "attribute axis is 'last'"),
        ([op("flatten2", {"X": "x"}, {"Out": "y"}, axis=2**31 - 1)], ["y"], "out of range for rank 1"),
        ([op("mul", {"X": "x", "Y": "x"}, {"Out": "y"}, y_num_col_dims=2**31 - 1)], ["y"], "out of range"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_graphs_that_make_no_sense(tmp_path, ops, fetches, message):
    assert message in refusal(write_model(tmp_path, ops, {"x": [6]}, fetches))


@pytest.mark.parametrize("axis", [-(2**31), -2, 3, 2**31 - 1])
def test_broadcasting_from_an_axis_that_is_not_there(tmp_path, axis):
    add = op("elementwise_add", {"X": "x", "Y": "bias"}, {"Out": "y"}, axis=axis)
    write_model(tmp_path, [add], {"x": [-1, 6]}, ["y"], {"bias": BIAS})
    assert f"axis {axis} is out of range for rank 2" in refusal(tmp_path)


def test_a_size_past_64_bits(tmp_path):
    _, graph, _, _ = op_cases("3.3")["early_return"]
    document = json.loads(graph)
    (block,) = document["program"]["regions"][0]["blocks"]
    feed = next(each for each in block["ops"] if each["#"] == "1.data")
    feed["O"][0]["TT"]["D"][1][-1] = 2**64
    (tmp_path / "model.json").write_text(json.dumps(document))
    assert "declares a size that needs more than 64 bits" in refusal(tmp_path)


@pytest.mark.parametrize("reader", READERS)
def test_random_damage_is_exported_or_refused(reader):
    assert {try_case(reader, seed) for seed in range(200)} >= {"exported", "ModelFileError"}


@pytest.mark.filterwarnings("error")
def test_a_signalling_nan_among_the_weights(tmp_path):
    weights = {"filter": np.ones((1, 1, 1, 1), np.float32), "bias": np.uint32([0x7F800001]).view(np.float32)}
    convolve = op("conv2d", {"Input": "x", "Filter": "filter"}, {"Output": "x"})
    model = export_paddle(write_model(tmp_path, [convolve, ADD], {"x": [1, 1, 2, 2]}, ["y"], weights))
    assert [node.op_type for node in model.graph.node][:2] == ["Conv", "Add"]


def test_a_target_of_lower_rank_is_no_bug_of_ours(tmp_path):
    expand = op("expand_as_v2", {"X": "x", "Y": "target"}, {"Out": "y"})
    write_model(tmp_path, [expand], {"x": [-1, 1, 1], "target": [-1, 6]}, ["y"])
    assert "its target has rank 2, for an input of rank 3" in refusal(tmp_path)
