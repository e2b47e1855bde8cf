"""Recent alarms, saved so that a restart forgets neither a first shot nor a standing alarm."""

import math
import threading
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from edge.act.state_file import StateWriter, load_state
from edge.listen.clock import WallClock
from edge.listen.status import StandingAlarm
from edge.records import Event

STANDS_S = 3600.0  # unless acknowledged; it is also the most that `confirm_within_s` can be
MOST_ALARMS = 50


class _Alarm(Struct, frozen=True):
    event: Event
    onset_s: float  # on the monotonic clock, which a restart leaves alone and a reboot does not
    counts: bool  # toward confirming a later one
    stands: bool = True


class _SavedAlarms(Struct):
    boot: str
    alarms: list[_Alarm]


class Alarms:
    """Any thread may call any method. The file is written on a thread of its own."""

    def __init__(self, file: Path, clock: WallClock) -> None:
        self._clock = clock
        self._alarms = {alarm.event.name: alarm for alarm in self._load(file)}
        self._lock = threading.Lock()
        self._writer = StateWriter(file, self._encode)

    def add(self, event: Event, age_s: float) -> None:
        with self._lock:
            new = _Alarm(event, self._clock.monotonic() - age_s, counts=not event.test)
            known = self._alarms.get(event.name, new)
            worse = event.confirmed and not known.event.confirmed
            self._alarms[event.name] = replace(known, event=event, stands=known.stands or worse)
            if len(self._alarms) > MOST_ALARMS:
                del self._alarms[min(self._alarms.values(), key=_importance).event.name]
        self._writer.changed()

    def recall(self, elapsed_s: float, *, counting: bool = False) -> list[Event]:
        """The saved events, timed on a stream that has run this long, and with negative ids."""
        alarms = [alarm for alarm in self._current() if alarm.counts or not counting]
        origin_s = self._clock.monotonic() - elapsed_s
        return [
            _moved(alarm.event, number, alarm.onset_s - origin_s)
            for number, alarm in enumerate(alarms, -len(alarms))
        ]

    def standing(self) -> StandingAlarm | None:
        events = [alarm.event for alarm in self._current() if alarm.stands]
        if not (events := [event for event in events if not event.test] or events):
            return None
        confirmed = any(event.confirmed for event in events)
        return StandingAlarm(confirmed, [event.name for event in events], events[0].test)

    def acknowledge(self) -> None:
        self._change_all(stands=False)

    def stop_counting(self) -> None:
        self._change_all(counts=False)

    def expire(self) -> None:
        """So that no reboot under an unset clock can bring back an old one."""
        oldest_s = self._clock.monotonic() - STANDS_S
        with self._lock:
            for name in [name for name, a in self._alarms.items() if a.onset_s <= oldest_s]:
                del self._alarms[name]
                self._writer.changed()

    def close(self) -> None:
        self._writer.close()

    def _current(self) -> list[_Alarm]:
        oldest_s = self._clock.monotonic() - STANDS_S
        with self._lock:
            return [alarm for alarm in self._alarms.values() if alarm.onset_s > oldest_s]

    def _change_all(self, **fields: bool) -> None:
        with self._lock:
            self._alarms = {name: replace(a, **fields) for name, a in self._alarms.items()}
        if self._alarms:
            self._writer.changed()

    def _load(self, file: Path) -> list[_Alarm]:
        saved = load_state(file, _SavedAlarms) or _SavedAlarms("", [])
        if saved.boot == self._clock.boot:
            return saved.alarms
        return [self._after_reboot(alarm) for alarm in saved.alarms]

    def _after_reboot(self, alarm: _Alarm) -> _Alarm:
        """One whose age no clock can vouch for is still shown, but confirms nothing."""
        now, event = self._clock.now(), alarm.event
        age_s = (now - event.time).total_seconds() if event.time else math.inf
        sure = event.clock == self._clock.state == "set" and age_s > 0
        onset_s = self._clock.monotonic() - max(age_s, 0)
        return replace(alarm, onset_s=onset_s, counts=alarm.counts and sure)

    def _encode(self) -> bytes:
        return msgspec.json.encode(_SavedAlarms(self._clock.boot, self._current()))


def _importance(alarm: _Alarm) -> tuple[bool, float]:
    """No number of screams may push out the shot that they follow."""
    return alarm.event.beyond_doubt, alarm.onset_s


def _moved(event: Event, number: int, start_s: float) -> Event:
    shift_s = start_s - event.start_s
    decided_s, end_s = event.decided_s + shift_s, (event.end_s or event.decided_s) + shift_s
    return replace(event, id=number, start_s=start_s, decided_s=decided_s, end_s=end_s)
