"""Talks to a script that runs Paddle in a process of its own: it may need another Python, and may crash."""

import json
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from ort_detops.errors import DetopsError
from ort_detops.files import scratch_folder

_CAUSE = re.compile(r"^\s*(\w*Error: .*\S)", re.MULTILINE)
_SECONDS_TO_END = 10


class PaddleError(DetopsError):
    """Paddle could not load the model, or run one case."""


class Worker:
    """A script that greets with a line of JSON, and answers each further line with one, or ends.

    Arrays travel in `folder`. Close it when done. After a failure, the next request starts a new process.
    """

    def __init__(self, command: Sequence[str]) -> None:
        self._command, self._cleanup = command, ExitStack()
        self._process: subprocess.Popen[str] | None = None
        self.folder = self._cleanup.enter_context(scratch_folder())
        self._cleanup.callback(self._stop)
        self._log = self.folder / "log"
        try:
            self.greeting: Mapping[str, Any] = self._start()
        except BaseException:
            self.close()
            raise

    def ask(self, **request: object) -> Any:
        if self._process is None:
            self._start()
        assert self._process and self._process.stdin
        with suppress(OSError):  # If it has ended, the pipe is broken, or on Windows an invalid argument.
            print(json.dumps(request), file=self._process.stdin, flush=True)
        return self._reply()

    def close(self) -> None:
        self._cleanup.close()

    def _start(self) -> Any:
        pipe, environment = subprocess.PIPE, {**os.environ, "ORT_DETOPS_FOLDER": str(self.folder)}
        with self._log.open("wb") as log:
            try:
                self._process = subprocess.Popen(
                    self._command, stdin=pipe, stdout=pipe, stderr=log, text=True, env=environment
                )
            except OSError as error:
                raise PaddleError(str(error)) from None
        return self._reply()

    def _reply(self) -> Any:
        assert self._process and self._process.stdout
        line = self._process.stdout.readline()
        if line.startswith("{"):
            return json.loads(line)
        with suppress(subprocess.TimeoutExpired):  # It closes the pipe first, and then says why.
            self._process.wait(_SECONDS_TO_END)
        self._stop()
        text = self._log.read_text(errors="replace").strip()
        last_line = text.rpartition("\n")[2] or "it ended without a message"
        raise PaddleError([last_line, *_CAUSE.findall(text)][-1])

    def _stop(self) -> None:
        if self._process:
            with suppress(OSError), self._process:
                self._process.kill()
            self._process = None
