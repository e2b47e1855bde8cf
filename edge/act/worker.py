"""A thread behind a bounded queue, so that the audio thread never waits."""

import queue
import threading
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

Item = TypeVar("Item")

MOST_ITEMS = 1000


class Worker(Generic[Item]):
    def __init__(self, name: str, work: Callable[[Iterator[Item]], object]) -> None:
        self._queue: queue.SimpleQueue[Item | None] = queue.SimpleQueue()
        items = iter(self._queue.get, None)
        self._thread = threading.Thread(target=work, args=[items], name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def put(self, item: Item) -> bool:
        """Whether there was room for it."""
        if has_room := self._queue.qsize() < MOST_ITEMS:
            self._queue.put(item)
        return has_room

    def close(self) -> None:
        """Finish what is queued, unless that hangs."""
        self._queue.put(None)
        self._thread.join(1.0)
