"""What the health checks have learnt of the room, kept across a restart or a reload."""

import logging
import threading
from contextlib import suppress
from pathlib import Path

import msgspec

from edge.capture.health import SensorHealth
from edge.capture.sensitivity import Memory
from edge.durable import write_whole

SAVE_PERIODS = 20  # ten minutes, to spare the card

log = logging.getLogger(__name__)


class RoomMemory:
    def __init__(self, health: SensorHealth, state_folder: Path) -> None:
        self._health, self._file = health, state_folder / "room.json"
        with suppress(OSError, msgspec.DecodeError):  # then it is learnt afresh
            health.recall(msgspec.json.decode(self._file.read_bytes(), type=Memory))
        self._saved, self._saving = health.memory(), threading.Lock()

    def save_if_due(self) -> None:
        memory, saved = self._health.memory(), self._saved
        if memory.change_db != saved.change_db or memory.periods >= saved.periods + SAVE_PERIODS:
            self.save()

    def save(self) -> None:
        if (memory := self._health.memory()) is self._saved:
            return
        self._saved = memory
        try:
            self._file.parent.mkdir(exist_ok=True)
            with self._saving:
                write_whole(self._file, msgspec.json.encode(memory))
        except OSError as error:
            log.warning("%s cannot be saved: %s", self._file, error.strerror)
