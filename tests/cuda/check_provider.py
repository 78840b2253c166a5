"""The CUDA registrations, through ONNX Runtime's own placement, streams and allocator."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from ort_detops import Graph, get_library_path, heads, open_session, ops
from ort_detops.domain import OPS
from support.cases import OPS_ON_CUDA, case
from support.drawing import Draw, f32
from support.sessions import convert_tensors, feeds_for, model_of

CUDA = "CUDAExecutionProvider"
CLASSES, CHANNELS, STRIDES = 5, 8, [4, 8, 16, 32]


def run_on_cuda(model, feeds, folder):
    """The outputs, and the names of our ops that ran. All of them must have run on CUDA."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
    session = open_session(model, device="cuda", options=options)
    outputs = session.run(None, feeds)
    events = [event.get("args", {}) for event in json.loads(Path(session.end_profiling()).read_text())]
    ours = [event for event in events if event.get("op_name") in OPS and "provider" in event]
    assert {event["provider"] for event in ours} == {CUDA}
    return outputs, {event["op_name"] for event in ours}


@pytest.mark.parametrize("name", OPS_ON_CUDA)
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_each_op_is_placed_on_cuda(name, dtype, tmp_path):
    arguments = convert_tensors(name, case(name, 7), "f", dtype)
    _, ran = run_on_cuda(model_of(name, arguments), feeds_for(name, arguments), tmp_path)
    assert len(ran) == 1


def test_the_library_itself_refuses_a_model_for_the_cpu():
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(get_library_path())
    model = model_of("channels_last_conv", case("channels_last_conv", 7)).SerializeToString()
    with pytest.raises(Exception, match="made with --target cpu"):
        onnxruntime.InferenceSession(model, options, [CUDA, "CPUExecutionProvider"], enable_fallback=False)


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


def test_a_whole_rcnn_gives_what_the_cpu_gives(tmp_path, monkeypatch):
    model = mask_rcnn()
    feeds = {
        "image": Draw("photos", 0).uniform(-1, 1, 2, 3, 128, 160),
        "info": f32([[128, 160, 1], [100, 150, 1]]),
    }
    got, ran = run_on_cuda(model, feeds, tmp_path)
    assert ran >= {
        "GenerateProposals",
        "CollectFpnProposals",
        "MultiLevelRoiAlign",
        "MulticlassNms",
        "RoiAlign",
    }
    monkeypatch.delenv("ORT_DETOPS_LIBRARY")  # The installed library has the CPU kernels.
    wanted = open_session(model).run(None, feeds)
    assert wanted[0].tolist() == [40, 40]
    for ours, theirs in zip(got, wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-3)


def test_a_padded_detector_follows_its_input_with_cuda_graphs_on(monkeypatch):
    """The test provider ignores the option, so only a GPU shows that the runtime's capture works."""
    d, g, shape = Draw("one stage", 0), Graph(), (2, 3 * (5 + CLASSES), 12, 12)
    decoded = ops.yolo_box(
        g,
        g.input("x", f32, shape),
        np.int32([[96, 96]] * 2),
        anchors=[9, 9, 20, 30, 50, 40],
        class_num=CLASSES,
    )
    scores = g.op("Transpose", decoded.scores, perm=[0, 2, 1])
    found = ops.multiclass_nms(g, decoded.boxes, scores, score_threshold=0.6, keep_top_k=50, padded=True)
    g.output("detections", found.detections)
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(get_library_path())
    session = onnxruntime.InferenceSession(
        g.model().SerializeToString(), options, [(CUDA, {"enable_cuda_graph": "1"})]
    )
    assert CUDA in session.get_providers()
    x = onnxruntime.OrtValue.ortvalue_from_shape_and_type(shape, f32, "cuda")
    out = onnxruntime.OrtValue.ortvalue_from_shape_and_type((100, 6), f32, "cuda")
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", x)
    binding.bind_ortvalue_output("detections", out)
    monkeypatch.delenv("ORT_DETOPS_LIBRARY")
    on_cpu = open_session(g.model())
    for _ in range(5):  # The runtime warms up, captures, and then replays.
        head = d.normal(*shape)
        x.update_inplace(head)
        session.run_with_iobinding(binding)
        np.testing.assert_array_equal(out.numpy(), on_cpu.run(None, {"x": head})[0])
