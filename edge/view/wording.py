"""Events and headlines in words, as every page shows them."""

import math
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal

import shapely
from msgspec import Struct

from edge.journal.entries import Mark, StoredEvent
from edge.journal.reader import Reader
from edge.records import NOTABLE, THREATS, Event, Label
from edge.site import Site
from edge.site.room import Spot, zones_of
from edge.site.section import Point
from edge.view.plan import sensors_of

MARKED = {"true": "a true alarm", "false": "a false alarm", "drill": "a drill"}
UNKNOWN_REACH_M = 9.0  # where a bare direction is drawn if the walls are not known


class Banner(Struct):
    kind: Literal["ok", "warning", "fault", "alarm"]
    title: str
    lines: list[str]


class PageEvent(Struct, kw_only=True, omit_defaults=True):
    """An event as a page shows it."""

    at_s: float  # on the page's time axis
    when: str
    label: Label
    score: float
    level_dbfs: float
    where: str
    call: str
    why: str
    notes: str = ""
    alarm: bool = False
    threat: bool = False
    card: str = ""  # the id of its own section in a report
    azimuth_deg: float | None = None
    elevation_deg: float | None = None
    error_deg: float | None = None
    floor: str = ""
    room: str | None = None
    sensor_m: Point | None = None  # from which the bearing was taken
    marker_m: Spot | None = None
    placed: bool = False  # whether the marker is at a measured position
    radius_m: float | None = None  # of the uncertain area, where bearings were crossed
    region_m: list[Spot] = []


def is_threat(event: Event) -> bool:
    return event.alarm or event.label in THREATS


def is_real_alarm(event: Event) -> bool:
    """A person's mark decides, since a trial can hear a real raid. Without one, any but a test."""
    if isinstance(event, StoredEvent) and event.mark:
        return event.mark == "true"
    return event.alarm and not event.test


def describe(
    event: Event, site: Site, at_s: float, when: str, remarks: Iterable[str] = ()
) -> PageEvent:
    """`site` is as it was at the time. `remarks` join the notes."""
    notes = [
        "a shot beyond doubt" * event.beyond_doubt,
        "unusual for this room" * event.unusual,
        "clipped" * event.clipped,
        f"the clock was {event.clock}" * (event.clock != "set"),
        f"heard by {', '.join(event.heard_by)}" * bool(event.heard_by),
        *remarks,
    ]
    heard_first = (event.heard_by or [""])[0]
    sensor = next((each for each in sensors_of(site) if each.name == heard_first), None)
    sensor_m = sensor.position_m if sensor else None
    placed = bool(sensor_m and event.position_m and not event.likely_position_m)
    return PageEvent(
        at_s=round(at_s, 3),
        when=when,
        label=event.label,
        score=round(event.score, 3),
        level_dbfs=event.level_dbfs,
        where=_where(event, site),
        call=_call(event),
        why=sentence(event.reason) if event.reason else "",
        notes=" ".join(sentence(note) for note in notes if note),
        alarm=event.alarm,
        threat=is_threat(event),
        azimuth_deg=event.azimuth_deg and round(event.azimuth_deg, 1),
        elevation_deg=event.elevation_deg and round(event.elevation_deg, 1),
        error_deg=event.bearing_error_deg and round(event.bearing_error_deg, 1),
        floor=event.floor or (sensor.floor if sensor else ""),
        room=event.room,
        sensor_m=sensor_m,
        marker_m=_marker_m(event, site, sensor_m) if sensor_m else None,
        placed=placed,
        radius_m=event.position_error_m if placed and event.height_m is not None else None,
        region_m=event.region_m if event.alarm or event.label in NOTABLE else [],
    )


def describe_stored(
    event: StoredEvent, site: Site, at_s: float, when: str, marks: Sequence[Mark] = ()
) -> PageEvent:
    """`marks` are told oldest first."""
    remarks = [mark_words(mark, site) for mark in marks]
    remarks += [f"{done.output}: {done.action}" for done in event.outcomes]
    return describe(event, site, at_s, when, [*remarks, f"event {event.name}" * event.alarm])


def describe_listed(reader: Reader, events: list[StoredEvent], today: Site) -> list[PageEvent]:
    """For a list with no time axis: each in the settings of its time, with its last mark."""
    sites = reader.sites_at([event.time for event in events])
    return [
        describe_stored(e, then or today, 0, stamp(e.time, today), [e.marked] if e.marked else [])
        for e, then in zip(events, sites, strict=True)
    ]


def mark_words(mark: Mark, site: Site) -> str:
    remark = f": “{mark.remark}”" * bool(mark.remark)
    return f"marked as {MARKED[mark.verdict]} by {mark.user}, {stamp(mark.time, site)}{remark}"


def stamp(time: datetime, site: Site) -> str:
    """With the zone, since an hour comes twice when the clocks go back."""
    return f"{site.local(time):%Y-%m-%d %H:%M:%S %Z}"


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].removesuffix('.')}."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def length(seconds: float) -> str:
    if 0 < seconds < 1:
        return f"{1000 * seconds:.0f} ms"
    if seconds < 60:
        return f"{seconds:.3g} s"
    hours, rest_s = divmod(round(seconds), 3600)
    return f"{hours} h {rest_s // 60} min" if hours else f"{rest_s // 60} min {rest_s % 60} s"


def local_s(time: datetime, site: Site) -> float:
    """Seconds from 1970 to what the site's wall clock reads, whatever zone a browser is in."""
    offset = site.local(time).utcoffset()
    return time.timestamp() + (offset.total_seconds() if offset else 0)


def _call(event: Event) -> str:
    if not event.alarm:
        return "No alarm."
    if event.test:
        return "Drill." if event.drill else f"Test alarm{', confirmed' * event.confirmed}."
    return "CONFIRMED ALARM." if event.confirmed else "ALARM."


def _where(event: Event, site: Site) -> str:
    names = [*zones_of(site.zones, event.best_position_m, event.floor), event.room, event.floor]
    if event.likely_position_m:
        place = "probably x {:.1f}, y {:.1f} m".format(*event.likely_position_m)
    elif event.position_m:
        place = "x {:.1f}, y {:.1f} m".format(*event.position_m)
    elif event.azimuth_deg is None:
        place = "direction unknown"
    else:
        doubt = f" ±{max(1, round(event.bearing_error_deg))}°" if event.bearing_error_deg else ""
        bearing = f"azimuth {round(event.azimuth_deg)}°{doubt}".replace("-", "−")
        place = f"{bearing}{''.join(f' from {box}' for box in event.heard_by[:1])}, place unknown"
    return ", ".join([*filter(None, names), place])


def _marker_m(event: Event, site: Site, sensor_m: Point) -> Spot | None:
    """The position; or else inside its region; or else along its bearing, short of the wall."""
    if event.best_position_m:
        x_m, y_m = event.best_position_m
    elif len(event.region_m) > 2:
        [(x_m, y_m)] = shapely.Polygon(event.region_m).representative_point().coords
    elif event.azimuth_deg is not None:
        box = next((box for box in site.boxes if box.position_m == sensor_m), None)
        reach_m = (site.room_of(box) if box else site.room).reach_m(sensor_m, event.azimuth_deg)
        reach_m = 0.94 * reach_m if math.isfinite(reach_m) else UNKNOWN_REACH_M
        turn = math.radians(event.azimuth_deg)
        x_m, y_m = sensor_m[0] + reach_m * math.cos(turn), sensor_m[1] + reach_m * math.sin(turn)
    else:
        return None
    return round(x_m, 2), round(y_m, 2)
