"""The emulation catches what it should, and counts waits and allocations."""

import ctypes
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ort_detops import get_library_path, open_session
from support.cases import OPS_ON_CUDA, case, cases
from support.sessions import feeds_for, model_of, open_test_session

BUILT = Path(get_library_path()).parent
SIZED_BY_DATA = ("nms", "non_max_suppression", "proposals", "mine_hard_examples")
CHECKED = {"counts", "batch_indices", "match_indices"}


def counter(name):
    return ctypes.c_int64.in_dll(ctypes.CDLL(str(BUILT / "libcuda_emulation.so")), name)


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


@pytest.mark.parametrize("name", OPS_ON_CUDA)
def test_an_op_waits_once_for_a_size_or_a_check_and_otherwise_never(name):
    waits = counter("emulated_waits")
    for seed, arguments in cases(name, 17, seeds=6):
        session, before = open_test_session(model_of(name, arguments)), waits.value
        session.run(None, feeds_for(name, arguments))
        needs_to = (name.endswith(SIZED_BY_DATA) and not arguments.get("padded")) or bool(
            CHECKED & {*arguments}
        )
        assert waits.value - before == needs_to + 1, f"seed {seed}"  # The bridge waits once itself.


def test_scratch_is_shared_by_threads_that_come_and_go_and_ends_with_the_session():
    """The runtime gives each of them a new stream."""
    allocations, arguments = counter("emulated_allocations"), case("nms", 17)
    before, session = allocations.value, open_session(model_of("nms", arguments), device="cuda")
    held = set()
    for _ in range(10):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(session.run, None, feeds_for("nms", arguments)).result()
        held.add(allocations.value - before)
    assert len(held) == 1 and held != {0}
    del session
    assert allocations.value == before
