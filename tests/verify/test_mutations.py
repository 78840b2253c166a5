"""Spoils real exports in many ways. Each mutant that changes a detection must fail against the recording.

Whether it changes one is decided by `Detector` and a plain search, without the code under test.
"""

from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from exporters.paddle_files import unpack_detector
from ort_detops.cli import main
from ort_detops.domain import DOMAIN
from ort_detops.errors import DetopsError
from ort_detops.outputs import geometry_of
from ort_detops.outputs.description import with_changes
from ort_detops.photos import Detector
from ort_detops.recipe import Normalize, Pad, Recipe, Resize, ToBgr
from ort_detops.verify import Tolerance, replay
from ort_detops_exporters import export_paddle

ROOT = Path(__file__).parents[2]
MOST_WEIGHTS = 8
OTHER_OP = {"Relu": "Softplus", "Sigmoid": "HardSigmoid", "Mul": "Add", "Div": "Mul", "Add": "Sub"}


def copy_of(model):
    return onnx.ModelProto.FromString(model.SerializeToString())


def with_recipe(model, **changes):
    mutant = copy_of(model)
    Recipe.load(model).model_copy(update=changes).store(mutant)
    return mutant


def weights(model):
    floats = [i for i, each in enumerate(model.graph.initializer) if each.data_type == each.FLOAT]
    for index in floats[:: -(-len(floats) // MOST_WEIGHTS)]:
        array = onnx.numpy_helper.to_array(model.graph.initializer[index])
        one_negated = array.ravel() * np.where(np.arange(array.size) == np.abs(array).argmax(), -1, 1)
        for name, values in (("2% larger", array * 1.02), ("with a sign flipped", one_negated)):
            mutant = copy_of(model)
            tensor = mutant.graph.initializer[index]
            tensor.CopyFrom(
                onnx.numpy_helper.from_array(np.float32(values).reshape(array.shape), tensor.name)
            )
            yield f"{tensor.name} {name}", mutant


def attributes(model):
    for index, node in enumerate(model.graph.node):
        for place, old in enumerate(node.attribute if node.domain == DOMAIN else ()):
            mutant = copy_of(model)
            new = mutant.graph.node[index].attribute[place]
            if old.type == old.FLOAT:
                new.f = old.f * 1.5 or 0.5
            elif old.type == old.INT:
                new.i = old.i // 4 if old.i > 1 else 1 - abs(old.i)
            elif old.type == old.FLOATS:
                new.floats[:] = [value * 1.1 for value in old.floats]
            else:
                continue
            yield f"{node.op_type}'s {old.name}", mutant


def ops(model):
    for index in {
        node.op_type: i for i, node in enumerate(model.graph.node) if node.op_type in OTHER_OP
    }.values():
        mutant = copy_of(model)
        node = mutant.graph.node[index]
        node.op_type = OTHER_OP[node.op_type]
        yield f"{node.op_type} at node {index}", mutant


def steps(model):
    old = Recipe.load(model).steps
    yield "BGR", with_recipe(model, steps=(ToBgr(), *old))
    yield "padded", with_recipe(model, steps=(*old, Pad(multiple=128)))
    for index, step in enumerate(old):
        yield f"no {step.op}", with_recipe(model, steps=old[:index] + old[index + 1 :])
        if isinstance(step, Normalize):
            changes = [
                {"mean": (step.mean[0] + 0.5, *step.mean[1:])},
                {"std": (*step.std[:2], step.std[2] * 1.01)},
            ]
        elif isinstance(step, Resize):
            changes = [{"interpolation": name} for name in ("nearest", "cubic", "pillow_linear")]
            changes += [{"keep_ratio": not step.keep_ratio}, {"size": (step.size[0] + 32, step.size[1] + 32)}]
        else:
            changes = [{"fill": (1.0, 1.0, 1.0)}, {"centred": True}]
        for change in changes:
            new = (*old[:index], step.model_copy(update=change), *old[index + 1 :])
            yield f"{step.op} with {change}", with_recipe(model, steps=new)


def labels(model):
    old = Recipe.load(model).labels
    for new in (old[::-1], old[1:], old[:-1], ("first", *old), (*old[:-1], old[-1].upper()), ()):
        yield f"labels {new}", with_recipe(model, labels=new)
    yield "threshold", with_recipe(model, threshold=0.999)


def outputs(model):
    mutant = copy_of(model)
    mutant.graph.output.reverse()
    yield "reversed outputs", mutant
    described = Recipe.load(model).outputs
    rows = geometry_of(described)
    for change in (
        {"columns": ("class", "score", "y1", "x1", "y2", "x2")},
        {"class_offset": rows.class_offset + 1},
        {"inclusive": not rows.inclusive},
        {"units": "input_fractions"},
    ):
        yield f"rows with {change}", with_recipe(model, outputs=with_changes(described, rows, **change))


def mask_head(model):
    """Its last layer changes the masks, and no box."""
    last = [node for node in model.graph.node if node.op_type == "Conv"][-1]
    index = [each.name for each in model.graph.initializer].index(last.input[1])
    array = onnx.numpy_helper.to_array(model.graph.initializer[index])
    for name, values in (("classes", array[::-1]), ("channels", array[:, ::-1])):
        mutant = copy_of(model)
        mutant.graph.initializer[index].raw_data = values.tobytes()
        yield f"the mask head's {name} reversed", mutant


def demo(_):
    return export_paddle(ROOT / "models/demo")


def old_rcnn(_):
    return export_paddle(ROOT / "tests/compatibility/models/fpn-1.8/paddle")


def mask_rcnn(folder):
    unpack_detector("mask_rcnn-3.0", folder)
    scaling = Resize(size=(64, 96)), Normalize(mean=(128, 128, 128), std=(64, 64, 64))
    return export_paddle(folder, recipe=Recipe(steps=scaling, labels=tuple("abcde")))


def answers(model, photo):
    """What a user sees: the outputs' order, how many boxes pass the threshold, and all the detections."""
    detector = Detector(model, threads=1)
    found = detector(photo, threshold=0)
    shown = sum(each.score >= detector.recipe.threshold for each in found)
    return [each.name for each in model.graph.output], shown, found


def is_same(one, other):
    limits = Tolerance()
    return (
        (one.label, one.inclusive) == (other.label, other.inclusive)
        and abs(one.score - other.score) <= limits.score
        and np.abs(np.subtract(one.box, other.box)).max() <= limits.pixels
        and (one.mask is None or (one.mask != other.mask).sum() <= 1 + 0.02 * one.mask.sum())
    )


def changes_a_detection(mutant, photo, before):
    """None if it gives an error, which fools nobody."""
    try:
        *rest, found = answers(mutant, photo)
    except DetopsError:
        return None
    *old_rest, old = before
    is_kept = all(any(is_same(each, other) for other in found) for each in old)
    return rest != old_rest or len(found) != len(old) or not is_kept


@pytest.mark.parametrize(
    ("export", "ways"),
    [
        (demo, [weights, attributes, ops, steps, labels, outputs]),
        (old_rcnn, [weights, attributes, ops, steps, labels, outputs]),
        (mask_rcnn, [mask_head]),
    ],
)
def test_every_mutant_that_changes_a_detection_fails(tmp_path, export, ways):
    model, photo, recording = export(tmp_path), tmp_path / "photo.png", tmp_path / "answers"
    Image.open(ROOT / "models/demo/photo.jpg").resize((300, 180)).save(photo)
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.raises(SystemExit, match="0"):
        main(["verify", str(tmp_path / "model.onnx"), str(photo), "--record", str(recording)])
    assert replay(model, recording)

    before = answers(model, photo)
    for spoil in ways:
        results = [
            (name, bool(replay(mutant, recording)))
            for name, mutant in spoil(model)
            if changes_a_detection(mutant, photo, before)
        ]
        print(f"{len(results)} mutants of the {spoil.__name__} changed a detection")
        assert len(results) >= 2, spoil.__name__
        assert [name for name, passed in results if passed] == []
