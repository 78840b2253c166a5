import importlib

import numpy as np
import onnx.backend.test.case.node
import pytest

from support.rewriting import assert_same_answers, kinds, our_ops, parse, random_boxes
from support.sessions import run_model


def backend_cases():
    # A module registers its cases on import. `collect_testcases` would build those of all 200 ops.
    for module in ("roialign", "nonmaxsuppression"):
        importlib.import_module(f"onnx.backend.test.case.node.{module}")
    return list(onnx.backend.test.case.node._NodeTestCases)


@pytest.mark.parametrize("case", backend_cases(), ids=lambda case: case.name)
def test_onnx_backend_case(case, optimized):
    new = optimized(case.model, check=True).model
    assert kinds(new) == {f"ai.detops.{case.model.graph.node[0].op_type}": 1}
    for inputs, (wanted,) in case.data_sets:
        (got,) = run_model(new, {i.name: x for i, x in zip(new.graph.input, inputs, strict=True)}).values()
        np.testing.assert_allclose(got, wanted, rtol=case.rtol, atol=case.atol, strict=True)


def roi_align(attributes, opset, dtype="float"):
    return parse(
        f"""m ({dtype}[N,C,H,W] x, {dtype}[R,4] boxes, int64[R] images) => ({dtype}[R,C,?,?] y)
        {{ y = RoiAlign <{attributes}> (x, boxes, images) }}""",
        opset,
    )


def pooling_feeds(rows=40, dtype=np.float32, inverted=False):
    random = np.random.default_rng(0)
    boxes = random_boxes(random, rows, side=130) - 20  # Some stick out of the map.
    if inverted:
        boxes[::7] = boxes[::7, [2, 1, 0, 3]]
    boxes[1::9, 2:] = boxes[1::9, :2]
    x = random.standard_normal((3, 5, 21, 24))
    return {"x": x.astype(dtype), "boxes": boxes.astype(dtype), "images": random.integers(0, 3, rows)}


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize(
    ("opset", "coordinates"),
    [(10, None), (15, None), (16, None), (16, "output_half_pixel"), (21, "half_pixel")],
)
def test_roi_align(optimized, opset, coordinates, ratio, mode):
    attributes = f'mode="{mode}", sampling_ratio={ratio}, spatial_scale=0.25, output_height=3, output_width=2'
    attributes += f', coordinate_transformation_mode="{coordinates}"' if coordinates else ""
    old = roi_align(attributes, opset)
    new = optimized(old).model
    assert kinds(new) == {"ai.detops.RoiAlign": 1}
    fails_on_inverted = opset >= 16 and coordinates != "output_half_pixel" and ratio == 0  # The runtime's op.
    assert_same_answers(new, old, pooling_feeds(inverted=not fails_on_inverted))
    assert_same_answers(new, old, pooling_feeds(rows=0))


def test_half_precision(optimized):
    old = roi_align("output_height=3, spatial_scale=0.25", 16, "float16")
    assert_same_answers(optimized(old).model, old, pooling_feeds(dtype=np.float16), atol=2e-2)


def test_double_precision_is_left(optimized):
    result = optimized(roi_align("output_height=3", 16, "double"))
    assert not result.changed
    assert result.left == ["roi_align: x must be float32 or float16, got float64"]


@pytest.mark.parametrize("opset", [7, 21])
def test_max_roi_pool(optimized, opset):
    old = parse(
        """m (float[N,C,H,W] x, float[R,5] rois) => (float[R,C,3,2] y)
        { y = MaxRoiPool <pooled_shape=[3,2], spatial_scale=0.25> (x, rois) }""",
        opset,
    )
    new, feeds = optimized(old, check=True).model, pooling_feeds(inverted=True)
    assert our_ops(new) == {"RoiPool": 1}
    rois = np.column_stack([feeds["images"], feeds["boxes"]]).astype(np.float32)
    assert_same_answers(new, old, {"x": feeds["x"], "rois": rois}, atol=0)


@pytest.mark.parametrize("centred", [0, 1])
@pytest.mark.parametrize("limits", ["", ", few", ", all, iou", ", all, iou, least", ", few, , least"])
def test_non_max_suppression(optimized, limits, centred):
    old = parse(f"""m (float[N,M,4] boxes, float[N,C,M] scores) => (int64[K,3] kept)
        <int64[1] few = {{5}}, int64 all = {{{2**63 - 1}}}, float[1] iou = {{0.3}}, float least = {{0.5}}>
        {{ kept = NonMaxSuppression <center_point_box={centred}> (boxes, scores{limits}) }}""")
    new, random = optimized(old).model, np.random.default_rng(0)
    assert our_ops(new) == {"NonMaxSuppression": 1}
    boxes = random.uniform(0, 40, (2, 300, 4)).astype(np.float32)  # Corners in either order.
    boxes[:, ::11, 2] = 0 if centred else boxes[:, ::11, 0]
    scores = random.integers(-4, 20, (2, 3, 300)).astype(np.float32) / 20  # With ties.
    kept = assert_same_answers(new, old, {"boxes": boxes, "scores": scores})["kept"]
    assert bool(len(kept)) == bool(limits)
    assert_same_answers(new, old, {"boxes": boxes[:, :0], "scores": scores[..., :0]})


def test_inside_an_if_inside_a_loop(optimized):
    old = parse("""m (float[N,C,H,W] x, float[R,4] boxes, int64[R] images) => (float[2,R,C,1,1] y)
        <int64 two = {2}, int64 one = {1}> {
        y = Loop(two, "") <body = body (int64 i, bool go) => (bool go_on, float[R,C,1,1] grids) {
            go_on = Identity(go)
            is_first = Less(i, one)
            grids = If(is_first) <
                then_branch = a () => (float[R,C,1,1] mean) { mean = RoiAlign(x, boxes, images) },
                else_branch = b () => (float[R,C,1,1] top) { top = RoiAlign <mode="max"> (x, boxes, images) }>
        }>
    }""")
    new = optimized(old).model
    assert our_ops(new) == {"RoiAlign": 2}
    assert_same_answers(new, old, pooling_feeds())


def test_after_an_op_whose_types_are_unknown(optimized, caplog):
    old = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["ai.onnx" : 16, "com.microsoft" : 1]>
        m (float[N,C,H,W] x, float[R,4] boxes, int64[R] images) => (float[R,C,1,1] y)
        { a = com.microsoft.Gelu(x) b = RoiAlign(a, boxes, images) y = Neg(b) }""")
    new = optimized(old).model
    assert (our_ops(new), caplog.messages) == ({"RoiAlign": 1}, [])
    assert_same_answers(new, old, pooling_feeds())


def test_inside_a_function(optimized):
    old = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 16, "local" : 1]>
        m (float[N,C,H,W] x, float[R,4] boxes, int64[R] images) => (float[R,C,3,1] y)
        { y = local.pool <rows=3> (x, boxes, images) }
        <domain: "local", opset_import: ["" : 16]>
        pool <rows> (a, b, c) => (d) { d = RoiAlign <output_height: int = @rows> (a, b, c) }""")
    new = optimized(old).model
    assert kinds(new) == {"ai.detops.RoiAlign": 1}
    assert_same_answers(new, old, pooling_feeds())
