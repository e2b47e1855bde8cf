"""A synthetic hold-up in a simulated hall."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edge.geometry import bearing_of
from edge.recognise.loudness import hop_powers, loudest_dbfs
from edge.records import Samples
from edge.simulate import sounds
from edge.simulate.hall import Hall
from edge.simulate.sensor import SimulatedSensor
from edge.site import Site
from edge.site.camera import Camera
from edge.site.room import Room
from edge.site.sensor import Sensor

HALL = Hall((20.0, 15.0, 3.5), reverberation_s=0.7)
SENSOR_M = (10.0, 1.0, 2.9)
FULL_SCALE_DB_SPL = 120.0
BACKGROUND_DB_SPL = 50.0
LENGTH_S = 20.0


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


def holdup_site() -> Site:
    sensor = Sensor(
        layout="ambix", full_scale_db_spl=FULL_SCALE_DB_SPL, position_m=SENSOR_M, heading_deg=90
    )
    camera = Camera(host="simulated", position_m=(4.0, 0.5, 3.0), heading_deg=90)
    name = "Synthetic hold-up"
    return Site(name=name, sensor=sensor, room=Room(size_m=HALL.size_m), cameras=[camera])


def record_holdup(sensor: Sensor) -> Samples:
    played = []
    for seed, cue in enumerate(CUES):
        dry = cue.make(np.random.default_rng(seed))
        gain_db = cue.source_db_spl - FULL_SCALE_DB_SPL - loudest_dbfs(hop_powers(dry))
        played.append((cue.start_s, dry * 10 ** (gain_db / 20), cue.source_m))
    background_dbfs = BACKGROUND_DB_SPL - FULL_SCALE_DB_SPL
    return SimulatedSensor(sensor, HALL).record(LENGTH_S, played, background_dbfs=background_dbfs)
