"""Ops that make tensors, or report on them."""

from __future__ import annotations

import math

import numpy as np

from ort_detops.graph import Value

from ..arrays import TensorArray
from ..builder import Builder, data, dtype, rank, with_dims
from ..errors import InvalidOpError
from ..registry import DType, Floats, Ints, Scalar, Vector, lowers
from .elementwise import same_type

_FLOAT32 = np.dtype(np.float32)


def _number(value: Scalar, text: str) -> Scalar:
    """The text, where there is one, has the digits that the float attribute lost."""
    if isinstance(value, Value) or not text:
        return value
    return int(text) if text.removeprefix("-").isdigit() and len(text) < 20 else float(text)


@lowers("fill_constant", "ValueTensor? -> Out", renames="ShapeTensor=shape ShapeTensorList=shape dtype=to")
def fill_constant(
    g: Builder,
    tensor: Value | None,
    *,
    shape: Vector | None = None,
    value: Scalar = 0.0,
    str_value: str = "",
    to: DType | None = None,
) -> Value:
    return full(g, shape=shape, value=_number(value, str_value) if tensor is None else tensor, to=to)


@lowers("empty", "-> Out", pir="empty: shape", renames="ShapeTensor=shape ShapeTensorList=shape dtype=to")
@lowers("", "-> Out", pir="full_with_tensor: value shape", renames="dtype=to")
@lowers("", "-> Out", pir="full: Output", renames="dtype=to", ignores="Output")
def full(g: Builder, *, shape: Vector | None = None, value: Scalar = 0.0, to: DType | None = None) -> Value:
    return g.expand(g.scalar(value, to or _FLOAT32), () if shape is None else g.result_shape(shape))


@lowers("", "X -> Out", pir="empty_like", renames="dtype=to")
@lowers("fill_any_like fill_zeros_like", "X -> Out", pir="full_like: X value", renames="dtype=to")
def full_like(g: Builder, x: Value, *, value: Scalar = 0.0, to: DType | None = None) -> Value:
    return g.expand_like(g.scalar(value, to or dtype(x)), x)


@lowers("fill_constant_batch_size_like", "Input -> Out", pir="full_batch_size_like", renames="dtype=to")
def full_batch_size_like(
    g: Builder,
    x: Value,
    *,
    shape: Ints,
    value: Scalar = 0.0,
    str_value: str = "",
    to: DType | None = None,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
) -> Value:
    # With a LoD the size is the number of images. From 2.4 on, the rows of NMS have counts but no LoD.
    has_lod = g.saved_by < "2.4" or g.declared_operand.has_lod
    counts = g.counts(x) if input_dim_idx == 0 and has_lod else None
    size = g.size(x, input_dim_idx) if counts is None else g.size(counts, 0)
    sizes = g.vector(shape[:output_dim_idx], size, shape[output_dim_idx + 1 :])
    return full(g, shape=sizes, value=_number(value, str_value), to=to)


@lowers("assign_value", "-> Out", pir="assign_value: Output", renames="dtype=to", ignores="Output")
def assign_value(
    g: Builder,
    *,
    shape: Ints,
    to: DType,
    values: Floats = (),
    fp32_values: Floats = (),
    fp64_values: Floats = (),
    int32_values: Floats = (),
    int64_values: Floats = (),
    bool_values: Floats = (),
) -> Value:
    numbers = values or fp32_values or fp64_values or int32_values or int64_values or bool_values
    return listed_values(g, numbers, shape, to)


def listed_values(g: Builder, numbers: Floats, shape: Ints, to: DType | None) -> Value:
    """The constant that an op's attributes spell out."""
    if to is None or min(shape, default=0) < 0 or math.prod(shape) != len(numbers):
        raise InvalidOpError(f"its {len(numbers)} values do not make a {to} tensor of the shape {shape}")
    return g.constant(np.reshape(numbers, shape), to)


@lowers("", "-> Out", pir="full_int_array", renames="dtype=to")
def full_int_array(g: Builder, *, value: Ints, to: DType) -> Value:
    return g.constant(value, to.name)


@lowers("range", "Start End Step -> Out", pir="arange", renames="dtype=to")
def arange(g: Builder, start: Value, end: Value, step: Value, *, to: DType | None = None) -> Value:
    bounds = same_type(g, *(g.reshape(each, []) for each in (start, end, step)))
    result = to or dtype(start)
    if result.kind == "f":
        bounds = [g.cast(each, result) for each in bounds]
    if data(bounds[2]) == 0:
        raise InvalidOpError("its step is 0")
    return g.cast(with_dims(g.op("Range", *bounds), [None]), result)


@lowers("linspace", "Start Stop Num -> Out", pir="linspace", renames="dtype=to")
def linspace(g: Builder, start: Value, stop: Value, count: Value, *, to: DType | None = None) -> Value:
    result = to or dtype(start)
    start, stop = (g.scalar(g.cast(each, result), np.float64) for each in (start, stop))
    gaps = g.op("Max", g.op("Sub", g.scalar(count, np.float64), 1), 1)
    offsets = g.op("Div", g.op("Mul", g.cast(g.arange(count), np.float64), g.op("Sub", stop, start)), gaps)
    return g.cast(g.op("Add", start, offsets), result)


@lowers("eye", "-> Out", pir="eye: num_rows num_columns", renames="dtype=to")
def eye(g: Builder, *, num_rows: Scalar, num_columns: Scalar = -1, to: DType | None = None) -> Value:
    rows, columns = g.arange(num_rows), g.arange(num_rows if num_columns == -1 else num_columns)
    return g.cast(g.op("Equal", g.unsqueeze(rows, 1), columns), to or _FLOAT32)


@lowers(
    "one_hot_v2",
    "X -> Out",
    pir="one_hot: X depth",
    renames="depth_tensor=depth dtype=to",
    ignores="allow_out_of_range",
)
def one_hot(g: Builder, x: Value, *, depth: Scalar, to: DType | None = None) -> Value:
    return g.cast(g.op("Equal", g.unsqueeze(g.cast(x, np.int64), -1), g.arange(depth)), to or _FLOAT32)


@lowers("one_hot", "X -> Out", renames="depth_tensor=depth dtype=to", ignores="allow_out_of_range")
def one_hot_v1(g: Builder, x: Value, *, depth: Scalar, to: DType | None = None) -> Value:
    return one_hot(g, g.squeeze(x, -1), depth=depth, to=to)


@lowers("sequence_mask", "X -> Y", pir="sequence_mask: X maxlen", renames="MaxLenTensor=maxlen out_dtype=to")
def sequence_mask(g: Builder, lengths: Value, *, maxlen: Scalar = -1, to: DType | None = None) -> Value:
    lengths = g.cast(lengths, np.int64)
    if not isinstance(maxlen, Value) and maxlen < 0:
        maxlen = g.op("ReduceMax", g.vector(lengths, 0))
    return g.cast(g.op("Less", g.arange(maxlen), g.unsqueeze(lengths, -1)), to or np.int64)


@lowers("shape", "Input -> Out", pir="shape")
def shape32(g: Builder, x: Value) -> Value:
    return g.cast(g.shape(x), np.int32)


@lowers("", "Input -> Out", pir="shape64")
def shape64(g: Builder, x: Value) -> Value:
    return g.shape(x)


@lowers("size", "Input -> Out", pir="numel")
def numel(g: Builder, x: Value) -> Value:
    return g.op("ReduceProd", g.shape(x), keepdims=0) if rank(x) else g.constant(1)


@lowers("is_empty", "X -> Out", pir="is_empty")
def is_empty(g: Builder, x: Value) -> Value:
    return g.op("Equal", numel(g, x), 0)


@lowers("", "X -> Out", pir="assign_out: X Output", ignores="Output")
@lowers(
    "assign share_data memcpy",
    "X -> Out",
    pir="assign share_data memcpy",
    ignores="dst_place_type",
)
@lowers(
    "print",
    "In -> Out",
    pir="print",
    ignores="first_n message summarize print_phase is_forward print_tensor_name print_tensor_type "
    "print_tensor_shape print_tensor_layout print_tensor_lod",
)
def assign(g: Builder, x: Value | TensorArray) -> Value | TensorArray:
    return x
