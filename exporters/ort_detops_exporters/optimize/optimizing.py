"""Give our kernels to a detector that is already ONNX."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import onnx_ir as ir

from ort_detops.compatibility import check_ops_are_known
from ort_detops.errors import DetopsError
from ort_detops.files import replacing
from ort_detops.graph import Graph
from ort_detops.outputs import Outputs, OutputsError, RawHead
from ort_detops.outputs.finishing import finished
from ort_detops.outputs.inference.readings import objection
from ort_detops.providers import Provider
from ort_detops.recipe import Recipe
from ort_detops.running import RunError
from ort_detops.session import Device
from ort_detops.verify import Comparison, compare

from ..errors import UnsupportedError
from ..folding import Array
from ..rewrites import FUSIONS, STANDARD_OPS, find_target
from ..rewrites.matching import kind
from ..rewrites.rule import RuleOutcome, apply
from ..saving import data_file, write_model
from . import onnx_files
from .feeds import make_feeds
from .importing import about_unloadable, imported
from .recipes import caveats, known_recipe, with_outputs
from .trial import try_model
from .ultralytics import Ultralytics
from .yolo import YoloNms, append_nms, find_head, image_of, image_size, own_suppressor

_Arrays = Mapping[str, Array]
_Run = Callable[[Path, _Arrays], tuple[dict[str, Array], float]]
_POOLING = ("MaxRoiPool", "RoiAlign")
_LAST_POOLING_OPSET = 21  # The next adds only bfloat16 to them, but ONNX Runtime has no kernel for it.


@dataclass(frozen=True)
class Check:
    """What came of running both models."""

    shapes: dict[str, tuple[int, ...]]
    """Of the inputs."""
    comparison: Comparison
    has_empty_output: bool
    """As when nothing was detected. The comparison then shows little."""
    seconds_before: float
    seconds_after: float
    ran_original: bool = True
    """False if ONNX Runtime lacks its ops. In its place ran a copy in which only those were replaced."""


@dataclass(frozen=True)
class Optimization:
    outcomes: tuple[RuleOutcome, ...]
    check: Check | None = None
    """None if nothing changed, or no check was wanted."""
    recipe: Recipe | None = None
    """The one that was stored, if it is new or has changed."""
    notes: tuple[str, ...] = ()

    @property
    def changed(self) -> bool:
        return any(outcome.reason is None for outcome in self.outcomes)


def optimize_onnx(
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    *,
    add_nms: YoloNms | None = None,
    inputs: Mapping[str, Array] | Array | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    check: bool = True,
    device: Device = "cpu",
    threads: int | None = None,
    target: str = "default",
    recipe: Recipe | None = None,
) -> Optimization:
    """Write the model at `source` to `destination`, with `ai.detops` ops in place of slower ones.

    With "standard" as the `target` it goes the other way: standard ops take the place of all `ai.detops` ops.
    With "cpu", convolutions are replaced too, by faster ones that only the CPU has.

    The ops of TensorRT, mmdeploy and mmcv are replaced too. Any other that ONNX Runtime lacks raises
    UnsupportedError or, without `check`, is named in a note.

    `recipe` has the pre-processing and labels to store; by default, those that came with the model. What the
    outputs hold is added to it.

    To check it, both models run on `inputs`: arrays by name, or one array for the first input. The others are
    generated, in `shapes` if they are named there. If the answers differ, this raises DetopsError and writes
    nothing.
    """
    source, destination, goal = Path(source), Path(destination), find_target(target)
    if target == "cpu" and Provider.of(device).uses_cuda:
        raise DetopsError(
            f"The target 'cpu' makes a model that runs only on the CPU, so the device can't be '{device}'."
        )
    model, data_files = onnx_files.load(source)
    written = {path.resolve() for path in (destination, data_file(destination))}
    if clash := next((path for path in (source, *data_files) if path.resolve() in written), None):
        raise DetopsError(f"Writing {destination} would overwrite {clash}, which is part of the input.")

    if not goal.has_library:
        check_ops_are_known(model)  # An expansion would pass over an attribute from a later release.
    stored, recipe = Recipe.load(model), recipe or known_recipe(model)
    stated = Ultralytics.of(model)
    g, imports = imported(model, source)
    is_imported = any(outcome.reason is None for outcome in imports)
    loadable = onnx_files.with_interface(g, model) if is_imported else model
    notes = about_unloadable(loadable, imports, check)
    feeds = partial(make_feeds, g.body, {} if inputs is None else inputs, shapes or {})
    with replacing(destination) as scratch, ExitStack() as stack:
        old = stack.enter_context(onnx_files.temporary(loadable, source.name)) if is_imported else source
        if g.opset > _LAST_POOLING_OPSET and any(kind(node) in _POOLING for node in g.body.all_nodes()):
            old = stack.enter_context(onnx_files.in_opset(old, _LAST_POOLING_OPSET))
        outcomes = [*imports, *onnx_files.with_constant_weights(g)]
        outcomes += apply(g, [*STANDARD_OPS, *FUSIONS] if goal.has_library else [])

        def head_for(nms: YoloNms) -> RawHead:
            run = _sample(old, feeds, device, threads) if inputs is not None or image_of(g.body) else ({}, {})
            return find_head(
                g, nms, stated, *run, label_count=len(recipe.labels) if recipe else 0, check=check
            )

        head, outcome = _chosen_head(g, add_nms, head_for) if add_nms else (None, None)
        narrow = [name for name in head.names if g.value(name).dtype == ir.DataType.FLOAT16] if head else []
        if head and add_nms:
            recipe = (recipe or Recipe()).describing(append_nms(g, head, padded=add_nms.padded))
        elif recipe != stored or goal.rules:
            # The nodes that tell what the outputs hold are among those that a target replaces.
            recipe, note = with_outputs(g, recipe, stated, head_for)
            notes += note
        notes += caveats(model, recipe)
        result = Optimization((*outcomes, *filter(None, [outcome]), *goal.convert(g)), notes=tuple(notes))
        if result.changed:
            model = onnx_files.with_interface(g, model)
        if recipe and recipe != stored and (result.changed or recipe.steps is not None or recipe.labels):
            recipe.store(model)
            result = replace(result, recipe=recipe)
        write_model(model, scratch, external=bool(data_files))
        if check and result.changed:
            arrays = feeds()
            finish = partial(_finished, head, image_size(g.body, arrays)) if head else None
            del g, model, loadable, feeds  # Leave their memory to the runtime.
            if narrow:
                old = stack.enter_context(onnx_files.widened(old, *narrow))
            run = partial(try_model, device=device, threads=threads)
            found = _checked(old, scratch, arrays, finish, recipe.outputs if recipe else None, run)
            result = replace(result, check=replace(found, ran_original=not is_imported))
    return result


def _sample(
    model: Path, feeds: Callable[[], _Arrays], device: Device, threads: int | None
) -> tuple[_Arrays, _Arrays]:
    """The inputs and outputs of one run. Empty if it fails: the check then says why."""
    with suppress(DetopsError):
        arrays = feeds()
        return arrays, try_model(model, arrays, device, threads, timed=False)[0]
    return {}, {}


def _chosen_head(
    g: Graph, nms: YoloNms, head_for: Callable[[YoloNms], RawHead]
) -> tuple[RawHead | None, RuleOutcome]:
    does = "head -> decoding, ai.detops.MulticlassNms"
    if earlier := own_suppressor(g):
        return None, RuleOutcome(f"raw {does}", str(earlier.name), "the model has NMS already")
    try:
        head = head_for(nms)
    except OutputsError as error:
        raise UnsupportedError(str(error)) from None
    return head, RuleOutcome(f"{head.layout} {does}", head.names[0])


def _finished(head: RawHead, input_size: tuple[int, int] | None, outputs: _Arrays) -> dict[str, Array]:
    """What the new model should return, given what the old one did."""
    if reason := objection(head, outputs[head.names[0]]):
        raise UnsupportedError(f"{head.names[0]!r} is not a plain {head.layout} detection head: {reason}.")
    arrays, _ = finished(outputs, head, input_size or (0, 0))
    return {name: array for name, array in arrays.items() if name not in head.names}


def _checked(
    old: Path,
    new: Path,
    feeds: _Arrays,
    finish: Callable[[_Arrays], dict[str, Array]] | None,
    description: Outputs | None,
    run: _Run,
) -> Check:
    shapes = {name: array.shape for name, array in feeds.items()}
    try:
        expected, before = run(old, feeds)
    except RunError as error:
        listed = ", ".join(f"{name} {list(shape)}" for name, shape in shapes.items())
        raise DetopsError(
            f"{old.name} does not run on {listed or 'no inputs'}, so nothing was written. Give inputs that "
            f"suit it with --input or --shape, or skip the check with --no-check. ONNX Runtime says: {error}"
        ) from None
    expected = finish(expected) if finish else expected
    try:
        got, after = run(new, feeds)
    except RunError as error:
        raise DetopsError(f"The new model does not run, so it was not written: {error}") from None
    comparison = compare(got, expected, description=description)
    if comparison.problems:
        raise DetopsError(f"The new model's answers differ, so it was not written: {comparison}")
    return Check(shapes, comparison, any(array.size == 0 for array in expected.values()), before, after)
