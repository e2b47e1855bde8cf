"""The angles at the ends of a camera's travel, from known spots and its readings at them."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from edge.act.camera.mount import Mount
from edge.act.camera.records import Position, Ranges, Span
from edge.errors import EarshotError
from edge.geometry import Vector, angle_between_deg, wrap_deg
from edge.site.camera import Camera

LEAST_PAN_SPREAD_DEG, LEAST_TILT_SPREAD_DEG, LEAST_PAN_GAP_DEG = 60.0, 20.0, 10.0
LONGEST_TRAVEL_DEG = 450.0
WORST_ERROR_DEG = 3.0


class Sighting(Struct, frozen=True):
    spot_m: tuple[float, float, float]
    position: Position  # with the spot in the centre of the picture


class Fit(Struct, frozen=True):
    pan_range_deg: tuple[float, float]
    tilt_range_deg: tuple[float, float]
    errors_deg: list[float]  # what remains at each spot


def fit(sightings: list[Sighting], camera: Camera, ranges: Ranges) -> Fit:
    """Raises EarshotError, with advice, if the spots cannot settle the answer or disagree."""
    if len(sightings) < 3:
        raise EarshotError("three spots are the least that will do; add more")
    sights_m = np.array([sighting.spot_m for sighting in sightings]) - camera.position_m
    pans_deg, tilts_deg = np.array(list(map(Mount(camera, ranges).angles_deg, sights_m))).T
    weights = np.cos(np.radians(tilts_deg))  # on the pan axis, any pan centres the spot
    _require_spread(pans_deg[weights > 0.2], tilts_deg)
    pans = _shares([sighting.position.pan for sighting in sightings], ranges.pan, "pan")
    tilts = _shares([sighting.position.tilt for sighting in sightings], ranges.tilt, "tilt")

    # The seam may lie anywhere, so first find the travel under which all spots agree, to within
    # whole turns, on the offset. That unwraps the angles for a straight line.
    travels_deg = np.arange(-LONGEST_TRAVEL_DEG, LONGEST_TRAVEL_DEG)
    agreement = np.exp(1j * np.radians(pans_deg - np.outer(travels_deg, pans))) @ weights
    best = np.abs(agreement).argmax()
    rough_deg = np.degrees(np.angle(agreement[best])) + travels_deg[best] * pans
    unwrapped_deg = pans_deg + 360 * np.round((rough_deg - pans_deg) / 360)
    pan_range_deg = _ends(*np.polyfit(pans, unwrapped_deg, 1, w=weights))
    tilt_range_deg = _ends(*np.polyfit(tilts, tilts_deg, 1))

    mount = Mount(
        replace(camera, pan_range_deg=pan_range_deg, tilt_range_deg=tilt_range_deg), ranges
    )
    errors_deg = [
        angle_between_deg(mount.direction(sighting.position), sight_m)
        for sighting, sight_m in zip(sightings, sights_m, strict=True)
    ]
    if max(errors_deg) > WORST_ERROR_DEG:
        each = ", ".join(f"spot {n} by {error:.1f}°" for n, error in enumerate(errors_deg, 1))
        raise EarshotError(
            f"the spots disagree ({each}); take the worst again, "
            "and check the camera's `position_m` and `mounting`"
        )
    return Fit(pan_range_deg, tilt_range_deg, errors_deg)


def _require_spread(pans_deg: Vector, tilts_deg: Vector) -> None:
    around_deg = np.sort(pans_deg)
    gaps_deg = np.diff(around_deg, append=around_deg[:1] + 360)
    if (gaps_deg >= LEAST_PAN_GAP_DEG).sum() < 3 or 360 - gaps_deg.max() < LEAST_PAN_SPREAD_DEG:
        raise EarshotError(
            f"the spots must lie in three directions, {LEAST_PAN_SPREAD_DEG:g}° or more from "
            "first to last; add one far to the left or right, or between"
        )
    if np.ptp(tilts_deg) < LEAST_TILT_SPREAD_DEG:
        raise EarshotError(
            f"the spots must differ by {LEAST_TILT_SPREAD_DEG:g}° in tilt; "
            "add one on the floor near the camera, or high on a far wall"
        )


def _shares(readings: list[float], span: Span, axis: str) -> Vector:
    """Each reading as a share of the advertised range."""
    shares = (np.array(readings) - span[0]) / (span[1] - span[0])
    if np.ptp(shares) < 0.02:
        raise EarshotError(
            f"the camera reported the same {axis} at every spot; centre each spot before typing "
            "it, and if you did, use `presets_m` instead"
        )
    return shares


def _ends(travel_deg: float, start_deg: float) -> tuple[float, float]:
    if not 1 < abs(travel_deg) <= 2 * LONGEST_TRAVEL_DEG:
        raise EarshotError("the camera's readings do not follow the spots; take them again")
    middle_deg, half_deg = wrap_deg(float(start_deg + travel_deg / 2)), float(travel_deg) / 2
    return round(middle_deg - half_deg, 2), round(middle_deg + half_deg, 2)
