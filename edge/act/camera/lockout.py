"""Keeping a refused password from being sent again, since cameras lock out who keeps failing.

Hikvision's do so after five failures, for 30 minutes. A note in the state folder shares a refusal
among the heads of one recorder, with `earshot check`, and across restarts.
"""

import fcntl
import hashlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from edge.act.camera.records import LoginRefused
from edge.site.camera import Camera
from edge.site.secret import read_secret

REST_S = 35 * 60


class Lockout:
    def __init__(self, camera: Camera, folder: Path, clock: Callable[[], float]) -> None:
        """`clock` is monotonic, which all processes share."""
        login = repr((camera.host, camera.port, camera.username, str(camera.password_file)))
        self._note = folder / f"camera-login-{hashlib.sha256(login.encode()).hexdigest()[:12]}"
        self._password_file, self._clock = camera.password_file, clock
        self._refused = ""  # as in the note, which a full disk may not take

    def password(self) -> tuple[str, int]:
        """With its version: when its file was saved."""
        if not self._password_file:
            return "", 0
        return read_secret(self._password_file), self._password_file.stat().st_mtime_ns

    @contextmanager
    def one_try(self, version: int) -> Iterator[None]:
        """Wait for others with this login. Raises LoginRefused if it was refused lately."""
        with ExitStack() as held:
            notes = [self._refused]
            with suppress(OSError):
                self._note.parent.mkdir(exist_ok=True)
                fcntl.flock(held.enter_context(self._note.open("a")), fcntl.LOCK_EX)
                notes.append(self._note.read_text("latin-1"))
            for note in notes:
                with suppress(ValueError):
                    refused_version, refused_s = map(int, note.split())
                    if refused_version == version and 0 <= self._clock() - refused_s < REST_S:
                        raise LoginRefused
            yield

    def refuse(self, version: int) -> None:
        self._refused = f"{version} {int(self._clock())}"
        with suppress(OSError):
            self._note.write_text(self._refused)
