"""What an alarm receiving centre has yet to acknowledge, kept across a restart."""

import threading
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from edge.act.state_file import StateWriter

MOST_SIGNALS = 500


class Signal(Struct, frozen=True):
    code: str
    zone: int
    time: datetime
    text: str = ""
    place: str = ""
    urgency: int = 0  # 1 for ALARM and 2 for CONFIRMED
    sequence: int = 0


class Contents(Struct):
    format: int = 1
    sequence: int = 0
    waiting: list[Signal] = []
    # What the centre was told of and not yet told the end of: the zones, by restoring code.
    standing: dict[str, set[int]] = {}


class Outbox:
    """Hold `lock` to use it. Until `keep_in`, it is in memory only."""

    def __init__(self) -> None:
        self.lock = threading.Condition()
        self.contents = Contents()
        self.dropped = 0
        self._writer: StateWriter | None = None

    def keep_in(self, file: Path, saved: Contents) -> None:
        self.contents, self._writer = saved, StateWriter(file, self._encode)

    def add(self, signal: Signal) -> int:
        """Returns the sequence number that it is given."""
        contents = self.contents
        contents.sequence = contents.sequence % 9999 + 1
        contents.waiting.append(replace(signal, sequence=contents.sequence))
        if len(contents.waiting) > MOST_SIGNALS:
            contents.waiting.remove(min(contents.waiting, key=lambda each: each.urgency))
            self.dropped += 1
        self._changed()
        return contents.sequence

    def first(self) -> Signal | None:
        """The oldest of the most urgent."""
        return max(self.contents.waiting, key=lambda each: each.urgency, default=None)

    def remove(self, signal: Signal | None) -> None:
        if signal in self.contents.waiting:
            self.contents.waiting.remove(signal)
            self._changed()

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def _changed(self) -> None:
        self.lock.notify_all()
        if self._writer:
            self._writer.changed()

    def _encode(self) -> bytes:
        with self.lock:
            return msgspec.json.encode(self.contents)
