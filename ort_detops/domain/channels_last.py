"""The ops of the target `cpu`."""

from ort_detops.domain.declaration import FLOAT, SAME, Attr, Constraint, Input, Output, Size, op

_ROWS = "(H + pads[0] + pads[2] - KH) // strides[0] + 1"
_COLUMNS = "(W + pads[1] + pads[3] - KW) // strides[1] + 1"
# The kernels rely on all ops having the same, in the same order.
_ACTIVATIONS = ("none", "relu", "relu6", "leaky_relu", "hard_swish", "swish")


@op
class ChannelsLastConv:
    """Convolve maps that have their channels last, add a residual, and activate. Runs on the CPU only.

    With `y` as the standard `Conv` of `x`, `weight` and `bias`, the output is `f(y + residual)`, or
    `f(y) + residual` with `residual_last`.

    | Activation | `f(y)` |
    |---|---|
    | `none` | `y` |
    | `relu` | `max(y, 0)` |
    | `relu6` | `min(max(y, 0), 6)` |
    | `leaky_relu` | `y` from 0 on, else `alpha * y` |
    | `hard_swish` | `y * min(max(y / 6 + 0.5, 0), 1)` |
    | `swish` | `y / (1 + exp(-y))` |

    A 3 x 3 kernel of stride 1 or 2 goes through Winograd's transform where that is faster. Outputs are
    then computed in tiles of up to 4 x 4. Their rounding error is relative to the largest of the tile, and a
    NaN or infinite input makes NaN of up to the whole of each tile that reads it.

    A constant `weight` is rearranged in the first run and kept, at up to four times its size.
    """

    x = Input(FLOAT, "N H W C", "Feature maps.")
    weight = Input(FLOAT, "O G KH KW", "As for `Conv`. G is C, or 1 with `depthwise`.")
    bias = Input(FLOAT, "O", "Added to each output channel.", optional=True)
    residual = Input(FLOAT, "N OH OW O", "Added to the output.", optional=True)

    out = Output(SAME, "N OH OW O", "The result.")

    strides = Attr(int, "Height, width.", is_list=True, length=2, min=1, max=65536, default=(1, 1))
    pads = Attr(
        int, "Top, left, bottom, right.", is_list=True, length=4, min=0, max=65536, default=(0, 0, 0, 0)
    )
    depthwise = Attr(bool, "Each channel has a filter of its own.", default=False)
    activation = Attr(_ACTIVATIONS, "See the table.", default="none")
    alpha = Attr(float, "The slope of `leaky_relu`.", default=0.01)
    residual_last = Attr(bool, "Add `residual` after the activation.", default=False)

    OH = Size("Rows of the output.", _ROWS)
    OW = Size("Columns of the output.", _COLUMNS)

    has_taps = Constraint("G > 0 and KH > 0 and KW > 0", "weight must not be empty")
    dense_channels = Constraint("depthwise or G == C", "weight must have as many channels as x")
    depthwise_channels = Constraint(
        "not depthwise or (G == 1 and O == C)",
        "with depthwise, weight must have one filter for each channel of x",
    )
    depthwise_kernel = Constraint(
        "not depthwise or (KH == KW and (KW == 3 or KW == 5) and strides[1] <= 2)",
        "with depthwise, weight must be 3 x 3 or 5 x 5, and strides at most 2 across",
    )
    fits = Constraint(
        "H + pads[0] + pads[2] >= KH and W + pads[1] + pads[3] >= KW",
        "x with its pads must be at least as large as the kernel of weight",
    )
    residual_size = Constraint(
        f"not given(residual) or (OH == {_ROWS} and OW == {_COLUMNS})",
        "residual must have as many rows and columns as the output",
    )

    example = """
        >>> row, difference = [[[[1], [4], [2]]]], [[[[-1, 1]]]]
        >>> channels_last_conv(row, difference, activation="relu").ravel()
        array([3., 0.], dtype=float32)
    """


@op
class ChannelsLastSeparableConv:
    """A depthwise convolution and a 1 x 1 convolution of its result. Runs on the CPU only.

    It gives what two nodes of `ChannelsLastConv` give, but the map between them never leaves the cache.
    """

    x = Input(FLOAT, "N H W C", "Feature maps.")
    depthwise_weight = Input(FLOAT, "C 1 KH KW", "A filter for each channel.")
    weight = Input(FLOAT, "O C 1 1", "The filters of the second convolution.")
    depthwise_bias = Input(FLOAT, "C", "Added to each channel of the first result.", optional=True)
    bias = Input(FLOAT, "O", "Added to each output channel.", optional=True)
    residual = Input(FLOAT, "N OH OW O", "Added to the output.", optional=True)

    out = Output(SAME, "N OH OW O", "The result.")

    strides = Attr(int, "Height, width.", is_list=True, length=2, min=1, max=65536, default=(1, 1))
    pads = Attr(
        int, "Top, left, bottom, right.", is_list=True, length=4, min=0, max=65536, default=(0, 0, 0, 0)
    )
    depthwise_activation = Attr(_ACTIVATIONS, "Applied to the first result.", default="none")
    depthwise_alpha = Attr(float, "Its slope, if it is `leaky_relu`.", default=0.01)
    activation = Attr(_ACTIVATIONS, "Applied to the output.", default="none")
    alpha = Attr(float, "Its slope, if it is `leaky_relu`.", default=0.01)
    residual_last = Attr(bool, "Add `residual` after the activation.", default=False)

    OH = Size("Rows of the output.", _ROWS)
    OW = Size("Columns of the output.", _COLUMNS)

    has_channels = Constraint("C > 0", "x must have at least one channel")
    depthwise_kernel = Constraint(
        "KH == KW and (KW == 3 or KW == 5) and strides[1] <= 2",
        "depthwise_weight must be 3 x 3 or 5 x 5, and strides at most 2 across",
    )
    fits = Constraint(
        "H + pads[0] + pads[2] >= KH and W + pads[1] + pads[3] >= KW",
        "x with its pads must be at least as large as the kernel of depthwise_weight",
    )
    residual_size = Constraint(
        f"not given(residual) or (OH == {_ROWS} and OW == {_COLUMNS})",
        "residual must have as many rows and columns as the output",
    )

    example = """
        >>> x, box_filters, difference = [[[[1, 4]]]], np.ones((2, 1, 3, 3)), [[[[-1]], [[1]]]]
        >>> channels_last_separable_conv(x, box_filters, difference, pads=[1, 1, 1, 1]).ravel()
        array([3.], dtype=float32)
    """


@op
class ChannelsLastGroupNorm:
    """Normalise groups of channels of maps that have their channels last, and activate. Runs on the CPU only.

    The output is `f((x - mean) / sqrt(variance + epsilon) * scale + bias)`, with `f` as for
    `ChannelsLastConv`. The mean and variance are those of one image and one group of neighbouring channels.
    """

    x = Input(FLOAT, "N H W C", "Feature maps.")
    scale = Input(FLOAT, "C", "A factor for each channel.")
    bias = Input(FLOAT, "C", "Added to each channel.")

    out = Output(SAME, "N H W C", "The result.")

    groups = Attr(int, "How many groups the channels form.", min=1)
    epsilon = Attr(float, "Added to the variance.", min=0, default=1e-5)
    activation = Attr(_ACTIVATIONS, "Applied to the output.", default="none")
    alpha = Attr(float, "The slope of `leaky_relu`.", default=0.01)

    equal_groups = Constraint("C % groups == 0", "groups must divide the channels of x")

    example = """
        >>> channels_last_group_norm([[[[1, 5]]]], [3, 3], [0, 1], groups=1, epsilon=0).ravel()
        array([-3.,  4.], dtype=float32)
    """


_POOLED_ROWS = "1 if whole_map else (H + pads[0] + pads[2] - kernel[0]) // strides[0] + 1"
_POOLED_COLUMNS = "1 if whole_map else (W + pads[1] + pads[3] - kernel[1]) // strides[1] + 1"


@op
class ChannelsLastPool:
    """Pool maps that have their channels last. Runs on the CPU only.

    Each output is the largest or the mean of the cells of its window that lie on the map: padding does not
    count. The largest passes over NaN, and is minus infinity if there is nothing else.
    """

    x = Input(FLOAT, "N H W C", "Feature maps.")

    out = Output(SAME, "N OH OW C", "The result.")

    mode = Attr(("max", "mean"), "What is taken of a window.")
    kernel = Attr(int, "Height, width.", is_list=True, length=2, min=1, max=65536, default=(1, 1))
    strides = Attr(int, "Height, width.", is_list=True, length=2, min=1, max=65536, default=(1, 1))
    pads = Attr(
        int, "Top, left, bottom, right.", is_list=True, length=4, min=0, max=65536, default=(0, 0, 0, 0)
    )
    whole_map = Attr(bool, "Pool each map as one window.", default=False)

    OH = Size("Rows of the output.", _POOLED_ROWS)
    OW = Size("Columns of the output.", _POOLED_COLUMNS)

    has_cells = Constraint("H > 0 and W > 0", "x must have at least one row and one column")
    one_window = Constraint(
        "not whole_map or (kernel[0] == 1 and kernel[1] == 1)", "whole_map can't go with a kernel"
    )
    windows_touch = Constraint(
        "pads[0] < kernel[0] and pads[2] < kernel[0] and pads[1] < kernel[1] and pads[3] < kernel[1]",
        "pads must be smaller than the kernel",
    )
    fits = Constraint(
        "H + pads[0] + pads[2] >= kernel[0] and W + pads[1] + pads[3] >= kernel[1]",
        "x with its pads must be at least as large as the kernel",
    )

    example = """
        >>> channels_last_pool([[[[1], [4], [2]]]], mode="mean", kernel=[1, 2], pads=[0, 0, 0, 1]).ravel()
        array([2.5, 3. , 2. ], dtype=float32)
    """
