"""Running a function in a process of its own, since Paddle and ONNX Runtime both can crash or hang."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from multiprocessing import Pipe
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_SECONDS_PER_ITEM = 10


def isolated(
    function: Callable[[_Item], _Result], items: Sequence[_Item], *, per_process: int
) -> Iterator[tuple[_Item, _Result | None]]:
    """Yield each item with its result, which is None if the process died or hung on it.

    A forked process takes up to `per_process` items, which bounds what a leak or a stray write can spoil.
    """
    done = 0
    while done < len(items):
        batch = items[done : done + per_process]
        receiver, sender = Pipe(duplex=False)
        if (child := os.fork()) == 0:
            try:
                for item in batch:
                    signal.alarm(_SECONDS_PER_ITEM)
                    result = function(item)
                    signal.alarm(0)
                    sender.send(result)
            finally:
                os._exit(0)
        sender.close()
        for item in batch:
            done += 1
            try:
                yield item, receiver.recv()
            except EOFError:
                yield item, None
                break
        receiver.close()
        os.waitpid(child, 0)
