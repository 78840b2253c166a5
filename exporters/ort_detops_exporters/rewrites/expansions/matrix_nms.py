"""The expansion of Matrix NMS."""

from functools import partial

from .detections import Scored, outputs_of, without_background
from .expansion import expands
from .geometry import Corners, iou
from .ragged import by_group_and_score, first_rows, runs, slots_of
from .tensor import Tensor, arange, concat, op, where

_TRIAL_PER_DETECTION = (
    4  # Candidates in the first round, for each of keep_top_k. Only the speed depends on it.
)


@expands("MatrixNms")
def matrix_nms(
    boxes: Tensor,
    scores: Tensor,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    normalized: bool,
    background_label: int,
    padded: bool,
    post_threshold: float,
    use_gaussian: bool,
    gaussian_sigma: float,
) -> tuple[Tensor, Tensor, Tensor]:
    images, scores = scores.size(0), without_background(scores, 1, background_label)
    sigma = gaussian_sigma if use_gaussian else None
    decayed = partial(_decayed, boxes, scores.size(1), nms_top_k, int(not normalized), sigma)
    found = Scored.at(scores, (scores.flatten() > score_threshold).nonzero())
    if keep_top_k > 0 and score_threshold >= 0:
        # The work is quadratic in the candidates. But a positive score only falls, and only because of better
        # boxes. So the best few show a score that `keep_top_k` reach, and no candidate below it matters.
        trial = decayed(found.take(found.best(images, _TRIAL_PER_DETECTION * keep_top_k).flat()))
        best = trial.best(images, keep_top_k)
        last = where(best.used, trial.score.take(best.rows), 0.0)[:, keep_top_k - 1 :]  # [N, 1], or [N, 0]
        reached = concat([last, last.constant(0.0).expand(images, 1)], 1)[:, 0]
        found = found.only(found.score >= reached.take(found.image))
    found = decayed(found)
    found = found.only(found.score > post_threshold)
    # Ties go to the lower class, and then to the lower box.
    line = found.image * scores.size(1) + found.label
    found = found.take((line * scores.size(2) + found.box % scores.size(2)).argsort())
    return outputs_of(found, found.best(images, keep_top_k), boxes, keep_top_k if padded else None)


def _decayed(
    boxes: Tensor, classes: Tensor, nms_top_k: int, o: int, sigma: float | None, found: Scored
) -> Scored:
    """The best `nms_top_k` of each image and class, with their new scores."""
    found = found.take(by_group_and_score(found.image * classes + found.label, found.score))
    if nms_top_k >= 0:
        found = found.take(slots_of(runs(found.image * classes + found.label)[1], nms_top_k).flat())
    group, counts = runs(found.image * classes + found.label)  # [K], [G]
    members = slots_of(counts).rows  # [G, W]
    rank = arange(group.size()) - first_rows(counts).take(group)
    is_better = arange(members.size(1)).float() < rank.float()[:, None]  # [K, W]: each against its group

    own = Corners.of(boxes.reshape(-1, 4).take(found.box))
    overlap = iou(own.unsqueezed(1), own.take(members).take(group), o)  # [K, W]
    # Each `Less` skips NaN. In OpenVINO, `Greater` would not.
    largest = where(is_better & op("Less", 0.0, overlap), overlap, 0.0).max(1).take(members).take(group)
    if sigma is None:
        decay = (1 - overlap) / (1 - largest)
        decay = where(is_better & (decay < 1), decay, 1.0).min(1)
    else:
        exponent = (largest * largest - overlap * overlap) * sigma
        decay = op("Exp", where(is_better & (exponent < 0), exponent, 0.0).min(1))
    return found._replace(score=found.score * decay)
