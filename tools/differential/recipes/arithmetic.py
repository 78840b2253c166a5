"""Functions of single elements, matrix products, and new tensors."""

import numpy as np

from ..drawing import ANY_RANK, ANY_TYPE, FLOATS, INTEGERS, NUMBERS, Draw, NoFitError, Tensor, call, recipe

_UNARY = """abs erf exp log reciprocal sign sqrt cos sin tan acos asin atan cosh sinh tanh acosh asinh atanh
floor ceil trunc round square rsqrt log2 log10 log1p expm1 isnan isinf isfinite neg frac nan_to_num rad2deg
deg2rad logical_not"""
_ACTIVATIONS = "relu relu6 sigmoid softsign log_sigmoid tanhshrink hardswish swish silu mish selu"
_COMPARISONS = "equal not_equal less_than less_equal greater_than greater_equal"


def _partner(d: Draw, x: Tensor, dtype: str | None = None) -> Tensor:
    """A tensor that broadcasts with `x`."""
    shape = d.broadcastable(x.shape)
    if d.chance(0.2):
        new_axis = [2] if x.rank == len(shape) < 4 else []
        shape = new_axis + [3 if size == 1 else size for size in x.shape]
    return d.tensor(shape, dtype or x.dtype)


def _without_zeros(d: Draw, x: Tensor) -> Tensor:
    values = d.values(d.broadcastable(x.shape), x.dtype)
    return d.given(np.where(values == 0, 3, values), x.dtype)


@recipe(12)
def unary(d: Draw) -> str:
    x = d.with_specials(d.operand(dtypes=FLOATS if d.chance(0.75) else ANY_TYPE))
    name = d.pick(*_UNARY.split())
    if name.endswith("sqrt") and np.isinf(x.array).any():
        raise NoFitError  # Paddle's vector loop and its scalar one disagree.
    return call(f"P.{name}", x)


@recipe(5)
def activation(d: Draw) -> str:
    return call(f"F.{d.pick(*_ACTIVATIONS.split())}", d.operand())


@recipe(7)
def activation_with_attributes(d: Draw) -> str:
    x, positive = d.operand(), d.pick(0.1, 0.5, 1.0, 2.0)
    return d.pick(
        call("F.leaky_relu", x, d.real()),
        call("F.elu", x, d.real()),
        call("F.celu", x, d.pick(positive, -positive)),
        call("F.selu", x, 1 + positive, positive),
        call("F.hardtanh", x, -positive, d.pick(0.0, 1.0, 6.0)),
        call("F.hardsigmoid", x, d.pick(0.2, 0.1666667, 1.0), d.pick(0.5, 0.0)),
        call("F.softplus", x, positive, d.pick(20, 1, 5)),
        call("F.gelu", x, d.chance()),
        call("F.hardshrink", x, positive),
        call("F.softshrink", x, positive),
        call("F.thresholded_relu", x, d.real()),
        call("P.stanh", x, d.real(), d.real()),
        call("P.logit", x, d.pick(None, 1e-3, 0.25)),
        call("F.dropout", x, d.pick(0.0, 0.3, 1.0), training=False, mode="downscale_in_infer"),
    )


@recipe(2)
def logarithm_of_a_probability(d: Draw) -> str:
    x = d.operand()
    probability = d.pick(f"F.sigmoid({x})", f"F.sigmoid({x} - 20)", f"F.softmax({x})")
    return d.pick("P.log({})", "P.log({} + 1e-12)", "1 / {}", "{} ** 0.25", "P.sqrt({})").format(probability)


@recipe(3)
def softmax(d: Draw) -> str:
    x = d.operand()
    if x.name in d.inputs and d.chance(0.2):  # As an attention mask does.
        np.copyto(x.array, d.pick(-1e9, -1e4), where=d.numpy.random(x.shape) < 0.3)
    return call(d.pick("F.softmax", "F.log_softmax"), x, d.axis(x.rank))


@recipe(8)
def binary(d: Draw) -> str:
    name = d.pick("add", "subtract", "multiply", "maximum", "minimum", "fmax", "fmin", "atan2", "heaviside")
    x = d.with_specials(d.operand(dtypes=ANY_TYPE))
    y = d.with_specials(_partner(d, x, d.pick(*NUMBERS) if d.chance(0.15) else None))
    if not d.is_pir:
        if name in ("atan2", "heaviside") and x.shape != y.shape:
            raise NoFitError  # Paddle 2 reads past the smaller operand, or swaps the two.
        if name in ("maximum", "minimum") and (np.isnan(x.array).any() or np.isnan(y.array).any()):
            raise NoFitError  # Whether a NaN wins depends on its place.
    return call(f"P.{name}", *d.shuffled([x, y]))


@recipe(4)
def division(d: Draw) -> str:
    x = d.operand(dtypes=(*NUMBERS, "uint8", "int16"))
    return f"{x} {d.pick('/', '//', '%')} {_without_zeros(d, x)}"


@recipe(2)
def power(d: Draw) -> str:
    x = d.operand(dtypes=NUMBERS)
    if x.dtype in FLOATS and np.signbit(x.array[x.array == 0]).any():
        raise NoFitError  # Paddle drops the sign of -0 for some exponents.
    if d.chance():
        return call("P.pow", x, d.pick(0, 1, 2, 3) if x.dtype in INTEGERS else d.real())
    exponents = d.numpy.integers(0, 4, d.broadcastable(x.shape))
    return call("P.pow", x, d.given(exponents, x.dtype) if x.dtype in INTEGERS else _partner(d, x))


@recipe(5)
def with_a_number(d: Draw) -> str:
    x, number = d.operand(dtypes=ANY_TYPE), d.pick(1, 2, -3, 0.5, -1.5, 2.0, 7)
    if d.chance(0.3):
        return f"({number}) {d.pick('+', '-', '*', '<')} {x}"
    return f"{x} {d.pick('+', '-', '*', '/', '//', '%', '>', '<=', '==', '!=')} {number}"


@recipe(3)
def comparison(d: Draw) -> str:
    x = d.with_specials(d.operand(dtypes=ANY_TYPE))
    return call(f"P.{d.pick(*_COMPARISONS.split())}", x, _partner(d, x))


@recipe(2)
def closeness(d: Draw) -> str:
    x = d.with_specials(d.operand())
    y = d.with_specials(d.given(x.array + d.values(x.shape, x.dtype) * d.pick(0, 1 / 64, 1), x.dtype))
    tolerances = {"rtol": d.pick(1e-5, 0.11), "atol": d.pick(1e-8, 0.11), "equal_nan": d.chance()}
    return d.pick(call(d.pick("P.isclose", "P.allclose"), x, y, **tolerances), call("P.equal_all", x, y))


@recipe(3)
def logic(d: Draw) -> str:
    x = d.operand(dtypes=("bool", "bool", *INTEGERS, "uint8", "float32"))
    name = f"P.{d.pick('logical', 'bitwise')}_{d.pick('and', 'or', 'xor', 'not')}"
    return call(name, x) if name.endswith("not") else call(name, x, _partner(d, x))


@recipe(3)
def scale(d: Draw) -> str:
    x = d.operand(dtypes=NUMBERS)
    return call("P.scale", x, d.number(d.real(), "float32"), d.real(), d.chance())


@recipe(3)
def clip(d: Draw) -> str:
    x = d.with_specials(d.operand(dtypes=NUMBERS))
    bounds = sorted([d.real(), d.real()])
    return call(
        "P.clip",
        x,
        *(None if d.chance(0.3) else d.number(each, d.pick(x.dtype, "float32")) for each in bounds),
    )


@recipe(3)
def cast(d: Draw) -> str:
    x, to = d.operand(dtypes=ANY_TYPE), d.pick(*ANY_TYPE)
    if (
        np.dtype(to).kind in "iu"
        and not ((x.array >= np.iinfo(to).min) & (x.array <= np.iinfo(to).max)).all()
    ):
        raise NoFitError
    return call("P.cast", x, to)


@recipe(4)
def selection(d: Draw) -> str:
    x = d.with_specials(d.operand(dtypes=ANY_TYPE))
    mask = _partner(d, x, "bool")
    if d.chance(0.3):
        return call("P.masked_fill", x, mask, d.number(d.pick(0, 2), x.dtype))
    return call("P.where", mask, *d.shuffled([x, d.pick(1, 0.5) if d.chance(0.2) else _partner(d, x)]))


@recipe(2)
def three_operands(d: Draw) -> str:
    x = d.operand(dtypes=NUMBERS, empty=d.is_pir)
    y, z = d.tensor(x.shape, x.dtype), d.tensor(x.shape, x.dtype)
    return d.pick(call("P.add_n", [x, y, z]), call("P.lerp", x, y, d.pick(0.25, z)))


@recipe(4)
def matmul(d: Draw) -> str:
    x = d.operand((1, 2, 2, 3, 4), NUMBERS)
    transpose_x, transpose_y = x.rank > 1 and d.chance(0.3), d.chance(0.3)
    inner, columns = x.shape[-1 - transpose_x], d.between(1, 5)
    matrix = [columns, inner] if transpose_y else [inner, columns]
    shape = [inner] if d.chance(0.15) else [*d.broadcastable(x.shape[:-2] or [2]), *matrix]
    y = d.tensor(shape, x.dtype) if d.chance() else d.weight(shape, x.dtype)
    return call("P.matmul", x, y, transpose_x, transpose_y)


@recipe(4)
def product(d: Draw) -> str:
    x = d.operand((1, 2, 2, 3))
    inner, columns = x.shape[-1], d.between(1, 4)
    match d.pick("linear", "dot", "mv", "bmm", "addmm", "outer", "cdist", "cosine"):
        case "linear":
            bias = d.weight([columns], x.dtype) if d.chance() else None
            return call("F.linear", x, d.weight([inner, columns], x.dtype), bias)
        case "dot":
            return call("P.dot", x, d.tensor(x.shape, x.dtype))
        case "mv":
            return call("P.mv", x, d.tensor([inner], x.dtype))
        case "bmm":
            return call("P.bmm", x, d.tensor([x.shape[0], inner, columns], x.dtype))
        case "addmm":
            bias = d.tensor(d.broadcastable([x.shape[0], columns]), x.dtype)
            return call("P.addmm", bias, x, d.tensor([inner, columns], x.dtype), d.real(), d.real())
        case "outer":
            return call("P.outer", x, d.tensor([columns], x.dtype))
        case "cdist":
            return call("P.cdist", x, d.tensor([*x.shape[:-2], columns, inner], x.dtype), d.pick(1.0, 2.0))
    return call("F.cosine_similarity", x, d.tensor(x.shape, x.dtype), d.axis(x.rank))


@recipe(1)
def cross_and_kronecker(d: Draw) -> str:
    x = d.operand((1, 2, 3), NUMBERS, empty=False)
    if 3 in x.shape:
        return call("P.cross", x, d.tensor(x.shape, x.dtype), d.pick(9, x.shape.index(3) - d.pick(0, x.rank)))
    return call("P.kron", x, d.tensor(d.shape(d.between(1, 2)), x.dtype))


@recipe(2)
def einsum(d: Draw) -> str:
    equation = d.pick(
        *("ij,jk->ik", "bqc,bchw->bqhw", "...ij,...jk->...ik", "ij->ji", "ii->i", "ij->", "i,j->ij"),
        *("bij,bij->b", "ij,jk", "bnc,bmc->bnm", "ij,jk,kl->il", "...c,c->..."),
    )
    sizes = {label: d.between(1, 4) for label in "bchijklmnqw."}
    terms = equation.partition("->")[0].replace("...", "..").split(",")
    dtype = d.pick(*FLOATS)
    return call("P.einsum", equation, *(d.tensor([sizes[label] for label in term], dtype) for term in terms))


@recipe(2)
def square_matrices(d: Draw) -> str:
    size, batch = d.between(1, 5), d.shape(d.pick(0, 0, 1, 2))
    # A shuffled heavy diagonal keeps it well conditioned, and makes an elimination swap rows.
    matrices = d.numpy.integers(-2, 3, [*batch, size, size]) / 2 + 8 * np.eye(size)[d.numpy.permutation(size)]
    x = d.given(matrices, d.pick(*FLOATS), fixed=[len(batch), len(batch) + 1] if d.chance(0.8) else [])
    return call(d.pick("P.inverse", "P.inverse", "P.linalg.det"), x)


@recipe(3)
def filled(d: Draw) -> str:
    dtype, value = d.pick(*ANY_TYPE), d.pick(0, 1, 2.5, 7, 1e-3, 100)
    if d.chance():
        return call("P.full_like", d.operand(dtypes=ANY_TYPE), value, d.pick(None, dtype))
    shape = d.numbers(d.shape(d.pick(*ANY_RANK), empty=True))
    return call("P.full", shape, d.number(value, dtype), dtype)


@recipe(4)
def sequence(d: Draw) -> str:
    dtype = d.pick(*NUMBERS)
    if d.chance(0.3):
        ends = (d.number(d.between(-9, 9), dtype) for _ in range(2))
        return call("P.linspace", *ends, d.number(d.between(1, 9)), dtype)
    if d.chance(0.2):
        return call("P.eye", d.number(d.between(0, 4)), d.pick(None, d.between(1, 4)), dtype)
    start, step = (
        d.between(-5, 5),
        d.pick(1, 1, 2, -1, -3) if dtype in INTEGERS else d.pick(1, 0.5, -0.25, 0.1, 0.3),
    )
    end = start + int(np.sign(step)) * d.between(0, 7)
    return call("P.arange", *(d.number(each, dtype) for each in (start, end, step)), d.pick(None, dtype))


@recipe(3)
def about_a_tensor(d: Draw) -> str:
    x = d.operand(dtypes=ANY_TYPE)
    size = f"P.shape({x})[{d.axis(x.rank)}]"
    return d.pick(
        *(call(name, x) for name in ("P.shape", "P.numel", "P.is_empty", "P.assign")),
        f"{size} {d.pick('//', '%', '*', '-', '/')} {d.pick(2, 3, -2)}",
        f"P.arange({size})",
        f"P.ones([{size}, 2])",
    )
