"""Draw programs, save them as inference models and run those. This runs in Paddle's environment.

usage: python -m tools.differential.record FILE FIRST_SEED COUNT [RECIPE...]
"""

from __future__ import annotations

import importlib.util
import itertools
import os
import shutil
import sys
import tempfile
import textwrap
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import paddle
import paddle.inference

from tools.call_stacks import without_call_stacks

from . import vocabulary
from .cases import Array, Case, difference, save_cases
from .drawing import RECIPES
from .isolation import isolated
from .programs import DrawnProgram, draw_program, flat

_SEEDS_PER_PROCESS = 50


def record(names: list[str], seed: int) -> Case | None:
    """None if Paddle cannot save or run the program of this seed."""
    try:
        paddle.disable_static()
        program = draw_program(f"{paddle.__version__} {seed}", names)
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            _save(program, folder)
            feeds, results = _run(program, folder)
            files = {
                file.name: file.read_bytes() for file in folder.glob("model.*") if file.suffix != ".info"
            }
    except Exception:
        return None
    if any(each.dtype == object for each in results):  # Paddle left a fetch unwritten.
        return None
    graph = "model.json" if vocabulary.IS_PIR else "model.pdmodel"
    files[graph] = without_call_stacks(files[graph])
    is_steady = program.results is None or not difference(results, program.results)
    return Case(program.source, files, feeds, results, is_steady)


def _as_function(program: DrawnProgram, feeds: list[str], folder: Path) -> Any:
    """The program as a function of its feeds. It is in a file, because Paddle reads a function's source."""
    constants = [f"{name} = P.assign(CONSTANTS[{name!r}])" for name in program.inputs if name not in feeds]
    body = "\n".join(
        [*constants, *program.steps, f"return [P.assign(each) for each in flat({program.result_name})]"]
    )
    file = folder / f"program_{folder.name}.py"
    file.write_text(f"def program({', '.join(feeds)}):\n{textwrap.indent(body, '    ')}\n")
    spec = importlib.util.spec_from_file_location(file.stem, file)
    assert spec and spec.loader
    module = sys.modules[file.stem] = importlib.util.module_from_spec(spec)
    vars(module).update({name: getattr(vocabulary, name) for name in vocabulary.__all__}, flat=flat)
    vars(module)["CONSTANTS"] = {name: each.array for name, each in program.inputs.items()}
    spec.loader.exec_module(module)
    return module.program


def _save(program: DrawnProgram, folder: Path) -> None:
    fed = {
        name: (each.declared, each.array.dtype.name)
        for name, each in program.inputs.items()
        if each.declared is not None
    }
    function = _as_function(program, list(fed), folder)
    if any("\n" in step for step in program.steps):  # Only the slower way converts branches and loops.
        specs = [paddle.static.InputSpec(shape, dtype, name) for name, (shape, dtype) in fed.items()]
        paddle.jit.save(paddle.jit.to_static(function, specs, full_graph=True), str(folder / "model"))
        return
    paddle.enable_static()
    main = paddle.static.Program()
    with paddle.static.program_guard(main, paddle.static.Program()):
        feeds = [paddle.static.data(name, shape, dtype) for name, (shape, dtype) in fed.items()]
        executor = paddle.static.Executor(paddle.CPUPlace())
        paddle.static.save_inference_model(
            str(folder / "model"), feeds, function(*feeds), executor, program=main
        )


def _run(program: DrawnProgram, folder: Path) -> tuple[dict[str, Array], list[Array]]:
    """The feeds and the results. Paddle 3's predictor fails on some graphs that its executor runs."""
    try:
        return _predict(program, folder)
    except Exception:
        paddle.enable_static()
        executor = paddle.static.Executor(paddle.CPUPlace())
        loaded, names, fetches = paddle.static.load_inference_model(str(folder / "model"), executor)
        feeds = {name: program.inputs[name].array for name in names}
        return feeds, [np.array(each) for each in executor.run(loaded, feeds, fetches)]


def _predict(program: DrawnProgram, folder: Path) -> tuple[dict[str, Array], list[Array]]:
    if vocabulary.IS_PIR:
        config = paddle.inference.Config(str(folder / "model.json"), str(folder / "model.pdiparams"))
    else:  # Only in this layout may a model have no weights file.
        shutil.copy(folder / "model.pdmodel", folder / "__model__")
        config = paddle.inference.Config(str(folder))
    config.disable_mkldnn()
    config.disable_glog_info()
    config.switch_ir_optim(False)
    predictor = paddle.inference.create_predictor(config)
    feeds = {name: program.inputs[name].array for name in predictor.get_input_names()}
    for name, array in feeds.items():
        predictor.get_input_handle(name).copy_from_cpu(array)
    predictor.run()
    outputs = map(predictor.get_output_handle, predictor.get_output_names())
    return feeds, [np.array(each.copy_to_cpu()) for each in outputs]


def main(file: str, first_seed: str, count: str, *names: str) -> None:
    warnings.simplefilter("ignore")
    if unknown := set(names) - RECIPES.keys():
        sys.exit(f"There is no recipe {unknown.pop()}. There are: {' '.join(RECIPES)}")
    paddle.disable_signal_handler()  # Its report of a crash can hang.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Its C++ logs each refusal.
    record(["unary"], 0)  # What Paddle sets up on first use is then inherited by each forked process.
    cases: dict[str, Case] = {}
    for start in itertools.count(int(first_seed), _SEEDS_PER_PROCESS):
        seeds = range(start, start + _SEEDS_PER_PROCESS)
        outcomes = isolated(partial(record, [*(names or RECIPES)]), seeds, per_process=len(seeds))
        found = {f"{paddle.__version__} {seed}": case for seed, case in outcomes if case}
        if not found:
            sys.exit(f"Paddle could not run any of the programs from seed {start} to {seeds[-1]}.")
        cases |= found
        if len(cases) >= int(count):
            return save_cases(Path(file), dict(itertools.islice(cases.items(), int(count))))
    return None


if __name__ == "__main__":
    main(*sys.argv[1:])
