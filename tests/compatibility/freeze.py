"""Adds the frozen files that are missing, and changes no other: `python tests/compatibility/freeze.py`.

An op's file holds several nodes, which between them use each input and attribute. Their answers are frozen
only if they are those of the op's definition in NumPy.
"""

import io
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[1]))

from ort_detops import open_session
from ort_detops.compatibility import add_load_advice, remove_load_advice
from ort_detops.recipe import Recipe
from ort_detops.running import run_by_name
from ort_detops.serving import with_preprocessing
from ort_detops.verify import Tolerance
from ort_detops.verify.checking import Checker
from ort_detops.verify.recording import VERSION, Case, Provenance, write_case, write_manifest
from ort_detops_exporters import export_paddle
from support.agreement import assert_agree
from support.cases import CASES, cases
from support.definitions import define
from support.drawing import f32
from support.sessions import OPS_BY_BUILDER, build, feeds_for, run_model

HERE = Path(__file__).parent
PHOTO = Image.open(HERE.parents[1] / "models/demo/photo.jpg").resize((96, 64))
FEWEST_NODES = 3


def encoded(picture, kind):
    file, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6
    picture.save(file, kind, exif=exif)
    return np.frombuffer(file.getvalue(), np.uint8)


def traits(arguments):
    """What sets a case apart: which arguments it gives, their ranks, and its flags and modes."""
    return {
        (key, value if isinstance(value, bool | str) else getattr(value, "ndim", None))
        for key, value in arguments.items()
    }


def varied_cases(name):
    if name == "text_boxes":
        page = f32(np.asarray(PHOTO.convert("L")) / 255)[None, None]
        settings = {"probabilities": page, "threshold": 0.7, "box_threshold": 0.5}
        return [
            settings,
            settings | {"image_size": f32([[640, 960]]), "dilate": True, "score_mode": "outline"},
        ]
    if name not in CASES:
        return [{"encoded": encoded(PHOTO.reduce(8), kind), "max_pixels": 96} for kind in ("JPEG", "PNG")]
    left = [each for _, each in cases(name, 7, 60) if all(x.size for x in define(name, **each).values())]
    left.sort(key=lambda each: sum(x.size for x in feeds_for(name, each).values()))
    chosen, seen = [], set()
    while left:
        best = max(range(len(left)), key=lambda index: len(traits(left[index]) - seen))
        if traits(left[best]) <= seen and len(chosen) >= FEWEST_NODES:
            break
        chosen.append(left.pop(best))
        seen |= traits(chosen[-1])
    return chosen


def freeze_op(name, file):
    whole, arrays = None, {}
    for number, arguments in enumerate(varied_cases(name)):
        g, values = build(name, arguments)
        for key, value in values.items():
            g.output(f"out.{key}", value)
        model, feeds = g.model(), feeds_for(name, arguments)
        outputs = run_model(model, feeds)
        if name in CASES:
            assert_agree(name, {key: outputs[f"out.{key}"] for key in values}, define(name, **arguments))
        arrays |= {f"{number}.{key}": array for key, array in (feeds | outputs).items()}
        remove_load_advice(model)
        graph = onnx.compose.add_prefix_graph(model.graph, f"{number}.")
        for item in graph.output:  # The nodes' symbols for sizes would clash.
            for dim in item.type.tensor_type.shape.dim:
                dim.ClearField("dim_param")
        if whole is None:
            whole = model
            whole.ClearField("graph")
        whole.graph.MergeFrom(graph)
    add_load_advice(whole)
    file.parent.mkdir(exist_ok=True)
    np.savez_compressed(file.with_suffix(".npz"), **arrays)
    onnx.save(whole, file)


def freeze_photo_model(folder, decode):
    model = with_preprocessing(export_paddle(HERE / "models/fpn-2.6/paddle"), decode=decode)
    inputs = {"encoded": encoded(PHOTO, "JPEG")} if decode else {"pixels": np.asarray(PHOTO)}
    write_case(folder, Case("photo", inputs, run_by_name(open_session(model), inputs)))
    onnx.save(model, folder / "model.onnx")


def freeze_recording(folder):
    """The first case alone, to keep it small."""
    model = HERE / "models/fpn-2.6/model.onnx"
    session = open_session(model)
    with tempfile.TemporaryDirectory() as scratch:
        PHOTO.save(photo := Path(scratch, "photo.png"))
        _, case = next(Checker(model, session, "cpu", Tolerance(), [photo], None).trials())
        write_case(folder, replace(case, name=photo.name))
    recipe = Recipe.load(onnx.load(model))
    write_manifest(
        folder, Provenance(answers="the model's own", labels=recipe.labels, threshold=recipe.threshold)
    )


if __name__ == "__main__":
    if not (target := HERE / f"recordings/version-{VERSION}").exists():
        freeze_recording(target)
    for builder in OPS_BY_BUILDER:
        if not (target := HERE / f"ops/{builder}.onnx").exists():
            freeze_op(builder, target)
    for kind in ("preprocess", "decode"):
        if not (target := HERE / f"models/fpn-{kind}").exists():
            freeze_photo_model(target, decode=kind == "decode")
