"""Rooms for the sensor's health checks to listen to."""

from functools import cache
from typing import NamedTuple

import numpy as np

from edge.capture.health import SensorHealth
from edge.simulate.faults import gained
from edge.simulate.sensor import SimulatedSensor
from edge.site.sensor import Sensor

RATE_HZ = 16_000
SQUARE_M = [(x, y, 0.0) for x in (-0.023, 0.023) for y in (-0.023, 0.023)]
SENSORS = {
    layout: Sensor(rate_hz=RATE_HZ, layout=layout, full_scale_db_spl=120.0, microphones_m=places_m)
    for layout, places_m in [("ambix", []), ("fuma", []), ("a-format", []), ("array", SQUARE_M)]
}
AMBIX = SENSORS["ambix"]


class Watched(NamedTuple):
    faults: list[str]  # after each second, joined
    gains_db: list[float]
    health: SensorHealth


@cache
def _background(layout, seed):
    return SimulatedSensor(SENSORS[layout], seed=seed).background(20, 0)


def room(seconds, layout="ambix", dbfs=-65, seed=0):
    """Steady and diffuse. It repeats only after 20 s, which is longer than a driver's loop."""
    return gained(np.resize(_background(layout, seed), (round(seconds * RATE_HZ), 4)), dbfs)


def watch(*parts, sensor=AMBIX, quiet=True, memory=None):
    samples = np.ascontiguousarray(np.concatenate(parts), np.float32)
    health = SensorHealth(sensor, rate_hz=RATE_HZ, channels=samples.shape[1])
    if memory:
        health.recall(memory)
    watched = Watched([], [], health)
    for second in samples.reshape(-1, RATE_HZ, samples.shape[1]):
        health.inspect(second, quiet=quiet)
        watched.faults.append("; ".join(health.faults))
        watched.gains_db.append(health.gain_step_db)
    return watched
