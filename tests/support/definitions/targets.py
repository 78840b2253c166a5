import numpy as np

from support.definitions.common import by_score, f32, image_of_rows, join, rows_of_images


def bipartite_match(similarity, counts, match_type, dist_threshold):
    images = rows_of_images(counts, len(similarity))
    matches = np.full((len(images), similarity.shape[1]), -1)
    matched = np.zeros(matches.shape)
    for n, rows in enumerate(images):
        table = similarity[rows].T
        free = np.where(table > 0 if len(rows) >= 130 else table >= f32(1e-6), table, 0)
        while free.any():
            column, row = np.unravel_index(free.argmax(), free.shape)
            matches[n, column] = row
            free[column] = free[:, row] = 0
        if match_type == "per_prediction" and len(rows):
            good = np.where(table >= max(dist_threshold, f32(1e-6)), table, 0)
            matches[n] = np.where((matches[n] < 0) & good.any(1), good.argmax(1), matches[n])
        columns = np.flatnonzero(matches[n] >= 0)
        matched[n, columns] = table[columns, matches[n, columns]]
    return matches, matched


def mine_hard_examples(
    cls_loss, match_indices, match_similarity, loc_loss, mining_type, neg_pos_ratio, neg_dist_threshold,
    sample_size,
):  # fmt: skip
    negatives, remaining = [], match_indices.copy()
    for n, matches in enumerate(match_indices):
        if mining_type == "max_negative":
            order = by_score(cls_loss[n])
            order = order[((matches == -1) & (match_similarity[n] < neg_dist_threshold))[order]]
            picked = order[: int(f32((matches != -1).sum()) * neg_pos_ratio)]
        else:
            order = by_score(cls_loss[n] if loc_loss is None else cls_loss[n] + loc_loss[n])
            picked = order[:sample_size]
            remaining[n, order[sample_size:]] = -1
        negatives.append(np.sort(picked[matches[picked] == -1]))
    return join(negatives, 1), [len(columns) for columns in negatives], remaining


def target_assign(x, match_indices, counts, negatives, negative_counts, mismatch_value):
    out = np.full((*match_indices.shape, x.shape[2]), mismatch_value, x.dtype)
    weights = f32(match_indices >= 0)[..., None]
    for n, rows in enumerate(rows_of_images(counts, len(x))):
        columns = np.flatnonzero(match_indices[n] >= 0)
        out[n, columns] = x[rows[match_indices[n, columns]], columns % x.shape[1]]
    if negatives is not None:
        listed = image_of_rows(negative_counts, len(negatives)), negatives[:, 0]
        out[listed], weights[listed] = mismatch_value, 1
    return out, weights


def ssd_target_assign(
    encoded_boxes, labels, match_indices, counts, negatives, negative_counts, background_label
):
    return (
        *target_assign(encoded_boxes, match_indices, counts, None, None, 0),
        *target_assign(labels[:, None], match_indices, counts, negatives, negative_counts, background_label),
    )
