"""When a box was hearing, and when it had a fault, as far as its journal shows."""

from bisect import bisect_right
from datetime import datetime

from edge.journal.entries import Minute, Note, Span, outside

UNWRITTEN_S = 100  # the listener may hold its latest minute this long before it writes it
JITTER_S = 5  # between the end of one minute and the time that the next is given


class Coverage:
    """Times are seconds from `start`. `notes` begin with those that were in force then."""

    def __init__(
        self, start: datetime, duration_s: float, minutes: list[Minute], notes: list[Note]
    ) -> None:
        self._duration_s = duration_s
        self._notes = [((note.time - start).total_seconds(), note) for note in notes]
        starts_s = ((minute.time - start).total_seconds() for minute in minutes)
        # The end of each stretch that was heard, by its start.
        self._heard = {at_s: at_s + m.heard_s for at_s, m in zip(starts_s, minutes, strict=True)}
        resumed_s = [at_s for at_s, note in self._notes if note.kind in ("start", "recovered")]
        self._unwritten_from_s = sorted([*self._heard.values(), *resumed_s])

    def add(self, start_s: float, end_s: float) -> None:
        """An event or stored audio shows that the box was hearing, though a power cut may have
        lost that minute's row."""
        earlier = bisect_right(self._unwritten_from_s, start_s)
        if earlier and start_s - self._unwritten_from_s[earlier - 1] < UNWRITTEN_S:
            start_s = self._unwritten_from_s[earlier - 1]
        self._heard[start_s] = max(end_s, self._heard.get(start_s, end_s))

    def gaps(self, since_end_s: float) -> tuple[list[Span], float]:
        """The gaps, and the seconds at the end that a running listener may not have written."""
        gaps = outside(self._heard.items(), self._duration_s)
        if gaps == [(0, self._duration_s)] and since_end_s > UNWRITTEN_S:
            return gaps, 0.0
        runs = [note.kind for _, note in self._notes if note.kind in ("start", "stop")]
        written_s = max([*self._heard.values(), *self._unwritten_from_s], default=-UNWRITTEN_S)
        running = runs[-1:] != ["stop"] and self._duration_s + since_end_s - written_s < UNWRITTEN_S
        end_s = min(self._duration_s, max(0, written_s)) if running else self._duration_s
        gaps = outside(self._heard.items(), end_s)
        long = [gap for gap in gaps if gap[1] - gap[0] > JITTER_S or gap == (0, end_s)]
        return long, self._duration_s - end_s

    def faults(self) -> list[tuple[Note, Span]]:
        """Each that touches the span. A listener that starts again notes its faults afresh."""
        found: list[tuple[float, Note, float]] = []
        standing: dict[str, tuple[float, Note]] = {}
        for at_s, note in self._notes:
            if note.kind == "fault":
                standing.setdefault(note.fault, (at_s, note))
            elif note.kind == "recovered" and note.fault in standing:
                found.append((*standing.pop(note.fault), at_s))
            elif note.kind in ("start", "stop"):
                found += [(*fault, at_s) for fault in standing.values()]
                standing.clear()
        found += [(*fault, self._duration_s) for fault in standing.values()]
        return [(note, (max(0, from_s), to_s)) for from_s, note, to_s in found if to_s > 0]
