"""The NMS ops of TensorRT, mmdeploy and mmcv, against OpenCV's NMS and cases worked by hand."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ort_detops.outputs import read_table
from ort_detops.recipe import Recipe
from support.drawing import f32
from support.foreign import one_node
from support.rewriting import random_boxes
from support.sessions import run_model

IMAGES, BOXES, CLASSES, KEPT = 3, 50, 4, 30
EFFICIENT = {"score_threshold": 0.6, "iou_threshold": 0.3, "max_output_boxes": KEPT, "plugin_version": "1"}
BATCHED = {"scoreThreshold": 0.6, "iouThreshold": 0.3, "keepTopK": KEPT, "topK": BOXES, "clipBoxes": 0}
MMDEPLOY = {"score_threshold": 0.6, "iou_threshold": 0.3, "keep_topk": KEPT, "topk": BOXES, "clip_boxes": 0}

each_form = pytest.mark.parametrize(("opset", "open_sizes"), [(11, False), (12, True), (18, True)])
each_sharing = pytest.mark.parametrize("box_sets", [1, CLASSES], ids=["shared", "by class"])


def scene(box_sets=1):
    """The images have too many detections, none, and too few."""
    random = np.random.default_rng(0)
    scores = random.random((IMAGES, BOXES, CLASSES), f32) * f32([1, 0.5, 0.63])[:, None, None]
    return random_boxes(random, IMAGES, BOXES, box_sets), scores


def as_rectangles(boxes):
    return np.float64(np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]))


def by_opencv(boxes, scores, *, background=-1, top_k=0, agnostic=False, unused_class=-1):
    """Counts, and padded boxes, scores, classes and indices."""
    boxes = np.broadcast_to(boxes, (*scores.shape, 4))
    labels = [label for label in range(scores.shape[2]) if label != background]
    counts, table = [], np.tile(f32([0, 0, 0, 0, 0, unused_class, -1]), (len(scores), KEPT, 1))
    for image, padded in enumerate(table):
        rows = []
        for rivals in [labels] if agnostic else [[label] for label in labels]:
            pairs = [(box, label) for box in range(scores.shape[1]) for label in rivals]
            chosen = f32([[*boxes[image][pair], scores[image][pair], *pair[::-1]] for pair in pairs])
            rows += [
                chosen[n]
                for n in cv2.dnn.NMSBoxes(as_rectangles(chosen[:, :4]), chosen[:, 4], 0.6, 0.3, top_k=top_k)
            ]
        rows = sorted(rows, key=lambda row: -row[4])[:KEPT]
        counts.append(len(rows))
        padded[: len(rows)] = np.reshape(rows, (-1, 7))
    assert counts[1] == 0 < counts[2] < KEPT
    return np.int32(counts), table[..., :4], table[..., 4], np.int32(table[..., 5]), np.int32(table[..., 6])


@pytest.fixture
def imported(optimized):
    def imported(op, inputs, outputs, domain="TRT", **options):
        model, feeds = one_node(op, inputs, outputs, domain, **options)
        new = optimized(model, check=True, inputs=feeds).model
        assert new.graph.output == model.graph.output
        return list(run_model(new, feeds).values())

    return imported


def tensorrt_outputs(classes=np.int32, counts=("N", 1), real=f32):
    return {
        "num_dets": (np.int32, counts),
        "det_boxes": (real, ["N", KEPT, 4]),
        "det_scores": (real, ["N", KEPT]),
        "det_classes": (classes, ["N", KEPT]),
    }


def assert_same(got, wanted):
    for ours, theirs in zip(got, wanted, strict=True):
        assert_allclose(ours, theirs, atol=1e-4, strict=True)


@each_form
@each_sharing
@pytest.mark.parametrize(("background", "agnostic"), [(-1, 0), (0, 0), (-1, 1), (2, 1)])
def test_efficient_nms(imported, opset, open_sizes, box_sets, background, agnostic):
    boxes, scores = scene(box_sets)
    counts, *rows, _ = by_opencv(boxes, scores, background=background, agnostic=agnostic, unused_class=0)
    settings = EFFICIENT | {"background_class": background, "class_agnostic": agnostic, "opset": opset}
    given = [boxes[:, :, 0] if box_sets == 1 else boxes, scores]
    got = imported("EfficientNMS_TRT", given, tensorrt_outputs(), open_sizes=open_sizes, **settings)
    assert_same(got, [counts[:, None], *rows])


@pytest.mark.parametrize("domain", ["", "TRT", "trt.plugins"])
def test_efficient_nms_of_logits_and_centres(imported, domain):
    boxes, scores = scene()
    counts, *rows, _ = by_opencv(boxes, scores, unused_class=0)
    low, high = boxes[:, :, 0, :2], boxes[:, :, 0, 2:]
    given = [np.concatenate([(low + high) / 2, high - low], -1), np.log(scores / (1 - scores))]
    settings = EFFICIENT | {"box_coding": 1, "score_activation": 1}
    got = imported("EfficientNMS_TRT", given, tensorrt_outputs(), domain, **settings)
    assert_same(got, [counts[:, None], *rows])


@pytest.mark.parametrize(
    ("coding", "offsets", "anchor", "box"),
    [
        (0, [1, 2, 3, 4], [10, 20, 30, 40], [11, 22, 33, 44]),
        (1, [0.5, -1, np.log(2), 0], [50, 60, 10, 20], [45, 30, 65, 50]),
    ],
)
def test_efficient_nms_decodes_with_anchors(imported, coding, offsets, anchor, box):
    given = [f32([[offsets]] * 2), f32([[[0.9]]] * 2), f32([[anchor]])]
    _, boxes, _, _ = imported("EfficientNMS_TRT", given, tensorrt_outputs(), box_coding=coding, **EFFICIENT)
    assert_allclose(boxes[:, 0], [box] * 2, atol=1e-5)


def test_reaching_a_threshold_is_enough_for_efficient_nms_alone(imported):
    """The first two boxes have an IoU of one half, and the third scores just the threshold."""
    given = [f32([[[0, 0, 4, 4], [0, 0, 4, 2], [8, 8, 9, 9]]]), f32([[[1], [0.75], [0.25]]])]
    limits = {"score_threshold": 0.25, "iou_threshold": 0.5}
    _, _, scores, _ = imported("EfficientNMS_TRT", given, tensorrt_outputs(), **EFFICIENT | limits)
    assert scores[0, :3].tolist() == [1, 0.25, 0]
    limits = {"scoreThreshold": 0.25, "iouThreshold": 0.5}
    _, _, scores, _ = imported("BatchedNMSDynamic_TRT", given, tensorrt_outputs(f32), **BATCHED | limits)
    assert scores[0, :3].tolist() == [1, 0.75, 0]


def test_half_precision_and_attributes_in_lists(imported):
    given = [np.float16([[[0, 0, 4, 4], [0, 0, 4, 3]]]), np.float16([[[0.75], [1]]])]
    settings = EFFICIENT | {"background_class": [-1], "box_coding": [0], "score_activation": [0]}
    counts, boxes, *_ = imported("EfficientNMS_TRT", given, tensorrt_outputs(real=np.float16), **settings)
    assert (counts.tolist(), boxes.dtype, boxes[0, 0].tolist()) == ([[1]], np.float16, [0, 0, 4, 3])


@each_form
@each_sharing
@pytest.mark.parametrize(("background", "top_k"), [(-1, BOXES), (0, 5)])
def test_batched_nms(imported, opset, open_sizes, box_sets, background, top_k):
    given = scene(box_sets)
    counts, boxes, scores, classes, _ = by_opencv(*given, background=background, top_k=top_k)
    settings = BATCHED | {"backgroundLabelId": background, "topK": top_k, "shareLocation": box_sets == 1}
    got = imported(
        "BatchedNMSDynamic_TRT", given, tensorrt_outputs(f32), opset=opset, open_sizes=open_sizes, **settings
    )
    assert_same(got, [counts[:, None], boxes, scores, f32(classes)])


@pytest.mark.parametrize(("normalized", "count"), [(1, 2), (0, 1)])
def test_batched_nms_counts_both_edges_of_pixels_and_clips(imported, normalized, count):
    """The IoU is 1/7, or 1/3 with a pixel more each way."""
    given = [f32([[[[0, 0, 2, 2]], [[1, 1, 3, 3]]]]), f32([[[1], [0.75]]])]
    settings = BATCHED | {"isNormalized": normalized, "clipBoxes": 1, "iouThreshold": 0.25}
    counts, boxes, *_ = imported("BatchedNMS_TRT", given, tensorrt_outputs(f32, ["N"]), **settings)
    assert (counts.tolist(), boxes[0, 0].tolist()) == ([count], [0, 0, 1, 1])


@each_form
@each_sharing
@pytest.mark.parametrize("with_indices", [False, True])
def test_mmdeploys_batched_nms(imported, opset, open_sizes, box_sets, with_indices):
    given = scene(box_sets)
    _, boxes, scores, *numbers = by_opencv(*given)
    outputs = {"dets": (f32, ["N", KEPT, 5]), "labels": (np.int32, ["N", KEPT])}
    outputs |= {"index": (np.int32, ["N", KEPT])} if with_indices else {}
    got = imported(
        "TRTBatchedNMS", given, outputs, "mmdeploy", opset=opset, open_sizes=open_sizes, **MMDEPLOY
    )
    assert_same(got, [np.dstack([boxes, scores]), *numbers[: 1 + with_indices]])


def test_a_domain_that_the_file_does_not_declare(optimized, caplog):
    model, feeds = one_node("EfficientNMS_TRT", scene(), tensorrt_outputs(), "TRT", **EFFICIENT)
    del model.opset_import[0]
    assert_array_equal(run_model(optimized(model).model, feeds)["num_dets"][:, 0], by_opencv(*scene())[0])
    assert not caplog.records


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (1, 2, 3, 0), (0, 1, 3, 2)])
@pytest.mark.parametrize(
    ("op", "classes", "settings"),
    [("EfficientNMS_TRT", np.int32, EFFICIENT), ("BatchedNMSDynamic_TRT", f32, BATCHED)],
)
def test_the_padded_outputs_are_read_as_detections(optimized, op, classes, settings, order):
    model, feeds = one_node(op, scene(), tensorrt_outputs(classes), "TRT", **settings)
    outputs = [model.graph.output[place] for place in order]
    del model.graph.output[:]
    model.graph.output.extend(outputs)
    new = optimized(model, recipe=Recipe(labels=tuple("abcd"))).model
    table = read_table(run_model(new, feeds), Recipe.load(new).outputs)
    _, boxes, scores, classes, _ = by_opencv(*scene())
    found = table.scores > 0
    assert_same([f32(table.points[found]), f32(table.scores[found])], [boxes[scores > 0], scores[scores > 0]])
    assert_array_equal(table.class_ids[found], classes[scores > 0])


def whole_boxes(count):
    random = np.random.default_rng(1)
    return np.floor(random_boxes(random, count)) + f32([0, 0, 1, 1]), random.random(count, f32)


SOFT_OUTPUTS = {"dets": (f32, ["K", 5]), "indices": (np.int64, ["K"])}


@each_form
@pytest.mark.parametrize("method", [1, 2])
def test_soft_nms(imported, opset, open_sizes, method):
    boxes, scores = whole_boxes(40)
    lowered, kept = cv2.dnn.softNMSBoxes(np.int32(as_rectangles(boxes)), scores, 0.1, 0.31, 0, 0.4, method)
    settings = {"method": method, "iou_threshold": 0.31, "sigma": 0.4, "min_score": 0.1, "offset": 0}
    got = imported(
        "SoftNonMaxSuppression",
        [boxes, scores],
        SOFT_OUTPUTS,
        "mmcv",
        opset=opset,
        open_sizes=open_sizes,
        **settings,
    )
    assert_same(got, [np.column_stack([boxes[kept], lowered]), np.int64(kept)])


@pytest.mark.parametrize("count", [0, 5])
def test_soft_nms_keeps_the_best_box_however_weak(imported, count):
    boxes, scores = whole_boxes(count)
    _, kept = imported(
        "SoftNonMaxSuppression", [boxes, scores], SOFT_OUTPUTS, "mmcv", open_sizes=True, min_score=2.0
    )
    assert kept.tolist() == np.argsort(-scores)[:1].tolist()


@pytest.mark.parametrize("offset", [0, 1])
def test_mmcvs_plain_nms(imported, offset):
    boxes, scores = whole_boxes(60)
    wanted = cv2.dnn.NMSBoxes(as_rectangles(boxes + f32([0, 0, offset, offset])), scores, 0, 0.31)
    outputs, limits = {"kept": (np.int64, ["K"])}, {"iou_threshold": 0.31, "offset": offset}
    assert_array_equal(imported("NonMaxSuppression", [boxes, scores], outputs, "mmcv", **limits)[0], wanted)
