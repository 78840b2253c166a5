"""`ort-detops describe`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ort_detops.cli import terminal
from ort_detops.cli.options import output_file
from ort_detops.cli.outputs import check_outputs

if TYPE_CHECKING:
    import onnx

    from ort_detops.outputs import Outputs
    from ort_detops.recipe import Recipe

# Any other name makes a further column, so without these a model would silently have one class.
_OTHER_NAMES = {
    **dict.fromkeys(("cls", "class_id", "classid", "label", "category"), "class"),
    **dict.fromkeys(("conf", "confidence"), "score"),
    **dict(zip(("xmin", "ymin", "xmax", "ymax"), ("x1", "y1", "x2", "y2"), strict=True)),
}


def describe(
    model: Annotated[Path, typer.Argument(help="An .onnx file from any exporter.")],
    columns: Annotated[
        str | None, typer.Option(help="The columns of its rows.", metavar="x1,y1,x2,y2,score,class")
    ] = None,
    rows: Annotated[
        str | None, typer.Option(help="The output that has those columns, if several could.")
    ] = None,
    units: Annotated[
        Literal["photo_pixels", "input_pixels", "input_fractions"] | None,
        typer.Option(help="What its coordinates are measured in."),
    ] = None,
    output: Annotated[
        Path | None, output_file("Write a copy of the model that holds the description.", "--output", "-o")
    ] = None,
) -> None:
    """Show what a model's outputs hold, or say what they hold."""
    from ort_detops.files import replacing
    from ort_detops.outputs import NotDetectionsError, describe_model, geometry_of
    from ort_detops.outputs.description import with_changes
    from ort_detops.recipe import Recipe
    from ort_detops_exporters.optimize.onnx_files import load
    from ort_detops_exporters.saving import data_file, write_model

    if rows and not columns:
        raise typer.BadParameter("--rows goes with --columns")
    if (columns or units) and not output:
        raise typer.BadParameter("give -o FILE.onnx, for the copy that will hold the description")
    proto, data_files = load(model)
    if output:
        check_outputs([output, data_file(output)], [model, *data_files])
    recipe = Recipe.load(proto) or Recipe()
    if recipe.raw and not (columns or output):
        fields = recipe.raw.model_dump(exclude={"holds", "names"}, exclude_none=True)
        name = recipe.raw.names[0] if recipe.raw.holds == "head" else proto.graph.output[0].name
        terminal.show_table(("output", "holds", ""), [(name, recipe.raw.holds, _listed(fields))])
        return
    outputs = recipe.outputs or describe_model(proto)
    if columns:
        outputs = _with_columns(proto, outputs, _column_names(columns), rows)
    if outputs is None:
        raise NotDetectionsError(
            "the graph doesn't show that its outputs are detections. If one holds rows, give its --columns"
        )
    if units:
        outputs = with_changes(outputs, geometry_of(outputs), units=units, stride=1)
    described = _checked(recipe, outputs)
    if recipe.outputs is None:
        described = described.describing(outputs)
    _show(described.outputs or outputs)
    for note in described.notes:
        terminal.note(note)
    if output:
        described.store(proto)
        with replacing(output) as scratch:
            write_model(proto, scratch, external=bool(data_files))
        terminal.say(f"Wrote {output}")
    elif recipe.outputs is None:
        terminal.note("the file holds no description, so this one was inferred from its graph")


def _column_names(typed: str) -> tuple[str, ...]:
    return tuple(_OTHER_NAMES.get(name, name) for name in re.findall(r"\w+", typed.lower()))


def _with_columns(
    model: onnx.ModelProto, known: Outputs | None, columns: tuple[str, ...], name: str | None
) -> Outputs:
    """The description for these columns. What was known of the same output, such as its units, stays."""
    import onnx_ir as ir

    from ort_detops.outputs import Rows, geometry_of
    from ort_detops.outputs.description import with_changes
    from ort_detops.outputs.inference import describe_around

    outputs = describe_around(ir.serde.deserialize_model(model).graph, columns, name)
    table = geometry_of(outputs)
    if known and [role.name for role in known if isinstance(role, Rows)] == [table.name]:
        return with_changes(known, table, columns=columns)
    return outputs


def _checked(recipe: Recipe, outputs: Outputs) -> Recipe:
    """The recipe with this description, or RecipeError if no decoder could follow it."""
    from pydantic import ValidationError

    from ort_detops.recipe import RecipeError, first_problem

    try:
        return recipe.model_validate(dict(recipe) | {"outputs": outputs})
    except ValidationError as error:
        raise RecipeError(f"bad --columns: {first_problem(error).rpartition('Value error, ')[2]}") from None


def _show(outputs: Outputs) -> None:
    rows = []
    for role in outputs:
        fields = role.model_dump(exclude={"name", "holds"}, exclude_defaults=True)
        if role.holds == "rows":
            fields["columns"] = ",".join(role.columns or ["unknown"])
        rows.append((role.name, role.holds, _listed(fields)))
    terminal.show_table(("output", "holds", ""), rows)


def _listed(fields: dict[str, object]) -> str:
    return " ".join(f"{key}={value}" for key, value in fields.items())
