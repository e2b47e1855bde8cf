"""Cuts a decision window from the recent past, and measures its level."""

from typing import NamedTuple

import numpy as np

from edge.capture.downmix import Downmix
from edge.capture.health import SensorHealth
from edge.capture.layouts import Layout
from edge.capture.pressure import first_is_dead
from edge.capture.ring import Ring
from edge.classifier.detection import Detection, Loudness
from edge.classifier.foreground import Foreground
from edge.classifier.hidden_level import limited_db, lost_gain_db
from edge.detect.detector import Onset
from edge.locate import Locator
from edge.recognise.loudness import (
    QUIETEST_ROOM_DBFS,
    clips,
    clips_as_noise,
    decibels,
    hop_powers,
    loudest_dbfs,
    power_lost_to_clipping,
)
from edge.recognise.sound_field import Origin, sound_field
from edge.recognise.source_level import SourceLevel
from edge.records import ANALYSIS_RATE_HZ, HOP, LEAD, Bearing, Samples, Sound
from edge.site import Site

FAINT_DB = 8.0  # over the background: a crowd's murmur swells by less
QUIETEST_THREAT_DB_SPL = 80.0  # at 1 m: a raised voice
# At 1 m over 200 ms, centre-fire guns give 122 dB or more, and balloons and slams 113 or less.
GUN_DB_SPL = 117.5
# Edited clips often start with near silence, so the background is trusted after 3 s, or after 0.3 s
# if it is within 30 dB of the sound.
ROOM_HEARD, LOUD_ROOM_HEARD = 3 * ANALYSIS_RATE_HZ, 3 * ANALYSIS_RATE_HZ // 10
LOUD_ROOM_UNDER_DB = 30.0
NORMALISED_LOSS_DB = 1.0  # a file that was scaled to its peak touches full scale, but loses less
STEADY_POWER_RATIO = 3.0  # a noise's loudest 10 ms stays under this many times its mean
ATTACK_HOPS, BANG_RISE_DB = 4, 20.0  # a bang rises this much in 40 ms; a voice takes longer


class Window(NamedTuple):
    sound: Sound
    rise_db: float
    steady: bool
    clipped: bool
    distorted: bool  # by overload, a limiter or a lost gain
    all_working: bool
    loud_as_a_gun: bool


class WindowMeter:
    """Reads the rings. Times are samples at the analysis rate."""

    def __init__(
        self,
        site: Site,
        locator: Locator,
        health: SensorHealth,
        raw: Ring,
        pressure: Ring,
        rate_hz: int,
    ) -> None:
        self._locator, self._health = locator, health
        self._raw, self._pressure = raw, pressure
        self.foreground = Foreground(pressure)
        self._downmix = Downmix(rate_hz)
        sensor, layout = site.sensor, Layout(site.sensor, raw.samples.shape[1])
        self._pressure_channels = np.flatnonzero(layout.mix[:, 0])
        self._used_channels = layout.used
        full_scale = sensor.full_scale_db_spl
        self._source = SourceLevel(site, full_scale) if full_scale else None
        # A file with no site behind it may be a panned clip, which has no room in it either.
        self._installed = bool(sensor.position_m or full_scale or sensor.device != "default")
        self._field = sound_field(layout, rate_hz) if self._installed else None

    def peak(self, start: int, stop: int) -> float:
        return float(np.abs(self._pressure.read(start, stop)).max(initial=0))

    def loudness(self, onset: Onset, stop: int) -> Loudness:
        level_dbfs = loudest_dbfs(hop_powers(self._pressure.read(onset.at, stop)))
        if level_dbfs < onset.background_dbfs + FAINT_DB and not onset.opens_stream:
            return Loudness.FAINT
        if self._source:
            level_dbfs += lost_gain_db(self._source, onset, self._health.gain_step_db)
            quiet = self._source.likely_db_spl(level_dbfs, Bearing()) < QUIETEST_THREAT_DB_SPL
            if quiet and not self._clips(self._frames(onset.at, stop)):
                return Loudness.QUIET
        return Loudness.LOUD

    def locate(self, start: int, stop: int) -> Bearing:
        step = self._downmix.step
        return self._locator.locate(self._raw, start * step, stop * step)

    def origin(self, detection: Detection) -> Origin | None:
        """None where the channels cannot tell."""
        if not self._field:
            return None
        frames = self._frames(detection.onset.at, detection.onset.at + detection.length)
        is_bang = detection.prediction.label == "gunshot"
        return self._field.origin(frames, is_bang=is_bang, all_working=detection.all_working)

    def measure(self, onset: Onset, stop: int, bearing: Bearing) -> Window:
        """The level has three forms: as recorded; with what clipping likely cut off; and with only
        what clipping is proven to have cut off, which is the one that may call a sound a gun.
        """
        start, frames = onset.at - LEAD, self._frames(onset.at, stop)
        pressure = self._pressure.read(start, stop)[:, 0]
        powers, clipped = hop_powers(pressure), self._clips(frames)
        level_dbfs = proven_dbfs = recorded_dbfs = loudest_dbfs(powers[LEAD // HOP :])
        if clipped:
            channels = self._frames(start, stop)[:, self._pressure_channels]
            powers = powers * power_lost_to_clipping(channels, len(powers))
            level_dbfs = loudest_dbfs(powers[LEAD // HOP :])
            proven_dbfs = level_dbfs if clips_as_noise(channels, len(powers)) else proven_dbfs
        before, powers = powers[: LEAD // HOP], powers[LEAD // HOP :]
        rise_db = decibels(powers[:ATTACK_HOPS].mean()) - decibels(before[-ATTACK_HOPS:].mean())
        # Sensor health learns of a dead channel only after a second or more.
        just_died = first_is_dead(frames[:: self._downmix.step], np.array(self._used_channels))
        all_working = not (self._health.failed_channels or just_died)

        background_dbfs = _room_dbfs(onset, level_dbfs)
        likely_db_spl, hidden_db, loud_as_a_gun = None, 0.0, False
        if source := self._source:
            field = self._field if all_working else None
            direct_share = field.direct_share(frames, bearing) if field else None
            likely_db_spl = source.likely_db_spl(proven_dbfs, bearing, direct_share)
            # ALARM allows for what may have hidden the level. CONFIRMED allows for none of it.
            hidden_db = lost_gain_db(source, onset, self._health.gain_step_db)
            if background_dbfs is not None and rise_db > BANG_RISE_DB and not clipped:
                used = frames[:, self._used_channels]
                hidden_db += limited_db(source, onset, used, pressure, likely_db_spl + hidden_db)
            likely_db_spl += hidden_db
            least_dbfs = proven_dbfs - max(self._health.gain_step_db, 0.0)
            loud_as_a_gun = source.least_db_spl(least_dbfs, bearing, direct_share) >= GUN_DB_SPL

        beam = self._beam(bearing, pressure, start, stop)
        room_heard = background_dbfs is not None or onset.at > ROOM_HEARD
        foreground_dbfs = self.foreground.dbfs(onset.at, bearing, room_heard=room_heard)
        levels = level_dbfs, background_dbfs, likely_db_spl, foreground_dbfs
        sound = Sound(pressure, beam, LEAD, *levels)
        steady = bool(powers.max() < STEADY_POWER_RATIO * powers.mean())
        overloaded = clipped if self._installed else level_dbfs - recorded_dbfs > NORMALISED_LOSS_DB
        distorted = overloaded or hidden_db > 0
        return Window(sound, rise_db, steady, clipped, distorted, all_working, loud_as_a_gun)

    def _beam(self, bearing: Bearing, pressure: Samples, start: int, stop: int) -> Samples:
        weights = self._locator.beam_weights(bearing)
        if weights is self._locator.pressure_weights:
            return pressure
        self._downmix.restart()
        return self._downmix.read(self._raw, weights, start, stop)

    def _frames(self, start: int, stop: int) -> Samples:
        return self._raw.read(start * self._downmix.step, stop * self._downmix.step)

    def _clips(self, frames: Samples) -> bool:
        return clips(frames) and clips(frames[:, self._used_channels])  # the first saves a copy


def _room_dbfs(onset: Onset, level_dbfs: float) -> float | None:
    """The background, if it is a room's."""
    is_loud = level_dbfs - onset.background_dbfs < LOUD_ROOM_UNDER_DB
    is_heard = onset.at > (LOUD_ROOM_HEARD if is_loud else ROOM_HEARD)
    return (
        onset.background_dbfs if is_heard and onset.background_dbfs > QUIETEST_ROOM_DBFS else None
    )
