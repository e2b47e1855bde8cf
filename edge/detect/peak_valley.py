"""The peak-valley difference: how far a spectrum's peaks stand above the rest of it."""

import numpy as np

from edge.records import ANALYSIS_RATE_HZ, Samples
from edge.spectra import power_spectra

FRAME = 1280  # 80 ms
_BINS_PER_HZ = FRAME / ANALYSIS_RATE_HZ
_BINS = slice(int(100 * _BINS_PER_HZ), int(4100 * _BINS_PER_HZ))
_CELL_BINS = int(200 * _BINS_PER_HZ)  # the grid: about one harmonic of a voice to a cell
_FLOOR = 1e-13


def peak_valley_db(samples: Samples) -> np.ndarray:
    """For each whole frame: mean peak power less mean valley power, and their ratio, in dB."""
    if len(samples) < FRAME:
        return np.empty((0, 2))
    powers = power_spectra(samples, FRAME, FRAME)[:, _BINS].astype(float) / FRAME
    peaks = powers.reshape(len(powers), -1, _CELL_BINS).max(axis=2).mean(axis=1)
    valleys = (_CELL_BINS * powers.mean(axis=1) - peaks) / (_CELL_BINS - 1) + _FLOOR
    differences = np.maximum(peaks - valleys, _FLOOR)
    return 10 * np.log10(np.column_stack([differences, differences / valleys]))
