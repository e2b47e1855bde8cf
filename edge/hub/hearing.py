"""What one box heard, and where several boxes' hearings put a sound."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import shapely
from msgspec.structs import replace

from edge.hub.crossing import Ray, cross, ray_of
from edge.locate.floor import floor_position
from edge.locate.region import named, outline_around, place, sees
from edge.records import Event
from edge.site import Site
from edge.site.room import Box, Room
from edge.site.sensor import Sensor

WIDEST_CROSSING_M = 10.0  # with a larger radius, a crossing is no position


@dataclass(eq=False)
class Hearing:
    """The event's times are on the hub's scale, and may be out by `doubt_s`."""

    box: Box
    room: Room
    event: Event
    doubt_s: float = 0.0

    @cached_property
    def ray(self) -> Ray | None:
        return ray_of(self.event, self.box.position_m)

    @property
    def nearness(self) -> tuple[float, float, float]:
        """Walls weaken a sound, so the box that finds it loudest at its source is in its room."""
        return self.event.source_db_spl or 0.0, self.event.level_dbfs, -self.event.start_s

    def shares_room(self, other: "Hearing") -> bool:
        return self.room is other.room and self.box.floor == other.box.floor

    @cached_property
    def alone(self) -> Event:
        """Placed by this bearing alone. The box's own position is in a frame of its own."""
        event, site = self.event, Site(room=self.room)
        site.sensor, position_m = Sensor(position_m=self.box.position_m), None
        if event.azimuth_deg is not None and event.elevation_deg is not None:
            error_deg = event.bearing_error_deg or 0.0
            position_m = floor_position(event.azimuth_deg, event.elevation_deg, error_deg, site)
        return place(
            replace(event, position_m=position_m, position_error_m=None, region_m=[]), site
        )


def checked(event: Event) -> Event:
    """An event from outside, if its numbers are possible. Otherwise this raises ValueError."""
    limits = {
        "start_s": (event.start_s, -60, 1e10),
        "decided_s": (event.decided_s - event.start_s, -1, 600),
        "end_s": (event.end_s and event.end_s - event.start_s, -1, 86_400),
        "azimuth_deg": (event.azimuth_deg, -360, 360),
        "elevation_deg": (event.elevation_deg, -90, 90),
        "bearing_error_deg": (event.bearing_error_deg, 0, 360),
        "arrival_error_deg": (event.arrival_error_deg, 0, 360),
    }
    for key, (value, least, most) in limits.items():
        if value is not None and not least <= value <= most:
            raise ValueError(f"`{key}` is impossible")
    return event


def located(event: Event, hearings: Sequence[Hearing], site: Site) -> Event:
    """With the place that the first hearing, and the others in its room, agree on."""
    first, room = hearings[0], hearings[0].room
    there = [hearing for hearing in hearings if hearing.shares_room(first)]
    event = replace(
        event,
        azimuth_deg=first.event.azimuth_deg,
        elevation_deg=first.event.elevation_deg,
        bearing_error_deg=first.event.bearing_error_deg,
        arrival_error_deg=first.event.arrival_error_deg,
        position_m=None,
        position_error_m=None,
        height_m=None,
        region_m=[],
        likely_position_m=None,
    )
    crossing = cross([hearing.ray for hearing in there if hearing.ray], room)
    if crossing and crossing.error_m <= WIDEST_CROSSING_M:
        spot = shapely.Point(crossing.point_m[:2])
        inside = spot if room.shape is None else shapely.shortest_line(room.shape, spot)
        x_m, y_m = inside.coords[0]
        event = replace(
            event,
            position_m=(round(x_m, 2), round(y_m, 2)),
            position_error_m=round(crossing.error_m, 2),
            height_m=round(max(float(crossing.point_m[2]), 0.0), 2),
        )
    else:
        event = _uncrossed(event, [hearing for hearing in there if hearing.ray] or [first], room)
    return named(event, site, first.box.floor, room)


def _uncrossed(event: Event, hearings: Sequence[Hearing], room: Room) -> Event:
    """One box's position stands unless another, which could see that spot, points elsewhere."""
    for hearing in hearings:
        spot_m, others = hearing.alone.position_m, (h for h in hearings if h is not hearing)
        if spot_m and not any(sees(other.box.position_m, room, spot_m) for other in others):
            return replace(
                event, position_m=spot_m, position_error_m=hearing.alone.position_error_m
            )
    if len(hearings) == 1:
        return replace(event, region_m=hearings[0].alone.region_m)
    parts = [
        shapely.Point(alone.position_m).buffer(alone.position_error_m or 0.1, quad_segs=2)
        if alone.position_m
        else shapely.multipoints(alone.region_m)
        for alone in (hearing.alone for hearing in hearings)
    ]
    return replace(event, region_m=outline_around(parts, room))
