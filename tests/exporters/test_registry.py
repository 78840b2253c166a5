"""A mistake in a lowering is reported as ours, and at import where that is possible."""

from __future__ import annotations

from dataclasses import replace

import pytest

from exporters.paddle_files import op, write_model
from ort_detops.graph import Value
from ort_detops_exporters import ExporterBugError, export_paddle, inspect_paddle
from ort_detops_exporters.builder import Builder
from ort_detops_exporters.registry import LOWERINGS, lowers


@pytest.mark.parametrize(
    ("typo", "cause"),
    [
        (lambda g, x: g.opp("Relu", x), "AttributeError"),
        (lambda g, x: g.op("Reluu", x), "Reluu"),
        (lambda g, x: g.op("LeakyRelu", x, alpah=0.1), "LeakyRelu has no attribute alpah"),
        (lambda g, x: g.unsqueeze(), "TypeError"),
        (lambda g, x: [x][1], "IndexError"),
        (lambda g, x: int("x"), "ValueError"),
    ],
)
@pytest.mark.parametrize("function", [export_paddle, inspect_paddle])
def test_a_typo_is_not_blamed_on_the_file(tmp_path, monkeypatch, function, typo, cause):
    monkeypatch.setitem(LOWERINGS, "relu", replace(LOWERINGS["relu"], function=typo))
    write_model(tmp_path, [op("relu", {"X": "x"}, {"Out": "y"})], {"x": [2]}, ["y"])
    with pytest.raises(ExporterBugError, match=f"ort-detops has a bug.* the relu op .*{cause}"):
        function(tmp_path)


def scaled(g: Builder, x: Value, *, factor: float = 1.0) -> Value:
    return g.op("Mul", x, factor)


def listed(g: Builder, x: Value, *, axes: list[int]) -> Value:
    return g.unsqueeze(x, *axes)


@pytest.mark.parametrize(
    ("function", "name", "slots", "options", "message"),
    [
        (scaled, "relu", "X -> Out", {}, "already has a lowering"),
        (scaled, "new", "X Y -> Out", {}, "1 operands after `g`, for 2 inputs"),
        (scaled, "new", "X? -> Out", {}, r"X\? must be annotated as Value \| None"),
        (scaled, "new", "X -> Out Mask", {}, "1 results for 2 outputs"),
        (scaled, "new", "X -> Out", {"renames": "scale=facter"}, "facter, which is no input or keyword"),
        (scaled, "", "X -> Out", {"pir": "new: X scale"}, "scale, which is no input or keyword"),
        (listed, "new", "X -> Out", {}, "the keyword axes must be annotated as one of"),
    ],
)
def test_signatures_are_checked_on_registration(function, name, slots, options, message):
    before = dict(LOWERINGS)
    with pytest.raises(TypeError, match=message):
        lowers(name, slots, **options)(function)
    assert before == LOWERINGS
