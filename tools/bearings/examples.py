"""Sounds from known directions, through every kind of sensor and room, to fit bearings on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import soxr
from msgspec.structs import replace
from numpy.random import Generator
from numpy.typing import ArrayLike

from edge.geometry import Vector, bearing_of, orientation
from edge.recognise.loudness import at_level, hop_powers
from edge.records import ANALYSIS_RATE_HZ, Samples
from edge.simulate import sounds
from edge.simulate.hall import Hall
from edge.simulate.sensor import SimulatedSensor
from edge.site import Site
from edge.site.room import Room
from edge.site.sensor import Sensor
from tools.training.acoustics import remodelled
from tools.training.augment import excerpt
from tools.training.corpus import Clip

ONSET_S = 0.45
# How often each is drawn, and its level at 1 m in dBFS, full scale being 120 dB SPL.
SOUNDS = {
    "scream": (0.38, -38, -8),
    "speech": (0.22, -52, -30),
    "gunshot": (0.3, -14, 38),
    "other": (0.1, -45, -15),
}


class BearingScene(NamedTuple):
    site: Site
    frames: Samples
    onset: int
    quiet_since: int
    toward: Vector


@dataclass(frozen=True)
class RoughHall(Hall):
    """Surfaces differ, a mouth may face any of them, and fittings add echoes of their own."""

    seed: int = 0
    direct_gain: float = 1.0  # the source may be half hidden, or out of sight

    def images(self, source_m: ArrayLike, listener_m: ArrayLike) -> tuple[Vector, Vector]:
        offsets, gains = super().images(source_m, listener_m)
        rng, direct = np.random.default_rng(self.seed), gains.argmax()
        changes = np.exp(rng.normal(0, 0.6 * rng.random(), len(gains))).clip(max=1.35)
        changes[direct] = 1
        count = rng.choice([0, 0, 4, 12])
        fittings = (
            rng.normal(0, 1, (count, 3)) + rng.uniform(0, 2) * offsets[direct] * gains[direct]
        )
        paths_m = 1 / gains[direct] + rng.uniform(0.1, 3, (count, 1))
        fittings *= paths_m / np.linalg.norm(fittings, axis=1, keepdims=True)
        gains = np.append(gains * changes, gains[direct] * rng.normal(0, 0.3 * rng.random(), count))
        return np.vstack([offsets, fittings]), gains * self.direct_gain


class MeasuredRoom(SimulatedSensor):
    """A vector sensor that faces along x. Every source has the one response, turned toward it."""

    def __init__(self, sensor: Sensor, room: tuple[Vector, Vector], rng: Generator) -> None:
        super().__init__(sensor, seed=int(rng.integers(2**32)))
        self._taps, self._toward = remodelled(room[0].T, rng).T, room[1]

    def response(self, source_m: Vector) -> Vector:
        offset_m, direct = source_m - self._position_m, np.linalg.norm(self._taps[:32, 0])
        range_m = np.linalg.norm(offset_m)
        there = orientation(
            *bearing_of(offset_m), self._rng.choice([0, 180, 90], p=[0.4, 0.4, 0.2])
        )
        turn = there * [1, self._rng.choice([-1, 1]), 1] @ orientation(*bearing_of(self._toward)).T
        return np.column_stack([self._taps[:, 0], self._taps[:, 1:] @ turn.T]) / direct / range_m


def draw_scene(
    clips: dict[str, list[Clip]], rooms: list[tuple[Vector, Vector]], rng: Generator
) -> BearingScene | None:
    """None if the sound would go unnoticed."""
    label = str(rng.choice(list(SOUNDS), p=[share for share, _, _ in SOUNDS.values()]))
    hall, sensor_m = _room(rng)
    sensor = replace(_sensor(label, rng), position_m=tuple(sensor_m.tolist()))
    source_m, free = _place(hall, sensor_m, rng), rng.random() < 0.08
    simulated = SimulatedSensor(sensor, None if free else hall, seed=int(rng.integers(2**32)))
    if free and sensor.layout != "array":
        source_m = rng.normal(sensor_m, 3)
    if measured := bool(rooms) and sensor.layout != "array" and rng.random() < 0.12:
        sensor = replace(sensor, heading_deg=0.0, rate_hz=ANALYSIS_RATE_HZ)
        simulated = MeasuredRoom(sensor, rooms[rng.integers(len(rooms))], rng)

    rate_hz, start = sensor.rate_hz, round(ONSET_S * sensor.rate_hz)
    heard_s = rng.choice({"gunshot": [0.18], "scream": [0.18, 0.34, 0.5]}.get(label, [0.18, 0.9]))
    background_dbfs = rng.uniform(-76, -58) - 25 * (rng.random() < 0.1 + 0.4 * free)
    scene = simulated.background(ONSET_S + heard_s + 0.3, background_dbfs)
    wet = simulated.render(_dry(label, clips, rng), source_m)[: len(scene) - start]
    powers = hop_powers(wet[:: rate_hz // ANALYSIS_RATE_HZ, 0].copy())
    loud = np.flatnonzero(powers[:25] > 10 ** (background_dbfs / 10) * rng.uniform(1, 10))
    if not len(loud):
        return None
    onset, quiet_since = start + round((loud[0] + rng.uniform(-1, 0.5)) * rate_hz / 100), 0
    if rng.random() < 0.015:  # no sound at all, but a swell in the background
        scene[start:] *= np.geomspace(1, rng.uniform(2, 50), len(scene) - start)[:, None]
    else:
        scene[start:][: len(wet)] += wet

    if rng.random() < (0.4 if label == "gunshot" else 0.18):  # another sound, from somewhere else
        kind = str(rng.choice(["scream", "speech", "gunshot", "fan", label]))
        other = simulated.render(_dry(kind, clips, rng), _place(hall, sensor_m, rng))
        other_db = rng.uniform(-6, 4) if kind == label == "gunshot" else rng.uniform(-25, -5)
        other *= 10 ** (other_db / 20) * np.linalg.norm(wet) / np.linalg.norm(other[: len(wet)])
        ahead_s = rng.uniform(0.1, ONSET_S) if rng.random() < 0.85 else -0.1
        ahead = start if kind == "fan" else round(ahead_s * rate_hz)
        scene[start - ahead :][: len(other)] += other[: len(scene) - start + ahead]
        quiet_since = onset if 0 < ahead < start else 0
    elif rng.random() < 0.07:  # marked again while it goes on, or in its reverberation
        onset = quiet_since = onset + round(rng.uniform(0.08, 0.25) * rate_hz)

    frames = _flawed(scene, sensor, rng)[: onset + round(heard_s * rate_hz)]
    surveyed = not measured and rng.random() < 0.72
    site, toward = _as_written(sensor, hall if surveyed else None, source_m - sensor_m, rng)
    return BearingScene(site, frames, onset, quiet_since, toward / np.linalg.norm(toward))


def _room(rng: Generator) -> tuple[Hall, Vector]:
    """Mostly a bank hall with the sensor high on a wall; else anything up to a church."""
    if rng.random() < 0.6:
        size_m = rng.uniform((10, 8, 2.8), (26, 19, 4.5))
        height_m = max(size_m[2] - rng.uniform(0.1, 1.0), 2.2)
    else:
        size_m = rng.uniform((8, 6, 3), (30, 20, 12)) * [*[rng.uniform(0.6, 1)] * 2, 1]
        height_m = rng.uniform(1.1, min(size_m[2] - 0.2, 3.5))
    from_wall_m = rng.uniform(0.15, 1.7) if rng.random() < 0.65 else rng.uniform(1.7, size_m[1] / 2)
    hall = RoughHall(
        tuple(size_m.tolist()),
        reverberation_s=rng.uniform(0.4, 0.9 + size_m[2] / 10),
        scattering=0.05 + 0.85 * rng.random() ** 2,
        seed=int(rng.integers(2**32)),
        direct_gain=rng.choice([1, 0.6, 0.01], p=[0.875, 0.1, 0.025]),
    )
    return hall, np.array([size_m[0] * rng.uniform(0.15, 0.85), from_wall_m, height_m])


def _place(hall: Hall, sensor_m: Vector, rng: Generator) -> Vector:
    while True:
        turn, range_m = rng.uniform(0, 2 * np.pi), rng.uniform(1, 14)
        place_m = sensor_m[:2] + range_m * np.array([np.cos(turn), np.sin(turn)])
        if (place_m > 0.5).all() and (place_m < np.array(hall.size_m[:2]) - 0.5).all():
            return np.append(place_m, rng.normal(1.5, 0.12))


def _sensor(label: str, rng: Generator) -> Sensor:
    heading_deg = rng.uniform(-180, 180)
    if rng.random() < 0.68:  # only a clipped sound is any different at a higher rate
        rate_hz = 48_000 if label == "gunshot" and rng.random() < 0.4 else 16_000
        return Sensor(layout="ambix", rate_hz=rate_hz, heading_deg=heading_deg)
    count = int(rng.choice([3, 4, 4, 4, 6, 8]))
    turns = 2 * np.pi * np.arange(count) / count
    places = np.column_stack([np.cos(turns), np.sin(turns), np.zeros(count)])
    if count > 3 and rng.random() < 0.3:
        places[:, 2] = rng.uniform(0.4, 0.8) * (-1) ** np.arange(count)
    radius_m = 0.032 * np.exp(rng.uniform(-0.5, 1.7) * rng.random())
    on_wall = {"heading_deg": 90.0, "tilt_deg": -90.0} if rng.random() < 0.12 else {}
    keys: dict = {"heading_deg": heading_deg} | on_wall
    microphones_m = list(map(tuple, (radius_m * places).tolist()))
    return Sensor(layout="array", rate_hz=16_000, microphones_m=microphones_m, **keys)


def _dry(label: str, clips: dict[str, list[Clip]], rng: Generator) -> Samples:
    if label == "fan":
        noise = rng.standard_normal(2 * ANALYSIS_RATE_HZ, np.float32)
        return np.convolve(noise, np.ones(rng.integers(1, 8), np.float32))
    if clips[label] and rng.random() < (0.55 if label == "gunshot" else 0.85):
        clip = clips[label][rng.integers(len(clips[label]))]
        sound = excerpt(clip.samples, ANALYSIS_RATE_HZ, rng)
    else:
        model = rng.choice(["clap", "clatter", "beep"]) if label == "other" else label
        sound = getattr(sounds, model)(rng)[:ANALYSIS_RATE_HZ]
    if label == "scream" and rng.random() < 0.35:  # a gentler start
        rise = np.arange(len(sound)) / ANALYSIS_RATE_HZ / rng.uniform(0.02, 0.2)
        sound = sound * np.minimum(rise, 1).astype(np.float32) ** rng.uniform(1, 2)
    _, softest_dbfs, loudest = SOUNDS[label]
    level_dbfs = softest_dbfs + (loudest - softest_dbfs) * rng.random() ** 1.3
    return at_level(sound, level_dbfs)


def _flawed(scene: Samples, sensor: Sensor, rng: Generator) -> Samples:
    """Capsules that are unequal, more so in the treble, and a converter that clips."""
    count, step = scene.shape[1], sensor.rate_hz / ANALYSIS_RATE_HZ
    mixing = np.eye(count) if sensor.layout == "array" else 0.5 + np.eye(count)
    worst = 0.03 if sensor.layout == "array" else 0.09
    errors = rng.normal(0, worst * rng.random() ** 3, (3, count, count)) * mixing
    slopes = np.diff(scene, axis=0, prepend=0) * step
    curves = np.diff(slopes, axis=0, append=0) * step
    flaws = scene @ errors[0] / 2 + slopes @ errors[1] + curves @ errors[2]
    scene = (scene + flaws).astype(np.float32)
    return clipped_before_filter(scene) if rng.random() < 0.3 else scene.clip(-1, 1)


def clipped_before_filter(scene: Samples) -> Samples:
    """As a microphone overloads, ahead of the converter's low-pass filter."""
    if np.abs(scene).max() <= 1:
        return scene
    return soxr.resample(soxr.resample(scene, 1, 3).clip(-1, 1), 3, 1).clip(-1, 1)


def _as_written(
    sensor: Sensor, hall: Hall | None, offset_m: Vector, rng: Generator
) -> tuple[Site, Vector]:
    """The site file, with a tape measure's errors; and the offset in the frame that it implies."""
    if hall:
        sensor_m = np.clip(
            rng.normal(sensor.position_m or 0, 0.04), 0.05, np.subtract(hall.size_m, 0.05)
        )
        written = replace(sensor, position_m=tuple(sensor_m.tolist()))
        return Site(sensor=written, room=Room(size_m=hall.size_m)), offset_m
    if sensor.layout == "array":
        return Site(sensor=sensor), offset_m
    # With no room given, the ceiling may be the nearer or the floor.
    roll_deg = 180.0 * (rng.random() < 0.5)
    written = replace(
        sensor,
        position_m=None,
        heading_deg=-sensor.heading_deg if roll_deg else sensor.heading_deg,
        roll_deg=roll_deg,
    )
    return Site(sensor=written), offset_m * ([1, -1, -1] if roll_deg else 1)
