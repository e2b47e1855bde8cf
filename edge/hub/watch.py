"""What a hub believes of one box: its health, its clock, and which of its events are news."""

from collections import deque
from datetime import datetime
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from edge.act.state import ClockState, Mode
from edge.formats import one_line
from edge.hub.hearing import checked
from edge.listen.status import BoxStatus
from edge.records import Event
from edge.site.room import Box

SILENT_S = 25.0  # a box gives its health every 10 s
STALE_S = 20.0  # longer than a box takes to reconnect
LEAST_DOUBT_S = 0.02  # in a box's dating of a sample
HEARTBEATS = 6  # of which the least delayed gives the clock's offset
MOST_NAMES = 100  # a repeat of an older event is stale as well
MOST_HELD = 20
WARNS_S = 600.0


class Heartbeat(Struct):
    time: Annotated[datetime, Meta(tz=True)]
    faults: list[str] = []
    modes: list[Mode] = []
    clock: ClockState = "set"
    run: str = ""


class DatedEvent(NamedTuple):
    """An event with its times on the hub's scale, where they may be out by `doubt_s`."""

    event: Event
    doubt_s: float


class _Known(NamedTuple):
    id: int
    start_s: float
    doubt_s: float
    progress: tuple[bool, float]  # whether it has ended, and how much of it had been heard


class BoxWatch:
    """Times are seconds on the hub's scale, whose zero is `origin_s` after 1970.

    One thread gives it messages; any may ask for `status` and `warnings`.
    """

    def __init__(self, box: Box, origin_s: float) -> None:
        self.box, self._origin_s = box, origin_s
        self._health: Heartbeat | None = None
        self._heard_s, self._offline = 0.0, False
        self._offsets_s: deque[float] = deque(maxlen=HEARTBEATS)
        self._known: dict[str, _Known] = {}
        self._held: deque[tuple[Event, float]] = deque(maxlen=MOST_HELD)
        self._count = 0
        self._refusal = "", 0.0  # why, and until when to say so

    def receive(
        self, kind: str, payload: bytes, now_s: float, *, retained: bool
    ) -> list[DatedEvent]:
        """`kind` is the topic's last part. `retained` messages may be of any age."""
        try:
            if kind == "availability":
                self._offline = payload != b"online"
            elif kind == "health":
                return self._take_heartbeat(
                    msgspec.json.decode(payload, type=Heartbeat), now_s, retained
                )
            elif kind == "event" and not retained:
                return self._admit(_decode_event(payload), now_s, may_hold=True)
        except (ValueError, msgspec.DecodeError, RecursionError):
            self._refuse("a message that cannot be read", now_s)
        return []

    def status(self, now_s: float) -> BoxStatus:
        name, health = self.box.name, self._health
        if not health or self._is_silent(now_s):
            return BoxStatus(name, "silent", "is silent")
        if health.faults:
            return BoxStatus(name, "fault", f"has a fault: {one_line(health.faults[0][:200])}")
        if health.modes:
            return BoxStatus(name, "disarmed", f"is not armed: {health.modes[0].name}")
        return BoxStatus(name, "ok", "is listening")

    def warnings(self, now_s: float) -> list[str]:
        what, until_s = self._refusal
        return [f"box {self.box.name} sent {what}, which was ignored"] * (now_s < until_s)

    def _is_silent(self, now_s: float) -> bool:
        return self._offline or now_s - self._heard_s > SILENT_S

    def _take_heartbeat(self, health: Heartbeat, now_s: float, retained: bool) -> list[DatedEvent]:
        if last := self._health:
            restarted = health.run != last.run
            went_back = health.clock == "stepped" or (restarted and self._is_silent(now_s))
            if health.time == last.time or (health.time < last.time and not went_back):
                return []  # a repeat, which must not turn the clock back to its own time
            if restarted or health.clock == "stepped" or health.clock != last.clock:
                self._offsets_s.clear()
        self._health, self._heard_s = health, now_s
        if retained:
            return []
        self._offline = False
        self._offsets_s.append(now_s - health.time.timestamp())
        held = [(event, at_s) for event, at_s in self._held if now_s - at_s <= STALE_S]
        self._held.clear()
        return [dated for event, at_s in held for dated in self._admit(event, at_s, may_hold=False)]

    def _admit(self, event: Event, now_s: float, *, may_hold: bool) -> list[DatedEvent]:
        """Its `time` and its arrival each date the sound. Their difference is the doubt."""
        assert event.time
        length_s = max(event.end_s or 0.0, event.decided_s) - event.start_s
        known, progress = self._known.get(event.name), (event.end_s is not None, length_s)
        if known and (known.progress[0] or progress <= known.progress):
            return []
        start_s = event.time.timestamp() + min(self._offsets_s, default=-self._origin_s)
        late_s = now_s - length_s - (known.start_s if known else start_s)
        if abs(late_s) > STALE_S:
            if may_hold:  # the next heartbeat may show that the clock was to blame
                self._held.append((event, now_s))
            elif event.alarm:
                self._refuse("a stale alarm", now_s)
            return []
        if not known:
            self._count += 1
            doubt_s = LEAST_DOUBT_S + abs(late_s)
            known = _Known(self._count, start_s + min(late_s, 0.0), doubt_s, progress)
        self._known[event.name] = known._replace(progress=progress)
        if len(self._known) > MOST_NAMES:
            del self._known[next(iter(self._known))]
        shift_s = known.start_s - event.start_s
        event = replace(
            event,
            id=known.id,
            start_s=known.start_s,
            decided_s=event.decided_s + shift_s,
            end_s=None if event.end_s is None else event.end_s + shift_s,
            time=None,
        )
        return [DatedEvent(event, known.doubt_s)]

    def _refuse(self, what: str, now_s: float) -> None:
        self._refusal = what, now_s + WARNS_S


def _decode_event(payload: bytes) -> Event:
    event = msgspec.json.decode(payload, type=Event)
    if not (event.name and event.time and event.time.tzinfo):
        raise ValueError("no listener sent this")
    return checked(event)
