"""Turns Ctrl-C, SIGTERM and a lost terminal into one exception, which waits for writes to finish."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

# Windows has no SIGHUP, and sends SIGBREAK for Ctrl-Break and for a console that closes.
_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]
# `timeout` and impatient users signal twice, and the second must not cut the clean-up short.
_SECONDS_TO_CLEAN_UP = 5.0


@dataclass
class StopRequest:
    """The signal that asked the program to stop, if one did."""

    received: signal.Signals | None = None
    raised_at: float | None = None
    is_waiting: bool = False


class _Writes(threading.local):
    """How many `uninterrupted` blocks a thread is in. Signal handlers run in the main thread."""

    depth = 0


_request, _writes = StopRequest(), _Writes()


@contextmanager
def stopping_on_signals() -> Iterator[StopRequest]:
    """Make each of the signals raise KeyboardInterrupt, so that `with` blocks and `finally` clauses run."""
    global _request
    _request = StopRequest()
    with handlers_restored():
        for number in _SIGNALS if _is_main_thread() else []:
            if signal.getsignal(number) != signal.SIG_IGN:  # As `nohup` sets it.
                signal.signal(number, _on_signal)
        yield _request


@contextmanager
def handlers_restored() -> Iterator[None]:
    """Undo what the block does to the handlers of the signals."""
    handlers = {number: signal.getsignal(number) for number in _SIGNALS if _is_main_thread()}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            if handler is not None:
                signal.signal(number, handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold a stop back until the block ends."""
    _writes.depth += 1
    try:
        yield
    finally:
        _writes.depth -= 1
        if _is_main_thread():
            _raise_if_due()


def _on_signal(number: int, _: object) -> None:
    if _request.raised_at is None or time.monotonic() - _request.raised_at > _SECONDS_TO_CLEAN_UP:
        _request.received, _request.is_waiting = signal.Signals(number), True
        _raise_if_due()


def _raise_if_due() -> None:
    if _request.is_waiting and not _writes.depth:
        _request.raised_at, _request.is_waiting = time.monotonic(), False
        raise KeyboardInterrupt


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
