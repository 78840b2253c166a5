"""Records each folder that is named on the command line. Paddle is imported once, and each step is a fork."""

from __future__ import annotations

import gc
import inspect
import json
import os
import re
import shutil
import sys
import time
from functools import partial
from pathlib import Path

import paddle

from . import steps
from .isolation import run_isolated


def last_complaint(folder: Path) -> str:
    """Return why PaddleDetection left without a graph and without raising. It only logs that."""
    complaints = re.findall(r"ERROR: (.*)", (folder / "log.txt").read_text(errors="replace"))
    return str(complaints[-1]) if complaints else "No graph was written"


def record(folder: Path) -> None:
    seconds = json.loads((folder / "job.json").read_text())["seconds"]
    not_saved = run_isolated(partial(steps.save, folder), seconds)
    graphs = [*folder.glob("saved/*/model.json"), *folder.glob("saved/*/model.pdmodel")]
    graphs = [graph for graph in graphs if graph.with_suffix(".pdiparams").exists()]
    result = {"paddle": paddle.__version__, "graph": "", "not_saved": not_saved or last_complaint(folder)}
    if graphs:
        # After 2.8, the export ends in an error as it copies the recipe to a graph that it has written whole.
        for recipe in list(folder.glob("saved/*/infer_cfg.yml")):
            if recipe.parent != graphs[0].parent:
                shutil.copy(recipe, graphs[0].parent)
        error = run_isolated(partial(steps.run, folder, graphs[0]), seconds)
        not_run = {batch: "" if (folder / f"cases/batch{batch}.npz").exists() else error for batch in (1, 2)}
        result.update(graph=str(graphs[0].relative_to(folder)), not_saved="", not_run=not_run)
    (folder / "paddle.part").write_text(json.dumps(result, indent=1))
    (folder / "paddle.part").replace(folder / "paddle.json")


def main() -> None:
    inspect.stack()  # Paddle calls this while it saves, and the first call indexes every module.
    gc.disable()  # A step is short, and collecting would copy all the pages that it shares with this process.
    with os.fdopen(os.dup(1), "w") as progress:
        for folder in map(Path, sys.argv[1:]):
            with (folder / "log.txt").open("w") as log:
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
            start = time.time()
            record(folder)
            print(f"{folder.name}: {time.time() - start:.0f} s", file=progress, flush=True)


main()
