"""Works out, for each value in the body of a loop over images, what it is for the whole batch."""

from collections.abc import Mapping

import onnx_ir as ir

from ort_detops import ops
from ort_detops.graph import Value
from ort_detops.outputs.inference.provenance import ancestors

from ...builder import SMALL, dims, dtype, product, rank
from ..draft import Draft
from ..expansions.tensor import Tensor
from ..matching import (
    Columns,
    attribute,
    behind,
    constant,
    integers,
    kind,
    made_by,
    operand,
    origin,
    scalar,
    settings,
    trace_columns,
)
from .counts import are_counts, before_filling, filled, image_of_rows, rows_counted_by
from .parts import (
    Corner,
    Entry,
    Exceeds,
    Image,
    ImageRows,
    IsEmpty,
    Joined,
    Length,
    NotPerImage,
    Number,
    Numbers,
    Offset,
    Part,
)

_RESHAPES = ("Reshape", "Squeeze", "Unsqueeze")
# All that pasting does to masks. Each leaves a row and a pixel independent of the others.
_PASTING_OPS = (
    *("Abs", "Add", "Cast", "Concat", "Div", "Expand", "Gather", "GreaterOrEqual", "GridSample", "Mul"),
    *("Shape", "Slice", "Split", "Sub", *_RESHAPES),
)


class Body:
    """Each method raises NotPerImage for what it does not know. `batch` has a row for each turn."""

    def __init__(self, g: Draft, graph: ir.Graph, batch: Value, states: Mapping[Value, Part]) -> None:
        self.g, self._batch, self._parts = g, batch, dict(states)
        self._inside = {graph, *graph.subgraphs()}
        self.offsets_used: set[tuple[Value, Value]] = set()
        """States that were taken to be the running sums of some counts, and those counts."""
        self._uncut: dict[Value, Value] = {}
        self.sides_used: set[Columns] = set()
        """The vectors that gave an image's height and width."""

    def part(self, value: Value) -> Part:
        if value not in self._parts:
            node = value.producer()
            if value.graph not in self._inside:
                return value
            if (array := constant(value)) is not None:
                return self.g.constant(array)
            if node is None:
                raise NotPerImage
            self._parts.update(zip(node.outputs, self._results(node), strict=True))
        return self._parts[value]

    def number(self, value: Value) -> Number | None:
        items = _items(self.part(value))
        return items[0] if items and len(items) == 1 else None

    def per_image(self, x: Value) -> Value:
        """As many of its rows as the loop has turns."""
        if origin(x) is self._batch or (_has_row_per_image(x) and _has_row_per_image(self._batch)):
            return x
        cut = self.g.slice(x, [0], [0], self.g.shape(self._batch, 0, 1))
        self._uncut[cut] = x
        return cut

    def _results(self, node: ir.Node) -> list[Part]:
        if kind(node) == "If":
            return self._choice(node)
        if kind(node) == "ai.detops.GenerateProposals":
            return self._proposals(node)
        parts = [None if value is None else self.part(value) for value in node.inputs]
        if kind(node) == "Identity" and parts[0]:
            return [parts[0]]
        if kind(node) == "SequenceEmpty":
            return [Joined(())]
        if all(part is None or isinstance(part, Value | Corner) for part in parts):
            return self._copied(node, parts)
        for attempt in (self._selection, self._arithmetic, self._on_one_row, self._on_rows):
            if (result := attempt(node, parts)) is not None:
                return [result]
        raise NotPerImage

    def _copied(self, node: ir.Node, parts: list[Part | None]) -> list[Part]:
        is_corner = any(isinstance(part, Corner) for part in parts)
        if kind(node) not in _PASTING_OPS:
            raise NotPerImage
        operands = [part.value if isinstance(part, Corner) else part for part in parts]
        attributes = {name: each.value for name, each in node.attributes.items()}
        results = self.g.ops(node.op_type, *operands, outputs=len(node.outputs), **attributes)  # type: ignore[arg-type]
        for new, old in zip(results, node.outputs, strict=True):
            if new.shape is None and old.shape is not None:
                new.shape = ir.Shape([None] * len(old.shape))
        return [Corner(result) if is_corner else result for result in results]

    def _selection(self, node: ir.Node, parts: list[Part | None]) -> Part | None:
        """The image's own share of a tensor of the whole batch."""
        x = parts[0]
        if not isinstance(x, Value) or kind(node) not in ("Gather", "Slice", "Range"):
            return None
        match kind(node), [_items(part) for part in parts[1:]]:
            case "Range", [(Entry(sides),), (1,)] if scalar(x) == 0:
                sides = self._uncut.get(sides, sides)
                self.sides_used.add(trace_columns(sides, (0,)))
                return Corner(self.g.arange(Tensor(self.g, sides).max(0).value))
            case "Gather", [(Image(0),)] if not attribute(node, "axis"):
                places = made_by(x, "Range")
                if places and [scalar(operand(places, i)) for i in (0, 2)] == [0, 1]:
                    return Numbers((Image(),))
                return self._own_row(x)
            case "Slice", [(Image(0),), (Image(1),), (0,), (1,)]:
                return self._own_row(x)
            case "Slice", [(Offset(state, None),), (Offset(same, counts),), (0,), (1,)] if (
                same is state and counts
            ):
                self.offsets_used.add((state, counts))
                return self._own_rows(x, counts)
        return None

    def _own_row(self, x: Value) -> Part:
        if dtype(x).kind == "i" and rank(x) == 1:
            return Numbers((Entry(self.per_image(x)),))
        return ImageRows(self.per_image(x))

    def _own_rows(self, x: Value, counts: Value) -> Part:
        unfilled = before_filling(counts)
        if unfilled is not None and behind(counts, "Cast") not in ancestors(x):
            # Paddle makes the masks before it gives each empty image a row, and then fails on such a batch.
            blank = Tensor(self.g, x)[:1] * 0
            x = filled(self.g, x, unfilled, blank)
        return Corner(x)

    def _arithmetic(self, node: ir.Node, parts: list[Part | None]) -> Part | None:
        operands = [_items(part) for part in parts]
        first = operands[0]
        if first is None or dtype(node.outputs[0]).kind not in "ib":
            return None
        match kind(node), operands:
            case "Cast" | "Reshape" | "Squeeze" | "Unsqueeze", _ if dtype(node.outputs[0]).itemsize >= 4:
                return Numbers(first)
            case "Abs", _ if all(_is_count(item) for item in first):
                return Numbers(first)
            case "Concat", _ if None not in operands and rank(node.outputs[0]) == 1:
                return Numbers(tuple(item for items in operands for item in items or ()))
            case "Gather", [_, (int(place),)] if 0 <= place < len(first):
                return Numbers(first[place : place + 1])
            case "Slice", [_, (int(start),), (int(end),), (0,), (1,)]:
                return Numbers(first[start:end])
            case "Add", [(Image(plus),), (int(step),)]:
                return Numbers((Image(plus + step),))
            case "Add", [(Offset(state, None),), (Entry(counts),)] if are_counts(counts):
                return Numbers((Offset(state, counts),))
            case "Equal", [(Entry(counts),), (0,)] if rows_counted_by(counts):
                return IsEmpty(counts)
            case "Greater", [(Length(rows),), (int(limit),)]:
                return Exceeds(rows, limit)
        return None

    def _on_one_row(self, node: ir.Node, parts: list[Part | None]) -> Part | None:
        """A few numbers for each image, such as its size. They are held as one flat row."""
        g, first = self.g, parts[0]
        if not isinstance(first, ImageRows) or first.counts is not None:
            return None
        x = self._flat(first)
        match kind(node), [_items(part) for part in parts[1:]]:
            case "Reshape" | "Squeeze" | "Unsqueeze", _:
                return ImageRows(x)
            case "Gather", [(int(place),)] if rank(operand(node, 0)) == 1:
                return ImageRows(g.op("Gather", x, [place], axis=1))
            case "Concat", _ if rank(node.outputs[0]) == 1:
                return ImageRows(g.concat([self._flat(part) for part in parts], 1))
            case "Expand", [(Entry(counts), int(width))] if are_counts(counts) and width == dims(x)[1]:
                if dims(operand(node, 0))[-1:] == [width] and rank(node.outputs[0]) == 2:
                    return ImageRows(Tensor(g, x).take(image_of_rows(g, counts)).value, counts)
        return None

    def _flat(self, part: Part | None) -> Value:
        if not isinstance(part, ImageRows) or part.counts or not (width := product(dims(part.value)[1:])):
            raise NotPerImage
        return self.g.reshape(part.value, [0, width])

    def _on_rows(self, node: ir.Node, parts: list[Part | None]) -> Part | None:
        first, joined = parts[0], [_levels(part) for part in parts]
        if isinstance(first, Exceeds | IsEmpty) and kind(node) in _RESHAPES:
            return first
        if joined[0] is None:
            return None
        along_rows = not attribute(node, "axis") and not attribute(node, "new_axis")
        if kind(node) in ("Concat", "ConcatFromSequence", "SequenceConstruct", "SequenceInsert"):
            levels = tuple(level for each in joined for level in each or ())
            return Joined(levels) if along_rows and None not in joined else None
        if kind(node) == "Reshape" and _items(parts[1]) == (-1,):
            return first if all(dims(level.value)[1:] == [1] for level in joined[0]) else None
        if kind(node) == "Shape" and not node.attributes:
            others = [size for size in dims(operand(node, 0))[1:] if isinstance(size, int)]
            return (
                Numbers((Length(Joined(joined[0])), *others))
                if len(others) == rank(operand(node, 0)) - 1
                else None
            )
        return None

    def _proposals(self, node: ir.Node) -> list[Part]:
        own, shared = [], []
        for place, value in enumerate(filter(None, node.inputs)):
            part = self.part(value)
            if (
                place < 3
                and isinstance(part, ImageRows)
                and not part.counts
                and rank(part.value) == rank(value)
            ):
                own.append(part.value)
            elif place >= 3 and isinstance(part, Value):
                shared.append(part)
            else:
                raise NotPerImage
        if attribute(node, "padded"):
            raise NotPerImage
        variances = shared[1] if len(shared) > 1 else None
        boxes, scores, counts = ops.generate_proposals(
            self.g, own[0], own[1], own[2], shared[0], variances=variances, **settings(node)
        )
        return [ImageRows(boxes, counts), ImageRows(scores, counts), Numbers((Entry(counts),))]

    def _choice(self, node: ir.Node) -> list[Part]:
        then, otherwise = (attribute(node, name).outputs for name in ("then_branch", "else_branch"))
        match self.part(operand(node, 0)):
            case Exceeds(rows, 0) if all(_are_proposals(level) for level in rows.levels) and rows.levels:
                return [self.part(value) for value in then]  # Each image gets at least one.
            case Exceeds(scores, limit) if len(then) == 1:
                return [self._best(then[0], otherwise[0], scores, limit)]
            case IsEmpty(counts):
                return [self._filled(*pair, counts) for pair in zip(then, otherwise, strict=True)]
        raise NotPerImage

    def _best(self, chosen: Value, whole: Value, scores: Joined, limit: int) -> Part:
        """`boxes[top_k(scores)] if len(scores) > k else boxes`."""
        gather = made_by(chosen, "Gather")
        top = gather and made_by(operand(gather, 1), "TopK")
        if (
            not gather
            or not top
            or attribute(gather, "axis")
            or origin(operand(gather, 0)) is not origin(whole)
        ):
            raise NotPerImage
        boxes = _levels(self.part(whole)) or ()
        counts = [level.counts for level in boxes if level.counts and _are_proposals(level)]
        is_best = (
            integers(top, "k", 1) == [limit] and attribute(top, "largest", 1) and attribute(top, "sorted", 1)
        )
        if not is_best or _levels(self.part(operand(top, 0))) != scores.levels or rank(operand(top, 0)) != 1:
            raise NotPerImage
        if len(counts) != len(boxes) or counts != [level.counts for level in scores.levels]:
            raise NotPerImage
        collected = ops.collect_fpn_proposals(
            self.g,
            [level.value for level in boxes],
            [level.value for level in scores.levels],
            counts,
            post_nms_top_n=limit,
            per_image=True,
            stable=True,
        )
        return ImageRows(collected.boxes, collected.counts)

    def _filled(self, if_empty: Value, otherwise: Value, counts: Value) -> Part:
        g, row, rest = self.g, self.part(if_empty), self.part(otherwise)
        match _items(row), _items(rest):
            case (Offset(state, None),), (Offset(same, added),) if same is state and added is counts:
                return rest
            case (1,), (Entry(own),) if own is counts:
                return Numbers((Entry(g.op("Max", counts, 1)),))
        cut = made_by(otherwise, "Slice")
        is_own = cut and isinstance(end := self.number(operand(cut, 2)), Offset) and end.counts is counts
        if not is_own or not isinstance(rest, Corner) or not isinstance(row, Value):
            raise NotPerImage
        if rest.value.graph is g.body or dims(row) != [1, *dims(rest.value)[1:]]:
            raise NotPerImage
        return ImageRows(filled(g, rest.value, counts, Tensor(g, row)), g.op("Max", counts, 1))


def _items(part: Part | None) -> tuple[Number, ...] | None:
    if isinstance(part, Numbers):
        return part.items
    array = constant(part) if isinstance(part, Value) else None
    if array is None or array.dtype.kind != "i" or array.ndim > 1 or array.size > SMALL:
        return None
    return tuple(array.ravel().tolist())


def _levels(part: Part | None) -> tuple[ImageRows, ...] | None:
    if isinstance(part, Joined):
        return part.levels
    return (part,) if isinstance(part, ImageRows) and part.counts else None


def _is_count(item: Number) -> bool:
    return item >= 0 if isinstance(item, int) else isinstance(item, Entry) and are_counts(item.vector)


def _are_proposals(rows: ImageRows) -> bool:
    return made_by(rows.value, "ai.detops.GenerateProposals") is not None


def _has_row_per_image(x: Value) -> bool:
    return (x.shape is not None and dims(x)[:1] == ["batch"]) or bool(rows_counted_by(x) or before_filling(x))
