"""For tests of rewrites: what a model is made of, and whether two models agree."""

from collections import Counter

import numpy as np
import onnx
import onnx.parser
import onnx_ir as ir

from ort_detops import Graph
from ort_detops_exporters.rewrites import apply
from support.sessions import run_model


def parse(text, opset=16, ir_version=8):
    return onnx.parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["" : {opset}]> {text}')


def kinds(model):
    """How many nodes of each kind there are, in subgraphs too. Ours start with "ai.detops."."""
    return Counter(
        ".".join(filter(None, [n.domain, n.op_type])) for n in ir.from_proto(model).graph.all_nodes()
    )


def our_ops(model):
    return {kind.split(".")[-1]: n for kind, n in kinds(model).items() if kind.startswith("ai.detops.")}


def rewritten(model, rules):
    """The new model, and the reasons for what was left."""
    g = Graph.from_model(model)
    left = [outcome.reason for outcome in apply(g, rules) if outcome.reason]
    new = g.model()
    onnx.checker.check_model(new)
    return new, left


def assert_same_answers(new, old, feeds, atol=1e-5):
    """Assert that two models agree row for row, and return the answers."""
    got, wanted = run_model(new, feeds), run_model(old, feeds)
    assert list(got) == list(wanted)
    for name, array in wanted.items():
        np.testing.assert_allclose(got[name], array, rtol=1e-5, atol=atol, err_msg=name, strict=True)
    return wanted


def random_boxes(random, *shape, side=100):
    return np.sort(random.uniform(0, side, (*shape, 2, 2)), axis=-2).reshape(*shape, 4).astype(np.float32)
