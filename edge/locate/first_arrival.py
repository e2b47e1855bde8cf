"""The default method: a vote among the first arrivals, which echoes have least disturbed."""

import math
from collections import deque

import numpy as np

from edge.capture.layouts import Layout
from edge.capture.ring import Ring
from edge.locate.array import Array
from edge.locate.arrivals import HOP_S, ArrivalFinder, Arrivals
from edge.locate.capsules import MISMATCH_DEG, Capsules
from edge.locate.clipping import allow_for_clipping
from edge.locate.estimate import Estimate
from edge.locate.image_sources import ImageSources
from edge.locate.intensity import IntensityVectors, intensity_vectors, mode
from edge.locate.network import BearingNetwork
from edge.records import Samples
from edge.site import Site

QUIET_SPANS = 8
STEPS = 2
SETTLED = 0.05  # radians. After so small a step, or a flat array's first, another adds nothing.
NO_DIRECTION = 1e-4  # the length of the mean vote


class FirstArrival:
    def __init__(self, site: Site, layout: Layout, rate_hz: int, network: BearingNetwork) -> None:
        self._rate_hz, self._network = rate_hz, network
        self._capsules = Capsules(layout.to_room) if layout.name == "a-format" else None
        self.array = None
        if layout.name == "array":
            self.array = Array(layout.microphones_m @ layout.to_room.T)
        self.finder = ArrivalFinder(layout, rate_hz, self.array.hop_s if self.array else HOP_S)
        self.images = ImageSources(site, self.array.normal if self.array else None)
        self._quiet = deque([(0, 0)], maxlen=QUIET_SPANS)

    def learn_background(self, ring: Ring, start: int, stop: int) -> None:
        """Only note the span. It is read if a sound follows."""
        if self._quiet[-1][1] == start:
            start, _ = self._quiet.pop()
        self._quiet.append((start, stop))

    def estimate(self, ring: Ring, mix: Samples, onset: int, stop: int) -> Estimate | None:
        quiet_since = next((since for since, until in self._quiet if since < onset <= until), onset)
        arrivals = self.finder.find(ring, mix, onset, stop, quiet_since)
        if not (arrivals and self.images.has_azimuth):
            return None
        if self._capsules:
            return self._from_capsules(arrivals, self._capsules)
        return self._from_arrivals(arrivals, self.array)

    def _from_arrivals(self, arrivals: Arrivals, array: Array | None) -> Estimate | None:
        found = vote(intensity_vectors(arrivals, array), self.images, self._network)
        # An array's direction lies in its zero crossings, which clipping spares.
        if not (found and arrivals.blast) or array:
            return found
        clipped_share = float(found.weights @ arrivals.clipped)
        return allow_for_clipping(found, clipped_share, *arrivals.blast, self._rate_hz)

    def _from_capsules(self, arrivals: Arrivals, capsules: Capsules) -> Estimate | None:
        aligned, apart = capsules.aligned(arrivals)
        found = [self._from_arrivals(aligned, None)]
        if apart and arrivals.blast:
            found.append(self._from_arrivals(capsules.unmixed(arrivals), capsules.array))
        best = min(filter(None, found), key=lambda each: each.error_deg, default=None)
        return best._replace(error_deg=math.hypot(best.error_deg, MISMATCH_DEG)) if best else None


def vote(
    vectors: IntensityVectors, images: ImageSources, network: BearingNetwork
) -> Estimate | None:
    """Take the winner of the vote, then move it by what the echoes are likely to have added."""
    weights = network.weigh(vectors)
    centre = mode(vectors.votes, weights)
    if np.linalg.norm(centre) < NO_DIRECTION:  # as when every channel has the one signal
        return None
    for _ in range(STEPS):
        guess = images.guess(centre)
        step, error_deg = network.refine(vectors, guess)
        centre = guess.length * guess.axes[0] + step @ guess.axes
        if images.normal is not None or step @ step < SETTLED**2:
            break
    direction = images.direction(centre)
    return Estimate(direction, error_deg, vectors.votes, weights, images.has_elevation)
