"""The bank-hall paper's method: histograms of the intensity's direction over the whole sound."""

import math

import numpy as np

from edge.capture.layouts import Layout
from edge.capture.ring import Ring
from edge.geometry import Vector, unit_vector
from edge.locate.estimate import Estimate, distributions
from edge.locate.image_sources import surfaces
from edge.records import Samples
from edge.site import Site
from edge.spectra import stft

FRAME_S = 4096 / 48_000
BAND_HZ = (200.0, 4000.0)
ADAPTATION = 0.05  # of the threshold, per frame
MARGIN = 10 ** (10 / 20)
NEAR_WALL_M = 2.0
ERROR_PER_SCATTER = 1.0
LEAST_ERROR_DEG = 1.0


class Histogram:
    def __init__(self, site: Site, layout: Layout, rate_hz: int) -> None:
        self._site = site
        self._layout = layout
        self._hop = round(FRAME_S * rate_hz / 2)
        frequencies_hz = np.fft.rfftfreq(2 * self._hop, 1 / rate_hz)
        self._band = slice(*np.searchsorted(frequencies_hz, BAND_HZ))
        self._response = layout.velocity_response(frequencies_hz[self._band])
        self._threshold = np.zeros(len(self._response))
        self._frames_learnt = 0

    def learn_background(self, ring: Ring, start: int, stop: int) -> None:
        """The dynamic threshold. It is shown no event, and so stays frozen during them."""
        for magnitudes in np.abs(self._spectra(ring, start, stop, self._layout.mix[:, :1])[:, 0]):
            self._frames_learnt += 1
            rate = max(ADAPTATION, 1 / self._frames_learnt)
            self._threshold += rate * (magnitudes - self._threshold)

    def estimate(self, ring: Ring, mix: Samples, onset: int, stop: int) -> Estimate | None:
        spectra = self._spectra(ring, min(onset - self._hop, stop - 2 * self._hop), stop, mix)
        pressure, velocity = spectra[:, :1], spectra[:, 1:] / self._response
        intensities = (pressure * velocity.conj()).real.transpose(0, 2, 1)
        loud = np.abs(pressure[:, 0]) >= MARGIN * self._threshold
        intensities = intensities[loud & intensities.any(axis=2)]
        if not len(intensities):
            return None
        weights = np.linalg.norm(intensities, axis=1)
        votes = intensities / weights[:, None]
        if self._site.sensor.reflection_correction:
            votes = mirrored_into_room(votes, self._site)
        around, upward = distributions(votes, weights)
        direction = unit_vector(float(around.argmax()) - 179, float(upward.argmax()) - 90)
        scatter_deg = math.degrees(
            np.arccos((votes @ direction).clip(-1, 1)) @ weights / weights.sum()
        )
        error_deg = LEAST_ERROR_DEG + ERROR_PER_SCATTER * scatter_deg
        return Estimate(direction, error_deg, votes, weights)

    def _spectra(self, ring: Ring, start: int, stop: int, mix: Samples) -> np.ndarray:
        """Shaped (frames, signals, bins), of frames that overlap by half."""
        mixed = ring.read(start, stop) @ mix
        whole = len(mixed) >= 2 * self._hop
        return stft(mixed, 2 * self._hop, self._hop)[: None if whole else 0, :, self._band]


def mirrored_into_room(votes: Vector, site: Site) -> Vector:
    """Arrivals from the ceiling, or from a wall close behind the sensor, as their sources lie."""
    if not (known := surfaces(site)) or not site.sensor.position_m:
        return votes
    (ceiling, *walls), votes = known, votes.copy()
    drop_m = site.sensor.position_m[2] - site.room.source_height_m
    if drop_m > 0:
        # The image of a mouth is this much further above the sensor than the mouth is below it.
        votes[votes[:, 2] > 0, 2] *= -drop_m / (drop_m + 2 * ceiling.gap_m)
    for gap_m, outward in (wall for wall in walls if wall.gap_m < NEAR_WALL_M):
        # Those that meet the wall before they come down to the height of mouths.
        beyond = votes @ outward * max(drop_m, 0) > gap_m * np.abs(votes[:, 2])
        votes[beyond] -= 2 * np.outer(votes[beyond] @ outward, outward)
    return votes / np.linalg.norm(votes, axis=1, keepdims=True)
