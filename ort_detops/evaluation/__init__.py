"""Score a detector against labels or against another model."""

from ort_detops.evaluation.annotations import AnnotationError
from ort_detops.evaluation.evaluating import evaluate
from ort_detops.evaluation.result import Evaluation, Gate

__all__ = ["AnnotationError", "Evaluation", "Gate", "evaluate"]
