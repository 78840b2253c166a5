"""Removing the call stacks from a saved graph. This runs under any Paddle, and so under Python 3.7 too."""

from __future__ import annotations

import json
from typing import Any

import paddle


def without_call_stacks(graph: bytes) -> bytes:
    """The same graph, without the paths of whoever saved it."""
    if graph.startswith(b"{"):
        return json.dumps(json.loads(graph, object_hook=_strip), separators=(",", ":")).encode()
    framework = paddle.fluid if hasattr(paddle, "fluid") else paddle.base
    program = framework.proto.framework_pb2.ProgramDesc.FromString(graph)
    for op in (op for block in program.blocks for op in block.ops):
        for attribute in [each for each in op.attrs if each.name == "op_callstack"]:
            op.attrs.remove(attribute)
    return bytes(program.SerializeToString())


def _strip(record: dict[str, Any]) -> dict[str, Any]:
    for key in ("A", "OA"):
        if isinstance(record.get(key), list):
            record[key] = [each for each in record[key] if not _is_call_stack(each)]
    return record


def _is_call_stack(attribute: object) -> bool:
    return isinstance(attribute, dict) and attribute.get("N") == "op_callstack"
