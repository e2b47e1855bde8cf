"""Audio in; contacts, cameras, broker and journal out. It has no threads or clock of its own."""

import secrets
import threading
from datetime import timedelta
from pathlib import Path

from msgspec.structs import replace

from edge import __version__
from edge.act.contacts import Contacts
from edge.act.pins import Pins, wired
from edge.act.printer import Printer
from edge.capture.feeds import Replay, SensorFeed
from edge.capture.source import Gap
from edge.listen.arming import Arming
from edge.listen.clock import WallClock
from edge.listen.herald import Health, Herald
from edge.listen.outputs import Outputs
from edge.listen.status import Status, TapFormat
from edge.listen.taps import Taps
from edge.listen.warm_up import warm_up
from edge.pipeline import METERED_S, Pipeline
from edge.records import Event, Recogniser
from edge.site import Site

BUSY_S = 0.5  # between keeps, while something is being timed
DEAF_S = 4.5  # a read that hangs is found this long after it began, at most
REOPEN_S = 30


class Listener:
    """Call `hear` again and again on one thread, and `keep` when it is due on any.

    `replay` marks every event as a test, and leaves real pins alone unless `live_contacts`.
    """

    def __init__(
        self,
        site: Site,
        feed: SensorFeed | Replay,
        model: Recogniser,
        *,
        pins: Pins,
        clock: WallClock,
        state_folder: Path,
        replay: bool = False,
        live_contacts: bool = False,
        printer: Printer | None = None,
    ) -> None:
        self.site, self.feed, self.clock = site, feed, clock
        self.model = model  # any thread may replace it; it takes over between two blocks
        self.run = secrets.token_hex(5)  # a repeat would overwrite events in the journal
        self.turns = 0
        self.taps = Taps(TapFormat(feed.rate_hz, feed.channels))
        form = {"rate_hz": feed.rate_hz, "channels": feed.channels}
        warm_up(site, model, **form)
        self.arming = Arming(
            site, pins, clock, state_folder, replay=replay, live_contacts=live_contacts
        )
        self.outputs = Outputs(site, clock, run=self.run, printer=printer, **form)
        self.contacts = Contacts(site.relay, pins, self.outputs.report, clock.monotonic)
        self._simulated = pins.simulated and bool(wired(site.relay))
        self._journal = journal = self.outputs.journal
        self._pipeline = Pipeline(site, model, raw=journal.tape.ring if journal else None, **form)
        self._open_events: dict[int, Event] = {}
        self._judging = model
        self._frames = self._meter_due = self._reopen_due = self._gaps = 0
        self._herald = Herald(self.outputs, clock)
        self._keeping, self._metering = threading.Lock(), threading.Lock()
        self.outputs.note("start", f"earshot {__version__}, model {model.name}")
        self.keep()

    def hear(self) -> bool:
        """One read. Returns whether `keep` is due at once; raises EOFError at a recording's end."""
        block = self.feed.read(self._pipeline.frames_wanted())
        self.turns += 1
        if block is None:  # a shot heard just before the cable was cut must still be judged
            self.finish()
            return True
        if isinstance(block, Gap):
            self._skip(block.frames)
            return True
        if self._judging is not self.model:
            self._judging = self.model
            self._pipeline.use_model(self._judging)
        if updates := self._pipeline.process(block):
            self._act(updates)
        if self.taps.open:
            self.taps.offer(block)
        self._frames += len(block)
        if self._frames >= self._meter_due:
            self._meter_due = self._frames + (METERED_S - 1) * self.feed.rate_hz
            self._meter()
        if faults := self._pipeline.health.faults:
            self._reopen_if_misordered()
        return bool(updates or faults) or self.turns == 1

    def finish(self) -> None:
        """Decide and end every open event."""
        self._act(self._pipeline.finish())
        self._meter()

    def keep(self) -> float:
        """Follow the time, the panel and the faults, and release contacts that are due.

        Returns the seconds until it is due again.
        """
        with self._keeping:
            arming = self.arming
            if arming.update():
                self.contacts.reset()
            self._pipeline.alarm_on(arming.policy.alarm)
            self.contacts.hold_off(arming.held_off)
            faults = self._find_faults()
            self.contacts.keep(faulty=bool(faults) or not self._frames or arming.room_unheard)
            self._health = Health(
                faults, self._warnings(), arming.modes, self.clock.state, self.model.name
            )
            self._herald.tell(self._health)
            timed = arming.modes or any(self.contacts.signalling.values())
            if timed or self.site.relay.panel_pin is not None:
                return BUSY_S
            return max(DEAF_S - self.feed.waited_s(), BUSY_S)

    def status(self) -> Status:
        self._meter()
        events, outcomes, levels = self.outputs.recent.snapshot()
        return Status(
            site=self.site.name,
            version=__version__,
            time=self.clock.now().astimezone(self.site.rules.zone()),
            clock=self.clock.state,
            listening=self._frames > 0 and not self.feed.deafness(),
            elapsed_s=self._pipeline.elapsed_s,
            faults=self._health.faults,
            warnings=self._health.warnings,
            modes=self.arming.modes,
            recording_s=self._journal.recording_s if self._journal else 0.0,
            model=self.model.name,
            closed=self.arming.policy.closed,
            alarm_labels=sorted(self.arming.policy.alarm),
            contacts=dict(self.contacts.signalling),
            cameras=[camera.status() for camera in self.outputs.cameras],
            gaps=self._gaps,
            dropped=self.outputs.dropped() | {"tap": self.taps.dropped},
            levels=levels,
            events=events,
            outcomes=outcomes,
        )

    def close(self) -> None:
        """Release the contacts, and then the outputs. The feed is its reader's to close."""
        self.contacts.close()
        self.outputs.note("stop", "no longer listening")
        self.outputs.close()

    def _act(self, updates: list[Event]) -> None:
        events = [self._stamp(event) for event in updates]
        for event in events:
            self.contacts.publish(event)
        for event in events:
            notify, aim_at = self.arming.calls_for_notice(event), self.arming.for_cameras(event)
            self.outputs.publish(event, notify=notify, aim_at=aim_at)

    def _stamp(self, event: Event) -> Event:
        test = bool(self.arming.modes)
        if earlier := self._open_events.pop(event.id, None):
            time, clock = earlier.time, earlier.clock
            test = test if event.end_s is None else earlier.test
        else:
            time, clock = self.clock.stamp()
            time -= timedelta(seconds=self._pipeline.elapsed_s - event.start_s)
        event = replace(event, name=f"{self.run}-{event.id}", time=time, clock=clock, test=test)
        if event.end_s is None:
            self._open_events[event.id] = event
        return event

    def _skip(self, frames: int) -> None:
        with self._metering:
            self._pipeline.skip(frames)
        if self._journal:
            self._journal.tape.skip(frames)
        if (lost_s := frames / self.feed.rate_hz) > 0:  # a video's sound may also run ahead
            self._gaps += 1
            if self._journal:
                self._journal.note("gap", f"{lost_s:.2f} s of audio were lost", lost_s=lost_s)

    def _meter(self) -> None:
        """Seldom, unless someone is asking for the status."""
        with self._metering:
            levels = self._pipeline.levels()
            self.outputs.recent.add_levels(levels)
            if self._journal:
                self._journal.levels(levels)

    def _reopen_if_misordered(self) -> None:
        """Some drivers start with their channels rotated, and start aright another time."""
        due = self._frames >= self._reopen_due and not self._open_events
        if due and self._pipeline.health.misordered:
            self._reopen_due = self._frames + REOPEN_S * self.feed.rate_hz
            self.feed.reopen()

    def _find_faults(self) -> list[str]:
        deafness = self.feed.deafness()
        faults = [deafness] if deafness else self._pipeline.health.faults + self.feed.faults()
        if not self.site.commissioned:
            faults.append("not commissioned: the alarm contacts are off until `earshot commission`")
        return faults + self.contacts.faults() + self.outputs.faults()

    def _warnings(self) -> list[str]:
        simulated = ["the pins are gpiozero's mocks: no relay will move"] * self._simulated
        return simulated + self.arming.warnings() + self.outputs.warnings()
