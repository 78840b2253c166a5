"""Says in an export's recipe what its outputs hold, from the graph and from Paddle's conventions."""

from ort_detops.graph import Graph
from ort_detops.outputs import Outputs, describe_graph, geometry_of
from ort_detops.outputs.description import with_changes
from ort_detops.outputs.inference.heads import find_paddle_head
from ort_detops.outputs.inference.provenance import last_size
from ort_detops.recipe import HeadSettings, Recipe, Warp

from .errors import UnsupportedError
from .raw_heads import append_nms

# The names and widths of the feeds that only Paddle 1.x's networks have.
_OLD_FEEDS = {("im_info", 3), ("im_shape", 3), ("im_size", 2), ("scale_factor", 4)}


def finish_and_describe(g: Graph, recipe: Recipe, saved_by: str, *, add_nms: bool | None) -> Recipe:
    """Add NMS to a graph that stops before it, and return the recipe with the outputs described.

    With None for `add_nms`, it is added only if the recipe has the pre-processing to run it on photos.
    """
    settings, recipe = recipe.head or HeadSettings(), recipe.model_copy(update={"head": None})
    if recipe.outputs and {role.name for role in recipe.outputs} <= {value.name for value in g.body.outputs}:
        return recipe.describing(recipe.outputs)
    if recipe.raw is not None and not add_nms:
        return recipe
    feeds = {(value.name, last_size(value)) for value in g.body.inputs}
    is_old = bool(feeds & _OLD_FEEDS) or (saved_by.startswith("1.") and saved_by[2].isdigit())
    outputs = describe_graph(g.body)
    if outputs is None and (recipe.steps is not None if add_nms is None else add_nms):
        if head := find_paddle_head(list(g.body.outputs), len(recipe.labels)):
            outputs, used = append_nms(g, head, settings, inclusive=is_old)
            recipe = recipe.model_copy(update={"head": used})
        elif add_nms:
            listed = ", ".join(f"{value.name!r} {value.shape}" for value in g.body.outputs)
            raise UnsupportedError(f"NMS can't be added: no known head has the outputs {listed}.")
    elif outputs is not None and settings.strides and any(isinstance(s, Warp) for s in recipe.steps or ()):
        # CenterTrack is told the photo's size, yet answers in the cells of its map.
        outputs = with_changes(
            outputs, geometry_of(outputs), units="input_pixels", stride=settings.strides[0]
        )
    if outputs is None:
        return recipe.model_copy(update={"outputs": None})
    return recipe.describing(_with_inclusive_boxes(outputs) if is_old else outputs)


def _with_inclusive_boxes(outputs: Outputs) -> Outputs:
    """Paddle 1.x's tools count both ends of a box in pixels, but not of one in fractions."""
    rows = geometry_of(outputs)
    has_boxes = rows.columns is None or len(rows.coordinates) == 4
    return with_changes(outputs, rows, inclusive=has_boxes and rows.units != "input_fractions")
