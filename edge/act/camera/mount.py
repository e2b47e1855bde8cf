"""Between lines of sight in the room and a camera's own units."""

import math

from msgspec import Struct

from edge.act.camera.records import Aim, Position, Ranges, Span
from edge.geometry import Vector, angle_between_deg, bearing_of, orientation, unit_vector
from edge.site.camera import MOUNTINGS, Camera


class Axis(Struct, frozen=True):
    units: Span
    ends_deg: tuple[float, float]  # the angles at the ends of `units`; falling if it is reversed
    limits: Span

    def to_deg(self, value: float) -> float:
        return _rescale(value, self.units, self.ends_deg)

    def to_units(self, angle_deg: float) -> float:
        """The nearest value that the camera allows."""
        value = _rescale(angle_deg, self.ends_deg, self.units)
        return min(max(value, self.limits[0]), self.limits[1])


class Mount:
    """Pan is to the right of the heading and tilt is upward, as in ONVIF's spherical space."""

    def __init__(self, camera: Camera, ranges: Ranges) -> None:
        pan_deg, tilt_deg = ranges.pan, ranges.tilt
        if not ranges.in_degrees:  # a full turn with zero at the heading; straight down to up
            low, high = ranges.pan
            pan_deg, tilt_deg = (360 * low / (high - low), 360 * high / (high - low)), (-90, 90)
        self._pan = Axis(
            ranges.pan, camera.pan_range_deg or pan_deg, ranges.pan_limits or ranges.pan
        )
        self._tilt = Axis(
            ranges.tilt, camera.tilt_range_deg or tilt_deg, ranges.tilt_limits or ranges.tilt
        )
        self._to_room = orientation(camera.heading_deg, *MOUNTINGS[camera.mounting])
        self._zoom = ranges.zoom
        self._widest_deg, narrowest_deg = camera.field_of_view_deg
        self._focal_lengths = _focal_length(self._widest_deg), _focal_length(narrowest_deg)

    def angles_deg(self, direction: Vector) -> tuple[float, float]:
        """The pan and tilt of a direction in the room."""
        left_deg, tilt_deg = bearing_of(direction @ self._to_room)
        return -left_deg, tilt_deg

    def direction(self, position: Position) -> Vector:
        pan_deg, tilt_deg = self._pan.to_deg(position.pan), self._tilt.to_deg(position.tilt)
        return self._to_room @ unit_vector(-pan_deg, tilt_deg)

    def position(self, aim: Aim) -> Position:
        """As near as its travel allows, zoomed out by as much as that falls short."""
        wanted = aim.direction
        pan_deg, tilt_deg = self.angles_deg(wanted)
        # The same line of sight, upright or over the nadir, and on either side of the seam.
        ways = [
            Position(self._pan.to_units(pan + turns_deg), self._tilt.to_units(tilt))
            for pan, tilt in ((pan_deg, tilt_deg), (pan_deg + 180, -180 - tilt_deg))
            for turns_deg in (0, -360, 360)
        ]
        misses_deg = [round(angle_between_deg(self.direction(way), wanted), 2) for way in ways]
        best = ways[misses_deg.index(min(misses_deg))]
        if not self._zoom or self._focal_lengths[0] == self._focal_lengths[1]:
            return best
        field_deg = min(aim.field_of_view_deg + 2 * min(misses_deg), self._widest_deg)
        zoom = _rescale(_focal_length(field_deg), self._focal_lengths, self._zoom)
        return Position(best.pan, best.tilt, min(zoom, self._zoom[1]))

    def aim(self, position: Position) -> Aim:
        focal_length = _rescale(self._zoomed(position), (0, 1), self._focal_lengths)
        field_deg = 2 * math.degrees(math.atan(1 / focal_length))
        return Aim(*bearing_of(self.direction(position)), field_deg)

    def apart_deg(self, first: Position, second: Position) -> float:
        return angle_between_deg(self.direction(first), self.direction(second))

    def moved(self, first: Position, second: Position) -> bool:
        """By more than a reading's jitter."""
        zoomed = abs(self._zoomed(first) - self._zoomed(second))
        return first != second and (zoomed > 0.01 or self.apart_deg(first, second) > 0.5)

    def _zoomed(self, position: Position) -> float:
        if position.zoom is None or not self._zoom:
            return 0.0
        return min(max(_rescale(position.zoom, self._zoom, (0, 1)), 0.0), 1.0)


def _focal_length(field_of_view_deg: float) -> float:
    """In half-widths of the picture. Zoom units are taken to be linear in it."""
    return 1 / math.tan(math.radians(field_of_view_deg) / 2)


def _rescale(value: float, old: tuple[float, float], new: tuple[float, float]) -> float:
    return new[0] + (value - old[0]) * (new[1] - new[0]) / (old[1] - old[0])
