"""Alarms and the box's condition, to an alarm receiving centre by SIA DC-09."""

import math
import threading
from collections import deque
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from edge.act.dc09 import TIME_FORMAT, NotUnderstood, Transmitter, text_field
from edge.act.outbox import Contents, Outbox, Signal
from edge.act.output import Outcome, Output, Report
from edge.act.state import State
from edge.act.state_file import load_state
from edge.errors import EarshotError
from edge.records import Event
from edge.site.outputs import Receiver
from edge.site.templates import place_of, summary_of

RETRY_S, LONGEST_RETRY_S = 0.5, 10.0
LOST_S = 300.0
REPEAT_S = 10.0  # a burst of shots is one alarm in each zone
BOX_ZONE, DEFAULT_ZONE = 0, 1
TEST, TROUBLE, TROUBLE_RESTORE, BYPASS, UNBYPASS = "RX", "UT", "UJ", "UB", "UU"


class Centre(Output):
    """`receivers` are the main one and its backups. Each is polled, on a thread of its own."""

    def __init__(
        self,
        name: str,
        receivers: Sequence[Receiver],
        state_folder: Path,
        report: Report,
        *,
        now: Callable[[], datetime],
        monotonic: Callable[[], float],
    ) -> None:
        self.name, self._main, self._report = name, receivers[0], report
        self.destinations = [name]
        self._now, self._monotonic = now, monotonic
        self._file = state_folder / f"{name}-{self._main.account}.json".replace(" ", "-")
        self._paths = [Transmitter(receiver, now) for receiver in receivers]
        self._problems: dict[Transmitter, str] = {}
        self._outbox = Outbox()
        self._state: State | None = None
        self._answered: deque[tuple[int, str, int]] = deque(maxlen=256)
        self._sent_s: dict[tuple[str, int], float] = {}  # by code and zone
        # By sequence number: the event's id, and its monotonic time, which no wrong clock spoils.
        self._origins: dict[int, tuple[int | None, float]] = {}
        self._refusals: dict[str, str] = {}  # by code
        self._closed = False

    def check(self) -> str:
        """A link test, which no operator sees."""
        for path in self._paths:
            try:
                path.poll()
            except EarshotError as error:
                raise EarshotError(f"{path.address}: {error}") from error
        return "; ".join(
            f"{path.address} acknowledges account {path.receiver.account}"
            + (", encrypted" if path.receiver.key_file else ", NOT encrypted: set `key_file`")
            for path in self._paths
        )

    def start(self) -> None:
        self._saved = load_state(self._file, Contents) or Contents()
        self._heard_s = self._monotonic()
        for path in self._paths:
            threading.Thread(target=self._serve, args=[path], name=self.name, daemon=True).start()

    def wants(self, event: Event, state: State) -> bool:
        return event.alarm

    def publish(self, event: Event) -> None:
        main, state = self._main, self._state or State()
        codes = [main.alarm_code] + [main.confirmed_code] * event.confirmed
        real = not (event.drill or state.held_off) and (not event.test or state.live_replay)
        zone = main.zones.get(event.zone or "") or main.zones.get(event.room or "", DEFAULT_ZONE)
        with self._outbox.lock:
            for urgency, code in enumerate(codes, 1) if real else [(0, TEST)]:
                if (event.id, code, zone) in self._answered:
                    continue
                self._answered.append((event.id, code, zone))
                since_s = self._monotonic() - self._sent_s.get((code, zone), -math.inf)
                if since_s < REPEAT_S and not event.drill:
                    self._report(Outcome(event.id, self.name, f"{code} was raised just before"))
                    continue
                self._sent_s[code, zone] = self._monotonic()
                if real:
                    self._outbox.contents.standing.setdefault(f"{code[0]}R", set()).add(zone)
                self._add(code, zone, summary_of(event), event, urgency)

    def update(self, state: State) -> None:
        replay = any(mode.name == "replay" for mode in state.modes)
        with self._outbox.lock:
            before, self._state = self._state, state
            if not before and not replay:  # a replay must neither send nor lose the box's own
                self._outbox.keep_in(self._file, self._saved)
            for contact, code in self._alarm_codes().items():
                if not state.contacts.get(contact) and (not before or before.contacts.get(contact)):
                    self._restore_alarm(code)
            if not replay:
                self._follow(TROUBLE, TROUBLE_RESTORE, "; ".join(state.faults))
                self._follow(BYPASS, UNBYPASS, state.held_off and f"not armed: {state.held_off}")
            self._outbox.lock.notify_all()

    def faults(self) -> list[str]:
        lost = self._unreachable() and self._monotonic() - self._heard_s > LOST_S
        return [f"{self.name} has not answered for {LOST_S / 60:g} minutes"] * lost

    def warnings(self) -> list[str]:
        problems = [f"{path.address}: {text}" for path, text in list(self._problems.items())]
        return [f"{self.name}, {text}" for text in (*problems, *self._refusals.values())]

    def close(self) -> None:
        with self._outbox.lock:
            for code in self._alarm_codes().values():
                self._restore_alarm(code)
            self._outbox.lock.wait_for(lambda: not self._outbox.first() or self._unreachable(), 1)
            self._closed = True
            self._outbox.lock.notify_all()
        self._outbox.close()

    def _unreachable(self) -> bool:
        return len(self._problems) == len(self._paths)

    def _alarm_codes(self) -> dict[str, str]:
        return {"confirmed": self._main.confirmed_code, "alarm": self._main.alarm_code}

    def _restore_alarm(self, code: str) -> None:
        for zone in sorted(self._outbox.contents.standing.pop(restore := f"{code[0]}R", ())):
            self._sent_s.pop((code, zone), None)
            self._add(restore, zone)

    def _follow(self, code: str, restore: str, cause: str | None) -> None:
        """Tell of a condition when it begins and when it ends."""
        standing = self._outbox.contents.standing
        if cause and restore not in standing:
            standing[restore] = {BOX_ZONE}
            self._add(code, BOX_ZONE, cause)
        elif not cause and restore in standing:
            del standing[restore]
            self._add(restore, BOX_ZONE)

    def _add(
        self, code: str, zone: int, text: str = "", event: Event | None = None, urgency: int = 0
    ) -> None:
        now = self._now()
        time, place = (event.time or now, place_of(event)) if event else (now, "")
        sequence = self._outbox.add(Signal(code, zone, time, text, place, urgency))
        happened_s = self._monotonic() - (now - time).total_seconds()
        self._origins[sequence] = event.id if event else None, happened_s
        self.dropped = self._outbox.dropped

    def _serve(self, path: Transmitter) -> None:
        lock, ahead = self._outbox.lock, self._paths[: self._paths.index(path)]

        def due() -> Signal | None:
            return self._outbox.first() if all(p in self._problems for p in ahead) else None

        def has_news() -> bool:  # the signal that has just failed waits out the pause
            return self._closed or due() not in (None, failed)

        failed: Signal | None = None
        pause_s, retry_s = 0.0, RETRY_S
        while True:
            with lock:
                lock.wait_for(has_news, pause_s)
                if self._closed:
                    return
                signal = due()
            if self._try(path, signal):
                pause_s, retry_s, failed = path.receiver.poll_s, RETRY_S, None
            else:
                if signal != failed:
                    self._tell(signal, f"waiting for {path.address} to take {{}}")
                pause_s, retry_s, failed = retry_s, min(2 * retry_s, LONGEST_RETRY_S), signal

    def _try(self, path: Transmitter, signal: Signal | None) -> bool:
        """Send the signal, or with none a poll. Returns whether the receiver answered."""
        try:
            if signal:
                path.send(signal.sequence, partial(self._data, signal))
                self._refusals.pop(signal.code, None)
            else:
                path.poll()
            self._tell(signal, f"{{}} acknowledged by {path.address}", done=True)
        except Exception as error:  # whatever a receiver says, this thread must try again
            self.failed += 1
            # A signal that even the last receiver cannot take must not block those behind it.
            if not (signal and isinstance(error, NotUnderstood) and path is self._paths[-1]):
                with self._outbox.lock:
                    self._problems[path] = str(error)
                    self._outbox.lock.notify_all()
                return False
            self._refusals[signal.code] = f"{path.address}, sent {signal.code}: {error}"
            self._tell(signal, f"not taken: {path.address} does not understand {{}}")
        with self._outbox.lock:
            self._problems.pop(path, None)
            self._heard_s = self._monotonic()
            self._outbox.remove(signal)
        return True

    def _tell(self, signal: Signal | None, action: str, *, done: bool = False) -> None:
        if signal and (event_id := self._origins.get(signal.sequence, (None,))[0]):
            self._report(Outcome(event_id, self.name, action.format(signal.code), done))

    def _data(self, signal: Signal, receivers_now: datetime) -> str:
        time = signal.time
        if origin := self._origins.get(signal.sequence):
            time = receivers_now - timedelta(seconds=self._monotonic() - origin[1])
        extended = text_field("I", signal.text) + text_field("L", signal.place)
        return f"Nri1/{signal.code}{signal.zone:03}][H{time:{TIME_FORMAT}}]{extended}"
