"""Sounds at known places in a bank hall, and the bearings found for them."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyroomacoustics as pra
from numpy.random import Generator
from pyroomacoustics.directivities import FigureEight

from edge.capture.ring import Ring
from edge.geometry import (
    SOUND_SPEED_M_S,
    Vector,
    angle_between_deg,
    bearing_of,
    unit_vector,
    wrap_deg,
)
from edge.locate import Locator
from edge.pipeline import Pipeline
from edge.recognise.loudness import at_level
from edge.records import ANALYSIS_RATE_HZ, Bearing, Event, Label, Prediction, Samples, Sound
from edge.simulate import sounds
from edge.simulate.hall import Hall
from edge.simulate.sensor import SimulatedSensor
from edge.site import Site
from edge.site.room import Room
from edge.site.sensor import Sensor
from tools.training.augment import excerpt
from tools.training.corpus import Clip
from tools.training.programme import everyday
from tools.training.scenes import EVERYDAY_DB_SPL, FULL_SCALE_DB_SPL, SOURCE_DB_SPL

HALL = Hall((20.0, 15.0, 3.5), reverberation_s=0.8)
SENSOR_M = (10.0, 1.0, 2.9)
SQUARE_M = [(x, y, 0.0) for x in (-0.023, 0.023) for y in (-0.023, 0.023)]
BACKGROUND_DBFS = 54 - FULL_SCALE_DB_SPL
ONSET_S = 1.2
DECIDED_S: dict[Label, float] = {"gunshot": 0.18, "scream": 0.34, "speech": 0.9}


def hall_site(**sensor: object) -> Site:
    keys: dict = {"layout": "ambix", "position_m": SENSOR_M, "heading_deg": 90.0} | sensor
    return Site(sensor=Sensor(**keys), room=Room(size_m=HALL.size_m))


def square_site() -> Site:
    return hall_site(layout="array", microphones_m=SQUARE_M, rate_hz=16_000, mounting="ceiling")


class PyroomSensor(SimulatedSensor):
    """The same hall from pyroomacoustics: mirror images only, and its own microphone models."""

    def response(self, source_m: Vector) -> Vector:
        absorption, _ = pra.inverse_sabine(HALL.reverberation_s, HALL.size_m)
        material = pra.Material(absorption)
        room = pra.ShoeBox(HALL.size_m, fs=self._rate_hz, materials=material, max_order=14)
        room.add_source(source_m)
        if self._layout.name == "array":
            room.add_microphone_array((self._position_m + self._microphones_m).T)
        else:
            room.add_microphone(self._position_m)
            for axis in self._layout.to_room.T:
                room.add_microphone(self._position_m, directivity=FigureEight(axis))
        room.compute_rir()
        flight_s = np.linalg.norm(source_m - self._position_m) / SOUND_SPEED_M_S
        shortest = min(len(taps) for (taps,) in room.rir)
        signals = np.column_stack([taps[:shortest] for (taps,) in room.rir])
        return signals[int(flight_s * self._rate_hz) :]


@dataclass(frozen=True)
class BearingTrial:
    label: Label
    source_m: Vector
    samples: Samples

    @property
    def offset_m(self) -> Vector:
        return self.source_m - SENSOR_M

    def error_deg(self, bearing: Bearing) -> float:
        """On the sphere. No bearing counts as the worst one."""
        if bearing.azimuth_deg is None or bearing.elevation_deg is None:
            return 180.0
        return angle_between_deg(
            unit_vector(bearing.azimuth_deg, bearing.elevation_deg), self.offset_m
        )

    def azimuth_error_deg(self, bearing: Bearing) -> float:
        if bearing.azimuth_deg is None:
            return 180.0
        return abs(wrap_deg(bearing.azimuth_deg - bearing_of(self.offset_m)[0]))

    def position_error_m(self, bearing: Bearing) -> float:
        return (
            float(np.linalg.norm(self.source_m[:2] - bearing.position_m))
            if bearing.position_m
            else np.inf
        )

    @cached_property
    def ring(self) -> Ring:
        ring = Ring(*self.samples.shape)
        ring.write(self.samples)
        return ring

    def heard(self, site: Site) -> Bearing | None:
        """Through the real detector and tracker. None if they miss the sound."""
        rate_hz, channels = site.sensor.rate_hz, self.samples.shape[1]
        pipeline = Pipeline(site, _Oracle(self.label), rate_hz=rate_hz, channels=channels)
        events = pipeline.process(self.samples) + pipeline.finish()
        event = next((event for event in events if event.start_s > ONSET_S - 0.1), None)
        return bearing_in(event) if event else None


def bearing_in(event: Event) -> Bearing:
    return Bearing(
        event.azimuth_deg, event.elevation_deg, event.bearing_error_deg, event.position_m
    )


class _Oracle:
    """A recogniser that knows the answer and decides as late as the real one usually does."""

    name, bearings = "oracle", None

    def __init__(self, label: Label) -> None:
        self._label = label
        self.windows_s = sorted({DECIDED_S["gunshot"], DECIDED_S[label]})

    def classify(self, sound: Sound) -> Prediction:
        return Prediction(self._label, {self._label: 0.5}, threshold=1.0)


class TrialMaker:
    """Draws sounds, from `clips` or else synthetic, and places for them."""

    def __init__(self, clips: list[Clip], count: int, rng: Generator) -> None:
        self.count, self.rng = count, rng
        self._clips = {label: [c for c in clips if c.label == label] for label in DECIDED_S}
        self._clips["other"] = everyday(clips)

    def dry(self, label: Label, *, synthetic: bool = False) -> Samples:
        """The label "other" stands for any everyday sound."""
        clips = self._clips[label]
        if clips and not synthetic:
            sound = excerpt(
                clips[self.rng.integers(len(clips))].samples, ANALYSIS_RATE_HZ, self.rng
            )
        else:
            sound = getattr(sounds, "clatter" if label == "other" else label)(self.rng)[
                :ANALYSIS_RATE_HZ
            ]
        level_dbfs = (
            self.rng.uniform(*SOURCE_DB_SPL.get(label, EVERYDAY_DB_SPL)) - FULL_SCALE_DB_SPL
        )
        return at_level(sound, level_dbfs)

    def place(self, farthest_m: float = 14.0, height_m: float = 1.5) -> Vector:
        while True:
            away = self.rng.uniform(2, farthest_m) * unit_vector(self.rng.uniform(0, 180), 0)
            x, y, _ = SENSOR_M + away
            if 0.8 < x < HALL.size_m[0] - 0.8 and y < HALL.size_m[1] - 0.8:
                return np.array([x, y, height_m])

    def trial(
        self, sensor: SimulatedSensor, label: Label, source_m: Vector, fade_s: float = 0.0
    ) -> BearingTrial:
        dry = self.dry(label)
        fade = dry[: round(fade_s * ANALYSIS_RATE_HZ)]
        fade *= np.linspace(0, 1, len(fade))
        cue = (ONSET_S, dry, source_m)
        seconds = ONSET_S + DECIDED_S[label] + 0.25
        return BearingTrial(
            label, source_m, sensor.record(seconds, [cue], background_dbfs=BACKGROUND_DBFS)
        )

    def trials(
        self, sensor: SimulatedSensor, label: Label, fade_s: float = 0.0, **where: float
    ) -> Iterator[BearingTrial]:
        return (self.trial(sensor, label, self.place(**where), fade_s) for _ in range(self.count))


def all_heard(trials: Iterable[BearingTrial], site: Site) -> list[tuple[BearingTrial, Bearing]]:
    return [(trial, bearing) for trial in trials if (bearing := trial.heard(site))]


def finder(site: Site) -> Callable[[BearingTrial], Bearing]:
    rate_hz = site.sensor.rate_hz
    locator, onset = Locator(site, rate_hz=rate_hz, channels=4), round(ONSET_S * rate_hz)
    return lambda trial: locator.locate(
        trial.ring, onset, onset + round(DECIDED_S[trial.label] * rate_hz)
    )


def _spread(errors_deg: list[float]) -> str:
    return "{:.1f}° / {:.1f}°".format(*np.percentile(errors_deg, [50, 90]))


def accuracy(heard: list[tuple[BearingTrial, Bearing]]) -> str:
    held = np.mean(
        [trial.error_deg(bearing) <= (bearing.error_deg or 0) for trial, bearing in heard]
    )
    return f"{_spread([trial.error_deg(bearing) for trial, bearing in heard])}, {held:.0%}"


def timed(
    find: Callable[[BearingTrial], Bearing],
    trials: list[BearingTrial],
    error_deg: Callable[[BearingTrial, Bearing], float],
) -> str:
    times_s = []
    for _ in range(3):  # the first fills the rings and loads the kernels
        began_s = time.process_time()
        bearings = [find(trial) for trial in trials]
        times_s.append(time.process_time() - began_s)
    cpu_ms = 1000 * min(times_s) / len(trials)
    return f"{_spread(list(map(error_deg, trials, bearings)))}, {cpu_ms:.2f} ms"
