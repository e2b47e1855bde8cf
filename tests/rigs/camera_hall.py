"""A hall with a sensor and a camera in it, and sounds at known places."""

import itertools
import math
import time

from edge.act.camera.driver import Driver
from edge.act.output import Picture
from edge.records import THREATS, Event
from edge.site import Site
from edge.site.camera import Camera
from edge.site.room import Room
from edge.site.sensor import Sensor
from tests.rigs.quirky_camera import PASSWORD, USERNAME

SENSOR_M, CAMERA_M, HEADING_DEG = (10.0, 1.0, 2.9), (4.0, 0.5, 3.0), 90.0
LEFT, AHEAD, RIGHT = (1.0, 4.0), (4.0, 8.0), (10.0, 4.0)  # as the camera sees them
_ids = itertools.count(1)


def hall(**camera_keys):
    keys = {"host": "127.0.0.1", "position_m": CAMERA_M, "heading_deg": HEADING_DEG} | camera_keys
    return Site(
        sensor=Sensor(position_m=SENSOR_M),
        room=Room(size_m=(20.0, 15.0, 3.5)),
        cameras=[Camera(**keys)],
    )


def hall_with(camera, folder, **keys):
    if not (folder / "camera.secret").exists():
        (folder / "camera.secret").write_text(PASSWORD, encoding="utf-8")
    login = {"username": USERNAME, "password_file": folder / "camera.secret"}
    return hall(port=camera.port, **login | keys)


def seen_from(origin_m, place_m):
    """Azimuth and elevation. A place on the floor plan is at the height of a mouth."""
    x, y, z = (to - start for to, start in zip((*place_m, 1.5), origin_m, strict=False))
    return math.degrees(math.atan2(y, x)), math.degrees(math.atan2(z, math.hypot(x, y)))


def pan_tilt_deg(place_m):
    azimuth_deg, elevation_deg = seen_from(CAMERA_M, place_m)
    return (HEADING_DEG - azimuth_deg + 180) % 360 - 180, elevation_deg


def sound(label, place_m, **changes):
    azimuth_deg, elevation_deg = seen_from(SENSOR_M, place_m)
    fields = {
        "id": next(_ids),
        "alarm": label in THREATS,
        "azimuth_deg": azimuth_deg,
        "elevation_deg": elevation_deg,
        "bearing_error_deg": 1.0,
        "position_m": place_m,
    }
    return Event(start_s=0.0, decided_s=0.1, label=label, score=1.0, **fields | changes)


def wait_until(condition, timeout_s=30):
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.005)


class CameraBench:
    """The product's driver and a quirky camera, on a clock that only `wait` advances."""

    def __init__(self, camera, site, state_folder):
        self.camera, self.actions, self.pictures = camera, [], []
        self.driver = Driver(site, 0, self._take, camera.clock, state_folder)
        self.wait(0)

    def _take(self, news):
        if isinstance(news, Picture):
            self.pictures.append(news.jpeg)
        else:
            self.actions.append(news.action)

    @property
    def status(self):
        return self.driver.status

    def hear(self, label, place_m, **changes):
        self.driver.offer(sound(label, place_m, **changes), self.camera.clock())
        self.wait(0)

    def wait(self, seconds):
        clock = self.camera.clock
        end_s = clock.now_s + seconds
        while clock.now_s + (pause_s := self.driver.step()) <= end_s:
            clock.now_s += pause_s + 1e-9
        clock.now_s = max(clock.now_s, end_s)

    def faces(self, place_m):
        (pan, tilt), (true_pan, true_tilt) = self.camera.angles_deg, pan_tilt_deg(place_m)
        return math.hypot((pan - true_pan + 180) % 360 - 180, tilt - true_tilt) < 0.1
