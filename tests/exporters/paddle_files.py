"""The stored Paddle programs and results, and Paddle's file formats written by hand."""

import io
import json
import lzma
import struct
from functools import cache
from pathlib import Path

import numpy as np

from exporters.references import seeded
from ort_detops import open_session
from ort_detops_exporters.program import DTYPES
from ort_detops_exporters.readers.messages import ProgramMessage, TensorDescMessage

STORED = Path(__file__).with_name("stored")
GRAPH_NAMES = ("model.pdmodel", "model.json")
DTYPE_CODES = {dtype: code for code, dtype in DTYPES.items()}


def read_archive(name):
    return dict(np.load(io.BytesIO(lzma.decompress((STORED / f"{name}.npz.xz").read_bytes()))))


@cache
def op_cases(release):
    """For each title: the graph's file name and bytes, the tensors to feed, and Paddle's results."""
    groups = {}
    archive = read_archive(f"ops-{release}")
    for key, array in archive.items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = array
    tensors = groups["tensors"] | {"ragged.counts": groups["tensors"]["counts"]}
    cases = {}
    for position, title in enumerate(archive["titles"]):
        results = groups[str(position)]
        (name,) = results.keys() & GRAPH_NAMES
        cases[str(title)] = name, results.pop(name).tobytes(), tensors, results
    return cases


def unpack_detector(name, folder):
    """Write an inference folder. Returns the feeds and Paddle's results for each case."""
    archive = read_archive(name)
    (graph,) = archive.keys() & GRAPH_NAMES
    (folder / graph).write_bytes(archive[graph].tobytes())
    weights = archive["weights"].copy()
    for offset, *arguments in json.loads(archive["seeds"].tobytes()):
        tensor = seeded.weights(*arguments).ravel().view(np.uint8)
        weights[offset : offset + len(tensor)] = tensor
    weights.tofile(folder / "model.pdiparams")
    results = {case: [x for key, x in archive.items() if key.startswith(f"{case}/")] for case in seeded.CASES}
    return {
        case: (seeded.feeds(case, *archive["size"], name[-3:]), each)
        for case, each in results.items()
        if each
    }


def runner(model):
    """A function from feeds, of which there may be too many, to the outputs by name."""
    session = open_session(model, threads=1)
    inputs, outputs = ([each.name for each in side] for side in (session.get_inputs(), session.get_outputs()))
    return lambda feeds: dict(zip(outputs, session.run(None, {n: feeds[n] for n in inputs}), strict=True))


def tensor_record(array, shape=None):
    """One tensor of a weights file."""
    desc = TensorDescMessage(dtype=DTYPE_CODES[array.dtype], dims=shape or array.shape).SerializeToString()
    return struct.pack("<IQII", 0, 0, 0, len(desc)) + desc + array.tobytes()


def op(kind, inputs, outputs, **attrs):
    """Slots map to a variable's name, or to a list of them."""

    def slots(given):
        return [
            {"name": k.encode(), "variables": [n.encode() for n in np.ravel(v)]} for k, v in given.items()
        ]

    def attribute(name, value):
        is_list = isinstance(value, list)
        item = value[0] if is_list else value
        field, codes = {
            int: ("int", (0, 3)),
            float: ("float", (1, 4)),
            str: ("string", (2, 5)),
            bool: ("bool", (6, 7)),
        }[type(item)]
        if name == "sub_block":
            field, codes = "block", (8, 10)
        return {
            "name": name.encode(),
            "kind": codes[is_list],
            f"{field}s" if is_list else field: value.encode() if field == "string" else value,
        }

    attributes = [attribute(*each) for each in attrs.items()]
    return {"type": kind.encode(), "inputs": slots(inputs), "outputs": slots(outputs), "attrs": attributes}


def legacy_graph(ops, feeds, fetches, weights=None, blocks=(), version=0):
    """A protobuf graph. `feeds` has the shape of each float tensor, `blocks` the ops of nested blocks."""

    def variable(name, dtype, shape, persistable):
        kind = {"kind": 7, "tensor": {"desc": {"dtype": DTYPE_CODES[np.dtype(dtype)], "dims": shape}}}
        return {"name": name.encode(), "type": kind, "persistable": persistable}

    variables = [variable(name, np.float32, shape, False) for name, shape in feeds.items()]
    variables += [variable(name, array.dtype, array.shape, True) for name, array in (weights or {}).items()]
    ops = [
        *(op("feed", {"X": "feed"}, {"Out": name}, col=column) for column, name in enumerate(feeds)),
        *ops,
        *(op("fetch", {"X": name}, {"Out": "fetch"}, col=column) for column, name in enumerate(fetches)),
    ]
    every = [{"vars": variables, "ops": ops}, *({"ops": each} for each in blocks)]
    return ProgramMessage(blocks=every, version={"version": version} if version else None).SerializeToString()


def write_model(folder, ops, feeds, fetches, weights=None, blocks=(), version=0):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.pdmodel").write_bytes(legacy_graph(ops, feeds, fetches, weights, blocks, version))
    with (folder / "model.pdiparams").open("wb") as file:
        file.writelines(tensor_record(weights[name]) for name in sorted(weights or {}))
    return folder
