"""Damage the stored graphs and a weights file at random. An export must succeed or refuse, and be quick.

usage, from tests/: python -m exporters.fuzz_readers {protobuf,json,weights} SECONDS [FIRST_SEED]

Half of a graph's cases change its bytes, and half its fields, which reaches the lowerings too.
"""

import itertools
import json
import random
import resource
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
from google.protobuf import json_format

from exporters.paddle_files import op, op_cases, write_model
from ort_detops_exporters import ModelFileError, UnsupportedError, export_paddle
from ort_detops_exporters.readers.messages import ProgramMessage

READERS = ("protobuf", "json", "weights")
NUMBERS = (0, 1, -1, 2, 3, 4, 5, 7, 9, 64, -7, 10**5, 2**31 - 1, -(2**31))
ODDITIES = (None, "", "\ud800", [], {}, 1e308, float("nan"), 2**64, 10**400, True, [[0]], 0.5)
SLOW_SECONDS = 5
MOST_BYTES = 2 << 30


def damage_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, span, source = (
            rng.randrange(len(data) + 1),
            rng.choice([1, 1, 1, 4, 40]),
            rng.randrange(len(data) + 1),
        )
        pieces = rng.randbytes(span), b"\xff" * span, bytes(span), b"", data[source : source + span]
        data[at : at + span] = rng.choice(pieces)
    return bytes(data)


def places(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key])


def damage_tree(tree, rng, oddities):
    """Change a number, drop or repeat an item, or put in the like of it from elsewhere."""
    for _ in range(rng.choice([1, 1, 2, 4])):
        if not (everywhere := list(places(tree))):
            break
        parent, key = rng.choice(everywhere)
        old, how = parent[key], rng.random()
        if how < 0.15:
            del parent[key]
        elif how < 0.25 and isinstance(parent, list):
            parent.insert(rng.randrange(len(parent)), json.loads(json.dumps(old)))
        elif how < 0.35 and oddities:
            parent[key] = json.loads(json.dumps(rng.choice(oddities)))
        elif isinstance(old, bool):
            parent[key] = not old
        elif isinstance(old, int | float) or (isinstance(old, str) and old.lstrip("-").isdigit()):
            parent[key] = rng.choice(NUMBERS)
        else:
            alike = [
                p[k]
                for p, k in everywhere
                if type(p[k]) is type(old) and (k == key or (isinstance(key, int) and isinstance(k, int)))
            ]
            parent[key] = json.loads(json.dumps(rng.choice(alike)))
    return tree


@cache
def graphs(*releases):
    return [graph for release in releases for _, graph, _, _ in op_cases(release).values()]


def write_case(reader, seed, folder):
    rng = random.Random(seed)
    if reader == "weights":
        weights = {
            "a": np.ones((2, 3, 1, 1), np.float32),
            "b": np.ones(2, np.float32),
            "c": np.int64([0, -1]),
        }
        ops = [
            op("conv2d", {"Input": "x", "Filter": "a"}, {"Output": "y"}),
            op("elementwise_add", {"X": "y", "Y": "b"}, {"Out": "y"}, axis=1),
            op("reshape2", {"X": "y", "Shape": "c"}, {"Out": "y"}),
        ]
        file = write_model(folder, ops, {"x": [-1, 3, 4, 4]}, ["y"], weights) / "model.pdiparams"
        return file.write_bytes(damage_bytes(file.read_bytes(), rng))
    file = folder / ("model.json" if reader == "json" else "model.pdmodel")
    graph = rng.choice(graphs("3.3") if reader == "json" else graphs("1.8", "2.2", "2.4", "2.6"))
    if rng.random() < 0.5:
        return file.write_bytes(damage_bytes(graph, rng))
    if reader == "json":
        return file.write_text(json.dumps(damage_tree(json.loads(graph), rng, ODDITIES)))
    tree = damage_tree(json_format.MessageToDict(ProgramMessage.FromString(graph)), rng, ())
    try:
        return file.write_bytes(json_format.ParseDict(tree, ProgramMessage(), True).SerializeToString())
    except json_format.ParseError:
        return file.write_bytes(damage_bytes(graph, rng))


def try_case(reader, seed):
    """Returns how it ended, and raises anything but a refusal. An ExporterBugError is no refusal."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("error")
        write_case(reader, seed, Path(folder))
        try:
            export_paddle(folder)
        except (ModelFileError, UnsupportedError) as error:
            return type(error).__name__
        return "exported"


def main(reader, seconds, first_seed=0):
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    endings, end = Counter(), time.monotonic() + float(seconds)
    for seed in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count(int(first_seed))):
        start = time.process_time()
        try:
            endings[try_case(reader, seed)] += 1
        except Exception:
            endings["finding"] += 1
            print(f"{reader} {seed}: {traceback.format_exc(-4, chain=False)}", flush=True)
        if time.process_time() - start > SLOW_SECONDS:
            endings["finding"] += 1
            print(f"{reader} {seed}: took {time.process_time() - start:.0f} s", flush=True)
    print(f"{reader}: {dict(endings)} in {time.process_time():.0f} s of processor time")
    return endings["finding"] > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
