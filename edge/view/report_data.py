"""All that goes into one report, gathered in bounded memory however long the source is."""

import heapq
import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from edge.journal.entries import AFTER_S, BEFORE_S, Span, outside
from edge.records import LABELS, NOTABLE, THREATS, Event, Label
from edge.site import Site
from edge.view.event_clip import EventClip
from edge.view.series import LevelSeries
from edge.view.stored_files import Figure
from edge.view.wording import PageEvent, is_real_alarm, is_threat

# With the limit on each series, these keep a report without pictures under 25 MB.
MOST_EVENTS = 20_000  # a day of 800 an hour
MOST_THREATS = 500
MOST_LINES = 500  # of each list of gaps, faults or files
MOST_PICTURES = 50

EventKey = tuple[str, int]
Line = TypeVar("Line")


class RankedEvent(NamedTuple):
    rank: tuple[int, float, str, int]  # no two are equal
    at_s: float
    event: Event


@dataclass(kw_only=True)
class ReportData:
    """Times are seconds from the start of the recording or span."""

    settings: list[tuple[float, Site]]  # each with the time from which it was in force
    title: str
    levels: list[LevelSeries]  # coarsest first
    threshold: LevelSeries
    peak_valley: LevelSeries
    # Slow, so only for the events that are kept.
    describe: Callable[[Event, Site, float], PageEvent]
    resolution: str = ""
    subtitle: str = ""
    duration_s: float = 0.0
    offsets: list[tuple[float, float]] = field(default_factory=list)  # from when, to local time
    first_hour_s: float = 0.0
    why_no_bearing: str = ""
    gaps: list[Span] = field(default_factory=list)  # in which nothing is known to have been heard
    faults: list[Span] = field(default_factory=list)
    unwritten_s: float = 0.0  # at the end, which a running listener has yet to write
    caveats: list[str] = field(default_factory=list)
    log: list[tuple[str, str]] = field(default_factory=list)
    facts: list[tuple[str, str]] = field(default_factory=list)
    why_no_sound: dict[str, str] = field(default_factory=dict)  # by the event's name
    pictures: defaultdict[str, list[Figure]] = field(  # likewise
        default_factory=lambda: defaultdict(list)
    )
    alarms: Counter[Label] = field(default_factory=Counter)  # real ones
    verifiers: set[str] = field(default_factory=set)
    counts: Counter[str] = field(default_factory=Counter)
    thinned_from_s: float = math.inf  # the time of the first event that there was no room for
    _last_alarm_s: float = -math.inf
    _unranked: deque[tuple[Event, float]] = field(default_factory=deque)
    _by_hour: Counter[tuple[Label, int]] = field(default_factory=Counter)
    _kept: list[RankedEvent] = field(default_factory=list)
    _clips: dict[EventKey, tuple[tuple[int, float], EventClip]] = field(default_factory=dict)

    @property
    def heard_s(self) -> float:
        """By a box with no fault."""
        spans = outside([*self.gaps, *self.faults], self.duration_s - self.unwritten_s)
        return sum(end_s - start_s for start_s, end_s in spans)

    def site_at(self, at_s: float) -> Site:
        earlier = (site for from_s, site in reversed(self.settings) if from_s <= at_s)
        return next(earlier, self.settings[0][1])

    def add(self, event: Event, at_s: float) -> None:
        """Every event is counted. When there are too many to list, the lesser and later go."""
        self._by_hour[event.label, int((at_s - self.first_hour_s) // 3600)] += 1
        if is_real_alarm(event):
            self.alarms[event.label] += 1
            self.counts["confirmed"] += event.confirmed
        elif is_threat(event):
            kind = "unsure" if not event.alarm else "tests" if event.test else "dismissed"
            self.counts[kind] += 1
        self.verifiers.add(event.verifier or "none")
        self.counts["events"] += 1
        self.counts["threats"] += is_threat(event)
        self.counts["clipped"] += event.clipped
        self.counts["doubtful times"] += event.clock != "set"
        self._rank(until_s=at_s - BEFORE_S)
        self._unranked.append((event, at_s))
        if event.alarm:
            self._last_alarm_s = at_s

    def _rank(self, until_s: float = math.inf) -> None:
        """An event waits until it is known whether an alarm follows, whose context it would be."""
        while self._unranked and self._unranked[0][1] < until_s:
            event, at_s = self._unranked.popleft()
            near = -BEFORE_S <= at_s - self._last_alarm_s <= AFTER_S
            rank = _severity(event, in_incident=near), -at_s
            heapq.heappush(self._kept, RankedEvent((*rank, event.name, event.id), at_s, event))
            if len(self._kept) > MOST_EVENTS:
                self.thinned_from_s = min(self.thinned_from_s, heapq.heappop(self._kept).at_s)

    def has_room_for_clip(self, event: Event) -> bool:
        full, severity = len(self._clips) >= MOST_THREATS, _severity(event)
        return not full or any(rank[0] < severity for rank, _ in self._clips.values())

    def add_clips(self, cut: Iterable[tuple[Event, EventClip]]) -> None:
        for event, clip in cut:
            self._clips[event.name, event.id] = (_severity(event), -event.start_s), clip
            if len(self._clips) > MOST_THREATS:
                del self._clips[min(self._clips, key=lambda key: self._clips[key][0])]

    def clip_of(self, event: Event) -> EventClip | None:
        return self._clips.get((event.name, event.id), (None, None))[1]

    def events(self) -> list[RankedEvent]:
        self._rank()
        return sorted(self._kept, key=lambda kept: kept.at_s)

    def threats(self) -> list[RankedEvent]:
        """Those that get a section of their own, in time order."""
        gravest = heapq.nlargest(MOST_THREATS, (k for k in self.events() if is_threat(k.event)))
        return sorted(gravest, key=lambda kept: kept.at_s)

    def counts_by_hour(self) -> dict[Label, list[int]]:
        hours = range(max(1, math.ceil((self.duration_s - self.first_hour_s) / 3600)))
        counts = {label: [self._by_hour[label, hour] for hour in hours] for label in LABELS}
        return {label: row for label, row in counts.items() if any(row)}


def first_lines(lines: list[Line], most: int, more: Line) -> list[Line]:
    return [*lines[:most], more] if len(lines) > most else lines


def _severity(event: Event, *, in_incident: bool = False) -> int:
    """Real alarms, other alarms, unsure threats, sounds near an alarm, notable ones, the rest."""
    if event.alarm:
        return 5 if is_real_alarm(event) else 4
    if event.label in THREATS:
        return 3
    return 2 if in_incident else int(event.label in NOTABLE or event.unusual)
