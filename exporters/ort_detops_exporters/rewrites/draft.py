"""The graph in which a rule builds its replacement."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx

from ort_detops.errors import BuildError
from ort_detops.graph import OPSET, Graph, Operand, Value, find_schema, split_arguments

from ..builder import Builder, data
from ..errors import UnsupportedError
from ..limits import WorkLimit


class Draft(Builder):
    """`Builder`'s shape helpers and constant folding, in any model: ours or another's, of any opset.

    Where an argument is an input in one opset and an attribute in another, as `axes` is, either way of
    giving it works. A helper that needs a rank or a type that the model doesn't state raises
    UnsupportedError, and the rule is then reported as having left that place alone.
    """

    @classmethod
    def within(cls, g: Graph) -> Draft:
        """An empty draft, whose nodes may read the values of `g`."""
        draft = cls(WorkLimit(0), saved_by="", name="draft")
        draft.join(g)
        return draft

    def ops(self, op_type: str, /, *inputs: Operand | None, outputs: int, **arguments: Any) -> list[Value]:
        schema = find_schema(op_type, self.opset)
        if len(inputs) > schema.max_input and self.opset < OPSET:
            arguments |= self._as_old_attributes(schema, inputs)
            inputs = inputs[: schema.max_input]
        operands, attributes = split_arguments(schema, self.opset, inputs, arguments)
        return super().ops(op_type, *operands, outputs=outputs, **attributes)

    def _as_old_attributes(
        self, schema: onnx.defs.OpSchema, inputs: tuple[Operand | None, ...]
    ) -> dict[str, Any]:
        """The inputs that the op does not have yet in this opset, as the attributes that came before them."""
        attributes = {}
        slots = find_schema(schema.name, OPSET).inputs
        if len(inputs) > len(slots):
            raise BuildError(f"{schema.name} takes at most {len(slots)} inputs, got {len(inputs)}")
        for slot, operand in list(zip(slots, inputs, strict=False))[schema.max_input :]:
            if operand is None:
                continue
            content = data(operand) if isinstance(operand, Value) else np.asarray(operand)
            if content is None:
                raise BuildError(f"{schema.name} needs constant {slot.name} in opset {self.opset}")
            is_implied = slot.name == "steps" and (content == 1).all()  # Slice had no steps at first.
            if not is_implied:
                attributes[slot.name] = content.tolist()
        return attributes

    def _fold(self, op_type: str, inputs: list[Value | None], attrs: dict[str, Any], result: Value) -> Value:
        """Fold where that works. The folds know only the forms of an op that lowerings write."""
        try:
            return super()._fold(op_type, inputs, attrs, result)
        except (UnsupportedError, TypeError, ValueError, IndexError):
            return result
