"""Puts a model's pre-processing inside it: a photo goes in, and boxes in its pixels come out."""

import numpy as np
import onnx
import onnx.version_converter

from ort_detops.dimensions import name_dimensions
from ort_detops.domain import DOMAIN
from ort_detops.graph import OPSET, Graph, Value
from ort_detops.outputs import ClassScores, Masks, Outputs, RawHead, Rows, Unread, describe_graph, geometry_of
from ort_detops.outputs.description import ROTATED, SCORE, with_changes
from ort_detops.outputs.finishing import TEXT_CORNERS, add_detections, add_text_boxes
from ort_detops.outputs.inference import add_fraction_test, paddles_columns
from ort_detops.photos.feeding import declared_feeds, takes_photos
from ort_detops.photos.preprocessing import add_preprocessing
from ort_detops.photos.resampling import DOUBLE, INT64
from ort_detops.recipe import Recipe, RecipeError
from ort_detops.serving.decoder import add_decoder


def with_preprocessing(
    model: onnx.ModelProto, *, decode: bool = False, finish: bool = True
) -> onnx.ModelProto:
    """A copy of `model` that runs its stored recipe itself, on one photo of any size.

    Its only input is `pixels`: uint8, height x width x 3, RGB. With `decode` it is `encoded`, the bytes of a
    JPEG or PNG file as a uint8 vector, and the model needs `onnxruntime-extensions` to run. A model
    that needs no op library gets standard nodes, and so still needs none.

    A text detector or a raw head gets further outputs with its detections, which do need the library. Without
    `finish` it keeps its raw outputs, and `run` can't read them.
    """
    g = Graph.from_model(_in_our_opset(model))
    replaced = [value for value in g.body.inputs if not value.is_initializer()]
    feeds = declared_feeds(model)
    if takes_photos(feeds):
        raise RecipeError("the model already has its pre-processing inside")
    recipe = Recipe.load(model) or Recipe()
    described = recipe.outputs or describe_graph(g.body)
    if decode:
        pixels = add_decoder(g, g.input("encoded", np.uint8, ["bytes"]))
    else:
        pixels = g.input("pixels", np.uint8, ["height", "width", 3])
    has_library = any(node.domain == DOMAIN for node in g.body.all_nodes())
    prepared = add_preprocessing(g, pixels, recipe, feeds, has_library=has_library)
    for old, feed in zip(replaced, feeds, strict=True):
        new = prepared.feeds[feed.name]
        g.body.inputs.remove(old)
        old.replace_all_uses_with(new)
        new.shape = old.shape  # The runtime's optimisers go by declared sizes.
    if recipe.raw is not None and prepared.frame is not None:
        described = _finish(g, recipe, prepared.frame) if finish else None
    if prepared.frame is not None and described is not None:
        described = _move_to_photo(g, described, prepared.frame, pixels)
    g.body.sort()
    served = g.model()
    name_dimensions(served)
    # Without a description in the recipe, `run` infers one, and takes the boxes to be in the photo's pixels.
    if recipe.outputs is not None or recipe.raw is not None:
        recipe.model_copy(update={"outputs": described, "raw": None}).store(served)
    return served


def _in_our_opset(model: onnx.ModelProto) -> onnx.ModelProto:
    """Other tools' files may be older than the nodes that are added."""
    if all(each.domain or each.version >= OPSET for each in model.opset_import):
        return model
    try:
        return onnx.version_converter.convert_version(model, OPSET)
    except (RuntimeError, onnx.version_converter.ConvertError) as error:
        raise RecipeError(
            f"pre-processing needs opset {OPSET}, which the model can't be given: {error}"
        ) from None


def _finish(g: Graph, recipe: Recipe, frame: Value) -> Outputs:
    earlier = [str(value.name) for value in g.body.outputs]
    size, scale, offset = (g.op("Gather", frame, row) for row in range(3))
    if isinstance(recipe.raw, RawHead):
        raw = {name: _output(g, name) for name in recipe.raw.names}
        result = add_detections(g, recipe.raw, raw, lambda: g.op("Cast", size, to=INT64))
    else:
        assert recipe.raw is not None
        extent = g.op("Cast", g.op("Round", g.op("Div", size, scale)), to=INT64)
        result = add_text_boxes(g, recipe.raw, g.body.outputs[0], extent)
        shift = g.op("Cast", g.op("Gather", g.op("Div", offset, scale), [1, 0]), to=onnx.TensorProto.FLOAT)
        result.values[TEXT_CORNERS] = g.op("Sub", result.values[TEXT_CORNERS], shift)
    for name, value in result.values.items():
        g.output(name, value)
    described = {role.name for role in result.outputs}
    return *(Unread(name=name) for name in earlier if name not in described), *result.outputs


def _move_to_photo(g: Graph, outputs: Outputs, frame: Value, pixels: Value) -> Outputs:
    """Put the results that are measured on the model's input onto the photo, and describe them anew."""
    rows = geometry_of(outputs)
    if rows.coordinates == ROTATED or any(isinstance(role, Masks) and role.prototypes for role in outputs):
        raise RecipeError(
            "boxes with an angle, and masks made of prototypes, can't be put onto the photo in the graph"
        )
    if rows.units != "photo_pixels":
        if rows.columns is None:
            outputs = with_changes(outputs, rows, columns=paddles_columns(_output(g, rows.name)))
            rows = geometry_of(outputs)
        if rows.coordinates:
            _replace_output(g, rows.name, _rows_in_photo_pixels(g, outputs, frame))
        outputs = with_changes(outputs, rows, units="photo_pixels", stride=1)
    for role in outputs:
        if isinstance(role, Masks) and role.over == "input":
            _replace_output(g, role.name, _masks_on_photo(g, _output(g, role.name), frame, pixels))
            outputs = with_changes(outputs, role, over="photo")
    return outputs


def _output(g: Graph, name: str) -> Value:
    for value in g.body.outputs:
        if value.name == name:
            return value
    raise RecipeError(f"the recipe describes an output {name!r}, which the model lacks")


def _replace_output(g: Graph, name: str, new: Value) -> None:
    old = _output(g, name)
    g.body.outputs[g.body.outputs.index(old)] = new
    new.name, old.name = old.name, new.name


def _rows_in_photo_pixels(g: Graph, outputs: Outputs, frame: Value) -> Value:
    """`photos.decoding.in_photo_pixels`, as nodes. Columns that are not coordinates stay as they are."""
    rows = geometry_of(outputs)
    table, columns = _output(g, rows.name), rows.columns or ()
    is_coordinate = [column in rows.coordinates for column in columns]
    axes = [int(column.startswith("x")) for column in columns]
    by_column = g.op("Cast", g.op("Gather", frame, axes, axis=1), to=table.dtype)
    size, scale, offset = (g.op("Gather", by_column, row) for row in range(3))
    unit: Value | float = size if rows.units == "input_fractions" else float(rows.stride)
    if rows.units is None:
        flat = g.op("Reshape", table, [-1, len(columns)])
        points = g.op("Gather", flat, [columns.index(name) for name in rows.coordinates], axis=1)
        unit = g.op("Where", add_fraction_test(g, points, _scores(g, outputs)), size, 1.0)
    moved = g.op("Div", g.op("Sub", g.op("Mul", table, unit), offset), scale)
    result = g.op("Where", np.array(is_coordinate), moved, table)
    result.shape = table.shape
    return result


def _scores(g: Graph, outputs: Outputs) -> Value:
    """A score for each row. Before NMS, it is that of the box's best class."""
    for scores in outputs:
        if isinstance(scores, ClassScores):
            return g.op("Reshape", g.op("ReduceMax", _output(g, scores.name), axes=[1]), [-1])
    role = next(role for role in outputs if isinstance(role, Rows) and SCORE in (role.columns or ()))
    columns = role.columns or ()
    table = g.op("Reshape", _output(g, role.name), [-1, len(columns)])
    return g.op("Gather", table, columns.index(SCORE), axis=1)


def _masks_on_photo(g: Graph, masks: Value, frame: Value, pixels: Value) -> Value:
    """`photos.masks.sampled`, as nodes."""
    for axis in range(2):
        size, scale, offset = (g.op("Gather", g.op("Gather", frame, axis, axis=1), row) for row in range(3))
        numbers = g.op("Range", 0, g.op("Gather", g.op("Shape", pixels), axis), 1)
        centres = g.op("Add", g.op("Cast", numbers, to=DOUBLE), 0.5)
        fractions = g.op("Div", g.op("Add", g.op("Mul", centres, scale), offset), size)
        cells = g.op("Gather", g.op("Shape", masks), axis - 2)
        places = g.op("Cast", g.op("Mul", fractions, g.op("Cast", cells, to=DOUBLE)), to=INT64)
        masks = g.op("Gather", masks, g.op("Clip", places, 0, g.op("Sub", cells, 1)), axis=axis - 2)
    return masks
