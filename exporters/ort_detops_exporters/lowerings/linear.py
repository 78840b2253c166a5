"""Matrix products, and the losses that SSD's training graph uses."""

from __future__ import annotations

import re

import numpy as np

from ort_detops.graph import Value

from ..builder import END, Builder, Dim, axis_of, dims, dtype, rank, sizes, with_dims
from ..errors import InvalidOpError, UnsupportedError
from ..loops import repeat
from ..registry import lowers
from .activations import relu

_FIRST_AXIS_OF_THREE = 9  # What `cross` saves when it is given no axis.
_EINSUM_TERM = re.compile(r"[a-zA-Z]{0,9}(\.\.\.[a-zA-Z]{0,9})?")


def _swap_last(g: Builder, x: Value, wanted: bool) -> Value:
    return g.transpose(x, [*range(rank(x) - 2), rank(x) - 1, rank(x) - 2]) if wanted and rank(x) > 1 else x


@lowers(
    "matmul matmul_v2 bmm mv",
    "X Y -> Out",
    pir="matmul bmm mv",
    renames="Vec=Y transpose_X=transpose_x transpose_Y=transpose_y trans_x=transpose_x trans_y=transpose_y",
)
def matmul(
    g: Builder,
    x: Value,
    y: Value,
    *,
    transpose_x: bool = False,
    transpose_y: bool = False,
    alpha: float = 1.0,
    head_number: int = 1,
) -> Value:
    if head_number != 1:
        raise UnsupportedError(f"its head_number is {head_number}")
    x, y = _swap_last(g, x, transpose_x), _swap_last(g, y, transpose_y)
    # With a vector, ONNX Runtime multiplies row by row, and is wrong if it has fused a Transpose before it.
    if rank(y) == 1 < rank(x):
        result = g.squeeze(g.op("MatMul", x, g.unsqueeze(y, 1)), rank(x) - 1)
    elif rank(x) == 1 < rank(y):
        result = g.squeeze(g.op("MatMul", g.unsqueeze(x, 0), y), rank(y) - 2)
    else:
        result = g.op("MatMul", x, y)
    return result if alpha == 1 else g.op("Mul", result, alpha)


@lowers("mul", "X Y -> Out")
def mul(g: Builder, x: Value, y: Value, *, x_num_col_dims: int = 1, y_num_col_dims: int = 1) -> Value:
    matrix = g.merge_axes(g.merge_axes(y, y_num_col_dims, rank(y)), 0, y_num_col_dims)
    result = g.op("MatMul", g.merge_axes(x, x_num_col_dims, rank(x)), matrix)
    if rank(y) - y_num_col_dims == 1:
        return result
    return g.reshape(result, g.vector([0] * x_num_col_dims, g.shape(y, y_num_col_dims)))


@lowers("fc", "Input W Bias? -> Out")
def fully_connected(
    g: Builder,
    x: Value,
    weight: Value,
    bias: Value | None,
    *,
    in_num_col_dims: int = 1,
    activation_type: str = "",
) -> Value:
    if activation_type not in ("", "relu"):
        raise UnsupportedError(f"its activation_type is {activation_type!r}")
    result = linear(g, g.merge_axes(x, in_num_col_dims, rank(x)), weight, bias)
    return relu(g, result) if activation_type else result


@lowers("", "X Weight Bias? -> Out", pir="linear_v2")
def linear(
    g: Builder, x: Value, weight: Value, bias: Value | None, *, transpose_weight: bool = False
) -> Value:
    result = matmul(g, x, weight, transpose_y=transpose_weight)
    return result if bias is None else g.op("Add", result, g.reshape(bias, [-1]))


@lowers("addmm", "Input X Y -> Out", pir="addmm", renames="Alpha=alpha Beta=beta")
def addmm(g: Builder, bias: Value, x: Value, y: Value, *, alpha: float = 1.0, beta: float = 1.0) -> Value:
    return g.op("Gemm", x, y, bias, alpha=alpha, beta=beta)


@lowers("dot", "X Y -> Out", pir="dot")
def dot(g: Builder, x: Value, y: Value) -> Value:
    keeps_axis = g.declares_same_rank()  # As it did before Paddle 2.5.
    return g.op("ReduceSum", g.op("Mul", x, y), [-1], keepdims=int(keeps_axis))


@lowers("einsum", "Operands* -> Out", pir="einsum")
def einsum(g: Builder, operands: list[Value], *, equation: str) -> Value:
    terms, arrow, result = equation.replace(" ", "").partition("->")
    if not arrow or not all(_EINSUM_TERM.fullmatch(term) for term in [*terms.split(","), result]):
        raise UnsupportedError(f"its equation is {equation!r:.80}")
    found: dict[str, Dim] = {}
    spread: list[Dim] = []
    for term, operand in zip(terms.split(","), operands, strict=True):
        head, _, tail = term.partition("...")
        shape = dims(operand)
        spread = max(spread, shape[len(head) : len(shape) - len(tail)], key=len)
        for label, size in zip(
            head + tail, shape[: len(head)] + shape[len(shape) - len(tail) :], strict=True
        ):
            found[label] = size if found.get(label) in (None, 1) else found[label]
    head, dots, tail = result.partition("...")
    value = g.op("Einsum", *operands, equation=terms + arrow + result)
    middle: list[Dim] = [None] * len(spread) if dots else []
    return with_dims(value, [*(found[label] for label in head), *middle, *(found[label] for label in tail)])


@lowers("determinant", "Input -> Out", pir="det")
def determinant(g: Builder, x: Value) -> Value:
    return g.op("Det", x)


@lowers("inverse", "Input -> Output", pir="inverse")
def inverse(g: Builder, x: Value) -> Value:
    """Gauss-Jordan elimination with row pivoting, in float64, on each matrix with the identity beside it."""
    if rank(x) < 2:
        raise InvalidOpError(f"its input has rank {rank(x)}")
    size = g.size(x, -1)
    rows = g.unsqueeze(g.arange(size), 1)
    identity = g.expand_like(g.cast(g.op("Equal", rows, g.arange(size)), np.float64), x)

    def eliminate(g: Builder, column: Value, matrix: Value) -> Value:
        def row_where(is_chosen: Value) -> Value:
            return g.op("ReduceSum", g.where(is_chosen, matrix, 0), [-2])

        def entries(of: Value) -> Value:
            return g.op("Gather", of, g.vector(column), axis=-1)

        candidates = g.where(g.op("Less", rows, column), -1, g.op("Abs", entries(matrix)))
        is_pivot = g.op("Equal", rows, g.op("ArgMax", candidates, axis=-2))
        is_current = g.op("Equal", rows, column)
        pivot = row_where(is_pivot)
        pivot = g.op("Div", pivot, entries(pivot))
        swapped = g.where(is_pivot, row_where(is_current), matrix)
        return g.where(is_current, pivot, g.op("Sub", swapped, g.op("Mul", entries(swapped), pivot)))

    reduced = repeat(g, size, g.concat([g.cast(x, np.float64), identity], -1), eliminate)
    return with_dims(g.cast(g.slice(reduced, [-1], size, [END]), dtype(x)), dims(x))


@lowers("softmax_with_cross_entropy", "Logits Label -> Softmax Loss", ignores="numeric_stable_mode")
def softmax_with_cross_entropy(
    g: Builder,
    logits: Value,
    label: Value,
    *,
    soft_label: bool = False,
    ignore_index: int = -100,
    axis: int = -1,
    use_softmax: bool = True,
) -> tuple[Value, Value]:
    if not use_softmax:
        raise UnsupportedError("use_softmax=False is not supported")
    axis = axis_of(axis, rank(logits))
    surprise = g.op("Neg", g.op("LogSoftmax", logits, axis=axis))
    if soft_label:
        loss = g.op("ReduceSum", g.op("Mul", surprise, label), [axis])
    else:
        label = g.cast(label, np.int64)
        is_ignored = g.op("Equal", label, ignore_index)
        loss = g.where(
            is_ignored, 0, g.op("GatherElements", surprise, g.where(is_ignored, 0, label), axis=axis)
        )
    return g.op("Softmax", logits, axis=axis), loss


@lowers("smooth_l1_loss", "X Y InsideWeight? OutsideWeight? -> Out Diff")
def smooth_l1_loss(
    g: Builder, x: Value, y: Value, inside: Value | None, outside: Value | None, *, sigma: float = 1.0
) -> tuple[Value, Value]:
    difference = g.op("Sub", x, y) if inside is None else g.op("Mul", g.op("Sub", x, y), inside)
    distance, knee = g.op("Abs", difference), 1 / sigma**2
    curved = g.op("Mul", g.op("Mul", distance, distance), 0.5 / knee)
    loss = g.where(g.op("Less", distance, knee), curved, g.op("Sub", distance, 0.5 * knee))
    loss = loss if outside is None else g.op("Mul", loss, outside)
    return g.op("ReduceSum", g.merge_axes(loss, 1, rank(loss)), [1]), difference


@lowers("cross", "X Y -> Out", pir="cross", renames="dim=axis")
def cross(g: Builder, x: Value, y: Value, *, axis: int = _FIRST_AXIS_OF_THREE) -> Value:
    if axis == _FIRST_AXIS_OF_THREE:
        axis = next((index for index, size in enumerate(sizes(x)) if size in (3, None)), 0)
        if sizes(x)[axis : axis + 1] != [3]:
            raise UnsupportedError("its axis depends on a size that is not known at export time")

    def term(first: list[int], second: list[int]) -> Value:
        return g.op("Mul", g.op("Gather", x, first, axis=axis), g.op("Gather", y, second, axis=axis))

    return g.op("Sub", term([1, 2, 0], [2, 0, 1]), term([2, 0, 1], [1, 2, 0]))


@lowers("kron", "X Y -> Out", pir="kron")
def kronecker_product(g: Builder, x: Value, y: Value) -> Value:
    count = max(rank(x), rank(y))
    x, y = (g.unsqueeze(each, *range(count - rank(each))) for each in (x, y))
    products = g.op("Mul", g.unsqueeze(x, *range(1, 2 * count, 2)), g.unsqueeze(y, *range(0, 2 * count, 2)))
    for axis in range(count):
        products = g.merge_axes(products, axis, axis + 2)
    return products
