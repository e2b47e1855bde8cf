"""Sensors of every kind, and one sound heard through any of them."""

import numpy as np

from edge.capture.ring import Ring
from edge.geometry import angle_between_deg, unit_vector
from edge.locate import Locator
from edge.simulate import sounds
from edge.simulate.sensor import SimulatedSensor
from edge.site import Site
from edge.site.room import Room
from edge.site.sensor import Sensor

SENSOR_M, SIZE_M = (10.0, 1.0, 2.9), (20.0, 15.0, 3.5)
ONSET_S = 0.2


def ring_m(count, radius_m):
    turns = 2 * np.pi * np.arange(count) / count
    return [(radius_m * np.cos(turn), radius_m * np.sin(turn), 0.0) for turn in turns]


SQUARE = {"layout": "array", "microphones_m": ring_m(4, 0.0325), "rate_hz": 16_000}
TETRAHEDRON = {"layout": "array", "microphones_m": [*ring_m(3, 0.025), (0.0, 0.0, 0.035)]}
VECTOR_SENSORS = [{"layout": layout} for layout in ("avs", "ambix", "fuma", "a-format")]


def bare(**keys):
    return Site(sensor=Sensor(**{"layout": "ambix"} | keys))


def surveyed(**keys):
    keys = {"layout": "ambix", "position_m": SENSOR_M, "heading_deg": 90.0} | keys
    return Site(sensor=Sensor(**keys), room=Room(size_m=SIZE_M))


def dry(name, peak=0.5, seed=1):
    return peak * getattr(sounds, name)(np.random.default_rng(seed))[:8000]


def record(site, *cues, **acoustics):
    return SimulatedSensor(site.sensor, **acoustics).record(0.7, cues, background_dbfs=-75)


def locate(site, samples, onset_s=ONSET_S, length_s=0.18):
    ring, rate_hz = Ring(*samples.shape), site.sensor.rate_hz
    ring.write(samples)
    locator = Locator(site, rate_hz=rate_hz, channels=samples.shape[1])
    return locator.locate(ring, round(onset_s * rate_hz), round((onset_s + length_s) * rate_hz))


def hear(site, sound, source_m, **acoustics):
    return locate(site, record(site, (ONSET_S, sound, source_m), **acoustics))


def error_deg(site, bearing, source_m):
    offset_m = np.subtract(source_m, site.sensor.position_m or 0)
    return angle_between_deg(unit_vector(bearing.azimuth_deg, bearing.elevation_deg), offset_m)
