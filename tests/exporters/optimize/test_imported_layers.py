"""The layers of mmdeploy and mmcv, against mmdeploy's stored results and ONNX's own ops."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.reference import ReferenceEvaluator

from ort_detops import DetopsError
from ort_detops.running import open_model
from ort_detops_exporters import UnsupportedError, optimize_onnx
from support.drawing import f32
from support.foreign import one_node
from support.rewriting import random_boxes
from support.sessions import run_model

STORED = dict(np.load(Path(__file__).with_name("mmdeploy_results.npz")))
GRID = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
random = np.random.default_rng(0)
MAPS = random.standard_normal((2, 3, 20, 24), f32)


@pytest.fixture
def imported(optimized):
    def imported(op, inputs, like, domain="mmdeploy", **options):
        model, feeds = one_node(op, inputs, {"y": (like.dtype, [None] * like.ndim)}, domain, **options)
        return run_model(optimized(model, check=True, inputs=feeds).model, feeds)["y"]

    return imported


def with_images(boxes):
    return f32(np.column_stack([np.arange(len(boxes)) % 2, boxes]))


def onnx_roi_align(x, rois, aligned=1, **attributes):
    half = "half_pixel" if aligned else "output_half_pixel"
    given = [x, rois[:, 1:].copy(), np.int64(rois[:, 0])]
    outputs = {"y": (f32, None)}
    return run_model(
        *one_node("RoiAlign", given, outputs, opset=16, coordinate_transformation_mode=half, **attributes)
    )["y"]


@pytest.mark.parametrize(("opset", "open_sizes"), [(11, False), (13, True), (17, False), (20, True)])
@pytest.mark.parametrize("name", [key for key in STORED if "/" not in key])
def test_mmdeploys_own_results(imported, name, opset, open_sizes):
    inputs, wanted = [x for key, x in STORED.items() if key.startswith(f"{name}/in/")], STORED[f"{name}/out"]
    settings = json.loads(str(STORED[name])) | {"opset": opset, "open_sizes": open_sizes}
    assert_allclose(imported(name.split("-")[0], inputs, wanted, **settings), wanted, atol=2e-5, strict=True)


@pytest.mark.parametrize("domain", ["mmcv", "mmdeploy"])
@pytest.mark.parametrize("aligned", [0, 1])
@pytest.mark.parametrize("ratio", [0, 2])
def test_roi_align(imported, domain, aligned, ratio):
    rois, settings = with_images(random_boxes(random, 9, side=44)), GRID | {"sampling_ratio": ratio}
    wanted = onnx_roi_align(MAPS, rois, aligned, **settings)
    got = imported("MMCVRoiAlign", [MAPS, rois], wanted, domain, mode="avg", aligned=aligned, **settings)
    assert_allclose(got, wanted, atol=1e-5, strict=True)


def test_roi_aligns_maximum_is_that_of_its_samples(imported):
    """On the plane 10 y + x, the bins of the box have their last samples at x = 2.5 and 6.5, and y = 3.5."""
    plane = f32(np.add.outer(10 * np.arange(9), np.arange(9)))[None, None]
    settings = {"output_height": 1, "output_width": 2, "sampling_ratio": 2, "aligned": 1, "mode": "max"}
    got = imported("MMCVRoiAlign", [plane, f32([[0, 0, 1, 8, 5]])], plane, **settings)
    assert_allclose(got, [[[[37.5, 41.5]]]])


def test_each_box_is_pooled_from_the_level_of_its_size(imported):
    maps = [random.standard_normal((2, 2, side, side), f32) for side in (64, 32, 16)]
    sides, levels = [10, 111, 113, 223, 225, 250], [0, 0, 1, 1, 2, 2]
    rois, grid = with_images([[2, 3, 2 + side, 3 + side] for side in sides]), GRID | {"sampling_ratio": 2}
    del grid["spatial_scale"]
    wanted = np.concatenate(
        [onnx_roi_align(maps[k], rois[[n]], spatial_scale=1 / (4 << k), **grid) for n, k in enumerate(levels)]
    )
    settings = {
        "featmap_strides": [4.0, 8.0, 16.0],
        "finest_scale": 56,
        "roi_scale_factor": 1.0,
        "pool_mode": 1,
    }
    got = imported("MMCVMultiLevelRoiAlign", [rois, *maps], wanted, aligned=1, **settings, **grid)
    assert_allclose(got, wanted, atol=1e-5, strict=True)


@pytest.mark.parametrize(("domain", "padding"), [("mmcv", [1, 2]), ("mmdeploy", [1, 1, 2, 2])])
@pytest.mark.parametrize(("has_mask", "has_bias"), [(False, False), (True, False), (True, True)])
def test_deformable_convolution(imported, domain, padding, has_mask, has_bias):
    shapes = (2, 4, 6, 7), (2, 36, 3, 9), (2, 18, 3, 9), (6, 2, 3, 3), (6,)
    x, offset, mask, weight, bias = (random.standard_normal(shape, f32) for shape in shapes)
    onnxs = {"strides": [2, 1], "pads": [1, 2, 1, 2], "group": 2, "offset_group": 2}
    given = [x, weight, offset, bias * has_bias, *[mask] * has_mask]
    model, feeds = one_node("DeformConv", given, {"y": (f32, None)}, opset=19, **onnxs)
    (wanted,) = ReferenceEvaluator(model).run(None, feeds)
    op = "MMCVModulatedDeformConv2d" if has_mask else "MMCVDeformConv2d"
    theirs = {"stride": [2, 1], "padding": padding, "dilation": [1, 1], "groups": 2, "deform_groups": 2}
    got = imported(op, [x, offset, *[mask] * has_mask, weight, *[bias] * has_bias], wanted, domain, **theirs)
    assert_allclose(got, wanted, atol=2e-5, strict=True)


def test_each_image_gathers_its_own_rows(imported):
    picked = np.int32([[2, 0], [1, 1]])
    assert_array_equal(imported("GatherTopk", [MAPS, picked], MAPS), [MAPS[0, [2, 0]], MAPS[1, [1, 1]]])


@pytest.mark.parametrize(
    ("op", "attributes", "message"),
    [
        ("MMCVCornerPool", {}, "can't load mmcv::MMCVCornerPool. Nothing was written"),
        ("MMCVRoiAlign", {}, "foreign was left, because it lacks the attribute output_height"),
        ("MMCVRoiAlign", GRID | {"mode": "max"}, "max with a fixed sampling_ratio"),
        ("MMCVRoiAlign", GRID | {"aligned": "yes"}, "its aligned must be a whole number"),
        ("MMCVRoiAlign", GRID | {"output_width": -1}, "pooled_width"),
        ("MMCVDeformConv2d", {}, "it needs 3 inputs, and has 2"),
    ],
)
def test_what_cannot_be_loaded_is_named(optimized, tmp_path, op, attributes, message):
    model, _ = one_node(op, [MAPS, f32([[0, 0, 0, 9, 9]])], {"y": (f32, [None] * 4)}, "mmcv", **attributes)
    with pytest.raises(UnsupportedError, match=message):
        optimized(model, check=True)
    assert not (tmp_path / "new.onnx").exists()
    (note,) = optimize_onnx(tmp_path / "old.onnx", tmp_path / "new.onnx", check=False).notes
    assert f"mmcv::{op}" in note


def test_the_runtimes_own_ops_are_no_obstacle(optimized):
    model, _ = one_node("Gelu", [MAPS], {"y": (f32, MAPS.shape)}, "com.microsoft")
    assert not optimized(model, check=True).changed


def test_opening_such_a_file_points_to_optimize(tmp_path):
    onnx.save(one_node("grid_sampler", [MAPS] * 2, {"y": (f32, None)}, "mmdeploy")[0], tmp_path / "m.onnx")
    with pytest.raises(DetopsError, match=r"grid_sampler.*`ort-detops optimize` replaces"):
        open_model(tmp_path / "m.onnx")
