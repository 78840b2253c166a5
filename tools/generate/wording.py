"""Phrases that the generated code and pages share."""

from ort_detops.domain.declaration import SAME, Input, OpDeclaration, Output

NOTICE = "Generated from ort_detops/domain by `python -m tools.generate`; do not edit."


def shape_of(item: Input | Output) -> str:
    return " or ".join(f"[{', '.join(form)}]" for form in item.forms)


def type_of(op: OpDeclaration, item: Input | Output) -> str:
    kind = f"as `{op.inputs[0].name}`" if item.types is SAME else " or ".join(item.types.value)
    is_list = item.is_list if isinstance(item, Input) else item.list_length is not None
    return f"list, each {kind}" if is_list else kind


def describe_tensor(op: OpDeclaration, item: Input | Output) -> str:
    return f"{shape_of(item)}, {type_of(op, item)}"
