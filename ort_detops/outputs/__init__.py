"""What a model's outputs mean: their description, how it is inferred, and reading arrays by it."""

from ort_detops.outputs.description import (
    AmbiguousOutputsError,
    ClassScores,
    Counts,
    MalformedOutputsError,
    Masks,
    NotDetectionsError,
    Outputs,
    OutputsError,
    Rows,
    Units,
    Unread,
    Vectors,
    geometry_of,
)
from ort_detops.outputs.inference import describe_graph, describe_model, infer_outputs, settled
from ort_detops.outputs.raw import RawHead, TextMap
from ort_detops.outputs.table import DetectionTable, images_of_rows, read_table

__all__ = [
    "AmbiguousOutputsError",
    "ClassScores",
    "Counts",
    "DetectionTable",
    "MalformedOutputsError",
    "Masks",
    "NotDetectionsError",
    "Outputs",
    "OutputsError",
    "RawHead",
    "Rows",
    "TextMap",
    "Units",
    "Unread",
    "Vectors",
    "describe_graph",
    "describe_model",
    "geometry_of",
    "images_of_rows",
    "infer_outputs",
    "read_table",
    "settled",
]
