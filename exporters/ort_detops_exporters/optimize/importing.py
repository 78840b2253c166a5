"""Replaces the ops of a model that ONNX Runtime lacks, and names those that are left."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import onnx

from ort_detops.compatibility import all_nodes
from ort_detops.domain import DOMAIN
from ort_detops.graph import Graph
from ort_detops.running import lacks_op
from ort_detops.session import EXTENSIONS_DOMAIN, LOG_FATAL_ONLY, import_runtime

from ..errors import UnsupportedError
from ..rewrites.imports import LAYERS, SUPPRESSORS, import_ops
from ..rewrites.rule import RuleOutcome
from . import onnx_files


def imported(model: onnx.ModelProto, source: Path) -> tuple[Graph, list[RuleOutcome]]:
    g, outcomes = onnx_files.graph_of(model, source), []
    for rules in (LAYERS, SUPPRESSORS):
        found = import_ops(g, rules)
        outcomes += found
        if any(outcome.reason is None for outcome in found):  # Infer the shapes that those ops hid.
            g = onnx_files.graph_of(_without_idle_domains(onnx_files.with_interface(g, model)), source)
    return g, outcomes


def _without_idle_domains(model: onnx.ModelProto) -> onnx.ModelProto:
    used = {"", *(node.domain for node in _nodes(model))}
    for idle in [each for each in model.opset_import if each.domain not in used]:
        model.opset_import.remove(idle)
    return model


def _nodes(model: onnx.ModelProto) -> Iterator[onnx.NodeProto]:
    yield from all_nodes(model.graph)
    for function in model.functions:
        yield from all_nodes(function)


def about_unloadable(model: onnx.ModelProto, imports: Sequence[RuleOutcome], check: bool) -> list[str]:
    if not (kinds := _unloadable_ops(model)):
        return []
    problem = f"ONNX Runtime can't load {', '.join(kinds)}"
    for outcome in imports:
        problem += f"; {outcome.node} was left, because {outcome.reason}" if outcome.reason else ""
    if check:
        raise UnsupportedError(
            f"{problem}. Nothing was written. If you have a library for that, give --no-check."
        )
    return [problem]


def _unloadable_ops(model: onnx.ModelProto) -> list[str]:
    """Each as `domain::type`, or without a domain as its type."""
    defined = {(each.domain, each.name) for each in model.functions}
    versions = {each.domain: each.version for each in model.opset_import}
    kinds = dict.fromkeys((node.domain, node.op_type) for node in _nodes(model))
    return [
        f"{domain}::{op_type}".removeprefix("::")
        for domain, op_type in kinds
        if domain not in (DOMAIN, EXTENSIONS_DOMAIN)
        and (domain, op_type) not in defined
        and not onnx.defs.has(op_type, "" if domain == "ai.onnx" else domain)
        and not _is_in_runtime(domain, op_type, versions)
    ]


def _is_in_runtime(domain: str, op_type: str, versions: dict[str, int]) -> bool:
    """It lists its own ops nowhere, but its complaint about a bare node tells."""
    node = onnx.helper.make_node(op_type, [], ["y"], domain=domain)
    graph = onnx.helper.make_graph([node], "probe", [], [onnx.ValueInfoProto(name="y")])
    opsets = [onnx.helper.make_opsetid(name, versions.get(name, 1)) for name in {"", domain}]
    options = import_runtime().SessionOptions()
    options.log_severity_level = LOG_FATAL_ONLY
    try:
        probe = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
        import_runtime().InferenceSession(probe, options, ["CPUExecutionProvider"])
    except Exception as error:  # The runtime's exceptions have no other common base.
        return not lacks_op(error)
    return True
