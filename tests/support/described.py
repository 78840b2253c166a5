import numpy as np

from ort_detops.outputs import images_of_rows, read_table
from ort_detops.recipe import Recipe


def described_detections(model, arrays):
    """Rows and counts in Paddle's form, read from a run by the model's own description of its outputs."""
    outputs = Recipe.load(model).outputs
    table, (images, count) = read_table(arrays, outputs), images_of_rows(arrays, outputs)
    rows = np.column_stack([table.class_ids, table.scores, table.points]).astype(np.float32)
    return [rows[images >= 0], np.bincount(images[images >= 0], minlength=count).astype(np.int32)]
