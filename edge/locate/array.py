"""An array of microphones heard as a vector sensor, through the gradient of its pressure."""

import numpy as np
from numpy.typing import NDArray

from edge.geometry import SOUND_SPEED_M_S, Vector
from edge.locate.arrivals import HOP_S, Arrivals
from edge.locate.features import BINS
from edge.records import ANALYSIS_RATE_HZ

FLAT_RATIO = 0.15  # thinner than this for its width, an array cannot tell one side from the other
CROSSINGS_PER_HOP = 3  # a frame must outlast the sound's passage over the array
DIRECTIONS_PER_M = 4000
ARRAY_FEATURES = 6


class Array:
    """Microphones at given offsets in the room's frame. `normal` is None unless they are flat."""

    def __init__(self, microphones_m: Vector) -> None:
        offsets_m, count = microphones_m - microphones_m.mean(axis=0), len(microphones_m)
        _, extents, axes = np.linalg.svd(offsets_m)
        self.normal: Vector | None = axes[2] if extents[2] < FLAT_RATIO * extents[0] else None
        spanned = axes if self.normal is None else axes[:2]
        self._leads_s = offsets_m @ spanned.T @ spanned / SOUND_SPEED_M_S
        width_m = 2 * float(np.linalg.norm(offsets_m, axis=1).max())
        hop_s = max(HOP_S, CROSSINGS_PER_HOP * width_m / SOUND_SPEED_M_S)
        self.hop_s = round(hop_s * ANALYSIS_RATE_HZ) / ANALYSIS_RATE_HZ
        self._radius_s = width_m / 2 / SOUND_SPEED_M_S
        self._gradient = np.linalg.pinv(self._leads_s, rcond=1e-6).T
        self._misfit = np.eye(count) - 1 / count - self._gradient @ self._leads_s.T
        self._kind = np.array([np.e, 1 if self.normal is None else np.e, count])

        self._directions = _spiral(round(DIRECTIONS_PER_M * width_m))
        if self.normal is not None:  # both sides sound alike
            sides = self._directions @ self.normal
            self._directions = (self._directions - np.outer(sides, self.normal))[sides > 0]
        self._pairs = first, second = np.triu_indices(count, 1)
        lags_s = self._directions @ (self._leads_s[first] - self._leads_s[second]).T
        phases = np.pi / self.hop_s * np.arange(1, BINS + 1)[:, None] * lags_s[:, None]
        self._steering = np.exp(-1j * phases).reshape(len(phases), -1).astype(np.complex64)

    def field(self, arrivals: Arrivals) -> tuple[NDArray[np.complex128], Vector]:
        """For each cell a pressure of one, then the velocity toward the source; and its features.

        By Euler's equation the velocity over the pressure is the gradient of the logarithm of the
        pressure, over ik. Phases wrap, so they are measured from those of a coarse bearing.
        """
        coarse, rates = self._coarse_direction(arrivals), arrivals.exponents.imag[:, None]
        aligned = arrivals.spectra * np.exp(-1j * rates * (self._leads_s @ coarse))
        phases = np.angle(aligned * aligned.sum(axis=1, keepdims=True).conj())
        levels = np.log(np.abs(aligned) + 1e-20)
        field = np.ones((len(rates), 4), complex)
        field[:, 1:] = coarse + (phases - 1j * levels) @ self._gradient / rates
        level_misfit, phase_misfit = 1e-4 + (([levels, phases] @ self._misfit) ** 2).sum(axis=2)
        kinds = np.broadcast_to(self._kind, (len(rates), len(self._kind)))
        return field, np.column_stack([level_misfit, rates * self._radius_s, phase_misfit, kinds])

    def _coarse_direction(self, arrivals: Arrivals) -> Vector:
        """By steered response power with the phase transform."""
        (first, second), spectra = self._pairs, arrivals.spectra
        phasors = spectra / (np.abs(spectra) + 1e-30)
        weights = (arrivals.bins == np.arange(1, BINS + 1)[:, None]) * arrivals.scores
        weights /= np.sqrt(weights.sum(axis=1, keepdims=True) + 1e-9)
        products = weights @ (phasors[:, first] * phasors[:, second].conj())
        return self._directions[(self._steering @ products.ravel()).real.argmax()]


def _spiral(count: int) -> Vector:
    """Unit vectors spread evenly over the sphere."""
    steps = np.arange(count) + 0.5
    heights, turns = 1 - 2 * steps / count, np.pi * (1 + 5**0.5) * steps
    radii = np.sqrt(1 - heights**2)
    return np.column_stack([radii * np.cos(turns), radii * np.sin(turns), heights])
