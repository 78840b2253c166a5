"""The target `cpu`, against ONNX Runtime's own convolutions."""

import numpy as np
import onnx
import pytest

from ort_detops import Graph, ops
from ort_detops_exporters.rewrites import find_target
from support.rewriting import assert_same_answers, kinds, parse, rewritten

CONV = "ai.detops.ChannelsLastConv"
SEPARABLE, GROUP_NORM = "ai.detops.ChannelsLastSeparableConv", "ai.detops.ChannelsLastGroupNorm"
CHANNELS = 32
random = np.random.default_rng(0)


def normal(*shape):
    return random.standard_normal(shape, np.float32)


def conv(g, x, side=3, stride=1, channels=CHANNELS, filters=CHANNELS, group=1, **geometry):
    weight = normal(filters, channels // group, side, side) / side / (channels // group) ** 0.5
    geometry = {"pads": [side // 2] * 4, "strides": [stride] * 2, "group": group} | geometry
    return g.op("Conv", x, weight, normal(filters), **geometry)


def converted(model, sizes=((2, 13, 18), (1, 1, 1))):
    """The kinds of nodes, and the reasons for what was left. The answers must stay the same."""
    new, left = rewritten(model, find_target("cpu").rules)
    for images, height, width in sizes:
        assert_same_answers(new, model, {"x": 2 * normal(images, CHANNELS, height, width)}, atol=2e-4)
    return kinds(new), left


def model_of(build):
    g = Graph()
    results = build(g, g.input("x", np.float32, ["N", CHANNELS, "H", "W"]))
    for index, result in enumerate(results if isinstance(results, list) else [results]):
        g.output(f"y{index}", result)
    return g.model()


def kinds_after(build, **options):
    return converted(model_of(build), **options)[0]


ACTIVATIONS = {
    "relu": lambda g, y: g.op("Relu", y),
    "relu6": lambda g, y: g.op("Clip", y, 0.0, 6.0),
    "leaky_relu": lambda g, y: g.op("LeakyRelu", y, alpha=0.3),
    "hard_swish": lambda g, y: g.op("HardSwish", y),
    "spelt_hard_swish": lambda g, y: g.op("Mul", g.op("HardSigmoid", y, alpha=1 / 6), y),
    "swish": lambda g, y: g.op("Mul", y, g.op("Sigmoid", y)),
}


@pytest.mark.parametrize("activate", ACTIVATIONS.values(), ids=ACTIVATIONS)
def test_residual_blocks_become_convolutions_alone(activate):
    def build(g, x):
        x = activate(g, conv(g, x, 1))
        x = activate(g, g.op("Add", conv(g, x), x))
        x = g.op("Add", x, activate(g, conv(g, x, 5, group=CHANNELS)))
        return activate(g, g.op("Add", conv(g, x, 3, 2), conv(g, x, 1, 2)))

    assert kinds_after(build) == {CONV: 5, "Transpose": 2}


@pytest.mark.parametrize(
    ("step", "stays"),
    [
        (lambda g, y: g.op("Clip", y, 0.0, 5.0), "Clip"),
        (lambda g, y: g.op("Clip", y, 0.0), "Clip"),
        (lambda g, y: g.op("Mul", y, g.op("HardSigmoid", y)), "Mul"),
        (lambda g, y: g.op("Mul", y, g.op("Sigmoid", conv(g, y))), "Mul"),
        (lambda g, y: g.op("Add", y, y), "Add"),
        (lambda g, y: g.op("Sub", g.op("Relu", y), y), "Relu"),
        (lambda g, y: [g.op("Relu", y), y], "Relu"),
        (lambda g, y: g.op("LeakyRelu", g.op("Clip", y, 0.0, 6.0)), "LeakyRelu"),
        (lambda g, y: g.op("Relu", g.op("Add", g.op("LeakyRelu", conv(g, y)), y)), "Relu"),
        (lambda g, y: g.op("Add", conv(g, y), conv(g, y, filters=1)), "Add"),
        (lambda g, y: g.op("Add", conv(g, y), conv(g, g.op("GlobalAveragePool", y), 1)), "Add"),
        (lambda g, y: g.op("Add", conv(g, y), conv(g, y, 1, 99)), "Add"),
    ],
)
def test_what_only_looks_like_an_epilogue_stays(step, stays):
    assert kinds_after(lambda g, x: step(g, conv(g, x)))[stays] == 1


def repeated(g, y, factor=2):
    scales = np.float32([1, 1, factor, factor])
    return g.op("Resize", y, None, scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor")


@pytest.mark.parametrize(
    ("step", "transposes"),
    [
        (lambda g, y: g.op("Mul", y, g.op("Sigmoid", conv(g, g.op("GlobalAveragePool", y), 1))), 2),
        (lambda g, y: g.op("Concat", *g.ops("Split", y, [8, 24], outputs=2, axis=1)[::-1], axis=-3), 2),
        (lambda g, y: g.op("Concat", y, g.op("Tanh", y), axis=3), 2),
        (lambda g, y: g.op("PRelu", y, normal(CHANNELS, 1, 1)), 2),
        (lambda g, y: g.op("Div", g.op("Sub", normal(1), y), 3.0), 2),
        (lambda g, y: g.op("Sub", y, g.op("ReduceMean", y, axes=[0], keepdims=0)), 4),
        (lambda g, y: ops.interpolate(g, y, mode="linear", scale=[1.5, 2]), 2),
        (lambda g, y: g.op("MaxPool", y, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 2),
        (lambda g, y: g.op("AveragePool", y, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1), 2),
        (lambda g, y: g.op("AveragePool", y, kernel_shape=[3, 3], pads=[1] * 4), 2),
        (lambda g, y: g.op("AveragePool", y, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1), 4),
        (lambda g, y: g.op("MaxPool", y, kernel_shape=[1, 1], strides=[2, 2], ceil_mode=1), 4),
        (lambda g, y: g.op("GlobalMaxPool", y), 2),
        (repeated, 2),
        (lambda g, y: repeated(g, y, 3), 4),
        (lambda g, y: g.op("Softmax", y, axis=1), 4),
    ],
)
def test_channels_stay_last_between_convolutions(step, transposes):
    assert kinds_after(lambda g, x: conv(g, step(g, conv(g, x))))["Transpose"] == transposes


@pytest.mark.parametrize(("order", "transposes"), [([0, 2, 3, 1], 1), ([3, 1, 0, 2], 2)])
def test_a_transpose_of_the_model_joins_ours(order, transposes):
    assert kinds_after(lambda g, x: g.op("Transpose", conv(g, x), perm=order))["Transpose"] == transposes


@pytest.mark.parametrize("activate", ACTIVATIONS.values(), ids=ACTIVATIONS)
def test_a_depthwise_layer_joins_the_pointwise_one_after_it(activate):
    def build(g, x):
        x = conv(g, x)
        y = conv(g, activate(g, conv(g, x, 5, group=CHANNELS)), 1)
        return activate(g, g.op("Add", y, x))

    assert kinds_after(build) == {CONV: 1, SEPARABLE: 1, "Transpose": 2}


@pytest.mark.parametrize(
    "step",
    [
        lambda g, y: conv(g, y, 3),
        lambda g, y: conv(g, y, 1, 2),
        lambda g, y: conv(g, y, 1, pads=[1] * 4),
        lambda g, y: [conv(g, y, 1), y],
        lambda g, y: g.op("Add", conv(g, y, 1), y),
    ],
)
def test_a_depthwise_layer_stays_apart_from_any_other(step):
    assert kinds_after(lambda g, x: step(g, conv(g, x, group=CHANNELS)))[CONV] == 2


def group_norm(g, y, groups=4, gain=1.0):
    factors, shifts = np.full(groups, gain, np.float32), np.zeros(groups, np.float32)
    grouped = g.op("InstanceNormalization", g.op("Reshape", y, [0, groups, -1]), factors, shifts, epsilon=0.1)
    restored = g.op("Reshape", grouped, g.op("Shape", y))
    return g.op("Add", g.op("Mul", restored, normal(CHANNELS, 1, 1)), normal(CHANNELS, 1, 1))


@pytest.mark.parametrize("activate", ACTIVATIONS.values(), ids=ACTIVATIONS)
def test_a_group_norm_becomes_one_node(activate):
    found = kinds_after(lambda g, x: conv(g, activate(g, group_norm(g, conv(g, x)))))
    assert found == {CONV: 2, GROUP_NORM: 1, "Transpose": 2}


def test_a_group_norm_with_a_scale_for_each_group_stays():
    assert kinds_after(lambda g, x: group_norm(g, conv(g, x), gain=2))["InstanceNormalization"] == 1


def test_priors_transpose_only_one_channel():
    def build(g, x):
        return ops.prior_box(g, conv(g, x), x, min_sizes=[4.0])[0]

    assert kinds_after(build)["Slice"] == 1


def test_norms_are_folded_first():
    def build(g, x):
        gain, bias, mean, deviation = normal(4, CHANNELS)
        y = g.op("BatchNormalization", conv(g, x), gain, bias, mean, 1 + deviation**2)
        return g.op("Relu", g.op("Add", y, normal(1, CHANNELS, 1, 1)))

    assert kinds_after(build) == {CONV: 1, "Transpose": 2}


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda g, x: conv(g, x, dilations=[2, 2]), "dilated"),
        (lambda g, x: conv(g, x, group=2), "groups"),
        (lambda g, x: conv(g, x, group=CHANNELS, filters=2 * CHANNELS), "groups"),
        (lambda g, x: conv(g, x, 7, group=CHANNELS), "not 3 x 3 or 5 x 5"),
        (lambda g, x: conv(g, x, auto_pad="SAME_UPPER", pads=None), "automatic"),
        (lambda g, x: g.op("Conv", x, x, kernel_shape=[9, 9]), "constant"),
    ],
)
def test_convolutions_that_are_left(build, reason):
    found, (left,) = converted(model_of(build), sizes=[(1, 9, 9)])
    assert (found, reason in left) == ({"Conv": 1}, True)


@pytest.mark.parametrize(("opset", "clip"), [(10, "Clip<min=0.0, max=6.0>(a)"), (21, "Clip(a, low, high)")])
def test_other_opsets_and_branches(opset, clip):
    model = parse(
        f"""g (float[N, 32, H, W] x) => (float[N, 32, H, W] y)
        <float low = {{0}}, float high = {{6}}, bool go = {{1}}> {{
            a = Conv(x, w)
            b = {clip}
            c = GlobalAveragePool(b)
            d = Mul(b, c)
            y = If(go) <
                then_branch = t () => (float[N, 32, H, W] e) {{ e = Conv(d, w) }},
                else_branch = f () => (float[N, 32, H, W] h) {{ h = Relu(d) }}
            >
        }}""",
        opset,
        ir_version=10,
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(normal(CHANNELS, CHANNELS, 1, 1) / 6, "w"))
    found, _ = converted(model)
    assert (found[CONV], found["Conv"], found["Clip"]) == (2, 0, 0)


@pytest.mark.parametrize(
    ("after", "goes_over"),
    [
        (lambda g, y: g.op("Relu", y), False),
        (lambda g, y: conv(g, conv(g, y, 1, 16)), False),  # A 3 x 3 layer, but on a tiny map.
        (conv, True),
        (ACTIVATIONS["swish"], True),
        (lambda g, y: g.op("HardSwish", g.op("Add", y, normal(CHANNELS, 1, 1))), True),
    ],
)
def test_a_model_that_would_gain_nothing_keeps_its_convolutions(after, goes_over):
    g = Graph.from_model(model_of(lambda g, x: after(g, conv(g, conv(g, x, group=CHANNELS), 1))))
    reasons = [outcome.reason for outcome in find_target("cpu").convert(g) if outcome.reason]
    assert (kinds(g.model())["Conv"] == 0, len(reasons)) == (goes_over, 0 if goes_over else 1)
