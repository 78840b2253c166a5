"""Settles the order of the columns, and their units, by the values of a run."""

from collections.abc import Mapping

import numpy as np
import onnx_ir as ir

from ort_detops.graph import Graph
from ort_detops.outputs.description import (
    BOX,
    CLASS,
    CORNERS,
    ORDER,
    SCORE,
    AmbiguousOutputsError,
    NotDetectionsError,
    Outputs,
    Rows,
    Units,
    geometry_of,
    with_changes,
)
from ort_detops.outputs.inference.readings import are_probabilities
from ort_detops.outputs.inference.shapes import (
    HOW_TO_DECLARE,
    READINGS,
    Columns,
    SeenOutput,
    batched_fields,
    fields_apart,
    possible_tables,
    with_companions,
)
from ort_detops.outputs.table import Array, read_table

# Most fractions of the input stay below this, and boxes in pixels don't.
LARGEST_FRACTION = 2.0


def settled(
    declared: Outputs | None,
    arrays: Mapping[str, Array],
    *,
    units: Units | None = "photo_pixels",
    prefer_paddle: bool = False,
) -> Outputs:
    """The declared description with its gaps filled from the arrays, or `infer_outputs` if there is none."""
    if declared is None:
        return infer_outputs(arrays, units=units, prefer_paddle=prefer_paddle)
    outputs, rows = declared, geometry_of(declared)
    if rows.columns is None:
        table = {name: array for name, array in arrays.items() if name == rows.name}
        columns = geometry_of(infer_outputs(table, prefer_paddle=prefer_paddle)).columns
        outputs = with_changes(outputs, rows, columns=columns)
    if rows.units is None:
        outputs = with_changes(outputs, rows, units=units or _input_units(arrays, outputs))
    return outputs


def infer_outputs(
    arrays: Mapping[str, Array], *, units: Units | None = "photo_pixels", prefer_paddle: bool = False
) -> Outputs:
    """Describe a model's outputs from one run of it, on any batch.

    Give None for `units` if the model sees only the image. Where several readings fit, this raises
    AmbiguousOutputsError, or with `prefer_paddle` takes the first output and Paddle's order of columns.
    Where none does, it raises NotDetectionsError.
    """
    seen = [SeenOutput(name, array.dtype, array.shape, array) for name, array in arrays.items()]
    if batched := batched_fields(seen):
        return with_changes(batched, geometry_of(batched), units=units or _input_units(arrays, batched))
    choices = [
        Rows(name=table.name, columns=columns)
        for table in possible_tables(seen)
        for columns in READINGS[arrays[table.name].shape[1]]
        if _fits(arrays[table.name], columns)
    ]
    if prefer_paddle and not choices:
        choices = _numbered_first(seen)
    rows = [_only_choice(choices, arrays, prefer_paddle)] if choices else fields_apart(seen, prefer_paddle)
    if not rows:
        shapes = ", ".join(f"{each.name} {each.dtype}{list(each.shape)}" for each in seen)
        raise NotDetectionsError(
            f"the model's outputs are not detections: {shapes}. Expected rows with a whole class number, a "
            "score from 0 to 1 and 4 or 8 coordinates, or masks with classes and scores. Was it saved "
            "without its post-processing or NMS? `ort-detops optimize` reads other frameworks' raw heads."
        )
    outputs = with_companions(rows, seen)
    return with_changes(outputs, geometry_of(outputs), units=units or _input_units(arrays, outputs))


def _fields(table: Array, columns: Columns) -> dict[str, Array]:
    """The columns by name, without the rows that are broken or marked as empty."""
    rows = table[np.isfinite(table).all(axis=1)]
    if CLASS in columns:
        rows = rows[rows[:, columns.index(CLASS)] != -1]
    return dict(zip(columns, rows.T, strict=True))


def _fits(table: Array, columns: Columns) -> bool:
    fields = _fields(table, columns)
    are_whole = all((fields[name] % 1 == 0).all() for name in (CLASS, ORDER) if name in fields)
    return are_whole and are_probabilities(fields[SCORE])


def _numbered_first(seen: list[SeenOutput]) -> list[Rows]:
    """Tables of boxes or corners that start with whole numbers. Paddle's tools take any score."""
    return [
        Rows(name=table.name, columns=READINGS[table.array.shape[1]][0])
        for table in possible_tables(seen)
        if table.array is not None and table.shape[1] in (6, 10) and not (table.array[:, 0] % 1 > 0).any()
    ]


def _only_choice(choices: list[Rows], arrays: Mapping[str, Array], prefer_paddle: bool) -> Rows:
    def found(choice: Rows) -> dict[str, Array]:
        fields = _fields(arrays[choice.name], choice.columns or ())
        return {name: column[fields[SCORE] > 0] for name, column in fields.items()}

    def finds_boxes(choice: Rows) -> bool:
        x1, y1, x2, y2 = (found(choice)[name] for name in BOX)
        return len(x1) > 0 and (choice.coordinates == CORNERS or bool(((x1 < x2) & (y1 < y2)).all()))

    if prefer_paddle or len(choices) == 1:
        return choices[0]
    sound = [choice for choice in choices if finds_boxes(choice)]
    empty = [choice for choice in choices if not len(found(choice)[SCORE])]
    if len(sound) == 1 or (empty and not sound):
        return (sound or empty)[0]
    listed = "; or ".join(f"{choice.name} as {', '.join(choice.columns or ())}" for choice in choices)
    raise AmbiguousOutputsError(
        f"the model's outputs can be read in several ways: {listed}. {HOW_TO_DECLARE}"
    )


def _input_units(arrays: Mapping[str, Array], outputs: Outputs) -> Units:
    """Fractions or pixels, by a vote of the rows. Those that only pad score 0."""
    table = read_table(arrays, outputs)
    are_pixels = (table.points[table.scores > 0] > LARGEST_FRACTION).any(axis=1)
    return "input_fractions" if are_pixels.sum() < (~are_pixels).sum() else "input_pixels"


def add_fraction_test(g: Graph, points: ir.Value, scores: ir.Value) -> ir.Value:
    """The vote of `_input_units` as nodes, for a served graph: true if the K x N `points` are fractions."""
    # Old runtimes can't reduce zero rows, so add one that doesn't vote.
    largest = g.op("ReduceMax", g.op("Pad", points, [0, 0, 1, 0]), axes=[1], keepdims=0)
    votes = g.op("Where", g.op("Greater", largest, LARGEST_FRACTION), 1.0, -1.0)
    counted = g.op("Where", g.op("Greater", g.op("Pad", scores, [0, 1]), 0.0), votes, 0.0)
    return g.op("Less", g.op("ReduceSum", counted), 0.0)
