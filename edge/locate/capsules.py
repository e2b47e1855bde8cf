"""A tetrahedron's capsules are a centimetre or two apart, so a sound reaches them in turn.

Mixed as if they were at one point, they would bend the treble's direction.
"""

import numpy as np

from edge.capture.layouts import CAPSULES
from edge.geometry import SOUND_SPEED_M_S, Vector
from edge.locate.arrivals import Arrivals

LARGEST_RADIUS_M = 0.03
MISMATCH_DEG = 3.0  # what capsules 0.3 dB apart do to a bearing, which nothing in a sound shows


def aligned(arrivals: Arrivals, to_room: Vector) -> Arrivals:
    """As if the capsules were at one point. Their radius is fitted to the sound's phases."""
    to_capsules = np.vstack([CAPSULES[0], to_room @ CAPSULES[1:]])
    axes, weights = 2 * to_capsules[1:].T, arrivals.scores[:, None]
    spectra = arrivals.spectra @ to_capsules
    # The cardioids' levels give a rough direction that owes nothing to their phases.
    shares = np.abs(spectra) / (np.abs(spectra).sum(axis=1, keepdims=True) + 1e-30)
    toward = (weights * shares).sum(axis=0) @ axes
    leads_s_per_m = axes @ toward / (np.linalg.norm(toward) + 1e-30) / SOUND_SPEED_M_S
    per_m = arrivals.exponents[:, None] * (leads_s_per_m - (shares @ leads_s_per_m)[:, None])
    phases = np.angle(spectra * spectra.sum(axis=1, keepdims=True).conj())
    slopes = weights * shares**2 * per_m.imag
    radius_m = np.sum(slopes * phases) / (np.sum(slopes * per_m.imag) + 1e-30)  # least squares
    spectra *= np.exp(-per_m * np.clip(radius_m, 0, LARGEST_RADIUS_M))
    return arrivals._replace(spectra=spectra @ np.linalg.inv(to_capsules))
