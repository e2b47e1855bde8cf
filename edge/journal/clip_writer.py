"""One kind of recording, on its way from the pre-roll buffer into files."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import soundfile

from edge.durable import sync
from edge.errors import EarshotError
from edge.journal.entries import AFTER_S, BEFORE_S, Clock, FileKind, Note, StoredFile
from edge.journal.files import NAME_TIME, NO_ROOM, room_bytes, sealed
from edge.journal.pre_roll import PreRollBuffer
from edge.site.journal import Journal

FILE_S = 300
SAMPLE_BYTES = 3
# A WAV file that a power cut ends is still good. FLAC is half the size.
SUFFIXES: dict[FileKind, str] = {"incident": "wav", "day": "flac"}
LEFT_FOR_INCIDENTS_S = {"incident": 0, "day": 900}

log = logging.getLogger(__name__)


class FrameSpan(NamedTuple):
    """A stretch of the stream to keep."""

    start: int  # in frames
    stop: int
    origin: datetime  # the time of frame 0
    clock: str  # how far that could be trusted


@dataclass
class ClipWriter:
    kind: FileKind
    settings: Journal
    clock: Clock
    save: Callable[[StoredFile | Note], None]
    pre_roll: PreRollBuffer
    run: str

    def __post_init__(self) -> None:
        self._rate_hz = self.pre_roll.rate_hz
        self._at = self._stop = self._quiet_until = 0
        self._file: Any = None

    @property
    def recording(self) -> bool:
        return self._at < self._stop

    def cover(self, span: FrameSpan) -> None:
        """A later alarm extends its incident; a later day's length replaces the earlier."""
        if span.start > self._stop or not self.recording:
            self.catch_up(min(self._stop, self.pre_roll.written), seal=True)
            self._at = max(span.start, self._at, self.pre_roll.oldest)
        self._stop = max(span.stop, self._stop) if self.kind == "incident" else span.stop
        self._span = span

    def room_s(self) -> float:
        """The seconds of uncompressed audio that there is room for."""
        second_bytes = self._rate_hz * self.pre_roll.channels * SAMPLE_BYTES
        spared_s = LEFT_FOR_INCIDENTS_S[self.kind] * self.settings.keep_incident_audio
        return room_bytes(self.settings) / second_bytes - spared_s

    def catch_up(self, heard: int, *, seal: bool) -> None:
        try:
            room_s = 0.0
            while self._at < (stop := min(self._stop, heard)):
                if room_s < 2 and (room_s := self.room_s()) < 2:
                    raise EarshotError(NO_ROOM)
                into_second = self._file.frames % self._rate_hz if self._file else 0
                self._copy(min(stop, self._at + self._rate_hz - into_second))
                room_s -= 1
            if self._file and (seal or not self.recording):
                self._seal()
            elif self._file and self.kind == "incident":
                self._sync()
        except Exception as error:  # of many kinds: soundfile only asserts that a write was whole
            if self._at >= self._quiet_until:  # each report of an alarm tries again
                self._note(f"{self.kind} audio was cut short: {str(error) or 'the disk is full'}")
                self._quiet_until = self._at + (BEFORE_S + AFTER_S) * self._rate_hz
            self._stop = self._at
            if self._file:
                with suppress(OSError, RuntimeError):  # then the next start seals it
                    self._seal()

    def _copy(self, stop: int) -> None:
        block = self.pre_roll.read(self._at, stop).copy()
        if self._at < self.pre_roll.oldest:  # checked after the read, which the ring can overtake
            resume = min(self._stop, self.pre_roll.oldest + self._rate_hz)
            self._note(f"{(resume - self._at) / self._rate_hz:.0f} s of audio were not recorded")
            if self._file:
                self._seal()
            self._at = resume
            return
        self._file = self._file or self._open()
        self._file.write(block)
        self._at += len(block)
        if self._file.frames >= FILE_S * self._rate_hz:
            self._seal()

    def _open(self) -> Any:
        start_s = self._at / self._rate_hz
        start = self._span.origin + timedelta(seconds=start_s)
        name = f"{self.kind}-{start:{NAME_TIME}}-{self.run}-{self._at}.{SUFFIXES[self.kind]}"
        path = self.settings.audio_folder / name
        path.touch(exist_ok=False)  # libsndfile would not say why it could not
        file = soundfile.SoundFile(path, "w", self._rate_hz, self.pre_roll.channels, "PCM_24")
        length_s = min(FILE_S, self._stop / self._rate_hz - start_s)
        self._clip = StoredFile(
            file=name,
            kind=self.kind,
            start=start,
            end=start + timedelta(seconds=length_s),
            expires=start + timedelta(days=self.settings.audio_expiry_days),
            clock=self._span.clock,
            run=self.run,
            start_s=start_s,
            end_s=start_s + length_s,
        )
        self.save(self._clip)
        return file

    def _sync(self) -> None:
        """Only closing puts the length in the header, without which players find no sound."""
        path = self.settings.audio_folder / self._clip.file
        self._file.close()
        sync(path)
        self._file = soundfile.SoundFile(path, "r+")
        self._file.seek(0, os.SEEK_END)

    def _seal(self) -> None:
        file, self._file, clip = self._file, None, self._clip
        length_s = file.frames / self._rate_hz
        file.close()
        self.save(clip := sealed(self.settings.audio_folder, clip, length_s))
        if self.kind == "incident":
            self._note(f"kept {clip.file}, SHA-256 {clip.sha256}", logging.INFO)

    def _note(self, text: str, level: int = logging.WARNING) -> None:
        log.log(level, "%s", text)
        self.save(Note(self.clock.now(), self.clock.state, "audio", text))
