"""All of the site file that a map needs, and so no address or account."""

import base64
import io
import logging
from pathlib import Path

from msgspec import Struct
from PIL import Image, ImageOps

from edge.site import Site
from edge.site.room import Spot
from edge.site.section import Point

FLOOR_PLAN_PIXELS = 2000

log = logging.getLogger(__name__)


class PlanFloor(Struct):
    name: str
    picture: str | None  # the file's name
    picture_corners_m: tuple[Spot, Spot] | None


class PlanArea(Struct):
    name: str
    floor: str
    outline_m: list[Spot]


class PlanDevice(Struct):
    name: str
    floor: str
    position_m: Point | None
    heading_deg: float = 0.0


class Plan(Struct):
    """With no sensors, the map is a compass."""

    floors: list[PlanFloor]
    rooms: list[PlanArea]
    zones: list[PlanArea]
    sensors: list[PlanDevice]
    cameras: list[PlanDevice]
    source_height_m: float
    from_s: float  # when it came into force, on the page's time axis


def plan_of(site: Site, from_s: float = 0.0) -> Plan:
    if not (sensors := sensors_of(site)):
        return Plan([PlanFloor("", None, None)], [], [], [], [], 0.0, from_s)
    floors = site.plans()
    return Plan(
        [
            PlanFloor(f.name, f.picture.name if f.picture else None, f.picture_corners_m)
            for f in floors
        ],
        [PlanArea(r.name or "", f.name, r.outline_m or []) for f in floors for r in f.rooms],
        [PlanArea(zone.name, zone.floor, zone.outline_m) for zone in site.zones],
        sensors,
        [PlanDevice(c.name, c.floor, c.position_m, c.heading_deg) for c in site.cameras],
        site.room.source_height_m,
        from_s,
    )


def sensors_of(site: Site) -> list[PlanDevice]:
    """Those whose place is known."""
    own = [PlanDevice("", site.floor_names[0], site.sensor.position_m)]
    boxes = [PlanDevice(box.name, box.floor, box.position_m) for box in site.boxes]
    return [sensor for sensor in boxes or own if sensor.position_m]


def floor_pictures(site: Site) -> dict[str, str | None]:
    paths = filter(None, (floor.picture for floor in site.floors))
    return {path.name: picture_uri(path, FLOOR_PLAN_PIXELS) for path in paths}


def picture_uri(path: Path, most_pixels: int) -> str | None:
    """A copy that is small enough to put in a page, or None if the picture cannot be read."""
    try:
        with Image.open(path, formats=["JPEG", "PNG", "WEBP"]) as picture:
            picture.thumbnail((most_pixels, most_pixels))
            ImageOps.exif_transpose(picture).save(copy := io.BytesIO(), "WEBP")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        log.warning("%s is left out: it is no readable JPEG, PNG or WebP (%s)", path, error)
        return None
    return f"data:image/webp;base64,{base64.b64encode(copy.getvalue()).decode()}"
