"""The site file: one TOML document that describes a box and its room."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import field

from edge.errors import EarshotError
from edge.site.alarm import Mqtt, Relay, Rules
from edge.site.camera import Camera
from edge.site.complaints import complaint
from edge.site.journal import Journal, Zone
from edge.site.models import Models
from edge.site.room import CEILING_M, Room
from edge.site.section import Section
from edge.site.sensor import Sensor
from edge.site.view import View

FORMAT = 1
MOST_BYTES = 1_000_000
OUTSIDE_M = 20.0  # a camera may look in from a lobby; any farther, and it was typed in centimetres


class Site(Section):
    format: int = FORMAT
    name: str = "Earshot"
    commissioned: bool = True
    sensor: Sensor = field(default_factory=Sensor)
    room: Room = field(default_factory=Room)
    relay: Relay = field(default_factory=Relay)
    rules: Rules = field(default_factory=Rules)
    cameras: list[Camera] = field(default_factory=list, name="camera")
    mqtt: Mqtt | None = None
    journal: Journal | None = None
    zones: list[Zone] = field(default_factory=list, name="zone")
    models: Models | None = None
    view: View = field(default_factory=View)

    def __post_init__(self) -> None:
        if self.format != FORMAT:
            raise ValueError(f"`format` is {self.format}; this release reads format {FORMAT}")
        for number, camera in enumerate(self.cameras, 1):
            camera.name = camera.name or f"camera {number}"
        rules, panel_selects = self.rules, self.relay.panel_selects_rules
        if rules.closed and not (rules.opening_hours or rules.holidays or panel_selects):
            raise ValueError("`rules.closed` would never apply; give `rules.opening_hours`")
        if self._is_outside(self.sensor.position_m, 0):
            raise ValueError("`sensor.position_m` is outside `room.size_m`")
        if self.sensor.position_m and self.sensor.position_m[2] > CEILING_M[1]:
            raise ValueError("`sensor.position_m` is above any ceiling; it is in metres")
        for key, place_m in self._places():
            if self._is_outside(place_m, OUTSIDE_M):
                raise ValueError(f"{key} is far outside `room.size_m`; it is in metres")

    def local(self, moment: datetime) -> datetime:
        """As the site's wall clock reads it."""
        return moment.astimezone(self.rules.zone())

    def _places(self) -> Iterator[tuple[str, Sequence[float] | None]]:
        for camera in self.cameras:
            yield f"`position_m` of {camera.name}", camera.position_m
            yield from ((f"`presets_m` of {camera.name}", at) for at in camera.presets_m.values())
        for zone in self.zones:
            yield from ((f"`corners_m` of zone {zone.name}", at) for at in zone.corners_m)

    def _is_outside(self, position_m: Sequence[float] | None, margin_m: float) -> bool:
        spans = zip(position_m or (), self.room.size_m or (), strict=False)
        return any(not -margin_m <= along_m <= side_m + margin_m for along_m, side_m in spans)


def load_site(path: Path) -> Site:
    """Read and check a site file. Relative paths in it start at its folder."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise EarshotError(f"{path}: over 1 MB, so it is no site file")
        return parse_site(path.read_text("utf-8-sig"), path)
    except FileNotFoundError as error:
        raise EarshotError(f"{path}: no such site file; `earshot init` writes one") from error
    except OSError as error:
        raise EarshotError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise EarshotError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def parse_site(text: str, path: Path) -> Site:
    def beside_site(kind: type, value: object) -> Path:
        if not isinstance(value, str) or not value or "\0" in value:
            raise TypeError("Expected a path in quotes")
        return path.absolute().parent / (Path(value).expanduser() if value[:2] == "~/" else value)

    try:
        return msgspec.toml.decode(text, type=Site, dec_hook=beside_site)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise EarshotError(f"{path}: {complaint(error, text)}") from error
