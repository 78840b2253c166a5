"""An ONNX graph under construction, which knows each value's type and shape as soon as it is made."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx
import onnx_ir as ir
from numpy.typing import ArrayLike, DTypeLike
from onnx_ir.passes.common import ShapeInferencePass

from ort_detops.domain import DOMAIN, DOMAIN_VERSION, OPS
from ort_detops.errors import BuildError

Value: TypeAlias = ir.Value
Operand: TypeAlias = "ir.Value | ArrayLike"
"""A value of the graph, or data that becomes a constant."""

OPSET = 17  # With IR version 8, loadable by ONNX Runtime 1.17 and well covered by its CUDA provider.
_IR_VERSION = 8
_SHAPE_DATA_LIMIT = 64  # Constants up to this size may be shapes or axes, which inference wants to read.


class Graph:
    """Collects standard and `ai.detops` nodes, and turns them into a model.

    >>> g = Graph()
    >>> x = g.input("x", np.float32, ["N", 4])
    >>> print(g.output("y", g.op("Unsqueeze", g.op("Mul", x, 0.5), axes=[1])).shape)
    [N,1,4]
    """

    def __init__(self, name: str = "main", *, opset: int = OPSET) -> None:
        self.body = ir.Graph([], [], nodes=[], name=name, opset_imports={"": opset})
        self.ir_model = ir.Model(self.body, ir_version=_IR_VERSION, producer_name="ort-detops")
        self._taken: set[str] = set()
        self._serial = itertools.count()

    @classmethod
    def from_model(cls, model: onnx.ModelProto) -> Graph:
        """Continue an existing model; `value` finds its tensors. The proto is left as it is."""
        graph = cls()
        graph.ir_model = ir.serde.deserialize_model(model)
        graph.body = graph.ir_model.graph
        ShapeInferencePass(check_type=False, strict_mode=False)(graph.ir_model)
        for name, value in ir.convenience.create_value_mapping(graph.body).items():
            graph._taken.add(name)
            graph._taken.update(str(dim) for dim in value.shape or ())
        graph._taken.update(node.name or "" for node in graph.body.all_nodes())
        return graph

    def subgraph(self, name: str) -> Graph:
        """Start the body of an If or Loop, which may use this graph's values. Pass it as an attribute."""
        child = Graph(self.unique_name(name))
        child.ir_model, child._taken, child._serial = self.ir_model, self._taken, self._serial
        return child

    @property
    def opset(self) -> int:
        return self.ir_model.opset_imports[""]

    def unique_name(self, stem: str) -> str:
        """A name for a value, node or dimension that nothing else in the model has."""
        return next(name for n in self._serial if (name := f"{stem}__{n}") not in self._taken)

    def value(self, name: str) -> Value:
        """The input, constant or node output of this name."""
        values = ir.convenience.create_value_mapping(self.body, include_subgraphs=False)
        if name not in values:
            outputs = ", ".join(repr(value.name) for value in self.body.outputs)
            raise BuildError(f"the graph has no value {name!r}; its outputs are {outputs}")
        return values[name]

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | str | None] | None) -> Value:
        """Add an input. A dimension is a size, a name, or None."""
        value = ir.val(
            self._claim(name),
            ir.DataType.from_numpy(np.dtype(dtype)),
            None if shape is None else ir.Shape(shape),
        )
        self.body.inputs.append(value)
        return value

    def constant(self, data: ArrayLike, dtype: DTypeLike | None = None) -> Value:
        """Add a constant. Python floats become float32 and Python ints int64."""
        array = np.asarray(data, dtype)
        if dtype is None and array.dtype == np.float64 and not isinstance(data, np.ndarray | np.generic):
            array = array.astype(np.float32)
        name = self._claim(self.unique_name("constant"))
        tensor = ir.Tensor(array, name=name)
        value = ir.val(name, tensor.dtype, ir.Shape(array.shape), const_value=tensor)
        self.body.register_initializer(value)
        return value

    def output(self, name: str, value: Value) -> Value:
        """Make `value` an output called `name`."""
        producer = value.producer()
        if producer is None or producer.graph is not self.body or value.is_graph_output():
            value = self.op("Identity", value)
        if value.name != name:
            value.name = self._claim(name)
        self.body.outputs.append(value)
        return value

    def op(self, op_type: str, /, *inputs: Operand | None, **arguments: Any) -> Value:
        """Add a standard ONNX node with one output.

        A keyword is an attribute, or an input of that name, so `axes=[0]` suits every opset. None leaves
        it out. Python numbers and lists take the type of the operand that they have to match.
        """
        return self.ops(op_type, *inputs, outputs=1, **arguments)[0]

    def ops(self, op_type: str, /, *inputs: Operand | None, outputs: int, **arguments: Any) -> list[Value]:
        """Add a standard ONNX node with several outputs."""
        try:
            schema = onnx.defs.get_schema(op_type, self.opset)
        except onnx.defs.SchemaError:
            raise BuildError(f"{op_type} is not an operator of ONNX opset {self.opset}") from None
        operands, attributes = list(inputs), {}
        slots = [slot.name for slot in schema.inputs]
        for key, argument in arguments.items():
            if argument is None:
                continue
            if key in schema.attributes:
                content = argument.body if isinstance(argument, Graph) else argument
                kind = ir.AttributeType(schema.attributes[key].type.value)
                attributes[key] = ir.convenience.convert_attribute(key, content, kind)
            elif key in slots:
                operands += [None] * (slots.index(key) + 1 - len(operands))
                operands[slots.index(key)] = argument
            else:
                raise BuildError(f"{op_type} has no attribute or input {key!r} in opset {self.opset}")
        node = self.new_node("", op_type, self._as_values(schema, operands), attributes, outputs)
        try:
            _infer_outputs(schema, node, self.opset)
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
            node.resize_inputs(0)
            raise BuildError(f"{op_type}: {error}") from None
        self.body.append(node)
        return list(node.outputs)

    def new_node(
        self,
        domain: str,
        op_type: str,
        inputs: Sequence[Value | None],
        attributes: Mapping[str, ir.Attr],
        outputs: int,
    ) -> ir.Node:
        """A node with unique names and untyped outputs, for the caller to append to `body`."""
        inputs = list(inputs)
        while inputs and inputs[-1] is None:
            inputs.pop()
        if domain == DOMAIN:
            self.ir_model.opset_imports[DOMAIN] = DOMAIN_VERSION
        results = [ir.Value(name=self._claim(self.unique_name(op_type.lower()))) for _ in range(outputs)]
        return ir.Node(domain, op_type, inputs, attributes, outputs=results, name=self.unique_name(op_type))

    def model(self) -> onnx.ModelProto:
        """The finished model. Optional `ai.detops` outputs that nothing reads are left uncomputed."""
        if not self.body.outputs:
            raise BuildError("the graph has no outputs; add them with Graph.output")
        proto = ir.serde.serialize_model(self.ir_model)
        _drop_unread_outputs(self.body, proto.graph)
        return proto

    def _claim(self, name: str) -> str:
        if name in self._taken:
            raise BuildError(f"the name {name!r} is already in use")
        self._taken.add(name)
        return name

    def _as_values(self, schema: onnx.defs.OpSchema, operands: list[Operand | None]) -> list[Value | None]:
        slots = schema.inputs
        kinds = [slots[min(i, len(slots) - 1)].type_str for i in range(len(operands))]
        dtypes: dict[str, DTypeLike] = {"tensor(int64)": np.int64, "tensor(float)": np.float32}
        if not slots or slots[-1].is_homogeneous:
            for kind, operand in zip(kinds, operands, strict=True):
                if isinstance(operand, ir.Value) and operand.dtype is not None:
                    dtypes[kind] = operand.dtype.numpy()
        return [
            operand
            if operand is None or isinstance(operand, ir.Value)
            else self.constant(operand, None if isinstance(operand, np.ndarray) else dtypes.get(kind))
            for kind, operand in zip(kinds, operands, strict=True)
        ]


def _drop_unread_outputs(graph: ir.Graph, proto: onnx.GraphProto) -> None:
    # Done on the proto, so that the caller can go on building with those values.
    for node, node_proto in zip(graph, proto.node, strict=True):
        if node.domain == DOMAIN and node.op_type in OPS and OPS[node.op_type].outputs[-1].optional:
            last = node.outputs[-1]
            if len(node.outputs) > 1 and not last.uses() and not last.is_graph_output():
                del node_proto.output[-1]
        for attribute in node_proto.attribute:
            if attribute.HasField("g"):
                _drop_unread_outputs(node.attributes[attribute.name].as_graph(), attribute.g)


def _infer_outputs(schema: onnx.defs.OpSchema, node: ir.Node, opset: int) -> None:
    if node.op_type in ("If", "Loop"):
        _infer_control_flow(node)
        return
    types, data = {}, {}
    for value in node.inputs:
        if value is None:
            continue
        if value.type is None:
            return
        name = str(value.name)
        types[name] = ir.serde.serialize_value(value).type
        if value.const_value is not None and value.const_value.size <= _SHAPE_DATA_LIMIT:
            data[name] = ir.serde.serialize_tensor(value.const_value)
    inferred = onnx.shape_inference.infer_node_outputs(
        schema,
        ir.serde.serialize_node(node),
        types,
        data,
        opset_imports=[onnx.helper.make_opsetid("", opset)],
    )
    for value in node.outputs:
        if (found := inferred.get(str(value.name))) is not None:
            value.type = ir.serde.deserialize_type_proto_for_type(found)
            value.shape = ir.serde.deserialize_type_proto_for_shape(found)


def _infer_control_flow(node: ir.Node) -> None:
    """Give types and ranks only: sizes can differ between branches and between iterations."""
    if node.op_type == "If":
        branches = (node.attributes[key].as_graph().outputs for key in ("then_branch", "else_branch"))
        sources = list(zip(*branches, strict=True))
        stacked_from = len(sources)
    else:
        results = node.attributes["body"].as_graph().outputs[1:]
        sources = list(itertools.zip_longest(results, node.inputs[2:]))
        stacked_from = len(node.inputs[2:])
    for index, (value, candidates) in enumerate(zip(node.outputs, sources, strict=True)):
        value.type = candidates[0].type
        ranks = {None if c.shape is None else len(c.shape) for c in candidates if c is not None}
        if len(ranks) == 1 and (rank := ranks.pop()) is not None:
            value.shape = ir.Shape([None] * (rank + (index >= stacked_from)))
