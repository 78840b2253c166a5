import numpy as np
import pytest

from ort_detops import Graph
from ort_detops_exporters.rewrites import SPEEDUPS
from support.rewriting import assert_same_answers, kinds, rewritten


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def respelt(build, **feeds):
    """The kinds of nodes after the rewrite, which must give the same answers, also for an empty batch."""
    g = Graph()
    g.output("y", build(g, *(g.input(name, np.float32, ["N", *x.shape[1:]]) for name, x in feeds.items())))
    new, _ = rewritten(g.model(), SPEEDUPS)
    assert_same_answers(new, g.model(), feeds)
    assert_same_answers(new, g.model(), {name: x[:0] for name, x in feeds.items()})
    return kinds(new)


@pytest.mark.parametrize(("axis", "stays"), [(1, False), (-2, False), (3, True), (-1, True)])
def test_inner_softmax(axis, stays):
    x = normal(2, 17, 6, 4) * 100  # Past the range of exp.
    x[:, 0, 0, 0] = -np.inf
    assert respelt(lambda g, x: g.op("Softmax", x, axis=axis), x=x)["Softmax"] == stays


@pytest.mark.parametrize("bias", [None, np.float32([0.5])])
@pytest.mark.parametrize(("filters", "convolutions"), [(1, 2), (2, 1)])
def test_single_filter(bias, filters, convolutions):
    weights, bias = normal(filters, 32, 5, 3) / 20, None if bias is None else bias.repeat(filters)
    geometry = {"pads": [2, 1, 0, 1], "strides": [2, 1], "dilations": [1, 2]}
    found = respelt(lambda g, x: g.op("Conv", x, weights, bias, **geometry), x=normal(2, 32, 9, 10))
    assert found == {"Conv": convolutions}


@pytest.mark.parametrize(
    ("settings", "stays"),
    [
        ({}, False),
        ({"align_corners": 1}, False),
        ({"padding_mode": "border"}, True),
        ({"mode": "nearest"}, True),
    ],
)
def test_separable_sampling(settings, stays):
    def paste(g, masks, columns, rows):
        sizes = g.op("Concat", g.op("Shape", masks, end=1), [30, 40], axis=0)
        grid = [g.op("Unsqueeze", g.op("Expand", places, sizes), axes=[3]) for places in (columns, rows)]
        return g.op("GridSample", masks, g.op("Concat", *grid, axis=3), **settings)

    found = respelt(paste, masks=normal(3, 2, 7, 5), columns=normal(3, 1, 40), rows=normal(3, 30, 1))
    assert found["GridSample"] == stays
