"""Tells from a model's graph whether it computes in less than float32, and where rounding can tip a box."""

from dataclasses import dataclass, replace
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from ort_detops.compatibility import all_nodes
from ort_detops.outputs.inference.provenance import SUPPRESSORS
from ort_detops.session import Model
from ort_detops.verify.tolerance import Tolerance

_FLOAT16 = onnx.TensorProto.FLOAT16
_THRESHOLDS = {"score_threshold", "post_threshold"}
_QUANTISING_OPS = {"QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear"}


@dataclass(frozen=True)
class Precision:
    float16: bool = False
    int8: bool = False
    """Whether an ONNX tool has quantised it. PaddleSlim's models stay in floats."""
    top_k: int | None = None
    score_threshold: float | None = None
    """This and `top_k` are those of its last NMS op, if it has one."""


def precision_of(model: Model) -> Precision:
    if not isinstance(model, onnx.ModelProto):
        try:
            model = onnx.ModelProto.FromString(
                model if isinstance(model, bytes) else Path(model).read_bytes()
            )
        except DecodeError:  # The runtime has a format of its own.
            return Precision()
    nodes = list(all_nodes(model.graph))
    types = {tensor.data_type for tensor in model.graph.initializer}
    types |= {attribute.t.data_type for node in nodes for attribute in node.attribute}
    types |= {
        each.i for node in nodes if node.op_type == "Cast" for each in node.attribute if each.name == "to"
    }
    precision = Precision(_FLOAT16 in types, any(node.op_type in _QUANTISING_OPS for node in nodes))
    suppressors = [node for node in nodes if node.op_type in SUPPRESSORS]
    if not suppressors:
        return precision
    settings = suppressors[-1].attribute
    return replace(
        precision,
        top_k=next((each.i for each in settings if each.name == "keep_top_k"), -1),
        score_threshold=max((each.f for each in settings if each.name in _THRESHOLDS), default=None),
    )


def allowing_for(
    precision: Precision, reference_float16: bool, tolerance: Tolerance
) -> tuple[Tolerance, list[str]]:
    """The tolerance with what it leaves open decided, and notes for the user on the model's precision."""
    notes = []
    if tolerance.top_k is None:
        tolerance = replace(tolerance, top_k=precision.top_k)
    if tolerance.score_threshold is None:
        tolerance = replace(tolerance, score_threshold=precision.score_threshold)
    if tolerance.float16 is None:
        tolerance = replace(tolerance, float16=precision.float16 != reference_float16)
    if tolerance.float16:
        notes.append(
            "the tolerances allow for float16; `ort-detops eval --baseline` measures what it costs in AP"
        )
    if precision.int8:
        notes.append(
            "the model is quantised to integers, and won't give a float model's answers; "
            "`ort-detops eval --baseline` is the gate for such a copy"
        )
    return tolerance, notes
