"""The emulation catches what it should, and counts how often each op waits for the device."""

import ctypes
import subprocess
from pathlib import Path

import pytest

from ort_detops import get_library_path
from support.cases import CASES, cases
from support.sessions import feeds_for, model_of, open_test_session

BUILT = Path(get_library_path()).parent
SIZED_BY_DATA = ("nms", "non_max_suppression", "proposals", "mine_hard_examples")
CHECKED = {"counts", "batch_indices", "match_indices"}


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ("none", "right result"),
        ("missing barrier", "wrong result"),
        ("missing wait", "wrong result"),
        ("divergent barrier", "not all threads reach a barrier"),
        ("divergent warp", "not all lanes reach a warp operation"),
        ("overrun", "AddressSanitizer"),
        ("too little shared memory", "AddressSanitizer"),
        ("too much shared memory", "invalid configuration"),
        ("too many threads", "invalid configuration"),
        ("default stream", "default stream"),
        ("host read", "SEGV"),
    ],
)
def test_mistakes_show(mistake, words):
    done = subprocess.run([BUILT / "cuda_mistakes", mistake], capture_output=True, text=True)
    assert words in done.stdout + done.stderr


@pytest.mark.parametrize("name", CASES)
def test_an_op_waits_once_for_a_size_or_a_check_and_otherwise_never(name):
    waits = ctypes.c_int64.in_dll(ctypes.CDLL(str(BUILT / "libcuda_emulation.so")), "emulated_waits")
    for seed, arguments in cases(name, 17, seeds=6):
        session, before = open_test_session(model_of(name, arguments)), waits.value
        session.run(None, feeds_for(name, arguments))
        needs_to = (name.endswith(SIZED_BY_DATA) and not arguments.get("padded")) or bool(
            CHECKED & {*arguments}
        )
        assert waits.value - before == needs_to + 1, f"seed {seed}"  # The bridge waits once itself.
