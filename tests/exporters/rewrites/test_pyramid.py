import numpy as np
import pytest

from ort_detops import Graph, ops
from ort_detops_exporters.rewrites import FUSIONS
from support.rewriting import assert_same_answers, our_ops, random_boxes, rewritten

STRIDES = (4, 8, 16)


def pooled(g, maps, boxes, counts, order=(0, 1, 2), counts_order=(0, 1, 2), ratios=(2, 2, 2)):
    """As the lowerings of Paddle's ops leave it."""
    routed = ops.distribute_fpn_proposals(g, boxes, counts, max_level=4, refer_scale=100, pixel_offset=True)
    grids = [
        ops.roi_align(
            g,
            maps[level],
            routed.level_boxes[level],
            g.op("Gather", routed.level_counts, counted),
            spatial_scale=1 / STRIDES[level],
            sampling_ratio=ratio,
            pooled_height=2,
            pooled_width=3,
            aligned=False,
        )
        for level, counted, ratio in zip(order, counts_order, ratios, strict=True)
    ]
    return g.op("Gather", g.op("Concat", *grids, axis=0), g.op("Squeeze", routed.restore_index, axes=[1]))


def graph_with_inputs():
    g = Graph()
    maps = [g.input(f"map{s}", np.float32, ["N", 5, 256 // s, 256 // s]) for s in STRIDES]
    return g, maps, g.input("boxes", np.float32, ["R", 4]), g.input("counts", np.int32, ["N"])


def feeds(counts):
    random = np.random.default_rng(0)
    maps = {f"map{s}": random.random((len(counts), 5, 256 // s, 256 // s), np.float32) for s in STRIDES}
    return maps | {"boxes": random_boxes(random, sum(counts), side=256), "counts": np.array(counts, np.int32)}


@pytest.mark.parametrize("counts", [[50], [20, 0, 30], [1], [0, 0]])
def test_levels_are_fused(counts):
    g, *inputs = graph_with_inputs()
    g.output("grids", pooled(g, *inputs))
    new, left = rewritten(g.model(), FUSIONS)
    assert (our_ops(new), len(new.graph.node), left) == ({"MultiLevelRoiAlign": 1}, 1, [])
    assert_same_answers(new, g.model(), feeds(counts))


def test_levels_are_fused_in_a_loop_over_images():
    g, maps, boxes, _ = graph_with_inputs()
    body = g.subgraph("image")
    image = body.op("Unsqueeze", body.input("i", np.int64, []), axes=[0])
    body.output("go_on", body.input("go", np.bool_, []))
    body.output("each", pooled(body, [body.op("Gather", x, image) for x in maps], boxes, None))
    g.output("grids", g.op("Loop", g.op("Gather", g.op("Shape", maps[0]), 0), True, body=body))
    new, _ = rewritten(g.model(), FUSIONS)
    assert our_ops(new) == {"MultiLevelRoiAlign": 1}
    assert_same_answers(new, g.model(), feeds([20, 10]))


@pytest.mark.parametrize(
    ("oddity", "reason"),
    [
        ({"order": (1, 0, 2), "counts_order": (1, 0, 2)}, "the levels are not pooled once each, in order"),
        ({"counts_order": (0, 2, 1)}, "a level's boxes are given to other images"),
        ({"ratios": (2, 2, 0)}, "the levels are pooled with different settings"),
    ],
)
def test_other_wiring_is_left(oddity, reason):
    g, *inputs = graph_with_inputs()
    g.output("grids", pooled(g, *inputs, **oddity))
    new, left = rewritten(g.model(), FUSIONS)
    assert (our_ops(new), left) == ({"DistributeFpnProposals": 1, "RoiAlign": 3}, [reason])
