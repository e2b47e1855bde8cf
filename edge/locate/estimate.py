"""What a bearing method hands back."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge.geometry import Vector

Floats = NDArray[np.floating]

SMOOTHING = np.hanning(7)[1:-1]


class Estimate(NamedTuple):
    """A direction in the room's frame, and the weighted votes that it was drawn from."""

    direction: Vector
    error_deg: float
    votes: Floats  # shaped (votes, 3)
    weights: Floats
    has_elevation: bool = True  # not without a vertical axis, or a flat array's known side


def distributions(votes: Floats, weights: Floats) -> tuple[Vector, Vector]:
    """Smoothed weight by the degree: for azimuths -179 to 180, and for elevations -90 to 90."""
    x, y, z = votes.T
    azimuths = (np.rint(np.degrees(np.arctan2(y, x))).astype(int) + 179) % 360
    elevations = np.rint(np.degrees(np.arctan2(z, np.hypot(x, y)))).astype(int) + 90
    around = np.pad(np.bincount(azimuths, weights, 360), len(SMOOTHING) // 2, "wrap")
    upward = np.bincount(elevations, weights, 181)
    return np.convolve(around, SMOOTHING, "valid"), np.convolve(upward, SMOOTHING, "same")
