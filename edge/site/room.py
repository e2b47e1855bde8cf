"""The building: `[room]`, `[[floor]]`, `[[zone]]` and a hub's `[[box]]`.

All floors share x and y. Heights are measured from each floor.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated

import shapely
from msgspec import Meta, field

from edge.records import LABELS
from edge.site.section import Length, Metres, Point, Section, choice

Name = Annotated[str, Meta(min_length=1, max_length=100)]
Spot = tuple[float, float]
Corners = Annotated[list[tuple[Metres, Metres]], Meta(min_length=2, max_length=100)]

# A room that is larger than the real one, or less reverberant, makes every sound read too loud.
SIDE_M = (1.0, 300.0)
CEILING_M = (1.8, 30.0)
SOURCE_HEIGHT_M = (0.1, 2.5)
ABSORPTION = (0.025, 1.5)  # by Sabine's formula: barer than a tiled pool, deader than a studio
ON_EDGE_M = 0.01  # positions are rounded to this, and one beyond a wall is moved onto it


class Room(Section):
    """`size_m` is a rectangle at the origin; `corners_m` and `height_m` give any other shape.

    With neither, the properties are None.
    """

    name: Name | None = None
    size_m: tuple[Length, Length, Length] | None = None
    corners_m: Corners | None = None
    height_m: Length | None = None
    source_height_m: Length = 1.5
    reverberation_s: Annotated[float, Meta(ge=0.1, le=10)] | None = None

    def __post_init__(self) -> None:
        if self.size_m and (self.corners_m or self.height_m):
            raise ValueError("give `size_m`, or else `corners_m` and `height_m`, but not both")
        if bool(self.corners_m) != bool(self.height_m):
            raise ValueError("`corners_m` and `height_m` go together")
        if self.shape is not None and self.ceiling_m:
            self._check_size(self.shape, self.ceiling_m)
        _check_length("`source_height_m`", self.source_height_m, SOURCE_HEIGHT_M)

    def _check_size(self, shape: shapely.Polygon, ceiling_m: float) -> None:
        if not shape.is_valid:
            raise ValueError("`corners_m` cross or enclose no area; go round the walls in order")
        key = "`size_m`" if self.size_m else "`corners_m`"
        _check_length(f"the height in {key}" if self.size_m else "`height_m`", ceiling_m, CEILING_M)
        left_m, bottom_m, right_m, top_m = shape.bounds
        for side_m in (right_m - left_m, top_m - bottom_m):
            _check_length(f"a side in {key}", side_m, SIDE_M)
        if self.source_height_m > ceiling_m:
            raise ValueError("`source_height_m` is above the ceiling; it is in metres")
        absorbing_s = 0.161 * (self.volume_m3 or 0.0) / (self.surface_m2 or 1.0)
        longest_s, shortest_s = (absorbing_s / share for share in ABSORPTION)
        if self.reverberation_s and not shortest_s <= self.reverberation_s <= longest_s:
            raise ValueError(
                f"`reverberation_s` is {self.reverberation_s:g}, but a room of this {key} has "
                f"{shortest_s:.2f} to {longest_s:.1f} s"
            )

    @property
    def outline_m(self) -> list[Spot] | None:
        corners_m = [(0.0, 0.0), self.size_m[:2]] if self.size_m else self.corners_m
        return _outline(corners_m) if corners_m else None

    @property
    def shape(self) -> shapely.Polygon | None:
        return shapely.Polygon(outline_m) if (outline_m := self.outline_m) else None

    @property
    def ceiling_m(self) -> float | None:
        return self.size_m[2] if self.size_m else self.height_m

    @property
    def volume_m3(self) -> float | None:
        return None if (shape := self.shape) is None else shape.area * self.ceiling_m

    @property
    def surface_m2(self) -> float | None:
        """Of the floor, ceiling and walls."""
        shape = self.shape
        return None if shape is None else 2 * shape.area + shape.length * self.ceiling_m

    def holds(self, point_m: Sequence[float], margin_m: float = ON_EDGE_M) -> bool:
        """A room of unknown shape holds everything."""
        shape, heights_m = self.shape, point_m[2:]
        if shape is None or self.ceiling_m is None:
            return True
        return shape.distance(shapely.Point(point_m[:2])) <= margin_m and all(
            -margin_m <= z_m <= self.ceiling_m + margin_m for z_m in heights_m
        )

    def reach_m(self, from_m: Sequence[float], azimuth_deg: float) -> float:
        """How far the wall is in this direction."""
        return self.wall_ahead(from_m, azimuth_deg)[0]

    def wall_ahead(self, from_m: Sequence[float], azimuth_deg: float) -> tuple[float, float]:
        """The distance to the wall by which a ray leaves the room, and that wall's own azimuth."""
        corners_m = self.outline_m or []
        walls = list(zip(corners_m, corners_m[1:] + corners_m[:1], strict=True))
        winding = sum(x0 * y1 - x1 * y0 for (x0, y0), (x1, y1) in walls)
        cos, sin = math.cos(math.radians(azimuth_deg)), math.sin(math.radians(azimuth_deg))
        hits = []
        for (x0, y0), (x1, y1) in walls:
            dx, dy, x, y = x1 - x0, y1 - y0, x0 - from_m[0], y0 - from_m[1]
            # Solve from + ahead × (cos, sin) = corner + along × (dx, dy), if the ray heads out.
            if (outward := cos * dy - sin * dx) * math.copysign(1, winding) > 1e-9:
                ahead_m, along = (x * dy - y * dx) / outward, (x * sin - y * cos) / outward
                if ahead_m >= -ON_EDGE_M and -1e-9 <= along <= 1 + 1e-9:
                    hits.append((max(ahead_m, 0.0), math.degrees(math.atan2(dy, dx))))
        return min(hits, default=(0.0 if walls else math.inf, 0.0))


class Floor(Section):
    name: Annotated[str, Meta(max_length=100)] = ""
    picture: Path | None = None  # a plan, with +y upward
    picture_corners_m: tuple[tuple[Metres, Metres], tuple[Metres, Metres]] | None = None
    rooms: list[Room] = field(default_factory=list, name="room")

    def __post_init__(self) -> None:
        if bool(self.picture) != bool(self.picture_corners_m):
            raise ValueError("`picture` and `picture_corners_m` go together")
        if self.picture_corners_m:
            (left_m, bottom_m), (right_m, top_m) = self.picture_corners_m
            if left_m >= right_m or bottom_m >= top_m:
                raise ValueError("`picture_corners_m` are its bottom left, then its top right")

    def room_at(self, point_m: Sequence[float]) -> Room | None:
        """The smallest that holds it, since an office may stand inside a hall."""
        rooms = (room for room in self.rooms if room.holds(point_m))
        return min(rooms, key=lambda room: room.volume_m3 or 0.0, default=None)


class Zone(Section, dict=True):
    """A named area of a floor."""

    name: Name
    corners_m: Corners
    floor: str = ""
    alarm_on: list[str] = []  # labels that alarm here, whatever `[rules]` say
    no_alarm_on: list[str] = []

    def __post_init__(self) -> None:
        self.alarm_on = [choice("alarm_on", label, LABELS) for label in self.alarm_on]
        self.no_alarm_on = [choice("no_alarm_on", label, LABELS) for label in self.no_alarm_on]
        if "gunshot" in self.no_alarm_on:
            raise ValueError("`no_alarm_on` cannot hold gunshot: no place is safe to fire in")
        if both := set(self.alarm_on) & set(self.no_alarm_on):
            raise ValueError(f"`alarm_on` and `no_alarm_on` both hold {both.pop()}")
        if not shapely.Polygon(self.outline_m).area:
            raise ValueError(
                "`corners_m` enclose no area; give two opposite corners, or go round the edge"
            )

    @property
    def outline_m(self) -> list[Spot]:
        return _outline(self.corners_m)

    @cached_property
    def shape(self) -> shapely.Geometry:
        shape = shapely.make_valid(shapely.Polygon(self.outline_m))
        shapely.prepare(shape)  # a search of the journal may ask a million times
        return shape

    def holds(self, position_m: Spot) -> bool:
        """Edges count as inside."""
        return bool(shapely.intersects_xy(self.shape, *position_m))


class Box(Section):
    """One of a hub's boxes."""

    name: Name
    position_m: Point
    floor: str = ""
    topic: str | None = None  # if the box's `mqtt.topic` is not the default


def zones_of(zones: list[Zone], position_m: Spot | None, floor: str | None = None) -> list[str]:
    """The names of those that hold a position, smallest first; with no `floor`, on any."""
    around = [z for z in zones if position_m and floor in (None, z.floor) and z.holds(position_m)]
    return [zone.name for zone in sorted(around, key=lambda zone: zone.shape.area)]


def _outline(corners_m: list[Spot]) -> list[Spot]:
    """Two corners are a rectangle's opposite ones."""
    if len(corners_m) > 2:
        return corners_m
    (x0, y0), (x1, y1) = corners_m
    return [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]


def _check_length(what: str, length_m: float, range_m: tuple[float, float]) -> None:
    if not range_m[0] <= length_m <= range_m[1]:
        raise ValueError(
            f"{what} is {length_m:g}; give {range_m[0]:g} to {range_m[1]:g}, in metres"
        )
