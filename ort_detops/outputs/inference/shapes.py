"""Gives each output its role, by its shape and type."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ort_detops.outputs.description import (
    BOX,
    CLASS,
    CORNERS,
    ORDER,
    ORDER_TIEBREAK,
    ROTATED,
    SCORE,
    AmbiguousOutputsError,
    Counts,
    Masks,
    Outputs,
    Role,
    Rows,
    Unread,
    Vectors,
)
from ort_detops.outputs.table import Array, counted_rows

Columns = tuple[str, ...]

# The known orders of a row's columns, by their number. The first is the one that Paddle's tools assume.
READINGS: dict[int, tuple[Columns, ...]] = {
    5: ((*BOX, SCORE),),  # JDE before PaddleDetection 2.3, which has one class.
    6: ((CLASS, SCORE, *BOX), (*BOX, SCORE, CLASS)),
    7: ((CLASS, SCORE, *BOX, ORDER), ("image", *BOX, CLASS, SCORE)),  # The second is YOLOv7's.
    8: ((CLASS, SCORE, *BOX, ORDER, ORDER_TIEBREAK),),
    10: ((CLASS, SCORE, *CORNERS),),
}
TABLE_WIDTHS = tuple(READINGS)
_SMALLEST_EMBEDDING = 16
_LARGEST_BOX_MASK = 56
HOW_TO_DECLARE = "Say what they hold with `ort-detops describe --columns`, or with Recipe(outputs=...)"


@dataclass(frozen=True, eq=False)
class SeenOutput:
    """An output, as a graph declares it or as a run returned it."""

    name: str
    dtype: np.dtype[np.generic]
    shape: tuple[int | None, ...]
    array: Array | None = None
    follows_rows: bool | None = None
    """Whether the graph shows that it has a row for each detection. None if there is no telling."""

    def is_a(self, kinds: str, *ranks: int) -> bool:
        return self.dtype.kind in kinds and len(self.shape) in ranks

    def is_as_long_as(self, other: "SeenOutput") -> bool:
        lengths = {*self.shape[:1], *other.shape[:1]}
        return self.follows_rows is not False and bool(self.shape) and (None in lengths or len(lengths) == 1)


def is_table(array: Array) -> bool:
    """Whether its shape and type suit rows of whole detections."""
    return bool(possible_tables([SeenOutput("", array.dtype, array.shape)]))


def possible_tables(seen: Sequence[SeenOutput]) -> list[SeenOutput]:
    """The outputs that could hold whole detections."""
    tables = [each for each in seen if each.is_a("f", 2) and each.shape[1] in READINGS]
    # Many things have five columns. Only beside embeddings are they known to be boxes and scores.
    return [table for table in tables if table.shape[1] != 5 or _embeddings(table, seen)]


def _embeddings(table: SeenOutput, seen: Sequence[SeenOutput]) -> list[SeenOutput]:
    wide = [each for each in seen if each.is_a("f", 2) and (each.shape[1] or 0) >= _SMALLEST_EMBEDDING]
    return [each for each in wide if each.is_as_long_as(table)]


def fields_apart(seen: Sequence[SeenOutput], prefer_paddle: bool) -> list[Rows]:
    """Classes and scores in outputs of their own, beside boxes or masks. Empty if there are none such."""
    scores = [each for each in seen if each.is_a("f", 1)]
    if not scores:
        return []
    alike = [each for each in seen if each.is_as_long_as(scores[0]) and not each.name.endswith(".counts")]
    boxes = [each for each in alike if each.is_a("f", 2) and each.shape[1] == 4]
    # With one detection, the count looks like a class. But it is narrower, or comes earlier.
    classes = sorted((each for each in alike if each.is_a("iu", 1)), key=lambda each: each.dtype.itemsize)
    if not classes or not (boxes or any(each.is_a("fiub", 3, 4) for each in alike)):
        return []
    rivals = {"scores": [each for each in scores if each in alike], "boxes": boxes}
    if (classes[-1].shape[0] or 0) > 1:
        rivals["classes"] = [each for each in classes if each.dtype == classes[-1].dtype]
    for field, outputs in rivals.items():
        if len(outputs) > 1 and not prefer_paddle:
            names = " or ".join(each.name for each in outputs)
            raise AmbiguousOutputsError(f"the model's {field} could be {names}. {HOW_TO_DECLARE}")
    fields = [Rows(name=classes[-1].name, columns=(CLASS,)), Rows(name=scores[0].name, columns=(SCORE,))]
    return [*fields, *(Rows(name=each.name, columns=BOX) for each in boxes[:1])]


def batched_fields(seen: Sequence[SeenOutput]) -> Outputs | None:
    """Outputs with an axis for the batch, and as many rows for each image. Rows that pad score 0.

    mmdeploy has boxes with scores, and classes. TensorRT has a count, and boxes, scores and classes apart.
    """
    roles: list[Role]
    tensorrts = sorted(seen, key=_place_among_tensorrts)
    if [len(each.shape) for each in tensorrts[1:]] == [3, 2, 2]:
        count, boxes, scores, classes = tensorrts
        if not (count.is_a("iu", 1, 2) and boxes.shape[2] in (4, None) and scores.is_a("f", 2)):
            return None
        roles = [
            Rows(name=each.name, columns=columns)
            for each, columns in ((boxes, BOX), (scores, (SCORE,)), (classes, (CLASS,)))
        ]
    else:
        tables = [each for each in seen if each.is_a("f", 3) and each.shape[2] in (5, 6)]
        numbers = [each for each in seen if each.is_a("iu", 2)]
        if (
            len(tables) != 1
            or not numbers
            or tables[0].shape[1] not in (None, numbers[0].shape[1] or tables[0].shape[1])
        ):
            return None
        columns = *(BOX if tables[0].shape[2] == 5 else ROTATED), SCORE
        roles = [Rows(name=tables[0].name, columns=columns), Rows(name=numbers[0].name, columns=(CLASS,))]
        for each in [each for each in seen if each.is_a("fiub", 4) and each.name == "masks"]:
            is_small = each.shape[2] == each.shape[3] and (each.shape[2] or np.inf) <= _LARGEST_BOX_MASK
            roles.append(Masks(name=each.name, over="box" if is_small else "input"))
    by_name = {role.name: role for role in roles}
    return tuple(by_name.get(each.name, Unread(name=each.name)) for each in seen)


def _place_among_tensorrts(output: SeenOutput) -> int:
    """Count, boxes, scores, classes. Where classes are floats too, only names and order tell the last two."""
    if len(output.shape) == 3:
        return 1
    if output.dtype.kind in "iu" and output.shape[1:] in ((), (1,)):
        return 0
    if re.search("class|label", output.name, re.IGNORECASE):
        return 3
    return 2 if output.dtype.kind == "f" else 0 if re.search("num|count", output.name) else 3


def with_companions(rows: list[Rows], seen: Sequence[SeenOutput]) -> Outputs:
    """Give the other outputs their roles, and put all in the model's order."""
    roles: dict[str, Role] = {role.name: role for role in rows}
    first = next(each for each in seen if each.name == rows[0].name)
    others = [each for each in seen if each.name not in roles]
    counts = [each for each in others if _could_count(each, first, rows[0])]
    own_counts = [each for each in counts if each.name == f"{first.name}.counts"]
    masks = [role for each in others if each.is_as_long_as(first) and (role := _as_masks(each, rows))]
    companions: list[Role] = [
        *(Counts(name=each.name) for each in (own_counts or counts)[:1]),
        *masks[:1],
        *(
            Vectors(name=each.name, key=each.name)
            for each in others
            if each.follows_rows and each.is_a("f", 2)
        ),
        *(Vectors(name=each.name, key="embedding") for each in _embeddings(first, others)[:1]),
    ]
    roles |= {role.name: role for role in companions}
    return tuple(roles.get(each.name, Unread(name=each.name)) for each in seen)


def _could_count(candidate: SeenOutput, table: SeenOutput, role: Rows) -> bool:
    if not candidate.is_a("iu", 1):
        return False
    if candidate.array is None or table.array is None:
        return True
    columns = role.columns or ()
    numbers = table.array.reshape(-1, len(columns))[:, columns.index(CLASS) if CLASS in columns else 0]
    return counted_rows(numbers, candidate.array) is not None


def _as_masks(candidate: SeenOutput, rows: list[Rows]) -> Masks | None:
    name, is_alone = candidate.name, len(rows) == 2
    if candidate.is_a("f", 4) and len(rows) == 1:  # Paddle 1.x has a small square for each box and class.
        return Masks(name=name, over="box") if candidate.shape[2] == candidate.shape[3] else None
    if candidate.is_a("f", 3) and not is_alone and not _could_be_float_masks(candidate):
        return None
    if candidate.is_a("fiub", 3) or (candidate.is_a("fiub", 4) and len(rows) > 1):
        return Masks(name=name, over="input" if ORDER in (rows[0].columns or ()) else "photo")
    return None


def _could_be_float_masks(candidate: SeenOutput) -> bool:
    """PP-YOLOE's are 0 or 1. Landmarks and the like have the same rank, but a few columns of any value."""
    if (candidate.shape[-1] or np.inf) <= max(READINGS):
        return False
    return candidate.array is None or bool(((candidate.array == 0) | (candidate.array == 1)).all())
