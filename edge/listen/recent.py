"""The latest events and what was done about them, for the status."""

import threading
from collections import defaultdict, deque

from msgspec.structs import astuple

from edge.act.output import Outcome, Output
from edge.act.state import State
from edge.listen.status import Totals
from edge.records import THREATS, Event

MOST_EVENTS = 50  # each of alarms, other threats and the rest, so that none pushes out a graver one


class Recent(Output):
    name = "status"

    def __init__(self) -> None:
        self._events: defaultdict[str, dict[int, Event]] = defaultdict(dict)
        self._outcomes: deque[Outcome] = deque(maxlen=10 * MOST_EVENTS)
        self.totals = Totals()
        self._lock = threading.Lock()

    def wants(self, event: Event, state: State) -> bool:
        return True

    def publish(self, event: Event) -> None:
        rank = "alarm" if event.alarm else "threat" if event.label in THREATS else "other"
        with self._lock:
            for events in self._events.values():
                events.pop(event.id, None)
            events = self._events[rank]
            events[event.id] = event
            if len(events) > MOST_EVENTS:
                del events[next(iter(events))]
            if event.end_s is not None and event.id > 0 and not event.test:
                labels, alarms, confirmed = astuple(self.totals)
                labels = labels | {event.label: labels.get(event.label, 0) + 1}
                self.totals = Totals(labels, alarms + event.alarm, confirmed + event.confirmed)

    def report(self, outcome: Outcome) -> None:
        with self._lock:
            self._outcomes.append(outcome)

    def snapshot(self) -> tuple[list[Event], list[Outcome]]:
        with self._lock:
            events = {key: e for rank in self._events.values() for key, e in rank.items()}
            outcomes = [outcome for outcome in self._outcomes if outcome.event_id in events]
        return sorted(events.values(), key=lambda event: (event.start_s, event.id)), outcomes
