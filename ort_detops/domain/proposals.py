"""Region proposals, and their routing through a feature pyramid."""

from ort_detops.domain.declaration import (
    FLOAT,
    INDEX,
    INT32,
    SAME,
    Attr,
    Constraint,
    Input,
    Output,
    Size,
    TrustsCounts,
    counts_of,
    op,
)


@op
class GenerateProposals:
    """Turn an RPN's scores and deltas into the best boxes of each image.

    1. Take the best `pre_nms_top_n` anchors by score, numbered by row, column and anchor.
    2. Decode them, with the argument of `exp` capped at ln(1000 / 16), and clip x to [0, width - o].
    3. Keep those whose sides, `(x2 - x1) / scale + o`, are at least `max(min_size, 1)`.
    4. Run greedy NMS and keep the first `post_nms_top_n`. With `nms_threshold <= 0`, skip this whole step.

    An image with no box left after step 3 gets one row of zeros, as in Paddle. An anchor whose score or
    decoded box has a NaN is dropped.
    """

    scores = Input(FLOAT, "N A H W", "Objectness.")
    deltas = Input(FLOAT, "N 4*A H W", "Channel 4a + k is delta k of anchor a.")
    image_info = Input(FLOAT, "N I", "Height, width and optionally scale, which is otherwise 1.")
    anchors = Input(FLOAT, "H W A 4 | H*W*A 4", "In pixels.")
    variances = Input(
        FLOAT, "H W A 4 | H*W*A 4", "Factors for the deltas. Without it they are 1.", optional=True
    )

    boxes = Output(SAME, "R 4", "Grouped by image, then by score.")
    scores_out = Output(SAME, "R 1", "The score of each box.")
    counts = Output(INT32, "N", "Boxes in each image.")

    pre_nms_top_n = Attr(int, "Anchors to decode; all if 0 or less.", default=6000)
    post_nms_top_n = Attr(int, "Boxes to keep; all if 0 or less.", default=1000)
    nms_threshold = Attr(float, "The largest IoU that survives.", default=0.7)
    min_size = Attr(float, "The shortest side to keep.", default=0.0)
    eta = Attr(float, "Below 1, shrinks the threshold after each kept box.", default=1.0)
    pixel_offset = Attr(bool, "Use o = 1.", default=False)
    padded = Attr(bool, "Give each image `post_nms_top_n` rows, the unused ones zero.", default=False)

    R = Size("Proposals.", "N * post_nms_top_n if padded else None")
    info_columns = Constraint("I == 2 or I == 3", "image_info must have 2 or 3 columns")
    bounded = Constraint(
        "not padded or (post_nms_top_n > 0 and nms_threshold > 0)",
        "padded needs a positive post_nms_top_n and nms_threshold",
    )

    example = """
        >>> anchors = [[0, 0, 10, 10], [1, 0, 11, 10], [20, 20, 40, 40]]
        >>> generate_proposals([[[[0.5, 0.9, 0.7]]]], np.zeros((1, 4, 1, 3)), [[32, 32]], anchors).boxes
        array([[ 1.,  0., 11., 10.],
               [20., 20., 32., 32.]], dtype=float32)
    """


class LevelRouting:
    min_level = Attr(int, "The finest level.", default=2, min=-64, max=64)
    refer_level = Attr(int, "The level of a box whose side is `refer_scale`.", default=4, min=-64, max=64)
    refer_scale = Attr(float, "In pixels.", default=224.0, positive=True)
    pixel_offset = Attr(bool, "Use o = 1 for areas.", default=False)


@op
class DistributeFpnProposals(LevelRouting, TrustsCounts):
    """Send each box to the pyramid level that suits its size.

        level = floor(log2(sqrt(area) / refer_scale + 1e-6) + refer_level)

    The level is clamped to the range. Inverted and NaN boxes go to the lowest level. Each level keeps the
    order of the input.
    """

    boxes = Input(FLOAT, "R 4", "In pixels, grouped by image.")
    counts = counts_of("boxes")

    restore_index = Output(INT32, "R 1", "Where each input row lies in the concatenated levels.")
    level_counts = Output(INT32, "L N", "Boxes in each image, for each level.")
    level_boxes = Output(SAME, "R_l 4", "The boxes of each level.", list_length="max_level - min_level + 1")

    max_level = Attr(int, "The coarsest level.", default=5, min=-64, max=64)

    L = Size("Levels.", "max_level - min_level + 1")
    N = Size("Images.", "1")
    R_l = Size("Boxes of a level.")
    ordered = Constraint("min_level <= max_level", "min_level must not exceed max_level")

    example = """
        >>> routed = distribute_fpn_proposals([[0, 0, 300, 300], [0, 0, 30, 30], [0, 0, 40, 40]])
        >>> [len(boxes) for boxes in routed.level_boxes], routed.restore_index[:, 0]
        ([2, 0, 1, 0], array([2, 0, 1], dtype=int32))
    """


@op
class CollectFpnProposals(TrustsCounts):
    """Merge the proposals of all levels, and keep the best.

    As in Paddle, the best `post_nms_top_n` are taken across the whole batch, and a tie goes to the later
    level, then the later row. NaN ranks last. Use `per_image` to make images independent of their batch.

    With `stable`, as in PaddleDetection's RPN head, a tie goes to the earlier level and row, and an image
    that has no more than `post_nms_top_n` boxes keeps them in their order.
    """

    boxes = Input(FLOAT, "R_l 4", "Each level's boxes, grouped by image.", is_list=True)
    scores = Input(FLOAT, "R_l 1", "Each level's scores.", is_list=True)
    counts = Input(INDEX, "N", "Each level's rows in each image.", is_list=True)

    boxes_out = Output(SAME, "K 4", "Grouped by image, then by score.")
    counts_out = Output(INT32, "N", "Boxes in each image.")

    post_nms_top_n = Attr(int, "Boxes to keep.", min=0)
    per_image = Attr(bool, "Keep `post_nms_top_n` for each image.", default=False)

    stable = Attr(bool, "See above. It goes with `per_image`.", default=False)
    padded_levels = Attr(
        bool, "Each image has as many rows of a level, and only the first `counts` are real.", default=False
    )

    K = Size("Boxes kept.")
    stable_per_image = Constraint("per_image or not stable", "stable needs per_image")

    example = """
        >>> boxes = [[[0, 0, 1, 1], [0, 0, 2, 2]], [[0, 0, 3, 3]]]
        >>> collect_fpn_proposals(boxes, [[[0.5], [0.1]], [[0.9]]], [[2], [1]], post_nms_top_n=2).boxes
        array([[0., 0., 3., 3.],
               [0., 0., 1., 1.]], dtype=float32)
    """
