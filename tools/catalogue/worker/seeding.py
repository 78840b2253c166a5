"""Gives an untrained network weights with which every stage has work to do."""

from __future__ import annotations

from typing import Any

import numpy as np
import paddle

NORM_GAIN = 5
SCALED_LAYERS = ("Conv2D", "Conv2DTranspose", "Linear")
# Layers whose outputs should not vary by 1, by a part of their name. Steps of boxes and of sampling points
# must be small, or they leave the picture and magnify rounding errors.
GAINS = {
    "bbox_delta": 0.3,
    "bbox_head.layers.2": 0.3,
    "bboxes_delta": 0.1,
    "conv_offset": 0.2,
    "fam_reg": 0.2,
    "fc_reg": 0.1,
    "odm_reg": 0.3,
    "reg_layers": 0.01,
    "retina_reg": 0.3,
    "rpn_rois_delta": 0.3,
    "sampling_offsets": 0.3,
}
# Heat maps that have no sigmoid. Peaks below zero lose to the zeroed rest of the map, which is all ties.
RAISED_LAYERS = ("hrhrnet_head.conv1", "hrhrnet_head.conv2")
RAISED_BY = 5


def vary_constants(model: Any) -> None:
    """Add noise to the parameters that start as one number, such as biases and the statistics of norms.

    A layer of zeros would hide all that feeds it, and a norm that is the identity would hide its own faults.
    """
    random = np.random.RandomState(0)
    for parameter in model.parameters():
        values = parameter.numpy()
        if values.dtype == np.float32 and values.min() == values.max():
            start = 0.5 if 0 < values.max() < 0.01 else values.max()  # A layer scale that mutes its branch.
            parameter.set_value(random.normal(start, 0.05, values.shape).astype(np.float32))


def widen_activations(model: Any) -> None:
    """Scale up what the batch norms give, to where swish and its kin are nearly as linear as ReLU.

    Near zero they favour the stronger signal, so a deep network that suits one picture saturates on the next.
    """
    for layer in model.sublayers():
        if "BatchNorm" in type(layer).__name__:
            layer.weight.set_value(layer.weight.numpy() * np.float32(NORM_GAIN))


def scale_layers(model: Any, feeds: dict[str, Any]) -> None:
    """Run the network once, and scale each layer on the way so that its output varies by its gain."""
    gains: dict[Any, float] = {}

    def scale(layer: Any, inputs: Any, output: Any) -> Any:
        if layer not in gains or 0 in output.shape:
            return output
        gain = gains.pop(layer)
        values = output.numpy()
        if layer.bias is not None:
            is_linear = type(layer).__name__ == "Linear"
            values = values - layer.bias.numpy().reshape([-1] if is_linear else [-1, 1, 1])
        if not values.std() > 0:
            return output
        layer.weight.set_value(layer.weight.numpy() * np.float32(gain / values.std()))
        return layer.forward(*inputs)

    for name, layer in model.named_sublayers():
        # `proj_conv` is no weight: it holds the bins of a distribution of distances.
        if type(layer).__name__ in SCALED_LAYERS and not name.endswith("proj_conv"):
            gains[layer] = next((gain for part, gain in GAINS.items() if part in name), 1.0)
            layer.register_forward_post_hook(scale)
        if name in RAISED_LAYERS:
            layer.bias.set_value(layer.bias.numpy() + np.float32(RAISED_BY))
    with paddle.no_grad():
        model({name: paddle.to_tensor(value) for name, value in feeds.items()})
