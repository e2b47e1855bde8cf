"""Rooms and backgrounds to put recordings in, so that no class keeps its collection's own."""

from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.random import Generator
from scipy import fft, signal

from edge.errors import EarshotError
from edge.geometry import Vector, unit_vector
from edge.records import ANALYSIS_RATE_HZ as RATE_HZ
from edge.records import Samples
from edge.simulate.hall import Hall
from tools.training.augment import colouring
from tools.training.corpus import Clip, read_manifest

AMBIX_TO_FIELD = [0, 3, 1, 2]
ROOM_TAPS = 15_360  # a second is all that the longest decision window can hear of a room


def random_hall(rng: Generator) -> Hall:
    """Anything from an office to a concourse."""
    scale = np.exp(rng.uniform(np.log(0.3), np.log(1.6)))
    x, y = scale * rng.uniform((14, 10), (24, 18))
    height = rng.uniform(2.6, 4.2) if rng.random() < 0.6 else rng.uniform(4, 11)
    reverberation_s = np.exp(rng.uniform(np.log(0.35), np.log(1.9))) * min(scale, 1) ** 0.3
    return Hall((x, y, height), reverberation_s, rng.uniform(0.1, 0.6))


def simulated_room(rng: Generator) -> tuple[Vector, Vector]:
    """A response (pressure, x, y, z) and the unit vector toward its source."""
    hall = random_hall(rng)
    x, y, height = hall.size_m
    sensor = rng.uniform((0.3, 0.3, 1.2), (x - 0.3, y / 2, min(height - 0.2, 4)))
    offset = rng.uniform((0.5, 0.5, 0.8), (x - 0.5, y - 0.5, 1.8)) - sensor
    offset[:2] *= rng.uniform(0.1, 1) ** 0.7
    return hall.response(sensor + offset, sensor, RATE_HZ, rng), offset / np.linalg.norm(offset)


def measured_rooms(folder: Path, split: str = "train") -> list[tuple[Vector, Vector]]:
    """The same from a folder of AmbiX responses whose manifest.csv gives each one's bearing."""
    rooms = []
    for row in read_manifest(folder, "file", "split", "azimuth_deg", "elevation_deg"):
        if row["split"] != split:
            continue
        path = folder / row["file"]
        try:
            response = soxr.resample(*soundfile.read(path), RATE_HZ)[:, AMBIX_TO_FIELD]
            toward = unit_vector(float(row["azimuth_deg"]), float(row["elevation_deg"]))
        except (soundfile.LibsndfileError, IndexError, ValueError) as error:
            raise EarshotError(f"{path}: needs four channels of audio, and a bearing") from error
        first = np.argmax(np.abs(response[:, 0]) > 0.2 * np.abs(response[:, 0]).max())
        rooms.append((response[max(first - 12, 0) :], toward))
    return rooms


def remodelled(response: Vector, rng: Generator) -> Samples:
    """A room like this one, of another size and with other surfaces. Shaped (channels, taps)."""
    scale = 2 ** rng.uniform(-0.5, 0.4)
    response = soxr.resample(response.T.astype(np.float32), 1, scale, "MQ").T[:, :ROOM_TAPS]
    time_s = np.arange(response.shape[1], dtype=np.float32) / RATE_HZ
    echoes = response * np.clip((time_s - 0.002) / 0.001, 0, 1)
    bins_hz = fft.rfftfreq(2 * ROOM_TAPS, 1 / RATE_HZ).astype(np.float32)
    spectrum = fft.rfft(echoes, 2 * ROOM_TAPS) * colouring(bins_hz, rng)
    bass = 1 / (1 + (bins_hz / np.float32(rng.uniform(400, 3000))) ** 2)
    # Air and furnishings take the treble soonest; panels and windows take the bass.
    bands = [
        fft.irfft(spectrum * band)[:, : len(time_s)] * np.exp(-rng.exponential(loss) * time_s)
        for band, loss in [(bass, 1.0), (1 - bass, 3.0)]
    ]
    return response - echoes + sum(bands) * np.float32(10 ** (rng.normal(1, 2) / 20))


def background(clips: list[Clip], length: int, rng: Generator, takes: int = 2) -> Samples:
    """Independent takes of one place's babble, ambience and hum; each has unit power."""
    talks = [clip.samples for clip in clips if clip.label == "speech"]
    places = [clip.samples for clip in clips if clip.label == "background"]
    bins_hz = np.fft.rfftfreq(length, 1 / RATE_HZ)
    hum = (bins_hz + rng.uniform(30, 300)) ** -rng.uniform(0, 1.2)
    parts = [np.fft.irfft(np.fft.rfft(rng.standard_normal((takes, length))) * hum, length)]
    if places:
        place = places[rng.integers(len(places))]
        parts.append(np.stack([looped(place, length, rng) for _ in range(takes)]))
    if talks:
        talk = np.concatenate([talks[index] for index in rng.integers(len(talks), size=20)])
        crowd = rng.integers(3, 12)
        dry = np.sum(
            [[looped(talk, length, rng) for _ in range(crowd)] for _ in range(takes)], axis=1
        )
        tail = rng.standard_normal(RATE_HZ // 2) * np.geomspace(1, 0.003, RATE_HZ // 2)
        parts.append(signal.fftconvolve(dry, tail[None], "same", axes=1))
    shares = rng.dirichlet([0.25, *[0.8] * (len(parts) - 1)])
    mix = sum(  # a stretch of an edited recording may be digital silence
        part * np.sqrt(share) / (part.std() or 1) for part, share in zip(parts, shares, strict=True)
    )
    return (mix + 0.02 * rng.standard_normal((takes, length))).astype(np.float32)


def looped(samples: Samples, length: int, rng: Generator) -> Samples:
    return samples.take(rng.integers(len(samples)) + np.arange(length), mode="wrap")
