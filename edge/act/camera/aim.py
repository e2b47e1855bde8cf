"""Where a camera must look, and how wide, to see an event."""

import math

import numpy as np
import shapely

from edge.act.camera.records import Aim
from edge.geometry import Vector, bearing_of, unit_vector
from edge.records import Event
from edge.site import Site
from edge.site.camera import Camera
from edge.site.room import Room

SCENE_M = 4.0  # the least width in view, before any doubt is added
HEAD_HEIGHT_M = 2.0
REACH_M = 15.0  # how far a source may be when the room's size is unknown
UNSTATED_ERROR_DEG = 5.0
VAGUE_DEG = 20.0  # a region says more than a bearing this doubtful
CROSS = np.array([[0, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])


def aim_at(event: Event, camera: Camera, site: Site) -> Aim | None:
    """None if the event has no bearing, or is on another floor.

    A camera with no position is taken to be at the sensor, which for a hub is the leading box's.
    """
    if event.azimuth_deg is None or (event.floor or "") != camera.floor:
        return None
    widest_deg, narrowest_deg = camera.field_of_view_deg
    boxes_m = (box.position_m for box in site.boxes if [box.name] == event.heard_by[:1])
    if (at_m := next(boxes_m, site.sensor.position_m)) is None:
        return Aim(event.azimuth_deg, event.elevation_deg or 0.0, widest_deg)

    sensor_m, error_deg = np.array(at_m), event.bearing_error_deg or UNSTATED_ERROR_DEG
    error, height_m = math.radians(error_deg), site.room.source_height_m
    if event.likely_position_m:  # it rests on an earlier sound's bearing, not on this blurred one
        error = math.radians(UNSTATED_ERROR_DEG)
        places_m = _around(np.array([*event.likely_position_m, height_m]), sensor_m, error)
    elif event.position_m and site.boxes:  # it may rest on other boxes than the leading one
        source_m = [*event.position_m, height_m if event.height_m is None else event.height_m]
        places_m, error = source_m + (event.position_error_m or 0.0) * CROSS, 0.0
    elif event.position_m:
        places_m = _around(np.array([*event.position_m, height_m]), sensor_m, error)
    elif event.region_m and (site.boxes or error_deg > VAGUE_DEG):
        edge_m = shapely.LinearRing(event.region_m).segmentize(2.0).coords
        places_m, error = np.insert(np.array(edge_m), 2, height_m, axis=1), 0.0
    else:
        places_m = _along(event.azimuth_deg, event.elevation_deg, sensor_m, error, site.room)

    sights_m = places_m - (camera.position_m or sensor_m)
    distances_m = np.linalg.norm(sights_m, axis=1).clip(min=0.01)
    sights = sights_m / distances_m[:, None]
    apart = np.arccos((sights @ sights.T).clip(-1, 1))
    margins_m = SCENE_M / 2 + error * np.linalg.norm(places_m - sensor_m, axis=1)
    # Row i: the angle across a picture centred on place i that takes in every place.
    needed_deg = 2 * np.degrees(apart + np.arctan(margins_m / distances_m)).max(axis=1)
    # Where even the widest picture cannot, centre on the place that leaves out the fewest.
    left_out = (np.degrees(apart) > widest_deg / 2).sum(axis=1)
    centre = 0 if event.best_position_m else np.lexsort((needed_deg, left_out))[0]
    field_deg = min(widest_deg, max(narrowest_deg, float(needed_deg[centre])))
    return Aim(*bearing_of(sights_m[centre]), field_deg)


def _around(source_m: Vector, sensor_m: Vector, error: float) -> Vector:
    """The source, then the nearest and farthest places that the bearing's error allows."""
    ray_m = source_m - sensor_m
    # The range is drop / tan(dip), so an error in the dip grows by slant² / drop.
    doubt_m = min(error * float(ray_m @ ray_m) / max(abs(ray_m[2]), 0.1), math.hypot(*ray_m[:2]))
    return source_m + np.outer([0, -doubt_m, doubt_m], unit_vector(bearing_of(ray_m)[0], 0.0))


def _along(
    azimuth_deg: float, elevation_deg: float | None, sensor_m: Vector, error: float, room: Room
) -> Vector:
    """Places on the bearing, inside the room, where a person could be."""
    reach_m = room.reach_m(sensor_m.tolist(), azimuth_deg) if room.outline_m else REACH_M
    ranges_m = np.arange(0.5, max(reach_m, 1.0), 0.5)[:200]
    places_m = sensor_m + np.outer(ranges_m, unit_vector(azimuth_deg, elevation_deg or 0.0))
    if elevation_deg is None:
        places_m[:, 2] = room.source_height_m
    inside = (places_m[:, 2] >= 0) & (places_m[:, 2] <= (room.ceiling_m or math.inf))
    in_reach = inside & (places_m[:, 2] - error * ranges_m <= HEAD_HEIGHT_M)
    if in_reach.any():
        places_m[:, 2] = places_m[:, 2].clip(max=HEAD_HEIGHT_M)
        return places_m[in_reach]
    return places_m[inside] if inside.any() else places_m[:1]
