"""Opening ONNX Runtime sessions with the op library loaded."""

from __future__ import annotations

import contextlib
import copy
import ctypes
import os
import sys
import weakref
from pathlib import Path
from typing import TYPE_CHECKING, Any

import onnx
from google.protobuf.message import DecodeError

from ort_detops.compatibility import all_nodes, check_ops_are_known, check_runs_on_cuda
from ort_detops.dimensions import name_dimensions
from ort_detops.errors import DetopsError
from ort_detops.files import installed_path
from ort_detops.providers import CPU, Provider, ProviderOptions, check_cudnn

if TYPE_CHECKING:
    import onnxruntime

_LIBRARY_FILE = {"win32": "ort_detops.dll", "darwin": "libort_detops.dylib"}.get(
    sys.platform, "libort_detops.so"
)
_registered: weakref.WeakKeyDictionary[onnxruntime.SessionOptions, set[str]] = weakref.WeakKeyDictionary()

Model = str | os.PathLike[str] | bytes | onnx.ModelProto
Device = str | Provider
EXTENSIONS_DOMAIN = "com.microsoft.extensions"
_DATA_FOLDER = "session.model_external_initializers_file_folder_path"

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
    provider_options: ProviderOptions | None = None,
) -> onnxruntime.InferenceSession:
    """Open a model that uses `ai.detops`.

    `device` is "cpu", "cuda", "tensorrt" or the name of another provider, with or without a number, as in
    "cuda:1". `provider_options` go to that provider. If it can't start, this raises DetopsError rather than
    fall back to the CPU.

    `threads` is the size of the runtime's pool; by default it has one thread per core. `options` gets the
    library and `threads` set on it, and can be passed again for another model. A model that decodes photos
    gets `onnxruntime-extensions` too. One that needs a newer ort-detops raises DetopsError.
    """
    onnxruntime = import_runtime()
    provider, proto = Provider.of(device, provider_options), _parsed(model)
    libraries = _libraries_for(proto, provider)
    chain = provider.chain(onnxruntime.get_available_providers())
    if provider.uses_cuda:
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
    needs_cudnn = provider.kind == "cuda" and any(node.op_type == "Conv" for node in all_nodes(proto.graph))
    if provider.kind == "tensorrt" and name_dimensions(named := copy.deepcopy(proto)):
        if isinstance(model, str | os.PathLike):
            options.add_session_config_entry(_DATA_FOLDER, str(Path(model).absolute().parent))
        model = named
    del proto  # The runtime is about to hold the weights too.
    if isinstance(model, str | os.PathLike):
        source: str | bytes = os.fspath(model)
    else:
        source = model if isinstance(model, bytes) else model.SerializeToString()
    if provider.kind == "cpu":
        return onnxruntime.InferenceSession(source, options, [CPU])
    session = _started(source, options, chain)
    if needs_cudnn:
        check_cudnn()
    return session


def _started(source: str | bytes, options: Any, chain: list[tuple[str, dict[str, str]]]) -> Any:
    failure = f"ONNX Runtime could not start {chain[0][0]}"
    try:
        session = import_runtime().InferenceSession(source, options, chain, enable_fallback=False)
    except (RuntimeError, ValueError) as error:  # A bad model raises the runtime's own classes.
        raise DetopsError(f"{failure}: {error}") from None
    if any(name not in session.get_providers() for name, _ in chain):
        raise DetopsError(f"{failure}; its log above says why")
    session.disable_fallback()  # Old runtimes would repeat a failed run on the CPU, and all later ones too.
    return session


def _prepare_cuda() -> None:
    import onnxruntime

    find_problem = ctypes.CDLL(get_library_path()).OrtDetopsCudaProblem
    find_problem.restype = ctypes.c_char_p
    if problem := find_problem():
        raise DetopsError(f"the op library can't run CUDA kernels: {problem.decode()}")
    if hasattr(onnxruntime, "preload_dlls"):  # From 1.21. It finds the CUDA and cuDNN that pip installed.
        with contextlib.redirect_stdout(sys.stderr):
            onnxruntime.preload_dlls()


def _parsed(model: Model) -> onnx.ModelProto:
    """An empty one if it can't be read: the runtime has a format of its own, and reports the other causes."""
    if isinstance(model, onnx.ModelProto):
        return model
    try:
        return onnx.ModelProto.FromString(model if isinstance(model, bytes) else Path(model).read_bytes())
    except (OSError, DecodeError):
        return onnx.ModelProto()


def _libraries_for(model: onnx.ModelProto, provider: Provider) -> list[str]:
    """The op libraries that the model needs. Raises DetopsError if they can't run it on the device."""
    check_ops_are_known(model)
    if provider.uses_cuda:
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
