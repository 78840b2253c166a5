"""Finds the first tensor in which a model departs from Paddle. Exported values keep Paddle's names."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

from ort_detops.running import run_by_name
from ort_detops.session import Device, open_session
from ort_detops.verify.comparing import Tolerance, differences
from ort_detops.verify.paddle_process import PaddleProcess
from ort_detops.verify.report import Divergence
from ort_detops.verify.tables import Array

# Tighter than for outputs: a small error early on can move a box by pixels. Rounding stays well below it.
_ROUNDING = Tolerance(values=2e-4)
_MERGED_SHOWN = 8


class PaddleOp(NamedTuple):
    type: str
    reads: Sequence[str]
    writes: Sequence[str]


def first_difference(
    model: Path,
    device: Device,
    inputs: Mapping[str, Array],
    paddle: PaddleProcess,
    paddle_feeds: Mapping[str, Array],
    ops: Sequence[PaddleOp],
) -> Divergence | None:
    """`ops` are those of Paddle's main block, in order."""
    places = {name: place for place, op in enumerate(ops) for name in op.writes}  # The last write counts.
    ours = _all_tensors(model, device, inputs, places)
    theirs = paddle.tensors(paddle_feeds, sorted(ours.keys() & places.keys(), key=places.__getitem__))
    for name, file in theirs.items():
        if problem := _problem(ours[name], np.load(file)):
            writers = {variable: ops[place] for variable, place in places.items()}
            return Divergence(name, _describe(name, writers, theirs), problem)
    return None


def _all_tensors(
    path: Path, device: Device, inputs: Mapping[str, Array], names: Collection[str]
) -> dict[str, Array]:
    import onnxruntime

    model = onnx.load(path, format="protobuf", load_external_data=False)
    inner = {name for node in model.graph.node for name in node.output if name in names}
    for name in sorted(inner - {output.name for output in model.graph.output}):
        model.graph.output.add(name=name)
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(path.parent))
    return run_by_name(open_session(model, device=device, options=options), inputs)


def _problem(ours: Array, theirs: Array) -> str | None:
    if ours.size == 0 and (theirs.size == 0 or theirs.tolist() in ([-1], [[-1]])):
        return None
    if ours.size == theirs.size and ours.ndim != theirs.ndim:  # Paddle's versions differ in ranks.
        ours = ours.reshape(theirs.shape)
    if ours.dtype.kind != "f" or theirs.dtype.kind != "f" or ours.shape != theirs.shape:
        return differences(ours.astype(theirs.dtype), theirs, _ROUNDING)[0]
    largest = float(np.abs(theirs[np.isfinite(theirs)]).max(initial=0))
    errors = np.abs(np.nan_to_num(ours, posinf=0, neginf=0) - np.nan_to_num(theirs, posinf=0, neginf=0))
    wrong = (errors > _ROUNDING.values * largest) | (np.isfinite(ours) != np.isfinite(theirs))
    if not wrong.any() or _same_rows(ours, theirs, _ROUNDING.values * largest):
        return None
    return f"differs in {wrong.sum():,} of {wrong.size:,} values, by up to {errors.max():.3g}"


def _same_rows(ours: Array, theirs: Array, limit: float) -> bool:
    """Rounding reorders boxes of nearly equal score, and with them the rows of all that follows."""
    if ours.ndim == 0 or len(ours) <= 2:  # Such rows are images.
        return False
    direction = np.random.default_rng(0).standard_normal(ours[0].size, np.float32)
    direction /= np.linalg.norm(direction)
    mine, other = (np.sort(x.reshape(len(x), -1) @ direction) for x in (ours, theirs))
    return bool((np.abs(mine - other) <= limit).all())


def _describe(name: str, writers: Mapping[str, PaddleOp], compared: Collection[str]) -> str:
    """The op that writes `name`, and those before it whose results the export has merged away."""
    hidden, waiting = {name: None}, [name]
    while waiting:
        for read in writers[waiting.pop(0)].reads:
            if read in writers and read not in compared and read not in hidden:
                hidden[read] = None
                waiting.append(read)
    own, *merged = dict.fromkeys(writers[each].type for each in hidden)
    return f"{own} (merged with {', '.join(merged[:_MERGED_SHOWN])})" if merged else own
