"""What microphones, recorders and links do to sound. Audio here is shaped (channels, samples)."""

import numpy as np
import soxr
from numpy.random import Generator
from scipy import fft, signal

from edge.records import ANALYSIS_RATE_HZ as RATE_HZ
from edge.records import Samples
from edge.simulate.sounds import spread

GAIN_STEP = 16  # samples that share one gain
CODEC_FRAME = 256


def through_gear(audio: Samples, rng: Generator, most_overload_db: float) -> Samples:
    """As some recorder would leave it, within full scale. Its length is of whole codec frames."""
    audio = audio / (np.abs(audio).max() + np.float32(1e-9))
    if rng.random() < 0.22:
        audio = _compressed(audio, rng, most_overload_db)
    if rng.random() < 0.08 + most_overload_db / 200:
        audio = audio * np.float32(10 ** (rng.uniform(0, most_overload_db) / 20))
        audio = audio.clip(-1, 1) if rng.random() < 0.7 else np.tanh(audio)
    if rng.random() < 0.2:
        audio = _coded(audio, rng)
    if rng.random() < (0.4 if len(audio) == 1 else 0.04):
        audio = _narrowband(audio, rng)
    return audio.clip(-1, 1)


def _compressed(audio: Samples, rng: Generator, most_db: float) -> Samples:
    """A limiter or an automatic gain control: the gain falls at once and recovers slowly."""
    steps = audio.reshape(len(audio), -1, GAIN_STEP)
    peaks_db = 20 * np.log10(np.abs(steps).max(axis=(0, 2)) + 1e-6)
    recovery_db = spread(rng, 5, 400) * np.arange(len(peaks_db)) * GAIN_STEP / RATE_HZ
    held_db = np.maximum.accumulate(peaks_db + recovery_db) - recovery_db
    cut_db = rng.uniform(0.6, 1) * np.maximum(held_db + rng.uniform(5, most_db + 10), 0)
    attack = min(spread(rng, 0.1, 2), 1)
    cut_db = signal.lfilter([attack], [1, attack - 1], cut_db - cut_db[0]) + cut_db[0]
    limited = (steps * (10 ** (-cut_db / 20)).astype(np.float32)[:, None]).reshape(audio.shape)
    return limited / np.abs(limited).max()


def _coded(audio: Samples, rng: Generator) -> Samples:
    """A transform codec rounds each band to a few steps, which leaves holes and smears attacks."""
    spectra = fft.dct(audio.reshape(len(audio), -1, CODEC_FRAME), norm="ortho")
    bands = spectra.reshape(*spectra.shape[:2], -1, 16)
    power = np.mean(bands**2, axis=3, keepdims=True)
    masked = power + power.mean(axis=2, keepdims=True) * np.float32(spread(rng, 1e-5, 3e-3))
    step = np.float32(spread(rng, 0.2, 1.2)) * np.sqrt(masked) + np.float32(1e-9)
    rounded = (np.rint(bands / step) * step).reshape(spectra.shape)
    return fft.idct(rounded, norm="ortho").reshape(audio.shape)


def _narrowband(audio: Samples, rng: Generator) -> Samples:
    """A lower rate, most often a telephone's, with the eight-bit rounding of G.711's A-law."""
    rate_hz = rng.choice([8000, 8000, 8000, 8000, 11025, 12000])
    gain = np.float32(spread(rng, 0.03, 1))
    narrow = soxr.resample(audio.T * gain, RATE_HZ, rate_hz, "MQ")
    if rng.random() < 0.7:
        step = np.ldexp(np.float32(1), np.frexp(np.abs(narrow).clip(2**-7))[1] - 5)
        narrow = (np.floor(narrow / step) + 0.5) * step
    wide = soxr.resample(np.pad(narrow, [(0, 2), (0, 0)]), rate_hz, RATE_HZ, "MQ")
    return np.ascontiguousarray(wide[: audio.shape[1]].T) / gain
