"""The last few seconds of a stream, in fixed memory."""

import numpy as np

from edge.records import Samples

BEFORE_START = 2**17  # frames that may be asked for; filling a long ring would slow the start


class Ring:
    """Frames addressed by their count from the start of the stream. `samples` wraps round."""

    def __init__(self, frames: int, channels: int) -> None:
        self.samples = np.zeros((frames, channels), np.float32)
        self.written = 0

    def write(self, block: Samples) -> None:
        """Append a block no longer than the ring."""
        at = self.written % len(self.samples)
        fits = len(self.samples) - at
        if len(block) <= fits:
            self.samples[at : at + len(block)] = block
        else:
            self.samples[at:] = block[:fits]
            self.samples[: len(block) - fits] = block[fits:]
        if not self.written and len(block):
            # The time before the stream holds its first frame, so that a DC offset is no step.
            self.samples[len(block) :][-BEFORE_START:] = block[0]
        self.written += len(block)

    def read(self, start: int, stop: int) -> Samples:
        """Frames `start` to `stop`, valid until the next write. `start` may be negative."""
        if not self.written - len(self.samples) <= start <= stop <= self.written:
            raise IndexError(f"frames {start} to {stop} are not in the ring")
        at = start % len(self.samples)
        wrapped = at + stop - start - len(self.samples)
        if wrapped <= 0:
            return self.samples[at : at + stop - start]
        return np.concatenate([self.samples[at:], self.samples[:wrapped]])
