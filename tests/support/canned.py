"""Paddle models that return given arrays whatever the photo, with a config beside them."""

import numpy as np
import yaml

from exporters.paddle_files import op, write_model

TOLD = {"image": [-1, 3, -1, -1], "im_shape": [-1, 2], "scale_factor": [-1, 2]}


def canned_model(folder, fetches, config, feeds=TOLD, version=2_006_000):
    """A fetch is an array, or a list of arrays that the graph puts side by side."""
    weights, ops = {}, []
    for index, fetch in enumerate(fetches):
        parts = fetch if isinstance(fetch, list) else [fetch]
        named = {f"part_{index}_{number}": np.asarray(part) for number, part in enumerate(parts)}
        weights |= named
        if isinstance(fetch, list):  # Without a term from the image, the exporter would fold them into one.
            ops += [
                op("elementwise_add", {"X": name, "Y": "zero"}, {"Out": f"{name}_"}, axis=-1)
                for name in named
            ]
            ops.append(op("concat", {"X": [f"{name}_" for name in named]}, {"Out": f"out_{index}"}, axis=-1))
        else:
            ops.append(op("assign", {"X": list(named)}, {"Out": f"out_{index}"}))
    zero = [
        op("reduce_mean", {"X": "image"}, {"Out": "mean"}, reduce_all=True, keep_dim=False, dim=[0]),
        op("scale", {"X": "mean"}, {"Out": "zero"}, scale=0.0, bias=0.0, bias_after_scale=True),
    ]
    names = [f"out_{index}" for index in range(len(fetches))]
    write_model(folder, [*zero, *ops], feeds, names, weights, version=version)
    (folder / "infer_cfg.yml").write_text(yaml.safe_dump(config))
    return folder


def as_rows(detections):
    return np.array([[each.class_id, each.score, *each.box] for each in detections]).reshape(-1, 6)


def best_first(rows):
    return rows[np.argsort(-rows[:, 1], kind="stable")]
