"""Configs, photos and outputs, which `record.py` gives to Paddle's toolkits and the tests give to us."""

import numpy as np

NORMALIZE = {"type": "NormalizeImage", "mean": [0.4, 0.5, 0.6], "std": [0.2, 0.25, 0.3], "is_scale": True}
PERMUTE = {"type": "Permute"}
FIT = {"type": "Resize", "target_size": [48, 48], "keep_ratio": True, "interp": 1}
SIZES = [(37, 53), (90, 41)]


def _case(toolkit, *steps, sizes=SIZES):
    return toolkit, list(steps), sizes


# The toolkit, its steps, and the sizes of the photos.
PREPROCESSING = {
    "centernet": _case(
        "paddledet",
        {"type": "WarpAffine", "keep_res": True, "input_h": 512, "input_w": 512},
        NORMALIZE,
        PERMUTE,
        sizes=[(427, 641), (32, 45)],
    ),
    "warp": _case("paddledet", {"type": "WarpAffine", "input_h": 32, "input_w": 64}, NORMALIZE, PERMUTE),
    "letterbox": _case(
        "paddledet",
        {"type": "LetterBoxResize", "target_size": [32, 64]},
        NORMALIZE,
        PERMUTE,
        sizes=[*SIZES, (11, 14), (32, 64)],
    ),
    "yolox": _case("paddledet", FIT, {"type": "Pad", "size": [48, 48]}, PERMUTE),
    "no mean": _case("paddledet", FIT, {**NORMALIZE, "norm_type": "none"}, PERMUTE),
    "0.x pads to a square": _case(
        "paddledet0",
        {"type": "Normalize", "mean": [0.5] * 3, "std": [0.2] * 3, "is_channel_first": False},
        {"type": "Resize", "target_size": 30, "max_size": 50, "image_shape": [30, 50]},
        PERMUTE,
        {"type": "PadStride", "stride": 32},
    ),
    "paddlex fill": _case("paddlex3", FIT, {"type": "Pad", "size": [48, 48]}, PERMUTE),
    "paddlex none": _case("paddlex3", FIT, {**NORMALIZE, "norm_type": "none"}, PERMUTE),
    "paddlex defaults": _case(
        "paddlex3",
        {"type": "Resize", "target_size": [20, 40]},
        {"type": "NormalizeImage"},
        PERMUTE,
        {"type": "PadStride"},
    ),
    "paddlex named filter": _case("paddlex3", {**FIT, "interp": "area"}, PERMUTE),
    "paddlex warp": _case("paddlex3", {"type": "WarpAffine"}, PERMUTE),
    "paddlex 1": _case(
        "paddlex1",
        {"ResizeByShort": {"short_size": 30, "max_size": 50}},
        {"Padding": {"coarsest_stride": 32}},
    ),
    "paddlex 1 fixed": _case(
        "paddlex1",
        {"Normalize": {}},
        {"ResizeByShort": {"short_size": 24, "max_size": 30}},
        {"Padding": {"target_size": [48, 32]}},
    ),
    "paddlex 2 stride": _case("paddlex2", {"Padding": {"im_padding_value": [0.0, 0.0, 0.0]}}),
    "paddlex 2 fill": _case(
        "paddlex2",
        {"Resize": {"target_size": [48, 48], "keep_ratio": True}},
        {"Padding": {"target_size": [48, 64], "im_padding_value": [1.0, 2.0, 3.0]}},
    ),
}

PAGE = (300, 240)
PAGE_LABELS = ["text", "image", "formula", "table", "inline_formula", "reference", "seal", "header"]
# The model's name, the columns of its rows, and the settings in its config.
LAYOUT = {
    "plain": ("PP-DocLayout-L", 6, {}),
    "nms": ("PP-DocLayout-L", 6, {"layout_nms": True}),
    "outer": ("PP-DocLayout-L", 6, {"layout_merge_bboxes_mode": "large"}),
    "inner": ("PP-DocLayout-L", 6, {"layout_merge_bboxes_mode": "small"}),
    "by class": ("PP-DocLayout-L", 6, {"layout_merge_bboxes_mode": {0: "large", 2: "small", 3: "union"}}),
    "grown": ("PP-DocLayout-L", 6, {"layout_unclip_ratio": 1.25}),
    "wider": ("PP-DocLayout-L", 6, {"layout_unclip_ratio": [1.5, 0.75], "layout_nms": True}),
    "grown by class": ("PP-DocLayout-L", 6, {"layout_unclip_ratio": {1: [1.1, 1.3]}}),
    "V2": ("PP-DocLayoutV2", 8, {}),
    "V2 with settings": ("PP-DocLayoutV2", 8, {"layout_nms": True, "layout_unclip_ratio": 1.1}),
    "V3": ("PP-DocLayoutV3", 7, {}),
}

HEAD_INPUT, HEAD_STRIDES, HEAD_PHOTO = (40, 72), [8, 16], (100, 144)
WARP_PHOTO, WARP_INPUT = (90, 41), (32, 64)
CELL_BOXES = np.float32([[6.5, 1, 9, 5.25], [5, 2, 8, 7]])
SEGMENTED_PHOTO = (24, 32)
DETECTOR_PHOTOS = [(427, 641), (211, 150)]
OLD_ROWS = np.float32([[1, 0.9, 10, 10, 19, 19]])


def photo(height, width):
    """Waves and a little noise, so that a shift by one pixel shows."""
    y, x, channel = np.indices((height, width, 3))
    noise = np.random.RandomState(height).uniform(-20, 20, y.shape)
    return (128 + 50 * np.sin(x / 3 + channel) + 50 * np.cos(y / 4 - channel) + noise).astype(np.uint8)


def thinned(image):
    """All of a small N x 3 x H x W image, and a grid of a large one's pixels."""
    step = 1 if image.shape[2] < 100 else 11
    return image[:, :, ::step, ::step]


def config(toolkit, steps, labels=("a", "b", "c"), model_name="RT-DETR-L", **settings):
    if version := {"paddlex1": "1.3.11", "paddlex2": "2.1.0"}.get(toolkit):
        return {"version": version, "_Attributes": {"labels": list(labels)}, "Transforms": steps}
    marks = {"paddlex3": {"Global": {"model_name": model_name}}, "paddledet0": {"with_background": True}}
    common = {"arch": "RCNN", "draw_threshold": 0.5, "label_list": list(labels), "Preprocess": steps}
    return {**common, **marks.get(toolkit, {}), **settings}


def page_rows(columns, seed):
    """Clusters of copies, near copies and parts of each other; slivers; and an image that fills the page."""
    random = np.random.RandomState(seed)
    corners = np.repeat(random.uniform(-10, 220, (10, 2)), 4, axis=0)
    sides = np.repeat(random.uniform(4, 70, (10, 2)), 4, axis=0)
    shrinking = random.choice([0, 0.004, 0.05, 0.3], (40, 1)) * random.uniform(0.5, 1, (40, 2)) * sides
    boxes = np.hstack([corners + shrinking, corners + sides - shrinking])
    classes = random.choice([0, 0, 0, *range(len(PAGE_LABELS))], 40)
    boxes[0], classes[0] = [-3, 2, 238, 305], 1
    scores = np.r_[0.8, random.uniform(0.35, 1, 39)]
    order = random.permutation(40) // (2 if columns == 8 else 1)
    return np.column_stack([classes, scores, boxes, order, random.rand(40)])[:, :columns].astype(np.float32)


def head_levels():
    """PicoDet's scores for 3 classes at each level, and then its logits for 8 distances of each side."""
    random = np.random.RandomState(0)
    cells = [-(-HEAD_INPUT[0] // stride) * -(-HEAD_INPUT[1] // stride) for stride in HEAD_STRIDES]
    scores = [random.rand(1, count, 3) ** 3 for count in cells]
    logits = [random.normal(0, 2, (1, count, 32)) - np.tile(np.arange(8), 4) for count in cells]
    return [array.astype(np.float32) for array in (*scores, *logits)]


def segmented():
    """PP-YOLOE-seg's rows, count and masks."""
    rows = np.float32([[2, 0.9, 3, 4, 20, 15], [0, 0.2, 0, 0, 9, 9], [1, 0.7, 10, 2, 30, 22]])
    masks = np.zeros((3, *SEGMENTED_PHOTO), np.float32)
    for mask, (x1, y1, x2, y2) in zip(masks, rows[:, 2:].astype(int), strict=True):
        mask[y1:y2, x1:x2] = np.random.RandomState(x1).rand(y2 - y1, x2 - x1) > 0.4
    return [rows, np.int32([3]), masks]


def old_instances():
    """The classes, scores and masks of PaddleDetection 0.5's SOLOv2. The last row only pads."""
    return [np.int64([0, 1, 0]), np.float32([0.9, 0.8, 0]), segmented()[2].astype(np.int32)]
