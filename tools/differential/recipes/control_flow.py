"""Python's branches, loops and lists, which `paddle.jit.to_static` turns into ops."""

from ..drawing import NUMBERS, WITH_AXES, Draw, Tensor, recipe


def _condition(d: Draw, x: Tensor) -> str:
    flag = d.given(d.pick(True, False, [True], [False]), fixed=[0])
    return d.pick(f"{x}.sum() > 0", f"P.shape({x})[0] > 2", f"({x} > 1).any()", f"{flag}", f"not {flag}")


def _change(d: Draw, name: str) -> str:
    """An expression of the same rank and type, but perhaps of another size."""
    return d.pick(
        "{0} * 2", "{0} - 1", "{0}[:1]", "P.concat([{0}, {0}])", "P.flip({0}, 0)", "{0}[1:]"
    ).format(name)


@recipe(3)
def branch(d: Draw) -> str:
    x = d.operand(WITH_AXES, NUMBERS, empty=False)
    lines = [f"y = {x}", f"if {_condition(d, x)}:", f"    y = {_change(d, 'y')}"]
    if d.chance(0.3):
        lines += [f"elif {_condition(d, x)}:", f"    y = P.zeros([0] + {x.shape[1:]}, {x.dtype!r})"]
    if d.chance():
        lines += ["else:", f"    y = {_change(d, 'y')}"]
    return "\n".join([*lines, "y"])


@recipe(3)
def loop(d: Draw) -> str:
    x = d.operand(WITH_AXES, NUMBERS, empty=False)
    turns = d.given(d.between(0, 3), d.pick("int32", "int64"))
    lines = [f"y = {x}", f"for i in range({turns}):", f"    y = {_change(d, 'y')}"]
    if d.chance():
        lines += [
            f"    if i == {d.between(0, 2)}:",
            f"        {d.pick('break', 'continue')}",
            "    y = y + 1",
        ]
    return "\n".join([*lines, "y"])


@recipe(3)
def loop_over_images(d: Draw) -> str:
    """As the heads of R-CNNs do."""
    x = d.operand(WITH_AXES, NUMBERS, empty=False)
    cuts = [0, *sorted(d.several(d.between(0, 2), 0, x.shape[0])), x.shape[0]]
    counts = d.given([cuts[i + 1] - cuts[i] for i in range(len(cuts) - 1)], d.pick("int32", "int64"))
    count = d.pick(f"{counts}[i]", f"{counts}[i:i + 1]")
    part = d.pick(
        f"{x}[start:start + count]",
        f"{x}[start:start + count] * 2",
        f"P.expand({x}[:1], [count + 1] + {x.shape[1:]})",
    )
    return "\n".join(
        [
            "parts, start = [], 0",
            f"for i in range(P.shape({counts})[0]):",
            f"    count = {count}",
            f"    parts.append({part})",
            "    start += count",
            d.pick("P.concat(parts)", "P.concat(parts)", "parts[0]", "parts[-1]"),
        ]
    )
