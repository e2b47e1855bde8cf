"""Small JSON files that carry state across a restart. A failing disk costs only a warning."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from edge.act.worker import Worker
from edge.durable import write_whole

Saved = TypeVar("Saved")

log = logging.getLogger(__name__)


def load_state(file: Path, kind: type[Saved]) -> Saved | None:
    try:
        return msgspec.json.decode(file.read_bytes(), type=kind)
    except (FileNotFoundError, NotADirectoryError):
        pass
    except (OSError, msgspec.DecodeError) as error:
        log.warning("%s cannot be read, so what it held is forgotten (%s)", file, error)
    return None


class StateWriter:
    """Saves what `encode` gives after each change, on a thread of its own."""

    def __init__(self, file: Path, encode: Callable[[], bytes]) -> None:
        self._file, self._encode = file, encode
        self._worker: Worker[bool] = Worker(file.name, self._write)
        self._worker.start()

    def changed(self) -> None:
        self._worker.put(True)

    def close(self) -> None:
        self._worker.close()

    def _write(self, changes: Iterator[bool]) -> None:
        written = None
        for _ in changes:
            if (data := self._encode()) != written:
                try:
                    self._file.parent.mkdir(exist_ok=True)
                    write_whole(self._file, data)
                    written = data
                except OSError as error:
                    log.warning("%s cannot be saved, so a restart loses it: %s", self._file, error)
