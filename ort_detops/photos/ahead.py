"""Makes the next items in a thread while the caller works on this one."""

import threading
from collections.abc import Generator
from contextlib import closing
from queue import SimpleQueue
from typing import TypeVar

_Item = TypeVar("_Item")
_AHEAD = 2  # Enough to even out photos of different sizes. Each may take hundreds of megabytes.


def read_ahead(items: Generator[_Item, None, None]) -> Generator[_Item, None, None]:
    """The same items, and the same exception after them.

    Closing this does not wait for the thread, which a file on a lost network share can block for ever.
    """
    ready: SimpleQueue[tuple[_Item] | BaseException | None] = SimpleQueue()
    room, closed = threading.Semaphore(_AHEAD - 1), threading.Event()

    def produce() -> None:
        try:
            with closing(items):
                for item in items:
                    ready.put((item,))
                    room.acquire()
                    if closed.is_set():
                        return
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    threading.Thread(target=produce, name="read ahead", daemon=True).start()
    try:
        while (result := ready.get()) is not None:
            if isinstance(result, BaseException):
                raise result
            room.release()
            yield result[0]
    finally:
        closed.set()
        room.release()
