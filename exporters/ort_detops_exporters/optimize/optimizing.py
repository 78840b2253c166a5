"""Give our kernels to a detector that is already ONNX."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import onnx

from ort_detops.compatibility import check_ops_are_known
from ort_detops.errors import DetopsError
from ort_detops.files import replacing
from ort_detops.graph import Graph
from ort_detops.outputs import Outputs, describe_graph
from ort_detops.providers import Provider
from ort_detops.recipe import Recipe
from ort_detops.running import RunError
from ort_detops.session import Device
from ort_detops.verify import Comparison, compare

from ..folding import Array
from ..rewrites import FUSIONS, STANDARD_OPS, find_target
from ..rewrites.matching import kind
from ..rewrites.rule import RuleOutcome, apply
from ..saving import data_file, write_model
from . import onnx_files
from .feeds import make_feeds
from .trial import try_model
from .yolo import Head, YoloNms, append_nms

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


@dataclass(frozen=True)
class Optimization:
    outcomes: tuple[RuleOutcome, ...]
    check: Check | None = None
    """None if nothing changed, or no check was wanted."""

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
) -> Optimization:
    """Write the model at `source` to `destination`, with `ai.detops` ops in place of slower ones.

    With "standard" as the `target` it goes the other way: standard ops take the place of all `ai.detops` ops.
    With "cpu", convolutions are replaced too, by faster ones that only the CPU has.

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
    g = onnx_files.graph_of(model, source)
    is_too_new = g.opset > _LAST_POOLING_OPSET and any(kind(node) in _POOLING for node in g.body.all_nodes())
    outcomes, head = apply(g, [*STANDARD_OPS, *FUSIONS] if goal.has_library else []), None
    if add_nms:
        head, outcome = append_nms(g, add_nms)
        outcomes.append(outcome)
    # The nodes that tell what the outputs hold are among those that a target replaces.
    described = describe_graph(g.body) if goal.rules and not head else None
    result = Optimization((*outcomes, *goal.convert(g)))
    with replacing(destination) as scratch:
        if result.changed:
            model = _with_interface(g, model)
        if head:
            head.describe(model)
        elif described and result.changed:
            _describe(model, described)
        write_model(model, scratch, external=bool(data_files))
        if check and result.changed:
            feeds = make_feeds(g.body, {} if inputs is None else inputs, shapes or {})
            recipe = Recipe.load(model)
            del g, model  # Leave their memory to the runtime.
            with ExitStack() as stack:
                old = source
                if is_too_new:
                    old = stack.enter_context(onnx_files.in_opset(old, _LAST_POOLING_OPSET))
                if head and head.is_narrow:
                    old = stack.enter_context(onnx_files.widened(old, head.name))
                result = replace(result, check=_checked(old, scratch, feeds, head, recipe, device, threads))
    return result


def _describe(model: onnx.ModelProto, outputs: Outputs) -> None:
    """Say in the model's recipe what its outputs hold, unless it says so already."""
    recipe = Recipe.load(model) or Recipe()
    if recipe.outputs is None:
        recipe.describing(outputs).store(model)


def _with_interface(g: Graph, old: onnx.ModelProto) -> onnx.ModelProto:
    """Inputs and outputs stay just as they were declared, whatever shape inference made of them."""
    new = g.model()
    declared = {value.name: value for value in (*old.graph.input, *old.graph.output)}
    for value in (*new.graph.input, *new.graph.output):
        value.CopyFrom(declared.get(value.name, value))
    return new


def _checked(
    old: Path,
    new: Path,
    feeds: Mapping[str, Array],
    head: Head | None,
    recipe: Recipe | None,
    device: Device,
    threads: int | None,
) -> Check:
    shapes = {name: array.shape for name, array in feeds.items()}
    try:
        expected, before = try_model(old, feeds, device, threads)
    except RunError as error:
        listed = ", ".join(f"{name} {list(shape)}" for name, shape in shapes.items())
        raise DetopsError(
            f"{old.name} does not run on {listed or 'no inputs'}, so nothing was written. Give inputs that "
            f"suit it with --input or --shape, or skip the check with --no-check. ONNX Runtime says: {error}"
        ) from None
    expected = head.expected(expected) if head else expected
    try:
        got, after = try_model(new, feeds, device, threads)
    except RunError as error:
        raise DetopsError(f"The new model does not run, so it was not written: {error}") from None
    comparison = compare(got, expected, description=recipe.outputs if recipe else None)
    if comparison.problems:
        raise DetopsError(f"The new model's answers differ, so it was not written: {comparison}")
    return Check(shapes, comparison, any(array.size == 0 for array in expected.values()), before, after)
