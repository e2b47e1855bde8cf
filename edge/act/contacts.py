"""The ALARM, CONFIRMED and FAULT contacts.

ALARM and CONFIRMED are energised to signal, so a reboot is no hold-up call. FAULT is energised
while all is well, so a power cut signals it.
"""

import math
import threading
from collections import deque
from collections.abc import Callable, Sequence

from edge.act.output import Outcome, Report
from edge.act.pins import Pins, wired
from edge.errors import EarshotError
from edge.records import Event
from edge.site.alarm import Relay

LONGEST_TEST_S = 300
MOCKED = "the pins are gpiozero's mocks: no relay will move"


class Contacts:
    """`publish` signals at once. `tick`, called on a timer of its own, releases."""

    def __init__(
        self, relay: Relay, pins: Pins, report: Report, monotonic: Callable[[], float]
    ) -> None:
        self.signalling = {"alarm": False, "confirmed": False, "fault": True}
        self._relay, self._pins, self._report, self._monotonic = relay, pins, report, monotonic
        self._wired = wired(relay)
        self.held_off: str | None = None  # why no new event signals; what is signalling goes on
        self._faulty = True
        self._until_s = dict.fromkeys(self.signalling, -math.inf)
        self._tested_until_s = dict(self._until_s)
        self._answered: deque[tuple[int, str]] = deque(maxlen=256)
        self._failures: dict[str, str] = {}
        self._closed = False
        self._lock = threading.RLock()

    def publish(self, event: Event) -> None:
        """Each event signals ALARM once for each label that it takes, and CONFIRMED once."""
        calls: dict[str, str] = {"alarm": event.label} if event.alarm else {}
        calls |= {"confirmed": "confirmed"} if event.confirmed else {}
        with self._lock:
            for contact, cause in calls.items():
                if (event.id, cause) not in self._answered:
                    self._answered.append((event.id, cause))
                    self._trigger(contact, event)

    def tick(self, *, faulty: bool) -> None:
        with self._lock:
            self._faulty = faulty
            self._drive()

    def test(self, contacts: Sequence[str], duration_s: float) -> None:
        """Signal whatever the mode, and for that long only, even where the contacts latch."""
        if not 1 <= duration_s <= LONGEST_TEST_S:
            raise EarshotError(f"a test of the contacts lasts from 1 to {LONGEST_TEST_S} seconds")
        if unwired := [contact for contact in contacts if contact not in self._wired]:
            raise EarshotError(f"the site file has no `relay.{unwired[0]}_pin`")
        with self._lock:
            self._tested_until_s |= dict.fromkeys(contacts, self._monotonic() + duration_s)
            self._drive()
        if faults := self.faults():
            raise EarshotError(faults[0])

    def reset(self) -> None:
        with self._lock:
            self._until_s = dict.fromkeys(self.signalling, -math.inf)
            self._tested_until_s = dict(self._until_s)
            self._drive()

    def faults(self) -> list[str]:
        return list(self._failures.values())

    def warnings(self) -> list[str]:
        return [MOCKED] * (self._pins.simulated and bool(self._wired)) + self._relay.warnings()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self.signalling = {"alarm": False, "confirmed": False, "fault": True}
            self._pins.close()

    def _trigger(self, contact: str, event: Event) -> None:
        now_s, relay = self._monotonic(), self._relay
        already = self._until_s[contact] > now_s
        if held := self.held_off or self._closed:
            action = f"would have signalled; held off ({self.held_off or 'stopping'})"
        else:
            if not already or relay.retrigger == "extend":
                self._until_s[contact] = math.inf if relay.latch else now_s + relay.pulse_s
            self._drive()
            action = self._failures.get(contact, "already signalling" if already else "signalled")
        if contact in self._wired:
            done = not held and contact not in self._failures
            self._report(Outcome(event.id, f"{contact} contact", action, done))

    def _drive(self) -> None:
        now_s = self._monotonic()
        for contact, was in self.signalling.items():
            signal = now_s < max(self._until_s[contact], self._tested_until_s[contact])
            signal |= contact == "fault" and self._faulty
            if self._closed or (signal == was and contact not in self._failures):
                continue
            self.signalling[contact] = signal
            try:
                if contact in self._wired:
                    self._pins.energise(contact, signal != (contact == "fault"))
                self._failures.pop(contact, None)
            except Exception as error:  # the other contacts must still be driven; this is retried
                self._failures[contact] = f"the {contact} pin cannot be driven ({error})"
