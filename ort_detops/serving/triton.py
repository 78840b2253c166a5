"""A model's folder in a Triton model repository."""

import re
import shutil
from collections.abc import Callable
from pathlib import Path, PurePosixPath

import onnx
from google.protobuf.text_encoding import CEscape

from ort_detops.errors import DetopsError
from ort_detops.files import replacing
from ort_detops.session import EXTENSIONS_DOMAIN, get_library_path

EXTENSIONS_LIBRARY = "libortextensions.so"
_TYPES = {"FLOAT": "FP32", "FLOAT16": "FP16", "DOUBLE": "FP64"}


class TritonFolder:
    """Holds `config.pbtxt`, `1/model.onnx` and a copy of the op library.

    `root` is the repository's path on the server, which opens the library by its full path.
    """

    def __init__(self, repository: Path, name: str, root: str | None = None) -> None:
        name = re.sub(r"[^A-Za-z0-9_.-]+", "_", name).strip("_.") or "detector"  # It goes into URLs.
        self.path = repository / name
        self._library = Path(get_library_path())
        self._served_library = PurePosixPath(
            root or repository.resolve().as_posix(), name, self._library.name
        )
        self.files = [self.path / file for file in ("1/model.onnx", self._library.name, "config.pbtxt")]

    def write(self, model: onnx.ModelProto, save: Callable[[onnx.ModelProto, Path], None]) -> None:
        model_file, library_file, config_file = self.files
        with replacing(config_file) as config, replacing(library_file) as library:
            config.write_text(_config(model, self._served_library), "ascii")
            shutil.copyfile(self._library, library)
            save(model, model_file)


def _config(model: onnx.ModelProto, library: PurePosixPath) -> str:
    libraries = [library]
    if any(opset.domain == EXTENSIONS_DOMAIN for opset in model.opset_import):
        libraries.append(library.with_name(EXTENSIONS_LIBRARY))
    lines = [
        'backend: "onnxruntime"',
        "# Detections are rows plus counts, which Triton can't split. A request may still hold a batch.",
        "max_batch_size: 0",
        *(f"input {{ {_tensor(item)} }}" for item in model.graph.input),
        *(f"output {{ {_tensor(item)} }}" for item in model.graph.output),
        "model_operations {",
        *(f"  op_library_filename: {_quoted(str(path))}" for path in libraries),
        "}",
    ]
    return "\n".join(lines) + "\n"


def _tensor(item: onnx.ValueInfoProto) -> str:
    tensor = item.type.tensor_type
    if not tensor.HasField("shape"):
        raise DetopsError(f"Triton needs the rank of {item.name!r}, which the model does not declare")
    kind = onnx.TensorProto.DataType.Name(tensor.elem_type)
    sizes = [dim.dim_value if dim.HasField("dim_value") else -1 for dim in tensor.shape.dim]
    dims = sizes or [1]  # Without batching, Triton refuses a `reshape` to a scalar.
    return f"name: {_quoted(item.name)} data_type: TYPE_{_TYPES.get(kind, kind)} dims: {dims}"


def _quoted(text: str) -> str:
    return f'"{CEscape(text.encode(errors="surrogateescape"), as_utf8=False)}"'
