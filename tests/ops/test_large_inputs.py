"""Inputs at which the kernels change their method."""

import numpy as np
import pytest

from support.agreement import assert_agree, assert_same_bits
from support.definitions import define
from support.drawing import Draw, f32
from support.sessions import run


def check(name, **arguments):
    got = run(name, **arguments)
    assert_agree(name, got, define(name, **arguments))
    assert_same_bits(run(name, threads=3, **arguments), got)
    return got


def scattered(d, count):
    """Small boxes, of which most survive."""
    corners = np.round(d.uniform(0, 600, count, 2))
    return np.c_[corners, corners + np.round(d.uniform(2, 25, count, 2))]


@pytest.mark.parametrize("odd", [False, True])
@pytest.mark.parametrize("name", ["nms", "non_max_suppression", "multiclass_nms", "generate_proposals"])
def test_thousands_of_survivors(name, odd):
    d = Draw(name, 2000)
    boxes, scores = scattered(d, 2000), d.uniform(0, 1, 1, 1, 2000)
    if odd:
        boxes[50::97] = boxes[50::97, [2, 1, 0, 3]]
        boxes[60::97, 2], boxes[70::97, 2] = np.nan, 1e30
    arguments = {
        "nms": {"boxes": boxes, "iou_threshold": 0.25},
        "non_max_suppression": {
            "boxes": boxes[None],
            "scores": scores,
            "max_output_boxes_per_class": np.int64([2000]),
            "iou_threshold": f32([0.25]),
        },
        "multiclass_nms": {
            "boxes": boxes[None],
            "scores": scores,
            "score_threshold": 0.01,
            "nms_threshold": 0.6,
            "nms_eta": 0.9999,
            "normalized": False,
        },
        "generate_proposals": {
            "scores": scores[None],
            "deltas": np.zeros((1, 4, 1, 2000), f32),
            "image_info": f32([[620, 620]]),
            "anchors": boxes,
            "post_nms_top_n": 1600,
        },
    }
    assert len(next(iter(check(name, **arguments[name]).values()))) > 1024


PADDING = {
    "zeros": [0, 0, 0, 0],
    "minus ones": [-1, -1, -1, -1],
    "a line": [5, 5, 300, 5],
    "inverted": [30, 30, 10, 10],
    "a box": [10, 10, 30, 30],
    "NaN": [np.nan] * 4,
    "one NaN": [10, np.nan, 30, 30],
    "infinite": [0, 0, np.inf, np.inf],
}


@pytest.mark.parametrize("padding", PADDING)
def test_copies_of_one_box_among_others(padding):
    """The kernels set such boxes aside, so that thousands of them don't meet each other."""
    d = Draw("padding", 600)
    boxes, scores = scattered(d, 600), d.uniform(0.1, 1, 1, 1, 600)
    boxes[d.rng.random(600) < 0.4] = PADDING[padding]
    lists = {"boxes": boxes[None], "scores": scores, "score_threshold": 0.0}
    for threshold in (-0.5, 0.0, 0.5, 1.0):
        check("nms", boxes=boxes, iou_threshold=threshold)
    for normalized in (True, False):
        check("multiclass_nms", **lists, nms_threshold=0.7, nms_eta=0.999, normalized=normalized)
        check("multiclass_nms", **lists, nms_threshold=1.0, normalized=normalized)
        check("matrix_nms", **lists, normalized=normalized, use_gaussian=normalized)


@pytest.mark.parametrize("name", ["multiclass_nms", "matrix_nms"])
@pytest.mark.parametrize("spread", ["even", "sparse", "tied", "rising"])
def test_eighty_classes_of_thousands_of_boxes(name, spread):
    d = Draw(name, 3400)
    scores = d.uniform(0, 1, 1, 80, 3400)
    scores = {
        "even": scores,
        "sparse": scores**400,
        "tied": np.round(scores * 4) / 4,
        "rising": np.sort(scores, None).reshape(scores.shape),
    }[spread]
    choice = {"score_threshold": 0.01, "nms_top_k": 24, "keep_top_k": 100, "background_label": 77}
    assert check(name, boxes=d.boxes(1, 3400), scores=scores, **choice)["counts"] == [100]


@pytest.mark.parametrize("keep_top_k", [5, 100, -1])
def test_nearly_all_candidates_are_suppressed(keep_top_k):
    d = Draw("crowd", 4000)
    boxes = f32([10, 10, 60, 60]) + d.uniform(0, 4, 1, 4000, 4)
    scores = d.uniform(0.5, 1, 1, 3, 4000)
    boxes[0, ::1000] += 100
    scores[..., ::1000] -= 0.4
    found = check("multiclass_nms", boxes=boxes, scores=scores, score_threshold=0.0, keep_top_k=keep_top_k)
    assert found["counts"] == [5 if keep_top_k == 5 else 6]


def test_proposals_from_a_fine_level():
    d = Draw("proposals", 300)
    x = d.uniform(0, 1, 1, 3, 280, 320)
    anchors = define("anchor_generator", x=x, anchor_sizes=[32], aspect_ratios=[0.5, 1, 2], stride=[4, 4])
    tensors = {"deltas": d.uniform(-0.3, 0.3, 1, 12, 280, 320), "image_info": f32([[1120, 1280]])}
    check("generate_proposals", scores=x, anchors=anchors["anchors"], **tensors, pre_nms_top_n=600)


@pytest.mark.parametrize("sampling_ratio", [0, 2])
@pytest.mark.parametrize("rois", [2, 40])
def test_pooling_a_large_map(rois, sampling_ratio):
    d = Draw("large map", rois)
    arguments = {"x": d.normal(1, 17, 100, 170), "boxes": d.boxes(rois, extent=600), "spatial_scale": 0.25}
    arguments["boxes"][0] = -20, -20, 700, 420
    check("roi_align", **arguments, pooled_height=7, pooled_width=7, sampling_ratio=sampling_ratio)
    check("roi_pool", **arguments, pooled_height=2, pooled_width=3 + sampling_ratio)


def test_pooling_a_thousand_boxes_of_many_channels():
    d = Draw("box head", 1000)
    x, boxes = d.normal(1, 256, 7, 9), d.boxes(1000, extent=8)
    check("roi_align", x=x, boxes=boxes, pooled_height=2, pooled_width=2)


def test_yolo_with_eighty_classes():
    x = Draw("yolo", 80).normal(1, 255, 13, 19)
    check("yolo_box", x=x, image_size=np.int32([[41, 60]]), anchors=[10, 13, 16, 30, 33, 23], class_num=80)


def test_yolo_scores_keep_their_precision_for_any_logit():
    logits = np.linspace(-87, 40, 100_000, dtype=f32)
    x = np.full((1, 6, 1, len(logits) + 5), 40, f32)
    x[0, 5, 0] = [*logits, -np.inf, -3e38, 3e38, np.inf, np.nan]
    scores = run("yolo_box", x=x, image_size=np.int32([[9, 9]]), anchors=[1, 1], class_num=1)["scores"]
    wanted = [*(1 / (1 + np.exp(-logits.astype(float)))), 0, 0, 1, 1, np.nan]
    np.testing.assert_allclose(scores.ravel(), wanted, rtol=3 * np.finfo(f32).eps)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("scale", [0.3, 1.0, 1.1, 1.4, 2.0, 5.5])
@pytest.mark.parametrize("width", [4, 7, 8, 15, 16, 17, 2500])
def test_resizing_rows_around_the_width_of_a_vector(width, scale, mode):
    x = Draw("rows", width).normal(1, 2, 9, width)
    check("interpolate", x=x, mode=mode, scale=[2.0, scale])
    check("interpolate", x=np.moveaxis(x, 1, -1), mode=mode, scale=[2.0, scale], channels_last=True)


@pytest.mark.parametrize("interpolation", ["nearest", "linear", "cubic", "pillow_linear"])
def test_preparing_a_frame_on_several_threads(interpolation):
    pixels = Draw("frame", 0).rng.integers(0, 256, (360, 641, 3), np.uint8)
    sizes = {"size": np.int32([250, 333]), "pads": np.int32([35, 1, 35, 2])}
    check("prepare_image", pixels=pixels, **sizes, interpolation=interpolation, channels=[2, 1, 0])


def test_widening_and_narrowing_every_float16():
    x = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(1, 1, -1)
    check("interpolate", x=x, mode="nearest", scale=[2.0])


@pytest.mark.parametrize("name", ["soft_nms", "rotated_nms"])
def test_a_tree_of_three_levels_or_several_windows(name):
    d = Draw(name, 4500)
    boxes = scattered(d, 4500)
    if name == "rotated_nms":
        boxes = np.c_[boxes[:, :2], (boxes[:, 2:] - boxes[:, :2]) / 2, d.uniform(-3, 3, 4500)]
    found = check(
        name,
        boxes=boxes[None],
        scores=d.uniform(0, 1, 1, 1, 4500),
        iou_threshold=0.1237,
        score_threshold=0.01,
    )
    assert 1024 < len(found["selected_scores"]) < 4450


@pytest.mark.parametrize("angle", [0, 0.3, np.pi / 4, np.pi / 2, 100])
def test_rotated_boxes_whose_sides_coincide_far_from_the_origin(angle):
    """Clipping polygons tends to fail on these: one box in three forms, its half, and its neighbour."""
    x, y = 9000 + np.array([0, 0, 0, 10, 40]) * [[np.cos(angle)], [np.sin(angle)]]
    boxes = f32(
        np.c_[x, y, [40, 40, 8, 20, 40], [8, 8, 40, 8, 8], angle + np.pi * np.array([0, 1, 0.5, 0, 0])]
    )
    ious = run("rotated_iou", boxes=boxes[:1], others=boxes)["iou"]
    np.testing.assert_allclose(ious, [[1, 1, 1, 0.5, 0]], atol=1e-4)
