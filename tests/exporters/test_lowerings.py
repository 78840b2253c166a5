"""Each lowering against what Paddle returned. `references/op_cases.txt` has the programs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from exporters.paddle_files import op_cases, runner
from ort_detops_exporters import export_paddle
from ort_detops_exporters.export import convert
from ort_detops_exporters.liveness import prune
from ort_detops_exporters.program import walk
from ort_detops_exporters.readers import parse_legacy, parse_pir, read_program
from ort_detops_exporters.registry import LOWERINGS

GOLDEN = Path(__file__).parents[1] / "golden/cases"
# Paddle has no CPU kernel for the first two, and 3.3.1 runs the third with the kernel that quantises.
UNRECORDED = {"sync_batch_norm", "pd_op.sync_batch_norm", "pd_op.dequantize_linear"}
RELEASES = ("1.8", "2.0", "2.2", "2.4", "2.6", "3.3")
CASES = [
    pytest.param(*case, id=f"{release}-{title}")
    for release in RELEASES
    for title, case in op_cases(release).items()
]


def assert_results(model, tensors, expected):
    outputs = runner(model)(tensors)
    names = list(outputs)
    for key, wanted in expected.items():
        position, dot, suffix = key.partition(".")
        got = outputs[names[int(position)] + dot + suffix]
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), f"result {key}"
        np.testing.assert_allclose(
            got, wanted, rtol=1e-5 * (wanted.dtype.kind == "f"), atol=1e-5, err_msg=f"result {key}"
        )
    for value in model.graph.output:
        declared = [
            dim.dim_value if dim.HasField("dim_value") else None for dim in value.type.tensor_type.shape.dim
        ]
        assert all(dim in (None, size) for dim, size in zip(declared, outputs[value.name].shape, strict=True))


@pytest.mark.parametrize(("name", "graph", "tensors", "expected"), CASES)
def test_gives_paddles_results(tmp_path, name, graph, tensors, expected):
    (tmp_path / name).write_bytes(graph)
    assert_results(export_paddle(tmp_path), tensors, expected)


@pytest.mark.parametrize(("name", "graph", "tensors", "expected"), CASES)
def test_folding_gives_the_same(tmp_path, name, graph, tensors, expected):
    """The feeds become weights, so all that can be is worked out at export time."""
    (tmp_path / name).write_bytes(graph)
    program = prune(read_program(tmp_path / name))
    weights = {feed: tensors[feed] for feed in program.feeds if feed != "ragged"}
    program = replace(
        program, feeds=[feed for feed in program.feeds if feed not in weights], parameters=[*weights]
    )
    assert_results(convert(program, weights, fuse=False), tensors, expected)


def test_every_spelling_of_every_op_has_a_stored_result():
    graphs = [(name, graph) for release in RELEASES for name, graph, _, _ in op_cases(release).values()]
    graphs += [("model.pdmodel", np.load(file)["program"].tobytes()) for file in GOLDEN.glob("*/*.npz")]
    programs = [(parse_pir if name == "model.json" else parse_legacy)(graph) for name, graph in graphs]
    tested = {op.type.removesuffix("_") for program in programs for op in walk(prune(program).ops)}
    assert sorted(LOWERINGS.keys() - tested - UNRECORDED) == []
