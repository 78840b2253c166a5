"""R-CNNs without their loops over images, against the same with them."""

import numpy as np
import onnx_ir as ir
import pytest

from exporters.paddle_files import runner, unpack_detector
from ort_detops import Graph, ops
from ort_detops_exporters import export_paddle
from ort_detops_exporters.controls import ExportControls
from ort_detops_exporters.rewrites import BATCHING, FEWER_WAITS
from support.rewriting import assert_same_answers, kinds, parse, random_boxes, rewritten

BATCHED = ["faster_rcnn-2.2", "mask_rcnn-2.3", "mask_rcnn-3.0"]
FOR_ONE_IMAGE = ["cascade_mask_rcnn-2.4", "cascade_rcnn-2.6", "cascade_rcnn-3.3"]


def mixed_batch(feeds):
    """Three photos of different sizes."""
    batch = {name: np.concatenate([array[:1]] * 3) for name, array in feeds.items()}
    batch["image"] = np.stack([batch["image"][0], batch["image"][0, :, ::-1], batch["image"][0, ::-1]])
    batch["im_shape"] -= np.float32([[0, 9], [0, 0], [13, 0]])
    batch["scale_factor"] *= np.float32([[1], [0.8], [1.3]])
    return batch


@pytest.mark.parametrize("name", [*BATCHED, *FOR_ONE_IMAGE])
def test_no_loop_stays_and_the_answers_are_the_same(tmp_path, name):
    runs = [feeds for feeds, _ in unpack_detector(name, tmp_path).values()]
    batched, looped = export_paddle(tmp_path), export_paddle(tmp_path, fuse=False)
    assert kinds(looped)["Loop"] >= 3
    assert not [kind for kind in kinds(batched) if kind == "Loop" or "Sequence" in kind]
    for feeds in [*runs, *([mixed_batch(runs[0])] if name in BATCHED else [])]:
        for got, wanted in zip(*(runner(model)(feeds).values() for model in (batched, looped)), strict=True):
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
            # Pasting by MatMuls may round a pixel at the very edge of a mask the other way.
            assert np.isclose(got, wanted, atol=1e-4).mean() > (0.99999 if got.ndim == 3 else 1 - 1e-9)


@pytest.mark.parametrize("order", [[0, 1], [1, 0], [1, 0, 1], [1, 1]])
def test_an_image_without_detections_gets_a_row_and_an_empty_mask(tmp_path, order):
    feeds, _ = unpack_detector("mask_rcnn-3.0", tmp_path)["two"]
    rows, counts, _ = runner(export_paddle(tmp_path))(feeds).values()
    best = [part[:, 1].max() for part in np.split(rows, counts[:1])]
    by_score = np.argsort(best)[::-1]  # Only the first of these passes the threshold.
    run = runner(export_paddle(tmp_path, controls=ExportControls(score_threshold=float(np.mean(best)))))
    alone = run({name: array[by_score[:1]] for name, array in feeds.items()}).values()
    found_rows, _, found_masks = alone
    rows, counts, masks = run({name: array[by_score[order]] for name, array in feeds.items()}).values()
    assert counts.tolist() == [1 if is_empty else len(found_rows) for is_empty in order]
    is_real = np.repeat(np.equal(order, 0), counts)
    assert not rows[~is_real, 1].any() and not (masks[~is_real] > 0).any()
    if 0 in order:
        np.testing.assert_allclose(rows[is_real], found_rows, atol=1e-3)
        assert (masks[is_real] > 0).any((1, 2)).tolist() == (found_masks > 0).any((1, 2)).tolist()


@pytest.mark.parametrize(("first", "step"), [(0, 1), (1, 1), (0, 2)])
def test_a_loop_that_does_something_else_stays(first, step):
    model = parse(f"""g (float[N, 2] x) => (float[?, 2] y)
        <int64 zero = {{0}}, int64 first = {{{first}}}, int64 step = {{{step}}}> {{
            shape = Shape(x)
            n = Gather(shape, zero)
            go = Less(first, n)
            empty = SequenceEmpty()
            list, last = Loop("", go, empty, first) <body = b (int64 t, bool c, seq(float[2]) rows, int64 i)
                => (bool more, seq(float[2]) longer, int64 next) {{
                next = Add(i, step)
                more = Less(next, n)
                row = Gather(x, i)
                power = Exp(row)
                longer = SequenceInsert(rows, power)
            }}>
            y = ConcatFromSequence<axis=0, new_axis=1>(list)
        }}""")
    new, _ = rewritten(model, BATCHING)
    assert kinds(new)["Loop"] == 1


def test_only_counts_from_our_own_ops_are_trusted_and_levels_are_padded():
    g, random = Graph(), np.random.default_rng(0)
    x, given = g.input("x", np.float32, [2, 4, 5, 6]), g.input("given", np.int32, [2])
    scores = g.op("Slice", x, [0], [1], [1])
    levels = [
        ops.generate_proposals(g, scores, x, [[90, 90]] * 2, random_boxes(random, 30), post_nms_top_n=limit)
        for limit in (7, 50)
    ]
    boxes, counts = ops.collect_fpn_proposals(g, *map(list, zip(*levels, strict=True)), post_nms_top_n=20)
    for name, each in (("ours", counts), ("theirs", given)):
        g.output(name, ops.roi_align(g, x, boxes, each, pooled_height=1, pooled_width=1, spatial_scale=0.1))
    new, _ = rewritten(g.model(), FEWER_WAITS)
    flags = [
        [name for name in ("padded", "padded_levels", "trust_counts") if node.attributes.get_int(name, 0)]
        for node in ir.from_proto(new).graph
        if node.domain
    ]
    assert flags == [["padded"], ["padded"], ["padded_levels", "trust_counts"], ["trust_counts"], []]
    feeds = {"x": random.standard_normal((2, 4, 5, 6), np.float32), "given": np.int32([9, 11])}
    assert_same_answers(new, g.model(), feeds)
