"""The box's pushed models: files named by their hash, and one state file that picks among them.

Models are written first and the state last, each in one rename, so the state always names whole
models.
"""

import fcntl
import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from edge.durable import write_whole
from edge.errors import EarshotError
from edge.recognise.bundle import DEFAULT, SUFFIX
from edge.recognise.model import Model, load_model
from edge.site import Site

KEPT_MODELS = 2  # the active one and the last good one; the shipped one stands behind both
KEPT_CHANGES = 100
OWN_FILES = "[0-9a-f]" * 64 + SUFFIX  # the folder may also hold bundles that people put there

log = logging.getLogger(__name__)


class Entry(Struct, frozen=True):
    name: str  # with its version, as events give it
    sha256: str
    signer: str


Loaded = dict[Entry | None, Model]


class Change(Struct, frozen=True):
    """One line for the journal."""

    time: datetime
    text: str


class StoredState(Struct):
    format: Literal[1] = 1
    models: list[Entry] = []  # the active one first
    unreported: list[Change] = []  # until the listener takes them to the journal
    sticks: list[str] = []  # the pushes by USB that have had their turn

    def note(self, text: str) -> None:
        change = Change(datetime.now(timezone.utc), text)
        self.unreported = [*self.unreported, change][-KEPT_CHANGES:]


class ModelStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._state_file = folder / "state.json"

    def file(self, entry: Entry) -> Path:
        return self.folder / f"{entry.sha256}{SUFFIX}"

    def state(self) -> StoredState:
        try:
            return msgspec.json.decode(self._state_file.read_bytes(), type=StoredState)
        except FileNotFoundError:
            return StoredState()
        except msgspec.DecodeError as error:
            state = StoredState()
            state.note(f"went back to the shipped model: {self._state_file}: {error}")
            return state

    def working(self, loaded: Loaded | None = None) -> Iterator[tuple[Entry | None, Model]]:
        """The models that load, best first; the shipped one is last, and has no entry."""
        loaded = loaded or {}
        try:
            entries = self.state().models
        except OSError as error:
            log.warning("passing over the pushed models: %s", error)
            entries = []
        for entry in entries:
            try:
                yield entry, loaded.get(entry) or load_model(self.file(entry))
            except (EarshotError, OSError) as error:
                log.warning("passing over model %s: %s", entry.name, error)
        yield None, loaded.get(None) or load_model()

    def add(self, data: bytes, name: str, signer: str) -> None:
        """Make a bundle that has passed its checks the active one."""
        entry = Entry(name, hashlib.sha256(data).hexdigest(), signer)
        with self._changing() as state:
            write_whole(self.file(entry), data)
            others = [kept for kept in state.models if kept.sha256 != entry.sha256]
            state.models = [entry, *others][:KEPT_MODELS]
            state.note(f"installed model {name} (SHA-256 {entry.sha256}), signed by {signer}")

    def drop(self, entry: Entry, reason: str) -> None:
        with self._changing() as state:
            if entry in state.models:
                state.models.remove(entry)
                state.note(f"rolled back from model {entry.name}: {reason}")

    def note(self, text: str) -> None:
        with self._changing() as state:
            state.note(text)

    def remember_stick(self, push: str) -> None:
        with self._changing() as state:
            state.sticks = [*state.sticks, push][-KEPT_CHANGES:]

    def take_changes(self) -> list[Change]:
        if not self.state().unreported:
            return []
        with self._changing() as state:
            changes, state.unreported = state.unreported, []
        return changes

    @contextmanager
    def _changing(self) -> Iterator[StoredState]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with locked(self.folder):
            state = self.state()
            yield state
            write_whole(self._state_file, msgspec.json.encode(state))
            stored = {*self.folder.glob(OWN_FILES), *self.folder.glob(f".{OWN_FILES}.draft")}
            for path in stored - {self.file(entry) for entry in state.models}:
                path.unlink()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def site_model_file(site: Site) -> Path | str:
    """The file, or the shipped model's name, that this site's listener would use."""
    if site.models and (entry := next((store := ModelStore(site.models.path)).working())[0]):
        return store.file(entry)
    return DEFAULT


def site_model(site: Site) -> Model:
    """The model that this site's listener would use. Nothing is written."""
    return next(ModelStore(site.models.path).working())[1] if site.models else load_model()
