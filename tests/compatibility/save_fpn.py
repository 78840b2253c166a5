"""Saves one small Faster R-CNN FPN, with seeded weights, in the way of the Paddle that runs this script.

usage: python save_fpn.py FOLDER

Paddle 1.8 carries boxes with a LoD, 2.6 with RoisNum, and 3 writes a JSON graph. Runs on Python 3.7 and up.
"""

import json
import sys
import zlib
from pathlib import Path

import numpy as np
import paddle

MAJOR = int(paddle.__version__.split(".")[0])
WIDTH, HIDDEN, CLASSES, GRID = 8, 16, 4, 3
LEVELS = (2, 3, 4)
RATIOS, VARIANCE = [0.5, 1.0, 2.0], [0.1, 0.1, 0.2, 0.2]
PROPOSALS = {"pre_nms_top_n": 100, "post_nms_top_n": 30, "nms_thresh": 0.7, "min_size": 0.0, "eta": 1.0}
NMS = {"score_threshold": 0.3, "nms_top_k": -1, "keep_top_k": 20, "nms_threshold": 0.5}
PYRAMID = {"min_level": LEVELS[0], "max_level": LEVELS[-1], "refer_level": 4, "refer_scale": 32}
CONFIG = """\
draw_threshold: 0.3
label_list: [background, one, two, three]
Preprocess:
- {type: NormalizeImage, mean: 0.5, std: 0.25}
- {type: Resize, target_size: [48, 96], keep_ratio: true}
- {type: PadStride, stride: 16}
"""


def seeded(name, shape, inputs, gain):
    random = np.random.RandomState(zlib.crc32(name.encode()))
    return (random.standard_normal(shape) * gain / np.sqrt(inputs)).astype(np.float32)


class Network:
    """The architecture. A subclass spells each step as its Paddle does."""

    def __init__(self):
        self.parameters = {}

    def weight(self, name, shape, inputs, gain=1.4):
        if name not in self.parameters:
            self.parameters[name] = self.parameter(name, seeded(name, shape, inputs, gain))
        return self.parameters[name]

    def conv(self, x, name, channels, size=3, stride=1, gain=1.4):
        shape = [channels, x.shape[1], size, size]
        return self.convolve(x, self.weight(name, shape, x.shape[1] * size * size, gain), stride, size // 2)

    def dense(self, x, name, inputs, outputs, gain=1.4):
        return self.api.matmul(x, self.weight(name, [inputs, outputs], inputs, gain))

    def pyramid(self, image):
        x, stages = self.relu(self.conv(image, "stem", WIDTH, stride=2)), []
        for level in LEVELS:
            x = self.relu(self.conv(x, f"stage{level}", WIDTH, stride=2))
            stages.append(self.conv(x, f"lateral{level}", WIDTH, size=1, gain=0.7))
        for index in reversed(range(len(LEVELS) - 1)):
            stages[index] = stages[index] + self.upsample(stages[index + 1])
        return stages

    def build(self):
        """Returns the fetches."""
        maps, proposals = self.pyramid(self.image), []
        for index, features in enumerate(maps):
            hidden, stride = self.relu(self.conv(features, "rpn", WIDTH)), 2.0 ** LEVELS[index]
            scores = self.sigmoid(self.conv(hidden, "objectness", len(RATIOS), size=1))
            deltas = self.conv(hidden, "rpn_deltas", 4 * len(RATIOS), size=1, gain=0.3)
            proposals.append(self.propose(scores, deltas, *self.anchors(hidden, 3 * stride, stride)))
        rois, pooled = self.pool(maps, proposals)
        size = WIDTH * GRID * GRID
        hidden = self.relu(self.dense(self.api.reshape(pooled, [-1, size]), "fc", size, HIDDEN))
        scores = self.softmax(self.dense(hidden, "classes", HIDDEN, CLASSES))
        deltas = self.api.reshape(self.dense(hidden, "deltas", HIDDEN, 4 * CLASSES), [-1, CLASSES, 4])
        return self.detect(rois, deltas, scores)


class WithLod(Network):
    def __init__(self):
        super().__init__()
        self.fluid, self.api = paddle.fluid, paddle.fluid.layers
        self.relu, self.sigmoid, self.softmax = self.api.relu, self.api.sigmoid, self.api.softmax
        self.image = self.fluid.data("image", [None, 3, None, None])
        self.im_info, self.im_shape = (self.fluid.data(name, [None, 3]) for name in ("im_info", "im_shape"))

    def parameter(self, name, array):
        fill = self.fluid.initializer.NumpyArrayInitializer(array)
        return self.api.create_parameter(list(array.shape), "float32", name, default_initializer=fill)

    def convolve(self, x, weight, stride, padding):
        channels, _, size, _ = weight.shape
        return self.api.conv2d(x, channels, size, stride, padding, param_attr=weight.name, bias_attr=False)

    def upsample(self, x):
        return self.api.resize_nearest(x, scale=2.0, align_corners=False)

    def anchors(self, x, size, stride):
        return self.api.anchor_generator(x, [size], RATIOS, [1.0] * 4, [stride, stride])

    def propose(self, scores, deltas, anchors, variances):
        return self.api.generate_proposals(scores, deltas, self.im_info, anchors, variances, **PROPOSALS)

    def pool(self, maps, proposals):
        boxes, scores = ([each[part] for each in proposals] for part in range(2))
        rois = self.api.collect_fpn_proposals(
            boxes, scores, LEVELS[0], LEVELS[-1], PROPOSALS["post_nms_top_n"]
        )
        by_level, order = self.api.distribute_fpn_proposals(rois, **PYRAMID)
        pooled = [
            self.api.roi_align(maps[index], by_level[index], GRID, GRID, 0.5**level, sampling_ratio=2)
            for index, level in enumerate(LEVELS)
        ]
        return rois, self.api.lod_reset(self.api.gather(self.api.concat(pooled), order), rois)

    def detect(self, rois, deltas, scores):
        scale = self.api.sequence_expand(self.api.slice(self.im_info, [1], [2], [3]), rois)
        boxes = self.api.box_coder(rois / scale, VARIANCE, deltas, "decode_center_size", False, axis=1)
        return [
            self.api.multiclass_nms(self.api.box_clip(boxes, self.im_shape), scores, normalized=False, **NMS)
        ]

    def save(self, folder):
        fetches, executor = self.build(), self.fluid.Executor(self.fluid.CPUPlace())
        executor.run(self.fluid.default_startup_program())
        feeds = ["image", "im_info", "im_shape"]
        self.fluid.io.save_inference_model(
            str(folder), feeds, fetches, executor, params_filename="__params__"
        )
        drop_call_stacks(folder / "__model__", self.fluid.proto.framework_pb2)


class WithCounts(Network):
    def __init__(self):
        super().__init__()
        paddle.enable_static()
        self.api, self.ops, functional = paddle, paddle.vision.ops, paddle.nn.functional
        self.relu, self.sigmoid, self.softmax = functional.relu, functional.sigmoid, functional.softmax
        self.convolve = lambda x, weight, stride, padding: functional.conv2d(x, weight, None, stride, padding)
        self.upsample = lambda x: functional.interpolate(x, scale_factor=2.0)
        self.image = paddle.static.data("image", [None, 3, None, None])
        self.im_shape, self.scale = (
            paddle.static.data(name, [None, 2]) for name in ("im_shape", "scale_factor")
        )

    def parameter(self, name, array):
        fill = paddle.nn.initializer.Assign(array)
        return paddle.create_parameter(list(array.shape), "float32", name, default_initializer=fill)

    def private_op(self, kind, inputs, outputs, **attrs):
        """An op with no public function. Paddle 3 takes its inputs and attributes by position."""
        if MAJOR >= 3:
            return getattr(paddle._C_ops, kind)(*inputs.values(), *attrs.values())
        helper = paddle.base.layer_helper.LayerHelper(kind)
        results = {name: helper.create_variable_for_type_inference(dtype) for name, dtype in outputs.items()}
        helper.append_op(type=kind, inputs=inputs, outputs=results, attrs=attrs)
        return list(results.values())

    def anchors(self, x, size, stride):
        shapes = {"anchor_sizes": [size], "aspect_ratios": RATIOS, "variances": [1.0] * 4}
        outputs = {"Anchors": "float32", "Variances": "float32"}
        return self.private_op(
            "anchor_generator", {"Input": x}, outputs, **shapes, stride=[stride] * 2, offset=0.5
        )

    def propose(self, scores, deltas, anchors, variances):
        return self.ops.generate_proposals(
            scores,
            deltas,
            self.im_shape,
            anchors,
            variances,
            **PROPOSALS,
            pixel_offset=True,
            return_rois_num=True,
        )

    def pool(self, maps, proposals):
        slots = ("MultiLevelRois", "MultiLevelScores", "MultiLevelRoIsNum")
        rois, self.counts = self.private_op(
            "collect_fpn_proposals",
            {slot: [each[part] for each in proposals] for part, slot in enumerate(slots)},
            {"FpnRois": "float32", "RoisNum": "int32"},
            post_nms_topN=PROPOSALS["post_nms_top_n"],
        )
        by_level, order, counts = self.ops.distribute_fpn_proposals(
            rois, **PYRAMID, pixel_offset=True, rois_num=self.counts
        )
        pooled = [
            self.ops.roi_align(
                maps[index], by_level[index], counts[index], GRID, 0.5**level, 2, aligned=False
            )
            for index, level in enumerate(LEVELS)
        ]
        return rois, paddle.gather(paddle.concat(pooled), order.reshape([-1]))

    def detect(self, rois, deltas, scores):
        rows = paddle.cumsum(paddle.ones_like(rois[:, :1]), axis=0)
        ends = paddle.cumsum(self.counts.astype("float32"), axis=0).reshape([1, -1])
        image_of = (rows > ends).astype("int64").sum(axis=1)
        scale = paddle.gather(self.scale, image_of)
        height, width = paddle.split(
            paddle.round(paddle.gather(self.im_shape, image_of) / scale) - 1, 2, axis=1
        )
        boxes = self.ops.box_coder(rois / scale[:, :1], VARIANCE, deltas, "decode_center_size", False, axis=1)
        limits = paddle.concat([width, height, width, height], axis=1).unsqueeze(1)
        found, _, counts = self.private_op(
            "multiclass_nms3",
            {"BBoxes": self.relu(paddle.minimum(boxes, limits)), "Scores": scores, "RoisNum": self.counts},
            {"Out": "float32", "Index": "int32", "NmsRoisNum": "int32"},
            **NMS,
            normalized=False,
            nms_eta=1.0,
            background_label=0,
        )
        return [found, counts]

    def save(self, folder):
        fetches, executor = self.build(), paddle.static.Executor(paddle.CPUPlace())
        executor.run(paddle.static.default_startup_program())
        feeds = [self.image, self.im_shape, self.scale]
        paddle.static.save_inference_model(str(folder / "model"), feeds, fetches, executor)
        if MAJOR < 3:
            drop_call_stacks(folder / "model.pdmodel", paddle.base.proto.framework_pb2)
            return
        document = json.loads((folder / "model.json").read_bytes())
        for op in document["program"]["regions"][0]["blocks"][0]["ops"]:
            for key in {"A", "OA"}.intersection(op) if op["#"] != "p" else ():
                op[key] = [attribute for attribute in op[key] if attribute["N"] != "op_callstack"]
        (folder / "model.json").write_text(json.dumps(document, separators=(",", ":")))


def drop_call_stacks(graph, messages):
    """They hold the paths of whoever ran this script."""
    program = messages.ProgramDesc.FromString(graph.read_bytes())
    for op in program.blocks[0].ops:
        for attr in [attr for attr in op.attrs if attr.name == "op_callstack"]:
            op.attrs.remove(attr)
    graph.write_bytes(program.SerializeToString())


if __name__ == "__main__":
    target = Path(sys.argv[1])
    (WithLod() if MAJOR == 1 else WithCounts()).save(target)
    (target / "infer_cfg.yml").write_text(CONFIG)
