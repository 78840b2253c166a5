"""Tells the layout of another framework's raw head.

Shapes leave a few readings, and each is then tested against the values of a run. One is taken only if no
other fits: a wrong one gives boxes that look fine to every later check.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import get_args

import numpy as np
import onnx_ir as ir

from ort_detops.outputs.description import AmbiguousOutputsError, NotDetectionsError, OutputsError
from ort_detops.outputs.grids import cell_count
from ort_detops.outputs.inference.provenance import last_computation
from ort_detops.outputs.inference.readings import are_corners, are_probabilities, doubt, objection
from ort_detops.outputs.raw import HeadLayout, RawHead
from ort_detops.outputs.table import Array

_STRIDES = (4, 8, 16, 32, 64, 128)
_PYRAMIDS = [_STRIDES[first:end] for first in range(3) for end in range(first + 1, len(_STRIDES) + 1)]
_FEWEST_BINS, _MOST_BINS = 4, 32


@dataclass(frozen=True)
class Evidence:
    outputs: Sequence[ir.Value]
    arrays: Mapping[str, Array] = field(default_factory=dict)
    """What they held in a run, if there was one that means something."""
    input_size: tuple[int, int] | None = None
    """The image's height and width, in that run."""
    layouts: Sequence[HeadLayout] = get_args(HeadLayout)
    """Those that the user or the file's metadata allows."""
    classes: int | None = None
    """As the file states it."""
    labels: int = 0
    """How many the user gave. One too many is common, so it can raise a doubt but not settle one."""

    def shape(self, value: ir.Value) -> list[int | None]:
        if value.name in self.arrays:
            return list(self.arrays[str(value.name)].shape)
        return [size if isinstance(size, int) and size > 0 else None for size in value.shape or [None] * 3]

    def strides(self, cells: int | None, anchors: int = 1) -> tuple[int, ...]:
        """The levels that have this many cells in all. Empty if there are none such."""
        size = self.input_size
        fits = [
            each for each in _PYRAMIDS if size and cells == anchors * sum(cell_count(size, s) for s in each)
        ]
        return fits[0] if fits else ()


def read_head(seen: Evidence, name: str | None = None) -> RawHead:
    """Raises NotDetectionsError if no layout fits, and AmbiguousOutputsError if several do."""
    tables = [value for value in seen.outputs if len(seen.shape(value)) == 3 and name in (None, value.name)]
    if "picodet" in seen.layouts and len(tables) > 1 and (levels := _paired_levels(seen, tables)):
        return levels
    if len(tables) != 1:
        listed = ", ".join(f"{value.name!r} {value.shape}" for value in seen.outputs)
        wanted = f"{name!r} must be an output of rank 3" if name else "One output of rank 3 must be the head"
        raise NotDetectionsError(f"{wanted}; the model has {listed}. Name the head with --head.")
    (table,) = tables
    title, array = f"{table.name!r} {table.shape}", seen.arrays.get(str(table.name))
    is_told = len(seen.layouts) == 1
    shaped = [head for head in _by_shape(seen, table) if head.layout in seen.layouts]
    if not shaped:
        raise NotDetectionsError(_misfit(seen, table))
    reasons = {head: objection(head, array) for head in shaped}
    if not is_told:
        reasons = {head: reason or _unlikely(seen, head, table, array) for head, reason in reasons.items()}
    fitting = [head for head, reason in reasons.items() if reason is None]
    # Any scores would pass for the weights of masks, but weights don't pass for scores.
    fitting = [
        h
        for h in fitting
        if not (h.prototypes and any(o.layout == h.layout and not o.prototypes for o in fitting))
    ]
    if not fitting:
        listed = "; ".join(dict.fromkeys(f"as {head.layout}, {reason}" for head, reason in reasons.items()))
        advice = "" if is_told else " If it is one of these all the same, give --layout."
        raise NotDetectionsError(f"{title} is not a plain detection head: {listed}.{advice}")
    if len(fitting) > 1:
        choices = " or ".join(dict.fromkeys(head.layout for head in fitting))
        raise AmbiguousOutputsError(f"{title} fits either layout, {choices}. Give --layout.")
    return fitting[0].model_copy(update={"corners": are_corners(fitting[0], array)})


def contradiction(seen: Evidence, head: RawHead) -> str | None:
    """Why the values speak against a layout that the user gave."""
    name, other = head.names[0], None
    with suppress(OutputsError):
        other = read_head(replace(seen, layouts=get_args(HeadLayout)), name)
    reason = doubt(head, seen.arrays.get(name), has_grid=bool(other and other.strides))
    likeness = f"looks like {other.layout}" if other else "is unlike that layout"
    return reason and f"{name!r} {likeness}. As {head.layout}, {reason}"


def _by_shape(seen: Evidence, table: ir.Value) -> Iterator[RawHead]:
    (_, middle, last), names = seen.shape(table), (str(table.name),)
    is_told = len(seen.layouts) == 1
    # Boxes outnumber classes, unless the classes are known or the user says otherwise.
    is_wide = None if is_told or seen.classes or middle == last else (last or np.inf) > (middle or np.inf)
    strides = seen.strides(middle)
    with_masks = [(str(v.name), seen.shape(v)[1] or 0) for v in seen.outputs if len(seen.shape(v)) == 4]

    def heads(layout: HeadLayout, size: int | None, others: int, **more: object) -> Iterator[RawHead]:
        """`others` is how many of a box's numbers are neither scores of classes nor weights."""
        variants = with_masks if len(with_masks) == 1 and size and not layout.endswith("obb") else []
        for prototypes, parts in [(None, 0), *variants]:
            classes = seen.classes if size is None else size - others - parts
            if layout.startswith("end2end"):
                fits, classes = size == others + parts or (size is None and is_told), seen.classes
            else:
                fits = classes is None or (classes > 0 and seen.classes in (None, classes))
            if fits and (parts or not prototypes):
                fields = {"classes": classes, "prototypes": prototypes, "mask_parts": parts, **more}
                yield RawHead.model_validate({"layout": layout, "names": names, **fields})

    if is_wide is not False:
        yield from heads("v8", middle, 4)
        yield from heads("v8-obb", middle, 5)
    if is_wide is not True:
        yield from heads("v5", last, 5)
        yield from heads("v8-transposed", last, 4)
    yield from heads("end2end", last, 6)
    yield from heads("end2end-centres", last, 6)
    yield from heads("end2end-obb", last, 7)
    if strides and last:
        yield from heads("yolox", last, 5, strides=strides, units="input_pixels")
        if classes := _scores_before_distances(seen, table, last):
            for layout in ("nanodet", "nanodet-plus"):
                yield RawHead(
                    layout=layout, names=names, classes=classes, strides=strides, units="input_pixels"
                )


def _scores_before_distances(seen: Evidence, table: ir.Value, width: int) -> int | None:
    choices = [width - 4 * bins for bins in range(_FEWEST_BINS, _MOST_BINS + 1) if width > 4 * bins]
    if (array := seen.arrays.get(str(table.name))) is not None:
        choices = [classes for classes in choices if are_probabilities(array[..., :classes])]
        # A few logits may stay from 0 to 1 by chance, so the labels' count goes before the longest run.
        known = seen.classes or (seen.labels if seen.labels in choices else max(choices, default=None))
        return known if known in choices and not are_probabilities(array) else None
    return next((count for count in (seen.classes, seen.labels) if count in choices), None)


def _joined_parts(table: ir.Value, width: int | None) -> list[ir.Value]:
    """The values that were joined to make each box's numbers, if the graph shows that."""
    node = table.producer()
    while node is not None and node.op_type in ("Cast", "Concat", "Identity", "Reshape", "Transpose"):
        if node.op_type == "Concat" and len(node.inputs) > 1 and _width(node, node.outputs[0]) == width:
            return list(filter(None, node.inputs))
        node = node.inputs[0].producer() if node.inputs[0] is not None else None
    return []


def _width(concat: ir.Node, value: ir.Value) -> object:
    return None if value.shape is None else value.shape[concat.attributes.get_int("axis", 0)]


def _unlikely(seen: Evidence, head: RawHead, table: ir.Value, array: Array | None) -> str | None:
    """Why a reading that nothing refutes is not to be taken unasked."""
    _, middle, last = seen.shape(table)
    is_by_channel = head.layout in ("v8", "v8-obb")
    boxes, width = (last, middle) if is_by_channel else (middle, last)
    parts = _joined_parts(table, width) if width else []
    concat = (
        next((use.node for use in parts[0].uses() if use.node.op_type == "Concat"), None) if parts else None
    )
    widths = [_width(concat, part) for part in parts] if concat else []
    maker = last_computation(parts[0]) if parts else None
    has_grid = any(seen.strides(boxes, anchors) for anchors in (1, 3))
    is_stated = head.classes is not None and head.classes in (seen.classes, seen.labels)
    match head.layout:
        case "v8-transposed" if widths[:2] in ([4, 1], [2, 2]) and 1 in widths[:-1]:
            return "its first score is made apart from the others, as objectness is"
        case "v8-transposed" if (
            not is_stated and widths[:2] != [4, head.classes] and (has_grid or not seen.input_size)
        ):
            return "nothing shows that its first score is not objectness"
        case "v8-obb" if not is_stated and widths != [4, head.classes, 1]:
            return "nothing shows that its last number is an angle"
        case "end2end-obb" if "v5" in seen.layouts and array is None:
            return "nothing shows that its last number is an angle"
        case "end2end-centres" if "end2end" in seen.layouts and not doubt(
            head.model_copy(update={"layout": "end2end"}), array, has_grid=has_grid
        ):
            return "its boxes may be corners"
        case "end2end" | "end2end-centres" | "end2end-obb" if has_grid and "v5" in seen.layouts:
            return "it has a row for each cell"
        case "yolox" if (
            array is None and widths and maker and maker.op_type != "Conv" and widths[0] in (2, 4)
        ):
            return "its boxes are decoded"
        case "v5" | "v8" | "v8-transposed" if (
            widths[:1] == [4] and maker and maker.op_type == "Conv" and has_grid
        ):
            return "its boxes come straight from a convolution"
        case "nanodet" | "nanodet-plus" if (len(head.strides) == 4) != (head.layout == "nanodet-plus"):
            return "NanoDet-Plus has four levels, and NanoDet three"
    return doubt(head, array, has_grid=has_grid)


def _misfit(seen: Evidence, table: ir.Value) -> str:
    _, middle, last = seen.shape(table)
    guess = "v8" if (last or np.inf) > (middle or np.inf) else "v5"
    layout = guess if guess in seen.layouts else seen.layouts[0]
    classes = f" with {seen.classes} classes" if seen.classes else ""
    size = f" on an image of {list(seen.input_size)}" if seen.input_size else ""
    return f"{table.name!r} {table.shape} is not a plain {layout} detection head{classes}{size}."


def _paired_levels(seen: Evidence, tables: Sequence[ir.Value]) -> RawHead | None:
    """Two outputs for each level, in any order: its scores, and the logits of its distances."""

    def holds_scores(value: ir.Value) -> bool:
        if value.name in seen.arrays:
            return are_probabilities(seen.arrays[str(value.name)])
        maker = last_computation(value)
        return maker is not None and maker.op_type in ("Sigmoid", "Sqrt", "Pow")

    by_size = sorted(tables, key=lambda value: -(seen.shape(value)[1] or 0))
    scores, distances = (
        [value for value in by_size if holds_scores(value) == kind] for kind in (True, False)
    )
    cells = [seen.shape(value)[1] for value in scores]
    strides = [
        tuple(s for s in _STRIDES if seen.input_size and cell_count(seen.input_size, s) == count)[:1]
        for count in cells
    ]
    widths = [{seen.shape(value)[2] or 0 for value in half} for half in (scores, distances)]
    if (
        cells != [seen.shape(value)[1] for value in distances]
        or not all(strides)
        or [*map(len, widths)] != [1, 1]
    ):
        return None
    (classes,), (width,) = widths
    if not classes or width % 4 or width < 4 * _FEWEST_BINS:
        return None
    names = tuple(str(value.name) for value in (*scores, *distances))
    return RawHead(
        layout="picodet",
        names=names,
        classes=classes,
        strides=tuple(each[0] for each in strides),
        units="input_pixels",
    )
