import importlib.util
import runpy
import shutil
from pathlib import Path

import onnxruntime
import pytest
from google.protobuf import text_format

from ort_detops import Graph
from ort_detops.serving.triton import TritonFolder
from ort_detops_exporters import save_model


@pytest.fixture(scope="module")
def schema():
    """Loaded by its path, since the package around it wants gRPC."""
    folder = Path(importlib.util.find_spec("tritonclient").submodule_search_locations[0])
    return runpy.run_path(str(folder / "grpc/model_config_pb2.py"))


def read(schema, folder):
    return text_format.Parse(Path(folder, "config.pbtxt").read_text(), schema["ModelConfig"]())


@pytest.mark.parametrize("flags", ["", "--preprocess"])
def test_the_config_fits_tritons_schema_and_the_model(cli, schema, flags):
    shutil.move("paddle", "my(model)")
    cli(f"export my(model) --triton repository {flags}")
    config = read(schema, "repository/my_model")
    assert (config.backend, config.max_batch_size) == ("onnxruntime", 0)
    options = onnxruntime.SessionOptions()
    (library,) = config.model_operations.op_library_filename
    options.register_custom_ops_library(library)
    session = onnxruntime.InferenceSession("repository/my_model/1/model.onnx", options)
    types = {"TYPE_FP32": "tensor(float)", "TYPE_INT32": "tensor(int32)", "TYPE_UINT8": "tensor(uint8)"}
    for declared, real in zip(
        [*config.input, *config.output], session.get_inputs() + session.get_outputs(), strict=True
    ):
        assert (declared.name, types[schema["DataType"].Name(declared.data_type)]) == (real.name, real.type)
        assert all(size in (-1, other) for size, other in zip(declared.dims, real.shape, strict=True))


def test_libraries_are_named_as_the_server_sees_them(cli, schema):
    assert (
        "libortextensions.so"
        in cli("export paddle -o a.onnx --triton repo --triton-root /models --decode").err
    )
    paths = read(schema, "repo/a").model_operations.op_library_filename
    assert paths == ["/models/a/libort_detops.so", "/models/a/libortextensions.so"]


def test_names_stay_text_and_scalars_have_one_element(tmp_path, schema):
    g, name = Graph(), '"} backend: "python"\n图\\'
    g.output("sum", g.op("ReduceSum", g.input(name, "float32", ["N", 2]), keepdims=0))
    TritonFolder(tmp_path, "..").write(g.model(), save_model)
    config = read(schema, tmp_path / "detector")
    assert (config.input[0].name, config.input[0].dims) == (name, [-1, 2])
    assert config.output[0].dims == [1] and not config.output[0].HasField("reshape")
