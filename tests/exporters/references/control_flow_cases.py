"""Functions that record_ops.py turns into graphs with `to_static`. Their arguments name its tensors."""

import paddle


def branches_of_different_sizes(m, s):
    taken = m[:1] * 2 if s > 1 else m
    skipped = m[:1] * 2 if s > 2 else m
    return taken, skipped


def nested_branches(m, s, k):
    out = m
    if s > 1:
        if k > 5:
            out = m + 1
        elif k > 1:
            out = m - 1
    else:
        out = m * 3
    return out


def early_return(m, e):
    if paddle.shape(e)[0] == 0:
        return m * 0
    return m + e.sum()


def branch_on_known_size(xs):
    return xs + 1 if paddle.shape(xs)[1] == 4 else xs - 1


def loop_of_run_time_length(m):
    total = paddle.zeros([5])
    for row in range(paddle.shape(m)[0]):
        total = total * 0.5 + m[row]
    return total


def loop_that_never_runs(m, e):
    total = m
    for row in range(paddle.shape(e)[0]):
        total = total + e[row]
    return total


def loop_of_known_length(m):
    step = paddle.zeros([1], "int64")
    while step < 40:
        m = m * 0.9 + 1
        step = step + 1
    return m, step


def loop_that_swaps(m, n, k):
    for _ in range(k[0] + 1):
        m, n = n + 0, m + n
    return m, n


def loop_that_grows(m):
    found = m[:1]
    for row in range(paddle.shape(m)[0]):
        found = paddle.concat([found, m[row:]])
    return found


def loop_with_break(m):
    total = paddle.zeros([5])
    for row in range(paddle.shape(m)[0]):
        if row == 2:
            break
        total = total + m[row]
    return total


def nested_loops(m):
    total = paddle.zeros([1])
    for row in range(paddle.shape(m)[0]):
        for column in range(row + 1):
            total = total + m[row, column]
    return total


def list_filled_by_a_loop(m):
    pieces, rows = [], []
    for row in range(paddle.shape(m)[0]):
        pieces.append(m[: row + 1])
        rows.append(m[row] * 2)
    return paddle.concat(rows), paddle.stack(rows, 1), pieces[1], pieces[-1]


def list_filled_under_a_condition(m):
    kept = []
    for row in range(paddle.shape(m)[0]):
        if row != 1:
            kept.append(m[row])
    return paddle.concat(kept)


def list_made_inside_a_loop(m):
    total = paddle.zeros([1])
    for row in range(paddle.shape(m)[0]):
        pieces = []
        for part in (m[:, :2], m[:, 2:]):
            pieces.append(part[row])
        total = total * 2 + paddle.concat(pieces).sum()
    return total


def list_read_by_a_loop(m):
    pieces = []
    for row in range(paddle.shape(m)[0]):
        pieces.append(m[row:])
    total = paddle.zeros([5])
    for position in range(len(pieces)):
        total = total + pieces[position].sum(0)
    return total


def array_overwritten(m, n, u, k):
    array = paddle.tensor.create_array("float32", [m, n, m])
    paddle.tensor.array_write(u, k.astype("int64") - 1, array)
    first, second = (paddle.tensor.array_read(array, paddle.full([1], at, "int64")) for at in (0, 1))
    return first, second, paddle.tensor.array_length(array)


def list_popped(m):
    rows = []
    for row in range(paddle.shape(m)[0]):
        rows.append(m[row])
    last = rows.pop()
    return last, paddle.concat(rows)


def rows_set_by_a_loop(m):
    out = paddle.zeros_like(m)
    for row in range(paddle.shape(m)[0]):
        out[row, :2] = m[row, 3:]
    return out


def assertion(m):
    assert paddle.shape(m)[0] > 0
    return m + 1
