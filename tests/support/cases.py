"""Random, valid arguments for each op."""

# ruff: noqa: C408

import os
from typing import get_args

import numpy as np

from ort_detops.recipe import Interpolation
from support.drawing import Draw, f32

ROUNDS = int(os.environ.get("ORT_DETOPS_TEST_ROUNDS", "1"))
"""Multiplies the number of cases, for a longer search. In about one of 5,000, the last bit of `exp` then
changes an order or an overlap, which is no fault."""

SEEDS_BY_SIZE = {1: 4, 7: 6, 17: 8, 100: 8, 2500: 2}
CASES = {}


def case(name, size, seed=0, **options):
    arguments = CASES[name](Draw(name, size, seed, **options))
    return {key: value for key, value in arguments.items() if value is not None}


def cases(name, size, seeds=None, **options):
    """Each seed, with its arguments."""
    return ((s, case(name, size, s, **options)) for s in range((seeds or SEEDS_BY_SIZE[size]) * ROUNDS))


def _draws(function):
    CASES[function.__name__] = function
    return function


def _priors(d, count):
    factors = d.pick(
        {}, {"variance": [0.1, 0.15, 0.2, 0.25]}, {"prior_variances": d.uniform(0.1, 0.5, count, 4)}
    )
    return {"priors": d.boxes(count), "box_normalized": d.flip(), **factors}


@_draws
def box_coder(d):
    rows, columns = d.pick((d.size, d.pick(1, 5)), (d.pick(1, 5), d.size))
    axis = d.pick(0, 1)
    if d.flip():
        return dict(targets=d.boxes(rows), code_type="encode", axis=axis, **_priors(d, columns))
    deltas = d.spoil(d.normal(rows, columns, 4, scale=0.3), 1000.0, -1000.0)
    return dict(targets=deltas, code_type="decode", axis=axis, **_priors(d, rows if axis else columns))


def _image_info(d):
    return np.c_[f32(d.integers(60, 120, d.images, 2)), f32(d.rng.choice([0.5, 1, 1.6, 2], d.images))]


@_draws
def box_clip(d):
    counts = d.counts()
    boxes = d.boxes(counts.sum(), *d.pick((), (1,), (3,)))
    return dict(boxes=boxes, image_info=_image_info(d), counts=d.optional_counts(counts))


@_draws
def box_decoder_and_assign(d):
    classes = d.pick(1, 2, 5, 19)
    return dict(
        priors=d.boxes(d.size),
        variance=d.uniform(0.1, 0.3, 4),
        deltas=d.spoil(d.normal(d.size, 4 * classes)),
        scores=d.scores(d.size, classes),
        box_clip=d.pick(4.135, 0.1),
    )


@_draws
def iou_similarity(d):
    rows, columns = d.pick((d.size, d.pick(1, 19)), (d.pick(1, 19), d.size))
    boxes = d.boxes(rows + columns, extent=d.pick(1, 100))
    return dict(boxes=boxes[:rows], others=boxes[rows:], box_normalized=d.flip())


@_draws
def yolo_box(d):
    anchors, classes, iou_aware = d.pick(1, 3), d.pick(1, 3, 16, 21), d.flip()
    height, width = d.grid(d.size)
    x = d.normal(d.images, anchors * (5 + classes + iou_aware), height, width, scale=d.pick(1, 1.5))
    return dict(
        x=d.spoil(x, 200.0, -60.0),
        image_size=d.integers(20, 50, d.images, 2),
        anchors=d.integers(1, 12, 2 * anchors).tolist(),
        class_num=classes,
        conf_thresh=d.pick(0.0, 0.01, 0.3, 0.9, 0.3 if iou_aware else 0.5),
        downsample_ratio=d.pick(8, 32),
        clip_bbox=d.flip(),
        scale_x_y=d.pick(1.0, 1.05, 2.0),
        iou_aware=iou_aware,
        iou_aware_factor=d.pick(0.4, 0.5),
    )


@_draws
def interpolate(d):
    cells = max(d.size, 1)
    spatial = d.pick((cells,), d.grid(cells), d.grid(cells), (d.pick(1, 3), *d.grid(max(cells // 3, 1))))
    channels, channels_last = d.pick(1, 3, 17) * (d.size > 0), d.flip()
    size = [d.pick(1, n, 2 * n, n // 2 + 1, n + 3) for n in spatial]
    scale = [
        d.pick(*(s for s in (0.3, 0.5, 0.7, 1.0, 1.05, 1.5, 2.0, 2.0, 3.0) if s * n > 1.01)) for n in spatial
    ]
    scale = d.pick(scale, [max(scale)])
    forms = {
        "size": size,
        "scale": scale,
        "size_tensor": d.index(size),
        "scale_tensor": f32(scale) * f32(1.25),
    }
    return dict(
        x=d.normal(d.images, *((*spatial, channels) if channels_last else (channels, *spatial))),
        mode=d.pick("nearest", "linear", "linear", "cubic"),
        align_corners=d.pick(False, False, True),
        half_pixel=d.flip(),
        step_from_scale=d.flip(),
        channels_last=channels_last,
        **{key: forms[key] for key in d.some(*forms)[:2]},
    )


@_draws
def prepare_image(d):
    sides, channels = d.grid(max(4 * d.size, 1)), d.pick(1, 2, 3, 3, 3, 4, 4)
    size = d.index([d.pick(1, n, min(2 * n, 700), n // 2 + 1, n // 7 + 1, n + 3) for n in sides])
    scale = np.array([d.pick(1 / 32768, 0.1, 1 / 3, 0.5, 2 / 3, 1, 1.05, 2.7) for _ in sides], np.float64)
    return dict(
        pixels=d.rng.integers(0, 256, (*sides, channels), np.uint8),
        pads=d.maybe(d.integers(0, 20, 4)),
        interpolation=d.pick(*get_args(Interpolation)),
        round_levels=d.flip(),
        channels=d.rng.integers(0, channels, 3).tolist(),
        mean=d.maybe(d.uniform(0, 255, 3).tolist()),
        std=d.maybe(d.uniform(40, 255, 3).tolist()),
        fill=d.pick(None, [114.0] * 3, d.normal(3).tolist()),
        **d.pick({}, *[{"size": size}, {"scale": scale}] * 4),
    )


_ACTIVATIONS = ("none", "relu", "relu6", "leaky_relu", "hard_swish", "swish")


@_draws
def channels_last_conv(d):
    depthwise, channels = d.pick(False, False, True), d.pick(1, 3, 16, 35, 70)
    filters, depth = (channels, 1) if depthwise else (d.pick(1, 7, 32, 40, 67, 150), channels)
    kernel = d.pick((3, 3), (5, 5)) if depthwise else d.pick((3, 3), (3, 3), (3, 3), (1, 1), (1, 1), (4, 2))
    strides = d.pick([1, 1], [1, 1], [1, 1], [2, 2], [3, 1])
    pads = d.pick([kernel[0] // 2] * 4, [d.pick(0, 1, 2, 5) for _ in range(4)])
    reach = np.subtract(kernel, np.add(pads[:2], pads[2:]))
    size = np.maximum(d.grid(max(d.size // 3 if d.size > 100 else d.size, 1)), reach)
    return dict(
        x=d.normal(d.images, *size, channels),
        weight=d.normal(filters, depth, *kernel, scale=(depth * kernel[0] * kernel[1]) ** -0.5),
        bias=d.maybe(d.spoil(d.normal(filters, scale=3))),
        residual=d.maybe(d.spoil(d.normal(d.images, *(size - reach) // strides + 1, filters))),
        strides=strides,
        pads=pads,
        depthwise=depthwise,
        activation=d.pick(*_ACTIVATIONS),
        alpha=d.pick(0.1, 1.5),
        residual_last=d.flip(),
    )


@_draws
def channels_last_separable_conv(d):
    channels, filters, side = d.pick(1, 3, 16, 35, 70), d.pick(1, 7, 32, 67, 150), d.pick(3, 5)
    strides = d.pick([1, 1], [1, 1], [2, 2], [3, 1], [1, 2])
    pads = d.pick([side // 2] * 4, [d.pick(0, 1, 2, 5) for _ in range(4)])
    reach = side - np.add(pads[:2], pads[2:])
    size = np.maximum(d.grid(max(d.size // 3 if d.size > 100 else d.size, 1)), reach)
    return dict(
        x=d.normal(d.images, *size, channels),
        depthwise_weight=d.normal(channels, 1, side, side, scale=1 / side),
        weight=d.normal(filters, channels, 1, 1, scale=channels**-0.5),
        depthwise_bias=d.maybe(d.normal(channels)),
        bias=d.maybe(d.spoil(d.normal(filters, scale=3))),
        residual=d.maybe(d.spoil(d.normal(d.images, *(size - reach) // strides + 1, filters))),
        strides=strides,
        pads=pads,
        depthwise_activation=d.pick(*_ACTIVATIONS),
        depthwise_alpha=d.pick(0.2, 1.25),
        activation=d.pick(*_ACTIVATIONS),
        alpha=d.pick(0.1, 1.5),
        residual_last=d.flip(),
    )


@_draws
def channels_last_group_norm(d):
    groups = d.pick(1, 2, 5)
    channels = groups * d.pick(1, 3, 8, 17)
    return dict(
        x=d.normal(d.images, *d.grid(max(d.size, 1)), channels) + d.normal(channels, scale=2),
        scale=d.normal(channels),
        bias=d.spoil(d.normal(channels)),
        groups=groups,
        epsilon=d.pick(0.01, 0.5),
        activation=d.pick(*_ACTIVATIONS),
        alpha=d.pick(0.1, 1.5),
    )


@_draws
def channels_last_pool(d):
    kernel = d.pick([2, 2], [3, 3], [1, 4], [13, 5])
    pads = [d.pick(0, side // 2, side - 1) for side in kernel * 2]
    size = np.maximum(d.grid(max(d.size, 1)), np.maximum(np.subtract(kernel, np.add(pads[:2], pads[2:])), 1))
    window = dict(kernel=kernel, strides=[d.pick(1, 2, 5), d.pick(1, 2)], pads=pads)
    x = d.spoil(d.normal(d.images, *size, d.pick(1, 3, 16, 35, 150 if d.size <= 100 else 70)))
    return dict(x=x, mode=d.pick("max", "mean"), **d.pick(window, window, {"whole_map": True}))


@_draws
def deformable_conv(d):
    groups, offset_groups, kernel = (
        d.pick(1, 1, 2, 3),
        d.pick(1, 1, 2),
        d.pick((3, 3), (3, 3), (1, 1), (2, 3)),
    )
    depth, filters = offset_groups * d.pick(1, 3, 17 if d.size > 100 else 35), groups * d.pick(1, 7, 16, 35)
    strides, paddings, dilations = (
        [d.pick(*options) for _ in "yx"] for options in [(1, 2), (0, 1, 2), (1, 2)]
    )
    reach = np.multiply(dilations, np.subtract(kernel, 1)) + 1 - np.multiply(paddings, 2)
    size = np.maximum(d.grid(max(d.size // 3 if d.size > 100 else d.size, 1)), reach)
    out, taps = (size - reach) // strides + 1, offset_groups * kernel[0] * kernel[1]
    return dict(
        x=d.normal(d.images, depth * groups, *size),
        offset=d.spoil(d.normal(d.images, 2 * taps, *out, scale=d.pick(0.5, 2)), 2.0**31, -3e38, 2.0**32),
        weight=d.normal(filters, depth, *kernel, scale=(depth * taps) ** -0.5),
        mask=d.maybe(d.uniform(0, 1, d.images, taps, *out)),
        bias=d.maybe(d.normal(filters)),
        strides=strides,
        paddings=paddings,
        dilations=dilations,
        groups=groups,
        deformable_groups=offset_groups,
    )


def _rois(d, extent, most=400):
    counts = d.counts(min(d.size, most))
    grouping = {"counts": d.optional_counts(counts)}
    if d.pick(False, False, True):
        grouping = {"batch_indices": d.index(d.rng.permutation(np.repeat(np.arange(d.images), counts)))}
    height, width = d.pick((7, 7), (7, 7), (1, 1), (2, 5), (3, 2), (14, 14) if d.size < 100 else (1, 17))
    return dict(
        boxes=d.boxes(counts.sum(), extent=extent), pooled_height=height, pooled_width=width, **grouping
    )


def _pooling(d, most=400):
    """The arguments, and the height and width of a map to suit them."""
    size, scale = (
        d.pick((1, 1), (5, 3), (13, 17), (25, 38), (25, 38), (40, 33)),
        d.pick(1.0, 0.25, 0.0625, 0.3),
    )
    return _rois(d, max(size) / scale, most) | {"spatial_scale": scale}, size


def _sampling(d):
    return dict(sampling_ratio=d.pick(0, 0, 0, 1, 2, 2, 5), aligned=d.flip())


def _channels(d):
    return d.pick(1, 3, 16, 19, 35, 70 if d.size < 100 else 8)


@_draws
def roi_align(d):
    arguments, size = _pooling(d)
    mode = d.pick("average", "average", "average", "max")
    return dict(x=d.normal(d.images, _channels(d), *size), mode=mode, **arguments, **_sampling(d))


def _routing(d):
    return dict(
        min_level=d.pick(2, 2, 3, -1),
        refer_level=d.pick(4, 4, 3),
        refer_scale=d.pick(224.0, 56.0, 32.0),
        pixel_offset=d.flip(),
    )


@_draws
def multi_level_roi_align(d):
    channels, strides = _channels(d), [8, 16, 32, 64][: d.pick(1, 2, 4, 4)]
    return dict(
        maps=[d.normal(d.images, channels, 200 // stride, 264 // stride) for stride in strides],
        spatial_scales=[1 / stride for stride in strides],
        level_formula=d.pick("paddle", "torchvision"),
        **_rois(d, 256) | _sampling(d) | _routing(d),
    )


@_draws
def roi_pool(d):
    arguments, size = _pooling(d, most=150)
    return dict(x=d.spoil(d.normal(d.images, _channels(d), *size)), **arguments)


@_draws
def psroi_pool(d):
    arguments, size = _pooling(d)
    outputs = d.pick(1, 2, 5)
    channels = outputs * arguments["pooled_height"] * arguments["pooled_width"]
    return dict(x=d.normal(d.images, channels, *size), output_channels=outputs, **arguments)


def _grid(d):
    x = np.zeros((d.images, 2, *d.grid(d.size)), f32)
    return dict(x=x, variances=d.pick(None, [1.0, 2.0, 3.0, 4.0]), offset=d.pick(0.5, 0.0, 0.3))


@_draws
def anchor_generator(d):
    return dict(
        anchor_sizes=d.some(32.0, 45.25, 512.0),
        aspect_ratios=d.some(0.5, 1.0, 2.0, 0.3, 1.5),
        stride=d.pick([16.0, 16.0], [4.0, 4.0], [8.0, 12.5], [5.0, 5.0]),
        **_grid(d),
    )


def _prior_grid(d):
    steps = dict(step_w=d.pick(0.0, 8.0, 12.5), step_h=d.pick(0.0, 8.0, 7.0))
    return dict(
        image=np.zeros((d.images, 1, *d.pick((300, 300), (61, 97))), f32), clip=d.flip(), **steps, **_grid(d)
    )


@_draws
def prior_box(d):
    sizes = d.some(8.0, 30.0, 111.5)
    return dict(
        min_sizes=sizes,
        max_sizes=d.maybe([size * 2.5 for size in sizes]),
        aspect_ratios=d.maybe(d.some(1.0, 2.0, 0.5, 3.0, 2.0000005)),
        flip=d.flip(),
        min_max_aspect_ratios_order=d.flip(),
        **_prior_grid(d),
    )


@_draws
def density_prior_box(d):
    densities = d.some(1, 2, 3)
    return dict(
        fixed_sizes=[d.pick(4.0, 32.0, 75.5) for _ in densities],
        densities=densities,
        fixed_ratios=d.some(1.0, 2.0, 0.3)[:2],
        flatten_to_2d=d.flip(),
        **_prior_grid(d),
    )


def _limit(d, *others):
    return d.pick(*others, 1, d.size // 3 + 1, d.size // 3 + 1, d.size + 1, 100)


@_draws
def generate_proposals(d):
    per_cell = d.pick(1, 3)
    height, width = d.grid(-(-d.size // per_cell))
    anchor_shapes = (height, width, per_cell), (height * width * per_cell,)
    keep, threshold = _limit(d, 0, -1), d.pick(0.7, 0.7, 0.5, 0.9, 0.1, 0.0, 1.0)
    deltas = d.normal(d.images, 4 * per_cell, height, width, scale=d.pick(0, 0.2, 0.2, 2))
    return dict(
        scores=d.scores(d.images, per_cell, height, width),
        deltas=d.spoil(deltas) if d.flip() else deltas,
        image_info=_image_info(d)[:, : d.pick(2, 3)].copy(),
        anchors=d.boxes(*d.pick(*anchor_shapes)),
        variances=d.maybe(d.uniform(0.5, 1, *d.pick(*anchor_shapes), 4)),
        pre_nms_top_n=_limit(d, 0, -1, 6000, 6000),
        post_nms_top_n=keep,
        nms_threshold=threshold,
        min_size=d.pick(0.0, 0.0, 4.0, 20.0),
        eta=d.pick(1.0, 1.0, 0.9, 0.999),
        pixel_offset=d.flip(),
        padded=keep > 0 and threshold > 0 and d.flip(),
    )


@_draws
def distribute_fpn_proposals(d):
    counts, routing = d.counts(), _routing(d)
    top = routing["min_level"] + d.pick(0, 3, 3, 6)
    return dict(
        boxes=d.boxes(counts.sum(), extent=900), counts=d.optional_counts(counts), max_level=top, **routing
    )


@_draws
def collect_fpn_proposals(d):
    counts = [d.counts(d.pick(d.size, d.size, d.size // 4, 0)) for _ in range(d.pick(1, 2, 5))]
    per_image, padded = d.flip(), d.pick(False, False, True)
    rows = [d.images * (level.max(initial=0) + d.pick(0, 3)) if padded else level.sum() for level in counts]
    return dict(
        boxes=[d.boxes(count) for count in rows],
        scores=[d.scores(count)[:, None] for count in rows],
        counts=counts,
        post_nms_top_n=_limit(d, 0, 100_000),
        per_image=per_image,
        stable=per_image and d.flip(),
        padded_levels=padded,
    )


def _detecting(d):
    """The number of classes, and the arguments that ops with detections share."""
    keep = _limit(d, -1, -1, 5, 20) if d.pick(*range(12)) else 0
    return d.pick(1, 2, 3) if d.size > 100 else d.pick(1, 2, 5, 18), dict(
        score_threshold=d.pick(0.0, 0.01, 0.01, 0.25, 0.5, -5.0),
        nms_top_k=_limit(d, -1, -1, -1, 400) if d.pick(*range(12)) else 0,
        keep_top_k=keep,
        normalized=d.flip(),
        background_label=d.pick(-1, -1, -1, 0, 1, 99),
        padded=keep >= 0 and d.flip(),
    )


def _greedy(d):
    return dict(
        nms_threshold=d.pick(0.5, 0.5, 0.45, 0.25, 0.75, 0.9, 0.0, 1.0), nms_eta=d.pick(1.0, 1.0, 0.9, 0.99)
    )


@_draws
def multiclass_nms(d):
    classes, arguments = _detecting(d)
    corners = 0 if d.size > 17 or classes > 2 or d.strange else d.pick(0, 0, 4, 4, 8, 12, 16)

    def boxes(*shape):
        return d.polygons(*shape, corners=corners) if corners else d.boxes(*shape, extent=d.pick(1, 100, 100))

    arguments |= _greedy(d)
    if corners:  # An overlap of exactly 0 is at the mercy of rounding.
        arguments["nms_threshold"] = d.pick(0.1, 0.3, 0.6)
    if d.flip():
        return dict(boxes=boxes(d.images, d.size), scores=d.scores(d.images, classes, d.size), **arguments)
    counts = d.counts()
    rows = counts.sum()
    return dict(
        boxes=boxes(rows, classes),
        scores=d.scores(rows, classes),
        counts=d.optional_counts(counts),
        **arguments,
    )


@_draws
def decode_nms(d):
    classes, arguments = _detecting(d)
    deltas = d.spoil(d.normal(d.images, d.size, 4, scale=d.pick(0, 0.3, 0.3)))
    return dict(
        deltas=deltas,
        scores=d.scores(d.images, classes, d.size),
        **arguments | _greedy(d) | _priors(d, d.size),
    )


@_draws
def matrix_nms(d):
    classes, arguments = _detecting(d)
    if d.size > 100:
        arguments["nms_top_k"] = d.pick(100, 333, 600)
    return dict(
        boxes=d.boxes(d.images, d.size, extent=d.pick(1, 100)),
        scores=d.scores(d.images, classes, d.size),
        post_threshold=d.pick(0.0, 0.01, 0.25, -1.0),
        use_gaussian=d.flip(),
        gaussian_sigma=d.pick(2.0, 2.0, 0.5, 0.0),
        **arguments,
    )


@_draws
def nms(d):
    return dict(boxes=d.boxes(d.size), iou_threshold=d.pick(0.5, 0.5, 0.25, 0.7, 0.0, 1.0, -0.5))


@_draws
def non_max_suppression(d):
    boxes, centred, shape = d.boxes(d.images, d.size), d.flip(), d.pick((), (1,))
    if centred:
        with np.errstate(invalid="ignore"):
            boxes = np.concatenate([boxes[..., :2], boxes[..., 2:] - boxes[..., :2]], -1)
    else:
        boxes[:, ::3] = boxes[:, ::3][..., d.pick([2, 3, 0, 1], [2, 1, 0, 3])]
    limit = d.index(np.full(shape, _limit(d, 2**31 - 1, 2**31 - 1, 0)))
    return dict(
        boxes=boxes,
        scores=d.scores(d.images, d.pick(1, 2 if d.size > 100 else 5), d.size),
        max_output_boxes_per_class=limit if d.pick(*range(8)) else None,
        iou_threshold=np.full(shape, d.pick(0.5, 0.25, 0.7, 1), f32) if d.pick(*range(6)) else None,
        score_threshold=d.maybe(np.full(shape, d.pick(0, 0.25, 0.5), f32)),
        center_point_box=centred,
    )


def _selection(d):
    return dict(
        scores=d.scores(d.images, d.pick(1, 1 if d.size > 100 else 4), d.size),
        score_threshold=d.pick(0.25, 0.01, 0.0, -5.0),
        max_output_boxes_per_class=_limit(d, -1, -1, -1, 0),
    )


@_draws
def soft_nms(d):
    arguments, method = _selection(d), d.pick("linear", "gaussian", "hard")
    if method == "gaussian":  # The last bit of `exp` would order scores that are close.
        arguments["scores"] = d.spoil(d.uniform(0, 1, *arguments["scores"].shape))
        arguments["score_threshold"] = d.pick(0.25, 0.01)
    return dict(
        boxes=d.boxes(d.images, d.size),
        method=method,
        iou_threshold=d.pick(0.5, 0.25, 0.0, 1.0),
        sigma=d.pick(0.5, 0.1),
        pixel_offset=d.flip(),
        **arguments,
    )


@_draws
def rotated_iou(d):
    rows, columns = d.pick((d.size, d.pick(1, 19)), (d.pick(1, 19), d.size))
    boxes = d.rotated_boxes(rows + columns, extent=d.pick(1, 100))
    return dict(boxes=boxes[:rows], others=boxes[rows:])


@_draws
def rotated_nms(d):
    """No IoU of boxes on a grid meets these thresholds, where rounding would decide."""
    boxes = d.rotated_boxes(d.images, d.size)
    if d.size > 100:
        boxes[..., 2:4] /= 16  # The definition is slow for each pair that is near.
    return dict(boxes=boxes, iou_threshold=d.pick(0.1237, 0.5113, 0.8317, 1.0), **_selection(d))


@_draws
def rotated_roi_align(d):
    arguments, size = _pooling(d, most=150)
    arguments["boxes"] = d.rotated_boxes(
        len(arguments["boxes"]), extent=max(size) / arguments["spatial_scale"]
    )
    return dict(x=d.normal(d.images, _channels(d), *size), **arguments, **_sampling(d))


@_draws
def bipartite_match(d):
    counts = d.counts(d.pick(1, 5, 20, 129, 130, 200) if d.size <= 100 else d.pick(5, 40))
    similarity = d.scores(counts.sum(), d.size)
    similarity[d.rng.random(similarity.shape) < d.pick(0, 0.7, 0.99)] = d.pick(0, 0, 5e-7, 1e-6)
    return dict(
        similarity=similarity,
        counts=d.optional_counts(counts),
        match_type=d.pick("bipartite", "per_prediction"),
        dist_threshold=d.pick(0.5, 0.25, 0.0),
    )


def _matches(d, counts):
    rows = np.floor(d.rng.random((d.images, d.size)) * counts[:, None])
    return d.index(
        np.where((d.rng.random(rows.shape) < d.pick(0.03, 0.3, 1)) & (counts[:, None] > 0), rows, -1)
    )


@_draws
def mine_hard_examples(d):
    by_ratio = d.flip()
    return dict(
        cls_loss=d.scores(d.images, d.size),
        match_indices=_matches(d, d.counts(9)),
        match_similarity=d.scores(d.images, d.size),
        loc_loss=d.maybe(d.scores(d.images, d.size)),
        mining_type="max_negative" if by_ratio else "hard_example",
        neg_pos_ratio=d.pick(3.0, 3.0, 0.7, 1.1, 0.0, 1e30),
        neg_dist_threshold=d.pick(0.5, 0.75),
        sample_size=_limit(d, 0 if by_ratio else 2),
    )


def _assignment(d):
    """The rows of ground truth, and the arguments that the assigning ops share."""
    counts = d.counts(d.pick(0, 1, 9, 9))
    arguments = dict(match_indices=_matches(d, counts), counts=d.optional_counts(counts))
    if d.pick(False, True, True):
        counts_of_negatives = d.counts(d.pick(0, d.size, d.size // 3))
        arguments["negatives"] = d.integers(0, max(d.size, 1), counts_of_negatives.sum(), 1)
        arguments["negative_counts"] = d.optional_counts(counts_of_negatives)
    return counts.sum(), arguments


@_draws
def target_assign(d):
    rows, arguments = _assignment(d)
    shape = rows, d.pick(1, 3, d.size), d.pick(1, 4, 5)
    wide = d.rng.integers(-(2**62), 2**62, shape)
    x = d.pick(d.spoil(d.normal(*shape)), d.normal(*shape), d.integers(-(2**31), 2**31, *shape), wide)
    return dict(x=x, mismatch_value=d.pick(0, -1, 7), **arguments)


@_draws
def ssd_target_assign(d):
    rows, arguments = _assignment(d)
    return dict(
        encoded_boxes=d.spoil(d.normal(rows, d.size, 4)),
        labels=d.integers(0, 90, rows, 1),
        background_label=d.pick(0, 80, -1),
        **arguments,
    )


OPS_ON_CUDA = [name for name in CASES if not name.startswith("channels_last_")]
