"""What an alarm receiving centre has yet to acknowledge, kept across a restart."""

import logging
import threading
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from edge.act.worker import Worker
from edge.durable import write_whole

log = logging.getLogger(__name__)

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
    """Hold `lock` to use it. Its file, if any, is written on a thread that delays no signal."""

    def __init__(self) -> None:
        self.lock = threading.Condition()
        self.contents = Contents()
        self.dropped = 0
        self._file: Path | None = None
        self._writer: Worker[bool] = Worker("outbox", self._write)

    def keep_in(self, file: Path, saved: Contents) -> None:
        self._file, self.contents = file, saved
        self._writer.start()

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
        if self._file:
            self._writer.close()

    def _changed(self) -> None:
        self.lock.notify_all()
        if self._file:
            self._writer.put(True)

    def _write(self, requests: Iterator[bool]) -> None:
        assert self._file
        written = None
        for _ in requests:
            with self.lock:
                data = msgspec.json.encode(self.contents)
            try:
                if data != written:
                    self._file.parent.mkdir(exist_ok=True)
                    write_whole(self._file, data)
                    written = data
            except OSError as error:
                log.warning("a restart would lose what the centre has not yet had: %s", error)


def load(file: Path) -> Contents:
    try:
        return msgspec.json.decode(file.read_bytes(), type=Contents)
    except (FileNotFoundError, NotADirectoryError):
        return Contents()
    except (OSError, msgspec.DecodeError) as error:
        log.warning("%s cannot be read, so its signals are lost (%s)", file, error)
        return Contents()
