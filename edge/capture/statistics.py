"""What a few short frames of each second show of a sensor's channels."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from edge.capture.layouts import Layout
from edge.geometry import Vector
from edge.records import ANALYSIS_RATE_HZ, CLIPPED, Samples

FRAMES = 8  # in each second
FRAME = 256  # samples at the analysis rate
EDGES = np.array([1, 2, 3, 4, 6, 8, 11, 16, 22, 32, 45, 64, 90, 118])  # of the bands, in 62.5 Hz
BANDS_HZ = np.array([(low + high - 1) / 2 for low, high in pairwise(EDGES)]) * 62.5
BASS = slice(0, 4)  # to 350 Hz
MIDDLE = slice(4, 8)  # to 1.4 kHz
UPPER_MIDDLE = slice(8, 10)  # to 2.8 kHz
TREBLE = slice(10, 12)  # to 5.6 kHz
TOP = slice(10, 13)  # the treble, and on to 7.3 kHz
VOICE = slice(5, 11)  # 470 Hz to 4 kHz
NOTHING_DB = -200.0
COPY_CORRELATION = 0.9995
STEADY_DB = 1.15  # the most that steady sound fluctuates; noise gives 0.9

# Scaled so that white noise shows its own level, in dBFS, in every band.
_WINDOW = (np.hanning(FRAME) / np.linalg.norm(np.hanning(FRAME))).astype(np.float32)
_BINS = np.arange(FRAME // 2 + 1)[:, None]
_BAND_MEANS = (((EDGES[:-1] <= _BINS) & (EDGES[1:] > _BINS)) / np.diff(EDGES)).astype(np.float32)
_BAND_SHARES = np.diff(EDGES) / (FRAME // 2)


class Statistics(NamedTuple):
    """Of one second. Channels are in the layout's order, and as the device sent them."""

    channels_db: Vector  # each channel's density in each band
    pressure_db: Vector  # the same, of the pressure
    fluctuation_db: float  # the standard deviation of the pressure's level, from frame to frame
    loudest_db: float  # the level of the loudest channel
    clipped_frames: int
    originals: list[int]  # for each channel, the first that is the same as it


class Meter:
    def __init__(self, layout: Layout) -> None:
        self._used = layout.used
        picked = np.eye(len(layout.mix), dtype=np.float32)[layout.used]
        self._signals = np.vstack([picked, layout.pressure_weights()])  # the pressure comes last

    def measure(self, second: Samples) -> Statistics:
        step = len(second) // ANALYSIS_RATE_HZ
        raw = second.reshape(FRAMES, -1, second.shape[1])[:, : FRAME * step]
        # Averaging down to the analysis rate aliases little, and white noise stays white.
        weights = np.tile(self._signals, step) / np.float32(step)
        frames = weights @ raw.reshape(FRAMES, FRAME, -1).mT  # shaped (frames, signals, samples)
        frames -= frames[..., :1].copy()  # so that a constant gives exactly zero
        clipped_frames = self._clipped_frames(raw, frames)
        frames = (frames - frames.mean(axis=2, keepdims=True)) * _WINDOW

        by_frame = np.abs(np.fft.rfft(frames)) ** 2 @ _BAND_MEANS + 10 ** (NOTHING_DB / 10)
        powers = by_frame.mean(axis=0, dtype=float)
        levels_db = 10 * np.log10(powers)
        return Statistics(
            channels_db=levels_db[:-1],
            pressure_db=levels_db[-1],
            fluctuation_db=float(10 * np.log10(by_frame[:, -1, VOICE]).mean(axis=1).std()),
            loudest_db=float(10 * np.log10((powers[:-1] @ _BAND_SHARES).max())),
            clipped_frames=clipped_frames,
            originals=_originals(frames[:, :-1]),
        )

    def _clipped_frames(self, raw: Samples, frames: Samples) -> int:
        """A channel that is stuck at full scale does not count."""
        if max(raw.max(), -raw.min()) < CLIPPED:
            return 0
        clipped = (np.abs(raw[..., self._used]) >= CLIPPED).any(axis=1) & frames[:, :-1].any(axis=2)
        return int(clipped.any(axis=1).sum())


def _originals(frames: Samples) -> list[int]:
    """Slopes are compared, because rumble is much the same at every microphone of an array."""
    slopes = np.diff(frames)
    products = (slopes @ slopes.mT).sum(axis=0, dtype=float)
    powers = products.diagonal()
    same = products**2 > COPY_CORRELATION**2 * np.outer(powers, powers)
    np.fill_diagonal(same, True)
    return same.argmax(axis=1).tolist()
