"""Builder's helpers and folding inside rules, on graphs as other tools write them."""

import numpy as np
import pytest

from ort_detops_exporters.rewrites.matching import operand
from ort_detops_exporters.rewrites.rule import rule
from support.rewriting import assert_same_answers, kinds, parse, rewritten

X = {"x": np.arange(24, dtype=np.float32).reshape(2, 3, 4)}


@rule("Neg", does="Neg -> the same, by way of every helper")
def roundabout(g, node):
    x = operand(node, 0)
    halves = [g.slice(x, [2], [0], [2]), g.slice(x, [2], [2], [4])]
    turned = g.transpose(g.unsqueeze(g.concat(halves, 2), 0), [1, 0, 2, 3])
    flat = g.merge_axes(g.squeeze(turned, 1), 1, 3)
    minus_one = g.op("Neg", g.op("ReduceMax", g.constant([0.5, 1.0]), axes=[0]))
    return [g.op("Mul", g.reshape(flat, g.shape(x)), g.expand_like(minus_one, x))]


@rule("Size", does="Size -> the product of the shape")
def size_from_shape(g, node):
    return [g.op("ReduceProd", g.shape(operand(node, 0)), keepdims=0)]


@rule("Neg", does="Neg -> Mul")
def multiply(g, node):
    x = operand(node, 0)
    return [g.op("Mul", g.transpose(g.transpose(x, [0, 2, 1]), [0, 2, 1]), -1.0)]


@pytest.mark.parametrize("opset", [9, 10, 11, 13, 17, 18, 21])
@pytest.mark.parametrize("batch", ["2", "N", "?"])
def test_helpers_work_in_every_opset(opset, batch):
    old = parse(f"m (float[{batch},3,4] x) => (float[{batch},3,4] y) {{ y = Neg(x) }}", opset)
    new, left = rewritten(old, [roundabout])
    assert not left
    assert not {"Neg", "ReduceMax"} & set(kinds(new))
    assert ("Shape" in kinds(new)) == (batch != "2")
    assert_same_answers(new, old, X)


def test_a_result_may_fold_to_a_constant():
    old = parse("m (float[2,3,4] x) => (int64 y, int64 z) { y = Size(x) n = Size(x) z = Abs(n) }")
    new, _ = rewritten(old, [size_from_shape])
    assert kinds(new) == {"Identity": 1, "Abs": 1}
    assert_same_answers(new, old, X)


def test_a_size_of_minus_one_is_not_known():
    old = parse("m (float[2,3,4] x) => (int64 y) { more = Concat <axis=0> (x, x) y = Size(more) }")
    old.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1
    assert assert_same_answers(rewritten(old, [size_from_shape])[0], old, X)["y"] == 48


def test_constant_nodes_fold_but_an_input_with_a_default_does_not():
    @rule("Sub", does="Sub -> Add")
    def add_the_negative(g, node):
        return [g.op("Add", operand(node, 0), g.op("Neg", operand(node, 1)))]

    old = parse("""m (float[2,3,4] x, float shift) => (float[2,3,4] y) <float shift = {1}> {
        two = Constant <value = float {2}> ()
        less = Sub(x, two)
        y = Sub(less, shift)
    }""")
    new, _ = rewritten(old, [add_the_negative])
    assert kinds(new) == {"Add": 2, "Neg": 1}
    assert_same_answers(new, old, X | {"shift": np.array(5, np.float32)})


def test_a_form_that_no_fold_knows_stays_a_node():
    @rule("Neg", does="Neg -> Mul")
    def squeeze_everything(g, node):
        return [g.op("Mul", operand(node, 0), g.op("Squeeze", g.constant([[-1.0]])))]

    old = parse("m (float[2,3,4] x) => (float[2,3,4] y) { y = Neg(x) }")
    assert_same_answers(rewritten(old, [squeeze_everything])[0], old, X)


@pytest.mark.parametrize("before", ["Transpose(x)", "Squeeze(x)"])
@pytest.mark.parametrize("each", [multiply, roundabout])
def test_helpers_look_back_at_nodes_that_lowerings_never_write(before, each):
    old = parse(f"m (float[4,3,4] x) => (float[4,3,4] y) {{ a = {before} y = Neg(a) }}", opset=11)
    new, left = rewritten(old, [each])
    assert not left
    assert_same_answers(new, old, {"x": np.arange(48, dtype=np.float32).reshape(4, 3, 4)})


def test_an_unknown_rank_leaves_the_place_with_that_reason():
    old = parse(
        "m (float[2,3,4] x, int64[?] to) => (float[?] y) { a = Reshape(x, to) b = Neg(a) y = Abs(b) }"
    )
    new, left = rewritten(old, [roundabout])
    assert kinds(new) == kinds(old)
    assert "rank is not known" in left[0]


def test_a_rule_may_build_branches_with_constants_of_their_own():
    @rule("Neg", does="Neg -> If")
    def branching(g, node):
        x = operand(node, 0)
        then, otherwise = g.subgraph("then"), g.subgraph("else")
        for branch, op_type in ((then, "Mul"), (otherwise, "Div")):
            wider = branch.op("Unsqueeze", branch.op(op_type, x, -1.0), axes=[0])
            branch.output(g.unique_name("result"), branch.op("ReduceSum", wider, axes=[0], keepdims=0))
        return [g.op("If", g.op("Greater", g.size(x, 0), 1), then_branch=then, else_branch=otherwise)]

    old = parse("m (float[N,3,4] x) => (float[N,3,4] y) { y = Neg(x) }")
    new, left = rewritten(old, [branching])
    assert not left
    assert_same_answers(new, old, X)
