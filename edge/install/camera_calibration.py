"""`earshot calibrate camera`: fit a camera's sign, scale and offset from spots centred by hand."""

import contextlib
import math
import re
import time
from pathlib import Path

from edge.act.camera.head import Head
from edge.act.camera.lockout import Lockout
from edge.errors import EarshotError
from edge.install.camera_fit import Fit, Sighting, fit
from edge.install.questions import parse_spot
from edge.install.saving import save
from edge.site import load_site
from edge.site.paths import state_folder

GOOD_DEG = 1.0
INSTRUCTIONS = """\
With the camera's own controls, zoom in and centre the picture on a spot that you have measured.
Then type the spot's x y z in metres. Take four or more, from far left to far right, near and far.
An empty line finishes; `drop 2` forgets spot 2."""


def calibrate_camera(site_file: Path, index: int) -> str:
    """Ask for spots, save the fit, and return a one-line summary.

    A running listener takes the installer for an operator, and its alarms stay armed.
    """
    site = load_site(site_file)
    camera = site.cameras[index]
    if camera.position_m is None:
        raise EarshotError("measure where the camera is, and set its `position_m` first")
    head = Head(camera, site, Lockout(camera, state_folder(site_file), time.monotonic))
    with contextlib.closing(head.ptz):
        if head.ptz.position() is None:
            raise EarshotError("the camera does not report its position; use `presets_m` instead")
        print(INSTRUCTIONS)
        result = _collect(head)

    values = {"pan_range_deg": [*result.pan_range_deg], "tilt_range_deg": [*result.tilt_range_deg]}
    for key, ends_deg in values.items():  # shown first, in case they cannot be saved
        print(f"{key} = {ends_deg}")
    save(site_file, ("camera", index), values)
    spots, worst_deg = len(result.errors_deg), max(result.errors_deg)
    summary = f"{camera.name}: {spots} spots, the worst {worst_deg:.1f}° off"
    if worst_deg > GOOD_DEG:
        summary += "; to do better, level the camera and measure its `position_m` again"
    return summary


def _collect(head: Head) -> Fit:
    sightings: list[Sighting] = []
    while True:
        try:
            line = input(f"Spot {len(sightings) + 1}: ").strip()
        except EOFError:
            print()
            return fit(sightings, head.camera, head.ptz.ranges)
        try:  # no slip, and no lapse of the camera's, loses the spots taken so far
            if not line:
                return fit(sightings, head.camera, head.ptz.ranges)
            if (drop := re.fullmatch(r"drop\s*(\d+)", line.lower())) is None:
                sightings.append(_sight(line, head))
            elif 1 <= int(drop[1]) <= len(sightings):
                del sightings[int(drop[1]) - 1]
            else:
                print(f"there is no spot {drop[1]}")
        except EarshotError as error:
            print(error)


def _sight(line: str, head: Head) -> Sighting:
    spot_m = parse_spot(line)
    if not 0.5 <= math.dist(spot_m, head.camera.position_m or ()) <= 200:
        raise EarshotError("a spot must be from 0.5 to 200 m from the camera; type it in metres")
    position = head.ptz.position()
    if position is None:
        raise EarshotError("the camera did not report its position; try again")
    return Sighting(spot_m, position)
