"""The names that a drawn program may use. This runs in Paddle's environment."""

from typing import Any

import numpy as np
import paddle as P
import paddle.nn.functional as F
import paddle.vision.ops as V
from numpy import inf

__all__ = ["F", "P", "V", "group_norm", "inf", "multiclass_nms", "np", "op", "put"]

IS_PIR = not P.__version__.startswith("2.")


def put(x: Any, index: Any, value: Any) -> Any:
    """A copy of `x` after `x[index] = value`."""
    copy = P.assign(x)
    if not P.in_dynamic_mode():
        return P.static.setitem(copy, index, value)
    copy[index] = value
    return copy


@P.jit.not_to_static  # type: ignore[untyped-decorator]
def op(op_type: str, outputs: str, **arguments: Any) -> list[Any]:
    """Append an op to a protobuf graph. An output whose name ends in "-" is not returned."""
    block = P.static.default_main_program().current_block()
    inputs = {name: each for name, each in arguments.items() if hasattr(each, "block")}
    attrs = {name: each for name, each in arguments.items() if name not in inputs}
    made = {slot: block.create_var(dtype="float32") for slot in outputs.split()}
    slots = {slot.rstrip("-"): variable for slot, variable in made.items()}
    block.append_op(type=op_type, inputs=inputs, outputs=slots, attrs=attrs)
    return [variable for slot, variable in made.items() if not slot.endswith("-")]


def group_norm(x: Any, scale: Any, bias: Any, epsilon: float, groups: int, layout: str) -> Any:
    """Paddle 2.6 has only the layer, which makes its own weights."""
    if IS_PIR or P.in_dynamic_mode():
        return P._C_ops.group_norm(x, scale, bias, epsilon, groups, layout)
    factors = {name: each for name, each in (("Scale", scale), ("Bias", bias)) if each is not None}
    return op(
        "group_norm", "Y Mean- Variance-", X=x, epsilon=epsilon, groups=groups, data_layout=layout, **factors
    )[0]


def multiclass_nms(boxes: Any, scores: Any, **options: Any) -> Any:
    """Paddle has the op, and leaves the function to PaddleDetection."""
    if not (IS_PIR or P.in_dynamic_mode()):
        return op("multiclass_nms3", "Out Index NmsRoisNum", BBoxes=boxes, Scores=scores, **options)
    order = "score_threshold nms_top_k keep_top_k nms_threshold normalized nms_eta background_label"
    return P._C_ops.multiclass_nms3(boxes, scores, None, *(options[name] for name in order.split()))
