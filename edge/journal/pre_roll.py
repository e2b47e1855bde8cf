"""The last seconds of the sensor's channels."""

import numpy as np

from edge.capture.ring import Ring
from edge.capture.source import Timeline
from edge.records import Samples


class PreRollBuffer:
    """The ring that the pipeline fills, read from another thread, with silence for lost frames.

    Frames are addressed by their count from the start of the stream, lost ones included.
    """

    def __init__(self, seconds: int, rate_hz: int, channels: int) -> None:
        self.rate_hz, self.channels = rate_hz, channels
        self.ring = Ring(seconds * rate_hz, channels)
        self._safe = (seconds - 1) * rate_hz  # the second before these may be half overwritten
        self._timeline = Timeline()

    @property
    def written(self) -> int:
        return self._timeline.position(self.ring.written)

    @property
    def oldest(self) -> int:
        return self._timeline.first_position_since(self.ring.written - self._safe)

    def skip(self, frames: int) -> None:
        self._timeline.skip(self.ring.written, frames)

    def read(self, start: int, stop: int) -> Samples:
        """Not a copy. It ends early at a gap's edges and where the ring wraps."""
        first, count = self._timeline.find(start, stop, self.ring.written)
        if first is None:
            return np.zeros((count, self.channels), np.float32)
        return self.ring.samples[first % len(self.ring.samples) :][:count]
