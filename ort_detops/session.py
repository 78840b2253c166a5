"""Opening ONNX Runtime sessions with the op library loaded."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import onnx
from google.protobuf.message import DecodeError

from ort_detops.compatibility import check_ops_are_known, check_runs_on_cuda
from ort_detops.errors import DetopsError
from ort_detops.files import installed_path

if TYPE_CHECKING:
    import onnxruntime

_LIBRARY_FILE = {"win32": "ort_detops.dll", "darwin": "libort_detops.dylib"}.get(
    sys.platform, "libort_detops.so"
)
_registered: weakref.WeakKeyDictionary[onnxruntime.SessionOptions, set[str]] = weakref.WeakKeyDictionary()

Model = str | os.PathLike[str] | bytes | onnx.ModelProto
Device = Literal["cpu", "cuda"]
EXTENSIONS_DOMAIN = "com.microsoft.extensions"
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
# By default cuDNN tries every method at each new shape, and photos that keep their ratio have many.
_CUDA_OPTIONS = {"cudnn_conv_algo_search": "HEURISTIC"}

LOG_FATAL_ONLY = 4  # The quietest of ONNX Runtime's `log_severity_level`s.


def get_library_path() -> str:
    """The op library, for `SessionOptions.register_custom_ops_library`.

    The environment variable ORT_DETOPS_LIBRARY names another build to use.
    """
    path = Path(os.environ.get("ORT_DETOPS_LIBRARY") or installed_path(f"lib/{_LIBRARY_FILE}"))
    if not path.is_file():
        raise DetopsError(f"the op library {path} is missing; reinstall ort-detops or fix ORT_DETOPS_LIBRARY")
    return str(path.absolute())


def import_runtime() -> Any:
    """Import ONNX Runtime, or say how to install it.

    It is an extra, since its CPU and GPU packages exclude each other.
    """
    try:
        import onnxruntime
    except ModuleNotFoundError:
        raise DetopsError("ONNX Runtime is not installed; install onnxruntime or onnxruntime-gpu") from None
    return onnxruntime


def open_session(
    model: Model,
    *,
    device: Device = "cpu",
    threads: int | None = None,
    options: onnxruntime.SessionOptions | None = None,
) -> onnxruntime.InferenceSession:
    """Open a model that uses `ai.detops`.

    `threads` is the size of the runtime's pool; by default it has one thread per core. `options` gets the
    library and `threads` set on it, and can be passed again for another model. A model that decodes photos
    gets `onnxruntime-extensions` too. One that needs a newer ort-detops raises DetopsError.

    With `device="cuda"`, it raises DetopsError rather than fall back to the CPU.
    """
    onnxruntime = import_runtime()
    if device not in ("cpu", "cuda"):
        raise DetopsError(f"device must be 'cpu' or 'cuda', got {device!r}")
    libraries = _libraries_for(model, device)
    if device == "cuda":
        _prepare_cuda()
    options = options or onnxruntime.SessionOptions()
    if threads is not None:
        if threads < 1:
            raise DetopsError(f"threads must be at least 1, got {threads}")
        options.intra_op_num_threads = threads
    registered = _registered.setdefault(options, set())
    for library in libraries:
        if library not in registered:  # The runtime refuses a second registration.
            options.register_custom_ops_library(library)
            registered.add(library)
    if isinstance(model, str | os.PathLike):
        source: str | bytes = os.fspath(model)
    else:
        source = model if isinstance(model, bytes) else model.SerializeToString()
    if device == "cpu":
        return onnxruntime.InferenceSession(source, options, [_CPU])
    try:
        providers = [(_CUDA, _CUDA_OPTIONS), _CPU]
        session = onnxruntime.InferenceSession(source, options, providers, enable_fallback=False)
    except RuntimeError as error:  # A bad model raises the runtime's own classes.
        raise DetopsError(f"ONNX Runtime could not start its CUDA provider: {error}") from None
    if _CUDA not in session.get_providers():
        raise DetopsError("ONNX Runtime could not start its CUDA provider; its log above says why")
    session.disable_fallback()  # Old runtimes would repeat a failed run on the CPU, and all later ones too.
    return session


def _prepare_cuda() -> None:
    import onnxruntime

    if _CUDA not in onnxruntime.get_available_providers():
        raise DetopsError(
            "this ONNX Runtime has no CUDA provider; uninstall onnxruntime and install onnxruntime-gpu"
        )
    find_problem = ctypes.CDLL(get_library_path()).OrtDetopsCudaProblem
    find_problem.restype = ctypes.c_char_p
    if problem := find_problem():
        raise DetopsError(f"the op library can't run CUDA kernels: {problem.decode()}")
    if hasattr(onnxruntime, "preload_dlls"):  # From 1.21. It finds the CUDA and cuDNN that pip installed.
        with contextlib.redirect_stdout(sys.stderr):
            onnxruntime.preload_dlls()


def _libraries_for(model: Model, device: Device) -> list[str]:
    """The op libraries that the model needs. Raises DetopsError if they can't run it on the device."""
    if not isinstance(model, onnx.ModelProto):
        try:
            model = onnx.ModelProto.FromString(
                model if isinstance(model, bytes) else Path(model).read_bytes()
            )
        except (OSError, DecodeError):  # The runtime has a format of its own, and reports the other causes.
            return [get_library_path()]
    check_ops_are_known(model)
    if device == "cuda":
        check_runs_on_cuda(model)
    if not any(opset.domain == EXTENSIONS_DOMAIN for opset in model.opset_import):
        return [get_library_path()]
    try:
        import onnxruntime_extensions
    except ModuleNotFoundError:
        raise DetopsError(
            "the model needs onnxruntime-extensions: pip install onnxruntime-extensions"
        ) from None
    return [get_library_path(), onnxruntime_extensions.get_library_path()]
