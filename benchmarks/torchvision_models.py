"""Export torchvision's R-CNNs with seeded weights that yield detections.

usage: torchvision_models.py FOLDER [--tiny] [--exporter dynamo|torchscript] [--opset N] [NAME...]

Each model becomes FOLDER/NAME.onnx, with an input and PyTorch's own results in FOLDER/NAME.npz.
NAME is faster_rcnn, mask_rcnn, or pooling: their multi-level RoIAlign alone, for two images. Only that one
gets through the dynamo exporter.
"""

import argparse
from collections import OrderedDict
from pathlib import Path

import numpy as np
import onnx
import torch
from torchvision import ops
from torchvision.models import detection
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor

NAMES = ("faster_rcnn", "mask_rcnn")
# The spread that each head's outputs are scaled to, in the order in which they run.
SPREADS = {
    "rpn.head.cls_logits": 1.0,
    "rpn.head.bbox_pred": 0.2,
    "roi_heads.box_predictor.cls_score": 2.0,
    "roi_heads.box_predictor.bbox_pred": 1.0,
    "roi_heads.mask_predictor.mask_fcn_logits": 2.0,
}


class TinyPyramid(torch.nn.Module):
    """In place of ResNet and the FPN, for models that are small enough to keep with the tests."""

    out_channels = 4

    def __init__(self) -> None:
        super().__init__()
        self.steps = torch.nn.ModuleList(
            [torch.nn.Conv2d(3, 4, 4, 4), *(torch.nn.Conv2d(4, 4, 1, 2) for _ in range(4))]
        )

    def forward(self, x: torch.Tensor) -> OrderedDict[str, torch.Tensor]:
        maps = OrderedDict()
        for name, step in zip(("0", "1", "2", "3", "pool"), self.steps, strict=True):
            maps[name] = x = step(x) * 2
        return maps


class Pooling(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.pyramid, self.pool = TinyPyramid(), ops.MultiScaleRoIAlign(["0", "1", "2", "3"], 3, 2)

    def forward(self, images: torch.Tensor, boxes: torch.Tensor) -> dict[str, torch.Tensor]:
        maps = self.pyramid(torch.nn.functional.interpolate(images, size=(640, 640)))
        return {"grids": self.pool(maps, [boxes[0], boxes[1]], [(640, 640)] * 2)}


def tiny(name: str) -> torch.nn.Module:
    parts = {
        "min_size": 512,
        "max_size": 640,
        "rpn_pre_nms_top_n_test": 40,
        "rpn_post_nms_top_n_test": 100,
        "box_head": TwoMLPHead(4 * 49, 8),
        "box_predictor": FastRCNNPredictor(8, 5),
        "box_detections_per_img": 12,
    }
    if name == "faster_rcnn":
        return detection.FasterRCNN(TinyPyramid(), **parts)
    masks = {"mask_head": MaskRCNNHeads(4, [4], 1), "mask_predictor": MaskRCNNPredictor(4, 4, 5)}
    return detection.MaskRCNN(TinyPyramid(), **parts, **masks)


def full(name: str) -> torch.nn.Module:
    make = detection.fasterrcnn_resnet50_fpn if name == "faster_rcnn" else detection.maskrcnn_resnet50_fpn
    model = make(weights=None, weights_backbone=None)
    for key, weight in model.named_parameters():
        if key.endswith("bn3.weight"):  # Untrained residual blocks would each double the variance.
            weight.fill_(0.2)
    return model


def calibrate(model: torch.nn.Module, image: torch.Tensor) -> None:
    """Centre and scale each head on its first call, so that boxes of many sizes and classes survive."""

    def rescale(layer: torch.nn.Module, _: object, out: torch.Tensor) -> torch.Tensor:
        spread, hook = pending.pop(layer)
        hook.remove()
        mean = out.transpose(0, 1).flatten(1).mean(1)
        centred = out - mean.reshape(-1, *[1] * (out.dim() - 2))
        factor = spread / centred.std()
        layer.weight.mul_(factor)
        layer.bias.sub_(mean).mul_(factor)
        return centred * factor

    pending = {
        layer: (SPREADS[key], layer.register_forward_hook(rescale))
        for key, layer in model.named_modules()
        if key in SPREADS
    }
    model([image])


def scene(height: int, width: int) -> torch.Tensor:
    random = np.random.default_rng(0)
    pixels = random.uniform(0, 0.2, (3, height, width))
    for y, x, rows, columns in random.integers(8, [height, width, height // 3, width // 3], (60, 4)):
        pixels[:, y : y + rows, x : x + columns] += random.uniform(-0.3, 0.4, (3, 1, 1))
    return torch.tensor(pixels.clip(0, 1), dtype=torch.float32)


def drop_source_paths(graph: onnx.GraphProto) -> None:
    for item in (*graph.node, *graph.value_info, *graph.input, *graph.output, *graph.initializer, graph):
        item.ClearField("doc_string")
        item.ClearField("metadata_props")
    for attribute in (each for node in graph.node for each in node.attribute if each.HasField("g")):
        drop_source_paths(attribute.g)


@torch.no_grad()
def export(name: str, options: argparse.Namespace) -> None:
    torch.manual_seed(0)
    if name == "pooling":
        corners, sides = torch.rand(2, 20, 2) * 100, 80 * 7 ** torch.rand(2, 20, 1)
        inputs = {"images": torch.rand(2, 3, 16, 16), "boxes": torch.cat([corners, corners + sides], 2)}
        model, arguments, axes = Pooling().eval(), tuple(inputs.values()), None
        results = model(*arguments)
    else:
        image = scene(48, 60) if options.tiny else scene(800, 1333)
        model = tiny(name).eval() if options.tiny else full(name).eval()
        inputs = {"image": image}
        arguments, axes = ([image],), {"image": {1: "height", 2: "width"}}
        calibrate(model, image)
        (results,) = model(*arguments)
    path = options.folder / f"{name}.onnx"
    torch.onnx.export(
        model,
        arguments,
        path,
        input_names=list(inputs),
        output_names=list(results),
        dynamic_axes=axes,
        dynamo=options.exporter == "dynamo",
        opset_version=options.opset,
        external_data=False,
    )
    proto = onnx.load(path)
    drop_source_paths(proto.graph)
    onnx.save(proto, path)
    np.savez_compressed(path.with_suffix(".npz"), **inputs, **results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("--exporter", choices=["dynamo", "torchscript"], default="torchscript")
    parser.add_argument("--opset", type=int)
    options = parser.parse_intermixed_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.names:
        export(name, options)
