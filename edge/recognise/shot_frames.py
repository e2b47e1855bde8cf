"""The shot-detection paper's input: 33 features for each 20 ms frame of a decision window."""

import numpy as np
from msgspec import Struct

from edge.recognise.cepstra import cepstra_for
from edge.records import ANALYSIS_RATE_HZ, Samples, Sound

FRAME = 320
CEPSTRA = 8
ENERGY = 0  # its column


class ShotFrames(Struct, frozen=True, tag="shot-frames", forbid_unknown_fields=True):
    """The latest window of the sound, less its silent frames.

    Energy is taken against the window's loudest frame, since a sensor's gain may be anything.
    """

    window_s: float = 0.5
    silence_db: float = -45.0

    def features(self, sound: Sound) -> Samples:
        frames = frame_features(sound.pressure[-round(self.window_s * ANALYSIS_RATE_HZ) :])
        frames[:, ENERGY] -= frames[:, ENERGY].max()
        return frames[frames[:, ENERGY] > self.silence_db]


def frame_features(samples: Samples) -> Samples:
    """Energy in dB, cepstra, spectral centroid and spread; then their slopes and curvatures."""
    analysis = cepstra_for(FRAME)
    powers = analysis.powers(samples)
    energy_db = 10 * np.log10(powers.sum(axis=1))
    moments_hz = analysis.centroid_and_spread(powers, analysis.bins_hz)
    static = np.column_stack([energy_db, analysis.cepstra(powers, CEPSTRA), *moments_hz])
    slopes = _slopes(static)
    return np.hstack([static, slopes, _slopes(slopes)])


def _slopes(rows: Samples) -> Samples:
    return np.gradient(rows, axis=0) if len(rows) > 1 else np.zeros_like(rows)
