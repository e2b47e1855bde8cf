"""Boxes' events in, the building's events out, with no I/O and no clock."""

import math
from collections import deque
from dataclasses import dataclass, field

from msgspec.structs import replace

from edge.decide.confirmation import Confirmation
from edge.geometry import SOUND_SPEED_M_S
from edge.hub.crossing import MOST_RAYS, cross
from edge.hub.hearing import Hearing, located
from edge.locate.recent import RecentSources
from edge.records import NOTABLE, VOICES, Event
from edge.site import Site
from edge.site.room import Box

DETOUR = 1.5  # by doors and corners, a sound's path is up to this much longer than a straight line
STOREY_M = 10.0  # of path, by the stairs
ONSET_S = 0.05  # by which two boxes may disagree on when a sound began
VOICE_ONSET_S = 0.5  # a voice swells, so a far box notices it later
OTHER_LABEL_S = 0.03  # the cost of a different label, as an error in time
WAIT_S = 2.0  # for further boxes' reports, after the latest
BATCH_S = 0.25  # reports that change nothing are merged in one batch, this much later
SIDE_BY_SIDE_M = 8.0  # between closer sensors, sound is too quick to confuse a burst's shots
LONGEST_S = 120.0  # that an event stays open, if a box never ends it
MOST_OPEN = 200
NEAR_S = 60.0  # two alarms further apart than this are two sounds, whatever the clocks' doubt


@dataclass(eq=False)
class Group:
    """The hearings of one sound: one at most from each box."""

    id: int
    test: bool
    hearings: dict[str, Hearing] = field(default_factory=dict)
    heard_s: float = 0.0  # when its latest report came
    due_s: float | None = None  # when `event` is to be brought up to date
    event: Event | None = None


class Merge:
    """`add` each form of each box's event, and then collect the `updates`.

    An event comes out on the first box's report, again when its label, grade or place changes,
    and last with its `end_s`. Tests are joined only with each other, and never call for a contact.
    """

    def __init__(self, site: Site) -> None:
        self.confirmation = Confirmation(site.relay.confirm_within_s)
        self._site, self._count = site, 0
        self._rooms = {box.name: site.room_of(box) for box in site.boxes}
        self._sources = RecentSources(site.room.source_height_m)
        self._open: list[Group] = []
        self._alarms: deque[Hearing] = deque(maxlen=MOST_OPEN)

    def add(self, box: Box, event: Event, now_s: float, doubt_s: float = 0.0) -> None:
        """`event` has its times on the hub's scale, and an `id` that no other of its box has."""
        if event.test:
            event = replace(event, alarm=False, confirmed=False, reason="its box is being tested")
        hearing = Hearing(box, self._rooms[box.name], event, doubt_s)
        for group in self._open:
            if (earlier := group.hearings.get(box.name)) and earlier.event.id == event.id:
                self._join(group, hearing, now_s)
                return
        displaced: Hearing | None = hearing
        while displaced:
            displaced = self._join(self._best_group(displaced), displaced, now_s)

    def updates(self, now_s: float) -> list[Event]:
        events, still_open = [], []
        for index, group in enumerate(self._open):
            ends_s = [hearing.event.end_s for hearing in group.hearings.values()]
            over = now_s - group.heard_s > (LONGEST_S if None in ends_s else WAIT_S)
            over |= index < len(self._open) - MOST_OPEN
            if group.due_s is not None and (over or group.due_s <= now_s):
                before, group.due_s = group.event, None
                group.event = self._describe(group)
                if not before or _headline(before) != _headline(group.event):
                    events.append(group.event)
            if over and group.event:
                end_s = max(end_s or group.event.decided_s for end_s in ends_s)
                events.append(replace(group.event, end_s=end_s))
            else:
                still_open.append(group)
        self._open = still_open
        return events

    def _best_group(self, hearing: Hearing) -> Group:
        """In a burst, a box's shot takes the place of an earlier one of its own that fits worse."""
        best, least_s = None, math.inf
        for group in self._open:
            others = [h for h in group.hearings.values() if h.box is not hearing.box]
            if others and group.test == hearing.event.test:
                nearest = min(others, key=lambda other: _apart_m(other.box, hearing.box))
                error_s, rival = (
                    _time_error_s(hearing, nearest),
                    group.hearings.get(hearing.box.name),
                )
                if error_s < least_s and (not rival or error_s < _time_error_s(rival, nearest)):
                    best, least_s = group, error_s
        if not best:
            self._count += 1
            self._open.append(best := Group(self._count, hearing.event.test))
        return best

    def _join(self, group: Group, hearing: Hearing, now_s: float) -> Hearing | None:
        """Returns the box's earlier hearing, whose place this one takes."""
        earlier = group.hearings.get(hearing.box.name)
        group.hearings[hearing.box.name] = hearing
        group.heard_s, event, told = now_s, hearing.event, group.event
        worse = not told or _severity(event) > _severity(told) or event.confirmed > told.confirmed
        if worse or len(group.hearings) <= MOST_RAYS:
            group.due_s = now_s
        elif group.due_s is None:
            group.due_s = now_s + BATCH_S
        return earlier

    def _describe(self, group: Group) -> Event:
        hearings = sorted(group.hearings.values(), key=lambda h: h.nearness, reverse=True)
        nearest, worst = hearings[0], max(hearings, key=lambda hearing: _severity(hearing.event))
        hearings.sort(key=lambda h: (not h.shares_room(nearest), h.event.bearing_error_deg or 360))
        heard = [hearing.event for hearing in hearings]
        event = replace(
            worst.event,
            id=group.id,
            name="",
            end_s=None,
            test=group.test,
            level_dbfs=max(event.level_dbfs for event in heard),
            unusual=any(event.unusual for event in heard),
            heard_by=[hearing.box.name for hearing in hearings],
        )
        before = [group.event] if group.event else []
        alarm = any(event.alarm for event in heard + before)
        confirmed = alarm and any(event.confirmed for event in heard + before)
        if alarm and event.alarm and not any(_severity(e) == _severity(event) for e in before):
            confirmed |= self._confirms(event, worst)
        event = replace(
            event,
            start_s=round(min(event.start_s for event in heard), 4),
            decided_s=round(max(event.decided_s for event in heard), 4),
            alarm=alarm,
            confirmed=confirmed,
        )
        return self._sources.placed(
            located(event, hearings, self._site), hearings[0].box.position_m
        )

    def _confirms(self, event: Event, hearing: Hearing) -> bool:
        """The doubt keeps a sound from confirming itself, even if its reports never join."""
        near = [
            other for other in self._alarms if abs(other.event.start_s - event.start_s) < NEAR_S
        ]
        self._alarms.append(hearing)
        # An alarm recalled from before a restart is not listed, and may be from any box.
        near = near or [
            Hearing(box, hearing.room, event, hearing.doubt_s) for box in self._site.boxes
        ]
        doubt_s = max(_tolerance_s(hearing, other) for other in near)
        return self.confirmation.confirms(event, timing_doubt_s=doubt_s)


def _severity(event: Event) -> tuple[bool, ...]:
    shot = event.alarm and event.label == "gunshot"
    return event.alarm, shot, event.beyond_doubt, event.label in NOTABLE


def _headline(event: Event) -> tuple[object, ...]:
    """A change in these is reported at once; any other waits for the event's end."""
    placed = event.position_m is not None, event.height_m is not None
    return event.label, event.alarm, event.confirmed, event.floor, event.room, event.zone, placed


def _apart_m(one: Box, other: Box) -> float:
    return math.dist(one.position_m, other.position_m) + STOREY_M * (one.floor != other.floor)


def _tolerance_s(one: Hearing, other: Hearing) -> float:
    """How far apart travel and the clocks can put two hearings of one sound."""
    return DETOUR * _apart_m(one.box, other.box) / SOUND_SPEED_M_S + one.doubt_s + other.doubt_s


def _time_error_s(one: Hearing, other: Hearing) -> float:
    """How badly the times suit one sound; infinite if they cannot."""
    labels, lag_s = {one.event.label, other.event.label}, one.event.start_s - other.event.start_s
    onset_s = VOICE_ONSET_S if labels <= VOICES else ONSET_S
    if abs(lag_s) > _tolerance_s(one, other) + onset_s:
        return math.inf
    # Shots of a burst follow faster than sound crosses a hall, but their place gives the lag.
    rays = [h.ray for h in (one, other) if h.ray] if labels == {"gunshot"} else []
    across = one.shares_room(other) and _apart_m(one.box, other.box) > SIDE_BY_SIDE_M
    if across and (crossing := cross(rays, one.room)):
        near_m, far_m = (math.dist(crossing.point_m, h.box.position_m) for h in (other, one))
        lag_s -= (far_m - near_m) / SOUND_SPEED_M_S
        blur_s = 2 * crossing.error_m / SOUND_SPEED_M_S + one.doubt_s + other.doubt_s
        if abs(lag_s) > onset_s + blur_s:
            return math.inf
    return abs(lag_s) + OTHER_LABEL_S * (len(labels) - 1)
