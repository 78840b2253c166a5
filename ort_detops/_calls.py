"""What the generated builders and NumPy calls do with their arguments."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from ort_detops.domain import DOMAIN, OPS
from ort_detops.domain.checking import CheckedCall, TensorInfo, checked_attrs
from ort_detops.domain.declaration import FLOAT, FLOAT64, INDEX, Attr, Dim, Input, OpDeclaration
from ort_detops.errors import BuildError, InputError
from ort_detops.graph import Graph, as_numbers
from ort_detops.session import LOG_FATAL_ONLY, import_runtime, open_session

if TYPE_CHECKING:
    import onnxruntime

_T = TypeVar("_T")


def add_node(g: Graph, op_name: str, operands: Mapping[str, Any], attrs: Mapping[str, Any]) -> list[Any]:
    """Add a checked node. Returns a value, or a list of them, for each declared output."""
    op = OPS[op_name]
    operands, attrs = _tensors(g, op, operands), checked_attrs(op, attrs)
    types = CheckedCall(op, _map_inputs(op, operands, lambda _, x: _type_of(x)), attrs).outputs(g.unique_name)
    values = _values(g, op, operands)
    # Defaults are left out, so that a file needs a newer library only if it uses something newer.
    attributes = {a.name: _as_attribute(a, attrs[a.name]) for a in op.attrs if attrs[a.name] != a.default}
    flat_types = [item for group in types for item in group]
    node = g.new_node(DOMAIN, op.name, _flatten(op.node_inputs, values), attributes, len(flat_types))
    g.body.append(node)
    for value, (dtype, shape) in zip(node.outputs, flat_types, strict=True):
        value.type = None if dtype is None else ir.TensorType(ir.DataType.from_numpy(np.dtype(dtype)))
        value.shape = None if shape is None else ir.Shape(shape)
    return _group_outputs(op, node.outputs)


def checked_values(g: Graph, /, **inputs: tuple[Any, Input]) -> list[Any]:
    """Operands as values, checked against each other as an op's inputs are. Errors name no op."""
    for name, (_, spec) in inputs.items():
        spec.name = name
    op = OpDeclaration("", "", "", [spec for _, spec in inputs.values()], [], [], [], [], None, None)
    operands = _tensors(g, op, {name: operand for name, (operand, _) in inputs.items()})
    CheckedCall(op, _map_inputs(op, operands, lambda _, x: _type_of(x)), {})
    return list(_values(g, op, operands).values())


def run_kernel(op_name: str, operands: Mapping[str, Any], attrs: Mapping[str, Any]) -> list[Any]:
    """Run one op on arrays. Returns an array, or a list of them, for each declared output."""
    op = OPS[op_name]
    arrays = _map_inputs(op, operands, lambda spec, x: _as_array(op, spec, x))
    attrs = checked_attrs(op, attrs)
    types = _map_inputs(op, arrays, lambda _, x: TensorInfo(x.dtype.name, (None,) * x.ndim))
    signature = tuple(tuple(item) if isinstance(item, list) else item for item in types.values())
    try:
        session = _session_for(op_name, signature, tuple(attrs.items()))
    except BuildError:
        # This raises the same error, but with the real sizes in it.
        CheckedCall(op, _map_inputs(op, arrays, lambda _, x: _type_of(x)), attrs)
        raise
    given = [array for array in _flatten(op.inputs, arrays) if array is not None]
    feeds = {item.name: array for item, array in zip(session.get_inputs(), given, strict=True)}

    from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

    try:
        results = session.run(None, feeds)
    except InvalidArgument as error:
        raise InputError(f"{op.builder_name}: {str(error).rpartition(f'{op.name}: ')[2]}") from None
    # The runtime's int64 is C's `long long`, whose scalars are not instances of np.int64.
    return _group_outputs(op, [array.view(array.dtype.name) for array in results])


@lru_cache(maxsize=128)
def _session_for(
    op_name: str, signature: tuple[Any, ...], attrs: tuple[tuple[str, Any], ...]
) -> onnxruntime.InferenceSession:
    op, g = OPS[op_name], Graph()
    types = {spec.name: item for spec, item in zip(op.inputs, signature, strict=True)}
    inputs = _map_inputs(op, types, lambda spec, x: g.input(g.unique_name(spec.name), x.dtype, x.shape))
    for result in add_node(g, op_name, inputs, dict(attrs)):
        for value in result if isinstance(result, list) else [result]:
            g.output(g.unique_name("out"), value)
    # One thread means no pool, which a data loader's forked workers could not use.
    return open_session(g.model(), threads=1, options=_quiet_options())


def _quiet_options() -> onnxruntime.SessionOptions:
    options = import_runtime().SessionOptions()
    options.log_severity_level = LOG_FATAL_ONLY  # A refused input is raised; it need not be logged too.
    options.enable_cpu_mem_arena = False  # Cached sessions would each hold on to their peak.
    return options


def _tensors(g: Graph, op: OpDeclaration, operands: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(g, Graph):
        raise BuildError(f"{op.builder_name}: the first argument must be a Graph, got {type(g).__name__}")
    return _map_inputs(op, operands, lambda s, x: x if isinstance(x, ir.Value) else _as_array(op, s, x))


def _values(g: Graph, op: OpDeclaration, tensors: Mapping[str, Any]) -> dict[str, Any]:
    return _map_inputs(op, tensors, lambda _, x: x if isinstance(x, ir.Value) else g.constant(x))


def _map_inputs(
    op: OpDeclaration, given: Mapping[str, Any], convert: Callable[[Input, Any], Any]
) -> dict[str, Any]:
    converted: dict[str, Any] = {}
    for spec in op.inputs:
        item = given[spec.name]
        if not spec.is_list:
            converted[spec.name] = None if item is None else convert(spec, item)
        elif isinstance(item, Sequence | np.ndarray):
            converted[spec.name] = [convert(spec, element) for element in item]
        else:
            raise BuildError(f"{op.builder_name}: {spec.name} must be a list of tensors, one for each level")
    return converted


def _flatten(specs: Sequence[Input], given: Mapping[str, Any]) -> list[Any]:
    return [item for spec in specs for item in (given[spec.name] if spec.is_list else [given[spec.name]])]


def _group_outputs(op: OpDeclaration, flat: Sequence[_T]) -> list[Any]:
    return [list(flat[i:]) if spec.list_length else flat[i] for i, spec in enumerate(op.outputs)]


def _as_array(op: OpDeclaration, spec: Input, data: Any) -> NDArray[Any]:
    """Convert an operand to an array.

    Python's numbers and NumPy's default float64 take the input's type. Other types stay, to be checked.
    """
    try:
        array = as_numbers(data)
    except BuildError as error:
        raise BuildError(f"{op.builder_name}: {spec.name} {error}") from None
    is_python_data = not hasattr(data, "dtype")
    if is_python_data and array.shape == (0,):  # An empty list has no rows, whatever their shape and type.
        row = [int(size) if size.isdigit() else 0 for size in spec.forms[0][1:]]
        return np.zeros((0, *row), spec.types.value[0])
    if spec.types is INDEX and is_python_data and array.size == 0:
        return array.astype(np.int64)
    if spec.types is FLOAT64 and (is_python_data or array.dtype == np.float64):
        return array.astype(np.float64)
    if array.dtype == np.float64 or (spec.types is FLOAT and is_python_data and array.dtype.kind == "i"):
        return array.astype(np.float32)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _type_of(tensor: ir.Value | NDArray[Any]) -> TensorInfo:
    if isinstance(tensor, np.ndarray):
        return TensorInfo(tensor.dtype.name, tensor.shape)
    dtype = None if tensor.dtype is None else tensor.dtype.numpy().name
    if tensor.shape is None:
        return TensorInfo(dtype, None)
    return TensorInfo(dtype, tuple(map(_declared_size, tensor.shape)))


def _declared_size(dim: int | ir.SymbolicDim) -> Dim:
    if isinstance(dim, int):
        return dim if dim >= 0 else None  # Some exporters write -1 for a dynamic size.
    return dim.value


def _as_attribute(attr: Attr, value: Any) -> ir.Attr:
    if isinstance(attr.kind, tuple):
        return ir.AttrString(attr.name, value)
    if attr.kind is float:
        return ir.AttrFloat32s(attr.name, value) if attr.is_list else ir.AttrFloat32(attr.name, value)
    return ir.AttrInt64s(attr.name, value) if attr.is_list else ir.AttrInt64(attr.name, int(value))
