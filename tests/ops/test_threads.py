from concurrent.futures import ThreadPoolExecutor

import pytest

from support.agreement import assert_same_bits
from support.cases import CASES, cases
from support.sessions import feeds_for, model_of, open_test_session, run

each_op = pytest.mark.parametrize("name", CASES)


@each_op
def test_any_number_of_threads_gives_the_same_bits(name):
    for seed, arguments in cases(name, 6000, seeds=2, images=2):
        alone = run(name, threads=1, **arguments)
        for threads in (2, 5):
            assert_same_bits(
                run(name, threads=threads, **arguments), alone, f"seed {seed}, {threads} threads"
            )


@each_op
def test_one_session_serves_many_threads(name):
    _, arguments = next(cases(name, 300, seeds=1, images=2))
    session = open_test_session(model_of(name, arguments), threads=3)
    first = feeds_for(name, arguments)
    # Each caller has other values, so that anything shared between runs would show.
    feeds = [
        {key: x * (1 + k / 8) if x.dtype.kind == "f" and x.ndim > 1 else x for key, x in first.items()}
        for k in range(4)
    ]

    def results(k):
        return dict(enumerate(session.run(None, feeds[k % 4])))

    wanted = [results(k) for k in range(4)]
    with ThreadPoolExecutor(8) as callers:
        for k, got in enumerate(callers.map(results, range(24))):
            assert_same_bits(got, wanted[k % 4], f"call {k}")
