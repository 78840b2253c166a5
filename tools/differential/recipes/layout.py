"""Calls that move elements without changing them."""

import math

from ..drawing import ANY_RANK, ANY_TYPE, FLOATS, NUMBERS, WITH_AXES, Draw, NoFitError, call, recipe


@recipe(6)
def reshape(d: Draw) -> str:
    x = d.operand(dtypes=ANY_TYPE)
    kept = d.between(0, x.rank)
    shape, left = [d.pick(0, size) for size in x.shape[:kept]], math.prod(x.shape[kept:])
    for _ in range(d.between(0, 2)):
        shape.append(d.pick(*(size for size in range(1, 8) if left % size == 0)))
        left //= shape[-1]
    if left != 1 or d.chance():
        shape.append(left)
    if shape and d.chance(0.6):
        shape[d.axis(len(shape))] = -1
    if d.chance(0.3):  # Sizes that come from the tensor itself, as they do in most heads.
        own = [
            f"P.shape({x})[{axis}]" if axis < kept and size >= 0 else str(size)
            for axis, size in enumerate(shape)
        ]
        return f"P.reshape({x}, [{', '.join(own)}])"
    return call("P.reshape", x, d.numbers(shape))


@recipe(3)
def transpose(d: Draw) -> str:
    x = d.operand(dtypes=ANY_TYPE)
    return d.pick(
        call("P.transpose", x, d.shuffled(range(x.rank))),
        call("P.transpose", x, [axis - x.rank * d.chance() for axis in d.shuffled(range(x.rank))]),
        call("P.moveaxis", x, d.axis(x.rank), d.axis(x.rank)),
        call("P.rot90", x, d.between(-1, 3)),
    )


@recipe(5)
def squeeze(d: Draw) -> str:
    x = d.operand(dtypes=ANY_TYPE)
    return call("P.squeeze", x, d.pick(None, d.axis(x.rank), d.axes(x.rank), d.axes(x.rank)))


@recipe(3)
def unsqueeze(d: Draw) -> str:
    x = d.operand(dtypes=ANY_TYPE)
    axes = [d.axis(x.rank + 1 + added) for added in range(d.between(1, 2))]
    return call("P.unsqueeze", x, d.pick(axes[0], axes))


@recipe(3)
def flatten(d: Draw) -> str:
    x = d.operand(dtypes=ANY_TYPE)
    return call("P.flatten", x, d.axis(x.rank), d.pick(-1, d.axis(x.rank)))


@recipe(4)
def concat(d: Draw) -> str:
    x = d.operand(WITH_AXES, ANY_TYPE)
    axis, parts = d.axis(x.rank), [x]
    for _ in range(d.between(0, 2)):
        shape = x.shape
        shape[axis] = d.between(0, 3)
        parts.append(d.tensor(shape, x.dtype))
    return call("P.concat", d.shuffled(parts), d.number(axis) if d.chance(0.3) else axis)


@recipe(2)
def stack(d: Draw) -> str:
    x = d.operand(dtypes=ANY_TYPE)
    others = [d.tensor(x.shape, x.dtype) for _ in range(d.between(0, 2))]
    return call("P.stack", d.shuffled([x, *others]), d.axis(x.rank + 1))


@recipe(4)
def split(d: Draw) -> str:
    x = d.operand(WITH_AXES, ANY_TYPE)
    axis = d.axis(x.rank)
    size = x.shape[axis]
    if d.chance(0.4):
        count = d.pick(*(count for count in range(1, 5) if size % count == 0))
        return d.pick(call("P.chunk", x, count, axis), call(d.pick("P.unbind", "P.unstack"), x, axis))
    cuts = [0, *sorted(d.several(d.between(0, 2), 0, size)), size]
    sections = [cuts[i + 1] - cuts[i] for i in range(len(cuts) - 1)]
    if d.chance():
        sections[d.axis(len(sections))] = -1
    return call("P.split", x, [d.number(each) for each in sections] if d.chance(0.4) else sections, axis)


@recipe(4)
def expand(d: Draw) -> str:
    x = d.operand(dtypes=ANY_TYPE)
    added = d.shape(d.between(0, 1))
    shape = [d.between(0, 4) if size == 1 else size for size in x.shape]
    if d.chance(0.25):
        return call("P.expand_as", x, d.tensor(added + shape, x.dtype))
    if d.chance(0.15):
        return call("P.broadcast_tensors", [x, d.tensor(d.broadcastable(added + shape), x.dtype)])
    return call("P.expand", x, d.numbers(added + [-1 if d.chance(0.3) else size for size in shape]))


@recipe(3)
def tile(d: Draw) -> str:
    x = d.operand(dtypes=ANY_TYPE)
    return call("P.tile", x, d.numbers([d.pick(1, 1, 2, 3) for _ in range(d.pick(x.rank, *ANY_RANK))]))


@recipe(1)
def meshgrid(d: Draw) -> str:
    x = d.operand((0, 1, 1, 1), NUMBERS)
    return call("P.meshgrid", x, *(d.tensor(d.shape(1), x.dtype) for _ in range(d.between(1, 2))))


@recipe(3)
def flip_and_roll(d: Draw) -> str:
    x = d.operand(WITH_AXES, ANY_TYPE)
    axes = d.axes(x.rank)
    if d.chance(0.4):
        return call("P.flip", x, axes)
    if d.chance(0.3):
        return call("P.roll", x, d.between(-9, 9))
    return call("P.roll", x, d.numbers(d.several(len(axes), -9, 9)), axes)


@recipe(3)
def diagonals(d: Draw) -> str:
    x, offset = d.operand(WITH_AXES, ANY_TYPE), d.between(-3, 3)
    return d.pick(
        call(d.pick("P.tril", "P.triu"), x, offset),
        call(d.pick("P.diagonal", "P.trace"), x, offset, d.axis(x.rank), d.axis(x.rank)),
        call("P.diag", x, offset, d.pick(0, 2)),
        call("P.diag_embed", x, offset),
    )


@recipe(6)
def pad(d: Draw) -> str:
    x = d.operand((1, 2, 3, 4, 4, 4, 5), NUMBERS)
    if x.rank < 3 or d.chance(0.3):
        return call("F.pad", x, d.several(2 * x.rank, 0, 2), value=d.pick(0.0, 2.0, -1.5))
    mode = d.pick("constant", "constant", "reflect", "replicate", "circular")
    layout = d.pick(*{3: ("NCL", "NLC"), 4: ("NCHW", "NCHW", "NHWC"), 5: ("NCDHW", "NDHWC")}[x.rank])
    if mode != "constant" and not x.array.size:
        raise NoFitError
    sizes = d.several(2 * (x.rank - 2), 0, d.pick(1, 2, 4))
    pads = d.given(sizes, "int32", fixed=[0]) if d.chance(0.25) else sizes
    return call("F.pad", x, pads, mode, d.pick(0.0, 2.0), layout)


@recipe(3)
def shuffle_pixels(d: Draw) -> str:
    layout, factor = d.pick("NCHW", "NCHW", "NHWC"), d.between(1, 3)
    name = d.pick("pixel_shuffle", "pixel_unshuffle", "channel_shuffle")
    growth = {"pixel_shuffle": (factor**2, 1), "pixel_unshuffle": (1, factor), "channel_shuffle": (factor, 1)}
    channels, extent = d.between(1, 3) * growth[name][0], [size * growth[name][1] for size in d.shape(2)]
    shape = [d.between(1, 2), channels, *extent] if layout == "NCHW" else [d.between(1, 2), *extent, channels]
    fixed = [1, 2, 3] if name == "pixel_unshuffle" else [layout.index("C")]
    return call(f"F.{name}", d.tensor(shape, d.pick(*FLOATS), fixed=fixed), factor, layout)
