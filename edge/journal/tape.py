"""The last seconds of the sensor's channels."""

import numpy as np

from edge.capture.ring import Ring
from edge.records import Samples


class Tape:
    """The ring that the pipeline fills, read from another thread, with silence for lost frames.

    Frames are addressed by their count from the start of the stream, lost ones included.
    """

    def __init__(self, seconds: int, rate_hz: int, channels: int) -> None:
        self.rate_hz, self.channels = rate_hz, channels
        self.ring = Ring(seconds * rate_hz, channels)
        self._safe = (seconds - 1) * rate_hz  # the second before these may be half overwritten
        self._gaps = [(0, 0)]  # where in the ring, and the frames lost up to there

    @property
    def written(self) -> int:
        return self._gaps[-1][1] + self.ring.written

    @property
    def oldest(self) -> int:
        return self.ring.written - self._safe + max(lost for _, lost in self._recent_gaps())

    def skip(self, frames: int) -> None:
        """Negative if a video's sound has run ahead."""
        earlier = [gap for gap in self._recent_gaps() if gap[0] < self.ring.written]
        self._gaps = [*earlier, (self.ring.written, self._gaps[-1][1] + frames)]

    def read(self, start: int, stop: int) -> Samples:
        """Not a copy. It ends early at a gap's edges and where the ring wraps."""
        samples, until = self.ring.samples, self.ring.written
        for where, lost in reversed(self._gaps):
            if where + lost <= start < until + lost:
                at = (start - lost) % len(samples)
                return samples[at : at + min(stop, until + lost) - start]
            if start < where + lost:
                stop = min(stop, where + lost)
            until = where
        return np.zeros((stop - start, self.channels), np.float32)

    def _recent_gaps(self) -> list[tuple[int, int]]:
        """From the last one before what the ring holds."""
        gaps, first = self._gaps, self.ring.written - len(self.ring.samples)
        return gaps[sum(where <= first for where, _ in gaps[1:]) :]
