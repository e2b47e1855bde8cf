"""The files beside the journal: room for them, sealing them, and their expiry."""

import hashlib
import math
import re
import shutil
from datetime import datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from edge.act.output import Picture
from edge.durable import sha256_of, sync, write_whole
from edge.errors import EarshotError
from edge.journal.entries import Clock, Note, StoredFile
from edge.journal.schema import to_us
from edge.journal.store import Store
from edge.records import Event
from edge.site.journal import Journal

SPARE_BYTES = 64 << 20  # for a pushed model, the listener's state and the journal's log
NO_ROOM = "no room; free some of the disk, or raise `journal.audio_max_mib`"
NAME_TIME = "%Y%m%dT%H%M%SZ"
EXPIRE_EVERY_S = 600.0
SETTLE_S = 3600.0  # after a clock step: time to correct a mistyped year before it costs evidence


def free_bytes(settings: Journal) -> int:
    """What is left of the journal's disk, once the journal has the space to grow to its cap."""
    journal_bytes = settings.path.stat().st_size if settings.path.exists() else 0
    reserved = SPARE_BYTES + max(0, (settings.max_mib << 20) - journal_bytes)
    return shutil.disk_usage(settings.path.parent).free - reserved


def room_bytes(settings: Journal) -> int:
    """What audio may still take."""
    settings.audio_folder.mkdir(mode=0o750, parents=True, exist_ok=True)
    kept = sum(path.stat().st_size for path in _files(settings))
    return min((settings.audio_max_mib << 20) - kept, free_bytes(settings))


def hold_marker(audio: Path) -> Path:
    """An empty file that keeps a hold in force if the journal which recorded it is lost."""
    return audio.with_suffix(".held")


class Expiry:
    def __init__(self, settings: Journal, clock: Clock, run: str) -> None:
        self._settings, self._clock, self._run = settings, clock, run
        self._term = timedelta(days=settings.audio_expiry_days)
        self._due_s = -math.inf

    def apply(self, store: Store) -> bool:
        """Returns whether it was due."""
        now, state, now_s = self._clock.now(), self._clock.state, self._clock.monotonic()
        if state == "stepped":
            self._due_s = now_s + SETTLE_S
        if now_s < self._due_s:
            return False
        folder, oldest = self._settings.audio_folder, f"{now - self._term:{NAME_TIME}}"
        # A journal that was set aside leaves files with no row. Their names tell their age, which
        # the file system cannot if its clock was unset.
        expired = {path.name: path.name.split("-")[1] < oldest for path in _files(self._settings)}
        with store.database as database:
            if state == "set":  # nobody knows how old these are, so their term starts now
                database.execute(
                    "UPDATE clips SET expires_us = ?, clock = 'stepped' WHERE clock = 'unset'",
                    [to_us(now + self._term)],
                )
            expired |= database.execute(
                "SELECT file, NOT held AND expires_us <= ? AND (sha256 != '' OR run != ?)"
                " FROM clips",
                [to_us(now), self._run],
            )
        for file, due in expired.items():
            if due and not hold_marker(folder / file).exists():
                (folder / file).unlink(missing_ok=True)
                store.database.execute("DELETE FROM clips WHERE file = ?", [file])
                store.write([Note(now, state, "audio", f"{file} expired")])
        self._due_s = now_s + EXPIRE_EVERY_S
        return True


def sealed(folder: Path, clip: StoredFile, length_s: float) -> StoredFile:
    """Synced first: after a power cut, a file unlike its hash would look tampered with."""
    for path in (folder / clip.file, folder):
        sync(path)
    end, end_s = clip.start + timedelta(seconds=length_s), clip.start_s + length_s
    return replace(clip, end=end, end_s=end_s, sha256=sha256_of(folder / clip.file))


def keep_picture(settings: Journal, picture: Picture, alarm: Event, taken: datetime) -> StoredFile:
    assert alarm.time
    if room_bytes(settings) < len(picture.jpeg):
        raise EarshotError(NO_ROOM)
    digest = hashlib.sha256(picture.jpeg).hexdigest()
    camera = re.sub(r"\W+", "_", picture.camera)[:40]
    name = f"picture-{taken:{NAME_TIME}}-{alarm.name}-{digest[:8]}-{camera}.jpg"
    write_whole(settings.audio_folder / name, picture.jpeg)
    return StoredFile(
        file=name,
        kind="picture",
        start=alarm.time,
        end=max(taken, alarm.time),
        expires=taken + timedelta(days=settings.audio_expiry_days),
        clock=alarm.clock,
        run=alarm.name.rpartition("-")[0],
        start_s=alarm.start_s,
        end_s=alarm.start_s,
        sha256=digest,
    )


def _files(settings: Journal) -> list[Path]:
    folder = settings.audio_folder
    return [
        *folder.glob("incident-*Z-*.wav"),
        *folder.glob("day-*Z-*.flac"),
        *folder.glob("picture-*Z-*.jpg"),
    ]
