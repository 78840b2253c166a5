"""Ops that turn ground truth into SSD training targets."""

from ort_detops.domain.declaration import (
    FLOAT,
    FLOAT32,
    INDEX,
    INT32,
    NUMBER,
    SAME,
    Attr,
    Constraint,
    Input,
    Output,
    Size,
    counts_of,
    op,
)


@op
class BipartiteMatch:
    """Match each image's rows (ground truth) to columns (priors) by similarity.

    1. Repeatedly match the largest entry of at least 1e-6 whose row and column are both free. A tie goes to
       the lower column, then the lower row. As in Paddle, an image with 130 rows or more accepts any
       entry above 0.
    2. With `per_prediction`, each column that is still free takes its largest entry that reaches both
       `dist_threshold` and 1e-6. Rows may be used again.

    NaN never matches.
    """

    similarity = Input(FLOAT, "R M", "Larger matches better. Rows are grouped by image.")
    counts = counts_of("similarity")

    match_indices = Output(INT32, "N M", "Each column's row within its image, or -1.")
    match_similarity = Output(SAME, "N M", "The entry that matched, or 0.")

    match_type = Attr(("bipartite", "per_prediction"), "Whether to run step 2.", default="bipartite")
    dist_threshold = Attr(float, "The lowest entry that step 2 accepts.", default=0.5)

    N = Size("Images.", "1")

    example = """
        >>> bipartite_match([[0.9, 0.8, 0.6], [0.7, 0.1, 0.2]], match_type="per_prediction").match_indices
        array([[0, 0, 1]], dtype=int32)
    """


@op
class MineHardExamples:
    """Pick the columns of each image that have the highest loss.

    | | `max_negative` | `hard_example` |
    |---|---|---|
    | Candidates | unmatched, with similarity below `neg_dist_threshold` | all |
    | Loss | `cls_loss` | `cls_loss + loc_loss` |
    | Picked, at most | `trunc(matched * neg_pos_ratio)` | `sample_size` |
    | Matches that are not picked | stay | become -1 |

    The negatives are the picked columns that are unmatched. The lower column wins a tie; NaN ranks last.
    """

    cls_loss = Input(FLOAT, "N M", "Classification loss.")
    match_indices = Input(INDEX, "N M", "From BipartiteMatch.")
    match_similarity = Input(FLOAT, "N M", "From BipartiteMatch.")
    loc_loss = Input(FLOAT, "N M", "Localisation loss.", optional=True)

    negatives = Output(INT32, "Q 1", "Columns, ascending within each image.")
    negative_counts = Output(INT32, "N", "Negatives in each image.")
    match_indices_out = Output(INT32, "N M", "The matches that remain.")

    mining_type = Attr(("max_negative", "hard_example"), "See the table.", default="max_negative")
    neg_pos_ratio = Attr(float, "Negatives per match.", default=3.0, min=0)
    neg_dist_threshold = Attr(float, "A negative's similarity must be below this.", default=0.5)
    sample_size = Attr(int, "Columns to pick with `hard_example`.", default=0, min=0)

    Q = Size("Negatives.")
    sized = Constraint(
        "mining_type == 'max_negative' or sample_size > 0", "hard_example needs a positive sample_size"
    )

    example = """
        >>> loss, matches = [[0.1, 0.9, 0.3, 0.7]], [[0, -1, -1, -1]]
        >>> mine_hard_examples(loss, matches, [[0.8, 0, 0, 0]], neg_pos_ratio=2).negatives[:, 0]
        array([1, 3], dtype=int32)
    """


class _Assignment:
    match_indices = Input(INDEX, "N M", "Each column's row within its image; negative if unmatched.")
    counts = Input(
        INDEX, "N", "Ground-truth rows in each image. Without it there is one image.", optional=True
    )
    negatives = Input(INDEX, "Q 1", "Columns to train as background, grouped by image.", optional=True)
    negative_counts = counts_of("negatives")

    counted = Constraint("given(negatives) or not given(negative_counts)", "negative_counts needs negatives")


@op
class TargetAssign(_Assignment):
    """Give each column the values of the row that it matched.

    Column `m` of image `n`, matched to row `i`, gets `x[first row of n + i, m mod P]` and weight 1. An
    unmatched one gets `mismatch_value` and weight 0. Then each negative, matched or not, gets
    `mismatch_value` and weight 1.
    """

    x = Input(NUMBER, "R P K", "Ground truth, grouped by image. P is usually 1 or M.")

    out = Output(SAME, "N M K", "The targets.")
    weights = Output(FLOAT32, "N M 1", "1 where a target counts.")

    mismatch_value = Attr(int, "For columns without a match.", default=0)

    has_columns = Constraint("P > 0 or M == 0", "x must have at least one column")

    example = """
        >>> assigned = target_assign([[[7]], [[9]]], [[1, -1, -1]], negatives=[[2]])
        >>> assigned.out.ravel(), assigned.weights.ravel()
        (array([9, 0, 0]), array([1., 0., 1.], dtype=float32))
    """


@op
class SsdTargetAssign(_Assignment):
    """Make SSD's box and label targets, and the weights of both.

    | Column | Box, weight | Label, weight |
    |---|---|---|
    | Matched to row `i` | `encoded_boxes[i, column]`, 1 | `labels[i]`, 1 |
    | Unmatched | zeros, 0 | `background_label`, 0 |
    | Among the negatives, applied last | unchanged | `background_label`, 1 |
    """

    encoded_boxes = Input(FLOAT, "R M 4", "Ground truth encoded against each prior, grouped by image.")
    labels = Input(INDEX, "R 1", "The class of each row.")

    boxes = Output(SAME, "N M 4", "Box targets.")
    box_weights = Output(SAME, "N M 1", "1 for matches.")
    labels_out = Output(INT32, "N M 1", "Label targets.")
    label_weights = Output(SAME, "N M 1", "1 for matches and negatives.")

    background_label = Attr(int, "The label of columns without a match.", default=0)

    example = """
        >>> targets = ssd_target_assign(np.ones((1, 3, 4)), [[5]], [[-1, 0, -1]], negatives=[[2]])
        >>> targets.labels.ravel(), targets.label_weights.ravel()
        (array([0, 5, 0], dtype=int32), array([0., 1., 1.], dtype=float32))
    """
