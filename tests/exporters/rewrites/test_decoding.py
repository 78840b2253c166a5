import numpy as np
import pytest

from ort_detops import Graph, ops
from ort_detops_exporters.rewrites import FUSIONS
from support.rewriting import assert_same_answers, kinds, our_ops, random_boxes, rewritten

BOXES = 200


def coded(g, deltas, priors):
    return ops.box_coder(g, deltas, priors, code_type="decode", variance=[0.1, 0.15, 0.2, 0.25])


def spelt_out(g, deltas, priors, columns=(0, 1, 2, 3)):
    """SSD's decoding from Paddle 2 on."""

    def column(table, index):
        axes = [len(table.shape) - 1]
        return g.op("Squeeze", g.op("Slice", table, [index], [index + 1], axes), axes=axes)

    edges = []
    for axis, (shift_factor, stretch_factor) in enumerate([(0.1, 0.2), (0.15, 0.25)]):
        low = column(priors, axis)
        side = g.op("Sub", column(priors, axis + 2), low)
        shift = g.op("Mul", g.op("Mul", column(deltas, columns[axis]), side), shift_factor)
        centre = g.op("Add", g.op("Add", low, g.op("Mul", side, 0.5)), shift)
        size = g.op("Mul", g.op("Exp", g.op("Mul", column(deltas, columns[axis + 2]), stretch_factor)), side)
        edges.append([g.op(step, centre, g.op("Mul", size, 0.5)) for step in ("Sub", "Add")])
    (x1, x2), (y1, y2) = edges
    return g.op("Concat", *(g.op("Unsqueeze", edge, axes=[2]) for edge in (x1, y1, x2, y2)), axis=2)


def detector(decode, stretch=None, returns_boxes=False, **nms):
    g = Graph()
    deltas, scores = (
        g.input("deltas", np.float32, ["N", BOXES, 4]),
        g.input("scores", np.float32, ["N", 3, BOXES]),
    )
    boxes = decode(g, deltas, g.constant(random_boxes(np.random.default_rng(0), BOXES, side=1)))
    sizes = {name: g.input(name, np.float32, ["N", 1, 1]) for name in "wh"}
    if stretch:
        boxes = g.op("Mul", boxes, g.op("Concat", *(sizes[name] for name in stretch), axis=2))
    results = ops.multiclass_nms(
        g, boxes, scores, score_threshold=0.9, keep_top_k=40, background_label=1, **nms
    )
    for name, value in results._asdict().items():
        g.output(name, value)
    if returns_boxes:
        g.output("boxes", boxes)
    return g.model()


def feeds():
    random = np.random.default_rng(1)
    scores = random.random((3, 3, BOXES), np.float32) * np.float32([1, 0, 1])[:, None, None]
    sizes = {name: random.uniform(100, 900, (3, 1, 1)).astype(np.float32) for name in "wh"}
    return {"deltas": random.standard_normal((3, BOXES, 4), np.float32), "scores": scores, **sizes}


@pytest.mark.parametrize("decode", [coded, spelt_out])
@pytest.mark.parametrize("stretch", [None, "whwh"])
@pytest.mark.parametrize("padded", [False, True])
def test_decoding_moves_into_nms(decode, stretch, padded):
    old = detector(decode, stretch, padded=padded)
    new, _ = rewritten(old, FUSIONS)
    assert our_ops(new) == {"DecodeNms": 1}
    assert "Exp" not in kinds(new)
    counts = assert_same_answers(new, old, feeds(), atol=1e-3)["counts"]
    assert list(counts > 10) == [True, False, True]


@pytest.mark.parametrize(
    ("old", "reasons"),
    [
        (detector(coded, returns_boxes=True), ["something else reads all the decoded boxes"]),
        (
            detector(coded, "whwh", normalized=False),
            ["overlaps are measured in whole pixels of the stretched boxes"],
        ),
        (detector(coded, "wwhh"), []),
        (detector(lambda *arguments: spelt_out(*arguments, columns=(1, 0, 3, 2))), []),
    ],
    ids=["boxes returned", "whole pixels", "not a stretch", "y before x"],
)
def test_other_decoding_is_left(old, reasons):
    new, left = rewritten(old, FUSIONS)
    assert (kinds(new), left) == (kinds(old), reasons)
