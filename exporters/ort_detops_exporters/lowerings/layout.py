"""Ops that move elements without changing them."""

from __future__ import annotations

import functools

import numpy as np

from ort_detops.graph import Value

from ..builder import END, Builder, Dim, axis_of, data, dims, dtype, product, rank, sizes, with_dims
from ..errors import InvalidOpError, UnsupportedError
from ..limits import MAX_RANK
from ..registry import Ints, Scalar, Vector, lowers
from .elementwise import same_type
from .windows import channels_first


@lowers("reshape reshape2", "X -> Out", pir="reshape: X shape", renames="ShapeTensor=shape Shape=shape")
def reshape(g: Builder, x: Value, *, shape: Vector) -> Value:
    shape = g.result_shape(shape)
    result = _reshape_maybe_empty(g, x, shape) if _zeros_need_care(g, x, shape) else g.reshape(x, shape)
    # Paddle keeps the LoD if the rows stay. Where that can't be told now, the op that uses it checks the sum.
    is_open = dims(result)[:1] == [None] and None in sizes(x)[1:] + sizes(result)[1:]
    if is_open and (counts := g.counts(x)) is not None and g.declared[0].has_lod:
        return g.mark_ragged(g.with_rows(result, g.unique_name("rows")), counts)
    return result


def _zeros_need_care(g: Builder, x: Value, shape: Value) -> bool:
    """Whether `x` may be empty, and ONNX would then read `shape` in another way than Paddle."""
    wanted = g.known(shape)
    if g.saved_by < "2.5":
        return False
    if 0 in sizes(x):
        return True
    if None not in sizes(x):
        return False
    # Where one number is open, -1 can stand in for it. Paddle 2 refuses -1 beside an empty axis.
    has_several = wanted.count(None) > 1 or (None in wanted and 0 in wanted)
    if has_several or g.saved_by < "3":
        return has_several
    if -1 in wanted:
        return None in wanted or _copies_open_sizes(x, wanted)
    return 0 in wanted and not all(_are_open_sizes_copied(x, wanted))


def _copies_open_sizes(x: Value, wanted: list[int | None]) -> bool:
    """Whether `wanted` copies an open size, and leaves another one to its -1."""
    is_copied = _are_open_sizes_copied(x, wanted)
    return any(is_copied) and not all(is_copied)


def _are_open_sizes_copied(x: Value, wanted: list[int | None]) -> list[bool]:
    return [index < len(wanted) and wanted[index] == 0 for index, size in enumerate(sizes(x)) if size is None]


def _reshape_maybe_empty(g: Builder, x: Value, shape: Value) -> Value:
    """For an empty tensor, 0 is a size and not a copy, and -1 takes what is left of the other sizes.

    Paddle 2.6 still copies, wherever that leaves the result empty.
    """
    wanted, old = g.known(shape), g.shape(x)
    is_empty = g.op("Equal", g.op("ReduceProd", old), 0) if 0 not in sizes(x) else g.constant([True])
    copies = g.slice(g.vector(old, [0] * len(wanted)), [0], [0], [len(wanted)])
    copied = g.where(g.op("Equal", shape, 0), copies, shape)
    zero_is_a_size = is_empty
    if "2.6" <= g.saved_by < "3":
        zero_is_a_size = g.op("And", is_empty, g.op("Greater", g.op("ReduceProd", copied), 0))
    new = g.where(zero_is_a_size, shape, copied)
    if None in wanted or -1 in wanted:
        keeps_a_zero = g.cast(g.op("Equal", g.op("ReduceProd", new), 0), np.int64)
        have, taken = (
            g.op("ReduceProd", g.op("Max", old, keeps_a_zero)),
            g.op("ReduceProd", g.op("Max", new, 1)),
        )
        new = g.where(g.op("Equal", new, -1), g.op("Div", have, taken), new)
    found = (
        dims(g.reshape(x, shape)) if 0 not in sizes(x) else [None if size == -1 else size for size in wanted]
    )
    if None not in wanted and -1 not in wanted and None in sizes(x):  # Each 0 may be a size or a copy.
        found = [size or None for size in wanted]
    return with_dims(g.op("Reshape", x, new, allowzero=1), found)


@lowers("transpose transpose2", "X -> Out", pir="transpose", renames="axis=perm", ignores="data_format")
def transpose(g: Builder, x: Value, *, perm: Ints) -> Value:
    order = [axis_of(axis, rank(x)) for axis in perm]
    if sorted(order) != list(range(rank(x))):
        raise InvalidOpError(f"{list(perm)} is no order of {rank(x)} axes")
    return g.transpose(x, order)


@lowers("squeeze squeeze2", "X -> Out", pir="squeeze: X axes")
def squeeze(g: Builder, x: Value, *, axes: Ints = ()) -> Value:
    """Paddle skips an axis whose size is not 1. Where the size is open, the declared ranks give a guess."""
    listed = sorted({axis_of(axis, rank(x)) for axis in axes} or range(rank(x))) if rank(x) else []
    before, after = g.declared_operand.shape, g.declared[0].shape
    declared_ones = [axis for axis in listed if before and len(before) == rank(x) and before[axis] == 1]
    likely = [
        axis for axis in listed if sizes(x)[axis] == 1 or (sizes(x)[axis] is None and axis in declared_ones)
    ]
    others = [axis for axis in listed if axis not in likely]
    drops_more = after is None or len(after) < rank(x) - len(likely)
    # Older releases declare that they keep an open size, even where it is listed because it is always 1.
    guess = drops_more or (g.saved_by < "2.5" and bool(axes) and 0 not in others)
    # A declared 1 is a guess too: Paddle's formulas for sizes can turn an open -1 into 1.
    return g.squeeze(x, *(axis for axis in listed if g.is_one(x, axis, guess=guess or axis in likely)))


@lowers(
    "unsqueeze unsqueeze2", "X -> Out", pir="unsqueeze: X axes", renames="AxesTensorList=axes AxesTensor=axes"
)
def unsqueeze(g: Builder, x: Value, *, axes: Ints) -> Value:
    """Each axis counts in the shape that the ones before it have made."""
    is_new = [False] * rank(x)
    for axis in axes[: MAX_RANK + 1]:
        is_new.insert(axis_of(axis, len(is_new) + 1), True)
    return g.unsqueeze(x, *(axis for axis, new in enumerate(is_new) if new))


@lowers("flatten flatten2", "X -> Out")
def flatten_to_matrix(g: Builder, x: Value, *, axis: int = 1) -> Value:
    return g.merge_axes(g.merge_axes(x, axis, rank(x)), 0, axis)


@lowers("flatten_contiguous_range", "X -> Out", pir="flatten")
def flatten(g: Builder, x: Value, *, start_axis: int = 1, stop_axis: int = 1) -> Value:
    if rank(x) == 0:
        return g.unsqueeze(x, 0)
    return g.merge_axes(x, axis_of(start_axis, rank(x)), axis_of(stop_axis, rank(x)) + 1)


@lowers("concat", "X* -> Out", pir="concat: X axis", renames="AxisTensor=axis")
def concat(g: Builder, xs: list[Value], *, axis: int = 0) -> Value:
    xs = [x for x in xs if sizes(x) != [0]] or xs[:1]
    xs = same_type(g, *(x if rank(x) else g.unsqueeze(x, 0) for x in xs))
    return g.concat(xs, axis_of(axis, rank(xs[0])))


@lowers("stack", "X* -> Y", pir="stack")
def stack(g: Builder, xs: list[Value], *, axis: int = 0) -> Value:
    if min(map(rank, xs)) == 0:  # PIR builds its lists of sizes from a mix of scalars and [1].
        xs = [g.reshape(x, []) for x in xs]
    axis = axis_of(axis, rank(xs[0]) + 1)
    return g.concat([g.unsqueeze(x, axis) for x in same_type(g, *xs)], axis)


@lowers("", "X -> Out*", pir="split_with_num: X axis")
@lowers(
    "split", "X -> Out*", pir="split: X sections axis", renames="AxisTensor=axis SectionsTensorList=sections"
)
def split(
    g: Builder, x: Value, *, axis: int = 0, num: int = 0, sections: Vector | None = None
) -> list[Value]:
    axis, count = axis_of(axis, rank(x)), len(g.declared)
    if sections is None or sizes(sections) == [0]:
        sections = g.expand(g.op("Div", g.size(x, axis), num), [count])
    elif None in g.known(sections) or -1 in g.known(sections):
        sections = _with_the_rest(g, sections, g.size(x, axis))
    if data(x) is not None and (known := data(sections)) is not None:
        return [g.slice(x, [axis], [end - n], [end]) for n, end in zip(known, np.cumsum(known), strict=True)]
    parts = g.ops("Split", x, sections, outputs=count, axis=axis)
    return [
        with_dims(part, [*dims(x)[:axis], length, *dims(x)[axis + 1 :]])
        for part, length in zip(parts, g.known(sections), strict=True)
    ]


def _with_the_rest(g: Builder, sections: Value, size: Value) -> Value:
    """Replace a section of -1 with what the others leave. Sections that are known stay so."""
    rest = g.op("Sub", size, g.op("Add", g.op("ReduceSum", sections, keepdims=0), 1))
    lengths = []
    for position, known in enumerate(g.known(sections)):
        length = g.op("Gather", sections, position)
        lengths.append(g.where(g.op("Equal", length, -1), rest, length) if known in (None, -1) else length)
    return g.vector(*lengths)


@lowers("unbind", "X -> Out*", pir="unbind")
@lowers("unstack", "X -> Y*", pir="unstack", ignores="num")
def unstack(g: Builder, x: Value, *, axis: int = 0) -> list[Value]:
    return [g.op("Gather", x, index, axis=axis) for index in range(len(g.declared))]


@lowers("expand_v2", "X -> Out", pir="expand: X shape", renames="Shape=shape expand_shapes_tensor=shape")
def expand(g: Builder, x: Value, *, shape: Vector) -> Value:
    """Paddle keeps a dimension with -1, and ONNX with 1."""
    shape = g.result_shape(shape)
    wanted = g.known(shape)
    if len(wanted) < rank(x):
        raise InvalidOpError(f"its shape has {len(wanted)} sizes, for an input of rank {rank(x)}")
    if None not in wanted:
        return g.expand(x, g.op("Abs", shape))
    old: list[Dim] = [1] * (len(wanted) - rank(x)) + dims(x)
    found = [dim if new == -1 else new for dim, new in zip(old, wanted, strict=True)]
    return with_dims(g.expand(x, g.op("Abs", shape)), found)


@lowers("expand_as_v2", "X Y? -> Out", pir="expand_as", renames="target_tensor=Y")
def expand_as(g: Builder, x: Value, y: Value | None, *, target_shape: Vector | None = None) -> Value:
    return g.expand_like(x, y) if y is not None else expand(g, x, shape=g.vector(target_shape or ()))


@lowers("expand", "X -> Out", renames="ExpandTimes=times expand_times_tensor=times expand_times=times")
@lowers(
    "tile",
    "X -> Out",
    pir="tile: X times",
    renames="RepeatTimes=times repeat_times_tensor=times repeat_times=times",
)
def tile(g: Builder, x: Value, *, times: Vector) -> Value:
    missing = len(g.known(times)) - rank(x)
    x, times = g.unsqueeze(x, *range(missing)), g.vector([1] * -missing, times)
    pairs = list(zip(dims(x), g.known(times), strict=True))
    if all(count == 1 or size == 1 for size, count in pairs):
        return g.expand(x, times)
    found = [size if count == 1 else product([size, count]) for size, count in pairs]
    return with_dims(g.op("Tile", x, times), found)


@lowers("expand_as", "X target_tensor -> Out")
def tile_as(g: Builder, x: Value, target: Value) -> Value:
    return with_dims(tile(g, x, times=g.op("Div", g.shape(target), g.shape(x))), dims(target))


@lowers("broadcast_tensors", "X* -> Out*", pir="broadcast_tensors")
def broadcast_tensors(g: Builder, xs: list[Value]) -> list[Value]:
    whole = functools.reduce(lambda x, other: g.expand(x, g.shape(other)), xs)
    return [g.expand(x, g.shape(whole)) for x in xs]


@lowers("meshgrid", "X* -> Out*", pir="meshgrid")
def meshgrid(g: Builder, xs: list[Value]) -> list[Value]:
    shape = g.vector(*(g.shape(g.reshape(x, [-1])) for x in xs))
    return [g.expand(g.along(x, axis, len(xs)), shape) for axis, x in enumerate(xs)]


@lowers("flip reverse", "X -> Out", pir="flip", renames="dims=axis")
def flip(g: Builder, x: Value, *, axis: Ints) -> Value:
    return g.slice(x, axis, [-1] * len(axis), [-END] * len(axis), [-1] * len(axis))


@lowers("roll", "X -> Out", pir="roll: X shifts", renames="ShiftsTensor=shifts dims=axis")
def roll(g: Builder, x: Value, *, shifts: Vector, axis: Ints = ()) -> Value:
    if not axis:
        flat = roll(g, g.reshape(x, [-1]), shifts=shifts, axis=[0])
        return with_dims(g.op("Reshape", flat, g.shape(x), allowzero=1), dims(x))
    for position, each in enumerate(axis):
        cut = g.op("Mod", g.op("Neg", g.op("Gather", shifts, position)), g.op("Max", g.size(x, each), 1))
        x = with_dims(g.concat([g.slice(x, [each], cut, [END]), g.slice(x, [each], [0], cut)], each), dims(x))
    return x


@lowers("tril_triu", "X -> Out")
def triangle(g: Builder, x: Value, *, diagonal: int = 0, lower: bool = False) -> Value:
    return g.op("Trilu", x, diagonal, upper=int(not lower))


@lowers("", "X -> Out", pir="tril")
def tril(g: Builder, x: Value, *, diagonal: int = 0) -> Value:
    return triangle(g, x, diagonal=diagonal, lower=True)


lowers("", "X -> Out", pir="triu")(triangle)


def _pad(g: Builder, x: Value, pairs: Value, mode: str, value: Scalar) -> Value:
    """`pairs` has the start and the end of each axis in turn."""
    pairs = g.with_length(pairs, 2 * rank(x))
    if mode == "circular":
        for axis in range(rank(x)):
            if g.known(pairs)[2 * axis : 2 * axis + 2] != [0, 0]:
                start, end = (g.op("Gather", pairs, 2 * axis + side) for side in (0, 1))
                cells = with_dims(
                    g.op("Range", g.op("Neg", start), g.op("Add", g.size(x, axis), end), 1), [None]
                )
                x = g.op("Gather", x, g.op("Mod", cells, g.size(x, axis)), axis=axis)
        return x
    onnx_mode = {"constant": "constant", "reflect": "reflect", "edge": "edge", "replicate": "edge"}.get(mode)
    if onnx_mode is None:
        raise UnsupportedError(f"{mode} padding is not supported")
    known = g.known(pairs)
    found = dims(x)
    for axis, (size, before, after) in enumerate(zip(sizes(x), known[::2], known[1::2], strict=True)):
        if (before, after) != (0, 0):
            found[axis] = None if size is None or before is None or after is None else size + before + after
    if set(known) == {0}:
        return x
    pads = g.op("Gather", pairs, [*range(0, len(known), 2), *range(1, len(known), 2)])
    return with_dims(g.op("Pad", x, pads, g.scalar(value, dtype(x)), mode=onnx_mode), found)


@lowers("pad", "X -> Out", pir="pad: X pad_value")
def pad(g: Builder, x: Value, *, paddings: Vector, pad_value: Scalar = 0.0) -> Value:
    return _pad(g, x, paddings, "constant", pad_value)


@lowers("pad2d", "X -> Out", renames="Paddings=paddings")
def pad2d(
    g: Builder,
    x: Value,
    *,
    paddings: Vector,
    mode: str = "constant",
    pad_value: float = 0.0,
    data_format: str = "NCHW",
) -> Value:
    before, after = (2, 2) if data_format.endswith("C") else (4, 0)
    return _pad(g, x, g.vector([0] * before, paddings, [0] * after), mode, pad_value)


@lowers("pad3d", "X -> Out", pir="pad3d: X paddings", renames="Paddings=paddings value=pad_value")
def pad3d(
    g: Builder,
    x: Value,
    *,
    paddings: Vector,
    mode: str = "constant",
    pad_value: float = 0.0,
    data_format: str = "NCDHW",
) -> Value:
    outermost_first = g.op("Gather", paddings, [4, 5, 2, 3, 0, 1])
    # Paddle pads an image as a volume of depth 1. ONNX Runtime can fuse only the padding of an image.
    depth = 1 if data_format.endswith("C") else 2
    if sizes(x)[depth] == 1 and g.known(outermost_first)[:2] == [0, 0]:
        image, rest = g.squeeze(x, depth), g.slice(outermost_first, [0], [2], [6])
        return g.unsqueeze(
            pad2d(g, image, paddings=rest, mode=mode, pad_value=pad_value, data_format=data_format), depth
        )
    return pad2d(g, x, paddings=outermost_first, mode=mode, pad_value=pad_value, data_format=data_format)


@lowers("pad_constant_like", "X Y -> Out")
def pad_constant_like(g: Builder, x: Value, y: Value, *, pad_value: float = 0.0) -> Value:
    pads = g.vector([0] * rank(x), g.op("Sub", g.shape(x), g.shape(y)))
    return with_dims(g.op("Pad", y, pads, pad_value), dims(x))


@lowers("pixel_shuffle", "X -> Out", pir="pixel_shuffle")
def pixel_shuffle(g: Builder, x: Value, *, upscale_factor: int = 1, data_format: str = "NCHW") -> Value:
    return channels_first(
        g, x, data_format, lambda x: g.op("DepthToSpace", x, blocksize=upscale_factor, mode="CRD")
    )


@lowers("pixel_unshuffle", "X -> Out", pir="pixel_unshuffle")
def pixel_unshuffle(g: Builder, x: Value, *, downscale_factor: int = 1, data_format: str = "NCHW") -> Value:
    def emit(x: Value) -> Value:
        return channel_shuffle(
            g, g.op("SpaceToDepth", x, blocksize=downscale_factor), groups=downscale_factor**2
        )

    return channels_first(g, x, data_format, emit)


@lowers("space_to_depth", "X -> Out")
def darknet_reorg(g: Builder, x: Value, *, blocksize: int = 2) -> Value:
    """Despite its name, it spreads channels over space, and then reads the result in the opposite shape."""
    factors = [1, blocksize**2, 1, 1], [1, 1, blocksize, blocksize]
    shape = g.op("Div", g.op("Mul", g.shape(x), factors[0]), factors[1])
    return g.reshape(g.op("DepthToSpace", x, blocksize=blocksize, mode="DCR"), shape)


@lowers("shuffle_channel channel_shuffle", "X -> Out", pir="channel_shuffle", renames="group=groups")
def channel_shuffle(g: Builder, x: Value, *, groups: int = 1, data_format: str = "NCHW") -> Value:
    axis = -1 if data_format.endswith("C") else 1
    order = g.transpose(g.reshape(g.arange(g.size(x, axis)), [groups, -1]), [1, 0])
    return g.op("Gather", x, g.reshape(order, [-1]), axis=axis)
