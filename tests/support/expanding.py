"""Runs an op's expansion into standard ONNX, in a session that has no op library."""

import numpy as np
import onnx
import onnxruntime

from ort_detops_exporters.rewrites import find_target
from support.sessions import build, feeds_for


def run_plain(model, feeds):
    """The outputs, by name."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return dict(zip([item.name for item in session.get_outputs()], session.run(None, feeds), strict=True))


def expanded(name, arguments, fixed_sizes=True):
    """A model of one op, for the target `standard`."""
    g, values = build(name, arguments, np.shape if fixed_sizes else lambda x: [None] * x.ndim)
    for key, value in values.items():
        g.output(f"out.{key}", value)
    find_target("standard").convert(g)
    model = g.model()
    onnx.checker.check_model(model)
    return model


def run_expanded(name, arguments, fixed_sizes=True):
    """As `sessions.run`."""
    results = run_plain(expanded(name, arguments, fixed_sizes), feeds_for(name, arguments))
    return {key.removeprefix("out."): array for key, array in results.items()}
