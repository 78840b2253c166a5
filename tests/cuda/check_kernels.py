"""What only CUDA kernels can get wrong. tools/check_gpu.py runs this with the bridge as the op library."""

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

from support.agreement import assert_agree, assert_same_bits
from support.bridge import bridge_set, controls
from support.cases import OPS_ON_CUDA, case, cases
from support.definitions import define
from support.drawing import Draw, f32
from support.sessions import convert_tensors, feeds_for, model_of, open_test_session, run

PADDED = {
    "decode_nms": {"keep_top_k": 20},
    "generate_proposals": {"post_nms_top_n": 20, "nms_threshold": 0.7},
    "matrix_nms": {"keep_top_k": 20},
    "multiclass_nms": {"keep_top_k": 20},
}
SIZED_BY_DATA = {
    "collect_fpn_proposals",
    "distribute_fpn_proposals",
    "mine_hard_examples",
    "nms",
    "non_max_suppression",
    "rotated_nms",
    "soft_nms",
}
CAPTURABLE = [name for name in OPS_ON_CUDA if name not in SIZED_BY_DATA]


def with_fixed_shapes(name, arguments):
    return arguments | PADDED[name] | {"padded": True} if name in PADDED else arguments


def check(name, **arguments):
    got = run(name, **arguments)
    assert_agree(name, got, define(name, **arguments))
    return got


@pytest.mark.parametrize(
    "name",
    ["box_coder", "decode_nms", "generate_proposals", "matrix_nms", "rotated_iou", "soft_nms", "yolo_box"],
)
def test_boxes_and_scores_have_the_same_bits_as_on_the_cpu(name, monkeypatch):
    drawn = list(cases(name, 100, seeds=5))
    results = [run(name, **arguments) for _, arguments in drawn]
    monkeypatch.delenv("ORT_DETOPS_LIBRARY")  # The installed library has the CPU kernels.
    for (seed, arguments), got in zip(drawn, results, strict=True):
        assert_same_bits(got, run(name, **arguments), f"seed {seed}")


@pytest.mark.parametrize("name", CAPTURABLE)
def test_runs_as_a_cuda_graph(name):
    with bridge_set("captures", 1):
        for _, arguments in cases(name, 17, seeds=3):
            check(name, **with_fixed_shapes(name, arguments))


@pytest.mark.parametrize("name", sorted({*SIZED_BY_DATA, *PADDED}))
def test_a_size_that_depends_on_data_refuses_capture(name):
    arguments = case(name, 17) | ({"padded": False} if name in PADDED else {})
    with bridge_set("captures", 1), pytest.raises(InvalidArgument, match="CUDA graph"):
        run(name, **arguments)


@pytest.mark.parametrize("name", CAPTURABLE)
def test_bad_counts_and_indices_stay_in_bounds_in_a_graph(name):
    """A graph can't report them. The sanitizers would report a stray read or write."""
    for _, drawn in cases(name, 17, seeds=4, images=2):
        arguments = convert_tensors(name, with_fixed_shapes(name, drawn), "i", np.int64)
        session, feeds = open_test_session(model_of(name, arguments)), feeds_for(name, arguments)
        shapes = [x.shape for x in session.run(None, feeds)]
        for key in {"counts", "negative_counts", "batch_indices", "negatives", "match_indices"} & {*feeds}:
            for value in (-7, 0, 16, 2**31, 2**63 - 1):
                with bridge_set("captures", 1):
                    spoilt = session.run(None, feeds | {key: np.full_like(feeds[key], value)})
                assert [x.shape for x in spoilt] == shapes


@pytest.mark.parametrize("name", OPS_ON_CUDA)
def test_a_second_run_allocates_no_scratch(name):
    arguments = case(name, 100)
    session = open_test_session(model_of(name, arguments))
    session.run(None, feeds_for(name, arguments))
    before = controls().scratch_allocations
    session.run(None, feeds_for(name, arguments))
    assert controls().scratch_allocations == before


@pytest.mark.parametrize(("pre_nms_top_n", "nms_threshold"), [(1, 0.7), (2100, 0.7), (0, 0.0)])
def test_lists_that_take_several_merges(pre_nms_top_n, nms_threshold):
    d, shape = Draw("merges", 0), (2, 1, 130, 131)
    scores = f32(d.rng.integers(0, 5000, shape))
    scores[1, :, 20:] = np.nan  # This image's list takes one merge less.
    check(
        "generate_proposals",
        scores=scores,
        deltas=np.zeros((2, 4, *shape[2:]), f32),
        image_info=f32([[100, 100]] * 2),
        anchors=d.boxes(130 * 131),
        pre_nms_top_n=pre_nms_top_n,
        nms_threshold=nms_threshold,
    )


def test_a_chain_in_which_each_box_suppresses_the_next():
    left = f32(np.arange(2500))[:, None]
    kept = check("nms", boxes=left * f32([1, 0, 1, 0]) + f32([0, 0, 4, 4]), iou_threshold=0.5)["keep"]
    assert kept.tolist() == list(range(0, 2500, 2))


def test_hundreds_of_images_and_classes():
    d = Draw("many lists", 600, images=300)
    counts = d.counts()
    check("box_clip", boxes=d.boxes(600), image_info=f32([[50, 60, 1]] * 300), counts=counts)
    check(
        "multiclass_nms", boxes=d.boxes(600, 2), scores=d.scores(600, 2), counts=counts, score_threshold=0.1
    )


@pytest.mark.parametrize("name", ["rotated_nms", "soft_nms", "multiclass_nms"])
def test_lists_of_several_windows_are_as_on_the_cpu(name, monkeypatch):
    d = Draw(name, 1500)
    boxes = {"rotated_nms": d.rotated_boxes(1, 1500), "soft_nms": d.boxes(1, 1500)}.get(name)
    if boxes is None:
        boxes = d.polygons(1, 1500, corners=4)
    arguments = {"boxes": boxes, "scores": d.uniform(0, 1, 1, 1, 1500), "score_threshold": 0.01}
    got = run(name, **arguments)
    monkeypatch.delenv("ORT_DETOPS_LIBRARY")
    assert_same_bits(got, run(name, **arguments))


def test_hundreds_of_polygons():
    d = Draw("polygons", 300)
    boxes = d.polygons(1, 300, corners=4)
    check(
        "multiclass_nms",
        boxes=boxes,
        scores=d.uniform(0, 1, 1, 1, 300),
        score_threshold=0.0,
        nms_threshold=0.3,
    )


@pytest.mark.parametrize(
    ("bins", "sampling_ratio", "box"),
    [
        ((7, 7), 0, [3, 2, 150, 30]),  # A few channels at a time fit the shared memory.
        ((7, 7), 2, [-5, 2, 290, 30]),  # Too many columns.
        ((2, 1), 0, [0, 0, 299, 39]),  # Too many taps.
        ((64, 64), 0, [5, 5, 20, 20]),
        ((3, 65), 1, [5, 5, 20, 20]),
        ((2, 3), 300, [340, 70, -20, -10]),  # Inverted, and partly outside.
    ],
)
def test_boxes_at_the_limits_of_shared_memory(bins, sampling_ratio, box):
    x, (height, width) = Draw("map", 0).normal(1, 37, 40, 300), bins
    check(
        "roi_align",
        x=x,
        boxes=f32([box]),
        pooled_height=height,
        pooled_width=width,
        sampling_ratio=sampling_ratio,
    )


def test_more_levels_than_one_launch_carries():
    d = Draw("levels", 40)
    check(
        "multi_level_roi_align",
        maps=[d.normal(1, 3, 6, 7) for _ in range(11)],
        boxes=f32([[0, 0, 2**level, 2**level] for level in range(11)]),
        spatial_scales=[4.0 / 2**level for level in range(11)],
        min_level=0,
        refer_level=0,
        refer_scale=0.75,
        pooled_height=2,
        pooled_width=2,
    )


def test_more_filters_and_classes_than_a_tile_has():
    d = Draw("tiles", 0)
    offset, weight = d.normal(2, 18, 5, 7), d.normal(2 * 131, 18, 3, 3, scale=0.08)
    check("deformable_conv", x=d.normal(2, 36, 7, 9), offset=offset, weight=weight, groups=2)
    check(
        "yolo_box",
        x=d.normal(2, 170, 6, 7),
        image_size=np.int32([[40, 50]] * 2),
        anchors=[3, 4, 5, 6],
        class_num=80,
    )


def test_more_priors_than_one_launch_carries():
    x = np.zeros((1, 1, 2, 3), f32)
    check(
        "density_prior_box",
        x=x,
        image=np.zeros((1, 1, 64, 96), f32),
        fixed_sizes=[8.0],
        densities=[13],
        fixed_ratios=[1.0],
    )


@pytest.mark.parametrize(
    "name", ["box_clip", "collect_fpn_proposals", "distribute_fpn_proposals", "multiclass_nms", "roi_align"]
)
def test_wrong_counts_that_are_trusted_stay_in_bounds(name):
    for _, drawn in cases(name, 17, seeds=6, images=2):
        arguments = convert_tensors(name, drawn, "i", np.int64) | {"trust_counts": True}
        session, feeds = open_test_session(model_of(name, arguments)), feeds_for(name, arguments)
        for value in (-7, 0, 16, 2**63 - 1):
            spoilt = {key: np.full_like(x, value) for key, x in feeds.items() if key.startswith("counts")}
            assert len(session.run(None, feeds | spoilt)) == len(session.get_outputs())
