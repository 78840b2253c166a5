"""A whole Mask R-CNN with the CUDA kernels: behind the bridge, or on a GPU through the provider."""

import numpy as np

from ort_detops import Graph, heads, open_session, ops
from support.drawing import Draw, f32
from support.sessions import run_model

CLASSES, CHANNELS, STRIDES = 5, 8, [4, 8, 16, 32]


def mask_rcnn():
    """From pixels to boxes and masks, with seeded weights."""
    d, g = Draw("rcnn", 0), Graph()

    def conv(x, depth, filters, size=1, stride=1, gain=1.0):
        weight = d.normal(filters, depth, size, size, scale=gain / size / depth**0.5)
        return g.op("Conv", x, weight, strides=[stride] * 2, pads=[(size - stride) // 2] * 4)

    def dense(x, width, gain):
        return g.op("MatMul", x, d.normal(CHANNELS * 49, width, scale=gain))

    image, info = g.input("image", f32, ["N", 3, 128, 160]), g.input("info", f32, ["N", 3])
    maps = [conv(image, 3, CHANNELS, 4, 4)]
    for _ in STRIDES[1:]:
        maps.append(conv(g.op("Relu", maps[-1]), CHANNELS, CHANNELS, 2, 2))
    for level in reversed(range(len(maps) - 1)):
        maps[level] = g.op("Add", maps[level], ops.interpolate(g, maps[level + 1], mode="linear", scale=[2]))
    rois, counts = heads.fpn_proposals(
        g,
        [g.op("Sigmoid", conv(x, CHANNELS, 3, 3)) for x in maps],
        [conv(x, CHANNELS, 12, gain=0.2) for x in maps],
        info,
        strides=STRIDES,
        anchor_sizes=[16, 32, 64, 128],
        pre_nms_top_n=500,
        post_nms_top_n=100,
    )
    pooled = g.op("Flatten", heads.roi_features(g, maps, rois, counts, strides=STRIDES, refer_scale=56.0))
    deltas = g.op("Reshape", dense(pooled, 4 * CLASSES, 0.01), [-1, CLASSES, 4])
    boxes = ops.box_clip(g, ops.box_coder(g, deltas, rois, code_type="decode", axis=1), info, counts)
    scores = g.op("Softmax", dense(pooled, CLASSES, 0.1))
    found = ops.multiclass_nms(
        g, boxes, scores, counts, score_threshold=0.3, keep_top_k=40, background_label=0
    )
    kept = g.op("Slice", found.detections, starts=[2], ends=[6], axes=[1])
    crops = ops.roi_align(
        g, maps[0], kept, found.counts, pooled_height=14, pooled_width=14, spatial_scale=0.25
    )
    g.output("counts", found.counts)
    g.output("detections", found.detections)
    g.output("masks", g.op("Sigmoid", conv(crops, CHANNELS, 1)))
    return g.model()


def test_a_whole_rcnn_gives_what_the_cpu_gives(monkeypatch):
    model = mask_rcnn()
    feeds = {
        "image": Draw("photos", 0).uniform(-1, 1, 2, 3, 128, 160),
        "info": f32([[128, 160, 1], [100, 150, 1]]),
    }
    got = run_model(model, feeds)
    monkeypatch.delenv("ORT_DETOPS_LIBRARY")  # The installed library has the CPU kernels.
    wanted = open_session(model).run(None, feeds)
    assert wanted[0].tolist() == [40, 40]
    for ours, theirs in zip(got.values(), wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-3)
