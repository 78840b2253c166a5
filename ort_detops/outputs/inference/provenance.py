"""Follows a graph's values back to the nodes that made them."""

from collections.abc import Callable, Iterable, Iterator

import onnx_ir as ir

SUPPRESSORS = ("DecodeNms", "MatrixNms", "MulticlassNms")
_SELECTORS = (*SUPPRESSORS, "Nms", "NonMaxSuppression", "TopK")
_ONLY_MOVE = ("Concat", "Gather", "Identity", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")
_TAKE_ONE_SOURCE = ("Cast", "Compress", "Gather", "GatherND", "Reshape", "Slice", "Squeeze", "Unsqueeze")
_PASS_ON_CLASSES = (*_TAKE_ONE_SOURCE, "Concat", "Identity", "Transpose")
# They pick, join or pass on whole rows, or change values in place.
_KEEP_COLUMNS = (
    *("Add", "Cast", "Compress", "Concat", "ConcatFromSequence", "Div", "Flatten", "Gather", "GatherND"),
    *("Identity", "If", "Loop", "Mul", "Pad", "Reshape", "ScatterElements", "ScatterND", "SequenceAt"),
    *("SequenceConstruct", "SequenceInsert", "Slice", "Split", "Squeeze", "Sub", "Unsqueeze", "Where"),
)


def sources_of(value: ir.Value) -> list[ir.Value]:
    """The values that the node which makes `value` reads, or has its subgraphs return."""
    node = value.producer()
    if node is None:
        return []
    bodies = [each.as_graph() for each in node.attributes.values() if each.type == ir.AttributeType.GRAPH]
    if node.op_type == "If":
        returned = [body.outputs[value.index() or 0] for body in bodies]
    else:  # A loop's results may pass through each other.
        returned = [output for body in bodies for output in body.outputs]
    return [*returned, *filter(None, node.inputs)]


def ancestors(
    value: ir.Value, sources: Callable[[ir.Value], list[ir.Value]] = sources_of
) -> Iterator[ir.Value]:
    """The value, its sources, their sources and so on, nearest first."""
    queue, seen = [value], {value}
    for each in queue:
        yield each
        new = [source for source in dict.fromkeys(sources(each)) if source not in seen]
        seen.update(new)
        queue += new


def _nodes(values: Iterable[ir.Value]) -> list[ir.Node]:
    return list(dict.fromkeys(node for value in values if (node := value.producer()) is not None))


def makers(value: ir.Value, *op_types: str) -> list[ir.Node]:
    """The nodes of these types that `value` depends on, nearest first."""
    return [node for node in _nodes(ancestors(value)) if node.op_type in op_types]


def last_computation(value: ir.Value) -> ir.Node | None:
    """The nearest node that computed the numbers in `value`, as opposed to moving them about."""
    node = value.producer()
    while node is not None and node.op_type in _ONLY_MOVE and node.inputs[0] is not None:
        node = node.inputs[0].producer()
    return node


def selectors(value: ir.Value) -> list[ir.Node]:
    """The choices among candidates that it depends on, nearest first."""
    return makers(value, *_SELECTORS)


def last_size(value: ir.Value) -> int | None:
    size = value.shape[-1] if value.shape else None
    return size if isinstance(size, int) else None


def column_makers(rows: ir.Value) -> list[ir.Node]:
    """The nodes that put the columns of `rows` side by side: our NMS ops, or a Concat of columns."""

    def alike_sources(value: ir.Value) -> list[ir.Value]:
        if _works_across_columns(value.producer()):
            return []
        return [source for source in _row_sources(value) if last_size(source) in (last_size(rows), None)]

    return [
        node
        for node in _nodes(ancestors(rows, alike_sources))
        if node.op_type in SUPPRESSORS or (node.op_type == "Concat" and _works_across_columns(node))
    ]


def first_column_history(rows: ir.Value) -> list[ir.Node]:
    """The nodes that the first column of `rows` passed through, and those that made it."""

    def first_sources(value: ir.Value) -> list[ir.Value]:
        node, sources = value.producer(), _row_sources(value)
        if node is not None and node.op_type in ("Mul", "Div"):  # The factors leave this column alone.
            return [source for source in sources if selectors(source)][:1]
        return sources[:1] if _works_across_columns(node) else sources

    return _nodes(ancestors(rows, first_sources))


def classes_chosen_among(numbers: ir.Value) -> int | None:
    """The number of classes of a model without NMS, which makes its class `numbers` from places of scores."""

    def passed_on(value: ir.Value) -> list[ir.Value]:
        node = value.producer()
        if node is None or node.op_type not in _PASS_ON_CLASSES:
            return []
        return sources_of(value)[: 1 if node.op_type in _TAKE_ONE_SOURCE else None]

    counts = {_classes_of_choice(node) for node in _nodes(ancestors(numbers, passed_on))} - {None}
    return counts.pop() if len(counts) == 1 else None


def _classes_of_choice(node: ir.Node) -> int | None:
    match node.op_type, node.inputs:
        case "ArgMax", [ir.Value(shape=ir.Shape() as shape)]:  # DETR takes each query's best class.
            count = shape[node.attributes.get_int("axis", 0)]
        case "Mod", [_, ir.Value(const_value=divisor)] if divisor is not None and divisor.size == 1:
            count = int(divisor.numpy().item())  # RT-DETR takes the best of all queries times classes.
        case "NonZero", [ir.Value() as scores] if len(scores.shape or ()) == 2:
            return last_size(scores)  # SOLOv2 takes what passes a threshold, of cells times classes.
        case "Div", [ir.Value() as places, _]:  # CenterNet takes the best of each class's best cells.
            choices = [each.inputs[0] for each in makers(places, "TopK")]
            if len(choices) != 2 or choices[1] is None or choices[1].shape is None:
                return None
            count = choices[1].shape[0] if len(choices[1].shape) == 2 else 0
        case _:
            return None
    return count if isinstance(count, int) and count > 0 else None


def _row_sources(value: ir.Value) -> list[ir.Value]:
    node = value.producer()
    if node is None or node.op_type not in _KEEP_COLUMNS:
        return []
    return [each for each in sources_of(value) if each.dtype is None or each.dtype.is_floating_point()]


def _works_across_columns(node: ir.Node | None) -> bool:
    if node is None or node.op_type not in ("Concat", "Gather"):
        return False
    source = node.inputs[0]
    rank = len(source.shape) if source is not None and source.shape is not None else 2
    return node.attributes.get_int("axis", 0) in (-1, rank - 1)
