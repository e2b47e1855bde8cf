"""Recordings played one by one in simulated or measured rooms, as a four-channel stream."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator
from scipy import signal

from edge.geometry import Vector, orientation
from edge.recognise.loudness import hop_powers, loudest_dbfs
from edge.records import ANALYSIS_RATE_HZ as RATE_HZ
from edge.records import Samples
from edge.simulate.hall import Hall
from edge.site import Site
from edge.site.room import Room
from edge.site.sensor import Sensor
from tools.training import acoustics
from tools.training.augment import excerpt
from tools.training.corpus import Clip

FULL_SCALE_DB_SPL = 120.0
# A slot is so long that one sound is not the next one's foreground.
SLOT, ONSET, LONGEST_SOUND = 4 * RATE_HZ, RATE_HZ // 4, 2 * RATE_HZ
LONGEST_RESPONSE = 3 * RATE_HZ // 4
# Assumed levels 1 m from the source, over the loudest 200 ms.
SOURCE_DB_SPL = {
    "gunshot": (110, 140), "scream": (88, 112), "shout": (85, 100), "glass": (85, 105),
    "speech": (65, 82),
}  # fmt: skip
EVERYDAY_DB_SPL, RACKET_DB_SPL = (70, 98), (98, 112)
FIELD_TO_AMBIX = np.argsort(acoustics.AMBIX_TO_FIELD)
_DIFFUSE = np.array([1, *[3**-0.5] * 3], np.float32)


@dataclass(frozen=True)
class Setting:
    """Calibrated: true-to-life levels in a surveyed hall. If not, level says nothing of class."""

    calibrated: bool
    calibration_error_db: float = 0.0
    racket_share: float = 0.05  # of everyday sounds, which are then as loud as a scream
    measured: list[tuple[Vector, Vector]] = field(default_factory=list)


class Scene:
    """One room, its background and a site file for it."""

    def __init__(self, setting: Setting, surroundings: list[Clip], rng: Generator) -> None:
        self._setting, self._rng = setting, rng
        x, y, height = rng.uniform((12, 9, 3), (26, 19, 4.5)).tolist()
        self._hall = Hall((x, y, height), rng.uniform(0.5, 1.2), rng.uniform(0.15, 0.5))
        self._sensor_m = (x * rng.uniform(0.3, 0.7), rng.uniform(0.4, 3), height - 0.5)
        self._background_dbfs = rng.uniform(45, 60) - FULL_SCALE_DB_SPL
        takes = acoustics.background(surroundings, 6 * SLOT, rng, takes=4)
        self._background = takes.T * _DIFFUSE * np.float32(10 ** (self._background_dbfs / 20))
        self._slots = 0
        self.site = Site(sensor=Sensor(layout="ambix", rate_hz=RATE_HZ))
        if setting.calibrated:
            self.site.sensor.position_m = self._sensor_m
            self.site.sensor.full_scale_db_spl = FULL_SCALE_DB_SPL + setting.calibration_error_db
            self.site.room = Room(size_m=self._hall.size_m)

    def quiet(self) -> Samples:
        """The next slot, with nothing in it."""
        return self._mixed(np.zeros((0, 4), np.float32))

    def play(self, clip: Clip) -> tuple[Samples, float]:
        """The next slot, with the clip starting at ONSET, and its dB over the background."""
        rng = self._rng
        dry = excerpt(clip.samples, LONGEST_SOUND, rng)
        response = self._response().astype(np.float32)[:LONGEST_RESPONSE]
        wet = signal.fftconvolve(dry[:, None], response, axes=0)
        heard_dbfs = loudest_dbfs(hop_powers(wet[:, 0]))
        gain_db = self._background_dbfs + rng.uniform(8, 32) - heard_dbfs
        if self._setting.calibrated:
            usual = RACKET_DB_SPL if rng.random() < self._setting.racket_share else EVERYDAY_DB_SPL
            source_db_spl = rng.uniform(*SOURCE_DB_SPL.get(clip.label, usual))
            gain_db = source_db_spl - FULL_SCALE_DB_SPL - loudest_dbfs(hop_powers(dry))
        snr_db = heard_dbfs + gain_db - self._background_dbfs
        return self._mixed(wet * np.float32(10 ** (gain_db / 20))), snr_db

    def _response(self) -> Vector:
        rng, measured = self._rng, self._setting.measured
        if not self._setting.calibrated:
            if measured and rng.random() < 0.6:
                response = measured[rng.integers(len(measured))][0].copy()
                response[:, 1:] @= orientation(rng.uniform(0, 360))
                return response
            return acoustics.simulated_room(rng)[0]
        x, y, _ = self._hall.size_m
        anywhere = rng.uniform((0.5, 0.5), (x - 0.5, y - 0.5))
        near = np.array(self._sensor_m[:2])
        floor = near + (anywhere - near) * rng.uniform(0.1, 1)
        return self._hall.response((*floor, rng.uniform(1.2, 1.7)), self._sensor_m, RATE_HZ, rng)

    def _mixed(self, wet: Samples) -> Samples:
        start = self._slots * SLOT % len(self._background)
        self._slots += 1
        slot = self._background[start : start + SLOT].copy()
        slot[ONSET:][: len(wet)] += wet
        return np.ascontiguousarray(slot.clip(-1, 1)[:, FIELD_TO_AMBIX])


def in_turn(clips: list[Clip], count: int, rng: Generator) -> Iterator[Clip]:
    """`count` draws that use every clip before repeating any."""
    for _ in range(0, count if clips else 0, max(len(clips), 1)):
        yield from (clips[index] for index in rng.permutation(len(clips))[:count])
        count -= len(clips)
