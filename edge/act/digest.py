"""Which news of an incident is worth a message to a person. Times are passed in."""

from collections import Counter

from edge.records import Event

QUIET_S = 300.0  # with no alarm for this long, the next one begins a new incident
UPDATE_GAPS_S = (30.0, 120.0, 900.0)  # the last repeats


class Digest:
    """Anything worse than was told is told at once. More of the same is counted, and told later."""

    def __init__(self) -> None:
        self.alarms: dict[int, Event] = {}  # by id, oldest first
        self.has_picture = False
        self._told: set[str] = set()
        self._untold = False
        self._heard_s = self._told_s = 0.0
        self._updates = 0

    @property
    def latest(self) -> Event:
        return next(reversed(self.alarms.values()))

    @property
    def confirmed(self) -> bool:
        return "confirmed" in self._told

    def is_over(self, now_s: float) -> bool:
        return now_s - self._heard_s > QUIET_S and not self._untold

    def add(self, event: Event, now_s: float) -> bool:
        """Returns whether to tell of it at once."""
        known, self.alarms[event.id] = self.alarms.get(event.id), event
        self._untold |= not known or (known.room, known.zone) != (event.room, event.zone)
        self._heard_s = now_s
        news = {event.label, *["confirmed"] * event.confirmed} - self._told
        if news:
            self._told |= news
            self._told_s, self._untold = now_s, False
        return bool(news)

    def update_due(self, now_s: float) -> bool:
        """If one is, it is taken as sent."""
        gap_s = UPDATE_GAPS_S[min(self._updates, len(UPDATE_GAPS_S) - 1)]
        waited = now_s - self._told_s >= gap_s or now_s - self._heard_s > QUIET_S
        if due := self._untold and waited:
            self._told_s, self._untold, self._updates = now_s, False, self._updates + 1
        return due

    def tally(self) -> str:
        counts = Counter(event.label for event in self.alarms.values())
        return ", ".join(f"{label} ({count})" for label, count in counts.items())
