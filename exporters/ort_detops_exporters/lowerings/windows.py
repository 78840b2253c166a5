"""What convolutions and pooling share: layouts, strides and padding."""

from __future__ import annotations

from collections.abc import Callable

from ort_detops.graph import Value

from ..builder import Builder, rank
from ..errors import InvalidOpError
from ..registry import Ints


def channels_first(g: Builder, x: Value, layout: str, emit: Callable[[Value], Value]) -> Value:
    """Apply `emit`, which expects the channels on axis 1, to a tensor in either layout."""
    if not layout.endswith("C") or rank(x) < 3:
        return emit(x)
    result = emit(g.transpose(x, [0, rank(x) - 1, *range(1, rank(x) - 1)]))
    return g.transpose(result, [0, *range(2, rank(result)), 1])


def check_window(x: Value, **lists: Ints) -> None:
    """Each list must have a positive number for each spatial axis of `x`."""
    for name, numbers in lists.items():
        if len(numbers) != rank(x) - 2 or min(numbers, default=0) < 1:
            raise InvalidOpError(f"its {name} {list(numbers)} do not suit an input of rank {rank(x)}")


def explicit_pads(paddings: Ints, algorithm: str, count: int) -> list[int]:
    """ONNX's pads: all starts and then all ends. Paddle gives one size for each axis, or a pair for each."""
    if algorithm == "VALID":
        return [0] * 2 * count
    if len(paddings) == count:
        return [*paddings, *paddings]
    if len(paddings) != 2 * count:
        raise InvalidOpError(f"its paddings are {paddings}")
    return [*paddings[::2], *paddings[1::2]]


def same_pads(g: Builder, x: Value, kernel: Ints, strides: Ints) -> Value:
    """The pads of SAME, in ONNX's order. They are constants where they do not depend on an open size."""
    totals = []
    for axis, (taps, stride) in enumerate(zip(kernel, strides, strict=True), 2):
        if taps == 1 or stride == 1:
            totals.append(g.constant(taps - 1))
        else:
            last_start = g.op("Mod", g.op("Sub", g.size(x, axis), 1), stride)  # Counted from the last cell.
            totals.append(g.op("Max", g.op("Sub", taps - 1, last_start), 0))
    total = g.vector(*totals)
    before = g.op("Div", total, 2)
    return g.vector(before, g.op("Sub", total, before))


def suits_auto_pad(kernel: Ints, strides: Ints) -> bool:
    """With a stride longer than the window, ONNX's SAME crops the input, where Paddle's leaves it alone."""
    return all(taps >= stride for taps, stride in zip(kernel, strides, strict=True))
