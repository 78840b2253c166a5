"""Runs a Paddle model for `ort-detops verify`. A script for Python 3.7 and up, with only NumPy and Paddle.

usage: paddle_worker.py GRAPH [WEIGHTS]

It answers each line of JSON, {"feeds", "tensors", "mode"}, with {"names", "lods"}, or ends. Arrays travel in
$ORT_DETOPS_FOLDER, as in_N.npy and out_N.npy. With "tensors", those variables take the fetches' place.
"""

from __future__ import annotations

import copy
import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np


class Predictor:
    """Paddle's CPU predictor. The plain mode has no optimisers, since they change some models' answers."""

    def __init__(self, graph: Path, weights: str | None, mode: str = "plain") -> None:
        import paddle

        self.version = paddle.__version__
        if self.version.startswith("1."):
            make_config, make = paddle.fluid.core.AnalysisConfig, paddle.fluid.core.create_paddle_predictor
        else:
            from paddle import inference

            make_config, make = inference.Config, inference.create_predictor
        config = make_config(str(graph), weights) if weights else make_config(str(graph.parent))
        config.disable_gpu()
        config.disable_glog_info()
        config.switch_ir_optim(mode != "plain")
        if self.version.startswith("1."):
            config.switch_use_feed_fetch_ops(False)
        if mode == "onednn":
            config.enable_mkldnn()
        elif hasattr(config, "disable_mkldnn"):
            config.disable_mkldnn()
        self.inner = make(config)
        if self.version.startswith("1."):
            self.input, self.output = self.inner.get_input_tensor, self.inner.get_output_tensor
            self.run = self.inner.zero_copy_run
        else:
            self.input, self.output = self.inner.get_input_handle, self.inner.get_output_handle
            self.run = self.inner.run


def with_fetches(graph: Path, tensors: list[str], target: Path) -> Path:
    """Paddle 3 frees what is not fetched. Value 7 of its JSON graph is the variable "%7"."""
    document = json.loads(graph.read_bytes())
    ops = document["program"]["regions"][0]["blocks"][0]["ops"]
    fetches = [op for op in ops if op["#"] == "1.fetch"]
    types = {out["%"]: out["TT"] for op in ops if isinstance(op.get("O"), list) for out in op["O"]}
    numbers = [int(name[1:]) for name in tensors if name[1:].isdigit() and int(name[1:]) in types]
    for column, number in enumerate(numbers, len(fetches)):
        fetch = copy.deepcopy(fetches[0])
        fetch["I"], fetch["O"] = [{"%": number}], [{"%": max(types) + 10**6 + column, "TT": types[number]}]
        for attribute in fetch["A"]:
            attribute["AT"]["D"] = {"name": f"%{number}", "col": column}[attribute["N"]]
        ops.append(fetch)
    target.write_text(json.dumps(document, separators=(",", ":")))
    return target


def answer(predictor: Predictor, graph: Path, weights: str | None, request: dict[str, Any]) -> dict[str, Any]:
    folder, tensors = Path(os.environ["ORT_DETOPS_FOLDER"]), request["tensors"]
    if tensors and graph.suffix == ".json":
        predictor = Predictor(with_fetches(graph, tensors, folder / "traced.json"), weights)
        tensors = [name for name in predictor.inner.get_output_names() if name.startswith("%")]
    feeds = {name: np.load(folder / f"in_{index}.npy") for index, name in enumerate(request["feeds"])}
    for name in predictor.inner.get_input_names():
        handle = predictor.input(name)
        handle.copy_from_cpu(feeds[name])
        if f"{name}.counts" in feeds:
            handle.set_lod([[0, *np.cumsum(feeds[f"{name}.counts"]).tolist()]])
    predictor.run()
    names: list[str] = []
    lods = []
    for name in tensors or predictor.inner.get_output_names():
        try:
            handle = predictor.output(name)
            array = handle.copy_to_cpu() if all(handle.shape()) else np.zeros(handle.shape(), np.float32)
        except Exception:
            if tensors:  # Not every variable has a value, or a type that the predictor hands out.
                continue
            raise
        np.save(folder / f"out_{len(names)}.npy", array)
        names.append(name)
        lods.append(np.diff(handle.lod()[-1]).tolist() if handle.lod() else None)
    return {"names": names, "lods": lods}


def main(graph: str, weights: str | None = None) -> None:
    with os.fdopen(os.dup(1), "w", buffering=1) as replies:
        os.dup2(2, 1)  # Paddle prints.
        predictors = {"plain": Predictor(Path(graph), weights)}
        print(json.dumps({"version": predictors["plain"].version}), file=replies)
        for request in map(json.loads, sys.stdin):
            mode = request["mode"]
            if mode not in predictors:
                predictors[mode] = Predictor(Path(graph), weights, mode)
            print(json.dumps(answer(predictors[mode], Path(graph), weights, request)), file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
