import numpy as np

from ort_detops import Graph
from ort_detops_exporters.rewrites import RuleOutcome, apply
from ort_detops_exporters.rewrites.formulas import Named, Number, match
from ort_detops_exporters.rewrites.matching import made_by, operand, scalar
from ort_detops_exporters.rewrites.rule import CannotReplace, rule
from support.rewriting import assert_same_answers, kinds, parse, rewritten

X = {"x": np.array([-1, 2], np.float32)}


@rule("Neg", does="two Negs -> nothing")
def double_negation(g, node):
    inner = made_by(operand(node, 0), "Neg")
    return inner and [operand(inner, 0)]


@rule("Neg", does="Neg -> Mul")
def multiply(g, node):
    return [g.op("Mul", operand(node, 0), -1.0)]


def test_an_output_keeps_its_name_even_if_it_becomes_an_input():
    old = parse("m (float[N] x) => (float[N] y) { a = Neg(x) y = Neg(a) }")
    new, _ = rewritten(old, [double_negation])
    assert kinds(new) == {"Identity": 1}
    assert_same_answers(new, old, X)


def test_what_others_read_stays():
    old = parse("m (float[N] x) => (float[N] y, float[N] a) { a = Neg(x) b = Neg(a) y = Abs(b) }")
    new, _ = rewritten(old, [double_negation])
    assert kinds(new) == {"Neg": 1, "Abs": 1}
    assert_same_answers(new, old, X)


NESTED = """m (float[N] x, bool flip) => (float[N] y) <int64 three = {3}> {
    outer = Neg(x)
    y = Loop(three, , x) <body = body (int64 i, bool go, float[N] z) => (bool go_on, float[N] next) {
        go_on = Identity(go)
        next = If(flip) <
            then_branch = yes () => (float[N] back) { back = Neg(outer) },
            else_branch = no () => (float[N] sum) { a = Neg(z) b = Neg(a) sum = Add(b, x) }>
    }>
}"""


def test_rules_reach_into_bodies_and_match_across_their_edges():
    old = parse(NESTED)
    for each in (double_negation, multiply):
        new, _ = rewritten(old, [each])
        assert "Neg" not in kinds(new)
        for flip in (True, False):
            assert_same_answers(new, old, X | {"flip": np.array(flip)})


def test_a_rule_that_gives_up_leaves_no_trace_and_says_why():
    @rule("Neg", does="nothing")
    def reluctant(g, node):
        g.op("Add", operand(node, 0), 1.0)
        raise CannotReplace("it is Tuesday")

    g = Graph.from_model(parse("m (float[N] x) => (float[N] y) { [first] y = Neg(x) }"))
    before = g.model()
    assert apply(g, [reluctant]) == [RuleOutcome("nothing", "first", "it is Tuesday")]
    assert g.model() == before
    assert len(g.value("x").uses()) == 1


def test_formulas_commute_only_where_arithmetic_does():
    g = Graph()
    x, y = g.input("x", np.float32, [2]), g.input("y", np.float32, [2])
    value = g.op("Add", g.op("Mul", 0.5, g.op("Sub", y, x)), x)
    low, high = Named("low"), Named("high")
    found = match((low + (high - low) * Number("share"), value))
    assert (found["low"], found["high"], scalar(found["share"])) == (x, y, 0.5)
    assert match((low + (low - high) * 0.5, value)) is None
    assert match((low + (high - low) * 0.25, value)) is None
