"""Works out what a model's outputs hold. Nothing outside this module guesses from an output's shape.

Shapes and types give each output its role. The order of the columns and their units come from the graph where
there is one, and otherwise from the values of a run.
"""

from ort_detops.outputs.inference.graphs import (
    describe_around,
    describe_graph,
    describe_model,
    paddles_columns,
)
from ort_detops.outputs.inference.shapes import TABLE_WIDTHS, is_table
from ort_detops.outputs.inference.values import LARGEST_FRACTION, add_fraction_test, infer_outputs, settled

__all__ = [
    "LARGEST_FRACTION",
    "TABLE_WIDTHS",
    "add_fraction_test",
    "describe_around",
    "describe_graph",
    "describe_model",
    "infer_outputs",
    "is_table",
    "paddles_columns",
    "settled",
]
