"""Prove a camera for `earshot check`: log in, nudge it, read the position back and restore it."""

import contextlib
import time

from msgspec.structs import replace

from edge.act.camera.head import SLOW_START_S, Head
from edge.act.camera.records import Aim, Position, Refused
from edge.errors import EarshotError
from edge.site import Site

NUDGE_DEG = 5.0


def check_camera(site: Site, index: int, *, patience_s: float = SLOW_START_S) -> str:
    """What was found, in one line. Raises EarshotError, with advice, if it could not be aimed."""
    camera = site.cameras[index]
    head = Head(camera, site)
    with contextlib.closing(head.ptz):
        for name in filter(None, [*camera.presets_m, camera.home_preset]):
            if name.casefold() not in head.ptz.presets:
                raise EarshotError(
                    f"it has no preset {name!r}; store one in the camera, or correct the site file"
                )
        start = head.ptz.position()
        if start and _obeys(head, start, patience_s):
            calibrated = camera.pan_range_deg and camera.tilt_range_deg
            advice = "" if calibrated else "; run `earshot calibrate camera` to prove its aim"
            return f"moves and reports its position{advice}"
    failing = "does not obey AbsoluteMove" if start else "does not report its position"
    if not camera.presets_m:
        raise EarshotError(f"it {failing}; tie its presets to places with `presets_m`")
    return f"{failing}, so it will use its presets; prove them with `earshot walk-test`"


def _obeys(head: Head, start: Position, patience_s: float) -> bool:
    mount, aim = head.mount, head.mount.aim(start)
    sides = [
        mount.position(Aim(aim.azimuth_deg + right, aim.elevation_deg + up, aim.field_of_view_deg))
        for right, up in ((NUDGE_DEG, NUDGE_DEG), (-NUDGE_DEG, -NUDGE_DEG))
    ]
    # It may be resting against an end stop.
    goal = replace(max(sides, key=lambda side: mount.apart_deg(side, start)), zoom=None)
    try:
        head.ptz.move(goal)
    except Refused:
        return False
    deadline_s, arrived = time.monotonic() + patience_s, False
    while not arrived and time.monotonic() < deadline_s:
        time.sleep(0.1)
        position = head.ptz.position() or start
        arrived = mount.apart_deg(position, goal) < mount.apart_deg(start, goal) / 3
    head.ptz.move(replace(start, zoom=None))
    return arrived
