"""Other frameworks' heads, with known objects planted among the cells, and models that return them."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from support.drawing import f32
from support.foreign import declared

SIZE, CLASSES, BINS = (96, 128), 3, 8
# Class, score and box. Each is found by the cell of stride 8 that holds its centre.
OBJECTS = f32([[2, 0.9, 20, 30, 60, 62], [0, 0.7, 70, 36, 122, 76]])


def cells(strides=(8, 16, 32)):
    """Each cell's column, row and stride."""
    return f32([(x, y, s) for s in strides for y in range(-(-SIZE[0] // s)) for x in range(-(-SIZE[1] // s))])


def planted(strides=(8, 16, 32), classes=CLASSES):
    """For each cell, a box about it and its scores."""
    grid, random = cells(strides), np.random.default_rng(0)
    centres = (grid[:, :2] + random.uniform(0.1, 0.9, (len(grid), 2))) * grid[:, 2:]
    reach = random.uniform(0.9, 3, (len(grid), 2)) * grid[:, 2:]
    boxes, scores = (
        np.hstack([centres - reach, centres + reach]),
        random.uniform(0, 1e-4, (len(grid), classes)),
    )
    for label, score, *box in OBJECTS:
        cell = cell_of(box)
        boxes[cell], scores[cell, int(label) % classes] = box, score
    return boxes, scores


def cell_of(box):
    return int((box[1] + box[3]) // 16 * (SIZE[1] // 8) + (box[0] + box[2]) // 16)


def centred(boxes):
    return np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])


def v8(*more, classes=CLASSES):
    boxes, scores = planted(classes=classes)
    return [np.hstack([centred(boxes), scores, *more]).T[None]]


def v5(classes=CLASSES):
    boxes, scores = planted(classes=classes)
    return [np.hstack([centred(boxes), np.full((len(boxes), 1), 0.95), scores / 0.95])[None]]


def yolox(classes=CLASSES):
    (table,), grid = v5(classes), cells()
    table[0, :, :2] = table[0, :, :2] / grid[:, 2:] - grid[:, :2]
    table[0, :, 2:4] = np.log(table[0, :, 2:4] / grid[:, 2:])
    return [table]


def distributions(strides, offset):
    """Scores, and logits that share each distance between the two nearest bins."""
    (boxes, scores), grid = planted(strides), cells(strides)
    distances = (boxes / grid[:, 2:] - np.tile(grid[:, :2] + offset, 2)) * [-1, -1, 1, 1]
    chances = np.maximum(1 - np.abs(distances[..., None] - np.arange(BINS)), 1e-9)
    return scores, np.log(chances).reshape(len(grid), -1)


def nanodet(strides=(8, 16, 32), offset=0.5):
    return [np.hstack(distributions(strides, offset))[None]]


def picodet(strides=(8, 16, 32, 64)):
    levels = cells(strides)[:, 2]
    return [part[levels == stride][None] for part in distributions(strides, 0.5) for stride in strides]


def end_to_end(*more):
    rows = np.column_stack([OBJECTS[:, 2:], OBJECTS[:, 1], OBJECTS[:, 0], *more])
    return [np.pad(rows, [(0, 8), (0, 0)])[None]]


def model_returning(arrays, image=(1, 3, *SIZE), **metadata):
    """`arrays` is a list, or has them by name."""
    named = arrays if isinstance(arrays, dict) else {f"output{n}": x for n, x in enumerate(arrays)}
    named = {name: f32(x) if x.dtype.kind == "f" else x for name, x in named.items()}
    nodes = [helper.make_node("Identity", [f"{name}.value"], [name]) for name in named]
    graph = helper.make_graph(
        nodes,
        "canned",
        [declared("images", f32, image)],
        [declared(name, x.dtype, x.shape) for name, x in named.items()],
        [numpy_helper.from_array(x, f"{name}.value") for name, x in named.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 12)], ir_version=8)
    onnx.helper.set_model_props(model, metadata)
    return model
