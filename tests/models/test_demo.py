import runpy
from pathlib import Path

import numpy as np

from ort_detops.photos import Detector
from ort_detops_exporters import export_paddle

MODELS = Path(__file__).parents[2] / "models"
UNSEEN_SEEDS = range(200_000, 200_100)  # Training draws seeds below 5,000.


def iou(a, b):
    shared = np.prod(np.maximum(0, np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])))
    return shared / (sum((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b)) - shared)


def test_finds_the_objects_in_pictures_it_never_saw():
    scenes = runpy.run_path(str(MODELS / "scenes.py"))
    detector = Detector(export_paddle(MODELS / "demo"), threads=1)
    right = reported = drawn = 0
    for seed in UNSEEN_SEEDS:
        scene = scenes["draw_scene"](seed, height=300 + seed % 100)
        found = detector(scene.picture)
        right += sum(
            any(d.label == scenes["LABELS"][label] and iou(d.box, box) >= 0.7 for d in found)
            for label, box in zip(scene.labels, scene.boxes, strict=True)
        )
        reported, drawn = reported + len(found), drawn + len(scene.labels)
    print(f"{right} right of {reported} reported and {drawn} drawn")
    assert drawn > 300
    assert right >= 0.97 * drawn
    assert right >= 0.97 * reported


def test_is_small_and_holds_no_call_stacks():
    assert sum(file.stat().st_size for file in (MODELS / "demo").iterdir()) < 1_000_000
    assert b"op_callstack" not in (MODELS / "demo/model.pdmodel").read_bytes()
