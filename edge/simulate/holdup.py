"""A synthetic hold-up in a simulated hall, for one box or for a building of three."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from edge.geometry import SOUND_SPEED_M_S, bearing_of
from edge.recognise.loudness import at_level
from edge.records import Samples
from edge.simulate import sounds
from edge.simulate.hall import Hall
from edge.simulate.sensor import SimulatedSensor
from edge.site import Site
from edge.site.camera import Camera
from edge.site.room import Box, Floor, Room, Zone
from edge.site.section import Point
from edge.site.sensor import Sensor

HALL = Hall((20.0, 15.0, 3.5), reverberation_s=0.7)
SENSOR_M = (10.0, 1.0, 2.9)
FULL_SCALE_DB_SPL = 120.0
BACKGROUND_DB_SPL = 50.0
LENGTH_S = 20.0
OFFICE = Hall((7.0, 8.0, 3.5), reverberation_s=0.5)  # beyond the hall's east wall
DOORWAY_M, DOOR_LOSS_DB = (20.0, 4.0, 1.2), 25.0
BOXES_M = {"south": SENSOR_M, "north": (6.0, 14.0, 2.9), "office": (26.0, 1.0, 2.9)}
ZONES_M = {
    "by the door": [(9.5, 5.5), (15.0, 15.0)],
    "the counter": [(11.0, 1.5), (17.0, 5.0)],
    "the queue": [(4.0, 2.0), (9.0, 7.0)],
}


class Cue(NamedTuple):
    start_s: float
    story: str
    make: Callable[[np.random.Generator], Samples]
    source_m: tuple[float, float, float]
    source_db_spl: float

    @property
    def bearing_deg(self) -> tuple[float, float]:
        return bearing_of(np.subtract(self.source_m, SENSOR_M))


CUES = (
    Cue(2.0, "a customer talks", sounds.speech, (7.0, 4.0, 1.5), 76),
    Cue(5.5, "a clerk stamps a form", sounds.stamp, (13.5, 3.0, 1.5), 84),
    Cue(8.0, "a shot by the door", sounds.gunshot, (12.0, 7.0, 1.5), 128),
    Cue(10.5, "the customer screams", sounds.scream, (7.0, 4.0, 1.5), 104),
    Cue(15.0, "a shot at the counter", sounds.gunshot, (13.0, 4.0, 1.5), 128),
)
BUILDING_CUES = (
    *CUES[:4],
    Cue(13.5, "a shot from the hip", sounds.gunshot, (13.0, 4.0, 0.9), 128),
    Cue(16.5, "a scream in the office", sounds.scream, (23.0, 5.0, 1.5), 104),
)


def holdup_site() -> Site:
    sensor = Sensor(
        layout="ambix", full_scale_db_spl=FULL_SCALE_DB_SPL, position_m=SENSOR_M, heading_deg=90
    )
    return Site(
        name="Synthetic hold-up",
        sensor=sensor,
        room=Room(name="Hall", size_m=HALL.size_m),
        zones=[Zone(name=name, corners_m=corners_m) for name, corners_m in ZONES_M.items()],
        cameras=[Camera(host="simulated", position_m=(4.0, 0.5, 3.0), heading_deg=90)],
    )


def building_site() -> Site:
    """The hub's."""
    site, (x_m, y_m, z_m), wall_m = holdup_site(), OFFICE.size_m, HALL.size_m[0]
    office = Room(name="Office", corners_m=[(wall_m, 0.0), (wall_m + x_m, y_m)], height_m=z_m)
    floors = [Floor(rooms=[site.room, office])]
    boxes = [Box(name=name, position_m=position_m) for name, position_m in BOXES_M.items()]
    return replace(site, sensor=Sensor(), room=Room(), floors=floors, boxes=boxes)


def record_holdup(sensor: Sensor, hall: Hall = HALL, cues: tuple[Cue, ...] = CUES) -> Samples:
    played = []
    for seed, cue in enumerate(cues):
        dry = at_level(cue.make(np.random.default_rng(seed)), cue.source_db_spl - FULL_SCALE_DB_SPL)
        played.append((cue.start_s, dry, cue.source_m))
    background_dbfs = BACKGROUND_DB_SPL - FULL_SCALE_DB_SPL
    return SimulatedSensor(sensor, hall).record(LENGTH_S, played, background_dbfs=background_dbfs)


def record_in_building(box: Box) -> tuple[Site, Samples]:
    """A box's own site, with its own room's corner as the origin, and what it hears.

    A sound in the other room comes through the door.
    """
    wall_m = HALL.size_m[0]
    in_office = box.position_m[0] > wall_m

    def own(point_m: Point) -> Point:
        return point_m[0] - wall_m * in_office, point_m[1], point_m[2]

    cues = []
    for cue in BUILDING_CUES:
        through = (cue.source_m[0] > wall_m) != in_office
        last_m = DOORWAY_M if through else cue.source_m
        path_m = math.dist(cue.source_m, last_m) + math.dist(last_m, box.position_m)
        level_db = cue.source_db_spl - DOOR_LOSS_DB * through
        cues.append(
            Cue(cue.start_s + path_m / SOUND_SPEED_M_S, "", cue.make, own(last_m), level_db)
        )
    hall = OFFICE if in_office else HALL
    sensor = replace(holdup_site().sensor, position_m=own(box.position_m))
    room = Room(size_m=hall.size_m, reverberation_s=hall.reverberation_s)
    return Site(sensor=sensor, room=room), record_holdup(sensor, hall, tuple(cues))
