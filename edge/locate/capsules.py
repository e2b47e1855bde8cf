"""A tetrahedron's capsules are a centimetre or two apart, so a sound reaches them in turn.

Mixed as if they were at one point, they would bend the treble's direction. But when they all
overload, only their times of arrival still hold it, so they are then treated as an array.
"""

import numpy as np

from edge.capture.layouts import CAPSULE_AXES, CAPSULES
from edge.geometry import SOUND_SPEED_M_S, Vector
from edge.locate.array import Array
from edge.locate.arrivals import Arrivals

LEAST_RADIUS_M, USUAL_RADIUS_M, LARGEST_RADIUS_M = 0.004, 0.015, 0.03
MISMATCH_DEG = 3.0  # what capsules 0.3 dB apart do to a bearing, which nothing in a sound shows


class Capsules:
    def __init__(self, to_room: Vector) -> None:
        self._axes = CAPSULE_AXES @ to_room.T
        self._from_field = np.vstack([CAPSULES[0], to_room @ CAPSULES[1:]])
        self._to_field = np.linalg.inv(self._from_field)
        self.array = Array(USUAL_RADIUS_M * self._axes)

    def unmixed(self, arrivals: Arrivals) -> Arrivals:
        """As each capsule heard them."""
        return arrivals._replace(spectra=arrivals.spectra @ self._from_field)

    def aligned(self, arrivals: Arrivals) -> tuple[Arrivals, bool]:
        """As if the capsules were at one point; and whether the phases show that they are apart."""
        spectra, weights = self.unmixed(arrivals).spectra, arrivals.scores[:, None]
        # The cardioids' levels give a rough direction that owes nothing to their phases.
        shares = np.abs(spectra) / (np.abs(spectra).sum(axis=1, keepdims=True) + 1e-30)
        toward = (weights * shares).sum(axis=0) @ self._axes
        leads_s_per_m = self._axes @ toward / (np.linalg.norm(toward) + 1e-30) / SOUND_SPEED_M_S
        per_m = arrivals.exponents[:, None] * (leads_s_per_m - (shares @ leads_s_per_m)[:, None])
        phases = np.angle(spectra * spectra.sum(axis=1, keepdims=True).conj())
        slopes = weights * shares**2 * per_m.imag
        radius_m = np.sum(slopes * phases) / (np.sum(slopes * per_m.imag) + 1e-30)  # least squares
        spectra = spectra * np.exp(-per_m * np.clip(radius_m, 0, LARGEST_RADIUS_M))
        return arrivals._replace(spectra=spectra @ self._to_field), radius_m > LEAST_RADIUS_M
