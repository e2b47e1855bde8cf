"""The sensor as a source of events: its audio, through the pipeline."""

import queue
import threading
from collections import deque
from collections.abc import Generator, Sequence
from typing import Protocol

from msgspec.structs import replace

from edge.capture.feeds import Replay, SensorFeed
from edge.capture.source import Gap
from edge.capture.steps import LEAST_DB
from edge.decide.rules import Policy
from edge.errors import EarshotError
from edge.listen import status as messages
from edge.listen.outputs import Outputs
from edge.listen.room_memory import RoomMemory
from edge.listen.source import Source, SourceHealth
from edge.listen.status import Request, Status, TapFormat
from edge.listen.warm_up import warm_up
from edge.pipeline import Pipeline
from edge.recognise.verifier import Verifier
from edge.records import Event, Levels, Recogniser, Samples
from edge.site import Site

REOPEN_S = 30
LEVEL_SPANS = 8 * 60  # a minute
TAP_BLOCKS = 60  # about ten seconds
TAP_SILENCE_S = 5.0
UNCALIBRATED = "CONFIRMED cannot signal until `earshot calibrate sensor` has measured a level"
GAIN_SUSPECTED = "the sensor's gain may just have changed; if that is proved, FAULT will signal"


class ModelChange(Protocol):
    @property
    def text(self) -> str: ...


class ModelSupply(Protocol):
    model: Recogniser

    def refresh(self) -> Sequence[ModelChange]: ...


class SensorSource(Source):
    """`models.model` may change at any time. It takes over between two blocks."""

    def __init__(
        self,
        site: Site,
        feed: SensorFeed | Replay,
        models: ModelSupply,
        outputs: Outputs,
        verifier: Verifier | None = None,
    ) -> None:
        self.feed, self.models, self._model = feed, models, models.model
        self._verifier = verifier
        self._note, self._journal = outputs.note, outputs.journal
        form = {"rate_hz": feed.rate_hz, "channels": feed.channels}
        warm_up(site, self._model, verifier=verifier, **form)
        ring = self._journal.pre_roll.ring if self._journal else None
        self._pipeline = Pipeline(site, self._model, verifier=verifier, raw=ring, **form)
        self.confirmation = self._pipeline.confirmation
        live = not isinstance(feed, Replay)
        self._room = RoomMemory(self._pipeline.health, outputs.state_folder) if live else None
        useless = site.relay.confirmed_pin is not None and site.sensor.full_scale_db_spl is None
        self._site_faults = [UNCALIBRATED] * useless
        self._open_ids: set[int] = set()
        self._levels: deque[Levels] = deque(maxlen=LEVEL_SPANS)
        self._metering = threading.Lock()
        self._taps: list[queue.SimpleQueue[bytes]] = []
        self._frames = self._meter_due = self._reopen_due = self._gaps = self._tap_drops = 0

    @property
    def elapsed_s(self) -> float:
        return self._pipeline.elapsed_s

    def read(self) -> list[Event]:
        block = self.feed.read(self._pipeline.frames_wanted())
        if block is None:  # a shot heard just before the cable was cut must still be classified
            return self.finish()
        if isinstance(block, Gap):
            self._skip(block.frames)
            return []
        if self._model is not self.models.model:
            self._model = self.models.model
            self._pipeline.use_model(self._model)
        events = self._pipeline.process(block)
        for event in events:
            (self._open_ids.add if event.end_s is None else self._open_ids.discard)(event.id)
        self._frames += len(block)
        self._fill_taps(block)
        if self._frames >= self._meter_due and not events:
            self._meter()
        if self._pipeline.health.misordered and not self._open_ids and not events:
            self._reopen()
        return events

    def health(self) -> SourceHealth:
        deafness, health = self.feed.deafness(), self._pipeline.health
        faults = [deafness] if deafness else health.faults + self.feed.faults()
        faults += self._site_faults
        warnings = []
        if self._verifier and (failure := self._verifier.failure):
            warnings.append(f"the built-in model goes on without the verifier: {failure}")
        if abs(health.gain_step_db) >= LEAST_DB and not health.faults:
            warnings.append(GAIN_SUSPECTED)
        return SourceHealth(
            self._frames > 0 and not deafness, faults, warnings, self.models.model.name
        )

    def follow(self, policy: Policy) -> None:
        self._pipeline.alarm_on(policy.alarm)

    def describe(self, status: Status) -> Status:
        return replace(
            status,
            levels=self._meter(),
            gaps=self._gaps,
            dropped=status.dropped | {"tap": self._tap_drops},
            recording_s=self._journal.recording_s if self._journal else 0.0,
        )

    def answer(self, request: Request) -> object:
        match request:
            case messages.Tap():
                if deafness := self.feed.deafness():
                    raise EarshotError(deafness)
                return self._tap()
            case messages.ReloadModel():
                self.maintain()
                return self.models.model.name
            case messages.Record(duration_s):
                if not self._journal:
                    raise EarshotError("recording needs a `[journal]` in the site file")
                self._journal.record(duration_s)
        return None

    def maintain(self) -> None:
        for change in self.models.refresh():
            self._note("model", change.text)
        if self._room:
            self._room.save_if_due()

    def finish(self) -> list[Event]:
        self._open_ids.clear()
        events = self._pipeline.finish()
        self._meter()
        return events

    def close(self) -> None:
        self.feed.close()
        if self._room:
            self._room.save()

    def _skip(self, frames: int) -> None:
        with self._metering:
            self._pipeline.skip(frames)
        if self._journal:
            self._journal.pre_roll.skip(frames)
        if (lost_s := frames / self.feed.rate_hz) > 0:  # a video's sound may also run ahead
            self._gaps += 1
            if self._journal:
                self._journal.note("gap", f"{lost_s:.2f} s of audio were lost", lost_s=lost_s)

    def _meter(self) -> list[Levels]:
        """Collect the pipeline's levels, and return those of the last minute."""
        with self._metering:
            self._meter_due = self._frames + 2 * self.feed.rate_hz
            self._levels.extend(levels := self._pipeline.levels())
            if self._journal:
                self._journal.levels(levels)
            return list(self._levels)

    def _reopen(self) -> None:
        """Some drivers start with their channels rotated, and in order another time."""
        if self._frames >= self._reopen_due:
            self._reopen_due = self._frames + REOPEN_S * self.feed.rate_hz
            self.feed.reopen()

    def _tap(self) -> Generator[TapFormat | bytes, None, None]:
        """The format, and then a copy of the audio. A slow reader loses only its own."""
        tap: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._taps.append(tap)
        try:
            yield TapFormat(self.feed.rate_hz, self.feed.channels)
            while True:
                yield tap.get(timeout=TAP_SILENCE_S)
        except queue.Empty:
            return
        finally:
            self._taps.remove(tap)

    def _fill_taps(self, block: Samples) -> None:
        for tap in self._taps[:]:
            if tap.qsize() < TAP_BLOCKS:
                tap.put(block.tobytes())
            else:
                self._tap_drops += 1
