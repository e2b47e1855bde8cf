"""The latest events and what was done about them, for the status."""

import threading
from collections import defaultdict, deque

from edge.act.output import Outcome, Output
from edge.act.state import State
from edge.records import THREATS, Event

MOST_EVENTS = 50  # each of alarms, other threats and the rest, so that none pushes out a graver one


class Recent(Output):
    name = "status"

    def __init__(self) -> None:
        self._events: defaultdict[str, dict[int, Event]] = defaultdict(dict)
        self._outcomes: deque[Outcome] = deque(maxlen=10 * MOST_EVENTS)
        self._turn = threading.Lock()

    def wants(self, event: Event, state: State) -> bool:
        return True

    def publish(self, event: Event) -> None:
        rank = "alarm" if event.alarm else "threat" if event.label in THREATS else "other"
        with self._turn:
            for events in self._events.values():
                events.pop(event.id, None)
            events = self._events[rank]
            events[event.id] = event
            if len(events) > MOST_EVENTS:
                del events[next(iter(events))]

    def report(self, outcome: Outcome) -> None:
        with self._turn:
            self._outcomes.append(outcome)

    def snapshot(self) -> tuple[list[Event], list[Outcome]]:
        with self._turn:
            events = {key: e for rank in self._events.values() for key, e in rank.items()}
            outcomes = [outcome for outcome in self._outcomes if outcome.event_id in events]
        return sorted(events.values(), key=lambda event: (event.start_s, event.id)), outcomes
