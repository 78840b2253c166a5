import numpy as np
import onnx
import pytest

from ort_detops_exporters import UnsupportedError, YoloNms
from support.rewriting import parse
from support.sessions import run_model

CLASSES, BOXES = 3, 60


def yolo(shape, opset=12, dtype="float", **metadata):
    model = parse(f"m ({dtype}[{shape}] x) => ({dtype}[{shape}] output0) {{ output0 = Identity(x) }}", opset)
    onnx.helper.set_model_props(model, metadata)
    return model


def raw_head(layout):
    random = np.random.default_rng(0)
    raw = random.random((3, BOXES, 4 + (layout == "v5") + CLASSES), np.float32)
    raw[..., :4] = raw[..., :4] * 40 + 20
    raw[1, :, 4:] /= 10  # Nothing is found in this image.
    return raw if layout == "v5" else raw.transpose(0, 2, 1).copy()


def by_definition(image, layout, nms):
    table = image if layout == "v5" else image.T
    scores = table[:, 5:] * table[:, 4:5] if layout == "v5" else table[:, 4:]
    boxes = np.hstack([table[:, :2] - table[:, 2:4] / 2, table[:, :2] + table[:, 2:4] / 2])
    kept = []
    for box, label in sorted(np.argwhere(scores > nms.score_threshold), key=lambda at: -scores[tuple(at)]):
        rivals = np.array([row[2:] for row in kept if row[0] == label]).reshape(-1, 4)
        sides = np.minimum(rivals[:, 2:], boxes[box, 2:]) - np.maximum(rivals[:, :2], boxes[box, :2])
        shared = sides.clip(0).prod(1)
        unions = (rivals[:, 2:] - rivals[:, :2]).prod(1) + table[box, 2:4].prod() - shared
        if (shared / unions <= nms.iou_threshold).all():
            kept.append([label, scores[box, label], *boxes[box]])
    return sorted(kept[: nms.max_detections], key=lambda row: row[0])


@pytest.mark.parametrize(
    "nms", [YoloNms(), YoloNms(score_threshold=0.5, iou_threshold=0.7, max_detections=9)]
)
@pytest.mark.parametrize(
    ("layout", "shape", "opset"),
    [("v5", "3,60,8", 9), ("v5", "N,M,8", 12), ("v8", "3,7,60", 17), ("v8", "N,7,M", 21)],
)
def test_rows_and_counts(optimized, layout, shape, opset, nms):
    raw = raw_head(layout)
    result = optimized(yolo(shape, opset), add_nms=nms, check=True, inputs=raw)
    wanted = [by_definition(image, layout, nms) for image in raw]
    got = run_model(result.model, {"x": raw})
    assert list(got) == ["detections", "detections.counts"]
    np.testing.assert_array_equal(
        got["detections.counts"], np.int32([len(rows) for rows in wanted]), strict=True
    )
    np.testing.assert_allclose(got["detections"], [row for rows in wanted for row in rows], atol=1e-4)
    assert result.check.comparison.matched == len(got["detections"]) > 0


def test_half_precision_head_and_padded_rows(optimized):
    raw, nms = raw_head("v8").astype(np.float16), YoloNms(padded=True, max_detections=5)
    result = optimized(yolo("3,7,60", dtype="float16"), add_nms=nms, check=True, inputs=raw)
    rows, counts = run_model(result.model, {"x": raw}).values()
    assert (rows.dtype, rows.shape, list(counts)) == (np.float32, (15, 6), [5, 0, 5])


def test_a_head_that_is_computed_in_half_precision_passes_the_check(optimized):
    model = parse("m (float16[1,7,600] x) => (float16[1,7,600] y) { y = Sigmoid(x) }")
    assert optimized(model, add_nms=YoloNms(), check=True).check.comparison.matched > 0


def test_a_second_time_adds_nothing(optimized):
    once = optimized(yolo("1,7,60"), add_nms=YoloNms()).model
    twice = optimized(once, add_nms=YoloNms())
    assert (twice.model, twice.left) == (once, ["the model has NMS already"])


def test_the_names_of_the_classes_settle_the_layout(optimized):
    raw, model = raw_head("v5")[:, :4], yolo("3,4,8", names="{0: 'cat', 1: \"dog's\", 2: 'traffic light'}")
    rows = run_model(optimized(model, add_nms=YoloNms()).model, {"x": raw})["detections"]
    np.testing.assert_allclose(rows, [r for x in raw for r in by_definition(x, "v5", YoloNms())], atol=1e-4)


def test_other_outputs_stay(optimized):
    model = parse("m (float[1,60,8] x) => (float[1,60,8] a, float[1,60,8] b) { a = Neg(x) b = Identity(x) }")
    with pytest.raises(UnsupportedError, match=r"'a' \[1,60,8\], 'b' \[1,60,8\]. Name the head"):
        optimized(model, add_nms=YoloNms())
    result = optimized(model, add_nms=YoloNms(head="b"), check=True)
    assert [value.name for value in result.model.graph.output] == ["detections", "detections.counts", "a"]


@pytest.mark.parametrize(
    ("model", "layout", "message"),
    [
        (yolo("1,60,5"), None, "not a plain detection head"),
        (yolo("1,39,60", names="[a, b, c]"), None, "not a plain v8 detection head"),  # It has mask weights.
        (yolo("1,3,60,8"), None, "One output of rank 3 must be the head"),
        (yolo("3,7,60"), "v5", "should be scores from 0 to 1, but runs from"),
    ],
    ids=["no classes", "extra channels", "rank 4", "wrong layout"],
)
def test_other_heads_are_refused(optimized, tmp_path, model, layout, message):
    with pytest.raises(UnsupportedError, match=message):
        optimized(model, add_nms=YoloNms(layout=layout), check=True, inputs=raw_head("v8"))
    assert not (tmp_path / "new.onnx").exists()


def test_without_sizes_or_values_the_layout_must_be_given(optimized):
    with pytest.raises(UnsupportedError, match="fits either layout"):
        optimized(yolo("N,A,B"), add_nms=YoloNms())
