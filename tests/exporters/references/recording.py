"""What the recording scripts share. They run under Paddle 1.8.5, 2.6.2 or 3.3.1."""

import io
import json
import lzma

import numpy as np
import paddle

VERSION = ".".join(paddle.__version__.split(".")[:2])


def without_call_stacks(graph):
    """They hold the paths of whoever saved the graph."""
    if graph.startswith(b"{"):

        def strip(record):
            for key in ("A", "OA"):
                if isinstance(record.get(key), list):
                    record[key] = [a for a in record[key] if not _is_call_stack(a)]
            return record

        return json.dumps(json.loads(graph, object_hook=strip), separators=(",", ":")).encode()
    framework = paddle.fluid if VERSION == "1.8" else paddle.base
    program = framework.proto.framework_pb2.ProgramDesc.FromString(graph)
    for op in (op for block in program.blocks for op in block.ops):
        for attribute in [each for each in op.attrs if each.name == "op_callstack"]:
            op.attrs.remove(attribute)
    return program.SerializeToString()


def _is_call_stack(attribute):
    return isinstance(attribute, dict) and attribute.get("N") == "op_callstack"


def open_predictor(graph, weights):
    """Returns the feeds' names, and a function from feeds to results."""
    from paddle import inference

    config = inference.Config(str(graph), str(weights))
    config.disable_gpu()
    config.disable_mkldnn()
    config.disable_glog_info()
    config.switch_ir_optim(False)
    config.set_optimization_level(0)
    predictor = inference.create_predictor(config)

    def run(feeds):
        for name in predictor.get_input_names():
            predictor.get_input_handle(name).copy_from_cpu(feeds[name])
        predictor.run()
        return [predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()]

    return predictor.get_input_names(), run


def save_archive(path, entries):
    """Bytes and arrays as an .npz file, compressed as a whole."""
    content = io.BytesIO()
    np.savez(content, **{k: np.frombuffer(v, np.uint8) if isinstance(v, bytes) else v for k, v in entries.items()})
    path.write_bytes(lzma.compress(content.getvalue()))
