"""Expansions of the ops that encode, decode, clip and compare boxes."""

from collections.abc import Sequence

import numpy as np

from .expansion import expands
from .geometry import Corners, cells_of, clip, decode, plus
from .ragged import group_of_rows
from .tensor import Tensor, arange, concat, minimum, op, round_away, stack, where

_SIMILARITY_EPSILON = 1e-10


def factors_of(priors: Tensor, prior_variances: Tensor | None, variance: Sequence[float]) -> Corners | None:
    """The factors of the deltas: [M] or [1] for each coordinate. None if they are all 1."""
    if prior_variances is not None:
        return Corners.of(prior_variances)
    return Corners.of(priors.constant([variance], np.float32)) if variance else None


@expands("BoxCoder")
def box_coder(
    targets: Tensor,
    priors: Tensor,
    prior_variances: Tensor | None,
    *,
    code_type: str,
    axis: int,
    variance: Sequence[float],
    box_normalized: bool,
) -> Tensor:
    o, prior, factors = (
        int(not box_normalized),
        Corners.of(priors),
        factors_of(priors, prior_variances, variance),
    )
    if code_type == "encode":
        return _encode(prior, Corners.of(targets).unsqueezed(1), factors, o).boxes()  # [R, M, 4]
    if axis == 1:  # A prior for each row, not for each column.
        prior, factors = prior.unsqueezed(1), factors and factors.unsqueezed(1)
    return decode(prior, Corners.of(targets), factors, o).boxes()  # [R, K, 4]


def _encode(prior: Corners, box: Corners, factors: Corners | None, o: int) -> Corners:
    (prior_width, prior_height), (width, height) = prior.sides(o), box.sides(o)
    deltas = Corners(
        ((box.x1 + box.x2) * 0.5 - (prior.x1 + prior_width * 0.5)) / prior_width,
        ((box.y1 + box.y2) * 0.5 - (prior.y1 + prior_height * 0.5)) / prior_height,
        op("Log", op("Abs", width / prior_width)),
        op("Log", op("Abs", height / prior_height)),
    )
    if factors is None:
        return deltas
    return Corners(*(delta / factor for delta, factor in zip(deltas, factors, strict=True)))


@expands("BoxClip")
def box_clip(boxes: Tensor, image_info: Tensor, counts: Tensor | None) -> Tensor:
    last_pixel = round_away(image_info[:, :2] / image_info[:, 2:]) - 1  # [N, 2]: down, across
    last_pixel = last_pixel.take(group_of_rows(counts, boxes))  # [R, 2]
    if boxes.rank == 3:
        last_pixel = last_pixel[:, None]
    return clip(Corners.of(boxes), last_pixel[..., 1], last_pixel[..., 0]).boxes()


@expands("BoxDecoderAndAssign")
def box_decoder_and_assign(
    priors: Tensor, variance: Tensor, deltas: Tensor, scores: Tensor, *, box_clip: float
) -> tuple[Tensor, Tensor]:
    by_class = Corners.of(deltas.reshape(scores.shape, 4))  # [R, C]
    decoded = decode(Corners.of(priors).unsqueezed(1), by_class, Corners.of(variance), 1, box_clip).boxes()
    # The prior takes the background's place with a score of -1, and being first it wins a tie.
    choices = concat([priors[:, None], decoded[:, 1:]], 1)  # [R, C, 4]
    _, best = concat([scores.constant(-1.0).expand(scores.size(), 1), scores[:, 1:]], 1).top(1)  # [R, 1]
    assigned = choices.reshape(-1, 4).take(arange(scores.size()) * choices.size(1) + best[:, 0])
    return decoded.reshape(deltas.shape), assigned


@expands("IouSimilarity")
def iou_similarity(boxes: Tensor, others: Tensor, *, box_normalized: bool) -> Tensor:
    o, a, b = int(not box_normalized), Corners.of(boxes).unsqueezed(1), Corners.of(others)
    width, height = a.intersection(b).sides(o)  # [R, M]
    shared = op("Relu", width) * op("Relu", height)
    return shared / (a.signed_area(o) + b.signed_area(o) - shared + _SIMILARITY_EPSILON)


@expands("YoloBox")
def yolo_box(
    x: Tensor,
    image_size: Tensor,
    *,
    anchors: Sequence[int],
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool,
    scale_x_y: float,
    iou_aware: bool,
    iou_aware_factor: float,
) -> tuple[Tensor, Tensor]:
    images, count, cells = x.size(0), len(anchors) // 2, x.size(2) * x.size(3)
    head = x[:, count * iou_aware :].reshape(images, count, 5 + class_num, cells)  # [N, A, 5 + C, H * W]
    conf = op("Sigmoid", head[:, :, 4:5])
    if iou_aware:
        overlap = op("Sigmoid", x[:, :count].reshape(images, count, 1, cells))
        conf = conf ** (1 - iou_aware_factor) * overlap**iou_aware_factor
    is_faint = conf < conf_thresh
    scores = where(is_faint, 0.0, conf) * op("Sigmoid", head[:, :, 5:])  # [N, A, C, H * W]

    # From here on, the axis before the last is x, y.
    image = image_size.float().take([1, 0], 1)[:, None, :, None]  # [N, 1, 2, 1]
    grid = stack([x.size(3), x.size(2)]).float()[:, None]  # [2, 1]
    cell = cells_of(x).reshape(-1, 2).transpose(1, 0)  # [2, H * W]
    anchor = np.array(anchors, np.float32).reshape(count, 2, 1)
    centre = (cell + op("Sigmoid", head[:, :, :2]) * scale_x_y - (scale_x_y - 1) / 2) * image / grid
    half = op("Exp", head[:, :, 2:4]) * anchor * image / (grid * downsample_ratio) * 0.5
    low, high = centre - half, centre + half
    if clip_bbox:
        low, high = op("Relu", low), minimum(high, plus(image, -1))
    boxes = where(is_faint, 0.0, concat([low, high], 2))  # [N, A, 4, H * W]
    return (
        boxes.transpose(0, 1, 3, 2).reshape(images, cells * count, 4),
        scores.transpose(0, 1, 3, 2).reshape(images, cells * count, class_num),
    )
