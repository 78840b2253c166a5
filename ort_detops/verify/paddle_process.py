"""The original model, run by Paddle's predictor."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ort_detops.errors import DetopsError
from ort_detops.verify.tables import Array
from ort_detops.verify.worker import PaddleError, Worker

__all__ = ["Fetch", "Mode", "PaddleError", "PaddleProcess"]

Mode = Literal["plain", "optimised", "onednn"]
Fetch = tuple[Array, list[int] | None]
"""An array, with its rows per image if it has a LoD."""

_SCRIPT = Path(__file__).with_name("paddle_worker.py")


class PaddleProcess:
    """Close it when done. After a failure, the next run starts a new process."""

    def __init__(self, python: str, graph: Path, weights: Path | None) -> None:
        try:
            self._worker = Worker([python, str(_SCRIPT), str(graph), *([str(weights)] if weights else [])])
        except PaddleError as error:
            raise DetopsError(
                f"{python} can't load {graph} with Paddle: {error}\nGive --paddle-python an interpreter "
                "whose paddlepaddle is at least as new as the one that saved the model."
            ) from None
        self.version: str = self._worker.greeting["version"]

    def fetches(self, feeds: Mapping[str, Array], mode: Mode = "plain") -> list[Fetch]:
        """Each fetch, in order."""
        lods = self._run(feeds, [], mode)["lods"]
        return [(np.load(self._output_file(index)), lod) for index, lod in enumerate(lods)]

    def tensors(self, feeds: Mapping[str, Array], names: Sequence[str]) -> dict[str, Path]:
        """The .npy files of those variables that Paddle can give. They last until the next run."""
        given = self._run(feeds, names, "plain")["names"]
        return {name: self._output_file(index) for index, name in enumerate(given)}

    def close(self) -> None:
        self._worker.close()

    def _run(self, feeds: Mapping[str, Array], tensors: Sequence[str], mode: Mode) -> Any:
        for index, array in enumerate(feeds.values()):
            np.save(self._worker.folder / f"in_{index}.npy", array)
        return self._worker.ask(feeds=list(feeds), tensors=list(tensors), mode=mode)

    def _output_file(self, index: int) -> Path:
        return self._worker.folder / f"out_{index}.npy"
