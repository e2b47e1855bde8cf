"""Dry sounds from simple physical models, at the analysis rate with a peak of one.

Every call draws a new example. The demo plays them, and training mixes them with recordings.
"""

import numpy as np
from numpy.random import Generator

from edge.geometry import Vector
from edge.records import ANALYSIS_RATE_HZ as RATE_HZ
from edge.records import Samples

VOWELS_HZ = ((730, 1090), (530, 1840), (300, 2200), (500, 900), (330, 900), (660, 1700))


def gunshot(rng: Generator) -> Samples:
    """A Friedlander blast wave, the roar of the gas behind it, and echoes off what is near."""
    time_s = clock(0.8)
    blast = blast_wave(time_s, spread(rng, 0.0004, 0.003))
    roar = noise(rng, len(time_s), spread(rng, 400, 2500)) * decay(time_s, rng, 0.015, 0.09)
    rumble = noise(rng, len(time_s), spread(rng, 100, 500)) * decay(time_s, rng, 0.08, 0.25)
    shot = blast + spread(rng, 0.15, 0.5) * roar + spread(rng, 0.02, 0.15) * rumble
    for delay in rng.integers(16, 500, 3):
        shot[delay:] += rng.uniform(0, 0.5) * shot[:-delay]
    return peaked(np.tanh(shot * spread(rng, 0.5, 4)))


def scream(rng: Generator, length_s: float | None = None) -> Samples:
    """A high, pressed, open vowel, with the fast roughness of vocal folds driven too hard."""
    time_s = clock(length_s or rng.uniform(0.6, 1.6))
    progress = time_s / time_s[-1]
    octaves = (
        -rng.uniform(0.1, 0.9) * decay(time_s, rng, 0.02, 0.15)
        - rng.uniform(0, 0.7) * progress ** rng.uniform(2, 8)
        + rng.uniform(0.03, 0.08) * wander(rng, time_s, rng.uniform(3, 12))
        + spread(rng, 0.012, 0.06) * wander(rng, time_s, rng.uniform(60, 300))
    )
    vowel_hz = rng.uniform((800, 1300, 2600, 3700), (1250, 2000, 3400, 4700))
    cry = voice(rng, spread(rng, 420, 1700) * 2**octaves, vowel_hz, rng.uniform(0, 0.7))
    roughness = 1 + rng.uniform(0, 0.5) * wander(rng, time_s, rng.uniform(60, 300))
    swell = (1 - decay(time_s, rng, 0.015, 0.12)) ** 2 * (1 - progress**6)
    return peaked(cry * roughness * swell * np.exp(0.2 * wander(rng, time_s, 6)))


def speech(rng: Generator) -> Samples:
    """Syllables of a talking voice: vowels, with hisses between some of them."""
    pitch_hz, parts = spread(rng, 95, 240), []
    for _ in range(rng.integers(5, 9)):
        time_s = clock(rng.uniform(0.1, 0.26))
        arch = np.abs(np.sin(np.pi * time_s / time_s[-1])) ** 0.6
        contour_hz = pitch_hz * 2 ** (0.15 * wander(rng, time_s, 5))
        vowel_hz = np.array([*VOWELS_HZ[rng.integers(len(VOWELS_HZ))], 2600, 3500])
        vowel = voice(rng, contour_hz, vowel_hz * rng.uniform(0.95, 1.15), 0.0, tilt=1.2)
        hiss = np.diff(rng.standard_normal(rng.integers(300, 1200)), 2) * rng.uniform(0, 0.015)
        parts += [peaked(vowel * arch) * rng.uniform(0.4, 1), hiss]
    return peaked(np.concatenate(parts))


def stamp(rng: Generator) -> Samples:
    """A blow that rings a desk's low modes."""
    return _struck(rng, lowest_hz=spread(rng, 90, 350), ring_s=spread(rng, 0.008, 0.05))


def clatter(rng: Generator) -> Samples:
    """A blow on crockery, metal or hard wood."""
    return _struck(rng, lowest_hz=spread(rng, 300, 2500), ring_s=spread(rng, 0.005, 0.3))


def clap(rng: Generator) -> Samples:
    """A puff of air that rings the hollow between the palms."""
    time_s = clock(0.1)
    hollow = np.sin(2 * np.pi * spread(rng, 600, 2200) * time_s) * np.exp(-time_s / 0.0008)
    puff = rng.standard_normal(len(time_s)) * decay(time_s, rng, 0.002, 0.007)
    return peaked(np.convolve(puff, hollow[:80])[: len(puff)] + puff)


def beep(rng: Generator) -> Samples:
    """An electronic tone, steady or pulsed."""
    time_s = clock(rng.uniform(0.2, 1.6))
    gate = (time_s * rng.uniform(1, 8)) % 1 < rng.uniform(0.4, 1.1)
    return peaked(gate * buzz(rng, np.full(len(time_s), spread(rng, 500, 4000))))


def siren(rng: Generator) -> Samples:
    """A horn, whistle or wail: as high as a scream, but with a machine's regularity."""
    time_s = clock(1.7)
    sweep = np.sin(2 * np.pi * (spread(rng, 0.15, 8) * time_s + rng.random()))
    sweep = np.tanh(sweep * spread(rng, 0.5, 20))
    return peaked(buzz(rng, spread(rng, 350, 1600) * 2 ** (rng.uniform(0, 0.6) * sweep)))


def static(rng: Generator) -> Samples:
    """What a broken cable or a failing amplifier puts out: steady hiss, with mains buzz."""
    time_s = clock(1.7)
    mains = np.sign(np.sin(2 * np.pi * rng.choice([50, 60, 100, 120]) * time_s))
    hiss = noise(rng, len(time_s), spread(rng, 2000, 50_000))
    return peaked(hiss + 4 * rng.random() ** 4 * mains)


def voice(
    rng: Generator, pitch_hz: Vector, vowel_hz: Vector, rasp: float, tilt: float = 0.5
) -> Vector:
    """Glottal pulses and breath through the mouth's resonances. Rasp doubles the period."""
    phase = 2 * np.pi * np.cumsum(pitch_hz) / RATE_HZ
    orders = np.arange(1, int(RATE_HZ / 2 / np.median(pitch_hz)) + 1, dtype=np.float32)[:, None]
    harmonics = np.sin(orders * (phase % (2 * np.pi)).astype(np.float32))
    pulses = (harmonics * (orders * pitch_hz < RATE_HZ / 2) / orders**tilt).sum(axis=0)
    pulses *= 1 + rasp * rng.random() * np.sin(phase / rng.integers(2, 4))
    source = pulses + (0.02 + 0.6 * rasp**2) * rng.standard_normal(len(phase))
    size = 1 << len(source).bit_length()
    bins_hz = np.fft.rfftfreq(size, 1 / RATE_HZ)[:, None]
    widths_hz = vowel_hz * rng.uniform(0.05, 0.16, len(vowel_hz))
    strengths = np.sort(rng.uniform(0.1, 1, len(vowel_hz)))[::-1]
    mouth = (strengths / (1 + 1j * (bins_hz - vowel_hz) / widths_hz)).sum(axis=1)
    return np.fft.irfft(np.fft.rfft(source, size) * mouth)[: len(source)]


def _struck(rng: Generator, lowest_hz: float, ring_s: float) -> Samples:
    time_s = clock(min(0.1 + 6 * ring_s, 1.2))
    modes_hz = np.minimum(lowest_hz * np.cumprod([1, *rng.uniform(1.1, 1.7, 7)]), 7500)[:, None]
    rings = np.sin(2 * np.pi * modes_hz * time_s) * np.exp(-time_s * modes_hz / lowest_hz / ring_s)
    contact = noise(rng, len(time_s), 6 * lowest_hz) * decay(time_s, rng, 0.001, 0.008)
    return peaked(rng.random(len(modes_hz)) @ rings + spread(rng, 0.1, 1.5) * contact)


def buzz(rng: Generator, pitch_hz: Vector) -> Vector:
    phase, tilt = 2 * np.pi * np.cumsum(pitch_hz) / RATE_HZ, rng.uniform(0.3, 3)
    orders = np.arange(1, 8, rng.integers(1, 3))[:, None]
    return (np.sin(orders * phase) * (orders * pitch_hz < RATE_HZ / 2) / orders**tilt).sum(axis=0)


def blast_wave(time_s: Vector, positive_s: float) -> Vector:
    return (1 - time_s / positive_s) * np.exp(-time_s / positive_s)


def noise(rng: Generator, length: int, corner_hz: float) -> Vector:
    bins_hz = np.fft.rfftfreq(length, 1 / RATE_HZ)
    spectrum = np.fft.rfft(rng.standard_normal(length)) / (1 + 1j * bins_hz / corner_hz)
    hiss = np.fft.irfft(spectrum, length)
    return hiss / hiss.std()


def wander(rng: Generator, time_s: Vector, turns_per_s: float) -> Vector:
    turns = rng.standard_normal(int(time_s[-1] * turns_per_s) + 2)
    return np.interp(time_s * turns_per_s, np.arange(len(turns)), turns)


def decay(time_s: Vector, rng: Generator, fastest_s: float, slowest_s: float) -> Vector:
    return np.exp(-time_s / spread(rng, fastest_s, slowest_s))


def spread(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def clock(length_s: float) -> Vector:
    return np.arange(int(length_s * RATE_HZ)) / RATE_HZ


def peaked(samples: Vector) -> Samples:
    return (samples / np.abs(samples).max()).astype(np.float32)
