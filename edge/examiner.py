"""One look at one sound: its bearing, its level and the model's verdict."""

from functools import cache

import numpy as np

from edge.capture.downmix import Downmix
from edge.capture.ring import Ring
from edge.detect.detector import HOP, Mark
from edge.locate import Locator
from edge.recognise import loudness
from edge.recognise.novelty import Novelty
from edge.records import (
    ANALYSIS_RATE_HZ,
    LEAD,
    Bearing,
    Finding,
    Recogniser,
    Samples,
    Sound,
)
from edge.site import Site

# The quiet at the start of an edited clip says nothing of how loud its sound was.
ROOM_HEARD = 3 * ANALYSIS_RATE_HZ
QUIETEST_ROOM_DBFS = -105.0
QUIETEST_THREAT_DB_SPL = 80.0  # at 1 m: a raised voice
STEADY_POWER_RATIO = 3.0
QUIETEST_CLIPPED_PEAK = 0.03  # one full-scale sample on one of four capsules leaves twice this


class RingExaminer:
    """Answers the tracker from the rings. Times are samples at the analysis rate."""

    def __init__(
        self,
        site: Site,
        model: Recogniser,
        locator: Locator,
        raw: Ring,
        pressure: Ring,
        rate_hz: int,
    ) -> None:
        self.model = model
        self._site = site
        self._locator = locator
        self._raw = raw
        self._pressure = pressure
        self._downmix = Downmix(rate_hz)
        self._novelty = Novelty()

    def looks(self) -> list[int]:
        return _in_whole_hops(*self.model.windows_s)

    def peak(self, start: int, stop: int) -> float:
        return float(np.abs(self._pressure.read(start, stop)).max(initial=0))

    def is_too_quiet(self, start: int, stop: int) -> bool:
        """Whether the calibration shows that it is no threat, wherever it came from."""
        if self._site.sensor.full_scale_db_spl is None:
            return False
        level_dbfs = loudness.loudest_dbfs(loudness.hop_powers(self._pressure.read(start, stop)))
        source = loudness.source_db_spl(level_dbfs, Bearing(), self._site)
        quiet = source is not None and source < QUIETEST_THREAT_DB_SPL
        return quiet and self._clipped_channel(start, stop) is None

    def locate(self, onset: int, stop: int) -> Bearing:
        step = self._downmix.step
        return self._locator.locate(self._raw, onset * step, stop * step)

    def examine(self, mark: Mark, stop: int, bearing: Bearing) -> Finding:
        start, step = mark.at - LEAD, self._downmix.step
        pressure = beam = self._pressure.read(start, stop)[:, 0]
        weights = self._locator.beam_weights(bearing)
        if weights is not self._locator.pressure_weights:
            self._downmix.restart()
            beam = self._downmix.read(self._raw, weights, start, stop)
        powers = loudness.hop_powers(pressure[LEAD:])
        in_air = True  # if not, its level is no evidence
        if (channel := self._clipped_channel(mark.at, stop)) is not None:
            powers = powers * loudness.power_lost_to_clipping(channel, len(powers))
            in_air = not loudness.is_static(channel, step * ANALYSIS_RATE_HZ)
        level_dbfs = loudness.loudest_dbfs(powers)
        source = loudness.source_db_spl(level_dbfs, bearing, self._site) if in_air else None
        in_a_room = in_air and mark.at > ROOM_HEARD and mark.background_dbfs > QUIETEST_ROOM_DBFS
        background_dbfs = mark.background_dbfs if in_a_room else None
        sound = Sound(pressure, beam, LEAD, level_dbfs, background_dbfs, source)
        steady = mark.opens_stream and bool(powers.max() < STEADY_POWER_RATIO * powers.mean())
        return Finding(
            sound, self.model.classify(sound), self.model.name, channel is not None, steady
        )

    def is_unusual(self, finding: Finding) -> bool:
        return self._novelty.is_unusual(finding.sound)

    def _clipped_channel(self, start: int, stop: int) -> Samples | None:
        """The raw channel that gives most of the pressure, if any that is in use clipped."""
        if self.peak(start, stop) < QUIETEST_CLIPPED_PEAK:
            return None
        frames = self._raw.read(start * self._downmix.step, stop * self._downmix.step)
        if not (loudness.clips(frames) and loudness.clips(frames[:, self._locator.used_channels])):
            return None
        return frames[:, np.abs(self._locator.pressure_weights).argmax()]


@cache
def _in_whole_hops(*times_s: float) -> list[int]:
    return sorted(HOP * round(time_s * ANALYSIS_RATE_HZ / HOP) for time_s in times_s)
