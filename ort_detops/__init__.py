"""Detection operators for ONNX Runtime.

`ops` adds them to a `Graph`, `numpy_ops` runs them on arrays, and `open_session` runs a model that has them.
"""

from ort_detops import heads, numpy_ops, ops
from ort_detops.errors import BuildError, DetopsError, InputError
from ort_detops.graph import Graph, Value
from ort_detops.providers import Provider
from ort_detops.session import get_library_path, open_session

__all__ = [
    "BuildError",
    "DetopsError",
    "Graph",
    "InputError",
    "Provider",
    "Value",
    "get_library_path",
    "heads",
    "numpy_ops",
    "open_session",
    "ops",
]
