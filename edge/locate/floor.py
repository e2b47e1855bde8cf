"""From a bearing to a place on the floor plan, given how high mouths and muzzles are."""

import math

from edge.site import Site

FLATTEST_DEG = 3.0
LEAST_DROP_M = 0.3  # a sensor nearer than this to the height of mouths gives no range


def reach_m(azimuth_deg: float, site: Site) -> float:
    """How far the wall is in this direction."""
    sensor_m = site.sensor.position_m
    return site.room.reach_m(sensor_m, azimuth_deg) if sensor_m else math.inf


def floor_position(
    azimuth_deg: float, elevation_deg: float, error_deg: float, site: Site
) -> tuple[float, float] | None:
    """Where the ray meets the height of mouths. None if it is too flat or leaves the room."""
    if not site.sensor.position_m:
        return None
    x_m, y_m, z_m = site.sensor.position_m
    rise_m = site.room.source_height_m - z_m
    slope_deg = elevation_deg * math.copysign(1, rise_m)
    if slope_deg < max(error_deg, FLATTEST_DEG) or abs(rise_m) < LEAST_DROP_M:
        return None

    def range_m(angle_deg: float) -> float:
        return abs(rise_m) / math.tan(math.radians(min(angle_deg, 90.0)))

    wall_m = reach_m(azimuth_deg, site)
    if range_m(slope_deg + error_deg) > wall_m + 0.5:
        return None
    along_m, azimuth = min(range_m(slope_deg), wall_m), math.radians(azimuth_deg)
    return round(x_m + along_m * math.cos(azimuth), 2), round(y_m + along_m * math.sin(azimuth), 2)
