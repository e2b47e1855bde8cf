"""What a few short frames of each second show of a sensor's channels."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba import njit

from edge.capture.layouts import Layout
from edge.geometry import Vector
from edge.records import ANALYSIS_RATE_HZ, CLIPPED, Samples

FRAMES = 8  # in each second
FRAME = 256  # samples at the analysis rate
EDGES = np.array([1, 2, 3, 4, 6, 8, 11, 16, 22, 32, 45, 64, 90, 118])  # of the bands, in 62.5 Hz
BANDS_HZ = np.array([(low + high - 1) / 2 for low, high in pairwise(EDGES)]) * 62.5
MIDDLE, TREBLE = slice(4, 8), slice(10, 12)  # 350 to 1,350 Hz, and 2.8 to 5.6 kHz
VOICE = (5, 6, 7, 8, 9, 10)  # 470 Hz to 4 kHz
NOTHING_DB = -200.0
COPY_CORRELATION = 0.9995
FAINT_DBFS = -78.0  # no interface hisses louder than this
RUMBLE_DB = 6.0

# Scaled so that white noise shows its own level, in dBFS, in every band.
_WINDOW = (np.hanning(FRAME) / np.linalg.norm(np.hanning(FRAME))).astype(np.float32)


class Statistics(NamedTuple):
    """Of one second. Channels are in the layout's order, and as the device sent them."""

    channels_db: Vector  # each channel's density in each band
    pressure_db: Vector  # the same, of the pressure
    fluctuation_db: float  # of the pressure, from frame to frame; 0.9 for any steady noise
    loudest_db: float  # the greatest of the channels' densities
    clipped_frames: int
    originals: list[int]  # for each channel, the first that is the same as it


class Meter:
    def __init__(self, layout: Layout) -> None:
        self._used = np.array(layout.used)
        self._weights = layout.pressure_weights()[self._used]
        self._frames = np.empty((len(self._used), FRAMES, FRAME), np.float32)

    def measure(self, second: Samples) -> Statistics:
        clipped_frames = _cut(second, self._used, self._frames)
        levels = _levels(np.fft.rfft(self._frames), self._weights)
        return Statistics(*levels, clipped_frames, _originals(self._frames).tolist())


def is_only_hiss(second: Samples) -> bool:
    """Whether one channel is faint white noise, as electronics make with nothing plugged in.

    However quiet a room is, it rumbles. Medians see past the narrow lines of mains hum.
    """
    density = np.abs(np.fft.rfft((second - second.mean()) * np.hanning(len(second)))) ** 2
    spans_hz = (40, 120), (120, 300), (300, 1000), (2000, 6000)
    *lows, high = (np.median(density[slice(*span)]) for span in spans_hz)
    faint = high / (0.26 * len(second)) < 10 ** (FAINT_DBFS / 10)  # 0.26: the window and median
    return bool(faint and max(lows) <= 10 ** (RUMBLE_DB / 10) * high)


@njit(cache=True, nogil=True, fastmath=True)
def _cut(second: Samples, used: np.ndarray, frames: Samples) -> int:
    """Fill `frames`, windowed and without their DC, and count those that clip."""
    step, clipped_frames = len(second) // ANALYSIS_RATE_HZ, 0
    for index in range(FRAMES):
        source, clipped = second[index * len(second) // FRAMES :], False
        for channel in range(len(used)):
            frame, samples = frames[channel, index], source[:, used[channel]]
            first, total, peak = samples[0], np.float32(0), np.float32(0)
            for at in range(FRAME):
                value = np.float32(0)
                for part in range(step):  # their mean aliases little, and white noise stays white
                    value += samples[np.uintp(at * step + part)] - first
                frame[at] = value / np.float32(step)
                total, peak = total + frame[at], max(peak, abs(samples[np.uintp(at * step)]))
            clipped |= bool(peak >= CLIPPED and total != 0)  # a stuck channel does not count
            for at in range(FRAME):
                frame[at] = (frame[at] - total / np.float32(FRAME)) * _WINDOW[at]
        clipped_frames += clipped
    return clipped_frames


@njit(cache=True, nogil=True, fastmath=True)
def _levels(spectra: np.ndarray, weights: Samples) -> tuple[Vector, Vector, float, float]:
    count, floor = len(spectra), 10 ** (NOTHING_DB / 10)
    powers = np.full((count + 1, len(BANDS_HZ)), floor)  # the last row is the pressure
    voices_db = np.zeros(FRAMES)
    for index in range(FRAMES):
        voice = 1.0
        for band in range(len(BANDS_HZ)):
            share, power = 1 / (FRAMES * (EDGES[band + 1] - EDGES[band])), floor
            for at in range(EDGES[band], EDGES[band + 1]):
                pressure = np.complex64(0)
                for channel in range(count):
                    value = spectra[channel, index, at]
                    powers[channel, band] += share * (value.real**2 + value.imag**2)
                    pressure += weights[channel] * value
                power += share * (pressure.real**2 + pressure.imag**2)
            powers[count, band] += power
            voice *= power if VOICE[0] <= band <= VOICE[-1] else 1.0
        voices_db[index] = 10 * np.log10(voice) / len(VOICE)
    levels_db = 10 * np.log10(powers)
    return levels_db[:count], levels_db[count], voices_db.std(), levels_db[:count].max()


@njit(cache=True, nogil=True, fastmath=True)
def _originals(frames: Samples) -> np.ndarray:
    """Slopes are compared, because rumble is much the same at every microphone of an array."""
    count, flat = len(frames), frames.reshape(len(frames), -1)
    products, originals = np.zeros((count, count)), np.arange(count)
    for channel in range(count):
        for other in range(channel, -1, -1):
            one, two, total = flat[channel], flat[other], np.float32(0)
            for at in range(len(one) - 1):
                total += (one[at + 1] - one[at]) * (two[at + 1] - two[at])
            products[channel, other] = total
            most = products[channel, channel] * products[other, other]
            if products[channel, other] ** 2 > COPY_CORRELATION**2 * most:
                originals[channel] = other
    return originals
