"""The way in to a running listener. This imports nothing heavy."""

import fcntl
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from io import BufferedReader
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
import numpy as np

from edge.act.state import TestMode
from edge.errors import EarshotError
from edge.journal.edits import Edit
from edge.listen import status as messages
from edge.listen.status import LONGEST_TEST_S, Request, Status, TapFormat, hold_file
from edge.records import Event, Samples
from edge.site.paths import socket_path, state_folder

Answer = TypeVar("Answer")


class NotRunning(EarshotError):
    pass


class _Response(msgspec.Struct):
    error: str | None = None
    answer: msgspec.Raw = msgspec.Raw(b"null")


class AudioTap:
    """The sensor's raw channels, from now on."""

    def __init__(self, stream: BufferedReader, form: TapFormat) -> None:
        self.rate_hz, self.channels = form.rate_hz, form.channels
        self._stream = stream

    def read(self, seconds: float) -> Samples:
        """Wait for the next stretch, shaped (frames, channels)."""
        block = np.empty((round(seconds * self.rate_hz), self.channels), np.float32)
        if self._stream.readinto(block.data) < block.nbytes:
            raise EarshotError("the listener's audio stopped; see `earshot status`")
        return block


class Client:
    """Anyone in the listener's group may read its status and acknowledge. The rest needs root."""

    def __init__(self, site_file: Path, *, timeout_s: float = 30.0) -> None:
        self._path = socket_path(site_file)
        self._site_file = site_file
        self._timeout_s = timeout_s

    def running(self) -> bool:
        try:
            self.status()
        except NotRunning:
            return False
        return True

    def status(self) -> Status:
        return self._ask(messages.GetStatus(), Status)

    @contextmanager
    def tap(self) -> Iterator[AudioTap]:
        with self._exchange(messages.Tap(), TapFormat) as (form, stream):
            yield AudioTap(stream, form)

    def set_mode(self, name: TestMode, duration_s: float) -> None:
        """Hold the alarm contacts off, across restarts too. A duration of zero ends the mode."""
        self._ask(messages.SetMode(name, duration_s), object)

    @contextmanager
    def holding(self, name: TestMode) -> Iterator[None]:
        """Hold the alarm contacts off while this process lives, for half an hour at most."""
        self.status()  # say that no listener runs before making a file
        file = hold_file(state_folder(self._site_file), name)
        file.parent.mkdir(exist_ok=True)
        with file.open("a") as lock:
            os.fchmod(lock.fileno(), 0o644)  # the listener must open it, whatever root's umask
            fcntl.flock(lock, fcntl.LOCK_SH)
            self._ask(messages.SetMode(name, LONGEST_TEST_S, attended=True), object)
            try:
                yield
            finally:
                self.set_mode(name, 0)

    def calibrating(self) -> AbstractContextManager[None]:
        return self.holding("calibration")

    def test_alarm(
        self, contacts: Sequence[Literal["alarm", "confirmed", "fault"]], duration_s: float
    ) -> None:
        """Signal on real contacts, whatever the mode."""
        self._ask(messages.TestAlarm(list(contacts), duration_s), object)

    def drill(self, shot: Event) -> messages.DrillSent:
        return self._ask(messages.Drill(shot), messages.DrillSent)

    def reset_alarm(self) -> None:
        self._ask(messages.ResetAlarm(), object)

    def acknowledge(self, user: str) -> None:
        """Take the standing alarm off the status, and journal who did. No contact is released."""
        self._ask(messages.Acknowledge(user), object)

    def edit(self, edit: Edit) -> list[str]:
        """Have the listener write a reviewer's edit to the journal, if the site has reviewers."""
        return self._ask(edit, list[str])

    def reload_model(self) -> str:
        """Swap to the model store's current model, between two blocks. Returns its name."""
        return self._ask(messages.ReloadModel(), str)

    def reload_site(self) -> None:
        """Take up the site file afresh. A bad one is refused, and the old one stays in force."""
        self._ask(messages.ReloadSite(), object)

    def record(self, duration_s: float) -> None:
        """Keep the audio from now on, beside the journal. A duration of zero stops."""
        self._ask(messages.Record(duration_s), object)

    def _ask(self, request: Request, kind: type[Answer]) -> Answer:
        with self._exchange(request, kind) as (answer, _):
            return answer

    @contextmanager
    def _exchange(
        self, request: Request, kind: type[Answer]
    ) -> Iterator[tuple[Answer, BufferedReader]]:
        with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as stream:
            link.settimeout(self._timeout_s)
            try:
                with short_address(self._path) as address:
                    link.connect(address)
                link.sendall(msgspec.json.encode(request) + b"\n")
                reply = msgspec.json.decode(stream.readline(), type=_Response)
                if reply.error is not None:
                    raise EarshotError(reply.error)
                answer = msgspec.json.decode(reply.answer, type=kind)
            except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError) as error:
                raise NotRunning(f"no listener is running for {self._site_file}") from error
            except PermissionError as error:
                raise EarshotError(f"{self._path}: permission denied; use sudo") from error
            except (OSError, msgspec.DecodeError) as error:
                raise EarshotError(f"the listener does not answer ({error})") from error
            yield answer, stream


@contextmanager
def short_address(path: Path) -> Iterator[str]:
    """A socket's address holds only 107 bytes, so reach its folder through a descriptor."""
    folder = os.open(path.parent, os.O_PATH)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)
