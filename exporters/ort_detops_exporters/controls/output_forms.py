"""Gives a model other outputs than Paddle's: each field apart, or the boxes and scores before NMS."""

from collections.abc import Mapping

import numpy as np
import onnx_ir as ir

from ort_detops.dead_code import remove_dead_code
from ort_detops.graph import Graph, Value
from ort_detops.outputs import ClassScores, Counts, Masks, Outputs, Rows, Unread, Vectors, geometry_of
from ort_detops.outputs.description import CLASS, SCORE, DecayingNms, GreedyNms, Role, classes_of
from ort_detops.outputs.inference.provenance import last_size
from ort_detops.recipe import Recipe

from ..errors import UnsupportedError
from ..rewrites.matching import made_by, operand, origin, rank, settings
from .choices import OutputForm
from .nms import last_suppressors

BOXES, SCORES, LABELS, COUNTS, MASKS = "boxes", "scores", "labels", "counts", "masks"
_NOT_CUT = "The model cannot stop before NMS"
_NOT_SPLIT = "The outputs cannot be split"


def with_output_form(g: Graph, form: OutputForm, recipe: Recipe) -> Recipe:
    """Change the graph's outputs, which `recipe` describes. Returns the recipe for the new ones."""
    if form == "before-nms":
        return recipe.model_copy(update={"outputs": _stop_before_nms(g, recipe.outputs), "head": None})
    return recipe.model_copy(update={"outputs": _split(g, recipe.outputs)}) if form == "split" else recipe


def _stop_before_nms(g: Graph, described: Outputs | None) -> Outputs:
    nms, *others = last_suppressors(g, _NOT_CUT)
    boxes, scores = operand(nms, 0), operand(nms, 1)
    if rank(scores) != 3:
        raise UnsupportedError(f"{_NOT_CUT}: it has two stages, and the first ends in an NMS of its own.")
    if described is None or others:
        raise UnsupportedError(f"{_NOT_CUT}: its outputs are not the detections of one NMS.")
    rows = geometry_of(described)
    if origin(_outputs(g)[rows.name]) is not nms.outputs[0]:
        raise UnsupportedError(f"{_NOT_CUT}: it goes on to change the detections, and that would be lost.")
    if lost := [role.name for role in described if isinstance(role, Masks | Vectors)]:
        raise UnsupportedError(f"{_NOT_CUT}: its output {lost[0]!r} is computed from the detections.")
    kind = DecayingNms if nms.op_type == "MatrixNms" else GreedyNms
    to_do = kind.model_validate(
        {
            key: _as_written(value)
            for key, value in settings(nms).items()
            if key not in ("padded", "trust_counts")
        }
    )
    _set_outputs(g, {BOXES: boxes, SCORES: scores})
    return rows.model_copy(update={"name": BOXES, "columns": rows.coordinates}), ClassScores(
        name=SCORES, nms=to_do
    )


def _as_written(setting: float) -> float:
    """0.45 for 0.44999998807907104: the shortest number that gives the same float32."""
    return float(str(np.float32(setting))) if isinstance(setting, float) else setting


def _split(g: Graph, described: Outputs | None) -> Outputs:
    if described is None or geometry_of(described).columns is None:
        raise UnsupportedError(f"{_NOT_SPLIT}: the graph does not show which of their columns is which.")
    geometry, classes, old = geometry_of(described), classes_of(described), _outputs(g)
    if not geometry.coordinates:
        raise UnsupportedError(f"{_NOT_SPLIT}: the model has masks, and no boxes.")
    fields = _fields(g, described, old)
    if CLASS not in fields:  # It has one class.
        fields[CLASS] = g.op("ConstantOfShape", g.op("Shape", fields[SCORE]))
    counts = next((old[role.name] for role in described if isinstance(role, Counts)), None)
    if counts is None:  # Such a model takes one image.
        counts = g.op("Shape", fields[SCORE])
    of_classes = classes.model_dump(include={"class_offset", "classes", "first_class"})
    of_boxes = geometry.model_dump(include={"units", "stride", "inclusive"})
    new: list[tuple[Role, Value]] = [
        (Rows(name=BOXES, columns=geometry.coordinates, **of_boxes), fields.pop(BOXES)),
        (Rows(name=SCORES, columns=(SCORE,)), fields.pop(SCORE)),
        (Rows(name=LABELS, columns=(CLASS,), **of_classes), _cast(g, fields.pop(CLASS), ir.DataType.INT64)),
        (Counts(name=COUNTS), _cast(g, counts, ir.DataType.INT32)),
        *((Rows(name=column, columns=(column,)), value) for column, value in fields.items()),
    ]
    for role in described:
        if isinstance(role, Masks):
            new.append((role.model_copy(update={"name": MASKS}), old[role.name]))
        elif isinstance(role, Vectors | Unread):
            new.append((role, old[role.name]))
    if len({role.name for role, _ in new}) < len(new):
        raise UnsupportedError(f"{_NOT_SPLIT}: another output has one of the new names, among {list(old)}.")
    _set_outputs(g, {role.name: value for role, value in new})
    return tuple(role for role, _ in new)


def _fields(g: Graph, described: Outputs, outputs: Mapping[str, Value]) -> dict[str, Value]:
    """Each column by its name, but the coordinates together as `boxes`."""
    fields = {}
    for role in described:
        if not isinstance(role, Rows):
            continue
        table, columns = _by_image_if_padded(g, outputs[role.name]), role.columns or ()
        for place, column in enumerate(columns):
            if column not in role.coordinates:
                fields[column] = table if rank(table) == 1 else g.op("Gather", table, place, axis=-1)
        if role.coordinates:
            fields[BOXES] = g.op("Gather", table, [columns.index(each) for each in role.coordinates], axis=-1)
    return fields


def _by_image_if_padded(g: Graph, table: Value) -> Value:
    """Padded rows as images x rows x columns. Others stay flat."""
    nms = made_by(table, "ai.detops.MulticlassNms", "ai.detops.MatrixNms")
    if nms is None or not settings(nms)["padded"] or nms.outputs[2].shape is None:
        return table
    each_image = [settings(nms)["keep_top_k"], last_size(table)]
    by_image = g.op("Reshape", table, np.array([-1, *each_image], np.int64))
    by_image.shape = ir.Shape([nms.outputs[2].shape[0], *each_image])
    return by_image


def _cast(g: Graph, value: Value, dtype: ir.DataType) -> Value:
    return value if value.dtype == dtype else g.op("Cast", value, to=dtype)


def _outputs(g: Graph) -> dict[str, Value]:
    return {str(value.name): value for value in g.body.outputs}


def _set_outputs(g: Graph, outputs: Mapping[str, Value]) -> None:
    """Make these the only outputs. A tensor inside the graph that has one of their names gives it up."""
    if taken := [value.name for value in g.body.inputs if value.name in outputs]:
        raise UnsupportedError(f"An output cannot be called {taken[0]!r}, as one of the model's inputs is.")
    g.body.outputs.clear()
    for graph in g.ir_model.graphs():
        for name, value in ir.convenience.create_value_mapping(graph, include_subgraphs=False).items():
            if name in outputs:
                value.name = g.unique_name(name)
    for name, value in outputs.items():
        g.output(g.unique_name(name), value).name = name
    remove_dead_code(g.body)
