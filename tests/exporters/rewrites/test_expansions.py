"""Each op's expansion into standard ONNX, against its kernel."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from ort_detops import Graph, ops
from ort_detops.domain import DOMAIN, OPS
from ort_detops.errors import DetopsError
from ort_detops_exporters import UnsupportedError
from ort_detops_exporters.rewrites import find_target
from ort_detops_exporters.rewrites.expansions import EXPANSIONS
from support.agreement import assert_agree
from support.cases import CASES, case, cases
from support.expanding import expanded, run_expanded, run_plain
from support.rewriting import kinds, our_ops, parse, random_boxes
from support.sessions import convert_tensors, run, run_model

FOR_TRAINING = ["bipartite_match", "mine_hard_examples", "ssd_target_assign", "target_assign"]
NOT_IN_ONNX = ["rotated_iou", "rotated_nms", "rotated_roi_align", "soft_nms"]
each_op = pytest.mark.parametrize("name", [name for name in CASES if name not in FOR_TRAINING + NOT_IN_ONNX])


def expressible(name, arguments):
    """The case, without the settings that are refused, and off the knife edges that rounding decides."""
    arguments = {key: value for key, value in arguments.items() if key not in ("eta", "nms_eta")}
    if name == "nms":
        arguments["iou_threshold"] = abs(arguments["iou_threshold"])
    if name == "multiclass_nms" and arguments["boxes"].shape[-1] > 4:
        points = arguments["boxes"].reshape(
            *arguments["boxes"].shape[:2], arguments["boxes"].shape[2] // 2, 2
        )
        arguments["boxes"] = np.concatenate([points.min(2), points.max(2)], -1)
    if name.endswith("roi_align"):  # On the very edge of the map, the last bit decides if a sample counts.
        arguments["boxes"] = arguments["boxes"] + np.float32([0.013, 0.013, 0.031, 0.031])
    return arguments


def is_depthwise(name, arguments):
    return "separable" in name or arguments.get("depthwise", False)


def check(name, arguments, seed=0):
    """Odd seeds have fixed sizes, and so go through constant folding. A depthwise Conv needs them."""
    got = run_expanded(name, arguments, fixed_sizes=seed % 2 == 1 or is_depthwise(name, arguments))
    if name == "prepare_image":
        check_levels(got["image"], arguments, seed)
    else:
        assert_agree(name, got, run(name, **arguments), f"seed {seed}")


def check_levels(image, arguments, seed):
    """The engine sums in its own order, so a level that is all but a half may round the other way."""
    wanted = run("prepare_image", **arguments)["image"]
    assert (image.dtype, image.shape) == (wanted.dtype, wanted.shape)
    errors = np.abs(image - wanted) * np.reshape(arguments.get("std") or 1, (-1, 1, 1))
    if arguments["round_levels"]:
        unrounded = {"round_levels": False, "mean": [0] * 3, "std": [1] * 3, "fill": [0] * 3}
        errors[np.abs(run("prepare_image", **arguments | unrounded)["image"] % 1 - 0.5) < 1e-3] -= 1
    assert errors.max() < 1e-3, f"seed {seed}"


def test_every_op_has_one_rule():
    assert sorted(kind for each in EXPANSIONS for kind in each.kinds) == sorted(
        f"{DOMAIN}.{op}" for op in OPS
    )


@each_op
@pytest.mark.parametrize(("size", "seeds"), [(0, 2), (1, 1), (17, 4), (100, 3)])
def test_gives_the_kernels_answers(name, size, seeds):
    for seed, arguments in cases(name, size, seeds):
        check(name, expressible(name, arguments), seed)


@each_op
def test_has_no_loop_branch_or_sequence(name):
    found = kinds(expanded(name, expressible(name, case(name, 7)), fixed_sizes="separable" in name))
    assert [kind for kind in found if kind in ("If", "Loop", "Scan") or "Sequence" in kind] == []


@pytest.mark.parametrize("name", ["box_clip", "multiclass_nms", "roi_pool"])
def test_float16_is_float32_rounded_once(name):
    check(name, convert_tensors(name, expressible(name, case(name, 17)), "f", np.float16))


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        *((name, {}, "for training") for name in FOR_TRAINING),
        ("decode_nms", {"nms_eta": 0.9, "nms_threshold": 0.7}, r"DecodeNms \(its nms_eta of 0.9"),
        ("generate_proposals", {"eta": 0.9, "nms_threshold": 0.7}, r"GenerateProposals \(its eta of 0.9"),
        ("nms", {"iou_threshold": -0.5}, r"Nms \(its IoU threshold is -0.5"),
    ],
)
def test_refuses_by_name(name, changes, message):
    with pytest.raises(UnsupportedError, match=message):
        expanded(name, case(name, 7) | changes)


def test_refuses_polygons():
    arguments = {"boxes": np.zeros((1, 2, 8), "f"), "scores": np.ones((1, 1, 2), "f"), "score_threshold": 0}
    with pytest.raises(UnsupportedError, match=r"MulticlassNms \(its boxes are polygons of 8"):
        expanded("multiclass_nms", arguments)


def test_the_manual_names_every_op():
    page = (Path(__file__).parents[3] / "docs/standard.md").read_text(encoding="utf-8")
    assert [name for name in OPS if f"`{name}`" not in page] == []


@pytest.mark.parametrize(("normalized", "threshold"), [(True, 0.5), (True, 1.0), (False, 0.0)])
@pytest.mark.parametrize("seed", range(2))
def test_boxes_that_clipping_flattened_or_that_only_touch(normalized, threshold, seed):
    random = np.random.default_rng(seed)
    boxes = (np.round(random_boxes(random, 2, 60, side=40)) / 2 - 7).clip(0, 6)
    scores = random.random((2, 3, 60), np.float32)
    limits = {"score_threshold": 0.2, "nms_top_k": 30, "keep_top_k": 25}
    settings = {"normalized": normalized, "nms_threshold": threshold, **limits}
    assert (boxes[..., 0] == boxes[..., 2]).sum() > 10
    check("multiclass_nms", {"boxes": boxes, "scores": scores, **settings}, seed)


def test_nms_top_k_counts_candidates_and_not_survivors():
    boxes = np.float32([[[0, 0, 9, 9], [0, 0, 9, 8], [20, 20, 29, 29], [40, 40, 49, 49]]])
    arguments = {"boxes": boxes, "scores": np.float32([[[9, 8, 7, 7]]]), "score_threshold": 0, "nms_top_k": 3}
    assert run_expanded("multiclass_nms", arguments)["indices"].tolist() == [[0], [2]]


def test_matrix_nms_looks_past_its_first_round():
    """The best boxes are all alike, so most of the detections come from far down the list."""
    boxes = random_boxes(np.random.default_rng(0), 2, 80)
    boxes[0, :50] = boxes[0, 0]
    scores = np.linspace([[1], [1]], 0.1, 80, axis=-1, dtype=np.float32)
    arguments = {"boxes": boxes, "scores": scores, "score_threshold": 0, "keep_top_k": 5}
    assert (run("matrix_nms", **arguments)["indices"][1:5] >= 50).all()
    check("matrix_nms", arguments)


@pytest.mark.parametrize("aligned", [True, False])
def test_roi_align_of_inverted_empty_and_nan_boxes(aligned):
    boxes = np.float32([[5, 5, 1, 1], [5, 1, 1, 5], [2, 2, 2, 2], [np.nan, 0, 3, 3], [0, 0, np.inf, 3]])
    x = np.arange(1, 65, dtype=np.float32).reshape(1, 1, 8, 8)
    check("roi_align", {"x": x, "boxes": boxes, "pooled_height": 2, "pooled_width": 2, "aligned": aligned})


def converted(model):
    g = Graph.from_model(model)
    find_target("standard").convert(g)
    return g.model()


@pytest.mark.parametrize("opset", [17, 21])
def test_inside_a_branch_inside_a_loop(opset):
    g = Graph(opset=opset)
    boxes, scores = g.input("boxes", np.float32, [1, "M", 4]), g.input("scores", np.float32, [1, 2, "M"])
    body = g.subgraph("body")
    turn, go = body.input("turn", np.int64, []), body.input("go", np.bool_, [])
    rows = body.input("rows", np.float32, [None, 6])
    first, later = body.subgraph("first"), body.subgraph("later")
    first.output("greedy", ops.multiclass_nms(first, boxes, scores, score_threshold=0.5).detections)
    later.output("matrix", ops.matrix_nms(later, boxes, scores, score_threshold=0.5, keep_top_k=3).detections)
    found = body.op("If", body.op("Equal", turn, 0), then_branch=first, else_branch=later)
    body.output("go_on", go)
    body.output("more_rows", body.op("Concat", rows, found, axis=0))
    g.output("all_rows", g.op("Loop", 2, None, np.zeros((0, 6), np.float32), body=body))
    random = np.random.default_rng(0)
    feeds = {"boxes": random_boxes(random, 1, 20), "scores": random.random((1, 2, 20), np.float32)}
    new, wanted = converted(g.model()), run_model(g.model(), feeds)["all_rows"]
    onnx.checker.check_model(new)
    assert not our_ops(new)
    assert len(wanted) > 3
    np.testing.assert_allclose(run_plain(new, feeds)["all_rows"], wanted, rtol=1e-6)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("ai.detops.Nms(x)", r"Nms \(.*iou_threshold must be a number"),
        ("ai.detops.Nms <iou_threshold = 0.5> ()", r"Nms \(.*boxes"),
        ("ai.detops.Nms <iou_threshold = 0.5, softness = 1> (x)", "attribute softness.*upgrade"),
        ("ai.detops.FutureNms(x)", "the op FutureNms.*upgrade"),
    ],
)
def test_a_node_that_is_damaged_or_from_a_later_release(optimized, node, message):
    model = parse(f"m (float[N,4] x) => (int64[K] y) {{ y = {node} }}")
    model.opset_import.add(domain=DOMAIN, version=1)
    with pytest.raises(DetopsError, match=message):
        optimized(model, target="standard")


def test_our_op_inside_a_models_own_function(optimized):
    model = parse("""m (float[N,4] x) => (int64[K] y) { y = own.Keep(x) }
        <domain: "own", opset_import: ["ai.detops" : 1]>
        Keep (boxes) => (kept) { kept = ai.detops.Nms <iou_threshold = 0.5> (boxes) }""")
    model.opset_import.add(domain="own", version=1)
    model.opset_import.add(domain=DOMAIN, version=1)
    feeds = {"x": np.float32([[0, 0, 9, 9], [0, 0, 9, 8], [20, 20, 29, 29]])}
    assert run_plain(optimized(model, target="standard").model, feeds)["y"].tolist() == [0, 2]


def test_an_unknown_target():
    with pytest.raises(DetopsError, match=r"target must be one of 'default', 'cpu', 'standard', got 'npu'"):
        find_target("npu")


@pytest.mark.parametrize("name", NOT_IN_ONNX)
def test_an_op_without_a_standard_form_is_named(name):
    with pytest.raises(UnsupportedError, match=name.title().replace("_", "")):
        expanded(name, case(name, 7), fixed_sizes=False)
