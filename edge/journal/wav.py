"""A 24-bit WAV file that is good after every write. libsndfile takes three times as long."""

import os
import wave
from pathlib import Path

import numpy as np
from numba import njit, types

from edge.records import Samples

SAMPLE_BYTES = 3
FULL_SCALE = np.float32(2**23)


class Wav:
    """What is needed of `soundfile.SoundFile`."""

    def __init__(self, path: Path, rate_hz: int, channels: int) -> None:
        self.frames = 0
        self._file = path.open("wb")
        self._wave = wave.Wave_write(self._file)
        self._wave.setparams((channels, SAMPLE_BYTES, rate_hz, 0, "NONE", ""))

    def write(self, packed: np.ndarray) -> None:
        self._wave.writeframes(packed.data)
        self.frames = self._wave.tell()

    def flush(self) -> None:
        self._file.flush()
        os.fdatasync(self._file)

    def close(self) -> None:
        with self._file:
            self._wave.close()


@njit((types.float32[:, ::1],), cache=True, nogil=True, fastmath=True)
def pack(block: Samples) -> np.ndarray:
    samples = block.reshape(-1)
    packed, top = np.empty(SAMPLE_BYTES * len(samples), np.uint8), FULL_SCALE - np.float32(1)
    for at in range(len(samples)):
        whole = np.int32(min(max(samples[at] * FULL_SCALE, -FULL_SCALE), top))
        packed[3 * at], packed[3 * at + 1], packed[3 * at + 2] = whole, whole >> 8, whole >> 16
    return packed
