"""Flat rows in groups, such as the boxes of each image, without a loop over the groups."""

from typing import NamedTuple

import numpy as np

from .tensor import Tensor, arange, concat, minimum, op, where

LOWEST = float(np.finfo(np.float32).min)
"""A score that loses to every other, and passes no threshold."""


class Slots(NamedTuple):
    """Rows laid out as a table, with a line for each group. Those in use come first in their line."""

    rows: Tensor
    """[groups, slots]: the number of a row. An unused slot names some row too, so it is safe to gather by."""
    used: Tensor
    """[groups, slots]"""

    def reordered(self, order: Tensor) -> "Slots":
        """Each line in another order, which leaves the unused slots last. It may be cut short too."""
        return Slots(self.rows.take_along(order, 1), self.used[:, : order.size(1)])

    def flat(self) -> Tensor:
        """The rows in use, line after line."""
        return self.rows.flatten().take(self.used.flatten().nonzero())


def counts_or_one_image(counts: Tensor | None, rows: Tensor) -> Tensor:
    return rows.shape[:1] if counts is None else counts


def group_of_rows(counts: Tensor | None, rows: Tensor) -> Tensor:
    """The group of each of `rows`, which are listed group after group."""
    if counts is None:
        return rows.constant(0).expand(rows.size())
    return (arange(rows.size())[:, None] >= op("CumSum", counts, 0)).count(1)


def count_groups(group: Tensor, groups: Tensor) -> Tensor:
    """How many rows each of `groups` groups has."""
    return arange(groups)[:, None].equals(group).count(1)


def runs(key: Tensor) -> tuple[Tensor, Tensor]:
    """Group equal neighbours among keys that are 0 or more. Returns each row's group, and the counts."""
    is_first = ~key.equals(concat([[-1], key])[:-1])
    edges = concat([is_first.nonzero(), key.shape])
    return op("CumSum", is_first.long(), 0) - 1, edges[1:] - edges[:-1]


def first_rows(counts: Tensor) -> Tensor:
    return op("CumSum", counts, 0) - counts


def slots_of(counts: Tensor, most: int = -1) -> Slots:
    """The table of rows that are listed group after group: the first `most` of each, or all if negative."""
    slot = arange(at_most(concat([counts, [0]]).max(0), most))
    used = slot < counts[:, None]
    return Slots(where(used, first_rows(counts)[:, None] + slot, 0), used)


def best_of_groups(scores: Tensor, counts: Tensor, most: int) -> Slots:
    """The best `most` rows of each group, or all if that is negative. They come by score."""
    slots = slots_of(counts)
    table = where(slots.used, scores.take(slots.rows), -np.inf)  # [groups, slots]
    return slots.reordered(table.top(at_most(table.size(1), most))[1])


def grouped(group: Tensor) -> Tensor:
    """The order that lists rows group after group, and otherwise leaves them as they are."""
    return (group * group.size() + arange(group.size())).argsort()


def by_group_and_score(group: Tensor, scores: Tensor) -> Tensor:
    """The order that lists rows group after group, the best first. The earlier row wins a tie."""
    by_score = scores.argsort(descending=True)
    return by_score.take(grouped(group.take(by_score)))


def at_most(count: Tensor, limit: int) -> Tensor:
    """`count`, cut to the limit unless that is negative."""
    return count if limit < 0 else minimum(count, limit)


def padded_rows(rows: Tensor, counts: Tensor, length: int, filler: list[float]) -> Tensor:
    """Give each group `length` rows, the missing ones `filler`."""
    slot = rows.constant(np.arange(length))
    places = where(
        slot < counts[:, None], first_rows(counts)[:, None] + slot, rows.size()
    )  # [groups, length]
    return concat([rows, [filler]]).take(places.flatten())
