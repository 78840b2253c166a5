"""The original model, run by Paddle in a process of its own: it may need another Python, and may crash."""

import json
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ort_detops.errors import DetopsError
from ort_detops.verify.tables import Array

_WORKER = Path(__file__).with_name("paddle_worker.py")
_CAUSE = re.compile(r"^\s*(\w*Error: .*\S)", re.MULTILINE)
_SECONDS_TO_END = 10


class PaddleError(DetopsError):
    """Paddle could not load the model, or run one case."""


class PaddleProcess:
    """Close it when done. After a failure, the next run starts a new process."""

    def __init__(self, python: str, graph: Path, weights: Path | None) -> None:
        self._command = [python, str(_WORKER), str(graph), *([str(weights)] if weights else [])]
        self._scratch = tempfile.TemporaryDirectory(prefix="ort-detops-")
        self._log = Path(self._scratch.name, "log")
        self._process: subprocess.Popen[str] | None = None
        try:
            self.version: str = self._ask(None)["version"]
        except (PaddleError, OSError) as error:
            self.close()
            raise DetopsError(
                f"{python} can't load {graph} with Paddle: {error}\nGive --paddle-python an interpreter "
                "whose paddlepaddle is at least as new as the one that saved the model."
            ) from None

    def fetches(self, feeds: Mapping[str, Array]) -> list[tuple[Array, list[int] | None]]:
        """Each fetch in order, with its rows per image if it has a LoD."""
        folder, reply = self._run(feeds, [])
        return [(np.load(folder / f"out_{index}.npy"), lod) for index, lod in enumerate(reply["lods"])]

    def tensors(self, feeds: Mapping[str, Array], names: Sequence[str]) -> dict[str, Path]:
        """The .npy files of those variables that Paddle can give. They last until the next run."""
        folder, reply = self._run(feeds, names)
        return {name: folder / f"out_{index}.npy" for index, name in enumerate(reply["names"])}

    def close(self) -> None:
        self._stop()
        self._scratch.cleanup()

    def _run(self, feeds: Mapping[str, Array], tensors: Sequence[str]) -> tuple[Path, Any]:
        folder = self._log.parent
        if self._process is None:
            self._ask(None)
        for index, array in enumerate(feeds.values()):
            np.save(folder / f"in_{index}.npy", array)
        return folder, self._ask({"folder": str(folder), "feeds": list(feeds), "tensors": list(tensors)})

    def _ask(self, request: object) -> Any:
        """None starts the process, which then tells its version."""
        if request is None:
            with self._log.open("wb") as log:
                pipe = subprocess.PIPE
                self._process = subprocess.Popen(
                    self._command, stdin=pipe, stdout=pipe, stderr=log, text=True
                )
        assert self._process and self._process.stdin and self._process.stdout
        if request is not None:
            with suppress(BrokenPipeError):
                print(json.dumps(request), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        if line.startswith("{"):
            return json.loads(line)
        with suppress(subprocess.TimeoutExpired):  # It closes the pipe first, and then says why.
            self._process.wait(_SECONDS_TO_END)
        self._stop()
        text = self._log.read_text(errors="replace").strip()
        raise PaddleError(
            [text.rpartition("\n")[2] or "it ended without a message", *_CAUSE.findall(text)][-1]
        )

    def _stop(self) -> None:
        if self._process:
            with suppress(BrokenPipeError), self._process:
                self._process.kill()
            self._process = None
