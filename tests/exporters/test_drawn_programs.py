"""Programs that the differential tester drew and that once came out wrong, and the tester's own verdicts."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from exporters.paddle_files import op, write_model
from tools.differential.cases import Case, difference, load_cases, save_cases
from tools.differential.isolation import isolated
from tools.differential.judging import Judgement, Verdict, judge

DRAWN = load_cases(Path(__file__).with_name("drawn.npz.xz"))


@pytest.mark.parametrize("title", DRAWN)
def test_gives_paddles_results(title):
    assert judge(DRAWN[title]) == Judgement(Verdict.SAME), DRAWN[title].source


def case_of(kind, folder):
    """A program of one op, with the results of a ReLU."""
    write_model(folder, [op(kind, {"X": "x"}, {"Out": "y"})], {"x": [3]}, ["y"])
    files = {"model.pdmodel": (folder / "model.pdmodel").read_bytes()}
    return Case(kind, files, {"x": np.float32([-1, 0, 2])}, [np.float32([0, 0, 2])], is_steady=True)


@pytest.mark.parametrize(
    ("kind", "changes", "verdict"),
    [
        ("relu", {}, Verdict.SAME),
        ("abs", {}, Verdict.DIFFERENT),
        ("abs", {"is_steady": False}, Verdict.UNSTEADY),
        ("py_func", {}, Verdict.REFUSED),
        ("relu", {"files": {"model.pdmodel": b"\xff"}}, Verdict.FAILS_TO_EXPORT),
        ("relu", {"feeds": {"x": np.float32([1])}}, Verdict.FAILS_TO_RUN),
    ],
)
def test_verdicts_survive_a_file(tmp_path, kind, changes, verdict):
    save_cases(tmp_path / "cases.npz.xz", {"it": replace(case_of(kind, tmp_path), **changes)})
    assert judge(load_cases(tmp_path / "cases.npz.xz")["it"]).verdict == verdict


@pytest.mark.parametrize(
    "got",
    [[], [np.float64([1, 2])], [np.float32([[1, 2]])], [np.float32([1, 2.001])], [np.float32([1, np.nan])]],
)
def test_any_difference_counts(got):
    assert difference(got, [np.float32([1, 2])])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_crash_costs_one_program():
    outcomes = isolated(lambda number: number * 2 if number else os._exit(1), [1, 0, 3], per_process=3)
    assert list(outcomes) == [(1, 2), (0, None), (3, 6)]
