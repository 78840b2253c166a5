"""Works out what a model's outputs hold. No other module guesses from an output's shape or values.

Shapes and types give each output its role. The order of the columns and their units come from the graph where
there is one, and otherwise from the values of a run.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
import onnx_ir as ir

from ort_detops.graph import Graph
from ort_detops.outputs.description import (
    BOX,
    CLASS,
    CORNERS,
    ORDER,
    ORDER_TIEBREAK,
    SCORE,
    AmbiguousOutputsError,
    Counts,
    Masks,
    NotDetectionsError,
    Outputs,
    Role,
    Rows,
    Units,
    Unread,
    Vectors,
    geometry_of,
    with_changes,
)
from ort_detops.outputs.provenance import (
    SUPPRESSORS,
    column_makers,
    first_column_history,
    is_selected,
    last_size,
    makers,
)
from ort_detops.outputs.table import Array, counted_rows, read_table

Columns = tuple[str, ...]

# The known orders of a row's columns, by their number. The first is the one that Paddle's tools assume.
READINGS: dict[int, tuple[Columns, ...]] = {
    5: ((*BOX, SCORE),),  # JDE before PaddleDetection 2.3, which has one class.
    6: ((CLASS, SCORE, *BOX), (*BOX, SCORE, CLASS)),
    7: ((CLASS, SCORE, *BOX, ORDER),),
    8: ((CLASS, SCORE, *BOX, ORDER, ORDER_TIEBREAK),),
    10: ((CLASS, SCORE, *CORNERS),),
}
TABLE_WIDTHS = tuple(READINGS)
# Most fractions of the input stay below this, and boxes in pixels don't.
LARGEST_FRACTION = 2.0
_ROUNDING = 1e-3
_SMALLEST_EMBEDDING = 16
_HOW_TO_DECLARE = "Say what they hold with ort_detops.recipe.Recipe(outputs=...).store(model)"


@dataclass(frozen=True, eq=False)
class _Seen:
    """An output, as a graph declares it or as a run returned it."""

    name: str
    dtype: np.dtype[np.generic]
    shape: tuple[int | None, ...]
    array: Array | None = None
    may_follow_rows: bool = True

    def is_a(self, kinds: str, *ranks: int) -> bool:
        return self.dtype.kind in kinds and len(self.shape) in ranks

    def is_as_long_as(self, other: "_Seen") -> bool:
        lengths = {*self.shape[:1], *other.shape[:1]}
        return self.may_follow_rows and bool(self.shape) and (None in lengths or len(lengths) == 1)


# From the values of a run.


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
    seen = [_Seen(name, array.dtype, array.shape, array) for name, array in arrays.items()]
    choices = [
        Rows(name=table.name, columns=columns)
        for table in _tables(seen)
        for columns in READINGS[arrays[table.name].shape[1]]
        if _fits(arrays[table.name], columns)
    ]
    rows = [_only_choice(choices, arrays, prefer_paddle)] if choices else _fields_apart(seen, prefer_paddle)
    if not rows:
        shapes = ", ".join(f"{each.name} {each.dtype}{list(each.shape)}" for each in seen)
        raise NotDetectionsError(
            f"the model's outputs are not detections: {shapes}. Expected rows with a whole class number, a "
            "score from 0 to 1 and 4 or 8 coordinates, or masks with classes and scores. Was it saved "
            "without its post-processing or NMS?"
        )
    outputs = _with_companions(rows, seen)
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
    return are_whole and bool(((fields[SCORE] >= -_ROUNDING) & (fields[SCORE] <= 1 + _ROUNDING)).all())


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
        f"the model's outputs can be read in several ways: {listed}. {_HOW_TO_DECLARE}"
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


# From shapes and types.


def is_table(array: Array) -> bool:
    """Whether its shape and type suit rows of whole detections."""
    return bool(_tables([_Seen("", array.dtype, array.shape)]))


def _tables(seen: Sequence[_Seen]) -> list[_Seen]:
    """The outputs that could hold whole detections."""
    tables = [each for each in seen if each.is_a("f", 2) and each.shape[1] in READINGS]
    # Many things have five columns. Only beside embeddings are they known to be boxes and scores.
    return [table for table in tables if table.shape[1] != 5 or _embeddings(table, seen)]


def _embeddings(table: _Seen, seen: Sequence[_Seen]) -> list[_Seen]:
    wide = [each for each in seen if each.is_a("f", 2) and (each.shape[1] or 0) >= _SMALLEST_EMBEDDING]
    return [each for each in wide if each.is_as_long_as(table)]


def _fields_apart(seen: Sequence[_Seen], prefer_paddle: bool) -> list[Rows]:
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
            raise AmbiguousOutputsError(f"the model's {field} could be {names}. {_HOW_TO_DECLARE}")
    fields = [Rows(name=classes[-1].name, columns=(CLASS,)), Rows(name=scores[0].name, columns=(SCORE,))]
    return [*fields, *(Rows(name=each.name, columns=BOX) for each in boxes[:1])]


def _with_companions(rows: list[Rows], seen: Sequence[_Seen]) -> Outputs:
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
        *(Vectors(name=each.name, key="embedding") for each in _embeddings(first, others)[:1]),
    ]
    roles |= {role.name: role for role in companions}
    return tuple(roles.get(each.name, Unread(name=each.name)) for each in seen)


def _could_count(candidate: _Seen, table: _Seen, role: Rows) -> bool:
    if not candidate.is_a("iu", 1):
        return False
    if candidate.array is None or table.array is None:
        return True
    columns = role.columns or ()
    numbers = table.array.reshape(-1, len(columns))[:, columns.index(CLASS) if CLASS in columns else 0]
    return counted_rows(numbers, candidate.array) is not None


def _as_masks(candidate: _Seen, rows: list[Rows]) -> Masks | None:
    name, is_alone = candidate.name, len(rows) == 2
    if candidate.is_a("f", 4) and len(rows) == 1:  # Paddle 1.x has a small square for each box and class.
        return Masks(name=name, over="box") if candidate.shape[2] == candidate.shape[3] else None
    if candidate.is_a("f", 3) and not is_alone and not _could_be_float_masks(candidate):
        return None
    if candidate.is_a("fiub", 3) or (candidate.is_a("fiub", 4) and len(rows) > 1):
        return Masks(name=name, over="input" if ORDER in (rows[0].columns or ()) else "photo")
    return None


def _could_be_float_masks(candidate: _Seen) -> bool:
    """PP-YOLOE's are 0 or 1. Landmarks and the like have the same rank, but a few columns of any value."""
    if (candidate.shape[-1] or np.inf) <= max(READINGS):
        return False
    return candidate.array is None or bool(((candidate.array == 0) | (candidate.array == 1)).all())


# From a graph.


def describe_model(model: onnx.ModelProto) -> Outputs | None:
    """`describe_graph`, for a model as `onnx.load` returns it."""
    return describe_graph(ir.serde.deserialize_model(model).graph)


def describe_graph(graph: ir.Graph) -> Outputs | None:
    """Describe a graph's outputs by Paddle's conventions, without running it. None if it is no detector.

    What the graph doesn't show is left as None, for `settled` to fill in.
    """
    values = {str(value.name): value for value in graph.outputs}
    selected = {name for name, value in values.items() if is_selected(value)}
    seen = [
        _Seen(
            name,
            value.dtype.numpy(),
            tuple(size if isinstance(size, int) else None for size in value.shape),
            may_follow_rows=name in selected or not selected,
        )
        for name, value in values.items()
        if isinstance(value.type, ir.TensorType) and value.dtype is not None and value.shape is not None
    ]
    tables = [table for table in _tables(seen) if table.may_follow_rows]
    if not tables:
        fields = _fields_apart(seen, prefer_paddle=True)
        if not fields:
            return None
        outputs = _with_companions(fields, seen)
        geometry = geometry_of(outputs)
        return with_changes(outputs, geometry, units=_traced_units(values[geometry.name], graph))
    table = values[tables[0].name]
    columns = _traced_columns(table)
    if columns is None and last_size(table) not in (6, 10) and not selected:
        return None  # It could be a classifier's scores.
    classes, first_class = _traced_classes(table) if columns and columns[0] == CLASS else (None, 0)
    rows = Rows(
        name=tables[0].name,
        columns=columns or paddles_columns(table),
        units=_traced_units(table, graph),
        classes=classes,
        first_class=first_class,
    )
    outputs = _with_companions([rows], seen)
    return outputs if columns or last_size(table) == 5 else with_changes(outputs, rows, columns=None)


def paddles_columns(table: ir.Value) -> Columns:
    """The order of columns that Paddle's tools assume for a table of this width."""
    width = last_size(table)
    if width not in READINGS:
        raise NotDetectionsError(
            f"{table.name} {table.shape} is not a table of detections. {_HOW_TO_DECLARE}"
        )
    return READINGS[width][0]


def _traced_columns(table: ir.Value) -> Columns | None:
    """The reading that the nodes which make the table agree on, if it has been seen that they do."""
    readings = READINGS[last_size(table) or 0]
    found = set()
    for node in column_makers(table):
        widths = [last_size(part) for part in node.inputs if part is not None]
        if node.op_type in SUPPRESSORS or widths[0] in (2, 6) or widths[:3] in ([1, 1, 4], [1, 1, 8]):
            found.add(readings[0])
        elif widths in ([4, 1], [4, 1, 1]):
            found.add(readings[-1])
    return found.pop() if len(found) == 1 else None


def _traced_units(table: ir.Value, graph: ir.Graph) -> Units | None:
    """A model that is told the photo's size answers in its pixels. Prior boxes are fractions."""
    inputs = [value for value in graph.inputs if not value.is_initializer()]
    if any(len(value.shape or ()) != 4 and not str(value.name).endswith(".counts") for value in inputs):
        return "photo_pixels"
    is_straight_from_nms = {node.op_type in SUPPRESSORS for node in column_makers(table)} == {True}
    if is_straight_from_nms and makers(table, "PriorBox", "DensityPriorBox"):
        return "input_fractions"
    return None


def _traced_classes(table: ir.Value) -> tuple[int | None, int]:
    """How many classes the NMS behind the first column chooses among, and the number of the first."""
    history = first_column_history(table)
    suppressors = [node for node in history if node.op_type in SUPPRESSORS]
    shifts = [_added_to_first_column(node) for node in history if node.op_type in ("Add", "Sub")]
    if len(suppressors) != 1 or None in shifts:
        return None, 0
    (nms,) = suppressors
    scores, background = nms.inputs[1], nms.attributes.get_int("background_label", -1)
    count = scores.shape[1] if scores is not None and scores.shape is not None else None
    if not isinstance(count, int):
        return None, 0
    classes, first = count - (background in (0, count - 1)), int(background == 0) + sum(filter(None, shifts))
    return (classes, first) if classes > 0 and first >= 0 else (None, 0)


def _added_to_first_column(node: ir.Node) -> int | None:
    """Paddle 1.x's RetinaNet numbers its classes from 1 in this way."""
    term = node.inputs[1].const_value if node.inputs[1] is not None else None
    if node.op_type != "Add" or term is None or term.size == 0 or term.numpy().flat[0] % 1 != 0:
        return None
    return int(term.numpy().flat[0])
