"""The core: samples in, events out, with no I/O and no wall clock."""

import math
from collections import deque

import numpy as np

from edge.capture.downmix import Downmix
from edge.capture.health import SensorHealth
from edge.capture.ring import Ring
from edge.decide.confirmation import Confirmation
from edge.decide.tracker import Tracker
from edge.detect.detector import HOP, Change, Detector, Mark
from edge.examiner import RingExaminer
from edge.locate import Locator
from edge.recognise.loudness import decibels
from edge.records import ANALYSIS_RATE_HZ, Event, Label, Levels, Recogniser, Samples
from edge.site import Site

RING_S = 4  # a second of new samples, the longest look, and the background before its onset
METERED_S = 11  # levels can be left uncollected for this long
LONGEST_WAIT = ANALYSIS_RATE_HZ // 4
LEVEL_SPAN = ANALYSIS_RATE_HZ // 8


class Pipeline:
    """Gives the same events from the same samples, however they are cut into blocks.

    `rate_hz` is a multiple of 16 kHz. Every method returns, or takes effect, at once: an event
    comes out when it is decided, again if it is upgraded, and a last time with its `end_s`.
    `raw` is an empty ring of `RING_S` or more whole seconds, for whoever else wants the frames.
    """

    def __init__(
        self, site: Site, model: Recogniser, *, rate_hz: int, channels: int, raw: Ring | None = None
    ) -> None:
        self.health = SensorHealth(site.sensor, rate_hz=rate_hz, channels=channels)
        self.confirmation = Confirmation(site.relay.confirm_within_s)
        self._rate_hz = rate_hz
        self._raw = raw or Ring(RING_S * rate_hz, channels)
        self._pressure = Ring((METERED_S + 1) * ANALYSIS_RATE_HZ, 1)
        self._downmix = Downmix(rate_hz)
        self._detector = Detector()
        self._locator = Locator(site, rate_hz=rate_hz, channels=channels)
        self._examiner = RingExaminer(
            site, model, self._locator, self._raw, self._pressure, rate_hz
        )
        self._tracker = Tracker(self._examiner, self.confirmation, self._seconds)
        self._gaps = deque([(0, 0)], maxlen=256)  # where, and the frames lost up to there
        self._next_look = math.inf
        self._longest_wait = self._first_look()
        self._quiet_since: int | None = 0
        self._metered = 0

    def use_model(self, model: Recogniser) -> None:
        self._examiner.model = model
        self._longest_wait = self._first_look()

    def alarm_on(self, labels: frozenset[Label]) -> None:
        self._tracker.alarm_labels = labels

    @property
    def elapsed_s(self) -> float:
        """The length of the stream so far, gaps included."""
        return (self._raw.written + self._gaps[-1][1]) / self._rate_hz

    def frames_wanted(self) -> int:
        """How many more a reader may wait for, and delay no look at a sound, begun or to come."""
        due = min(self._next_look, self._pressure.written + self._longest_wait)
        return math.ceil(due / HOP) * HOP * self._downmix.step - self._raw.written

    def process(self, block: Samples) -> list[Event]:
        """Hear finite samples shaped (frames, channels)."""
        updates: list[Event] = []
        while len(block) > (room := self._rate_hz - self._raw.written % self._rate_hz):
            updates += self._hear(block[:room])
            block = block[room:]
        return updates + self._hear(block)

    def skip(self, frames: int) -> None:
        """Note that frames were lost. Times stay true, and the edge is no event."""
        self._detector.splice()
        self._gaps.append((self._raw.written, self._gaps[-1][1] + frames))

    def finish(self) -> list[Event]:
        """End the stream, and with it every open event."""
        updates = self._decide(self._detector.hear(self._pressure), self._pressure.written)
        self._next_look = math.inf
        return updates + self._tracker.finish(self._pressure.written)

    def levels(self) -> list[Levels]:
        """The 125 ms spans completed since the last call, of the last `METERED_S` at most."""
        whole = self._pressure.written // LEVEL_SPAN * LEVEL_SPAN
        start = max(self._metered, whole - METERED_S * ANALYSIS_RATE_HZ)
        spans = self._pressure.read(start, whole).reshape(-1, LEVEL_SPAN)
        self._metered = whole
        thresholds = self._detector.threshold_dbfs, self._detector.peak_valley_threshold_db
        return [
            Levels(self._seconds(start + index * LEVEL_SPAN), decibels(power), *thresholds)
            for index, power in enumerate((np.vecdot(spans, spans) / LEVEL_SPAN).tolist())
        ]

    def _hear(self, block: Samples) -> list[Event]:
        """Most blocks take only two kernels. With cold caches, each further call would tell."""
        self._raw.write(block)
        now = self._raw.written // (HOP * self._downmix.step) * HOP
        if now == self._pressure.written:
            return []
        self._downmix.follow(self._raw, self._locator.pressure_weights, self._pressure, now)
        whole_second = not now % ANALYSIS_RATE_HZ
        if not (whole_second or self._next_look <= now or self._detector.stirs(self._pressure)):
            return []
        marks = self._detector.hear(self._pressure)
        updates = self._decide(marks, now) if marks or self._next_look <= now else []
        if whole_second:
            self._each_second(now)
        return updates

    def _decide(self, marks: list[Mark], now: int) -> list[Event]:
        updates: list[Event] = []
        for mark in marks:
            updates += self._tracker.look_until(mark.known_at - 1)
            if mark.change is Change.BEGINS:
                self._learn_background(mark.at)
                self._quiet_since = None
            elif mark.change is Change.ENDS:
                self._quiet_since = mark.known_at
            updates += self._tracker.note(mark)
        updates += self._tracker.look_until(now)
        self._next_look = self._tracker.next_look or math.inf
        return updates

    def _first_look(self) -> int:
        return min(self._examiner.looks()[0], LONGEST_WAIT)

    def _each_second(self, now: int) -> None:
        second = self._raw.read(self._raw.written - self._rate_hz, self._raw.written)
        self.health.inspect(second, quiet=self._quiet_since == now - ANALYSIS_RATE_HZ)
        self._locator.exclude(self.health.failed_channels)
        self._learn_background(now)

    def _learn_background(self, until: int) -> None:
        if self._quiet_since is not None and until > self._quiet_since:
            step = self._downmix.step
            self._locator.learn_background(self._raw, self._quiet_since * step, until * step)
            self._quiet_since = until

    def _seconds(self, at: int) -> float:
        """Stream time, gaps included, of a sample counted at the analysis rate."""
        frame = at * self._downmix.step
        for where, lost in reversed(self._gaps):
            if where <= frame:
                return (frame + lost) / self._rate_hz
        return frame / self._rate_hz
