"""Opens the Paddle model that `ort-detops verify` compares an export with."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import onnx

from ort_detops.errors import DetopsError
from ort_detops.photos.feeding import takes_photos
from ort_detops.photos.preprocessing import Feed
from ort_detops.recipe import Recipe
from ort_detops.verify.original import Original
from ort_detops.verify.paddle_process import PaddleProcess
from ort_detops.verify.pipeline import Pipeline
from ort_detops.verify.splitting import PaddleForm
from ort_detops.verify.tracing import PaddleOp

from .config import read_recipe
from .errors import ModelFileError
from .export import export_paddle
from .liveness import prune
from .program import Program, walk
from .readers import read_program
from .readers.locate import located, shown_path, weights_candidates


@contextmanager
def opened_original(
    path: str | os.PathLike[str],
    inputs: Sequence[Feed],
    python: str,
    pipeline: str | None = None,
    *,
    is_split: bool = False,
) -> Iterator[Original]:
    """Yield the model at `path`, which is found as `export_paddle` finds it, to be run by `python`'s Paddle.

    `inputs` are those of the export. `pipeline` is the word paddlex, or a path to PaddleDetection.
    `is_split` says that the export has `--outputs split`.
    """
    with located(path) as graph, ExitStack() as workers:
        program = prune(read_program(graph))
        feeds = list(_feeds(program))
        ours, theirs = (", ".join(sorted(feed.name for feed in side)) for side in (inputs, feeds))
        if ours != theirs and not takes_photos(inputs):
            raise DetopsError(
                f"the model was not exported from {shown_path(graph, path)}: it takes {ours}, but Paddle's "
                f"takes {theirs}"
            )
        weights = next(filter(Path.is_file, weights_candidates(graph)), None)
        framework = None
        if pipeline:
            framework = workers.enter_context(closing(Pipeline(python, graph.parent, pipeline)))
        yield Original(
            process=workers.enter_context(closing(PaddleProcess(python, graph, weights))),
            feeds=feeds,
            ops=[PaddleOp(op.type.removeprefix("pd_op."), op.reads, op.writes) for op in program.ops],
            is_quantised=any("quantize" in op.type for op in walk(program.ops)),
            recipe=_configured_recipe(graph.parent),
            pipeline=framework,
            unsplit=_paddle_form(graph) if is_split else None,
        )


def _paddle_form(graph: Path) -> PaddleForm:
    """Export the model again, to learn what Paddle's own outputs hold."""
    model = export_paddle(graph, recipe=_configured_recipe(graph.parent) or Recipe(), fuse=False)
    recipe = Recipe.load(model)
    if recipe is None or recipe.outputs is None:
        raise DetopsError(f"the model was not exported from {graph}, whose outputs hold no detections")
    empty = {}
    for output in model.graph.output:
        tensor = output.type.tensor_type
        shape = (0, *(size.dim_value for size in tensor.shape.dim[1:]))
        empty[output.name] = np.zeros(shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    return PaddleForm(empty, recipe.outputs)


def _feeds(program: Program) -> Iterator[Feed]:
    """The inputs that an export of the program has."""
    for name in program.feeds:
        variable = program.variables.get(name)
        if variable is None or variable.dtype is None:
            raise ModelFileError(f"The feed {name!r} is not a tensor of a supported type.")
        yield Feed(name, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(variable.dtype)), variable.shape or ())
        if variable.has_lod:
            yield Feed(f"{name}.counts", onnx.TensorProto.INT32, [None])


def _configured_recipe(folder: Path) -> Recipe | None:
    with suppress(DetopsError):  # `export --no-config` is the way round a damaged config file.
        return read_recipe(folder)
    return None
