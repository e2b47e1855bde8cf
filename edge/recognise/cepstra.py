"""Short-time spectra and cepstra, which both papers start from."""

from functools import cache

import numpy as np

from edge.records import ANALYSIS_RATE_HZ, Samples
from edge.spectra import mel_bank, power_spectra

# A sensor hears what the training recordings lack, so nothing above this may count.
LOW_HZ, HIGH_HZ = 62.5, 7000.0
MEL_BANDS = 24
FLOOR = 1e-14  # of power: far under any microphone's own noise


class Cepstra:
    """Spectra of half-overlapping frames of one length, between LOW_HZ and HIGH_HZ."""

    def __init__(self, frame: int) -> None:
        every_hz = np.fft.rfftfreq(frame, 1 / ANALYSIS_RATE_HZ)
        self._frame = frame
        self._bins = slice(*np.searchsorted(every_hz, [LOW_HZ, HIGH_HZ]))
        self.bins_hz = every_hz[self._bins].astype(np.float32)
        self._bank = mel_bank(self.bins_hz, MEL_BANDS, LOW_HZ, HIGH_HZ)
        phases = np.outer(np.arange(MEL_BANDS) + 0.5, np.arange(1, MEL_BANDS)) * np.pi / MEL_BANDS
        self._cosines = (np.cos(phases) * np.sqrt(2 / MEL_BANDS)).astype(np.float32)

    def powers(self, samples: Samples) -> Samples:
        """Shaped (frames, bins). A row sums to the frame's mean square."""
        powers = power_spectra(samples, self._frame, self._frame // 2)[:, self._bins]
        return np.add(powers * (2 / self._frame), FLOOR, dtype=np.float32)

    def cepstra(self, powers: Samples, count: int) -> Samples:
        """Mel-frequency cepstral coefficients from the first on: the zeroth is only the level."""
        return 10 * np.log10(powers @ self._bank) @ self._cosines[:, :count]

    def centroid_and_spread(self, powers: Samples, axis: Samples) -> tuple[Samples, Samples]:
        """Of each frame, in the units of `axis`, which places each bin."""
        totals = powers.sum(axis=1)
        centroid = powers @ axis / totals
        return centroid, np.sqrt(np.maximum(powers @ axis**2 / totals - centroid**2, 0))


cepstra_for = cache(Cepstra)
