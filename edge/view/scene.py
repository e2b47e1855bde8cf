"""What both pages are given to draw: the room, events in words, and a headline."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from msgspec import Struct

from edge.records import THREATS, Event, Label
from edge.site import Site
from edge.site.room import zones_of
from edge.site.section import Point


class Banner(Struct):
    kind: Literal["ok", "warning", "fault", "alarm"]
    title: str
    lines: list[str]


class Item(Struct, kw_only=True, omit_defaults=True):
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
    azimuth_deg: float | None = None
    elevation_deg: float | None = None
    error_deg: float | None = None
    position_m: tuple[float, ...] | None = None


class PlanCamera(Struct):
    name: str
    position_m: Point | None
    heading_deg: float


class PlanZone(Struct):
    name: str
    outline_m: list[tuple[float, float]]


class Plan(Struct):
    """All of the site file that a drawing needs, and so no address or account."""

    size_m: Point | None
    sensor_m: Point | None
    source_height_m: float
    full_scale_db_spl: float | None
    cameras: list[PlanCamera]
    zones: list[PlanZone]


def plan_of(site: Site) -> Plan:
    placed = site.sensor.position_m is not None  # else the map is a compass, and has no places
    return Plan(
        site.room.size_m,
        site.sensor.position_m,
        site.room.source_height_m,
        site.sensor.full_scale_db_spl,
        [
            PlanCamera(camera.name, camera.position_m if placed else None, camera.heading_deg)
            for camera in site.cameras
        ],
        [PlanZone(zone.name, zone.outline_m) for zone in site.zones if placed],
    )


def is_threat(event: Event) -> bool:
    return event.alarm or event.label in THREATS


def describe(event: Event, site: Site, at_s: float, when: str, remarks: Iterable[str] = ()) -> Item:
    """`remarks` join its notes: what the outputs did, for one."""
    notes = [
        "unusual for this room" * event.unusual,
        "clipped" * event.clipped,
        f"the clock was {event.clock}" * (event.clock != "set"),
        *remarks,
    ]
    return Item(
        at_s=round(at_s, 3),
        when=when,
        label=event.label,
        score=round(event.score, 3),
        level_dbfs=event.level_dbfs,
        where=_where(event, site),
        call="No alarm." if not event.alarm else "Test alarm." if event.test else "ALARM.",
        why=sentence(event.reason) if event.reason else "",
        notes=" ".join(sentence(note) for note in notes if note),
        alarm=event.alarm,
        threat=is_threat(event),
        azimuth_deg=event.azimuth_deg and round(event.azimuth_deg, 1),
        elevation_deg=event.elevation_deg and round(event.elevation_deg, 1),
        error_deg=event.bearing_error_deg and round(event.bearing_error_deg, 1),
        position_m=event.position_m and tuple(round(along_m, 2) for along_m in event.position_m),
    )


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].removesuffix('.')}."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def length(seconds: float) -> str:
    if seconds < 1:
        return f"{1000 * seconds:.0f} ms"
    if seconds < 60:
        return f"{seconds:.3g} s"
    hours, rest_s = divmod(round(seconds), 3600)
    return f"{hours} h {rest_s // 60} min" if hours else f"{rest_s // 60} min {rest_s % 60} s"


def local_s(time: datetime, site: Site) -> float:
    """Seconds from 1970 to what the site's wall clock reads, whatever zone a browser is in."""
    offset = site.local(time).utcoffset()
    return time.timestamp() + (offset.total_seconds() if offset else 0)


def _where(event: Event, site: Site) -> str:
    if event.azimuth_deg is None:
        return "direction unknown"
    doubt = f" ±{max(1, round(event.bearing_error_deg))}°" if event.bearing_error_deg else ""
    bearing = f"azimuth {round(event.azimuth_deg)}°{doubt}".replace("-", "−")
    if not event.position_m:
        return f"{bearing}, distance unknown"
    place = "x {:.1f}, y {:.1f} m".format(*event.position_m)
    return ", ".join([*zones_of(site.zones, event.position_m), place])
