"""Train the demo detector on drawn scenes, and save it as a Paddle inference folder.

usage: python models/train_demo.py [FOLDER]      needs paddlepaddle==2.6.2, pillow and pyyaml
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import paddle
import yaml
from paddle import nn
from paddle.base.proto import framework_pb2
from paddle.nn import functional
from PIL import Image
from scenes import LABELS, draw_scene

HEIGHT, WIDTH, STRIDE = 128, 192, 8
PRIOR_SIZE = 32.0
VARIANCE = [0.25, 0.25, 0.5, 0.5]
TRAINING_SEEDS = range(5000)
PHOTO_SEED = 100_013
STEPS, BATCH = 5000, 8


def conv(inputs, outputs, stride=1, kernel=3):
    convolution = nn.Conv2D(inputs, outputs, kernel, stride, kernel // 2, bias_attr=False)
    return nn.Sequential(convolution, nn.BatchNorm2D(outputs), nn.ReLU())


class DemoNetwork(nn.Layer):
    """One prior per cell of a stride-8 grid; a stride-16 branch sees enough of the large objects."""

    def __init__(self):
        super().__init__()
        self.fine = nn.Sequential(conv(3, 12, 2), conv(12, 24, 2), conv(24, 40, 2))
        self.coarse = nn.Sequential(conv(40, 56, 2), conv(56, 56), conv(56, 56), conv(56, 40, kernel=1))
        rare = nn.initializer.Assign([0.0] * 4 + [-4.0] * len(LABELS))
        small = nn.initializer.Normal(std=0.01)
        self.head = nn.Sequential(
            conv(40, 40), nn.Conv2D(40, 4 + len(LABELS), 3, padding=1, weight_attr=small, bias_attr=rare)
        )

    def forward(self, image):
        fine = self.fine(image)
        features = fine + functional.interpolate(self.coarse(fine), scale_factor=2)
        cells = self.head(features).reshape([0, 4 + len(LABELS), -1])
        return features, cells[:, :4].transpose([0, 2, 1]), cells[:, 4:]  # offsets N P 4, logits N C P


def cell_centres():
    return (
        np.stack(np.meshgrid(range(WIDTH // STRIDE), range(HEIGHT // STRIDE)), -1).reshape(-1, 2) + 0.5
    ) * STRIDE


def example(seed):
    """Pixels, and for each cell near an object's centre, that object's class and box."""
    scene = draw_scene(seed, 2 * HEIGHT, attempts=4 + seed % 16)
    resample = (Image.Resampling.NEAREST, Image.Resampling.BOX)[seed // 16 % 2]
    centres = cell_centres()
    classes = np.zeros((len(LABELS), len(centres)), np.float32)
    boxes = np.zeros((len(centres), 4), np.float32)
    for label, box in zip(scene.labels, np.array(scene.boxes) / 2, strict=True):
        reach = np.maximum(0.25 * (box[2:] - box[:2]), 0.8 * STRIDE)
        near = (np.abs(centres - (box[:2] + box[2:]) / 2) < reach).all(axis=1)
        classes[label, near], boxes[near] = 1, box
    return np.asarray(scene.picture.resize((WIDTH, HEIGHT), resample)).transpose(2, 0, 1), classes, boxes


def loss_of(offsets, logits, classes, boxes, centres):
    """IoU loss on the boxes, and a focal loss that teaches each score its box's IoU."""
    centre = centres + offsets[..., :2] * VARIANCE[0] * PRIOR_SIZE
    size = paddle.exp(offsets[..., 2:] * VARIANCE[2]) * PRIOR_SIZE
    low, high = boxes[..., :2], boxes[..., 2:]
    overlap = functional.relu(
        paddle.minimum(centre + size / 2, high) - paddle.maximum(centre - size / 2, low)
    )
    shared, own, wanted = (sides[..., 0] * sides[..., 1] for sides in (overlap, size, high - low))
    iou = shared / (own + wanted - shared)
    quality = classes * iou.detach().unsqueeze(1)
    entropy = functional.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    focal = entropy * (functional.sigmoid(logits) - quality).square()
    return (focal.sum() + 2 * (classes.sum(1) * (1 - iou)).sum()) / classes.sum().clip(min=1)


def train():
    paddle.seed(0)
    rng = np.random.default_rng(0)
    pixels, classes, boxes = map(np.stack, zip(*map(example, TRAINING_SEEDS), strict=True))
    centres = paddle.to_tensor(cell_centres(), "float32")
    network = DemoNetwork()
    rate = paddle.optimizer.lr.OneCycleLR(6e-3, STEPS, end_learning_rate=1e-5, phase_pct=0.1)
    optimizer = paddle.optimizer.AdamW(rate, parameters=network.parameters(), weight_decay=0.02)
    for step in range(STEPS):
        batch = rng.choice(len(pixels), BATCH, replace=False)
        _, offsets, logits = network(paddle.to_tensor(pixels[batch].astype(np.float32) / 127.5 - 1))
        loss = loss_of(
            offsets, logits, paddle.to_tensor(classes[batch]), paddle.to_tensor(boxes[batch]), centres
        )
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        rate.step()
        if step % 100 == 0:
            print(f"step {step} of {STEPS}: loss {float(loss):.3f}", flush=True)
    return network


def multiclass_nms(boxes, scores):
    """Paddle has the operator, but no public function for it."""
    helper = paddle.base.layer_helper.LayerHelper("multiclass_nms3")
    outputs = {
        name: helper.create_variable_for_type_inference(dtype)
        for name, dtype in (("Out", "float32"), ("Index", "int32"), ("NmsRoisNum", "int32"))
    }
    limits = {"score_threshold": 0.05, "nms_top_k": 200, "keep_top_k": 50, "nms_threshold": 0.3}
    attrs = {"background_label": -1, "normalized": True, "nms_eta": 1.0, **limits}
    helper.append_op(
        type="multiclass_nms3", inputs={"BBoxes": boxes, "Scores": scores}, outputs=outputs, attrs=attrs
    )
    return outputs["Out"], outputs["NmsRoisNum"]


class DemoDetector(nn.Layer):
    """The network with PaddleDetection's feeds and fetches: boxes come out in the photo's pixels."""

    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, image, im_shape, scale_factor):
        features, offsets, logits = self.network(image)
        priors, _ = paddle.vision.ops.prior_box(features, image, min_sizes=[PRIOR_SIZE])
        boxes = paddle.vision.ops.box_coder(priors.reshape([-1, 4]), VARIANCE, offsets, "decode_center_size")
        height, width = paddle.split(im_shape / scale_factor, 2, axis=1)
        boxes = boxes * paddle.concat([width, height, width, height], axis=1).unsqueeze(1)
        return multiclass_nms(boxes, functional.sigmoid(logits))


def save(network, folder):
    detector = DemoDetector(network)
    detector.eval()
    shapes = {"image": [None, 3, HEIGHT, WIDTH], "im_shape": [None, 2], "scale_factor": [None, 2]}
    feeds = [paddle.static.InputSpec(shape, "float32", name) for name, shape in shapes.items()]
    with tempfile.TemporaryDirectory() as scratch:
        paddle.jit.save(paddle.jit.to_static(detector, feeds, full_graph=True), f"{scratch}/model")
        program = framework_pb2.ProgramDesc.FromString(Path(scratch, "model.pdmodel").read_bytes())
        weights = Path(scratch, "model.pdiparams").read_bytes()
    for op in program.blocks[0].ops:  # Call stacks hold the paths of whoever ran this script.
        for attr in [attr for attr in op.attrs if attr.name == "op_callstack"]:
            op.attrs.remove(attr)
    config = {
        "mode": "paddle",
        "arch": "SSD",
        "draw_threshold": 0.5,
        "Preprocess": [
            {"type": "Resize", "target_size": [HEIGHT, WIDTH], "keep_ratio": False, "interp": 1},
            {"type": "NormalizeImage", "is_scale": True, "mean": [0.5] * 3, "std": [0.5] * 3},
            {"type": "Permute"},
        ],
        "label_list": list(LABELS),
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.pdmodel").write_bytes(program.SerializeToString())
    (folder / "model.pdiparams").write_bytes(weights)
    (folder / "infer_cfg.yml").write_text(yaml.safe_dump(config, sort_keys=False, default_flow_style=None))
    draw_scene(PHOTO_SEED, 4 * 600, attempts=24).picture.reduce(4).save(folder / "photo.jpg", quality=92)


if __name__ == "__main__":
    save(train(), Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("demo"))
