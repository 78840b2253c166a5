"""Build a detector of families.yml with seeded weights, and store Paddle's results. See README.md.

usage: record_models.py OUT_DIR NAME [FAMILIES.yml]
"""

import importlib.util
import sys
import tempfile
import types
from pathlib import Path

import numpy as np
import paddle
import paddle.inference
import seeded
import yaml
from recording import VERSION, save_detector, to_static

np.int, np.float = int, float  # PaddleDetection predates NumPy 1.24.


def let_concat_take_scalars():
    """PaddleDetection 2.6 predates Paddle's tensors without axes."""
    concat = paddle.concat

    @paddle.jit.not_to_static
    def concat_scalars_too(x, axis=0, name=None):
        if isinstance(x, (list, tuple)):
            x = [each.reshape([1]) if len(getattr(each, "shape", [1])) == 0 else each for each in x]
        return concat(x, axis, name)

    paddle.concat = concat_scalars_too


def use_pir_ops():
    """PaddleDetection 2.6 builds these three in a way that Paddle 3 has dropped."""
    from ppdet.modeling import ops

    @paddle.jit.not_to_static
    def multiclass_nms(bboxes, scores, rois_num=None, background_label=-1, nms_eta=1.0, **options):
        limits = [options[key] for key in ("score_threshold", "nms_top_k", "keep_top_k", "nms_threshold")]
        found, index, counts = paddle._C_ops.multiclass_nms3(
            bboxes, scores, rois_num, *limits, options["normalized"], nms_eta, background_label
        )
        return found, counts, index

    ops.multiclass_nms = multiclass_nms
    ops.matrix_nms, ops.box_coder = paddle.vision.ops.matrix_nms, paddle.vision.ops.box_coder


def freeze_anchors(network):
    """Keep the anchors of the first, eager run. In Paddle 2's graph most are invalid, so scores tie."""
    generate, kept = network.generate_anchors, []

    @paddle.jit.not_to_static
    def frozen(*arguments, **options):
        if not kept:
            kept.extend(each.numpy() for each in generate(*arguments, **options))
        return [paddle.assign(each) for each in kept]

    network.generate_anchors = frozen


class RtDetr(paddle.nn.Layer):
    """PaddleX's network. The packages above it are left unrun, since they look for model hosts."""

    def __init__(self, settings):
        super().__init__()
        root = Path(importlib.util.find_spec("paddlex").origin).parents[1]
        models = "paddlex.inference.models"
        tasks = [
            f"{models}.{task}{end}"
            for task in ("object_detection", "image_classification")
            for end in ("", ".modeling")
        ]
        for name in ["paddlex", "paddlex.inference", models, f"{models}.common", *tasks]:
            sys.modules[name] = types.ModuleType(name)
            sys.modules[name].__path__ = [str(root.joinpath(*name.split(".")))]
        module = importlib.import_module(f"{models}.object_detection.modeling.rt_detr")
        self.detector = module.RTDETR(module.RTDETRConfig(**settings))
        if VERSION < "3":
            freeze_anchors(self.detector.model)

    def forward(self, feeds):
        found = self.detector.model(feeds["image"])
        last = found["intermediate_reference_points"][:, -1], found["intermediate_logits"][:, -1]
        return self.detector.post_process(last, feeds["im_shape"], feeds["scale_factor"], feeds["im_shape"])


def build(family):
    from ppdet.core.workspace import create, merge_config

    merge_config(family)
    model = RtDetr(family["rt_detr"]) if "rt_detr" in family else create(family["architecture"])
    model.eval()
    for layer in model.sublayers():
        if hasattr(layer, "convert_to_deploy"):
            layer.convert_to_deploy()
    model.eval()
    if family.get("fuse_normalize"):
        model.load_meanstd(
            [{"NormalizeImage": {"is_scale": False, "mean": [0.1, 0.2, 0], "std": [1, 2, 0.5]}}]
        )
        model.fuse_norm = True
    return model


def seed_weights(model, feeds, gains):
    """Returns the arguments of `seeded.weights` for each parameter.

    One pass scales each layer so that its output varies by about 1, or by the gain for its name.
    """
    seeds = {}

    def assign(parameter, mean, spread):
        seed = seeds[parameter.name][0] if parameter.name in seeds else len(seeds)
        seeds[parameter.name] = [seed, list(parameter.shape), mean, float(f"{spread:.3g}")]
        parameter.set_value(seeded.weights(*seeds[parameter.name]))

    def calibrate(layer, gain):
        def hook(_, inputs, output):
            if layer not in waiting:
                return None
            waiting.remove(layer)
            deviation = float(output.numpy().std())
            if deviation > 0.05:
                assign(layer.weight, 0, seeds[layer.weight.name][3] * gain / deviation)
            return layer.forward(*inputs)

        waiting.add(layer)
        hooks.append(layer.register_forward_post_hook(hook))

    hooks, waiting = [], set()
    for name, layer in model.named_sublayers(include_self=True):
        kind = type(layer).__name__
        gain = next((gain for part, gain in gains.items() if part in name), 1)
        for key, parameter in layer.named_parameters(include_sublayers=False):
            if parameter.name in seeds or parameter.numpy().dtype != np.float32:
                continue
            if "Norm" in kind and key in ("weight", "_variance"):
                assign(parameter, gain if key == "weight" else 1, 0.1)
            elif key in ("bias", "_mean"):
                assign(parameter, 0, 0.05)
            elif (len(parameter.shape) > 1 and not parameter.stop_gradient) or "Conv" in kind:
                assign(
                    parameter,
                    0,
                    1
                    if "Embedding" in kind
                    else 2 / np.sqrt(np.prod(parameter.shape) / min(parameter.shape[:2])),
                )
                if key == "weight" and kind in ("Conv2D", "Conv2DTranspose", "Linear"):
                    calibrate(layer, gain)
    with paddle.no_grad():
        model({name: paddle.to_tensor(value) for name, value in feeds.items()})
    for hook in hooks:
        hook.remove()
    return list(seeds.values())


def save(model, family, feeds, prefix):
    height, width = family["size"] if family.get("fixed") else (None, None)
    shapes = {"image": [None, 3, height, width], "im_shape": [None, 2], "scale_factor": [None, 2]}
    spec = [{name: paddle.static.InputSpec(shape, name=name) for name, shape in shapes.items()}]
    if "quantize" in family:
        from paddleslim import QAT

        quantizer = QAT(config=family["quantize"])
        quantizer.quantize(model)
        model.train()  # The layers learn their scales, and the norms their statistics.
        for layer in model.sublayers(include_self=True):
            layer.training = any(word in type(layer).__name__ for word in ("Quant", "AbsMax"))
        model({name: paddle.to_tensor(value) for name, value in feeds.items()})
        model.eval()
        return quantizer.save_quantized_model(model, prefix, input_spec=spec)
    static = to_static(model, spec)
    if VERSION >= "3":
        return paddle.jit.save(static, prefix, input_spec=spec, skip_prune_program=True)
    program, outputs = static.forward.main_program, static.forward.outputs
    paddle.enable_static()
    read = program.clone()._prune(outputs).global_block().vars  # Paddle 2 refuses feeds that are not read.
    paddle.disable_static()
    return paddle.jit.save(static, prefix, input_spec=[{k: each for k, each in spec[0].items() if k in read}])


def prune(model, ratio, feeds):
    from paddleslim import L1NormFilterPruner

    pruner = L1NormFilterPruner(model, [{name: paddle.to_tensor(value) for name, value in feeds.items()}])
    convolutions = [each for each in model.backbone.sublayers() if isinstance(each, paddle.nn.Conv2D)]
    pruner.prune_vars({each.weight.name: ratio for each in convolutions if each._groups == 1}, [0])


def open_predictor(graph):
    config = paddle.inference.Config(str(graph), str(graph.with_suffix(".pdiparams")))
    if VERSION >= "2.6":  # Before, it was off unless asked for.
        config.disable_mkldnn()
    config.disable_glog_info()
    config.switch_ir_optim(False)
    predictor = paddle.inference.create_predictor(config)

    def run(feeds):
        for name in predictor.get_input_names():
            predictor.get_input_handle(name).copy_from_cpu(feeds[name])
        predictor.run()
        return [predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()]

    return run


def record(folder, name, families=None):
    family = yaml.safe_load(Path(families or Path(__file__).with_name("families.yml")).read_text())[name]
    paddle.seed(0)
    if VERSION >= "2.5":
        let_concat_take_scalars()
    if VERSION >= "3":
        use_pir_ops()
    model, sample = build(family), seeded.feeds("one", *family["size"], VERSION)
    if "prune" in family:
        prune(model, family["prune"], sample)
    seeds = seed_weights(model, sample, family.get("gains", {}))
    with tempfile.TemporaryDirectory() as scratch:
        save(model, family, sample, f"{scratch}/model")
        graph = Path(scratch, "model.json" if VERSION >= "3" else "model.pdmodel")
        save_detector(Path(folder, f"{name}-{VERSION}.npz.xz"), graph, seeds, family, open_predictor(graph))


if __name__ == "__main__":
    record(*sys.argv[1:])
