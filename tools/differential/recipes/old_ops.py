"""Ops of Paddle 1.x that Paddle 2.6 still runs, though its API no longer makes them."""

import math
from typing import Any

from ..drawing import FLOAT32, NUMBERS, WITH_AXES, Draw, NoFitError, call, recipe
from .detection import boxes


def _op(d: Draw, op_type: str, outputs: str = "Out", **arguments: object) -> str:
    if d.is_pir:
        raise NoFitError
    return call("op", op_type, outputs, **arguments)


@recipe(2)
def broadcast_from_an_axis(d: Draw) -> str:
    x = d.operand(WITH_AXES, NUMBERS, empty=False)
    start = d.between(0, x.rank - 1)
    y = d.tensor(x.shape[start : d.between(start + 1, x.rank)], x.dtype)
    first, second = d.shuffled([x, y])
    return _op(d, f"elementwise_{d.pick('add', 'sub', 'mul')}", X=first, Y=second, axis=start)


@recipe(3)
def old_interpolate(d: Draw) -> str:
    x, method = d.feature_map(dtypes=FLOAT32), d.pick("nearest", "bilinear", "bicubic")
    height, width = d.several(2, 1, 20)
    size: dict[str, Any] = d.pick(
        {"out_h": height, "out_w": width},
        {"scale": d.pick(2.0, 1.7, 0.7, 3.0)},
        {"OutSize": d.given([height, width], "int32", fixed=[0])},
    )
    options: dict[str, Any] = {
        "interp_method": method,
        "align_corners": d.chance(),
        "align_mode": d.between(0, 1),
    }
    return _op(d, f"{method}_interp", X=x, **size, **options)


@recipe(2)
def old_layout(d: Draw) -> str:
    x = d.operand((2, 3, 4), FLOAT32, empty=False)
    axis = d.between(1, x.rank - 1)
    return d.pick(
        _op(d, "flatten2", "Out XShape-", X=x, axis=d.between(0, x.rank)),
        _op(d, "expand", X=x, expand_times=d.several(x.rank, 1, 2)),
        _op(
            d, "fill_constant_batch_size_like", Input=x, shape=[1, 2], input_dim_idx=axis, value=2.0, dtype=5
        ),
        _op(d, "norm", "Out Norm", X=x, axis=d.axis(x.rank), epsilon=1e-6),
        _op(
            d,
            "mul",
            X=x,
            Y=d.weight([math.prod(x.shape[axis:]), 3]),
            x_num_col_dims=axis,
        ),
        _op(d, "matmul", X=x, Y=x, transpose_Y=True, alpha=d.real()),
    )


@recipe(2)
def old_maps(d: Draw) -> str:
    x = d.feature_map(dtypes=FLOAT32)
    scale, bias = d.weight(x.shape[1:2]), d.weight(x.shape[1:2])
    return d.pick(
        _op(d, "affine_channel", X=x, Scale=scale, Bias=bias, data_layout="NCHW"),
        _op(
            d,
            "pad2d",
            X=x,
            paddings=d.several(4, 0, 2),
            mode=d.pick("constant", "edge", "reflect"),
            pad_value=1.0,
        ),
        _op(d, "lrn", "Out MidOut-", X=x, n=d.pick(1, 3, 5), k=1.0, alpha=0.1, beta=0.75),
        _op(d, "shuffle_channel", X=x, group=2 - x.shape[1] % 2),
        _op(
            d,
            "anchor_generator",
            "Anchors Variances",
            Input=x,
            anchor_sizes=[32.0, 50.0],
            aspect_ratios=[0.5, 1.0],
            variances=[1.0] * 4,
            stride=[8.0, 16.0],
        ),
        _op(d, "iou_similarity", X=d.given(boxes(d, 3)), Y=d.given(boxes(d, 4)), box_normalized=d.chance()),
    )


@recipe(2)
def fake_quantization(d: Draw) -> str:
    x = d.operand((2, 4), FLOAT32, empty=False)
    options = {"bit_length": d.pick(4, 8), "round_type": d.between(0, 1)}
    scale = d.weight([1], positive=True)
    return d.pick(
        _op(d, "fake_quantize_dequantize_abs_max", "Out OutScale", X=x, **options),
        _op(
            d,
            "fake_channel_wise_quantize_dequantize_abs_max",
            "Out OutScale",
            X=x,
            quant_axis=d.between(0, 1),
            **options,
        ),
        _op(
            d,
            "fake_quantize_dequantize_moving_average_abs_max",
            "Out OutScale-",
            X=x,
            InScale=scale,
            is_test=True,
            **options,
        ),
    )
