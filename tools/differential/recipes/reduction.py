"""Sums, extremes, orders and counts along axes."""

import numpy as np

from ..drawing import (
    ANY_RANK,
    ANY_TYPE,
    FLOATS,
    INTEGERS,
    NUMBERS,
    WITH_AXES,
    Draw,
    NoFitError,
    Tensor,
    call,
    recipe,
)


def _some_axes(d: Draw, x: Tensor) -> int | list[int] | None:
    return d.pick(None, d.axis(x.rank), d.axis(x.rank), d.axes(x.rank), [])


@recipe(8)
def reduce(d: Draw) -> str:
    name = d.pick("sum", "sum", "mean", "max", "min", "prod", "amax", "amin", "logsumexp", "count_nonzero")
    # No elements have a sum and a product, but no mean or extreme.
    x = d.operand(dtypes=ANY_TYPE, empty=name in ("sum", "prod", "count_nonzero"))
    if (
        name == "prod"
        and np.log2(np.maximum(abs(x.array.astype(float)), 1)).sum() > 30
        and x.array.dtype.kind != "f"
    ):
        raise NoFitError  # What an integer overflows to is not defined.
    if name in ("sum", "prod") and x.array.size and d.chance(0.2):
        dtype = d.pick(*NUMBERS if name == "sum" else FLOATS)
        return call(f"P.{name}", x, _some_axes(d, x), keepdim=d.chance(), dtype=dtype)
    axes = d.number(d.axis(x.rank), shape=[1]) if d.chance(0.1) else _some_axes(d, x)
    return call(f"P.{name}", x, axes, keepdim=d.chance())


@recipe(2)
def reduce_flags(d: Draw) -> str:
    x = d.operand(dtypes=("bool", "bool", "float32", "int64"))
    return call(d.pick("P.all", "P.any"), x, _some_axes(d, x), d.chance())


@recipe(2)
def statistics(d: Draw) -> str:
    x = d.operand(WITH_AXES, empty=False)
    if d.chance(0.3):
        return call("P.median", x, d.pick(None, d.axis(x.rank)), d.chance())
    return call(d.pick("P.var", "P.std"), x, _some_axes(d, x), d.chance(), d.chance())


@recipe(3)
def norm(d: Draw) -> str:
    x, order = d.operand(WITH_AXES, empty=False), d.pick(0, 1, 2, 2, 3, 0.5, np.inf, -np.inf)
    return d.pick(
        call("P.linalg.norm", x, order, d.pick(None, d.axis(x.rank)), d.chance()),
        call("P.linalg.norm", x, "fro", d.pick(None, [-2, -1]), d.chance()),
        call("F.normalize", x, d.pick(1, 2), d.axis(x.rank)),
        call("P.dist", x, d.tensor(x.shape, x.dtype), order),
    )


@recipe(4)
def running(d: Draw) -> str:
    x = d.operand(dtypes=NUMBERS)
    if d.chance(0.25):
        return call(d.pick("P.cummax", "P.cummin"), x, d.pick(None, d.axis(x.rank)), d.pick(*INTEGERS))
    if d.chance(0.4):
        return call("P.cumprod", x, d.axis(x.rank))
    return call("P.cumsum", x, d.pick(None, d.axis(x.rank), d.axis(x.rank)), d.pick(None, None, "float32"))


@recipe(3)
def arg_extreme(d: Draw) -> str:
    x = d.operand(dtypes=(*NUMBERS, "uint8", "int16"), empty=False)
    if np.isnan(x.array).any():
        raise NoFitError
    axis = d.pick(None, d.axis(x.rank), d.axis(x.rank))
    return call(d.pick("P.argmax", "P.argmin"), x, axis, d.chance(), d.pick(*INTEGERS))


@recipe(4)
def top_k(d: Draw) -> str:
    x = d.distinct(ANY_RANK)
    axis = d.pick(-1, d.axis(x.rank), d.axis(x.rank))
    k = d.between(1, x.shape[axis] if x.rank else 1)
    if d.chance(0.15):
        return call("P.kthvalue", x, k, axis, d.chance())
    return call("P.topk", x, d.number(k), None if axis == -1 else axis, d.chance())


@recipe(3)
def sort(d: Draw) -> str:
    x = d.distinct(ANY_RANK)
    return call(d.pick("P.sort", "P.argsort"), x, d.axis(x.rank), d.chance())


@recipe(4)
def unique(d: Draw) -> str:
    x = d.previous or d.given(d.numpy.integers(-1, 3, d.shape(d.pick(1, 1, 2), empty=True)), d.pick(*NUMBERS))
    d.previous = None
    if not x.is_exact:  # Rounding would decide which elements are equal.
        raise NoFitError
    axis, dtype = d.pick(None, None, d.axis(x.rank)), d.pick(*INTEGERS)
    if d.chance():
        return call("P.unique_consecutive", x, d.chance(), d.chance(), axis, dtype)
    # Along an axis Paddle sorts, so equal slices tie for the index. Only a short sort is stable.
    with_index = d.chance() and (axis is None or x.shape[axis] <= 16)
    return call("P.unique", x, with_index, d.chance(), d.chance(), axis, dtype)


@recipe(2)
def bincount(d: Draw) -> str:
    x = d.indices([d.between(0, 9)], d.between(1, 7))
    # With nothing to count, Paddle returns int64 whatever type it declared for the weights.
    weights = d.tensor(x.shape, d.pick(*NUMBERS)) if d.chance(0.4) and x.array.size else None
    return call("P.bincount", x, weights, d.number(d.pick(0, 0, 3, 9)))


@recipe(2)
def search_sorted(d: Draw) -> str:
    x = d.operand(WITH_AXES, NUMBERS)
    if np.isnan(x.array).any():
        raise NoFitError
    edges = np.sort(d.values([*d.pick([], x.shape[:-1]), d.between(1, 6)], x.dtype))
    return call("P.searchsorted", d.given(edges), x, d.chance(), d.chance())
