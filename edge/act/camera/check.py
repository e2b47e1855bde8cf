"""Prove a camera for `earshot check`: log in, nudge it, read the position back and restore it."""

import contextlib
import time
from pathlib import Path

from msgspec.structs import replace

from edge.act.camera.head import SLOW_START_S, Head
from edge.act.camera.lockout import Lockout
from edge.act.camera.records import Aim, Position, Refused
from edge.errors import EarshotError
from edge.site import Site

NUDGE_DEG = 5.0


def check_camera(
    site: Site, index: int, state_folder: Path, *, patience_s: float = SLOW_START_S
) -> str:
    """What was found, in one line. Raises EarshotError, with advice, if it could not be aimed."""
    camera = site.cameras[index]
    head = Head(camera, site, Lockout(camera, state_folder, time.monotonic))
    with contextlib.closing(head.ptz) as ptz:
        found = []
        for name in filter(None, [*camera.presets_m, camera.home_preset]):
            if ptz.presets is None:
                found = ["it does not list its presets, so their names are sent as tokens"]
            elif name.casefold() not in ptz.presets:
                raise EarshotError(
                    f"it has no preset {name!r}; store one in the camera, or correct the site file"
                )
        if len(ptz.heads) > 1:
            heads = ", ".join(f"{token!r} ({name})" for token, name in ptz.heads.items())
            found.append(f"`profile` is {ptz.profile!r}, and its heads are {heads}")
        moves = _check_moves(head, patience_s)
        try:
            found.append(f"its picture is {len(ptz.picture()) / 1000:.0f} kB")
        except EarshotError as error:
            found.append(f"no picture: {error}")
    return "; ".join([moves, *found])


def _check_moves(head: Head, patience_s: float) -> str:
    camera, start = head.camera, head.ptz.position()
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
