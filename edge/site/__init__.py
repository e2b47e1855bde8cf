"""The site file: one TOML document that describes a box and its room."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import field
from msgspec.structs import replace

from edge.errors import EarshotError
from edge.site.alarm import Mqtt, Relay, Rules
from edge.site.camera import Camera
from edge.site.complaints import complaint
from edge.site.journal import Journal
from edge.site.loudspeaker import Loudspeaker
from edge.site.models import Models
from edge.site.outputs import Notify, Receiver, Webhook
from edge.site.room import CEILING_M, Box, Floor, Room, Zone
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
    loudspeaker: Loudspeaker | None = None
    room: Room = field(default_factory=Room)
    floors: list[Floor] = field(default_factory=list, name="floor")
    boxes: list[Box] = field(default_factory=list, name="box")  # only a hub has any
    relay: Relay = field(default_factory=Relay)
    rules: Rules = field(default_factory=Rules)
    cameras: list[Camera] = field(default_factory=list, name="camera")
    mqtt: Mqtt | None = None
    receivers: list[Receiver] = field(default_factory=list, name="receiver")
    webhooks: list[Webhook] = field(default_factory=list, name="webhook")
    notify: Notify | None = None
    journal: Journal | None = None
    zones: list[Zone] = field(default_factory=list, name="zone")
    models: Models | None = None
    view: View = field(default_factory=View)

    def __post_init__(self) -> None:
        if self.format != FORMAT:
            raise ValueError(f"`format` is {self.format}; this release reads format {FORMAT}")
        for number, camera in enumerate(self.cameras, 1):
            camera.name = camera.name or f"camera {number}"
        if self.receivers and self.receivers[0].backup:
            raise ValueError("a `[[receiver]]` with `backup` must follow the one that it backs up")
        rules, panel_selects = self.rules, self.relay.panel_selects_rules
        if rules.closed and not (rules.opening_hours or rules.holidays or panel_selects):
            raise ValueError("`rules.closed` would never apply; give `rules.opening_hours`")
        if self.loudspeaker and self.boxes:
            raise ValueError("`[loudspeaker]` is for a box; a hub has no sensor to hear it")
        zone_rules = any(zone.alarm_on or zone.no_alarm_on for zone in self.zones)
        if self.boxes and (zone_rules or rules.sensitivity):
            raise ValueError("give `sensitivity`, `alarm_on` and `no_alarm_on` to a hub's boxes")
        if zone_rules and not (self.sensor.position_m and self.sensor.layout):
            raise ValueError("a zone's rules need `sensor.position_m` and `sensor.layout`")
        self._check_building()
        walls = "`room.size_m`" if self.room.size_m else "the room's `corners_m`"
        if self.sensor.position_m and not self.room.holds(self.sensor.position_m):
            raise ValueError(f"`sensor.position_m` is outside {walls}")
        if self.sensor.position_m and self.sensor.position_m[2] > CEILING_M[1]:
            raise ValueError("`sensor.position_m` is above any ceiling; it is in metres")
        rooms = [room for plan in self.plans() for room in plan.rooms]
        for key, place_m in self._places():
            if place_m and rooms and not any(room.holds(place_m, OUTSIDE_M) for room in rooms):
                raise ValueError(f"{key} is far outside {walls}; it is in metres")

    @property
    def floor_names(self) -> list[str]:
        """A site without `[[floor]]` has one, whose name is empty."""
        return [floor.name for floor in self.floors] or [""]

    def plans(self) -> list[Floor]:
        """One floor at least. Any that lists no rooms has `[room]`, if that has a shape."""
        own = [self.room] if self.room.outline_m else []
        return [replace(floor, rooms=floor.rooms or own) for floor in self.floors or [Floor()]]

    def room_of(self, box: Box) -> Room:
        plan = self.plans()[self.floor_names.index(box.floor)]
        room = plan.room_at(box.position_m) if plan.rooms else self.room
        if not room:
            raise ValueError(f"`position_m` of box {box.name} is in no room of its floor")
        return room

    def local(self, moment: datetime) -> datetime:
        """As the site's wall clock reads it."""
        return moment.astimezone(self.rules.zone())

    def _places(self) -> Iterator[tuple[str, Sequence[float] | None]]:
        for camera in self.cameras:
            yield f"`position_m` of {camera.name}", camera.position_m
            yield from ((f"`presets_m` of {camera.name}", at) for at in camera.presets_m.values())
        for zone in self.zones:
            yield from ((f"`corners_m` of zone {zone.name}", at) for at in zone.corners_m)

    def _check_building(self) -> None:
        rooms = [room for floor in self.floors for room in floor.rooms]
        if rooms and (self.room.outline_m or not self.boxes):
            raise ValueError("`floor.room` is for a hub, in place of `[room]`; a box has `[room]`")
        if not all(room.name and room.outline_m for room in rooms):
            raise ValueError("each `floor.room` needs a `name`, `corners_m` and `height_m`")
        for key, names in ("floor", self.floor_names), ("box", [box.name for box in self.boxes]):
            if len(set(names)) < len(names):
                raise ValueError(f"each `[[{key}]]` needs a `name` of its own")
        things: list[Box | Zone | Camera] = [*self.boxes, *self.zones, *self.cameras]
        for thing in things:
            thing.floor = thing.floor or self.floor_names[0]
            if thing.floor not in self.floor_names:
                raise ValueError(f"`floor` of {thing.name} is {thing.floor!r}; no floor has it")
        for box in self.boxes:
            self.room_of(box)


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
