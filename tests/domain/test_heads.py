"""The ready-made graphs, against the same stages put together in NumPy."""

import re

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

from ort_detops import BuildError, Graph, heads, ops
from support.definitions import define
from support.sessions import flatten, run_model

f32 = np.float32
VARIANCE = [0.1, 0.1, 0.2, 0.2]
each_opset = pytest.mark.parametrize("opset", [11, 17, 20])


def normal(seed, *shape):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, f32)


def boxes(seed, rows, extent=1.0):
    corner, size = np.random.default_rng(seed).uniform(0.05, 0.5, (2, rows, 2))
    return f32(np.c_[corner, corner + size] * extent)


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def run_head(head, tensors, opset=17, **options):
    """The tensors are graph inputs, of which only a map's channels or another's last size is known."""
    g, feeds = Graph(opset=opset), flatten(tensors)

    def declare(key):
        x = feeds[key]
        known = 1 if x.ndim == 4 else x.ndim - 1 or None
        return g.input(key, x.dtype, [size if axis == known else None for axis, size in enumerate(x.shape)])

    inputs = {
        key: [*map(declare, flatten({key: x}))] if isinstance(x, list) else declare(key)
        for key, x in tensors.items()
    }
    result = head(g, **inputs, **options)
    if isinstance(result, heads.SsdLossResult):
        outputs = {"loss": result.loss, **result.targets._asdict()}
    else:
        outputs = result._asdict() if isinstance(result, tuple) else {"out": result}
    for key, value in outputs.items():
        g.output(f"out.{key}", value)
    onnx.checker.check_model(g.model(), full_check=True)
    return dict(zip(outputs, run_model(g.model(), feeds).values(), strict=True))


def assert_close(got, wanted):
    assert got.keys() == wanted.keys()
    for key, array in wanted.items():
        assert array.size and got[key].shape == array.shape, key
        assert_allclose(got[key], array, rtol=1e-5, atol=2e-4 if key != "loss" else 0, err_msg=key)


SSD = {"deltas": normal(0, 2, 60, 4), "scores": normal(1, 2, 60, 5) * 2, "priors": boxes(2, 60)}
SSD_SUPPRESSION = {"score_threshold": 0.01, "nms_threshold": 0.45, "background_label": 0, "keep_top_k": 200}


def ssd_by_hand(probabilities, **options):
    tensors = SSD | {"scores": probabilities.transpose(0, 2, 1)}
    return define("decode_nms", **tensors, **{"variance": VARIANCE} | SSD_SUPPRESSION | options)


@pytest.mark.parametrize(
    ("activation", "function"),
    [("softmax", softmax), ("sigmoid", lambda x: 1 / (1 + np.exp(-x))), (None, f32)],
)
def test_ssd_detections(activation, function):
    assert_close(
        run_head(heads.ssd_detections, SSD, activation=activation), ssd_by_hand(function(SSD["scores"]))
    )


@each_opset
@pytest.mark.parametrize("padded", [False, True])
def test_ssd_detections_in_pixels(opset, padded):
    options = {"padded": padded, "score_threshold": 0.6, "variance": [0.2, 0.2, 0.1, 0.1]}
    wanted = ssd_by_hand(softmax(SSD["scores"]), **options)
    sizes = np.int32([[48, 64], [30, 20]])
    wanted["detections"][:, 2:] *= np.repeat(sizes[:, [1, 0, 1, 0]], 200 if padded else wanted["counts"], 0)
    assert_close(run_head(heads.ssd_detections, SSD | {"image_size": sizes}, opset, **options), wanted)


def test_ssd_detections_in_pixels_of_nothing():
    found = run_head(heads.ssd_detections, SSD | {"image_size": np.ones((2, 2), f32)}, score_threshold=2)
    assert (found["detections"].shape, found["counts"].tolist()) == ((0, 6), [0, 0])


@each_opset
def test_ssd_takes_the_maps_of_its_convolutions(opset):
    def as_maps(rows):
        levels = rows[:, :48].reshape(2, 3, 4, -1), rows[:, 48:].reshape(2, 1, 2, -1)
        return [level.transpose(0, 3, 1, 2) for level in levels]

    def head(g, priors, **maps):
        levels = [
            g.op("Reshape", g.op("Slice", priors, [a], [b]), [-1, 2, 3, 4]) for a, b in [(0, 48), (48, 60)]
        ]
        return heads.ssd_detections(g, priors=levels, prior_variances=np.tile(VARIANCE, (60, 1)), **maps)

    tensors = {"deltas": as_maps(SSD["deltas"]), "scores": as_maps(SSD["scores"]), "priors": SSD["priors"]}
    assert_close(run_head(head, tensors, opset), ssd_by_hand(softmax(SSD["scores"])))


def test_ssd_takes_the_priors_of_prior_box():
    g = Graph()
    maps = [g.input(f"x{side}", f32, ["N", 8, side, side]) for side in (4, 2)]
    image = g.input("image", f32, ["N", 3, 32, 32])
    levels = [ops.prior_box(g, x, image, min_sizes=[8], aspect_ratios=[2]) for x in maps]
    found = heads.ssd_detections(g, maps, maps, *zip(*levels, strict=True))
    assert (found.detections.shape[1], found.counts.shape) == (6, ["N"])


YOLO = {"maps": [normal(3, 2, 16, 3, 4), normal(4, 2, 8, 6, 8)], "image_size": np.int32([[48, 64], [30, 50]])}
YOLO_LEVELS = {"anchors": [[30, 40, 50, 30], [10, 14]], "strides": [32, 16], "class_num": 3}


@pytest.mark.parametrize("matrix_nms", [False, True])
def test_yolo_detections(matrix_nms):
    decoding = {"image_size": YOLO["image_size"], "class_num": 3, "conf_thresh": 0, "scale_x_y": 1.05}
    levels = [
        define("yolo_box", x=x, anchors=anchors, downsample_ratio=stride, **decoding)
        for x, anchors, stride in zip(
            YOLO["maps"], YOLO_LEVELS["anchors"], YOLO_LEVELS["strides"], strict=True
        )
    ]
    all_boxes, scores = (np.concatenate([level[key] for level in levels], 1) for key in ("boxes", "scores"))
    choice = {"score_threshold": 0.3, "keep_top_k": 50}
    name, own = (
        ("matrix_nms", {"post_threshold": 0.3}) if matrix_nms else ("multiclass_nms", {"nms_threshold": 0.45})
    )
    wanted = define(name, boxes=all_boxes, scores=scores.transpose(0, 2, 1), **choice, **own)
    got = run_head(
        heads.yolo_detections, YOLO, **YOLO_LEVELS, **choice, scale_x_y=1.05, matrix_nms=matrix_nms
    )
    assert_close(got, wanted)


RPN = {
    "scores": [np.abs(normal(5, 2, 3, *grid)) for grid in [(8, 10), (4, 5)]],
    "deltas": [normal(6, 2, 12, *grid) / 4 for grid in [(8, 10), (4, 5)]],
    "image_info": f32([[64, 80], [50, 70]]),
}
RPN_LEVELS = {"strides": [8, 16], "anchor_sizes": [16, [32]]}


@pytest.mark.parametrize(("pixel_offset", "per_image"), [(False, True), (True, False)])
def test_fpn_proposals(pixel_offset, per_image):
    options = {"pre_nms_top_n": 100, "post_nms_top_n": 30, "pixel_offset": pixel_offset}
    anchors, levels = [], []
    for x, deltas, stride in zip(RPN["scores"], RPN["deltas"], (8, 16), strict=True):
        laid = define(
            "anchor_generator", x=x, anchor_sizes=[2 * stride], aspect_ratios=[0.5, 1, 2], stride=[stride] * 2
        )
        anchors.append(laid["anchors"] + f32([0, 0, 1, 1]) * (not pixel_offset))
        tensors = {"scores": x, "deltas": deltas, "image_info": RPN["image_info"], "anchors": anchors[-1]}
        levels.append(define("generate_proposals", **tensors, **options))
    merged = {key: [level[key] for level in levels] for key in levels[0]}
    wanted = define("collect_fpn_proposals", **merged, post_nms_top_n=30, per_image=per_image)
    assert_close(run_head(heads.fpn_proposals, RPN, **RPN_LEVELS, **options, per_image=per_image), wanted)
    assert_close(run_head(heads.fpn_proposals, RPN, anchors=anchors, **options, per_image=per_image), wanted)


def test_an_anchor_has_the_size_that_was_asked_for():
    rpn = {"scores": [f32([[[[0, 0, 0], [0, 1, 0]]]])], "deltas": [np.zeros((1, 4, 2, 3), f32)]}
    options = {"strides": [16], "anchor_sizes": [32], "aspect_ratios": [1], "post_nms_top_n": 1}
    found = run_head(heads.fpn_proposals, rpn, image_info=[[99, 99]], **options)
    assert found["boxes"].tolist() == [[8, 8, 40, 40]]


PYRAMID = {"maps": [normal(7, 2, 3, side, side) for side in (64, 32, 16)], "boxes": boxes(8, 30, 512)}


def test_roi_features():
    counts, strides = np.int32([10, 20]), [8, 16, 32]
    routed = define(
        "distribute_fpn_proposals", boxes=PYRAMID["boxes"], counts=counts, min_level=3, refer_scale=100
    )
    assert routed["level_counts"].sum(1).all()
    grid = {"pooled_height": 7, "pooled_width": 7}
    pooled = [
        define("roi_align", x=x, boxes=routed[f"level_boxes.{i}"], counts=routed["level_counts"][i],
               spatial_scale=1 / strides[i], **grid)["out"]
        for i, x in enumerate(PYRAMID["maps"])
    ]  # fmt: skip
    wanted = {"out": np.concatenate(pooled)[routed["restore_index"][:, 0]]}
    for grouping in ({"counts": counts}, {"batch_indices": np.repeat([0, 1], counts)}):
        assert_close(
            run_head(heads.roi_features, PYRAMID | grouping, strides=strides, refer_scale=100), wanted
        )


TRUTH = {"gt_boxes": boxes(9, 5), "gt_labels": np.int64([1, 4, 2, 2, 3]), "counts": np.int32([3, 2])}


@each_opset
def test_ssd_loss_is_that_of_its_targets(opset):
    got = run_head(heads.ssd_loss, SSD | TRUTH, opset, loc_loss_weight=2)
    matched, weighed = got["box_weights"][..., 0] == 1, got["label_weights"][..., 0] == 1
    assert_array_equal(weighed.sum(1), np.minimum(4 * matched.sum(1), 60))
    assert_array_equal(got["labels"][..., 0] > 0, matched)
    decoded = define(
        "box_coder", targets=got["boxes"], priors=SSD["priors"], code_type="decode", variance=VARIANCE
    )
    truth = np.abs(decoded["out"][matched][:, None] - TRUTH["gt_boxes"]).max(2) < 1e-5
    assert_array_equal(TRUTH["gt_labels"][truth.nonzero()[1]], got["labels"][matched, 0])

    entropy = -np.log(np.take_along_axis(softmax(SSD["scores"]), got["labels"], 2))[..., 0]
    distance = np.abs(SSD["deltas"] - got["boxes"])
    smooth = np.where(distance < 1, distance**2 / 2, distance - 0.5).sum(2)
    assert_allclose(
        got["loss"][:, 0], (entropy * weighed + 2 * smooth * matched).sum(1) / matched.sum(), 1e-5
    )


def test_ssd_loss_of_images_without_ground_truth_is_zero():
    loss = run_head(heads.ssd_loss, SSD | TRUTH | {"counts": np.int32([0, 5])})["loss"]
    assert loss[0] == 0 and loss[1] > 0
    nothing = {"gt_boxes": boxes(0, 0), "gt_labels": np.int32([]), "counts": np.int32([0, 0])}
    assert run_head(heads.ssd_loss, SSD | nothing)["loss"].tolist() == [[0], [0]]


@pytest.mark.parametrize("label", [-1, 5])
def test_ssd_loss_refuses_a_label_that_is_no_class(label):
    with pytest.raises(InvalidArgument, match="gt_labels_must_be_classes_of_scores"):
        run_head(heads.ssd_loss, SSD | TRUTH | {"gt_labels": np.int64([1, 1, label, 1, 1])})


CALLS = {
    heads.ssd_detections: (SSD, {"image_size": [[1, 1]] * 2}),
    heads.ssd_loss: (SSD | TRUTH, {}),
    heads.yolo_detections: (YOLO, YOLO_LEVELS),
    heads.fpn_proposals: (RPN, RPN_LEVELS),
    heads.roi_features: (PYRAMID, {"counts": [30, 0], "strides": [8, 16, 32]}),
}


@pytest.mark.parametrize("head", CALLS)
def test_float16(head):
    def halve(x):
        if isinstance(x, list):
            return [*map(halve, x)]
        return x.astype(np.float16) if x.dtype == f32 else x

    tensors, options = CALLS[head]
    first = next(iter(run_head(head, {key: halve(x) for key, x in tensors.items()}, **options).values()))
    assert first.dtype == (f32 if head is heads.ssd_loss else np.float16)
    assert first.any() and np.isfinite(first).all()


@pytest.mark.parametrize(
    ("head", "wrong", "message"),
    [
        (
            heads.ssd_detections,
            {"scores": SSD["scores"].transpose(0, 2, 1)},
            "scores must have shape [N, M, C]",
        ),
        (heads.ssd_detections, {"priors": boxes(0, 59)}, "priors must have shape [M, 4], where M = 60"),
        (heads.ssd_detections, {"activation": "relu"}, "activation must be 'softmax', 'sigmoid' or None"),
        (heads.ssd_detections, {"keep_top_k": 1.5}, "keep_top_k must be a whole number, got 1.5"),
        (heads.ssd_detections, {"image_size": [3, 4]}, "image_size must have shape [N, 2], got [2]"),
        (heads.ssd_loss, {"gt_labels": [1, 2]}, "gt_labels must have shape [R], where R = 5"),
        (heads.ssd_loss, {"gt_labels": f32([1] * 5)}, "gt_labels must be int32 or int64, got float32"),
        (heads.ssd_loss, {"background_label": 5}, "background_label must be a class of scores, got 5"),
        (heads.ssd_loss, {"neg_overlap": np.nan}, "neg_overlap must be finite"),
        (heads.ssd_loss, {"loc_loss_weight": np.nan}, "loc_loss_weight must be finite"),
        (
            heads.yolo_detections,
            {"strides": [32]},
            "strides must be a list with an entry for each of 2 levels",
        ),
        (heads.yolo_detections, {"strides": [32, 0]}, "strides must be at least 1, got 0"),
        (heads.yolo_detections, {"class_num": 80}, "maps must have 5 + class_num channels for each anchor"),
        (heads.fpn_proposals, {"strides": None}, "give either anchors, or strides and anchor_sizes"),
        (
            heads.fpn_proposals,
            {"deltas": RPN["deltas"][::-1]},
            "deltas[0] must have shape [N, D_l0, H_l0, W_l0]",
        ),
        (heads.fpn_proposals, {"aspect_ratios": [1]}, "anchors must have shape [H, W, A, 4], where A = 3"),
        (
            heads.roi_features,
            {"strides": [32, 16, 8]},
            "strides must be successive powers of two, finest first",
        ),
        (heads.roi_features, {"maps": []}, "each list must have a tensor for every level"),
    ],
)
def test_a_mistake_is_named(head, wrong, message):
    tensors, options = CALLS[head]
    with pytest.raises(BuildError, match="^" + re.escape(f"{head.__name__}: {message}")):
        head(Graph(), **tensors | options | wrong)
