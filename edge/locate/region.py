"""Where on the plan an event is: a position and its radius, or else a region; its room and zone.

One bearing gives range only through a guessed height, and a sound from round a corner arrives by
way of a wall. So the bearing's cone is tried at many heights and followed through reflections.
"""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np
import shapely
from msgspec.structs import replace

from edge.geometry import Vector, unit_vector
from edge.locate.floor import LEAST_DROP_M
from edge.records import Event
from edge.site import Site
from edge.site.room import Room, Spot, zones_of
from edge.site.section import Point

SIGMAS_IN_RADIUS = 2.15  # a circle of this many standard deviations holds nine in ten
HIDDEN_SHARE = 0.1  # a position is given only if it is this unlikely to be an echo's
BENT_M = 0.3  # sound that passes this near to a corner may have bent round it
FARTHEST_M = 40.0
MOST_REFLECTIONS = 4
# Equally likely heights of mouths and muzzles, about `source_height_m`: people also sit and crouch.
HEIGHTS_M = np.array([-1.1, -0.6, -0.25, 0.0, 0.0, 0.15, 0.4])
# Equally likely values of a standard normal variable.
SPREAD = np.array([NormalDist().inv_cdf((step + 0.5) / 7) for step in range(7)])


def place(event: Event, site: Site) -> Event:
    """For an event with its bearing and floor position. The position may be withdrawn."""
    sensor_m, room = site.sensor.position_m, site.room
    if sensor_m and event.azimuth_deg is not None:
        event = _with_uncertainty(event, event.azimuth_deg, sensor_m, room)
    elif sensor_m:
        event = replace(event, region_m=room.outline_m or [])
    return named(event, site, site.floor_names[0], room)


def named(event: Event, site: Site, floor: str, room: Room) -> Event:
    zones = zones_of(site.zones, event.position_m, floor)
    return replace(event, floor=floor or None, room=room.name, zone=next(iter(zones), None))


def sees(sensor_m: Point, room: Room, spot_m: Spot) -> bool:
    return not shapely.intersects_xy(_shadow(sensor_m, tuple(room.outline_m or ())), *spot_m)


def outline_around(parts: list[shapely.Geometry], room: Room) -> list[Spot]:
    """One outline that holds all the parts, and keeps inside the room where one piece can."""
    region = shapely.GeometryCollection(parts).convex_hull.buffer(BENT_M, join_style="bevel")
    if room.shape is not None and isinstance(inside := region & room.shape, shapely.Polygon):
        region = inside
    corners_m = shapely.get_coordinates(region.simplify(0.1).exterior)[:-1]
    return [(round(x_m, 2), round(y_m, 2)) for x_m, y_m in corners_m.tolist()]


def _with_uncertainty(event: Event, azimuth_deg: float, sensor_m: Point, room: Room) -> Event:
    error_deg = event.bearing_error_deg or 0.0
    sigma_deg = error_deg / SIGMAS_IN_RADIUS
    ranges_m = _ranges_m(event.elevation_deg, sigma_deg, sensor_m[2], room)
    azimuths_deg = (azimuth_deg + sigma_deg * SPREAD).tolist()
    walls_m = np.array([[room.reach_m(sensor_m, azimuth)] for azimuth in azimuths_deg])
    shadow = _shadow(sensor_m, tuple(room.outline_m or ()))
    unseen = 0
    if not shadow.is_empty:
        near_shadow = shadow.buffer(BENT_M)
        for azimuth in azimuths_deg:
            spots_m = _along_path(sensor_m, azimuth, ranges_m, room)
            unseen += int(shapely.intersects_xy(near_shadow, spots_m).sum())
    # Echoes of places in plain sight are not counted: their direct sound would have come first.
    seen = int((ranges_m <= walls_m + BENT_M).sum())
    hidden = not shadow.is_empty and unseen >= HIDDEN_SHARE * (seen + unseen)

    if event.position_m and len(ranges_m) and not hidden:
        spots_m = _ends(sensor_m, azimuths_deg, np.minimum(ranges_m, walls_m)).reshape(-1, 2)
        misses_m = np.sort(np.linalg.norm(spots_m - event.position_m, axis=1))
        return replace(event, position_error_m=round(float(misses_m[len(misses_m) * 9 // 10]), 2))

    fan_deg = (azimuth_deg + error_deg * np.linspace(-1, 1, 9)).tolist()
    reach_m = np.array([[0, min(room.reach_m(sensor_m, a), FARTHEST_M)] for a in fan_deg])
    parts = [shapely.multipoints(_ends(sensor_m, fan_deg, reach_m).reshape(-1, 2))]
    if hidden:
        parts.append(shadow)
        x_m, y_m = (shapely.get_coordinates(shadow) - sensor_m[:2]).T
        off_deg = np.abs((np.degrees(np.arctan2(y_m, x_m)) - azimuth_deg + 180) % 360 - 180)
        widened_deg = min(float(math.ceil(off_deg.max() + error_deg)), 180.0)
        event = replace(event, bearing_error_deg=widened_deg, arrival_error_deg=error_deg)
    return replace(event, position_m=None, region_m=outline_around(parts, room))


def _ranges_m(
    elevation_deg: float | None, sigma_deg: float, sensor_z_m: float, room: Room
) -> Vector:
    """Equally likely lengths of the sound's path, seen from above."""
    if elevation_deg is None or abs(room.source_height_m - sensor_z_m) < LEAST_DROP_M:
        return np.linspace(0.5, FARTHEST_M, len(SPREAD) ** 2)
    rises_m = (room.source_height_m + HEIGHTS_M).clip(min=0) - sensor_z_m
    slopes = np.tan(np.radians(elevation_deg + sigma_deg * SPREAD).clip(-1.57, 1.57))
    ranges_m = np.outer(rises_m, slopes / (slopes**2 + 1e-12)).ravel()
    return ranges_m[ranges_m > 0].clip(max=FARTHEST_M)


def _ends(from_m: Point, azimuths_deg: list[float], ranges_m: Vector) -> Vector:
    """Shaped (azimuths, ranges, 2)."""
    azimuths = np.radians(azimuths_deg)[:, None]
    return from_m[:2] + np.stack([ranges_m * np.cos(azimuths), ranges_m * np.sin(azimuths)], -1)


def _along_path(sensor_m: Point, azimuth_deg: float, ranges_m: Vector, room: Room) -> Vector:
    """The spots that far along a ray which the walls reflect."""
    turns_m, lengths_m = [np.array(sensor_m[:2])], [0.0]
    for _ in range(MOST_REFLECTIONS + 1):
        ahead_m, wall_deg = room.wall_ahead(turns_m[-1].tolist(), azimuth_deg)
        turns_m.append(turns_m[-1] + ahead_m * unit_vector(azimuth_deg, 0.0)[:2])
        lengths_m.append(lengths_m[-1] + ahead_m)
        azimuth_deg = 2 * wall_deg - azimuth_deg
    return np.stack([np.interp(ranges_m, lengths_m, axis) for axis in np.transpose(turns_m)], -1)


@lru_cache(maxsize=512)
def _shadow(sensor_m: Point, outline_m: tuple[Spot, ...]) -> shapely.Geometry:
    """The part of the room that its own walls hide from the sensor."""
    eye_m, behind_walls = np.array(sensor_m[:2]), []
    for ends_m in zip(outline_m, outline_m[1:] + outline_m[:1], strict=True):
        first, last = rays = ends_m - eye_m
        if abs(first[0] * last[1] - first[1] * last[0]) > 1e-6:  # or it is seen edge on
            rays = rays / np.linalg.norm(rays, axis=1, keepdims=True)
            middle = rays.sum(axis=0) / np.linalg.norm(rays.sum(axis=0))
            far_m = eye_m + 1e4 * np.array([rays[1], middle, rays[0]])
            behind_walls.append(shapely.multipoints([*ends_m, *far_m]).convex_hull)
    shadow = shapely.union_all(behind_walls) & shapely.Polygon(outline_m)
    return shadow.buffer(-0.01)  # which drops the walls themselves
