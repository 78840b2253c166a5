"""The emulation catches what it should, and counts waits and allocations."""

import ctypes
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ort_detops import Graph, get_library_path, open_session, ops
from support.agreement import assert_agree
from support.cases import OPS_ON_CUDA, case, cases
from support.definitions import define
from support.drawing import Draw
from support.sessions import feeds_for, model_of, open_test_session, run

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


def waits_and_launches(session, feeds):
    before = [counter(f"emulated_{name}").value for name in ("waits", "launches")]
    session.run(None, feeds)
    return counter("emulated_waits").value - before[0] - 1, counter("emulated_launches").value - before[1]


@pytest.mark.parametrize("name", ["box_clip", "multi_level_roi_align", "psroi_pool", "roi_align", "roi_pool"])
@pytest.mark.parametrize("images", [1, 3])
def test_trusted_counts_cost_no_wait(name, images):
    arguments = next(each for _, each in cases(name, 17, seeds=20, images=images) if "counts" in each)
    session = open_test_session(model_of(name, arguments | {"trust_counts": True}))
    assert waits_and_launches(session, feeds_for(name, arguments)) == (0, 1 if images == 1 else 2)
    assert_agree(name, run(name, **arguments, trust_counts=True), define(name, **arguments))


def test_deformable_conv_rearranges_a_constant_weight_once_and_shares_out_its_taps():
    d, g = Draw("kept", 0), Graph()
    feeds, weight = {"x": d.normal(1, 4, 9, 9), "offset": d.normal(1, 18, 7, 7)}, d.normal(8, 4, 3, 3)
    g.output(
        "out", ops.deformable_conv(g, *(g.input(key, x.dtype, x.shape) for key, x in feeds.items()), weight)
    )
    session = open_test_session(g.model())
    assert [waits_and_launches(session, feeds) for _ in range(3)] == [(1, 3), (0, 2), (0, 2)]
    blocks = counter("emulated_blocks").value
    (got,) = session.run(None, feeds)
    assert counter("emulated_blocks").value - blocks == 9 + 2
    assert_agree("deformable_conv", {"out": got}, define("deformable_conv", **feeds, weight=weight))
