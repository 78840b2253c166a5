"""Export a case, run it in ONNX Runtime, and say how it compares with Paddle."""

import tempfile
from enum import Enum
from pathlib import Path
from typing import NamedTuple

import onnx
import onnxruntime

import ort_detops
from ort_detops_exporters import UnsupportedError, export_paddle

from .cases import Array, Case, difference


class Verdict(Enum):
    SAME = "same"
    REFUSED = "refused as unsupported"
    UNSTEADY = "different, but Paddle's two modes differ too"
    DIFFERENT = "silently different"
    FAILS_TO_EXPORT = "fails to export"
    FAILS_TO_LOAD = "fails to load"
    FAILS_TO_RUN = "fails to run"

    @property
    def is_fault(self) -> bool:
        return self not in (Verdict.SAME, Verdict.REFUSED, Verdict.UNSTEADY)


class Judgement(NamedTuple):
    verdict: Verdict
    detail: str = ""


def judge(case: Case) -> Judgement:
    try:
        with tempfile.TemporaryDirectory() as scratch:
            model = export_paddle(case.write_model(Path(scratch)))
    except UnsupportedError as error:
        return Judgement(Verdict.REFUSED, str(error).removeprefix(scratch))
    except Exception as error:
        return Judgement(Verdict.FAILS_TO_EXPORT, str(error))

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        session = ort_detops.open_session(model, threads=1, options=options)
    except Exception as error:
        return Judgement(Verdict.FAILS_TO_LOAD, str(error))
    try:
        results = session.run(None, {each.name: case.feeds[each.name] for each in session.get_inputs()})
    except Exception as error:
        return Judgement(Verdict.FAILS_TO_RUN if case.is_steady else Verdict.UNSTEADY, str(error))
    if problem := difference(results, case.results) or _wrong_declaration(model, results):
        return Judgement(Verdict.DIFFERENT if case.is_steady else Verdict.UNSTEADY, problem)
    return Judgement(Verdict.SAME)


def _wrong_declaration(model: onnx.ModelProto, results: list[Array]) -> str | None:
    if any(
        attribute.g.name.startswith("squeeze") for node in model.graph.node for attribute in node.attribute
    ):
        return None  # The rank depends on the input, and ONNX cannot declare that.
    for output, result in zip(model.graph.output, results, strict=True):
        declared = [
            dim.dim_value if dim.HasField("dim_value") else None for dim in output.type.tensor_type.shape.dim
        ]
        pairs = zip(declared, result.shape, strict=False)
        if len(declared) != result.ndim or any(size not in (None, actual) for size, actual in pairs):
            return f"{output.name} is declared as {declared}, but has the shape {list(result.shape)}"
    return None
