"""Runs the NMS that a model stops before, with the kernels and settings that the whole model would have."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from ort_detops import numpy_ops
from ort_detops.errors import BuildError, InputError
from ort_detops.outputs.description import (
    CLASS,
    SCORE,
    ClassScores,
    Counts,
    DecayingNms,
    MalformedOutputsError,
    Outputs,
    geometry_of,
)

_Arrays = Mapping[str, NDArray[Any]]


def suppressed(arrays: _Arrays, outputs: Outputs) -> tuple[_Arrays, Outputs]:
    """The rows and counts that NMS makes of class scores, described. Other kinds of outputs pass through."""
    scores = next((role for role in outputs if isinstance(role, ClassScores)), None)
    if scores is None:
        return arrays, outputs
    boxes = geometry_of(outputs)
    if absent := [role.name for role in (boxes, scores) if role.name not in arrays]:
        raise MalformedOutputsError(
            f"the recipe describes an output {absent[0]!r}; the model has {list(arrays)}"
        )
    nms = numpy_ops.matrix_nms if isinstance(scores.nms, DecayingNms) else numpy_ops.multiclass_nms
    try:
        rows, _, counts = nms(
            arrays[boxes.name], arrays[scores.name], **scores.nms.model_dump(exclude={"op"})
        )
    except (BuildError, InputError) as error:
        raise MalformedOutputsError(f"NMS can't take {boxes.name} and {scores.name}: {error}") from None
    described = boxes.model_copy(update={"columns": (CLASS, SCORE, *boxes.coordinates)})
    return {boxes.name: rows, scores.name: counts}, (described, Counts(name=scores.name))
