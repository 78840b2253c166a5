"""Opens and runs a user's model, with errors that name the cause."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ort_detops.errors import DetopsError
from ort_detops.session import LOG_FATAL_ONLY, Device, Model, import_runtime, open_session

_LOG_ERRORS = 3


class RunError(DetopsError):
    """The model refused one set of inputs. The session can still be used."""


def open_model(model: Model, device: Device = "cpu", threads: int | None = None) -> Any:
    name = "the model"
    if isinstance(model, str | os.PathLike):
        name, path = os.fspath(model), Path(model)
        if path.is_dir() or path.suffix in (".pdmodel", ".json") or path.name == "__model__":
            raise DetopsError(
                f"{name} is not an ONNX file; `ort-detops export` makes one from a Paddle model"
            )
        if not path.is_file():
            raise DetopsError(f"{name}: no such file")
    options = import_runtime().SessionOptions()
    # Others' files draw hundreds of warnings that no user can act on.
    options.log_severity_level = _LOG_ERRORS
    try:
        return open_session(model, device=device, threads=threads, options=options)
    except DetopsError:
        raise
    except Exception as error:  # The runtime's errors have no closer base class.
        advice = (
            ". `ort-detops optimize` replaces the ops of TensorRT, mmdeploy and mmcv"
            if lacks_op(error)
            else ""
        )
        raise DetopsError(f"ONNX Runtime can't load {name}: {error}{advice}") from None


def lacks_op(error: Exception) -> bool:
    return "is not a registered function/op" in str(error) or "No Op registered" in str(error)


def run_by_name(session: Any, feeds: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    import onnxruntime

    quiet = onnxruntime.RunOptions()
    quiet.log_severity_level = LOG_FATAL_ONLY  # A failure is raised, and needn't be logged as well.
    try:
        outputs = session.run(None, feeds, quiet)
    except Exception as error:
        raise RunError(str(error).strip()) from None
    return dict(zip((item.name for item in session.get_outputs()), outputs, strict=True))
