"""Stores in results.npz what Paddle's toolkits, unchanged, make of cases.py. Paddle itself is not needed.

usage: record.py PADDLEDETECTION_2 PADDLEDETECTION_0.5 PADDLEX_1.3 PADDLEX_2.1

The arguments are source trees. The environment needs paddlex==3.7.2, opencv-contrib-python, scipy, shapely,
pycocotools and imgaug. Each case's model is stood in for by its outputs.
"""

import ast
import copy
import importlib.util
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace

import cases
import cv2
import numpy as np

# Or PaddleX looks for model hosts and for its training plug-ins.
os.environ.update(PADDLE_PDX_DISABLE_MODEL_SOURCE_CHECK="True", PADDLE_PDX_EAGER_INIT="False")
DYNAMIC, STATIC, PADDLEX_1, PADDLEX_2 = map(Path, sys.argv[1:])
sys.path.append(str(DYNAMIC / "deploy/python"))


def module(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    loaded = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(loaded)
    return loaded


def definitions(path, *names, **scope):
    """Some of a file's functions and classes, without the imports that would need Paddle."""
    chosen = [node for node in ast.parse(path.read_text()).body if getattr(node, "name", "") in names]
    scope.update(np=np, cv2=cv2, Sequence=Sequence)
    exec(compile(ast.Module(chosen, []), str(path), "exec"), scope)
    return SimpleNamespace(**scope)


def paddledet_feeds(root, steps, pixels, arch=None):
    code = module(root / "deploy/python/preprocess.py")
    transforms = []
    for step in copy.deepcopy(steps):
        name = step.pop("type")
        transforms.append(
            getattr(code, name)(**step, **({"arch": arch} if arch and name == "Resize" else {}))
        )
    image, info = code.preprocess(pixels, transforms)
    create_inputs = definitions(root / "deploy/python/infer.py", "create_inputs").create_inputs
    return create_inputs(image, info, arch) if arch else create_inputs([image], [info])


def paddlex_1_feeds(steps, pixels):
    folder = PADDLEX_1 / "paddlex/cv/transforms"
    helpers = vars(definitions(folder / "ops.py", "resize", "normalize", "permute"))
    named = [item for step in steps for item in step.items()] + [("ArrangeFasterRCNN", {"mode": "test"})]
    code = definitions(folder / "det_transforms.py", "DetTransform", "Compose", *dict(named), **helpers)
    feeds = code.Compose([getattr(code, name)(**settings) for name, settings in named])(pixels[..., ::-1])
    return {name: feed[None] for name, feed in zip(("image", "im_info", "im_shape"), feeds, strict=True)}


def paddlex_2_feeds(steps, pixels):
    operators = PADDLEX_2 / "paddlex/cv/transforms/operators.py"
    code = definitions(operators, "Transform", "Resize", "Padding", interp_dict={"LINEAR": cv2.INTER_LINEAR})
    sample = {"image": pixels, "im_shape": pixels.shape[:2], "scale_factor": np.ones(2, np.float32)}
    for step in steps:
        ((name, settings),) = step.items()
        sample = getattr(code, name)(**settings)(sample)
    sample["image"] = sample["image"].transpose(2, 0, 1)
    return {name: np.float32([value]) for name, value in sample.items()}


def paddlex_3(settings, pixels, outputs, kind="object_detection"):
    """The feeds that PaddleX's predictor makes, and its result for these outputs."""
    code = importlib.import_module(f"paddlex.inference.models.{kind}.predictor")
    (base,) = [
        each
        for name, each in vars(code).items()
        if name.endswith("RunnerPredictor") and each.__module__ == code.__name__
    ]
    feeds = []

    class Predictor(base):
        model_name = settings["Global"]["model_name"]
        img_size = threshold = layout_nms = layout_unclip_ratio = layout_merge_bboxes_mode = config = None
        model_names_only_supports_batchsize_of_one = ()

        def __init__(self):
            self.config = copy.deepcopy(settings)
            self.pre_ops, self.post_op = self._build()

        def runner(self, given):
            feeds.extend(given)
            return outputs

    batch = SimpleNamespace(instances=[pixels[..., ::-1].copy()], input_paths=[None], page_indexes=[None])
    result = Predictor().process(batch)
    return dict(zip(("im_shape", "image", "scale_factor"), feeds, strict=True)), result


def feeds_of(toolkit, steps, pixels):
    if toolkit == "paddlex3":
        return paddlex_3(cases.config(toolkit, steps), pixels, [np.zeros((0, 6)), [0]])[0]
    if toolkit == "paddlex1":
        return paddlex_1_feeds(steps, pixels)
    if toolkit == "paddlex2":
        return paddlex_2_feeds(steps, pixels)
    if toolkit == "paddledet0":
        return paddledet_feeds(STATIC, steps, pixels, "RCNN")
    return paddledet_feeds(DYNAMIC, steps, pixels)


def as_rows(boxes):
    return np.array([[b["cls_id"], b["score"], *b["coordinate"], b.get("order") or 0] for b in boxes])


def coco_results_of_0_x():
    code = definitions(STATIC / "ppdet/utils/coco_eval.py", "bbox2out", "segm2out")
    image = {"im_id": [[0]], "im_shape": [[cases.SEGMENTED_PHOTO]]}
    (found,) = code.bbox2out([{**image, "bbox": [cases.OLD_ROWS, [[1]]]}], {1: 1})
    yield "0.x/bbox", found["bbox"]
    classes, scores, masks = cases.old_instances()
    outputs = {"cate_label": [classes], "cate_score": [scores], "segm": [masks]}
    found = code.segm2out([{**image, **outputs}], dict(enumerate(["background", "cat", "dog"])))
    yield "0.x/labels", [each["category_id"] for each in found]
    yield "0.x/masks", [each["segmentation"]["counts"] for each in found]
    yield "0.x/keys", sorted(found[0])


def record():
    yield from coco_results_of_0_x()
    for name, (toolkit, steps, sizes) in cases.PREPROCESSING.items():
        for size in sizes:
            feeds = feeds_of(toolkit, steps, cases.photo(*size))
            feeds.update(shape=np.array(feeds["image"].shape), image=cases.thinned(feeds["image"]))
            feeds["image"] = feeds["image"].astype(np.float16)
            yield from ((f"{name}/{size}/{key}", value) for key, value in feeds.items())

    for name, (model_name, columns, settings) in cases.LAYOUT.items():
        config = cases.config("paddlex3", [cases.PERMUTE], cases.PAGE_LABELS, model_name, **settings)
        kind = "object_detection" if columns == 6 else "layout_analysis"
        for seed in range(4):
            _, result = paddlex_3(
                config, cases.photo(*cases.PAGE), [cases.page_rows(columns, seed), [40]], kind
            )
            yield f"layout/{name}/{seed}", as_rows(result["boxes"][0])

    config, pixels = cases.config("paddlex3", [cases.PERMUTE]), cases.photo(*cases.SEGMENTED_PHOTO)
    _, result = paddlex_3(config, pixels, cases.segmented(), "instance_segmentation")
    yield "segmented/rows", as_rows(result["boxes"][0])
    yield from ((f"segmented/{index}", mask) for index, mask in enumerate(result["masks"][0]))

    scale = np.divide([cases.HEAD_INPUT], [cases.HEAD_PHOTO])
    finish = module(DYNAMIC / "deploy/python/picodet_postprocess.py").PicoDetPostProcess(
        cases.HEAD_INPUT, [cases.HEAD_INPUT], scale, cases.HEAD_STRIDES, nms_threshold=0.3
    )
    levels = cases.head_levels()
    yield "picodet", finish(levels[:2], levels[2:])[0]

    code = module(DYNAMIC / "deploy/python/preprocess.py")
    warp = code.WarpAffine(input_h=cases.WARP_INPUT[0], input_w=cases.WARP_INPUT[1])
    _, info = code.preprocess(cases.photo(*cases.WARP_PHOTO), [warp])
    tracker = definitions(
        DYNAMIC / "deploy/python/mot_centertrack_infer.py",
        "CenterTrack",
        "transform_preds_with_trans",
        Detector=object,
        get_affine_transform=code.get_affine_transform,
    ).CenterTrack
    found = {"bboxes": np.hstack([[[0, 0.9], [0, 0.8]], cases.CELL_BOXES]), "cts": np.zeros((2, 2))}
    yield (
        "centertrack",
        np.array([each["bbox"] for each in tracker.centertrack_post_process(None, found, info, 0)]),
    )


np.savez_compressed(Path(__file__).with_name("results.npz"), **dict(record()))
