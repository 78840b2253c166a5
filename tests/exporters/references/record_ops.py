"""Run the programs of op_cases.txt and control_flow_cases.py, and store them with Paddle's results.

usage: record_ops.py OUT_DIR      once under each release that op_cases.txt names
"""

import inspect
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import paddle
from recording import VERSION, save_archive, to_static

from tools.call_stacks import without_call_stacks

framework = paddle.fluid if VERSION < "2" else paddle.static
random = np.random.RandomState(0)


def normal(*shape):
    return np.float32(np.round(random.randn(*shape) * 64) / 64)


def integers():
    return random.randint(1, 6, (3, 5)) * random.choice([-1, 1], (3, 5))


# Each tensor, and the axes whose size the graph leaves open.
TENSORS = {
    "x": (normal(2, 4, 6, 7), [0, 2, 3]),
    "y": (normal(2, 4, 6, 7), [0, 2, 3]),
    "p": (abs(normal(2, 4, 6, 7)) + 0.25, [0, 2, 3]),
    "xs": (normal(2, 4, 6, 7), []),
    "xl": (normal(2, 6, 7, 4), [0, 1, 2]),
    "line": (normal(2, 3, 7), [0, 2]),
    "volume": (normal(1, 2, 3, 4, 5), [0]),
    "m": (normal(3, 5), [0]),
    "n": (normal(3, 5), [0]),
    "ms": (normal(3, 5), []),
    "u": (np.float32(random.permutation(15).reshape(3, 5) + 1) / 17, [0]),
    "e": (normal(0, 5), [0]),
    "v": (normal(5), [0]),
    "c": (normal(4), []),
    "cp": (abs(normal(4)) + 0.5, []),
    "s": (np.float32([1.5]), []),
    "halves": (np.float32([-2.5, -1.5, -0.5, -0.25, 0, 0.49999997, 0.5, 1.5, 2.5, 2.75]), [0]),
    "odd": (np.float32([np.nan, np.inf, -np.inf, 0, 3]), []),
    "i": (integers(), [0]),
    "j": (integers(), [0]),
    "i32": (np.int32(integers()), [0]),
    "b": (normal(3, 5) > 0, [0]),
    "d": (normal(3, 5) > 0, [0]),
    "k": (np.int32([2]), []),
    "size": (np.int32([9, 11]), []),
    "idx": (np.int64([2, 0, 2, 1]), [0]),
    "rows": (np.int64([2, 0]), [0]),
    "col": (np.int64([[1], [2], [0], [1]]), [0]),
    "pairs": (np.int64([[0, 4], [2, 1], [0, 4], [1, 0]]), []),
    "picks": (np.int64([[4, 0], [1, 2], [3, 1]]), []),
    "w": (normal(6, 4, 3, 3), []),
    "wg": (normal(6, 2, 3, 3), []),
    "wd": (normal(4, 1, 3, 3), []),
    "wt": (normal(4, 3, 3, 3), []),
    "lin": (normal(5, 4), []),
    "grid": (normal(2, 3, 4, 2) + np.float32(0.003), [0]),
    "theta": (normal(2, 2, 3), [0]),
    "boxes": (
        np.float32([[1, 2, 19, 15], [3, 1, 20, 17], [8, 9, 13, 14], [0, 0, 27, 23], [9, 3, 15, 21]]),
        [0],
    ),
    "counts": (np.int32([2, 3]), [0]),
    "wide": (normal(1, 4, 7, 10), [0, 2, 3]),
    "tall": (normal(1, 4, 12, 9), [0, 2, 3]),
    "talls": (normal(1, 4, 12, 9), []),
    "squares": (normal(2, 3, 3) + 4 * np.eye(3, dtype="float32")[[1, 2, 0]], [0]),
    "runs": (np.int64([3, 3, 0, 1, 1, 1, 3, 0, 0]), [0]),
}
TENSORS["ragged"] = TENSORS["boxes"]  # With `counts` as its LoD.
given_attributes = {}  # By the name of an op's first output.


def declared_shape(name):
    array, open_axes = TENSORS[name]
    return [-1 if axis in open_axes else size for axis, size in enumerate(array.shape)]


def op(kind, outputs, **arguments):
    block = framework.default_main_program().current_block()
    tensors = {
        key: each
        for key, each in arguments.items()
        if hasattr((each if isinstance(each, list) else [each])[0], "block")
    }
    attrs = {key: each for key, each in arguments.items() if key not in tensors}
    made = {slot: block.create_var(dtype="float32") for slot in outputs.split()}
    block.append_op(
        type=kind, inputs=tensors, outputs={s.rstrip("-"): v for s, v in made.items()}, attrs=attrs
    )
    given_attributes.update({each.name: attrs for each in made.values()})
    return [each for slot, each in made.items() if not slot.endswith("-")]


def put(tensor, index, value):
    copy = paddle.assign(tensor)
    if VERSION >= "2.6":
        return paddle.static.setitem(copy, index, value)
    copy[index] = value
    return copy


def flat(items):
    if not isinstance(items, (list, tuple)):
        return [] if items is None else [items]
    return [each for item in items for each in flat(item)]


def save_expression(source, folder):
    names = [name for name in TENSORS if re.search(rf"(?<![\w.\"]){name}\b(?!=)", source)]
    scope = {"np": np, "P": paddle, "op": op, "put": put}
    if VERSION < "2":
        scope["L"] = framework.layers
    else:
        scope.update(F=paddle.nn.functional, V=paddle.vision.ops, C=getattr(paddle, "_C_ops", None))
    program = framework.Program()
    with framework.program_guard(program, framework.Program()):
        for name in names:
            dtype = str(TENSORS[name][0].dtype)
            scope[name] = framework.data(name, declared_shape(name), dtype, int(name == "ragged"))
        results = [
            (framework.layers if VERSION < "2" else paddle).assign(each) for each in flat(eval(source, scope))
        ]
        if VERSION < "2.6":  # These releases cannot save a program that has no parameters.
            program = program.clone()
            paddle.fluid.io.prepend_feed_ops(program, names)
            paddle.fluid.io.append_fetch_ops(program, [each.name for each in results])
            program.desc._set_version()
            Path(folder, "model.pdmodel").write_bytes(program.desc.serialize_to_string())
        else:
            feeds = [scope[name] for name in names]
            framework.save_inference_model(f"{folder}/model", feeds, results, executor, program=program)


def save_function(function, folder):
    names = inspect.signature(function).parameters
    spec = [framework.InputSpec(declared_shape(name), str(TENSORS[name][0].dtype), name) for name in names]
    paddle.disable_static()
    try:
        layer = paddle.nn.Layer()  # Paddle 2.0 saves only layers.
        layer.forward = to_static(function, spec)
        paddle.jit.save(layer if VERSION == "2.0" else layer.forward, f"{folder}/model")
    finally:
        paddle.enable_static()


def only_given_attributes(graph):
    proto = (paddle.fluid if VERSION < "2.6" else paddle.base).proto.framework_pb2.ProgramDesc.FromString(
        graph
    )
    for each in proto.blocks[0].ops:
        name = next((name for slot in each.outputs for name in slot.arguments), None)
        for attribute in [a for a in each.attrs if a.name not in given_attributes.get(name, [a.name])]:
            each.attrs.remove(attribute)
    return proto.SerializeToString()


def run_saved(folder):
    """The entries to store for the graph in `folder`."""
    file = next(file for file in Path(folder).iterdir() if file.suffix in (".json", ".pdmodel"))
    if VERSION < "2.6":
        program, names, fetches = paddle.fluid.io.load_inference_model(folder, executor, file.name)
    else:
        program, names, fetches = framework.load_inference_model(f"{folder}/model", executor)
    graph = without_call_stacks(file.read_bytes())
    entries = {file.name: only_given_attributes(graph) if given_attributes else graph}
    feeds = {name: TENSORS[name][0] for name in names}
    if "ragged" in feeds:
        feeds["ragged"] = framework.create_lod_tensor(
            feeds["ragged"], [TENSORS["counts"][0].tolist()], framework.CPUPlace()
        )
    for index, result in enumerate(executor.run(program, feed=feeds, fetch_list=fetches, return_numpy=False)):
        entries[f"{index}"] = np.array(result)
        if VERSION < "2" and result.lod():
            entries[f"{index}.counts"] = np.int32(result.recursive_sequence_lengths()[0])
    return entries


def cases():
    releases = []
    for line in Path(__file__).with_name("op_cases.txt").read_text().splitlines():
        if re.fullmatch(r"\[[\d. ]+\]", line):
            releases = line[1:-1].split()
        elif line and VERSION in releases:
            yield line, save_expression, line
    if VERSION >= "2":
        import control_flow_cases

        for name, function in inspect.getmembers(control_flow_cases, inspect.isfunction):
            yield name, save_function, function


if __name__ == "__main__":
    if VERSION >= "2":
        paddle.enable_static()
    executor = framework.Executor((framework if VERSION < "2" else paddle).CPUPlace())
    stored = {f"tensors/{name}": array for name, (array, _) in TENSORS.items()}
    titles, failures = [], 0
    for title, save, case in cases():
        given_attributes.clear()
        try:
            with tempfile.TemporaryDirectory() as scratch:
                save(case, scratch)
                stored.update({f"{len(titles)}/{key}": entry for key, entry in run_saved(scratch).items()})
            titles.append(title)
        except Exception as error:
            failures += 1
            print(f"Paddle cannot run {title}\n    {' '.join(str(error).split())[-300:]}")
    save_archive(Path(sys.argv[1], f"ops-{VERSION}.npz.xz"), {**stored, "titles": np.array(titles)})
    sys.exit(failures > 0)
