"""Settles the order of the columns, their units and the number of classes, by how a graph makes them."""

from dataclasses import replace

import onnx
import onnx_ir as ir

from ort_detops.outputs.description import (
    CLASS,
    Masks,
    NotDetectionsError,
    Outputs,
    Rows,
    Units,
    geometry_of,
    with_changes,
)
from ort_detops.outputs.inference.provenance import (
    SUPPRESSORS,
    classes_chosen_among,
    column_makers,
    first_column_history,
    last_size,
    makers,
    selectors,
)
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


def describe_model(model: onnx.ModelProto) -> Outputs | None:
    """`describe_graph`, for a model as `onnx.load` returns it."""
    return describe_graph(ir.serde.deserialize_model(model).graph)


def describe_graph(graph: ir.Graph) -> Outputs | None:
    """Describe a graph's outputs by Paddle's conventions, without running it. None if it is no detector.

    What the graph doesn't show is left as None, for `settled` to fill in.
    """
    values = {str(value.name): value for value in graph.outputs}
    seen = _declared_outputs(graph)
    tables = [values[table.name] for table in possible_tables(seen)]
    if batched := batched_fields(seen):
        outputs: Outputs | None = batched
    elif not tables:
        fields = fields_apart(seen, prefer_paddle=True)
        if not fields:
            return None
        fields[0] = fields[0].model_copy(update={"classes": classes_chosen_among(values[fields[0].name])})
        outputs = with_companions(fields, seen)
    else:
        table = next((table for table in tables if selectors(table)), tables[0])
        outputs = _describe_table(table, seen, values)
    if outputs is None:
        return None
    geometry = geometry_of(outputs)
    units = _traced_units(values[geometry.name], graph)
    for role in outputs:
        if isinstance(role, Masks) and role.over == "photo" and not tables and units != "photo_pixels":
            outputs = with_changes(outputs, role, over="input")  # The model knows no other size.
    return with_changes(outputs, geometry, units=units)


def describe_around(graph: ir.Graph, columns: Columns, name: str | None = None) -> Outputs:
    """Describe a graph's outputs, given the columns of its rows. `name` says which output has them."""
    seen = _declared_outputs(graph)
    tables = [
        each
        for each in seen
        if each.is_a("f", 2, 3) and each.shape[-1] in (None, len(columns)) and name in (None, each.name)
    ]
    if len(tables) != 1:
        listed = ", ".join(f"{value.name!r} {value.shape}" for value in graph.outputs)
        wanted = f"{name!r} is not an output" if name else f"{len(tables)} outputs are tables"
        raise NotDetectionsError(f"{wanted} with {len(columns)} columns of floats; the model has {listed}")
    return with_companions([Rows(name=tables[0].name, columns=columns)], seen)


def _declared_outputs(graph: ir.Graph) -> list[SeenOutput]:
    return [
        SeenOutput(
            str(value.name),
            value.dtype.numpy(),
            tuple(size if isinstance(size, int) else None for size in value.shape),
        )
        for value in graph.outputs
        if isinstance(value.type, ir.TensorType) and value.dtype is not None and value.shape is not None
    ]


def _describe_table(table: ir.Value, seen: list[SeenOutput], values: dict[str, ir.Value]) -> Outputs | None:
    columns = _traced_columns(table)
    # What has a row for each detection depends on the choice that made the first column.
    joins = [node.inputs[0] for node in column_makers(table) if node.op_type == "Concat"]
    choice = next((node for part in (*joins, table) if part is not None for node in selectors(part)), None)
    if choice is None and columns is None and last_size(table) not in (5, 6, 10) and len(seen) == 1:
        return None  # It could be a classifier's scores.
    if choice is not None:
        seen = [replace(each, follows_rows=choice in selectors(values[each.name])) for each in seen]
    classes, first_class = _traced_classes(table) if columns and columns[0] == CLASS else (None, 0)
    rows = Rows(
        name=str(table.name),
        columns=columns or paddles_columns(table),
        classes=classes,
        first_class=first_class,
    )
    outputs = with_companions([rows], seen)
    return outputs if columns or last_size(table) == 5 else with_changes(outputs, rows, columns=None)


def paddles_columns(table: ir.Value) -> Columns:
    """The order of columns that Paddle's tools assume for a table of this width."""
    width = last_size(table)
    if width not in READINGS:
        raise NotDetectionsError(f"{table.name} {table.shape} is not a table of detections. {HOW_TO_DECLARE}")
    return READINGS[width][0]


def _traced_columns(table: ir.Value) -> Columns | None:
    """The reading that the nodes which make the table agree on, if it has been seen that they do."""
    readings = READINGS[last_size(table) or 0]
    found = set()
    for node in column_makers(table):
        widths = [last_size(part) for part in node.inputs if part is not None]
        if node.op_type in SUPPRESSORS or widths[0] in (2, 6) or widths[:3] in ([1, 1, 4], [1, 1, 8]):
            found.add(readings[0])
        elif widths in ([4, 1], [4, 1, 1], [1, 4, 1, 1]):
            found.add(readings[-1])
    return found.pop() if len(found) == 1 else None


def is_image(value: ir.Value) -> bool:
    """Whether an input could be a prepared image: a batch, or one alone as torchvision takes it."""
    shape = list(value.shape or ())
    return len(shape) == 4 or (len(shape) == 3 and shape[0] == 3 and value.dtype != ir.DataType.UINT8)


def is_told_the_photo(graph: ir.Graph) -> bool:
    """Whether it takes more than a prepared image: the photo itself, or its size."""
    inputs = [value for value in graph.inputs if not value.is_initializer()]
    return any(not is_image(value) and not str(value.name).endswith(".counts") for value in inputs)


def _traced_units(table: ir.Value, graph: ir.Graph) -> Units | None:
    """A model that is told the photo's size answers in its pixels. Prior boxes are fractions."""
    if is_told_the_photo(graph):
        return "photo_pixels"
    is_straight_from_nms = {node.op_type in SUPPRESSORS for node in column_makers(table)} == {True}
    if is_straight_from_nms and makers(table, "PriorBox", "DensityPriorBox"):
        return "input_fractions"
    return None


def _traced_classes(table: ir.Value) -> tuple[int | None, int]:
    """How many classes the first column is a choice among, and the number of the first."""
    history = first_column_history(table)
    suppressors = [node for node in history if node.op_type in SUPPRESSORS]
    shifts = [_added_to_first_column(node) for node in history if node.op_type in ("Add", "Sub")]
    if not suppressors:
        joins = [node.inputs[0] for node in column_makers(table)]
        counts = {classes_chosen_among(column) for column in joins if column and last_size(column) == 1}
        return counts.pop() if len(counts) == 1 else None, 0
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
