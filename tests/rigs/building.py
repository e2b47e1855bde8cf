"""A hall with three boxes, and what each would say of a sound at a known place."""

import math
import subprocess
from pathlib import Path

import numpy as np

from edge.geometry import SOUND_SPEED_M_S, bearing_of
from edge.records import THREATS, Event
from edge.site import Site
from edge.site.room import Box, Room, Zone
from tests.rigs.broker import Mosquitto

SYSTEMD, PASSWORD = Path(__file__).parents[2] / "systemd", "secret"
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


class HubBroker(Mosquitto):
    """`guarded_port` has the shipped settings and access list, but for TLS."""

    def __init__(self, folder, users):
        self._secret, passwords = folder / "mqtt.secret", folder / "earshot.passwords"
        self._secret.write_text(PASSWORD)
        passwords.write_text("".join(f"{user}:{PASSWORD}\n" for user in users))
        subprocess.run(["mosquitto_passwd", "-U", passwords], check=True)
        (folder / "earshot.acl").write_text((SYSTEMD / "mosquitto.acl").read_text())
        shipped = (SYSTEMD / "mosquitto.conf").read_text().replace("/etc/mosquitto", str(folder))
        tls = ("listener", "certfile", "keyfile")
        super().__init__(folder, "\n".join(s for s in shipped.split("\n") if not s.startswith(tls)))

    def login(self, user):
        keys = f'username = "{user}"\npassword_file = "{self._secret}"\n'
        return f"[mqtt]\nport = {self.guarded_port}\n{keys}"
