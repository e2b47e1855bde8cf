"""Run by the installer: proves a release, and has numba compile every kernel that a box needs."""

import importlib

from edge.listen.warm_up import warm_up
from edge.recognise.bundle import shipped
from edge.recognise.model import load_model
from edge.site import Site
from edge.site.room import Room
from edge.site.sensor import Sensor

BACK_ENDS = ("alsaaudio", "edge.act.gpio_chip", "edge.listen.assembly", "edge.update.receive")
SQUARE_M = [(0.02, 0.02, 0.0), (-0.02, 0.02, 0.0), (-0.02, -0.02, 0.0), (0.02, -0.02, 0.0)]
PLACE_M = (10.0, 1.0, 2.9)
SENSORS = (
    Sensor(layout="ambix", position_m=PLACE_M, full_scale_db_spl=120.0),
    Sensor(layout="avs", position_m=PLACE_M, bearing_method="histogram"),
    Sensor(layout="array", position_m=PLACE_M, microphones_m=SQUARE_M, rate_hz=16_000),
    Sensor(channels=1),
)


def precompile() -> None:
    for name in shipped():
        model = load_model(name)
        for sensor in SENSORS:
            site = Site(sensor=sensor, room=Room(size_m=(20.0, 15.0, 3.5)))
            warm_up(site, model, rate_hz=sensor.rate_hz, channels=sensor.capture_channels)


if __name__ == "__main__":
    for module in BACK_ENDS:
        importlib.import_module(module)
    precompile()
