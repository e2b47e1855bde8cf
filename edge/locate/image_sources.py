"""Where the room would put the first echoes of a sound from a guessed direction.

The ceiling's and the nearest wall's follow too closely to be cut off in time. Left alone, the one
lifts a voice's elevation and the other draws its azimuth along the wall.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from edge.geometry import SOUND_SPEED_M_S, Vector, bearing_of, unit_vector
from edge.locate.floor import LEAST_DROP_M, reach_m
from edge.records import Samples
from edge.site import Site
from edge.site.room import ON_EDGE_M

GEOMETRY = 16  # numbers that describe a guess and its two echoes to the network
RANGE_M = (0.5, 15.0)
NEAR_M = 2.5  # a surface much further than this from the sensor is just part of the room
LEVEL = 0.7  # the least upward part of a level array's normal
UP = np.array([0.0, 0.0, 1.0])


class Surface(NamedTuple):
    gap_m: float  # from the sensor
    outward: Vector


class Guess(NamedTuple):
    axes: Vector  # ahead, aside and up; a flat array's first two lie in its plane
    length: float  # of the part of the direction that lies ahead
    ceiling_lag_s: float  # 0 if unknown
    geometry: Samples


class ImageSources:
    """`normal` is a flat array's, which measures only the part of a direction in its plane."""

    def __init__(self, site: Site, normal: Vector | None) -> None:
        self._site, self.normal = site, normal
        side = UP if normal is None else _occupied_side(normal, site)
        self._up = next(axis for axis in (side, normal) if axis is not None)
        self.has_elevation = side is not None
        # Only a level array's two sides have the same azimuth.
        self.has_azimuth = self.has_elevation or abs(self._up[2]) > 0.99
        self._across = np.cross(self._up, np.eye(3)).T  # times a vector, up × that vector
        self._surfaces = surfaces(site)[:2] if site.sensor.reflection_correction else []

    def direction(self, centre: Vector) -> Vector:
        """The unit vector; for a flat array, on the side where people are."""
        if self.normal is not None:
            centre = centre - (centre @ self._up) * self._up
            centre = centre + math.sqrt(max(1 - float(centre @ centre), 0)) * self._up
        return _unit(centre)

    def guess(self, centre: Vector) -> Guess:
        toward = self.direction(centre)
        off_plane = 0.0 if self.normal is None else float(toward @ self._up)
        ahead = _unit(toward - off_plane * self._up)
        aside = _unit(self._across @ ahead)
        axes = np.array([ahead, aside, _unit(self._up - (self._up @ ahead) * ahead)])
        length = float(ahead @ toward)
        geometry, lags_s = [1, length, off_plane], []
        if self._surfaces:
            if aside @ self._surfaces[-1].outward > 0:  # by symmetry, keep the wall on one side
                axes[1] *= -1
            range_m = self._range_m(toward)
            geometry += [1, 3 * toward[2], math.log(range_m / 5)]
        for gap_m, outward in self._surfaces:
            image_m = range_m * toward + 2 * (gap_m - range_m * (toward @ outward)) * outward
            shift, extra_m = axes @ (_unit(image_m) - toward), abs(math.hypot(*image_m) - range_m)
            nearness = 1 / (1 + (gap_m / NEAR_M) ** 2)
            geometry += [nearness * part for part in (*shift, 1, math.log(extra_m + 0.05))]
            lags_s.append(extra_m / SOUND_SPEED_M_S)
        padded = np.array(geometry + [0] * (GEOMETRY - len(geometry)), np.float32)
        return Guess(axes, length, lags_s[0] if lags_s else 0.0, padded)

    def _range_m(self, toward: Vector) -> float:
        """To the height of mouths, or else to the wall."""
        site, (x, y, z) = self._site, toward.tolist()
        range_m = reach_m(bearing_of(toward)[0], site) / (math.hypot(x, y) + 1e-9)
        rise_m = site.room.source_height_m - (site.sensor.position_m or (0, 0, 0))[2]
        if abs(rise_m) >= LEAST_DROP_M and rise_m * z > 0:
            range_m = min(range_m, rise_m / z)
        return min(max(range_m, RANGE_M[0]), RANGE_M[1])


def surfaces(site: Site) -> list[Surface]:
    """The ceiling, then the walls that face the sensor, nearest first; none if they are unknown."""
    sensor_m, room = site.sensor.position_m, site.room
    if not (sensor_m and room.shape and room.ceiling_m):
        return []
    corners_m = np.array(room.shape.exterior.coords) - sensor_m[:2]
    if not room.shape.exterior.is_ccw:
        corners_m = corners_m[::-1]
    walls = []
    for start_m, end_m in pairwise(corners_m):
        along = _unit(np.append(end_m - start_m, 0.0))
        outward = np.cross(along, UP)
        gap_m = float(start_m @ outward[:2])
        if gap_m > -ON_EDGE_M and start_m @ along[:2] <= 0 < end_m @ along[:2]:
            walls.append(Surface(gap_m, outward))
    return [Surface(room.ceiling_m - sensor_m[2], UP), *sorted(walls, key=lambda wall: wall.gap_m)]


def _occupied_side(normal: Vector, site: Site) -> Vector | None:
    """A flat array's normal on the side where people are, if the site file tells."""
    sensor, room = site.sensor, site.room
    if abs(normal[2]) < LEVEL:
        inward = unit_vector(sensor.heading_deg, 0.0)
        if sensor.position_m and room.shape:
            inward = np.append(np.subtract(room.shape.centroid.coords[0], sensor.position_m[:2]), 0)
    elif sensor.position_m and sensor.mounting in (None, "wall"):
        inward = UP * (room.source_height_m - sensor.position_m[2])
    else:
        inward = UP * {None: 0, "table": 1}.get(sensor.mounting, -1)
    along = float(normal @ inward)
    return np.sign(along) * normal if abs(along) > 0.1 else None


def _unit(vector: Vector) -> Vector:
    """Any will do for a vector of no length, as when a source is straight below."""
    size = math.sqrt(vector @ vector)
    return vector / size if size else np.array([1.0, 0.0, 0.0])
