"""ChannelsLastConv at the sizes that choose each of its methods, and with weights that it keeps."""

import numpy as np
import pytest

from ort_detops import Graph, ops
from support.agreement import assert_agree, assert_same_bits
from support.definitions import define
from support.drawing import Draw
from support.sessions import open_test_session, run

NAME, SAME = "channels_last_conv", [1, 1, 1, 1]


def filters(d, count, channels, side=3):
    return d.normal(count, channels, side, side, scale=1 / side / channels**0.5)


def model_with(*weights):
    """A convolution for each constant, on a map of any size."""
    g = Graph()
    x = g.input("x", np.float32, ["N", "H", "W", weights[0].shape[1]])
    constants = {id(weight): g.constant(weight) for weight in weights}
    for index, weight in enumerate(weights):
        result = ops.channels_last_conv(g, x, constants[id(weight)], pads=SAME, alpha=float(index))
        g.output(f"out{index}", result)  # The unused `alpha` keeps the runtime from merging equal nodes.
    return g.model()


def assert_right(session, x, *weights):
    for got, weight in zip(session.run(None, {"x": x}), weights, strict=True):
        assert_agree(NAME, {"out": got}, define(NAME, x=x, weight=weight, pads=SAME))


@pytest.mark.parametrize(
    ("channels", "count", "side", "stride"),
    [
        (256, 200, 3, 1),
        (1100, 70, 1, 1),
        (130, 130, 3, 2),
        (130, 130, 3, 3),
        (3, 64, 7, 2),
        (8, 600, 1, 2),
        (3, 24, 3, 1),
        (20, 70, 5, 1),
        (512, 40, 1, 1),
    ],
)
def test_layers_of_real_sizes(channels, count, side, stride):
    d = Draw(NAME, channels)
    arguments = {
        "x": d.normal(2, 23, 30, channels),
        "weight": filters(d, count, channels, side),
        "bias": d.normal(count),
        "strides": [stride] * 2,
        "pads": [side // 2] * 4,
    }
    got = run(NAME, **arguments)
    assert_agree(NAME, got, define(NAME, **arguments))
    assert_same_bits(run(NAME, threads=3, **arguments), got)


@pytest.mark.parametrize(
    ("channels", "count", "side", "stride"), [(96, 96, 5, 1), (300, 130, 3, 2), (512, 24, 3, 1)]
)
def test_separable_layers_of_real_sizes(channels, count, side, stride):
    name, d = "channels_last_separable_conv", Draw(NAME, channels)
    arguments = {
        "x": d.normal(2, 23, 30, channels),
        "depthwise_weight": filters(d, channels, 1, side),
        "weight": filters(d, count, channels, 1),
        "strides": [stride] * 2,
        "pads": [side // 2] * 4,
    }
    got = run(name, **arguments)
    assert_agree(name, got, define(name, **arguments))
    assert_same_bits(run(name, threads=3, **arguments), got)


def test_one_session_changes_its_method_with_the_size_of_the_map():
    d = Draw(NAME, 0)
    weight = filters(d, 80, 96)
    session = open_test_session(model_with(weight))
    for side in (1, 6, 24, 6, 1):
        assert_right(session, d.normal(1, side, side, 96), weight)


def test_kept_weights_are_not_mixed_up_between_nodes_or_sessions():
    d = Draw(NAME, 1)
    x = d.normal(1, 16, 16, 48)
    for _ in range(4):  # A new session's weights often lie where the last one's did.
        shared, other = filters(d, 48, 48), filters(d, 48, 48)
        assert_right(open_test_session(model_with(shared, other, shared)), x, shared, other, shared)


def test_an_initializer_that_may_be_fed_is_not_kept():
    d = Draw(NAME, 2)
    x, stored, fed = d.normal(1, 16, 16, 48), filters(d, 48, 48), filters(d, 48, 48)
    model = model_with(stored)
    (initializer,) = model.graph.initializer
    model.graph.input.add(name=initializer.name).type.tensor_type.elem_type = initializer.data_type
    session = open_test_session(model)
    assert_right(session, x, stored)
    (got,) = session.run(None, {"x": x, initializer.name: fed})
    assert_agree(NAME, {"out": got}, define(NAME, x=x, weight=fed, pads=SAME))


@pytest.mark.parametrize("odd", [np.nan, np.inf])
def test_an_odd_value_spoils_no_more_than_its_tiles(odd):
    d = Draw(NAME, 3)
    x, weight = d.normal(1, 24, 24, 48), filters(d, 48, 48)
    clean = run(NAME, x=x, weight=weight, pads=SAME)["out"]
    x[0, 9, 14, 5] = odd
    spoilt = run(NAME, x=x, weight=weight, pads=SAME)["out"]
    assert not np.isfinite(spoilt[0, 8:11, 13:16]).any()
    spoilt[0, 8:12, 12:16] = clean[0, 8:12, 12:16]
    np.testing.assert_array_equal(spoilt, clean)


def test_a_map_that_is_all_padding():
    d = Draw(NAME, 4)
    arguments = {
        "x": d.normal(1, 0, 9, 40),
        "weight": filters(d, 40, 40),
        "bias": d.normal(40),
        "pads": [9] * 4,
    }
    assert_agree(NAME, run(NAME, **arguments), define(NAME, **arguments))
