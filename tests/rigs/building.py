"""A hall with three boxes, and what each would say of a sound at a known place."""

import math

import numpy as np

from edge.geometry import SOUND_SPEED_M_S, bearing_of
from edge.records import THREATS, Event
from edge.site import Site
from edge.site.room import Box, Room, Zone

BOXES_M = {"south": (10.0, 1.0, 2.9), "north": (10.0, 14.0, 2.9), "west": (1.0, 7.0, 2.9)}


def building(**keys):
    boxes = [Box(name=name, position_m=at_m) for name, at_m in BOXES_M.items()]
    zones = [Zone(name="by the door", corners_m=[(14, 0), (20, 5)])]
    room = Room(name="Hall", size_m=(20.0, 15.0, 3.5))
    return Site(**{"room": room, "boxes": boxes, "zones": zones} | keys)


def heard(box, fired_s, place_m, label="gunshot", **changes):
    """`box` is a name or a sensor's position."""
    sensor_m = BOXES_M.get(box, box)
    start_s = fired_s + math.dist(place_m, sensor_m) / SOUND_SPEED_M_S
    azimuth_deg, elevation_deg = bearing_of(np.subtract(place_m, sensor_m))
    fields = {
        "id": round(fired_s * 1000),
        "start_s": start_s,
        "decided_s": start_s + 0.18,
        "label": label,
        "score": 1.0,
        "alarm": label in THREATS,
        "beyond_doubt": label == "gunshot",
        "azimuth_deg": azimuth_deg,
        "elevation_deg": elevation_deg,
        "bearing_error_deg": 1.5,
    }
    return Event(**fields | changes)
