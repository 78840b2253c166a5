"""An ONNX graph under construction, which knows each value's type and shape as soon as it is made."""

from __future__ import annotations

import copy
import difflib
import itertools
import operator
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import onnx
import onnx_ir as ir
from numpy.typing import ArrayLike, DTypeLike, NDArray
from onnx_ir.passes.common import ShapeInferencePass

from ort_detops.compatibility import add_load_advice
from ort_detops.dead_code import is_read, remove_dead_code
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
    def from_model(cls, model: onnx.ModelProto, *, keep_outputs: bool = True) -> Graph:
        """Continue an existing model; `value` finds its tensors. The proto is left as it is."""
        if not isinstance(model, onnx.ModelProto):
            raise BuildError(f"from_model takes what onnx.load returns, got {type(model).__name__}")
        graph = cls()
        graph.ir_model = ir.serde.deserialize_model(model)
        graph.body = graph.ir_model.graph
        graph.body.sort()  # ONNX Runtime accepts nodes in any order, so such files exist.
        _forget_negative_sizes(graph.ir_model)
        ShapeInferencePass(check_type=False, strict_mode=False)(graph.ir_model)
        for name, value in ir.convenience.create_value_mapping(graph.body).items():
            graph._taken.add(name)
            graph._taken.update(str(dim) for dim in value.shape or ())
        graph._taken.update(node.name or "" for node in graph.body.all_nodes())
        if not keep_outputs:
            graph.body.outputs.clear()
        return graph

    def subgraph(self, name: str) -> Graph:
        """Start the body of an If or Loop, which may use this graph's values. Pass it as an attribute."""
        child = Graph(self.unique_name(name))
        child.join(self)
        return child

    def join(self, other: Graph) -> None:
        """Become a part of the model of `other`, with its opset and clear of its names."""
        self.ir_model, self._taken, self._serial = other.ir_model, other._taken, other._serial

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
            closest = ", ".join(map(repr, difflib.get_close_matches(name, values, cutoff=0)))
            raise BuildError(f"the graph has no value {name!r}; the closest are {closest or 'none'}")
        return values[name]

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | str | None] | None) -> Value:
        """Add an input. A dimension is a size, a name, or None or -1 if it is not known."""
        try:
            kind = ir.DataType.from_numpy(np.dtype(dtype))
        except TypeError:
            raise BuildError(f"input {name!r}: dtype must be a NumPy type, got {dtype!r}") from None
        try:
            sizes = None if shape is None else ir.Shape([_dimension(size) for size in shape])
        except TypeError:
            raise BuildError(f"input {name!r}: shape must list sizes, names or None, got {shape!r}") from None
        value = ir.val(self._claim(name), kind, sizes)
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
        if not isinstance(value, ir.Value):
            fields = ", ".join(getattr(value, "_fields", ()))
            hint = f"; pick one of its fields: {fields}" if fields else ""
            raise BuildError(f"output {name!r} must be a value, got {type(value).__name__}{hint}")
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
        schema = find_schema(op_type, self.opset)
        operands, given = split_arguments(schema, self.opset, inputs, arguments)
        attributes = {key: _attribute(schema, key, argument) for key, argument in given.items()}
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
        for value in filter(None, inputs):
            if self.body is self.ir_model.graph and value.graph is not None and value.graph is not self.body:
                raise BuildError(f"{op_type}: the value {value.name!r} belongs to another Graph")
        if domain == DOMAIN:
            self.ir_model.opset_imports[DOMAIN] = DOMAIN_VERSION
        results = [ir.Value(name=self._claim(self.unique_name(op_type.lower()))) for _ in range(outputs)]
        return ir.Node(domain, op_type, inputs, attributes, outputs=results, name=self.unique_name(op_type))

    def model(self) -> onnx.ModelProto:
        """The finished model, without the nodes, constants and optional results that no output needs."""
        if not self.body.outputs:
            raise BuildError("the graph has no outputs; add them with Graph.output")
        duplicate = copy.copy(self.ir_model)  # So that the caller can go on building.
        try:
            duplicate.graph = self.ir_model.graph.clone(allow_outer_scope_values=True)
        except RuntimeError:
            raise BuildError("an output of the graph or of a subgraph is not computed in it") from None
        return prune_and_serialize(duplicate)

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
            else self.constant(operand, _constant_type(schema.name, operand, dtypes.get(kind)))
            for kind, operand in zip(kinds, operands, strict=True)
        ]


def prune_and_serialize(model: ir.Model) -> onnx.ModelProto:
    """What `Graph.model` returns, but made by changing `model` instead of a copy of it."""
    remove_dead_code(model.graph)
    _drop_optional_outputs(model.graph)
    proto = ir.serde.serialize_model(model)
    if proto.ir_version < 4 and len(proto.graph.initializer):  # Until then, constants had to be inputs.
        proto.ir_version = 4
    add_load_advice(proto)
    return proto


def find_schema(op_type: str, opset: int) -> onnx.defs.OpSchema:
    try:
        return onnx.defs.get_schema(op_type, opset)
    except onnx.defs.SchemaError:
        raise BuildError(f"{op_type} is not an operator of ONNX opset {opset}") from None


def split_arguments(
    schema: onnx.defs.OpSchema, opset: int, inputs: Sequence[Operand | None], keywords: Mapping[str, Any]
) -> tuple[list[Operand | None], dict[str, Any]]:
    """A node's inputs and attributes. A keyword that names an input takes its place among `inputs`."""
    operands, attributes = list(inputs), {}
    for key, argument in keywords.items():
        if argument is None:
            continue
        if key in schema.attributes:
            attributes[key] = argument
            continue
        slots = [slot.name for slot in schema.inputs]
        if key not in slots:
            raise BuildError(f"{schema.name} has no attribute or input {key!r} in opset {opset}")
        operands += [None] * (slots.index(key) + 1 - len(operands))
        operands[slots.index(key)] = argument
    return operands, attributes


def _attribute(schema: onnx.defs.OpSchema, key: str, argument: Any) -> ir.Attr:
    content = argument.body if isinstance(argument, Graph) else argument
    kind = ir.AttributeType(schema.attributes[key].type.value)  # type: ignore[attr-defined]
    try:
        return ir.convenience.convert_attribute(key, content, kind)
    except (TypeError, ValueError):
        raise BuildError(f"{schema.name}: {key} must be of type {kind.name}, got {argument!r}") from None


def _forget_negative_sizes(model: ir.Model) -> None:
    """Mark as unknown the sizes that some exporters write as -1. Shape inference would compute with them."""
    for graph in model.graphs():
        for value in itertools.chain(graph.inputs, *(node.outputs for node in graph)):
            if value.shape is not None and any(isinstance(size, int) and size < 0 for size in value.shape):
                value.shape = ir.Shape([_dimension(size) for size in value.shape])


def _dimension(size: int | str | ir.SymbolicDim | None) -> int | str | ir.SymbolicDim | None:
    if size is None or isinstance(size, str | ir.SymbolicDim):
        return size
    return None if operator.index(size) < 0 else int(size)


def _constant_type(op_type: str, data: ArrayLike, needed: DTypeLike | None) -> DTypeLike | None:
    """The type to give a constant operand, or None to keep its own.

    Python's numbers and NumPy's default float64 take the type that the node needs. Other arrays stay.
    """
    try:
        array = as_numbers(data)
    except BuildError as error:
        raise BuildError(f"{op_type}: an operand {error}") from None
    if needed is None:
        return None
    wanted = np.dtype(needed)
    if isinstance(data, np.ndarray):
        return wanted if array.dtype == np.float64 and wanted.kind == "f" else None
    if wanted.kind in "iu" and array.dtype.kind == "f" and (array != np.trunc(array)).any():
        raise BuildError(f"{op_type}: {data!r} is not whole, but the operands are {wanted}; add a Cast")
    return wanted


def as_numbers(data: Any) -> NDArray[Any]:
    """Convert `data` to an array of numbers, or raise BuildError.

    The error's message has no subject ("must hold numbers"): the caller puts the argument's name before it.
    """
    if hasattr(data, "_fields"):
        raise BuildError(f"is a whole result; pick one of its fields: {', '.join(data._fields)}")
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise BuildError(f"is not an array: {error}") from None
    if array.dtype.kind in "OSU":
        hint = "; Graph.value finds a tensor by its name" if isinstance(data, str) else ""
        raise BuildError(f"must hold numbers, got {reprlib.repr(data)}{hint}")
    return array


def _drop_optional_outputs(graph: ir.Graph) -> None:
    """Take from our ops each optional result that nothing reads, so that their kernels skip that work."""
    for node in graph.all_nodes():
        op = OPS.get(node.op_type) if node.domain == DOMAIN else None
        if op and op.outputs[-1].optional and len(node.outputs) > 1 and not is_read(node.outputs[-1]):
            node.resize_outputs(len(node.outputs) - 1)


def _infer_outputs(schema: onnx.defs.OpSchema, node: ir.Node, opset: int) -> None:
    if node.op_type in ("If", "Loop"):
        if absent := schema.attributes.keys() - node.attributes.keys():
            raise onnx.checker.ValidationError(f"it needs {' and '.join(sorted(absent))}")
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
        tensor = (
            None if value.is_graph_input() else value.const_value
        )  # An input's default may be overridden.
        if tensor is not None and tensor.size <= _SHAPE_DATA_LIMIT:
            data[name] = ir.serde.serialize_tensor(tensor)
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
    """Give the results of an If or Loop their types and ranks. Sizes can vary by branch or iteration."""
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
            is_stacked = index >= stacked_from  # A loop stacks its iterations' results along a new axis.
            value.shape = ir.Shape([None] * (rank + 1 if is_stacked else rank))
