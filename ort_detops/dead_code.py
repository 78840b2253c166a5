"""Removes the nodes and constants that no output depends on."""

from collections.abc import Iterable, Iterator

import onnx_ir as ir


def subgraphs(node: ir.Node) -> Iterator[ir.Graph]:
    """The branches or the body of a node."""
    for attribute in node.attributes.values():
        if attribute.type == ir.AttributeType.GRAPH:
            yield attribute.as_graph()
        elif attribute.type == ir.AttributeType.GRAPHS:
            yield from attribute.as_graphs()


def is_read(value: ir.Value) -> bool:
    return value.is_graph_output() or bool(value.uses())


def remove_unread(suspects: Iterable[ir.Node]) -> None:
    """Remove those of `suspects` whose results nothing reads, and then whatever only they read.

    The work grows with what is removed, not with the graph, so a rewrite can call this after each edit.
    """
    pending = dict.fromkeys(suspects)  # An ordered set. From its end, readers come before what they read.
    operands: set[ir.Value] = set()
    while pending:
        node, _ = pending.popitem()
        if node.graph is None or any(map(is_read, node.outputs)):
            continue
        node.graph.remove(node)
        for value in _detach(node):
            operands.add(value)
            if (producer := value.producer()) is not None:
                pending[producer] = None
    _remove_unread_constants(operands)


def remove_dead_code(graph: ir.Graph) -> None:
    """Remove all that the outputs don't depend on, in branches and loops too."""
    nodes = list(graph.all_nodes())
    readers = {use.node for node in nodes for value in node.outputs for use in value.uses()}
    for stray in readers.difference(nodes):  # In a subgraph that was begun, but never given to a node.
        _detach(stray)
    remove_unread(nodes)
    for each in (graph, *graph.subgraphs()):
        _remove_unread_constants(list(each.initializers.values()))


def discard(graph: ir.Graph) -> None:
    """Stop the nodes of an abandoned graph from counting as readers of other graphs' values."""
    for node in graph:
        _detach(node)


def _detach(node: ir.Node) -> list[ir.Value]:
    """Take away the inputs of a node and of the nodes in its subgraphs, and return them."""
    inputs = [value for value in node.inputs if value is not None]
    node.resize_inputs(0)
    for subgraph in subgraphs(node):
        for inner in list(subgraph):
            inputs += _detach(inner)
            subgraph.remove(inner)
    return inputs


def _remove_unread_constants(values: Iterable[ir.Value]) -> None:
    for value in values:
        if value.is_initializer() and not value.is_graph_input() and not is_read(value):
            assert value.graph is not None
            del value.graph.initializers[str(value.name)]
