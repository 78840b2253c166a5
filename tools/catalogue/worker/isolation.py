"""Runs a step in a forked process, so that a crash or a hang of Paddle costs that step alone."""

from __future__ import annotations

import os
import re
import signal
import sys
import tempfile
import traceback
from typing import Callable  # noqa: UP035 (Python 3.7)

# Paddle wraps a cause in pages of call stacks. It starts like "ValueError: ..." or "(InvalidArgument) ...".
CAUSE = re.compile(
    r"^\s*((?:\w*(?:Error|Exception)\b:?|\([A-Z]\w+\)) +(?!In (?:user|transformed) code)\S.*)", re.M
)


def describe(error: BaseException) -> str:
    text = f"{type(error).__name__}: {error}"
    causes = CAUSE.findall(text)
    return str(causes[-1] if causes else text.strip().splitlines()[0])


def run_isolated(step: Callable[[], None], seconds: int) -> str:
    """Return why the step failed, or "" if it did not."""
    sys.stdout.flush()
    with tempfile.TemporaryFile(buffering=0) as reason:
        child = os.fork()
        if child == 0:
            status = 0
            try:
                signal.alarm(seconds)
                step()
            except BaseException as error:
                status = 1
                traceback.print_exc()
                reason.write(describe(error).encode())
            finally:
                sys.stdout.flush()
                os._exit(status)
        _, status = os.waitpid(child, 0)
        if os.WIFSIGNALED(status):
            ended_by = signal.Signals(os.WTERMSIG(status))
            return (
                f"No end after {seconds} s" if ended_by == signal.SIGALRM else f"Crashed with {ended_by.name}"
            )
        reason.seek(0)
        return reason.read().decode() or (f"Exited with {os.WEXITSTATUS(status)}" if status else "")
