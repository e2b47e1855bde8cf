"""Where bearings from several sensors of one room meet, in three dimensions."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from edge.geometry import Vector, unit_vector
from edge.locate.region import SIGMAS_IN_RADIUS, sees
from edge.records import Event
from edge.site.room import Room
from edge.site.section import Point

MOUNTING_DEG = 1.0  # a calibrated sensor's own crookedness, which no event's radius includes
VAGUE_DEG = 40.0  # a bearing this doubtful crosses anything
MOST_MISS = 4.0  # standard deviations by which a bearing may miss the crossing
MOST_RAYS = 5  # the sharpest; every subset of them may be tried
HEIGHT_SIGMA_M = 3.0  # about `source_height_m`: it decides only where the rays are nearly parallel
OUTSIDE_M = 0.5
FLOOR_ROW = np.array([0.0, 0.0, 1.0])


class Ray(NamedTuple):
    sensor_m: Point
    toward: Vector
    normals: Vector  # of the planes that hold it: upright, and also sloping if it has an elevation
    sigma_rad: float


class Crossing(NamedTuple):
    point_m: Vector
    error_m: float  # on the plan: the radius that holds the truth nine times in ten
    miss: float  # of the worst ray, in standard deviations


def ray_of(event: Event, sensor_m: Point) -> Ray | None:
    azimuth_deg, elevation_deg = event.azimuth_deg, event.elevation_deg
    # A bearing that may be an echo's is tried as it came: a crossing in plain sight proves it.
    error_deg = math.hypot(event.arrival_error_deg or event.bearing_error_deg or 0.0, MOUNTING_DEG)
    if azimuth_deg is None or error_deg > VAGUE_DEG:
        return None
    normals = [unit_vector(azimuth_deg + 90, 0.0)]
    if elevation_deg is not None:
        normals.append(unit_vector(azimuth_deg, elevation_deg + 90))
    toward = unit_vector(azimuth_deg, elevation_deg or 0.0)
    return Ray(sensor_m, toward, np.array(normals), math.radians(error_deg) / SIGMAS_IN_RADIUS)


def cross(rays: Sequence[Ray], room: Room) -> Crossing | None:
    """Where the most rays agree, two at least. The rest are taken for echoes."""
    sharpest = sorted(rays, key=lambda ray: ray.sigma_rad)[:MOST_RAYS]
    for count in range(len(sharpest), 1, -1):
        if found := [c for some in combinations(sharpest, count) if (c := _meet(some, room))]:
            return min(found, key=lambda crossing: crossing.miss)
    return None


def _meet(rays: Sequence[Ray], room: Room) -> Crossing | None:
    """Least squares on the distance to each ray's planes, where a degree costs more with range."""
    planes = [(ray.sensor_m, normal, ray.sigma_rad) for ray in rays for normal in ray.normals]
    sensors_m, normals, sigmas_rad = map(np.array, zip(*planes, strict=True))
    offsets_m = np.append(np.vecdot(normals, sensors_m), room.source_height_m)
    rows, ranges_m = np.vstack([normals, FLOOR_ROW]), np.full(len(planes), 10.0)
    for _ in range(3):
        weights = np.append(sigmas_rad * ranges_m, HEIGHT_SIGMA_M) ** -2
        covariance = np.linalg.inv(rows.T * weights @ rows + 1e-6 * np.eye(3))
        point_m = covariance @ (rows.T * weights @ offsets_m)
        ranges_m = np.linalg.norm(point_m - sensors_m, axis=1).clip(min=0.5)
    miss = float(np.abs((rows @ point_m - offsets_m) * np.sqrt(weights))[:-1].max())
    x_m, y_m, z_m = point_m.tolist()
    if miss > MOST_MISS or z_m < -OUTSIDE_M or not room.holds((x_m, y_m, z_m), OUTSIDE_M):
        return None
    for ray in rays:
        if (point_m - ray.sensor_m) @ ray.toward <= 0 or not sees(ray.sensor_m, room, (x_m, y_m)):
            return None
    widest_m = math.sqrt(np.linalg.eigvalsh(covariance[:2, :2])[-1])
    return Crossing(point_m, SIGMAS_IN_RADIUS * widest_m, miss)
