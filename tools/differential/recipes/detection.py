"""The detection ops of `paddle.vision.ops`."""

import numpy as np

from ..cases import Array
from ..drawing import FLOAT32, Draw, Tensor, call, recipe


def boxes(d: Draw, *rows: int, extent: float = 40) -> Array:
    corners = np.round(d.numpy.uniform(-0.1, 0.8, (*rows, 2)) * extent * 4) / 4
    sides = np.round(d.numpy.uniform(0.05, 0.6, (*rows, 2)) * extent * 4) / 4 + 0.25
    return np.concatenate([corners, corners + sides], -1).astype(np.float32)


def scores(d: Draw, *shape: int) -> Array:
    """No two are equal, since Paddle leaves the order of ties open."""
    count = int(np.prod(shape))
    return ((d.numpy.permutation(count) + 0.5) / count).reshape(shape).astype(np.float32)


def _ragged_boxes(d: Draw, images: int, fewest: int = 0, extent: float = 40) -> tuple[Tensor, Tensor]:
    counts = d.several(images, fewest, 4)
    return d.given(boxes(d, sum(counts), extent=extent), fixed=[1]), d.given(counts, "int32")


@recipe(5)
def roi_pooling(d: Draw) -> str:
    bins = d.between(1, 3)
    if d.chance(0.2):
        x = d.tensor([d.between(1, 2), 2 * bins * bins, 7, 9], fixed=[1])
        return call("V.psroi_pool", x, *_ragged_boxes(d, x.shape[0]), bins, d.pick(0.25, 0.3))
    x = d.feature_map()
    rois, counts = _ragged_boxes(d, x.shape[0])
    if x.dtype == "float64":
        rois = d.given(rois.array, x.dtype, fixed=[1])
    size, scale = (bins, d.between(1, 3)), d.pick(0.25, 0.125, 0.3, 1.0)
    if d.chance(0.3):
        return call("V.roi_pool", x, rois, counts, size, scale)
    return call("V.roi_align", x, rois, counts, size, scale, d.pick(-1, 0, 1, 2), d.chance())


@recipe(2)
def yolo_box(d: Draw) -> str:
    anchors, classes, iou_aware = d.between(1, 3), d.between(1, 3), d.chance(0.3)
    shape = [d.between(1, 2), anchors * (5 + classes + iou_aware), *d.shape(2)]
    x = d.given(np.round(d.numpy.normal(0, 64, shape)) / 64, "float32", fixed=[1])
    size = d.given(d.numpy.integers(20, 60, [shape[0], 2]), "int32", fixed=[1])
    options = {"clip_bbox": d.chance(), "scale_x_y": d.pick(1.0, 1.05), "iou_aware": iou_aware}
    return call(
        "V.yolo_box",
        x,
        size,
        d.several(2 * anchors, 2, 20),
        classes,
        d.pick(0.01, 0.4),
        d.pick(8, 32),
        **options,
    )


@recipe(2)
def prior_box(d: Draw) -> str:
    x, image = d.feature_map(dtypes=FLOAT32), d.tensor([1, 3, *d.several(2, 10, 30)])
    smallest = d.pick([2.0], [3.0, 5.5])
    largest = d.pick(None, [size * 2 for size in smallest])
    options = {"flip": d.chance(), "clip": d.chance(), "steps": d.pick([0.0, 0.0], [4.0, 3.0])}
    ratios = d.pick([1.0], [2.0], [2.0, 0.5, 3.0])
    return call(
        "V.prior_box", x, image, smallest, largest, ratios, min_max_aspect_ratios_order=d.chance(), **options
    )


@recipe(2)
def box_coder(d: Draw) -> str:
    count, others, axis = d.between(1, 5), d.between(1, 4), d.between(0, 1)
    priors = d.given(boxes(d, count), fixed=[1])
    variances = d.pick([0.1, 0.1, 0.2, 0.2], d.weight([count, 4], positive=True), None)
    if d.chance(0.4):
        return call(
            "V.box_coder", priors, variances, d.given(boxes(d, others), fixed=[1]), box_normalized=d.chance()
        )
    deltas = np.round(d.numpy.normal(0, 32, [count, others, 4] if axis else [others, count, 4])) / 64
    return call(
        "V.box_coder",
        priors,
        variances,
        d.given(deltas, "float32", fixed=[2]),
        "decode_center_size",
        d.chance(),
        axis,
    )


@recipe(2)
def nms(d: Draw) -> str:
    count = d.between(1, 12)
    ranked = d.given(scores(d, count)) if d.chance(0.7) else None
    return call("V.nms", d.given(boxes(d, count), fixed=[1]), d.pick(0.1, 0.3, 0.7), ranked)


@recipe(4)
def batched_nms(d: Draw) -> str:
    images, count, classes = d.between(1, 3), d.between(1, 10), d.between(1, 3)
    operands = d.given(boxes(d, images, count), fixed=[2]), d.given(scores(d, images, classes, count))
    limits = {
        "score_threshold": d.pick(0.0, 0.3, 0.99),
        "nms_top_k": d.pick(-1, 3, 100),
        "keep_top_k": d.pick(-1, 4, 100),
        "normalized": d.chance(),
        "background_label": d.pick(-1, 0),
    }
    if d.chance():
        return call(
            "multiclass_nms", *operands, nms_threshold=d.pick(0.1, 0.6), nms_eta=d.pick(1.0, 0.9), **limits
        )
    return call(
        "V.matrix_nms",
        *operands,
        post_threshold=d.pick(0.0, 0.2),
        use_gaussian=d.chance(),
        return_index=True,
        **limits,
    )


@recipe(2)
def generate_proposals(d: Draw) -> str:
    images, anchors, extent = d.between(1, 2), d.between(1, 3), d.shape(2)
    deltas = np.round(d.numpy.normal(0, 16, [images, 4 * anchors, *extent])) / 64
    priors = boxes(d, *extent, anchors)
    return call(
        "V.generate_proposals",
        d.given(scores(d, images, anchors, *extent)),
        d.given(deltas, "float32"),
        d.given(d.numpy.integers(20, 50, [images, 2]), "float32", fixed=[1]),
        d.given(priors, fixed=[3]),
        d.given(np.full_like(priors, d.pick(1, 0.5)), fixed=[3]),
        pre_nms_top_n=d.pick(5, 100),
        post_nms_top_n=d.pick(3, 100),
        nms_thresh=d.pick(0.3, 0.7),
        min_size=d.pick(0.0, 6.0, 100.0),
        pixel_offset=d.chance(),
        return_rois_num=True,
    )


@recipe(1)
def distribute_proposals(d: Draw) -> str:
    rois, counts = _ragged_boxes(d, d.between(1, 3), fewest=1, extent=400)
    return call(
        "V.distribute_fpn_proposals", rois, 2, d.between(3, 5), 4, d.pick(100, 224), d.chance(), counts
    )


@recipe(2)
def deformable_convolution(d: Draw) -> str:
    x = d.feature_map(dtypes=FLOAT32)
    images, channels = x.shape[:2]
    groups, offset_groups = (d.pick(1, 2) if channels % 2 == 0 else 1 for _ in range(2))
    kernel, strides, pads, dilations = (
        d.several(2, low, high) for low, high in ((1, 3), (1, 2), (0, 2), (1, 2))
    )
    spans = [x.shape[2 + i] + 2 * pads[i] - dilations[i] * (kernel[i] - 1) for i in (0, 1)]
    extent = [
        d.between(1, span) and (span - 1) // stride + 1 for span, stride in zip(spans, strides, strict=True)
    ]
    taps = offset_groups * kernel[0] * kernel[1]
    offset, mask = d.tensor([images, 2 * taps, *extent]), d.pick(None, d.tensor([images, taps, *extent]))
    weight, bias = d.weight([2 * groups, channels // groups, *kernel]), d.pick(None, d.weight([2 * groups]))
    return call(
        "V.deform_conv2d", x, offset, weight, bias, strides, pads, dilations, offset_groups, groups, mask
    )
