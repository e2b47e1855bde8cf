"""From claps at known spots to the `[sensor]` keys that aim true, and the error that remains."""

import math
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from edge.capture.layouts import Layout
from edge.capture.ring import Ring
from edge.errors import EarshotError
from edge.geometry import Vector, angle_between_deg, bearing_of, orientation, unit_vector, wrap_deg
from edge.install.claps import Clap
from edge.install.sensor_fit import SensorFit, check_directions, fit_sensor
from edge.locate import Locator
from edge.site import Site
from edge.site.section import Point
from edge.site.sensor import Sensor

NEAREST_M = 1.0  # closer in, a hand's breadth is several degrees
FARTHEST_M = 30.0
WORST_ERROR_DEG = 10.0
MOST_CLAPS = 200


class Bearings(NamedTuple):
    values: dict[str, object]  # keys of `[sensor]`; None removes one
    sensor: Sensor  # with those values
    findings: list[str]
    errors_before_deg: list[float]  # at each spot, as the listener would have measured
    errors_deg: list[float]


def check_spot(spot_m: Point, site: Site) -> None:
    assert site.sensor.position_m
    if not site.room.holds(spot_m):
        raise EarshotError(f"the spot {spot_m} is outside the room; give it in metres")
    if (range_m := math.dist(spot_m, site.sensor.position_m)) < NEAREST_M:
        raise EarshotError(f"the spot {spot_m} is within {NEAREST_M:g} m of the sensor")
    if range_m > FARTHEST_M:
        raise EarshotError(f"the spot {spot_m} is {range_m:.0f} m away; give it in metres")


def directions_to(spots_m: list[Point], site: Site) -> Vector:
    """Refuses spots that cannot settle the answer, before anyone has clapped."""
    for spot_m in spots_m:
        check_spot(spot_m, site)
    offsets_m = np.reshape(spots_m, (-1, 3)) - np.array(site.sensor.position_m)
    directions = offsets_m / np.linalg.norm(offsets_m, axis=1, keepdims=True)
    check_directions(directions)
    return directions


def group_by_spot(claps: Iterable[Clap], spots: int) -> list[list[Clap]]:
    """Runs of claps from one direction. Where there are too many, lone ones are strays."""
    heard = list(islice(claps, MOST_CLAPS + 1))
    if len(heard) > MOST_CLAPS:
        raise EarshotError(f"more than {MOST_CLAPS} claps or knocks: three at each spot are enough")
    usable = [clap for clap in heard if not clap.clipped]
    runs = _runs(usable)
    if len(runs) > spots:
        runs = _runs([clap for run in runs if len(run) > 1 for clap in run]) or runs
    if len(runs) != spots:
        times = ", ".join(f"{run[0].time_s:.1f} s" for run in runs[:12])
        advice = "some clipped, so clap more softly" if len(usable) < len(heard) else ""
        raise EarshotError(
            f"{spots} spots were given, but claps came from {len(runs)}{times and f' (at {times})'}"
            f": {advice or 'clap three times at each in turn, a second apart, in a quiet room'}"
        )
    return runs


def _runs(claps: list[Clap]) -> list[list[Clap]]:
    runs: list[list[Clap]] = []
    for clap in claps:
        if not runs or not any(clap.is_beside(earlier) for earlier in runs[-1]):
            runs.append([])
        runs[-1].append(clap)
    return runs


def solve(site: Site, directions: Vector, claps: list[list[Clap]], rate_hz: int) -> Bearings:
    sensor = site.sensor
    layout = Layout(sensor, claps[0][0].frames.shape[1])
    # The claps were measured before any gains, so those in force are applied here.
    before = np.array(sensor.channel_gains or [1.0] * len(layout.used))
    heard = [[clap._replace(strengths=clap.strengths * before) for clap in spot] for spot in claps]
    fit = fit_sensor(layout, directions, heard)

    heading_deg, tilt_deg = bearing_of(fit.to_room[:, 0])
    _, left, up = orientation(heading_deg, tilt_deg).T
    roll_deg = math.degrees(math.atan2(fit.to_room[:, 1] @ up, fit.to_room[:, 1] @ left))
    channel_map = [layout.used[found] for found in fit.order]
    gains = (before[list(fit.order)] * fit.gains).round(3).tolist()
    values = {
        "heading_deg": round(heading_deg, 1) + 0.0,
        "tilt_deg": round(tilt_deg, 1) + 0.0,
        "roll_deg": round(wrap_deg(roll_deg + sensor.roll_deg - sensor.total_roll_deg), 1) + 0.0,
        "channel_map": channel_map if sensor.channel_map or channel_map != layout.used else [],
        "channel_gains": gains if set(gains) != {1.0} else [],
    }
    corrected = replace(sensor, **values)
    errors_deg = _errors_deg(site, corrected, directions, claps, rate_hz)
    if max(errors_deg) > WORST_ERROR_DEG:
        raise EarshotError(
            f"spot {np.argmax(errors_deg) + 1} would still be {max(errors_deg):.0f}° out: measure "
            "it again, and see that nothing stands between it and the sensor"
        )
    return Bearings(
        {key: None if value == [] else value for key, value in values.items()},
        corrected,
        _findings(fit, layout.used),
        _errors_deg(site, sensor, directions, claps, rate_hz),
        errors_deg,
    )


def _findings(fit: SensorFit, used: list[int]) -> list[str]:
    findings = []
    for place, (found, gain) in enumerate(zip(fit.order, fit.gains, strict=True)):
        if fit.order[found] != place:
            findings.append(f"channel {used[found]} carries the signal meant for {used[place]}")
        elif found > place:
            findings.append(f"channels {used[place]} and {used[found]} are swapped")
        if gain < 0:
            findings.append(f"channel {used[found]} is inverted")
        if excess_db := -20 * math.log10(abs(gain)):
            side = "strong" if excess_db > 0 else "weak"
            findings.append(f"channel {used[found]} is {abs(excess_db):.1f} dB too {side}")
    return findings


def _errors_deg(
    site: Site, sensor: Sensor, directions: Vector, claps: list[list[Clap]], rate_hz: int
) -> list[float]:
    """Measured by the listener's own locator, which shares no code with the fit."""
    frames, channels = claps[0][0].frames.shape
    locator = Locator(replace(site, sensor=sensor), rate_hz=rate_hz, channels=channels)

    def error_deg(clap: Clap, direction: Vector) -> float:
        ring = Ring(rate_hz, channels)
        ring.write(clap.frames)
        bearing = locator.locate(ring, frames // 2, frames)
        if bearing.azimuth_deg is None:
            return 180.0
        elevation_deg = (
            bearing_of(direction)[1] if bearing.elevation_deg is None else bearing.elevation_deg
        )
        return angle_between_deg(unit_vector(bearing.azimuth_deg, elevation_deg), direction)

    return [
        float(np.median([error_deg(clap, direction) for clap in spot]))
        for direction, spot in zip(directions, claps, strict=True)
    ]
