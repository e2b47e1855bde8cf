"""The default model's input: what the sound looks like in time and frequency."""

from functools import cache

import numpy as np
from msgspec import Struct
from numba import njit
from rocket_fft import r2c

from edge.detect.detector import HOP
from edge.records import ANALYSIS_RATE_HZ, Samples, Sound

LONG_FRAME = 512  # 32 ms resolves the harmonics of a raised voice
SHORT_FRAME = 80  # 5 ms resolves a bang's attack and a scream's roughness
PLANES = 3
HOPS_PER_STEP = 4  # the network's stride in time
FIRST_LOOK_HOPS = 28
AT_ONCE = 16 * LONG_FRAME  # samples transformed together; more would not stay in the cache


class Spectrogram(Struct, frozen=True, tag="spectrogram", forbid_unknown_fields=True):
    """Three planes of mel bands for each 10 ms, none of which depends on the sound's level.

    They hold the beam's spectrum, the sharpest 2.5 ms step in it, and the beam's share of the
    pressure, which tells the direct sound from the room. A longer look only adds rows.
    """

    bands: int = 64
    low_hz: float = 60.0
    high_hz: float = 7400.0
    range_db: float = 60.0

    def features(self, sound: Sound) -> Samples:
        hops = -(-len(sound.beam) // (HOP * HOPS_PER_STEP)) * HOPS_PER_STEP
        beam = self._mel_power(sound.beam, hops, LONG_FRAME, HOP)
        brief = self._mel_power(sound.beam, hops, SHORT_FRAME, HOP // 4)
        same = sound.pressure is sound.beam
        pressure = beam if same else self._mel_power(sound.pressure, hops, LONG_FRAME, HOP)
        planes = _relative_powers(beam, brief, pressure, 10 ** (-self.range_db / 10))
        return np.log10(planes, out=planes)

    def _mel_power(self, samples: Samples, hops: int, frame: int, stride: int) -> Samples:
        window, bank = _analysis(self, frame)
        samples = np.ascontiguousarray(samples)
        return frame_powers(samples, window, hops * HOP // stride, stride) @ bank


@cache
def _analysis(settings: Spectrogram, frame: int) -> tuple[Samples, Samples]:
    """The window, and weights from the power in each bin to the mean in each band."""
    bins_hz = np.fft.rfftfreq(frame, 1 / ANALYSIS_RATE_HZ)
    bank = mel_bank(bins_hz, settings.bands, settings.low_hz, settings.high_hz)
    window = np.hanning(frame + 2)[1:-1]
    window /= np.sqrt(np.mean(window**2))
    return window.astype(np.float32), bank.astype(np.float32)


def mel_bank(bins_hz: np.ndarray, bands: int, low_hz: float, high_hz: float) -> np.ndarray:
    """Triangles shaped (bins, bands) that each sum to one and are at least a bin wide."""
    edges_hz = np.geomspace(low_hz + 700, high_hz + 700, bands + 2) - 700
    widths_hz = np.maximum((edges_hz[2:] - edges_hz[:-2]) / 2, bins_hz[1])
    bank = np.maximum(0, 1 - np.abs(bins_hz[:, None] - edges_hz[1:-1]) / widths_hz)
    return bank / bank.sum(axis=0)


@njit(cache=True, nogil=True, fastmath=True)
def frame_powers(samples: Samples, window: Samples, count: int, stride: int) -> Samples:
    """Of frames that end at each multiple of `stride`, with silence before the first sample."""
    size = len(window)
    powers = np.empty((count, size // 2 + 1), np.float32)
    frames = np.empty((AT_ONCE // size, size), np.float32)
    spectra = np.empty((len(frames), size // 2 + 1), np.complex64)
    for first in range(0, count, len(frames)):
        rows = min(len(frames), count - first)
        for row in range(rows):
            stop = max(len(samples) - (count - 1 - first - row) * stride, 0)
            part = samples[max(stop - size, 0) : stop]
            silent = size - len(part)
            frames[row, :silent] = 0
            frame, taper = frames[row, silent:], window[silent:]
            for index in range(len(part)):
                frame[index] = part[index] * taper[index]
        r2c(frames[:rows], spectra[:rows], np.array([1]), True, size**-0.5, 1)
        for row in range(rows):
            for index, value in enumerate(spectra[row]):
                powers[first + row, index] = value.real * value.real + value.imag * value.imag
    return powers


@njit(cache=True, nogil=True, fastmath=True)
def _relative_powers(beam: Samples, brief: Samples, pressure: Samples, floor: float) -> Samples:
    hops, bands = beam.shape
    planes = np.empty((hops, bands, PLANES), np.float32)
    loudest = 1e-12
    for hop in range(hops):
        if hop % HOPS_PER_STEP == 0:  # the level is taken against the loudest hop so far
            for ahead in range(hop, min(max(hop + HOPS_PER_STEP, FIRST_LOOK_HOPS), hops)):
                loudest = max(loudest, beam[ahead].mean())
        least = floor * loudest
        for band in range(bands):
            sharpest = brief[4 * hop, band]
            for part in range(1, 4):
                sharpest = max(sharpest, brief[4 * hop + part, band])
            planes[hop, band, 0] = (beam[hop, band] + least) / loudest
            planes[hop, band, 1] = (sharpest + least) / loudest
            planes[hop, band, 2] = (beam[hop, band] + least) / (pressure[hop, band] + least)
    return planes
