"""The Paddle model that a file was exported from, answering in the export's conventions."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import onnx

from ort_detops.outputs import MalformedOutputsError, Outputs, geometry_of, read_table
from ort_detops.photos.decoding import Frame, in_photo_pixels
from ort_detops.photos.preprocessing import Feed
from ort_detops.recipe import Recipe
from ort_detops.verify.comparing import without_markers
from ort_detops.verify.paddle_process import Fetch, Mode, PaddleError, PaddleProcess
from ort_detops.verify.pipeline import Pipeline
from ort_detops.verify.splitting import PaddleForm, split
from ort_detops.verify.spread import Run
from ort_detops.verify.tables import Array, find_layout
from ort_detops.verify.tracing import PaddleOp

_MODES: dict[str, Mode] = {"with its optimiser on": "optimised", "with oneDNN": "onednn"}
# Paddle's modes often share their kernels, and then say nothing of what other rounding would do. Noise of a
# hundredth of a grey level does.
_NOISY_RUNS, _NOISE = 5, 1e-4


@dataclass(frozen=True)
class Original:
    """The Paddle model that a file was exported from."""

    process: PaddleProcess
    feeds: Sequence[Feed]
    ops: Sequence[PaddleOp]
    is_quantised: bool = False
    recipe: Recipe | None = None
    """What its config file says, whatever flags the export was given."""
    pipeline: Pipeline | None = None
    unsplit: PaddleForm | None = None
    """How to read its fetches, if the export has `--outputs split`."""

    @property
    def engines(self) -> str:
        """What runs it, such as "Paddle 3.3.1 and PaddleX 3.7.2"."""
        paddle = f"Paddle {self.process.version}"
        return f"{paddle} and {self.pipeline.name}" if self.pipeline else paddle

    def outputs(self, feeds: Run, like: Run, frame: Frame | None, mode: Mode = "plain") -> dict[str, Array]:
        """Paddle's fetches, named and ordered as the outputs in `like`. Raises PaddleError if it can't run.

        With a `frame`, the boxes are moved to the photo's pixels, as an export that takes photos gives them.
        """
        fetches = self.process.fetches(self._typed(feeds), mode)
        if self.unsplit:
            outputs = _as_outputs(fetches, self.unsplit.like(len(like["counts"])))
            if frame:
                _move_to_photo(outputs, self.unsplit.description, frame)
            return split(outputs, self.unsplit.description, like)
        if len(fetches) > len(like):
            raise MalformedOutputsError(f"the model has {len(like)} outputs, but Paddle's has {len(fetches)}")
        outputs = _as_outputs(fetches, like)
        if frame:
            _move_to_photo(outputs, self.recipe.outputs if self.recipe else None, frame)
        return outputs

    def other_runs(self, feeds: Run, like: Run, frame: Frame | None) -> dict[str, Run]:
        """Paddle's answers under other rounding, each by a phrase for it. Runs that fail are left out."""
        runs: dict[str, Run] = {}
        trials: list[tuple[str, Run, Mode]] = [(name, feeds, mode) for name, mode in _MODES.items()]
        trials += [
            (f"with faint noise, seed {seed}", _with_noise(feeds, seed), "plain")
            for seed in range(_NOISY_RUNS)
        ]
        for name, inputs, mode in trials:
            with suppress(PaddleError):
                runs[name] = self.outputs(inputs, like, frame, mode)
        return runs

    def _typed(self, feeds: Run) -> dict[str, Array]:
        """A float16 copy's inputs go to Paddle as it declares them."""
        types = {feed.name: onnx.helper.tensor_dtype_to_np_dtype(feed.element_type) for feed in self.feeds}
        return {
            name: array.astype(types[name]) if array.dtype == np.float16 else array
            for name, array in feeds.items()
        }


def _with_noise(feeds: Run, seed: int) -> dict[str, Array]:
    random, noisy = np.random.default_rng(seed), dict(feeds)
    for name, array in feeds.items():
        if array.ndim == 4 and array.dtype.kind == "f":
            noisy[name] = array * (1 + _NOISE * random.standard_normal(array.shape, np.float32))
    return noisy


def _as_outputs(fetches: Sequence[Fetch], like: Run) -> dict[str, Array]:
    outputs = {}
    for name, (array, lod) in zip(like, fetches, strict=False):
        # Paddle gives an empty result any rank and type, and a LoD that counts one row.
        outputs[name] = array if array.size else np.zeros((0, *like[name].shape[1:]), like[name].dtype)
        if (counts := f"{name}.counts") in like and lod is not None:
            outputs[counts] = np.array(lod, np.int32) if array.size else np.zeros_like(like[counts])
    outputs = without_markers(outputs, like)
    return {name: outputs[name] for name in like if name in outputs}


def _move_to_photo(outputs: dict[str, Array], declared: Outputs | None, frame: Frame) -> None:
    layout = find_layout(outputs, declared)
    if layout is None or layout.description is None:
        return
    geometry = geometry_of(layout.description)
    points = in_photo_pixels(read_table(outputs, layout.description), frame)
    columns = [(geometry.columns or ()).index(name) for name in geometry.coordinates]
    if columns:
        outputs[geometry.name][:, columns] = points.reshape(len(points), len(columns))
