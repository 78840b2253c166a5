"""Each lowering against what Paddle returned. `references/op_cases.txt` has the programs."""

from dataclasses import replace

import numpy as np
import pytest

from exporters.paddle_files import op_cases, runner
from ort_detops_exporters import export_paddle
from ort_detops_exporters.export import translate
from ort_detops_exporters.finishing import serialize
from ort_detops_exporters.liveness import prune
from ort_detops_exporters.readers import read_program

RELEASES = ("1.8", "2.6", "3.3")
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
        np.testing.assert_allclose(got, wanted, rtol=1e-5 * (wanted.dtype.kind == "f"), atol=1e-5, err_msg=f"result {key}")
    for value in model.graph.output:
        declared = [dim.dim_value if dim.HasField("dim_value") else None for dim in value.type.tensor_type.shape.dim]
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
    program = replace(program, feeds=[feed for feed in program.feeds if feed not in weights], parameters=[*weights])
    assert_results(serialize(translate(program, weights)), tensors, expected)
