"""Audio worth keeping. A thread takes it from the pre-roll buffer to the disk."""

import math
import threading
from collections import deque
from collections.abc import Callable
from datetime import timedelta

from edge.errors import EarshotError
from edge.journal.clip_writer import SUFFIXES, ClipWriter, FrameSpan
from edge.journal.entries import AFTER_S, BEFORE_S, Clock, FileKind, Note, StoredFile
from edge.journal.pre_roll import PreRollBuffer
from edge.records import Event
from edge.site.journal import Journal

SLACK_S = 8  # for the decision's delay, and for a card that stalls
WRITE_EVERY_S = 2.0  # the most that a power cut costs of an incident
STALL_S = 5.0  # with no samples for this long, seal the file: the sensor may have been torn off
LONGEST_DAY_S = 24 * 3600
FLAC_SHARE = 0.56  # of the plain size, for a room at -70 dBFS


class Recorder:
    """Frames are counted as the pipeline counts them, with silence for those that were lost."""

    def __init__(
        self,
        settings: Journal,
        clock: Clock,
        save: Callable[[StoredFile | Note], None],
        *,
        run: str,
        rate_hz: int,
        channels: int,
    ) -> None:
        self._incidents, self._clock, self._rate_hz = settings.keep_incident_audio, clock, rate_hz
        self.pre_roll = PreRollBuffer(SLACK_S + BEFORE_S * self._incidents, rate_hz, channels)
        self._writers = {
            kind: ClipWriter(kind, settings, clock, save, self.pre_roll, run) for kind in SUFFIXES
        }
        self._requests: deque[tuple[FileKind, FrameSpan]] = deque(maxlen=256)
        self._day_stop = 0
        self._closing = False
        self._heard, self._heard_at_s = 0, 0.0
        self._day_lock, self._flushing = threading.Lock(), threading.Lock()
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._work, name="recorder", daemon=True)
        self._thread.start()

    def keep_incident(self, alarm: Event) -> None:
        if self._incidents and alarm.time and not alarm.drill:
            start = round((alarm.start_s - BEFORE_S) * self._rate_hz)
            stop = math.ceil(((alarm.end_s or alarm.decided_s) + AFTER_S) * self._rate_hz)
            origin = alarm.time - timedelta(seconds=alarm.start_s)
            self._ask("incident", FrameSpan(start, stop, origin, alarm.clock))

    def keep_day(self, duration_s: float) -> None:
        """From the next block on. Any thread may ask."""
        if not 0 <= duration_s <= LONGEST_DAY_S:
            raise EarshotError(f"a recording may last {LONGEST_DAY_S // 3600} hours at most")
        if duration_s and duration_s > (fits_s := self._writers["day"].room_s() / FLAC_SHARE):
            raise EarshotError(
                f"there is room for about {max(0, fits_s) / 3600:.1f} hours of audio; record for "
                "less, free some of the disk, or raise `journal.audio_max_mib`"
            )
        with self._day_lock:
            start = self.pre_roll.written
            self._day_stop = start + round(duration_s * self._rate_hz)
            origin = self._clock.now() - timedelta(seconds=start / self._rate_hz)
            self._ask("day", FrameSpan(start, self._day_stop, origin, self._clock.state))

    @property
    def day_left_s(self) -> float:
        return max(0, self._day_stop - self.pre_roll.written) / self._rate_hz

    def is_short_of_room(self) -> bool:
        return self._incidents and self._writers["incident"].room_s() < BEFORE_S + AFTER_S

    def flush(self, *, seal: bool = False) -> None:
        """Write all that is wanted of what has been heard. It waits for the disk."""
        with self._flushing:
            # Count first: a request that comes later cannot concern the frames before it.
            written, now_s = self.pre_roll.written, self._clock.monotonic()
            while self._requests:
                kind, span = self._requests.popleft()
                self._writers[kind].cover(span)
            if written != self._heard:
                self._heard, self._heard_at_s = written, now_s
            for writer in self._writers.values():
                writer.catch_up(written, seal=seal or now_s - self._heard_at_s > STALL_S)
            with self._day_lock:
                if not (self._writers["day"].recording or self._requests):  # it ended, or it failed
                    self._day_stop = 0

    def close(self) -> None:
        self._closing = True
        self._wake.set()
        self._thread.join(5)

    def _ask(self, kind: FileKind, span: FrameSpan) -> None:
        self._requests.append((kind, span))
        self._wake.set()

    def _work(self) -> None:
        closing = False
        while not closing:
            with self._flushing:
                recording = any(writer.recording for writer in self._writers.values())
            self._wake.wait(WRITE_EVERY_S if recording else None)
            self._wake.clear()
            self.flush(seal=(closing := self._closing))
