"""The default model's input: what the sound looks like in time and frequency."""

from functools import cache

import numpy as np
from msgspec import Struct

from edge.detect.detector import HOP
from edge.records import ANALYSIS_RATE_HZ, Samples, Sound
from edge.spectra import mel_bank, power_spectra

LONG_FRAME = 512  # 32 ms resolves the harmonics of a raised voice
SHORT_FRAME = 80  # 5 ms resolves a bang's attack and a scream's roughness
SHORT_FRAMES_PER_HOP = 4
PLANES = 3
HOPS_PER_STEP = 4  # the network's stride in time
FIRST_WINDOW_HOPS = 28


class Spectrogram(Struct, frozen=True, tag="spectrogram", forbid_unknown_fields=True):
    """Three planes of mel bands for each 10 ms, none of which depends on the sound's level.

    They hold the beam's spectrum, the sharpest 2.5 ms step in it, and the beam's share of the
    pressure, which tells the direct sound from the room. A longer window only adds rows.
    """

    bands: int = 64
    low_hz: float = 60.0
    high_hz: float = 7400.0
    range_db: float = 60.0

    def features(self, sound: Sound) -> Samples:
        hops = -(-len(sound.beam) // (HOP * HOPS_PER_STEP)) * HOPS_PER_STEP
        beam = self._mel_power(sound.beam, hops, LONG_FRAME, HOP)
        brief = self._mel_power(sound.beam, hops, SHORT_FRAME, HOP // SHORT_FRAMES_PER_HOP)
        sharpest = brief.reshape(hops, SHORT_FRAMES_PER_HOP, -1).max(axis=1)
        same = sound.pressure is sound.beam
        pressure = beam if same else self._mel_power(sound.pressure, hops, LONG_FRAME, HOP)

        # Each step of the network is scaled to the loudest hop up to that step's end.
        step_ends = np.maximum(
            (np.arange(hops) // HOPS_PER_STEP + 1) * HOPS_PER_STEP, FIRST_WINDOW_HOPS
        )
        so_far = np.maximum.accumulate(beam.mean(axis=1, keepdims=True).clip(1e-12))
        loudest = so_far[np.minimum(step_ends, hops) - 1]
        floor = loudest * 10 ** (-self.range_db / 10)
        ratios = [
            (beam + floor) / loudest,
            (sharpest + floor) / loudest,
            (beam + floor) / (pressure + floor),
        ]
        return np.log10(np.stack(ratios, axis=-1))

    def _mel_power(self, samples: Samples, hops: int, frame: int, stride: int) -> Samples:
        """Of frames that end at each multiple of `stride`, counted back from the last sample."""
        silence = np.zeros(hops * HOP + frame - stride - len(samples), np.float32)
        return power_spectra(np.concatenate([silence, samples]), frame, stride) @ _bank(self, frame)


@cache
def _bank(settings: Spectrogram, frame: int) -> Samples:
    bins_hz = np.fft.rfftfreq(frame, 1 / ANALYSIS_RATE_HZ)
    return mel_bank(bins_hz, settings.bands, settings.low_hz, settings.high_hz)
