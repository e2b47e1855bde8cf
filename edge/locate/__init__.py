"""Where a sound came from."""

import numpy as np

from edge.capture.layouts import VECTOR_LAYOUTS, Layout
from edge.capture.ring import Ring
from edge.geometry import Vector, bearing_of, unit_vector, wrap_deg
from edge.locate.estimate import Estimate, distributions
from edge.locate.first_arrival import FirstArrival
from edge.locate.floor import floor_position
from edge.locate.histogram import Histogram
from edge.locate.network import BearingNetwork
from edge.records import BEAM_PRESSURE_SHARE, Bearing, Samples
from edge.site import Site


class Locator:
    """Bearings from the sensor's raw channels. Frames are counted as in the ring."""

    def __init__(self, site: Site, *, rate_hz: int, channels: int) -> None:
        self._site = site
        self._layout = Layout(site.sensor, channels)
        self._network = BearingNetwork()
        self._method: Histogram | FirstArrival | None = None
        if self._layout.name and site.sensor.bearing_method == "histogram":
            self._method = Histogram(site, self._layout, rate_hz)
        elif self._layout.name:
            self._method = FirstArrival(site, self._layout, rate_hz, self._network)
        self._failed: frozenset[int] = frozenset()
        self.pressure_weights = self._layout.pressure_weights()

    def use_network(self, weights: bytes | None) -> None:
        """Use a bundle's bearing network; None is the shipped one."""
        self._network.load(weights)

    def exclude(self, failed_channels: frozenset[int]) -> None:
        """Do without these raw channels. Only the vertical one can go and leave an azimuth."""
        failed = failed_channels.intersection(self._layout.used)
        if failed != self._failed:
            self._failed = failed
            self.pressure_weights = self._layout.pressure_weights(failed)

    def learn_background(self, ring: Ring, start: int, stop: int) -> None:
        """Hear frames during which no event was open. Successive spans never overlap."""
        if self._method:
            self._method.learn_background(ring, start, stop)

    def locate(self, ring: Ring, onset: int, stop: int) -> Bearing:
        """The sound that began at about `onset`, from frames before `stop`."""
        estimate = self._estimate(ring, onset, stop)
        if not estimate:
            return Bearing()
        azimuth_deg, elevation_deg = bearing_of(estimate.direction)
        azimuth_deg = round(wrap_deg(round(azimuth_deg, 2)), 2)  # -179.999 is 180
        error_deg = round(min(estimate.error_deg, 180.0), 1)
        if not estimate.has_elevation:
            return Bearing(azimuth_deg, None, error_deg)
        position_m = floor_position(azimuth_deg, elevation_deg, error_deg, self._site)
        return Bearing(azimuth_deg, round(elevation_deg, 2), error_deg, position_m)

    def distributions(self, ring: Ring, onset: int, stop: int) -> tuple[Vector, Vector] | None:
        """The evidence by the degree: for azimuths -179 to 180, and elevations -90 to 90."""
        estimate = self._estimate(ring, onset, stop)
        return distributions(estimate.votes, estimate.weights) if estimate else None

    def beam_weights(self, bearing: Bearing) -> Samples:
        """Channel weights with unit gain toward `bearing` and the least from elsewhere.

        An array, or a probe whose response needs correcting, would need filters to form a beam:
        for those this is `pressure_weights` itself.
        """
        layout = self._layout
        steerable = layout.name in VECTOR_LAYOUTS and not self._site.sensor.velocity_response
        if (
            bearing.azimuth_deg is None
            or bearing.elevation_deg is None
            or self._failed
            or not steerable
        ):
            return self.pressure_weights
        toward = unit_vector(bearing.azimuth_deg, bearing.elevation_deg) @ layout.to_room
        pattern = [BEAM_PRESSURE_SHARE, *(1 - BEAM_PRESSURE_SHARE) * toward]
        return layout.mix @ np.array(pattern, np.float32)

    def _estimate(self, ring: Ring, onset: int, stop: int) -> Estimate | None:
        layout, vertical = self._layout, self._layout.vertical_channel
        if not (self._method and layout.keeps_azimuth(self._failed)):
            return None
        # A horizontal-only recording says so itself, before any channel is known to have failed.
        if vertical is None or (not self._failed and ring.read(onset, stop)[:, vertical].any()):
            return self._method.estimate(ring, layout.room_mix, onset, stop)
        mix = layout.room_mix.copy()
        mix[vertical] = 0
        if not (estimate := self._method.estimate(ring, mix, onset, stop)):
            return None
        # A tilted sensor's vertical channel held a little of the azimuth too.
        tilt_deg = 90 - abs(bearing_of(layout.room_mix[vertical, 1:])[1])
        return estimate._replace(error_deg=estimate.error_deg + tilt_deg, has_elevation=False)
